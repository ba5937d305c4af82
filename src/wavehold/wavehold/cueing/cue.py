"""`wavehold cue`."""

from functools import partial
from pathlib import Path

from wavehold.cueing.bag import write_bag
from wavehold.cueing.factory import Setup
from wavehold.cueing.report import report_run
from wavehold.cueing.run import play_trace
from wavehold.cueing.traces import Trace
from wavehold.report.terminal import progress_bars
from wavehold.util.files import new_folder, next_run_folder


def cue_trace(
    setup: Setup, trace: Trace, preview: float, policy: Path | None, out: Path | None
) -> None:
    method, out = setup.settings.method, out or next_run_folder("cue")
    controllers = {str(method): setup.controller(method, preview, policy)}
    if method != "washout":
        controllers["washout"] = setup.controller("washout")  # the baseline
    settings = setup.description() | {"preview": preview}
    with new_folder(out) as folder:
        runs = {}
        with progress_bars() as bars:
            for name, controller in controllers.items():
                task = bars.add_task(name, total=len(trace.motion))
                runs[name] = play_trace(controller, trace, partial(bars.advance, task))
        write_bag(folder / "bag", runs[method], settings)
        report_run(folder, trace.name, runs, trace.notes, settings, preview=preview)
    print(f"Report: {out / 'report.html'}")
