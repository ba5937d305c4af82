"""The commands that train, tune and score models."""

import json
from pathlib import Path
from typing import Annotated, Literal

import typer
from typer import Argument, Option

from wavehold.cli import options
from wavehold.core.errors import WaveholdError, require_extra

commands = typer.Typer()
fits = typer.Typer(no_args_is_help=True, help="Train a small controller or policy.")


@commands.command()
def train(
    logs: options.Logs,
    out: options.ModelOut,
    column_map: options.MapName = None,
    vehicle: Annotated[
        str | None,
        Option(metavar="NAME|FILE", help="By default that of --from, or else the log's."),
    ] = None,
    settings: options.TrainingFile = None,
    base: Annotated[
        Path | None, Option("--from", metavar="MODEL", help="Improve this model with the logs.")
    ] = None,
    control: Annotated[
        Path | None,
        Option(metavar="FILE", help="Controller settings to check it with; by default the log's."),
    ] = None,
    paper: Annotated[bool, Option("--paper", help="Train the model of lstm-mpc-paper.")] = False,
) -> None:
    """Learn a start for lstm-mpc and a model for lstm-mpc-fixed from logs."""
    from wavehold.cli import models

    if paper:
        if base or settings or vehicle or control:
            raise WaveholdError("--paper takes no --from, --settings, --control or --vehicle")
        models.train_paper_on_logs(logs, out, column_map)
    else:
        models.train_on_logs(logs, out, column_map, vehicle, settings, base, control)


@commands.command()
def pretrain(
    out: options.ModelOut,
    vehicle: options.VehicleName = "bluerov2-heavy-lab",
    settings: options.TrainingFile = None,
    kind: Annotated[
        Literal["control", "self-tuning", "paper", "surrogate"],
        Option(help="For lstm-mpc-fixed, lstm-mpc, lstm-mpc-paper or the plant."),
    ] = "control",
) -> None:
    """Learn a model from simulated runs, as the shipped ones were."""
    from wavehold.cli.models import train_in_simulation

    train_in_simulation(out, vehicle, settings, kind)


@commands.command()
def tune(
    out: Annotated[
        Path, Option(metavar="DIR", help="The same command with the same folder resumes.")
    ] = Path("runs/tune"),
    controller: Annotated[
        str, Option(metavar="NAME", help="lstm-mpc-fixed or lstm-mpc-paper.")
    ] = "lstm-mpc-fixed",
    network: Annotated[
        list[Path] | None,
        Option(
            metavar="LOG", help="Search the training settings on this log instead; may be repeated."
        ),
    ] = None,
    column_map: options.MapName = None,
    sea: options.SeaName = "basin-irregular",
    vehicle: Annotated[
        str | None,
        Option(metavar="NAME|FILE", help="By default the log's, or else bluerov2-heavy-lab."),
    ] = None,
    model: options.ModelFile = None,
    settings: Annotated[
        Path | None,
        Option(metavar="FILE", help="The controller or training settings to start from."),
    ] = None,
    duration: options.Duration = 40.0,
    trials: Annotated[int, Option(metavar="N", min=1, max=10_000, help="Settings to try.")] = 60,
    cluster: options.Cluster = None,
) -> None:
    """Search for a fixed MPC's weights and horizon, or for the network's settings."""
    require_extra("optuna", "train", "tuning")
    from wavehold.cli.tuning import run_tuning
    from wavehold.learning import tuning
    from wavehold.learning.settings import load_training
    from wavehold.logs.reading import read_with_warnings
    from wavehold.logs.vehicle import logged_vehicle
    from wavehold.sim.experiment import Experiment
    from wavehold.vehicle.parameters import LAB_VEHICLE, load_vehicle

    problem: tuning.Problem
    if network:
        logs = [read_with_warnings(path, column_map) for path in network]
        usual = load_vehicle(vehicle or LAB_VEHICLE)
        flown = usual if vehicle else logged_vehicle(logs[-1], usual)
        problem = tuning.NetworkProblem(logs, flown, load_training(settings))
    else:
        experiment = Experiment.load(
            sea,
            vehicle or LAB_VEHICLE,
            model,
            settings,
            0,
            duration,
            "physics",
            controller,
            column_map,
        )
        problem = tuning.ControlProblem(experiment, controller)
    run_tuning(problem, settings, trials, out, cluster)


@commands.command()
def evaluate(
    model: Annotated[Path, Argument(help="A trained model.")],
    logs: options.Logs,
    column_map: options.MapName = None,
    steps: Annotated[int, Option(metavar="N", min=1, max=100, help="Steps ahead.")] = 6,
    as_json: options.AsJson = False,
) -> None:
    """Score a model's predictions on logs, beside two baselines."""
    from wavehold.learning.evaluation import evaluate
    from wavehold.logs.reading import read_with_warnings
    from wavehold.models.motion import load_model
    from wavehold.report.scores import prediction_grid
    from wavehold.report.terminal import show

    evaluation = evaluate(
        load_model(model), [read_with_warnings(log, column_map) for log in logs], steps
    )
    if as_json:
        print(json.dumps(evaluation.as_json()))
    else:
        show(prediction_grid(evaluation, f"RMS error of {evaluation.predictions} predictions"))


@fits.command()
def anfis(
    out: options.ModelOut,
    vehicle: options.VehicleName = "bluerov2-heavy-lab",
    settings: options.ControlFile = None,
    rules: Annotated[int, Option(metavar="N", help="49, or the paper's 7.")] = 49,
) -> None:
    """Train ANFIS depth and heading control from a vehicle file."""
    from wavehold.cli.models import train_anfis

    train_anfis(out, vehicle, settings, rules)
