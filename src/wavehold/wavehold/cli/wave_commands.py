"""The studies and the tuning of the hold in waves."""

from typing import Annotated

import typer
from typer import Option

from wavehold.cli.options import (
    Cluster,
    ControlFile,
    Duration,
    ModelFile,
    Out,
    PlantName,
    SeaName,
    VehicleName,
)

commands, studies, fits = typer.Typer(), typer.Typer(), typer.Typer()


@studies.command()
def hold(
    out: Out = None,
    sea: SeaName = "basin-irregular",
    vehicle: VehicleName = "bluerov2-heavy",
    model: ModelFile = None,
    settings: ControlFile = None,
    plant: PlantName = "physics",
    duration: Duration = 120.0,
    cluster: Cluster = None,
) -> None:
    """The MPC and its baselines over ten test seeds."""
    from wavehold.cli.simulation import run_study
    from wavehold.studies.single import Experiment

    run_study(Experiment.load(sea, vehicle, model, settings, 0, duration, plant), out, cluster)


@studies.command()
def faults(
    out: Out = None,
    sea: SeaName = "coastal",
    vehicle: VehicleName = "bluerov2-heavy",
    model: ModelFile = None,
    settings: ControlFile = None,
    plant: PlantName = "physics",
    ardusub: Annotated[
        str, Option(metavar="PATH", help="A SITL binary; else $ARDUSUB, else a stand-in.")
    ] = "",
    case: Annotated[
        list[str] | None, Option(metavar="NAME", help="Only this case; may be repeated.")
    ] = None,
) -> None:
    """Failures at full thrust, in the vehicle's ROS graph."""
    from wavehold.cli.faults import run_faults

    given: dict[str, object] = {
        "vehicle": vehicle,
        "model": model,
        "settings": settings,
        "plant": plant,
    }
    raise typer.Exit(run_faults(case or [], sea, ardusub, given, out))
