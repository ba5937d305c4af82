"""The end of a run, in one process or over ROS: baselines, report page and summary."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from wavehold.control.registry import find_controller
from wavehold.logs.table import write_table
from wavehold.report.logs import replay_grid, write_replay
from wavehold.report.studies import free_table
from wavehold.report.terminal import show_all
from wavehold.util.files import write_json

if TYPE_CHECKING:  # a replay has no use for the simulator, which is slow to load
    from rich.progress import Progress

    from wavehold.runtime.replay import About, Replay
    from wavehold.sim.baselines import Baselines
    from wavehold.sim.experiment import Experiment, OnStep
    from wavehold.sim.run import Run, Score


def time_bar(bars: Progress, name: str, duration: float) -> Callable[[float], None]:
    task = bars.add_task(name, total=duration)
    return lambda t: bars.update(task, completed=t)


def step_bar(bars: Progress, name: str, duration: float) -> OnStep:
    """Moves once a simulated second."""
    show_time = time_bar(bars, name, duration)
    return lambda step: show_time(step.t) if step.t % 1 < 1e-6 or step.t >= duration else None


def notice_lines(name: str, notices: Iterable[tuple[float, str]]) -> list[str]:
    return [f"{name} at {t:.2f} s: {text}" for t, text in notices if text]


def facts(experiment: Experiment, seeds: str) -> str:
    return (
        f"Simulated: {experiment.scenario.duration:g} s in {experiment.sea_name}, {seeds}. "
        f"Model {experiment.model.sha256[:12]} at {experiment.model.rate:g} Hz."
    )


def report_run(
    folder: Path,
    experiment: Experiment,
    name: str,
    run: Run,
    bars: Progress,
    baselines: Baselines | None = None,
    /,
    **measured: Any,
) -> dict[str, Score]:
    """Run the baselines, write their tables, report.html and summary.json, and give each score."""
    from wavehold.report.runs import run_charts, write_scores
    from wavehold.sim.baselines import Baselines

    scenario, label = experiment.scenario, find_controller(name).name
    baselines = baselines or Baselines(experiment, name)
    runs, tables = {label: run}, {label: "run.csv"}
    for other in baselines.names:
        shown = other if (shown := find_controller(other).name) in runs else shown
        runs[shown] = baselines.run(other, step_bar(bars, shown, scenario.duration))
        bars.update(bars.task_ids[-1], completed=scenario.duration)
        write_table(path := free_table(folder / "baselines", shown), runs[shown].columns())
        tables[shown] = path.relative_to(folder).as_posix()
    scores = {shown: each.score() for shown, each in runs.items()}
    write_scores(
        folder / "report.html",
        f"{label} in {experiment.sea_name}",
        facts(experiment, f"seed {scenario.seed}"),
        scores,
        run_charts(runs),
        [line for shown, each in runs.items() for line in notice_lines(shown, each.notices)],
        experiment.description(),
        run.moving,
    )
    summary = {"controller": label, "notices": run.notices, **measured, "tables": tables}
    summary["baseline_notices"] = {shown: runs[shown].notices for shown in list(runs)[1:]}
    summary["scores"] = {shown: score.as_json() for shown, score in scores.items()}
    write_json(folder / "summary.json", summary | {"settings": experiment.description()})
    return scores


def report_replay(folder: Path, about: About, result: Replay) -> None:
    """Write run.csv and report.html, and show the comparison."""
    warnings = [*about.warnings, *notice_lines(about.controller, result.notices)]
    write_table(folder / "run.csv", result.columns())
    write_replay(folder / "report.html", about, result, warnings)
    notes = (f"note: {each}" for each in warnings)
    show_all([replay_grid(result), f"The state comes from {about.source}.", *notes])
