"""Runs what a sweep's folder lacks, and writes its table and report."""

import sys
import time
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import Any

from wavehold.core.errors import WaveholdError
from wavehold.report.terminal import progress_bars, show_all
from wavehold.studies.sweep.job import Job, run_job
from wavehold.studies.sweep.plan import load_plan
from wavehold.studies.sweep.report import FAILED, write_sweep
from wavehold.studies.sweep.store import Store, open_store, require_sweep_folder
from wavehold.util.files import file_stem
from wavehold.util.parallel import outcomes

# Seconds between lines of progress, where they go to a file and no bar can show.
LINE_PERIOD = 10.0


def _run(
    jobs: list[Job], store: Store, count: int | None, cluster: str | None
) -> Iterator[tuple[str, dict[str, Any]]]:
    with progress_bars() as bars, closing(outcomes(run_job, jobs, count, cluster)) as results:
        task, told = bars.add_task("runs", total=len(jobs)), time.monotonic()
        for done, (job, result) in enumerate(results, start=1):
            if isinstance(result, BaseException):  # it is not kept, so a resume tries it again
                kind = "" if isinstance(result, WaveholdError) else f"{type(result).__name__}: "
                yield job.key, {"outcome": FAILED, "notices": f"{kind}{result}"}
            else:
                store.put(job.key, result)
                yield job.key, result["scores"]
            bars.update(task, completed=done, description=f"{done} of {len(jobs)} runs")
            if not bars.console.is_terminal and time.monotonic() > told + LINE_PERIOD:
                told = time.monotonic()
                print(f"{done} of {len(jobs)} runs", file=sys.stderr, flush=True)


def run_sweep(
    file: Path, out: Path | None, baselines: str | None, count: int | None, cluster: str | None
) -> bool:
    """Whether every run came to its end."""
    if count and cluster:
        raise WaveholdError("--workers is for this computer, and a cluster has its own")
    out = out or Path("runs", f"sweep-{file_stem(file.stem)}")
    require_sweep_folder(out)
    plan = load_plan(file, baselines)
    jobs = {case.job.key: case.job for case in plan.cases}
    with open_store(out) as store:
        scores = {key: found for key in jobs if (found := store.get(key))}
        # Seed by seed, so that what is done early is of use by itself.
        todo = sorted((jobs[key] for key in jobs if key not in scores), key=lambda job: job.seed)
        print(f"{len(todo)} runs to do, and {len(scores)} already done.", file=sys.stderr)
        if todo:
            scores.update(_run(todo, store, count, cluster))
        show_all(write_sweep(out, file.name, plan, scores))
    print(f"Table: {out / 'results.csv'}", f"Report: {out / 'report.html'}", sep="\n")
    if failed := [each for each in scores.values() if each["outcome"] == FAILED]:
        problem = WaveholdError(f"{len(failed)} of {len(jobs)} runs failed: {failed[0]['notices']}")
        print(f"error: {problem}", file=sys.stderr)
    return not failed
