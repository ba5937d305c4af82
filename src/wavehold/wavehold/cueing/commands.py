"""The commands of motion cueing."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from wavehold.cli.options import Cluster, MapName, ModelOut, Out
from wavehold.core.errors import require_extra

commands, studies, fits = typer.Typer(), typer.Typer(), typer.Typer()
PlatformName = Annotated[
    str, Option(metavar="NAME|FILE", help="hexapod, or a YAML file of limits and geometry.")
]
CueingFile = Annotated[
    Path | None, Option(metavar="FILE", help="Cueing settings that differ from the defaults.")
]
MethodName = Annotated[
    str | None, Option(metavar="NAME", help="fixed (the default), adaptive or washout.")
]
PolicyFile = Annotated[
    Path | None, Option(metavar="FILE", help="For adaptive; by default the shipped one.")
]
Traces = Annotated[
    list[str] | None,
    Argument(metavar="[TRACE]...", help="Logs to use in place of the seeded manoeuvres."),
]


@commands.command()
def cue(
    trace: Annotated[
        str, Argument(metavar="TRACE", help="A log, or braking, slalom, turn or bumps.")
    ],
    out: Out = None,
    method: MethodName = None,
    preview: Annotated[
        float, Option(metavar="SECONDS", help="How much of the trace's future to use; try 10.")
    ] = 0.0,
    platform: PlatformName = "hexapod",
    settings: CueingFile = None,
    policy: PolicyFile = None,
    column_map: MapName = None,
    seed: Annotated[int, Option(metavar="N", min=0, help="Draws a manoeuvre.")] = 0,
) -> None:
    """Turn a vehicle's motion into commands for a motion platform."""
    from wavehold.cueing.cue import cue_trace
    from wavehold.cueing.factory import Setup

    setup = Setup.load(platform, settings, method)
    cue_trace(setup, setup.trace(trace, column_map, seed), preview, policy, out)


@commands.command()
def ride(
    source: Annotated[
        str,
        Argument(
            metavar="SOURCE",
            help="forza, f1, dirt, wrc, outsim, beamng, xplane11, xplane12, flightgear, or a "
            "YAML file that states the packet's layout.",
        ),
    ],
    listen: Annotated[
        str | None,
        Option(
            metavar="[HOST:]PORT", help="For the telemetry; without HOST, this computer's only."
        ),
    ] = None,
    send: Annotated[
        str | None,
        Option(metavar="LINK", help="udp:HOST:PORT or a serial port; without it, nothing is sent."),
    ] = None,
    packet_format: Annotated[
        Path | None, Option("--format", metavar="FILE", help="The packet that the platform takes.")
    ] = None,
    baud: Annotated[
        int, Option(metavar="N", min=300, max=20_000_000, help="Of a serial port.")
    ] = 115200,
    measured: Annotated[
        str | None, Option(metavar="[HOST:]PORT", help="Where a UDP platform sends its replies.")
    ] = None,
    assume_centred: Annotated[
        bool,
        Option(
            "--assume-centred",
            help="With no reply: your word that the platform starts at its centre, and that "
            "nothing else moves it.",
        ),
    ] = False,
    platform: PlatformName = "hexapod",
    settings: CueingFile = None,
    method: MethodName = None,
    policy: PolicyFile = None,
    out: Annotated[
        Path | None, Option(metavar="DIR", help="Record the run, and write its report here.")
    ] = None,
) -> None:
    """Drive a motion platform from a driving or flight simulator, without ROS."""
    from wavehold.cueing.ride.run import Wiring, ride

    wiring = Wiring(listen, send, packet_format, baud, measured, assume_centred)
    ride(source, wiring, platform, settings, method, policy, out)


@studies.command("cueing")
def study(
    traces: Traces = None,
    out: Out = None,
    data: Annotated[
        Path | None, Option(metavar="DIR", help="Add the two public drives in this folder.")
    ] = None,
    preview: Annotated[float, Option(metavar="SECONDS", help="Of the previewing MPC.")] = 10.0,
    platform: PlatformName = "hexapod",
    settings: CueingFile = None,
    policy: PolicyFile = None,
    column_map: MapName = None,
    cluster: Cluster = None,
) -> None:
    """The cueing methods against the tuned washout and the optimum."""
    for module in ("optuna", "piqp", "torch"):
        require_extra(module, "train", "this study")
    from wavehold.cueing.factory import Setup
    from wavehold.cueing.study.methods import run_study

    setup = Setup.load(platform, settings)
    run_study(setup, setup.traces(traces, column_map), data, preview, policy, out, cluster)


@studies.command("cueing-limits")
def study_limits(
    out: Out = None,
    steps: Annotated[
        int, Option(metavar="N", min=100, max=10_000_000, help="For each method.")
    ] = 1_000_000,
    platform: PlatformName = "hexapod",
    settings: CueingFile = None,
    cluster: Cluster = None,
) -> None:
    """Random and extreme input, to see whether any limit of the platform breaks."""
    from wavehold.cueing.factory import Setup
    from wavehold.cueing.study.limits import run_limits

    raise typer.Exit(run_limits(Setup.load(platform, settings), steps, out, cluster))


@fits.command("cueing-policy")
def fit_policy(
    out: ModelOut,
    traces: Traces = None,
    platform: PlatformName = "hexapod",
    settings: CueingFile = None,
    column_map: MapName = None,
) -> None:
    """Train the LSTM that chooses the adaptive method's horizon."""
    from wavehold.cueing.factory import Setup
    from wavehold.cueing.training.fit import write_policy

    setup = Setup.load(platform, settings)
    write_policy(setup, setup.traces(traces, column_map), out)


@fits.command("cueing-foresight")
def fit_foresight(out: ModelOut, traces: Traces = None, column_map: MapName = None) -> None:
    """Train the network that guesses the coming surge and sway."""
    from wavehold.cueing.factory import Setup
    from wavehold.cueing.training.fit import write_foresight

    setup = Setup.load("hexapod", None)
    write_foresight(setup, setup.traces(traces, column_map), out)


@fits.command("cueing-settings")
def fit_settings(
    out: Annotated[Path, Option(metavar="FILE", help="A new YAML file, for --settings.")],
    traces: Traces = None,
    platform: PlatformName = "hexapod",
    settings: CueingFile = None,
    column_map: MapName = None,
    cluster: Cluster = None,
) -> None:
    """Search for the washout's filters and the MPC's weights on a platform."""
    from wavehold.cueing.factory import Setup
    from wavehold.cueing.training.fit import write_settings

    setup = Setup.load(platform, settings)
    write_settings(setup, setup.traces(traces, column_map), out, cluster)
