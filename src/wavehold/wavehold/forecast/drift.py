"""A vehicle without power: it floats up, and goes with the current and the wind.

Each of many particles has its own rate of ascent, leeway, and errors of the current and wind.
"""

from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.random import Generator

from wavehold.core.state import Array
from wavehold.forecast.flow import Flow
from wavehold.forecast.plane import Plane

PARTICLES = 1000
# Nobody has published an AUV's leeway, so each particle takes that of some object that floats low.
# These are the US Coast Guard's figures (Allen), as in OpenDrift's OBJECTPROP.DAT. Downwind and
# then across the wind: slope in % of the wind at 10 m, offset in cm/s and deviation in cm/s.
LEEWAY = np.array(
    [
        [0.75, 2.66, 2.83, 0.48, 2.88, 3.92],  # oil drum
        [1.07, 4.47, 6.55, 0.41, 1.15, 4.13],  # mine
        [1.25, 3.96, 2.81, 0.19, 1.14, 4.36],  # container, 80% submerged
        [1.65, 0.00, 3.10, 0.39, 0.00, 2.90],  # swamped skiff
        [1.93, 0.00, 8.30, 0.51, 0.00, 6.70],  # surfboard
    ]
)
LEEWAY_WIND = 10.0  # m/s. In less, the offsets and deviations shrink, so a calm moves nothing
# The deviation on each axis of a given flow: m/s, and a share of its speed. Then of an unknown one.
CURRENT_ERROR, WIND_ERROR = (0.07, 0.2), (1.5, 0.15)
UNKNOWN_CURRENT, UNKNOWN_WIND = 0.2, 5.0
ERROR_MEMORY = 3 * 3600.0  # half of an error's variance lasts, and half changes over this time
ASCENT, ASCENT_SPREAD = 0.15, 0.6  # m/s, and the deviation of its logarithm


@dataclass(frozen=True)
class Sea:
    """None is not known, which is not the same as still."""

    current: Flow | None = None
    wind: Flow | None = None
    current_error: float | None = None  # m/s on each axis, in place of the usual

    @property
    def fastest_current(self) -> float:
        return self.current.fastest if self.current else 0.0


def paired_normal(random: Generator) -> Array:
    """One for each particle. The second half is the opposite of the first, so the mean is 0."""
    half = random.normal(size=PARTICLES // 2)
    return np.append(half, -half)


def scatter(random: Generator) -> Plane:
    return paired_normal(random) + 1j * paired_normal(random)


class _Uncertain:
    """A flow as each particle meets it."""

    def __init__(
        self, flow: Flow | None, error: tuple[float, float], unknown: float, random: Generator
    ) -> None:
        self._flow, self._error, self._unknown, self._random = flow, error, unknown, random
        self._lasting, self._changing = scatter(random), scatter(random)

    def step(self, t: float, seconds: float, offset: Plane, depth: Any) -> Plane:
        kept = np.exp(-seconds / ERROR_MEMORY)
        self._changing = kept * self._changing + np.sqrt(1 - kept**2) * scatter(self._random)
        error = (self._lasting + self._changing) / np.sqrt(2)
        if self._flow is None:
            return self._unknown * error
        velocity = self._flow.at(t, offset, depth)
        floor, share = self._error
        floor = floor if t <= self._flow.until else max(floor, self._unknown)
        return velocity + np.hypot(floor, share * np.abs(velocity)) * error


def drift(
    sea: Sea, start: Plane, depth: Array, stop: Array, times: Array, random: Generator
) -> tuple[Plane, Array]:
    """How far each particle has drifted, and how deep it is, as (times, particles).

    It loses its power at the time `stop`, at `start` and `depth`. `times` rise from 0.
    """
    current_error = CURRENT_ERROR if sea.current_error is None else (sea.current_error, 0.0)
    current = _Uncertain(sea.current, current_error, sea.current_error or UNKNOWN_CURRENT, random)
    wind = _Uncertain(sea.wind, WIND_ERROR, UNKNOWN_WIND, random)
    down, across = np.hsplit(LEEWAY[np.arange(PARTICLES) % len(LEEWAY)] / 100, 2)
    side = 1j * np.repeat([1, -1], PARTICLES // 2)
    slope = down[:, 0] + side * across[:, 0]
    extra = down[:, 1] + side * across[:, 1] + down[:, 2] * paired_normal(random)
    extra += 1j * across[:, 2] * paired_normal(random)
    ascent = ASCENT * np.exp(ASCENT_SPREAD * paired_normal(random))
    depths = (depth - ascent * (times[:, None] - stop).clip(0)).clip(0)
    surfaced, drifted = stop + depth.clip(0) / ascent, np.zeros(depths.shape, complex)
    for row, (since, until) in enumerate(pairwise(times)):
        middle, seconds, here = (since + until) / 2, until - since, start + drifted[row]
        air = np.nan_to_num(wind.step(middle, seconds, here, 0.0))
        leeway = air * (slope + extra / np.abs(air).clip(LEEWAY_WIND))
        hop = (until - stop).clip(0, seconds) * current.step(middle, seconds, here, depths[row])
        hop += (until - surfaced).clip(0, seconds) * leeway
        drifted[row + 1] = drifted[row] + np.nan_to_num(hop)  # on land, it stays
    return drifted, depths
