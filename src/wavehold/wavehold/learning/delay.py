"""How long after a command the motion answers it."""

import numpy as np

from wavehold.learning.dataset import MOTION, wrench_signal
from wavehold.logs.log import Log, Signal
from wavehold.state import Array
from wavehold.vehicle.thrust import ThrustMap

LAGS = np.arange(-40, 81) / 100
MAX_SAMPLES = 6000
MAX_RATE = 25.0
# Standard errors that the peak must reach to be more than chance.
SIGNIFICANCE = 5.0


def _match(speed: Array, changes: Array) -> Array:
    """For each lag, the correlation in standard errors, once drag is allowed for.

    Drag makes the acceleration lead a smooth command, which would read as a negative delay.
    """
    drag = np.column_stack([each[2:] - each[:-2] for each in (speed, speed * np.abs(speed))])
    both = np.column_stack([np.diff(speed, 2), changes.T])
    both -= drag @ np.linalg.lstsq(drag, both)[0]
    both /= np.linalg.norm(both, axis=0) + 1e-12
    return np.asarray(both[:, 0] @ both[:, 1:] * np.sqrt(len(speed)))


def estimate_delay(log: Log, thrust: ThrustMap) -> float | None:
    """The lag, in seconds, at which changes of thrust best match changes of acceleration.

    Comparing changes leaves out the waves, which are slow. The result includes a part of the
    thrusters' own lag, and is negative for a log whose commands are stamped late.
    """
    if not log.has("command"):
        return None
    wrench = wrench_signal(log, thrust)
    scores = []
    for name, axes in zip(MOTION, (slice(0, 3), slice(3, 6)), strict=True):
        if not (log.has(name) and log.signals[name].rate and wrench.rate):
            continue
        motion = log.signals[name]
        t = max(motion.grids(motion.rate / np.ceil(motion.rate / MAX_RATE - 0.05)), key=len)
        t = t[(t > wrench.t[0] + 1) & (t < wrench.t[-1] - 1)]
        t = t[max(len(t) - MAX_SAMPLES, 0) // 2 :][:MAX_SAMPLES]  # the middle of a long dive
        if len(t) < 50:
            continue
        near = (wrench.t > t[0] - 2) & (wrench.t < t[-1] + 2)
        if near.sum() < 2:
            continue
        pushes = Signal(wrench.t[near], wrench.values[near, axes], "")
        speeds = motion.at(t)
        changes = np.nan_to_num([np.diff(pushes.mean_between(t - lag), axis=0) for lag in LAGS])
        scores += [
            _match(speeds[:, axis], changes[:, :, axis])
            for axis in range(3)
            if np.abs(changes[:, :, axis]).max(axis=1).min() > 1e-3
        ]
    if not scores:
        return None
    total = np.sum(scores, axis=0) / np.sqrt(len(scores))
    found = total.max() > SIGNIFICANCE and 0 < total.argmax() < len(LAGS) - 1
    return float(LAGS[total.argmax()]) if found else None
