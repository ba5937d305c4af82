"""From logs to the stretches that a model is trained, validated and tested on."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress

import numpy as np

from wavehold.core.errors import WaveholdError
from wavehold.core.state import AXES, VELOCITY_COLUMNS
from wavehold.learning.dataset import choose_sampling, flown_commands, split, stretches
from wavehold.learning.evaluation import STEPS_AHEAD
from wavehold.learning.excitation import excited_axes, independent_axes
from wavehold.learning.settings import TrainingSettings
from wavehold.logs.log import Log
from wavehold.models.motion import NEVER_VARIED, ONLY_FEEDBACK, History, Model, Sampling
from wavehold.vehicle.parameters import Vehicle
from wavehold.vehicle.thrust import ThrustMap

MIN_SAMPLES = 200
# Samples that each step of the window needs behind it.
SAMPLES_A_LAG = 60


@dataclass(frozen=True)
class Prepared:
    sampling: Sampling
    motions: int
    longest_window: int
    sets: History
    unlearnable: tuple[str, ...]  # for each axis, the reason or ""

    @property
    def seconds(self) -> float:
        return sum(len(part) for parts in self.sets for part in parts) / self.sampling.rate


def left_to_pid(reasons: Sequence[str], vehicle: Vehicle) -> dict[str, str]:
    """By axis. One that the frame lacks is left to nothing."""
    driven = compress(zip(AXES, reasons, strict=True), vehicle.thrusters.axes)
    return {axis: reason for axis, reason in driven if reason}


def prepare(
    logs: Sequence[Log], vehicle: Vehicle, settings: TrainingSettings, base: Model | None = None
) -> Prepared:
    """Cut the logs up for training, after the samples that `base` holds, or say why not."""
    thrust, earlier = ThrustMap(vehicle.thrusters), base.history if base else ((), (), ())
    if base:
        sampling, motions = base.sampling, base.motions
    else:
        sampling = choose_sampling(logs, settings.max_rate)
        motions = 9 if settings.use_attitude and all(log.has("attitude") for log in logs) else 6
    each = [stretches(log, sampling, motions, thrust) for log in logs]
    total = sum(len(part) for parts in (*each, *earlier) for part in parts)
    window = max(min(round(settings.window * sampling.rate), total // SAMPLES_A_LAG), 1)
    needed = window + max(settings.rollout, STEPS_AHEAD)

    held_out = settings.validation_share, settings.test_share
    training, validation, test = sets = tuple(
        [part for part in parts if len(part) >= needed] for parts in earlier
    )
    varied = base.learned if base else np.zeros(6, dtype=bool)
    independent = base.identified if base else varied
    for log, parts in zip(logs, each, strict=True):
        if not (parts := [part for part in parts if len(part) >= needed]):
            raise WaveholdError(
                f"{log.name}: no unbroken, armed stretch of "
                f"{needed / sampling.rate:.3g} s to learn from"
            )
        shares = split(parts, (1 - sum(held_out), *held_out))
        for pieces, share in zip(sets, shares, strict=True):
            pieces += [part for part in share if len(part) >= needed]
        if seen := [part for part in shares[0] if len(part) >= needed]:
            moves, own = excited_axes(flown_commands(log), thrust), independent_axes(seen, thrust)
            varied, independent = varied | moves, independent | (moves & own)
    names = ", ".join(log.name for log in logs)
    if not all(sets) or total < MIN_SAMPLES:
        least = max(needed / min(held_out), MIN_SAMPLES)
        raise WaveholdError(
            f"{names}: too short to train on; it takes {least / sampling.rate:.0f} s "
            "without a gap, and a good model some minutes"
        )
    if constant := list(compress(VELOCITY_COLUMNS, np.concatenate(training).std(axis=0) < 1e-9)):
        raise WaveholdError(f"{names}: {constant[0]} never changes in the training data")
    if not varied.any():
        raise WaveholdError(
            f"{names}: the commands never vary the thrust in {', '.join(AXES)}, "
            "so its effect cannot be learned"
        )
    unlearnable = np.where(independent, "", np.where(varied, ONLY_FEEDBACK, NEVER_VARIED)).tolist()
    return Prepared(sampling, motions, window, (training, validation, test), tuple(unlearnable))
