"""Training the first guess at the coming motion, on seeded drives or on given traces."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from wavehold.core.errors import WaveholdError, require_extra
from wavehold.core.state import Array
from wavehold.cueing.history import History, new_history, observe
from wavehold.cueing.prediction import LEAD_EDGES, SHIPPED_FORESIGHT, Foresight, load_foresight
from wavehold.cueing.settings import LONGEST_HORIZON, PERIOD, Safety
from wavehold.cueing.traces import Trace
from wavehold.cueing.training.drives import seeded_drive
from wavehold.util.compiled import kernel

SEEDS, VARIANTS = range(1000, 2000), 4
UPDATES, OWN_UPDATES = 70_000, 3000
# Steps between two examples. They are odd, so that every step between two renewals is met.
OWN_STRIDE, SEEDED_STRIDE = 13, 53
MOST_EXAMPLES, LEAST_SECONDS = 400_000, 60
Examples = tuple[Array, Array]  # the features, and the surge and then the sway at each lead


@kernel
def _features_along(history: History, motion: Array, stride: int) -> Array:
    features = np.empty((-(-len(motion) // stride), len(history.features)))
    for step in range(len(motion)):
        observe(history, step, motion[step])
        if step % stride == 0:
            for place in range(features.shape[1]):
                features[step // stride, place] = history.features[place]
    return features


def examples_of(motion: Array, stride: int) -> Examples:
    """What `MotionPredictor` forms step by step, and what followed, at an RMS of 1."""
    motion = np.ascontiguousarray(motion / max(np.sqrt(2 * np.square(motion).mean()), 1e-9))
    rows = np.arange(0, len(motion) - LONGEST_HORIZON, stride)
    features = _features_along(new_history(), motion, stride)[: len(rows)]
    sums = motion.cumsum(axis=0)[rows[:, None] + LEAD_EDGES].transpose(0, 2, 1)
    actual = np.hstack(list((np.diff(sums) / np.diff(LEAD_EDGES)).swapaxes(0, 1)))
    return features.astype(np.float32), actual.astype(np.float32)


def _joined(motions: Iterable[Array], stride: int) -> Examples:
    parts = (examples_of(motion, stride) for motion in motions if motion.any())
    features, actual = map(np.concatenate, zip(*parts, strict=True))
    return features, actual


def seeded_examples() -> Examples:
    drives = (seeded_drive(seed, variant) for seed in SEEDS for variant in range(VARIANTS))
    return _joined(drives, SEEDED_STRIDE)


def fit_foresight(
    traces: Sequence[Trace], safety: Safety, advance: Callable[[], None] = lambda: None
) -> tuple[Foresight, dict[str, Any]]:
    """The network, and the share of the motion's power that it misses on the last tenth.

    Traces refine the shipped network, since even hours of them would not train one.
    """
    require_extra("torch", "train", "training the foresight")
    from wavehold.cueing.training.network import train_foresight

    own = [trace.motion[:, :2] for trace in traces]
    own = [np.where(np.abs(motion) <= safety.spike_force, motion, 0.0) for motion in own]
    steps = sum(max(len(motion) - LONGEST_HORIZON, 0) for motion in own if motion.any())
    if traces and PERIOD * steps < LEAST_SECONDS:
        raise WaveholdError(
            f"the traces are too short to learn from; give over {LEAST_SECONDS} s of surge or sway"
        )
    stride = max(OWN_STRIDE, steps // MOST_EXAMPLES | 1)
    features, actual = _joined(own, stride) if own else seeded_examples()
    start, updates = (load_foresight(SHIPPED_FORESIGHT), OWN_UPDATES) if own else (None, UPDATES)
    foresight, missed = train_foresight(features, actual, start, updates, SEEDS[0], advance)
    return foresight, {"traces": [trace.name for trace in traces], "missed": missed}
