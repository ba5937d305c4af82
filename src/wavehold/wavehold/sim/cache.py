"""Baseline runs, kept in the user's cache, so that each is simulated only once."""

import json
import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from zipfile import BadZipFile

import numpy as np
from platformdirs import user_cache_path

from wavehold.core.errors import WaveholdError
from wavehold.sim.experiment import Experiment
from wavehold.sim.run import Run
from wavehold.util.files import new_file
from wavehold.vehicle.mixer import Mixer

MAX_BYTES = 200_000_000
_ARRAYS = ("truth", "reference", "estimate", "command", "step_ms", "in_control")


def _read(path: Path, mixer: Mixer) -> Run:
    with path.open("rb") as file, np.load(file, allow_pickle=False) as stored:
        notices, mode = json.loads(stored["ending"].item())
        arrays = {name: stored[name] for name in _ARRAYS}
    with suppress(OSError):
        os.utime(path)  # the longest unused go first
    return Run(**arrays, mixer=mixer, notices=list(map(tuple, notices)), final_mode=mode)


def _write(path: Path, run: Run) -> None:
    arrays = {name: getattr(run, name) for name in _ARRAYS}
    if sum(each.nbytes for each in arrays.values()) > MAX_BYTES / 4:
        return
    with new_file(path) as partial:
        np.savez(partial, ending=json.dumps([run.notices, run.final_mode]), **arrays)
    size = 0
    for each in sorted(path.parent.glob("*.npz"), key=os.path.getmtime, reverse=True):
        if (size := size + each.stat().st_size) > MAX_BYTES:
            each.unlink()


def remembered(experiment: Experiment, name: str, simulate: Callable[[], Run]) -> Run:
    """That controller's run from the cache, or else from `simulate`. A cache may be unwritable."""
    if not (key := experiment.fingerprint(name)):
        return simulate()
    path = user_cache_path("wavehold") / "baselines" / f"{key}.npz"
    with suppress(OSError, ValueError, KeyError, EOFError, BadZipFile):
        return _read(path, Mixer(experiment.scenario.actual.thrusters.frame))
    run = simulate()
    with suppress(OSError, WaveholdError):
        _write(path, run)
    return run
