"""The commands that run a controller with no vehicle: in simulation, or along a log."""

import sys
from typing import Annotated

import typer
from typer import Option

from wavehold.cli import options

commands = typer.Typer()


@commands.command()
def demo(out: options.Out = None) -> None:
    """Hold a simulated BlueROV2 in irregular waves, in one process."""
    print("Running in one process, without ROS.", file=sys.stderr)
    sim(out=out, duration=60.0)


@commands.command()
def sim(
    controller: options.ControllerName = "lstm-mpc",
    out: options.Out = None,
    sea: options.SeaName = "basin-irregular",
    column_map: options.MapName = None,
    vehicle: options.VehicleName = "bluerov2-heavy",
    true_vehicle: Annotated[
        str | None,
        Option(
            metavar="NAME|FILE",
            help="What is simulated, where it differs from --vehicle, which the hold is told of.",
            autocompletion=options.shipped("vehicles"),
        ),
    ] = None,
    model: options.ModelFile = None,
    settings: options.ControlFile = None,
    plant: options.PlantName = "physics",
    surrogate: options.SurrogateFile = None,
    sensing: Annotated[
        str,
        Option(
            metavar="NAME",
            help="estimator; direct, with the paper's noise; or exact.",
            autocompletion=options.names_in("sim.sensing:SENSINGS"),
        ),
    ] = "estimator",
    learn: Annotated[
        bool,
        Option("--learn", help="Adapt a trained model during the run; lstm-mpc always adapts."),
    ] = False,
    seed: Annotated[
        int, Option(metavar="N", help="Draws the waves, noise and thruster errors.")
    ] = 0,
    duration: options.Duration = 120.0,
) -> None:
    """Simulate one controller, and compare it with the baselines."""
    from wavehold.cli.simulation import run_once
    from wavehold.control.registry import with_learning
    from wavehold.sim.experiment import Experiment
    from wavehold.vehicle.parameters import load_vehicle

    experiment = Experiment.load(
        sea, vehicle, model, settings, seed, duration, plant, controller, column_map
    )
    if true_vehicle:
        experiment = experiment.with_scenario(true_vehicle=load_vehicle(true_vehicle))
    if learn:
        experiment = experiment.with_settings(with_learning(experiment.settings, controller))
    run_once(experiment.measured_by(sensing, surrogate), controller, out)


@commands.command()
def replay(
    log: options.OneLog,
    controller: options.ControllerName = "lstm-mpc",
    out: options.Out = None,
    column_map: options.MapName = None,
    model: options.ModelFile = None,
    vehicle: Annotated[
        str | None, Option(metavar="NAME|FILE", help="By default the run's own, or the model's.")
    ] = None,
    settings: options.ControlFile = None,
) -> None:
    """Show what a controller would have commanded along a log."""
    from wavehold.logs.mapping import load_map
    from wavehold.logs.reading import read_log
    from wavehold.logs.replay_bag import write_replay_bag
    from wavehold.report.outcome import report_replay, time_bar
    from wavehold.report.terminal import progress_bars
    from wavehold.runtime.replay import Playback, replay
    from wavehold.util.files import new_folder, next_run_folder, require_unused

    out = out or next_run_folder("replay")
    require_unused(out)
    playback = Playback(read_log(log, load_map(column_map)), controller, model, vehicle, settings)
    with new_folder(out) as folder:
        with progress_bars() as bars:
            progress = time_bar(bars, controller, 1.0)
            result = replay(playback, progress)
            progress(1.0)
        steps = result.t, result.estimate, result.command, result.logged, result.step_ms
        write_replay_bag(folder / "bag", playback.about().settings, *steps)
        report_replay(folder, playback.about(), result)
    print(f"Report: {out / 'report.html'}")
