"""The commands that start, check and time an installation."""

import json
from typing import Annotated

import typer
from typer import Argument, Option

from wavehold.cli import options
from wavehold.cli.ros import hand_over

commands = typer.Typer()
GRAPHS = ["sim", "sitl", "vehicle", "replay", "cueing"]


@commands.command()
def up(
    graph: Annotated[str, Argument(help=", ".join(GRAPHS), autocompletion=lambda: GRAPHS)],
    arguments: Annotated[
        list[str] | None, Argument(metavar="[NAME:=VALUE]...", help="As for ros2 launch.")
    ] = None,
) -> None:
    """Start a ROS 2 graph without ros2 launch."""
    hand_over("up", graph, *arguments or [])


@commands.command()
def doctor(
    link: Annotated[
        str | None,
        Option(
            "--link",
            metavar="LINK",
            help="Also check the vehicle there: udpout:HOST:PORT, udpin:, tcp:, serial or mavros.",
        ),
    ] = None,
    controller: options.ControllerName = "lstm-mpc",
    model: Annotated[str | None, Option(metavar="FILE", help="By default the shipped one.")] = None,
    vehicle: Annotated[
        str | None, Option(metavar="NAME|FILE", help="By default the autopilot's frame.")
    ] = None,
    settings: Annotated[
        str | None, Option(metavar="FILE", help="Your controller settings.")
    ] = None,
    untethered: Annotated[bool, Option("--untethered", help="Expect no ground station.")] = False,
    system: Annotated[
        int, Option(metavar="ID", min=0, max=255, help="Which of several vehicles.")
    ] = 0,
    fix: Annotated[
        bool, Option("--fix", help="Set the autopilot's failsafes, after a backup.")
    ] = False,
    restore: Annotated[
        str | None, Option(metavar="FILE", help="Put back the failsafes in such a backup.")
    ] = None,
    dvl: Annotated[
        str, Option(metavar="SOURCE", help="auto, mavlink, waterlinked:HOST or none.")
    ] = "auto",
    as_json: options.AsJson = False,
) -> None:
    """Check the install and, given a link, the vehicle."""
    from wavehold.cli.doctor import Request, run_doctor

    request = Request(
        link, controller, model, vehicle, settings, untethered, system, fix, as_json, restore, dvl
    )
    if link and link.startswith("mavros"):
        hand_over("doctor", json.dumps(vars(request)))
    raise typer.Exit(run_doctor(request))


@commands.command()
def bench(
    suites: Annotated[
        list[str] | None,
        Argument(
            metavar="[SUITE]...",
            help="hold, commands, ros, logs, steering, cueing or forecast.",
            autocompletion=options.names_in("cli.bench:SUITES"),
        ),
    ] = None,
    as_json: options.AsJson = False,
) -> None:
    """Time each feature on this computer, beside its baseline."""
    from wavehold.cli.bench import run_bench

    run_bench(suites, as_json)
