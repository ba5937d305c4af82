"""Progress and tables in the terminal. Results go to stdout and the rest to stderr."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING

from wavehold.core.errors import printable
from wavehold.report.answers import run_answer
from wavehold.report.scores import Grid, main_grids, run_warnings

if TYPE_CHECKING:  # these are slow to load
    from rich.progress import Progress, Task

    from wavehold.sim.run import Score


def progress_bars(auto_refresh: bool = True) -> Progress:
    from rich import console, progress, text

    class Label(progress.ProgressColumn):
        def render(self, task: Task) -> text.Text:
            return text.Text(printable(task.description), no_wrap=True)

    columns = progress.BarColumn(), progress.TaskProgressColumn(), progress.TimeElapsedColumn()
    return progress.Progress(
        Label(), *columns, console=console.Console(stderr=True), auto_refresh=auto_refresh
    )


def show(grid: Grid) -> None:
    from rich import box, console, table

    drawn = table.Table(
        title=printable(grid.title),
        title_justify="left",
        box=box.SIMPLE_HEAD,
        pad_edge=False,
        collapse_padding=True,
    )
    for name, side in zip(grid.header, grid.sides, strict=False):
        lines = map(printable, name.split("\n"))  # a long heading may be broken
        drawn.add_column("\n".join(lines), justify=side, overflow="fold")
    for row in grid.rows:
        drawn.add_row(*map(printable, row))
    console.Console(markup=False, emoji=False, highlight=False).print(drawn)


def show_all(parts: Iterable[Grid | str]) -> None:
    for part in parts:
        if isinstance(part, Grid):
            show(part)
        else:
            print(printable(part))


def score_summary(
    scores: Mapping[str, Score], warnings: list[str], moving: bool = False
) -> list[Grid | str]:
    """The answer comes last, where a terminal leaves it in view."""
    notes = (f"note: {each}" for each in run_warnings(scores, warnings))
    return [*main_grids(scores), *notes, *run_answer(scores, moving)]


def show_scores(scores: Mapping[str, Score], warnings: list[str], moving: bool = False) -> None:
    show_all(score_summary(scores, warnings, moving))
