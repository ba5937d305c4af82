"""The commands of depth and heading control."""

from typing import Annotated

import typer
from typer import Option

from wavehold.cli.options import Cluster, ControlFile, ModelOut, Out, VehicleName

commands, studies, fits = typer.Typer(), typer.Typer(), typer.Typer()


@studies.command()
def steps(
    out: Out = None,
    case: Annotated[
        list[str] | None,
        Option(metavar="NAME", help="Only this one, such as depth-limited; may be repeated."),
    ] = None,
    cluster: Cluster = None,
) -> None:
    """Step responses of ANFIS, fuzzy and PID control on a finned vehicle."""
    from wavehold.cli.steering_studies import run_steps

    run_steps(case or [], out, cluster)


@studies.command()
def payload(
    out: Out = None,
    seeds: Annotated[int, Option(metavar="N", min=1, max=10, help="Runs of each case.")] = 10,
    cluster: Cluster = None,
) -> None:
    """Neuro-sliding control of a small vehicle that is loaded and unloaded."""
    from wavehold.cli.steering_studies import run_payload

    run_payload(seeds, out, cluster)


@fits.command()
def anfis(
    out: ModelOut,
    vehicle: VehicleName = "bluerov2-heavy",
    settings: ControlFile = None,
    rules: Annotated[int, Option(metavar="N", help="49, or the paper's 7.")] = 49,
) -> None:
    """Train ANFIS depth and heading control from a vehicle file."""
    from wavehold.cli.steering_studies import run_fit

    run_fit(out, vehicle, settings, rules)
