"""One run of a sweep, which a worker can do alone."""

import time
from contextlib import nullcontext
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from wavehold.core.errors import WaveholdError
from wavehold.core.settings import changed
from wavehold.core.state import VELOCITY_COLUMNS
from wavehold.sim.experiment import Experiment
from wavehold.sim.loop import simulate
from wavehold.sim.run import Run
from wavehold.studies.candidate import Candidate
from wavehold.studies.inputs import watching
from wavehold.util.digest import code_digest, digest
from wavehold.util.parcel import Locate, Parcel

MAX_NOTICES = 5


@dataclass(frozen=True)
class Job:
    key: str  # two jobs with one key give one result
    experiment: Experiment
    candidate: Candidate
    records: Parcel  # of a measured sea
    seed: int
    settling: float
    code: str = field(default_factory=code_digest)

    def placed(self, locate: Locate) -> Experiment:
        sea = self.experiment.scenario.sea
        if sea.record:
            column_map = sea.record_map and str(locate(Path(sea.record_map)))
            sea = changed(sea, record=locate(sea.record), record_map=column_map)
        return self.experiment.with_scenario(sea=sea, seed=self.seed)


def _scores(run: Run, settling: float) -> dict[str, Any]:
    score = run.score(settling)
    scalars = {name: each for name, each in vars(score).items() if np.ndim(each) == 0}
    by_axis = {
        f"{metric}_{axis}": value
        for metric in ("mae", "rmse", "cvar")
        for axis, value in zip(VELOCITY_COLUMNS, getattr(score, metric).tolist(), strict=True)
    }
    notices = [f"{t:.2f} s: {text}" for t, text in run.notices if text]
    if len(notices) > MAX_NOTICES:
        notices[MAX_NOTICES:] = ["..."]
    return {
        "outcome": run.final_mode,
        "speed_mae": score.speed,
        "turn_rate_mae": score.turn_rate,
        **scalars,
        **by_axis,
        "step_ms_p99": float(np.percentile(run.step_ms, 99)),
        "notices": "; ".join(notices),
    }


def run_job(job: Job) -> dict[str, Any]:
    """Its `scores`, and the digest of each of its `inputs` that the key does not stand for."""
    if job.code != code_digest():
        raise WaveholdError("this worker has another wavehold; install the same, and restart it")
    start, candidate = time.thread_time(), job.candidate
    with job.records.opened() as locate, candidate.unpacked() as (name, options):
        experiment = job.placed(locate)
        with watching() if candidate.code else nullcontext(set[Path]()) as read:
            controller = experiment.controller(name, options)
            run = simulate(experiment.scenario, controller, experiment.settings)
        packed = {*candidate.parcel.files.values(), *job.records.files.values()}
        contents = {str(path): path.read_bytes() for path in read}
    return {
        "scores": _scores(run, job.settling) | {"cpu_seconds": time.thread_time() - start},
        "inputs": {path: digest(each) for path, each in contents.items() if each not in packed},
    }
