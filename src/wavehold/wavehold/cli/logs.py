"""The commands that read a log."""

import json
import sys
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from wavehold.cli import options

commands = typer.Typer()


@commands.command()
def inspect(
    log: options.OneLog,
    column_map: options.MapName = None,
    vehicle: Annotated[
        str | None, Option(metavar="NAME|FILE", help="By default the log's, or bluerov2-heavy.")
    ] = None,
    report: Annotated[
        Path | None, Option(metavar="FILE", help="Also write the plots to this .html file.")
    ] = None,
    as_json: options.AsJson = False,
) -> None:
    """Say what a log holds, and whether it can train a model."""
    from wavehold.learning.inspection import inspect_log
    from wavehold.logs.export import require_output
    from wavehold.logs.reading import read_with_warnings
    from wavehold.logs.vehicle import logged_vehicle
    from wavehold.report.dive import dive_answer, holds_in
    from wavehold.report.logs import inspection_grids, inspection_lines, write_inspection
    from wavehold.report.terminal import show_all
    from wavehold.util.files import new_result
    from wavehold.vehicle.parameters import load_vehicle

    if report:
        require_output(report, log, ".html")
    given = load_vehicle(vehicle) if vehicle else None
    data = read_with_warnings(log, column_map)
    found = inspect_log(data, given or logged_vehicle(data))
    if report:
        with new_result(report) as target:
            write_inspection(target, data, found)
    if as_json:
        print(json.dumps(found))
        return
    show_all(
        [
            *inspection_grids(found),
            *inspection_lines(found),
            *dive_answer(data, list(holds_in(data))),
        ]
    )
    if report:
        print(f"Report: {report}")


@commands.command()
def convert(
    log: options.OneLog,
    out: Annotated[Path, Argument(metavar="OUT.csv")],
    column_map: options.MapName = None,
) -> None:
    """Write a log as our CSV."""
    from wavehold.logs.export import as_columns, require_output, upsampling_notes
    from wavehold.logs.reading import read_with_warnings
    from wavehold.logs.table import write_table
    from wavehold.util.files import new_result

    require_output(out, log, ".csv")
    data = read_with_warnings(log, column_map)
    columns = as_columns(data)
    with new_result(out) as target:
        write_table(target, columns)
    for note in upsampling_notes(data, columns["t"]):
        print(f"note: {note}", file=sys.stderr)
    print(f"{out}: {len(columns['t'])} rows of {' '.join(columns)}")
