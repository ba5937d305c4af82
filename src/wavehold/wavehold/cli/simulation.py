"""`wavehold sim` and `demo`."""

from pathlib import Path

from wavehold.control.base import Controller
from wavehold.control.registry import find_controller
from wavehold.sim.baselines import Baselines
from wavehold.sim.experiment import Experiment
from wavehold.sim.kernels import LOADERS, load_simulator
from wavehold.sim.loop import Step, simulate
from wavehold.sim.recording import recording
from wavehold.util.files import file_stem, new_folder, next_run_folder
from wavehold.util.first_start import compiling


def run_once(
    experiment: Experiment, name: str, out: Path | None, baselines: list[str] | None = None
) -> None:
    with compiling(*(LOADERS if experiment.scenario.sensing == "estimator" else [load_simulator])):
        for other in baselines or ():  # a mistake in one must not cost the run
            experiment.for_baseline(other).controller(other)
        controller = experiment.controller(name)  # whose solver is built meanwhile
    others = Baselines(experiment, name, baselines)
    with others.running_meanwhile():
        _run_and_report(experiment, name, controller, out, others)


def _run_and_report(
    experiment: Experiment, name: str, controller: Controller, out: Path | None, others: Baselines
) -> None:
    # These load polars, whose threads would have kept the baselines from starting.
    from wavehold.logs.table import write_table
    from wavehold.report.outcome import notice_lines, report_run, step_bar
    from wavehold.report.terminal import progress_bars, show_scores

    label = find_controller(name).name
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
        scores = report_run(folder, experiment, name, run, bars, others)
    show_scores(scores, notice_lines(label, run.notices), run.moving)
    print(f"Report: {out / 'report.html'}")
