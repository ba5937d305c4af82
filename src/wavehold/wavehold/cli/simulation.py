"""`wavehold sim`, `demo` and `study`."""

from functools import partial
from pathlib import Path

from wavehold.control.factory import CONTROLLERS
from wavehold.control.steering.controller import keep_learned
from wavehold.files import new_folder, next_run_folder, write_json
from wavehold.logs.table import write_table
from wavehold.report.outcome import facts, notice_lines, report_run, time_bar
from wavehold.report.runs import seed_chart, write_scores
from wavehold.report.scores import ratios
from wavehold.report.terminal import progress_bars, show_scores
from wavehold.sim.loop import Hooks, simulate
from wavehold.studies.hold import TEST_SEEDS, mean_scores, study_hold
from wavehold.studies.single import Experiment, write_bag


def run_once(experiment: Experiment, name: str, out: Path | None) -> None:
    controller, out = experiment.controller(name), out or next_run_folder(name)
    with new_folder(out) as folder, progress_bars() as bars:
        progress = time_bar(bars, name, experiment.scenario.duration)
        run = simulate(experiment.scenario, controller, Hooks(progress=progress))
        write_table(folder / "run.csv", run.columns())
        keep_learned(controller, folder)
        write_bag(
            folder / "bag",
            run,
            experiment.scenario.hold_point(),
            experiment.description() | {"controller": name},
        )
        scores = report_run(folder, experiment, name, run, bars)
    show_scores(scores, notice_lines(name, run.notices))
    print(f"Report: {out / 'report.html'}")


def run_study(experiment: Experiment, out: Path | None, cluster: str | None) -> None:
    out = out or next_run_folder("hold")
    with new_folder(out) as folder, progress_bars() as bars:
        task = bars.add_task("runs", total=len(CONTROLLERS) * len(TEST_SEEDS))
        cases = study_hold(experiment, folder, partial(bars.advance, task), cluster)
        scores, settings = mean_scores(cases), experiment.description() | {"seed": list(TEST_SEEDS)}
        results = {
            "cases": [case.as_json() for case in cases],
            "means": {name: score.as_json() for name, score in scores.items()},
            "ratios": {name: ratio.tolist() for name, ratio in ratios(scores).items()},
            "settings": settings,
        }
        write_json(folder / "results.json", results)
        errors = {
            name: {case.seed: case.score.mae for case in cases if case.controller == name}
            for name in scores
        }
        warnings = [
            line
            for case in cases
            for line in notice_lines(f"{case.controller}, seed {case.seed},", case.notices)
        ]
        summary = facts(experiment, f"means over seeds {TEST_SEEDS[0]} to {TEST_SEEDS[-1]}")
        title = f"Holding station in {experiment.sea_name}"
        write_scores(
            folder / "report.html", title, summary, scores, [seed_chart(errors)], warnings, settings
        )
    show_scores(scores, warnings)
    print(f"Report: {out / 'report.html'}")
