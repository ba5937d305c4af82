"""A live source's samples, at any rate, as one row of motion a step."""

import math
from collections.abc import Sequence

import numpy as np

from wavehold.core.state import GRAVITY, Array
from wavehold.cueing.settings import Safety

# An accelerometer that reads under half a g for this long has had its gravity removed.
WEIGHTLESS_SECONDS = 2.0


class _Samples:
    def __init__(self, spike: float) -> None:
        self._spike, self._fresh, self._value = spike, list[Sequence[float]](), np.zeros(3)
        self.last_arrival = -math.inf

    def add(self, t: float, values: Sequence[float]) -> None:
        self._fresh.append(values)
        self.last_arrival = t

    def take(self) -> Array:
        """The mean since the last step, or else the last value. A spike is passed on whole."""
        if self._fresh:
            samples, self._fresh = np.array(self._fresh), []
            valid = (np.abs(samples) <= self._spike).all(axis=1)
            self._value = samples.mean(axis=0) if valid.all() else samples[valid.argmin()]
        return self._value


class LiveInput:
    """Times are those of arrival, since a driving simulator's stamps may be on any clock."""

    def __init__(self, safety: Safety) -> None:
        self.silence, self._paused = safety.silence, False
        self._force = _Samples(safety.spike_force)
        self._rate = _Samples(math.radians(safety.spike_rate))
        self._gravity_seen = math.inf  # when gravity was last seen; never needed without an IMU

    @property
    def started(self) -> bool:
        return math.isfinite(self._force.last_arrival)

    def add_imu(self, t: float, force: Sequence[float], rate: Sequence[float]) -> None:
        """`force` is as an accelerometer reads it, with gravity."""
        if not math.hypot(*force) < GRAVITY / 2:
            self._gravity_seen = t
        elif self._gravity_seen > t:
            self._gravity_seen = -math.inf
        self.add_acceleration(t, (force[0], force[1], force[2] + GRAVITY))
        self._rate.add(t, rate)

    def add_acceleration(self, t: float, acceleration: Sequence[float]) -> None:
        self._force.add(t, acceleration)
        self._paused = False

    def pause(self) -> None:
        """Until the next sample."""
        self._paused = True

    def add_rate(self, t: float, rate: Sequence[float]) -> None:
        self._rate.add(t, rate)

    def take(self, t: float) -> tuple[Array | None, str]:
        """A row for this step, or None and the reason. A rate that never came is 0."""
        row = np.concatenate([self._force.take(), self._rate.take()])
        if self._paused:
            return None, "the source is paused"
        if t - self._force.last_arrival > self.silence:
            return None, "the source is silent"
        if self.silence < t - self._rate.last_arrival < math.inf:
            return None, "the source's rates are silent"
        if t - self._gravity_seen > WEIGHTLESS_SECONDS:
            return None, "the source reads no gravity, which an accelerometer includes"
        return row[None], ""
