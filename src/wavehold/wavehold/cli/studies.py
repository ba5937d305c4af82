"""The `wavehold study` commands of the hold and of depth and heading control."""

from contextlib import AbstractContextManager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Option

from wavehold.cli import options
from wavehold.cli.ros import require_ros

if TYPE_CHECKING:  # it loads numpy, which --help must not wait for
    from wavehold.report.running import StudyRun

studies = typer.Typer(no_args_is_help=True, help="Run an experiment of many cases.")
Cases = Annotated[list[str] | None, Option(metavar="NAME", help="Only this case; may be repeated.")]
Quick = Annotated[bool, Option("--quick", help="Train for a moment only, to try the study out.")]
Seeds = Annotated[int, Option(metavar="N", min=2, max=10, help="How many of the test seeds.")]


def _running(
    name: str, out: Path | None, cluster: str | None
) -> AbstractContextManager["StudyRun"]:
    from wavehold.report.running import running

    return running(name, out, cluster)


@studies.command()
def hold(
    out: options.Out = None,
    sea: options.SeaName = "basin-irregular",
    column_map: options.MapName = None,
    vehicle: options.VehicleName = "bluerov2-heavy",
    model: options.ModelFile = None,
    settings: options.ControlFile = None,
    plant: options.PlantName = "physics",
    duration: options.Duration = 120.0,
    cluster: options.Cluster = None,
) -> None:
    """The MPC and its baselines over ten test seeds."""
    from wavehold.sim.experiment import Experiment
    from wavehold.studies.hold import study_hold

    experiment = Experiment.load(
        sea, vehicle, model, settings, 0, duration, plant, column_map=column_map
    )
    with _running("hold", out, cluster) as study:
        study_hold(study, experiment)


@studies.command()
def envelope(
    controller: options.ControllerName = "lstm-mpc",
    out: options.Out = None,
    settings: options.ControlFile = None,
    random: Annotated[int, Option(metavar="N", min=0, max=200, help="Random combinations.")] = 200,
    seeds: Seeds = 8,
    duration: Annotated[float, Option(metavar="SECONDS", min=22, max=600, help="Of a case.")] = 50,
    cluster: options.Cluster = None,
) -> None:
    """The hold with no training, over every link, payload, sensor and sea."""
    from wavehold.control.settings import load_control
    from wavehold.studies.envelope.study import study_envelope

    control = load_control(settings)
    with _running("envelope", out, cluster) as study:
        study_envelope(study, control, random, seeds, duration, controller)


@studies.command()
def faults(
    out: options.Out = None,
    sea: options.SeaName = "coastal",
    vehicle: options.VehicleName = "bluerov2-heavy",
    model: options.ModelFile = None,
    settings: options.ControlFile = None,
    plant: options.PlantName = "physics",
    ardusub: Annotated[
        str, Option(metavar="PATH", help="A SITL binary; else $ARDUSUB, else a stand-in.")
    ] = "",
    case: Cases = None,
) -> None:
    """Failures at full thrust and ordinary actions, in the ROS graph; and wrong sensors."""
    from wavehold.studies.faults import study_faults

    require_ros()
    launch = {"vehicle": vehicle, "model": model, "settings": settings, "plant": plant}
    raise typer.Exit(0 if study_faults(case, sea, ardusub, launch, out) else 1)


@studies.command("lstm-mpc")
def lstm_mpc(
    out: options.Out = None,
    surrogate: options.SurrogateFile = None,
    settings: options.ControlFile = None,
    duration: Annotated[float, Option(metavar="SECONDS", min=3, help="Of each run.")] = 50.0,
    quick: Quick = False,
    cluster: options.Cluster = None,
) -> None:
    """The LSTM-MPC paper's tables on our data, beside its own."""
    from wavehold.studies.lstm_mpc import study_lstm_mpc

    with _running("lstm-mpc", out, cluster) as study:
        study_lstm_mpc(study, settings, quick, surrogate, duration)


@studies.command()
def seas(
    out: options.Out = None,
    case: Cases = None,
    settings: options.ControlFile = None,
    seeds: Seeds = 5,
    duration: options.Duration = 60.0,
    quick: Quick = False,
    cluster: options.Cluster = None,
) -> None:
    """Every MPC and baseline over many seas and vehicles."""
    from wavehold.studies.seas import study_seas

    with _running("seas", out, cluster) as study:
        study_seas(study, settings, quick, case, seeds, duration)


@studies.command()
def adaptation(
    out: options.Out = None,
    settings: options.ControlFile = None,
    seeds: Seeds = 3,
    duration: Annotated[float, Option(metavar="SECONDS", min=10, help="After the change.")] = 70.0,
    quick: Quick = False,
    cluster: options.Cluster = None,
) -> None:
    """How soon online learning recovers from a change."""
    from wavehold.studies.adaptation import study_adaptation

    with _running("adaptation", out, cluster) as study:
        study_adaptation(study, settings, quick, seeds, duration)


@studies.command()
def steps(out: options.Out = None, case: Cases = None, cluster: options.Cluster = None) -> None:
    """Step responses of ANFIS, fuzzy and PID control on a finned vehicle."""
    from wavehold.studies.depth_heading.report import study_steps

    with _running("steps", out, cluster) as study:
        study_steps(study, case)


@studies.command()
def payload(
    out: options.Out = None,
    seeds: Annotated[int, Option(metavar="N", min=1, max=10, help="Runs of each case.")] = 10,
    cluster: options.Cluster = None,
) -> None:
    """Neuro-sliding control of a small vehicle that is loaded and unloaded."""
    from wavehold.studies.depth_heading.report import study_payload

    with _running("payload", out, cluster) as study:
        study_payload(study, seeds)
