"""`wavehold sim` and `demo`."""

from pathlib import Path

from wavehold.control.registry import find_controller
from wavehold.logs.table import write_table
from wavehold.report.outcome import notice_lines, report_run, step_bar
from wavehold.report.terminal import progress_bars, show_scores
from wavehold.sim.experiment import Experiment, recording
from wavehold.sim.loop import Step, simulate
from wavehold.util.files import file_stem, new_folder, next_run_folder


def run_once(
    experiment: Experiment, name: str, out: Path | None, baselines: list[str] | None = None
) -> None:
    for other in baselines or ():  # a mistake in one must not cost the run
        experiment.for_baseline(other).controller(other)
    controller, label = experiment.controller(name), find_controller(name).name
    out = out or next_run_folder(file_stem(label.rpartition(":")[2]) or "sim")
    with new_folder(out) as folder, progress_bars() as bars:
        show_time = step_bar(bars, label, experiment.scenario.duration)
        with recording(folder / "bag", experiment.description() | {"controller": label}) as record:

            def on_step(step: Step) -> None:
                record(step)
                show_time(step)

            run = simulate(experiment.scenario, controller, experiment.settings, on_step=on_step)
        write_table(folder / "run.csv", run.columns())
        if run.final_mode == "engaged":
            controller.save(folder)
            if controller.failed:  # in a user's own `save`, which must not cost the run
                run.notices.append((float(run.t[-1]), str(controller.event)))
        scores = report_run(folder, experiment, name, run, bars, baselines)
    show_scores(scores, notice_lines(label, run.notices), run.moving)
    print(f"Report: {out / 'report.html'}")
