"""The pilot's one command."""

from itertools import pairwise
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Option
from typer.core import TyperCommand

from wavehold.cli import options
from wavehold.pilot.discovery import DEFAULT_HOST, DEFAULT_PORT

PRACTICE_SEA = "coastal"
commands = typer.Typer()


class _OptionalSea(TyperCommand):
    """Typer has no option whose value may be left out."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        given = [
            f"--sim={PRACTICE_SEA}" if each == "--sim" and following.startswith("-") else each
            for each, following in pairwise([*args, "-"])
        ]
        return super().parse_args(ctx, given)


@commands.command(cls=_OptionalSea)
def fly(
    link: Annotated[
        str | None,
        Option(
            metavar="LINK",
            help="udpout:HOST:PORT, udpin:, tcp: or a serial port; by default a stock BlueOS.",
        ),
    ] = None,
    vehicle: Annotated[
        str | None,
        Option(
            metavar="NAME|FILE",
            help="By default the model's, or else the one for the autopilot's frame.",
            autocompletion=options.shipped("vehicles"),
        ),
    ] = None,
    model: options.ModelFile = None,
    settings: options.ControlFile = None,
    dvl: Annotated[
        str, Option(metavar="SOURCE", help="auto, mavlink, waterlinked:HOST or none.")
    ] = "auto",
    port: Annotated[int, Option(metavar="N", min=1, max=65535, help="The page's.")] = DEFAULT_PORT,
    host: Annotated[
        str,
        Option(metavar="ADDRESS", help="0.0.0.0 opens the page to a tablet, behind a secret."),
    ] = DEFAULT_HOST,
    out: Annotated[
        Path | None,
        Option(metavar="DIR", help="Gets a folder for each dive; by default your data folder."),
    ] = None,
    sim: Annotated[
        str | None,
        Option(
            metavar="[SEA]",
            help=f"Practise on a simulated vehicle, by default in {PRACTICE_SEA}.",
            autocompletion=options.shipped("seas"),
        ),
    ] = None,
    station: Annotated[
        int | None,
        Option(
            metavar="PORT",
            min=1,
            max=65535,
            help="With --sim: a ground station on this computer, such as 14550, for its joystick.",
        ),
    ] = None,
    system: Annotated[
        int, Option(metavar="ID", min=0, max=255, help="The autopilot's; 0 takes the only one.")
    ] = 0,
    blueos: Annotated[bool, Option("--blueos", help="Run as a BlueOS extension.")] = False,
) -> None:
    """Hold a vehicle still from this computer, with a page to see and steer it. Needs no ROS."""
    from wavehold.pilot.launch import Options, launch

    launch(
        Options(link, vehicle, model, settings, dvl, port, host, out, sim, station, system, blueos)
    )
