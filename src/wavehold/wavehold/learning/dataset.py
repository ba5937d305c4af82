"""From logs to unbroken stretches of evenly spaced [motion, wrench] samples."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from wavehold.errors import WaveholdError
from wavehold.learning.runtime import motion_features
from wavehold.state import Array, MotionLog
from wavehold.vehicle.mixer import mix
from wavehold.vehicle.thrust import ThrustMap

# A pause of this many of the log's own steps breaks it in two.
GAP_STEPS = 2.5
RATE_TOLERANCE = 0.05


def log_rate(log: MotionLog) -> float:
    steps = np.diff(log.t)
    steps = steps[np.isfinite(steps)]
    if not len(steps):
        raise WaveholdError(f"{log.name}: too few rows")
    # The mean of the ordinary steps: stamps that were rounded bias the median.
    return float(f"{1 / steps[steps < GAP_STEPS * np.median(steps)].mean():.4g}")


def model_rate(logs: Sequence[MotionLog], max_rate: float) -> float:
    """The slowest log's rate, divided by a whole number until it is at most `max_rate`."""
    slowest = min(logs, key=log_rate)
    rate = log_rate(slowest)
    if rate < 2:
        raise WaveholdError(
            f"{slowest.name}: rows are {1 / rate:.3g} apart; t must be seconds, at 2 Hz or faster"
        )
    return float(rate / np.ceil(rate / max_rate - RATE_TOLERANCE))


def stretches(log: MotionLog, rate: float, motions: int, thrust: ThrustMap) -> list[Array]:
    """Each sample is the motion at its time and the mean wrench until the next."""
    own_rate = log_rate(log)
    if own_rate < rate * (1 - RATE_TOLERANCE):
        raise WaveholdError(
            f"{log.name}: logged at {own_rate:g} Hz, but the model needs {rate:g} Hz"
        )
    if motions > 6 and log.attitude is None:
        raise WaveholdError(f"{log.name}: this model needs the columns roll, pitch and yaw")
    motion = motion_features(
        log.velocity, np.empty(0) if log.attitude is None else log.attitude, motions
    )
    pwm = log.pwm if log.pwm is not None else mix(np.asarray(log.command))
    rows = np.column_stack([log.t, motion, thrust.forces(pwm) @ thrust.allocation.T])
    rows = rows[np.isfinite(rows).all(axis=1)]

    result: list[Array] = []
    for part in np.split(rows, np.flatnonzero(np.diff(rows[:, 0]) > GAP_STEPS / own_rate) + 1):
        if len(part) < 2:
            continue
        t = part[:, 0] - part[0, 0]
        # Rows at the model's own rate are kept as they are: the controller sees them so too.
        if abs(own_rate / rate - 1) < RATE_TOLERANCE:
            steps = np.maximum(np.rint(np.diff(t) * own_rate), 1)
            t = np.concatenate([[0.0], steps.cumsum()]) / rate
        edges = np.append(t, t[-1] + (t[-1] - t[-2]))
        grid = np.arange(int(edges[-1] * rate + 1e-6) + 1) / rate
        impulse = np.vstack([np.zeros(6), (part[:, -6:] * np.diff(edges)[:, None]).cumsum(axis=0)])
        columns = [np.interp(grid[:-1], t, column) for column in part[:, 1:-6].T]
        columns += [np.diff(np.interp(grid, edges, column)) * rate for column in impulse.T]
        result.append(np.column_stack(columns))
    return result


def split(parts: Sequence[Array], shares: Sequence[float]) -> list[list[Array]]:
    """Cut one log's stretches, in time order, into consecutive shares with no common sample."""
    starts = np.cumsum([0, *map(len, parts)])
    cuts = np.rint(np.cumsum([0.0, *shares]) * starts[-1]).astype(int)
    return [
        [
            piece
            for part, start in zip(parts, starts, strict=False)
            if len(piece := part[max(first - start, 0) : max(last - start, 0)])
        ]
        for first, last in pairwise(cuts)
    ]
