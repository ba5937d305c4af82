"""The commands that run a controller with no vehicle: in simulation, or along a log."""

import sys
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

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
    baselines: options.Baselines = None,
    route: Annotated[
        Path | None,
        Option(metavar="FILE", help="A CSV of forward, right, down and turn, followed from 10 s."),
    ] = None,
) -> None:
    """Simulate one controller, and compare it with the baselines."""
    from wavehold.cli.simulation import run_once
    from wavehold.control.registry import with_learning
    from wavehold.sim.experiment import Experiment, parse_baselines
    from wavehold.vehicle.parameters import load_vehicle

    experiment = Experiment.load(
        sea, vehicle, model, settings, seed, duration, plant, controller, column_map
    )
    if true_vehicle:
        experiment = experiment.with_scenario(true_vehicle=load_vehicle(true_vehicle))
    if route:
        from wavehold.guidance.route_file import read_route

        experiment = experiment.with_scenario(route=read_route(route))
    if learn:
        experiment = experiment.with_settings(with_learning(experiment.settings, controller))
    others = None if baselines is None else parse_baselines(baselines)
    run_once(experiment.measured_by(sensing, surrogate), controller, out, others)


@commands.command()
def sweep(
    file: Annotated[Path, Argument(metavar="FILE.yaml", help="The controllers, seas and seeds.")],
    out: Annotated[
        Path | None,
        Option(metavar="DIR", help="The same folder resumes; by default runs/sweep-FILE."),
    ] = None,
    baselines: options.Baselines = None,
    workers: Annotated[
        int | None, Option(metavar="N", min=1, max=1024, help="Processes; by default one a core.")
    ] = None,
    cluster: options.Cluster = None,
) -> None:
    """Run any controllers over any seas, vehicles, settings and seeds."""
    from wavehold.studies.sweep.command import run_sweep

    raise typer.Exit(0 if run_sweep(file, out, baselines, workers, cluster) else 1)


@commands.command()
def figures(
    report: Annotated[Path, Argument(metavar="RUN", help="A run's folder, or any report's page.")],
    out: Annotated[
        Path | None, Option(metavar="DIR", help="By default figures/, beside the page.")
    ] = None,
) -> None:
    """Save each chart of a report as an SVG file."""
    from wavehold.report.figures import export_figures

    print(*export_figures(report, out), sep="\n")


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
    from wavehold.control.external import raise_mistake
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
            show_share = time_bar(bars, controller, 1.0)

            def progress(share: float) -> None:
                raise_mistake(playback.controller)
                show_share(share)

            result = replay(playback, progress)
            progress(1.0)
        steps = result.t, result.estimate, result.command, result.logged, result.step_ms
        write_replay_bag(folder / "bag", playback.about().settings, *steps)
        report_replay(folder, playback.about(), result)
    print(f"Report: {out / 'report.html'}")
