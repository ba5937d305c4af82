"""Last fix, constant velocity and a decaying turn, each at its best on the training tracks."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from wavehold.core.frames import wrap
from wavehold.core.state import Array
from wavehold.forecast.cases import Future, Past
from wavehold.forecast.plane import Plane

BASELINES = ("last fix", "constant velocity", "decaying turn")
DECAYS = (1, 2, 4, 8, 16, 32, 64, 256, 4096)  # time constants that are tried, in steps
SUBSTEPS = 4
FITTING_CASES = 800


@dataclass(frozen=True, eq=False)
class Reckoning:
    """For each lead, how far back a rate is measured, as a place among the lags."""

    velocity_lag: Any
    sink_lag: Any
    turn_lag: Any
    decay: Array  # seconds
    by_compass: Any  # whether the heading gives the turn rate, or else the course


def _turning(past: Past, lag: int, decay: float, by_compass: bool, leads: Array) -> Plane:
    """Speed holds while the turn rate dies away."""
    span = past.ago[:, lag + 1].clip(1e-9)
    velocity = -past.offset[:, lag + 1] / span
    # The course is compared with the one over about as long a stretch before.
    older = min(2 * lag + 2, past.ago.shape[1] - 1)
    before = past.offset[:, lag + 1] - past.offset[:, older]
    turned = wrap(np.angle(velocity) - np.angle(before))
    rate = np.where(past.ago[:, older] > span, turned / (past.ago[:, older] / 2).clip(1e-9), 0)
    if by_compass:
        compass = past.mean_rate(past.attitude[..., 2])[:, lag]
        rate = np.where(np.isnan(compass), rate, compass)
    edges = np.append(0, leads)
    widths = np.diff(edges) / SUBSTEPS
    times = (edges[:-1, None] + widths[:, None] * (np.arange(SUBSTEPS) + 0.5)).ravel()
    # A mean velocity points as the vehicle did half its span ago.
    angles = rate[:, None] * (span[:, None] / 2 - decay * np.expm1(-times / decay))
    strides = np.exp(1j * angles).reshape(len(past), len(leads), SUBSTEPS).sum(axis=2) * widths
    return velocity[:, None] * strides.cumsum(axis=1)


def reckon(how: Reckoning, past: Past, leads: Array) -> list[Future]:
    """One for each baseline, at the leads for which it was fitted."""
    straight = past.mean_rate(past.offset)[:, how.velocity_lag] * leads
    sink = np.nan_to_num(past.mean_rate(past.depth))[:, how.sink_lag] * leads
    turning = np.empty_like(straight)
    turns = np.column_stack([how.turn_lag, how.decay, how.by_compass])
    for turn in np.unique(turns, axis=0):
        alike = (turns == turn).all(axis=1)
        turning[:, alike] = _turning(past, int(turn[0]), turn[1], turn[2], leads)[:, alike]
    # Like the turn, the dive dies away.
    fading = -how.decay * np.expm1(-leads / how.decay) / leads
    return [Future(0 * straight, 0 * sink), Future(straight, sink), Future(turning, sink * fading)]


def _best(candidates: Any, truth: Any) -> Any:
    return np.argmin([np.nansum(np.abs(each - truth) ** 2, axis=0) for each in candidates], axis=0)


def fit_reckoning(past: Past, future: Future, leads: Array) -> Reckoning:
    velocities, sinks = past.mean_rate(past.offset), np.nan_to_num(past.mean_rate(past.depth))
    some = slice(None, None, -(-len(past) // FITTING_CASES))
    few, lags = past[some], velocities.shape[1]
    turns = [
        (lag, decay * leads[0], by_compass)
        for lag in (0, 1, 2, 4, 7, 11, 15)
        if lag < lags
        for decay in DECAYS
        for by_compass in ((False, True) if np.isfinite(past.attitude).all() else (False,))
    ]
    best_turns = _best((_turning(few, *turn, leads) for turn in turns), future.offset[some])
    turn_lag, decay, by_compass = np.array(turns)[best_turns].T
    return Reckoning(
        _best((each[:, None] * leads for each in velocities.T), future.offset),
        _best((each[:, None] * leads for each in sinks.T), future.sink),
        turn_lag.astype(int),
        decay,
        by_compass.astype(int),
    )
