"""Gathers the commands and runs one. Each imports its work only when it runs."""

import atexit
import gc
import io
import logging
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated

import typer
from typer import Option

from wavehold import __version__
from wavehold.cli import learning, logs, operating, pilot, runs, system
from wavehold.cli.studies import studies
from wavehold.core.errors import WaveholdError
from wavehold.cueing import commands as cueing_commands
from wavehold.forecast import commands as forecast_commands
from wavehold.util.signals import on_ending_signals

app = typer.Typer(no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None)


def _version(asked: bool) -> None:
    if asked:
        print(__version__)
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[
        bool, Option("--version", callback=_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    """Hold an underwater vehicle still in waves."""


app.add_typer(pilot.commands)
for group in (operating, runs, logs, learning, system):
    app.add_typer(group.commands)
app.add_typer(studies, name="study")
app.add_typer(learning.fits, name="fit")
for feature in (cueing_commands, forecast_commands):
    app.add_typer(feature.commands)
    studies.add_typer(feature.studies)
    learning.fits.add_typer(feature.fits)


class _Interrupt(KeyboardInterrupt):
    """Python would end on SIGINT if a plain one passed through `exec`, as it can in an import."""


@contextmanager
def _ended_by_signals() -> Iterator[None]:
    """Treat termination like Ctrl-C: clear partial output, then exit with no traceback."""
    received: list[int] = []

    def interrupt(number: int) -> None:
        received.append(number)
        raise _Interrupt

    try:
        with on_ending_signals(interrupt):
            yield
    finally:
        if received:  # a library may have turned the interrupt into an error of its own
            sys.exit(128 + received[0])


def main() -> None:
    # The matrices are small: more threads only add jitter.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Imports make many objects and no garbage: searching them takes a third of a short command.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    if isinstance(sys.stdout, io.TextIOWrapper):  # a pipe's encoding may lack a user's letters
        sys.stdout.reconfigure(errors="backslashreplace")
    logging.basicConfig(format="note: %(message)s")
    try:
        with _ended_by_signals():
            status = app(prog_name="wavehold", standalone_mode=False)
    except (WaveholdError, OSError) as error:
        sys.exit(f"error: {error}")
    except typer.TyperException as error:
        message = error.format_message()
        print(message if len(sys.argv) == 1 else f"error: {message}", file=sys.stderr)
        sys.exit(2)
    sys.exit(status)
