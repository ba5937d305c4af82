"""Progress and tables in the terminal. Results go to stdout and the rest to stderr."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING

from rich import box
from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn
from rich.table import Table

from wavehold.report.scores import Grid, contact_warnings, error_grid, ratio_grid

if TYPE_CHECKING:  # the simulator is slow to load
    from wavehold.sim.run import Score


def progress_bars(auto_refresh: bool = True) -> Progress:
    columns = (TextColumn("{task.description}", markup=False), BarColumn(), TaskProgressColumn())
    return Progress(
        *columns, TimeElapsedColumn(), console=Console(stderr=True), auto_refresh=auto_refresh
    )


def show(grid: Grid) -> None:
    table = Table(
        title=grid.title,
        title_justify="left",
        box=box.SIMPLE_HEAD,
        pad_edge=False,
        collapse_padding=True,
    )
    for place, name in enumerate(grid.header):
        table.add_column(name, justify="right" if place and name else "left")
    for row in grid.rows:
        table.add_row(*row)
    Console(markup=False, highlight=False).print(table)


def show_scores(scores: Mapping[str, Score], warnings: list[str]) -> None:
    show(error_grid(scores))
    show(ratio_grid(scores))
    for warning in [*warnings, *contact_warnings(scores)]:
        print(f"note: {warning}")
