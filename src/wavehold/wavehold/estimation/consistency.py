"""Checks a DVL or motion capture against the IMU, apart from the filter that it could mislead."""

import math
from collections import deque
from typing import Any

import numpy as np

from wavehold.core.frames import Vector, add, scale, subtract
from wavehold.estimation import evidence, inertial
from wavehold.estimation.mounting import Moments
from wavehold.estimation.observation import Observation, Quantity
from wavehold.vehicle.parameters import Vehicle

MAX_WAITING = 50  # readings, while the IMU is held up
# Positions are averaged over so many seconds, and two such means give a velocity.
POSITION_TIME = 0.1
# Of those means: how many are kept, and how many of the last show where a frozen position stands,
# surely and at a first glance.
KEPT_MEANS, FROZEN_MEANS, FIRST_FROZEN_MEANS = 100, 10, 3
FROZEN_SIGMAS = 3.0
# A lag is put right in the stamps if it is larger than this, in seconds, and than its doubt.
LEAST_LAG = 0.03
# Seconds for which it must have agreed with the pressure, for the pressure to be at fault later.
DEPTH_AGREED = 20.0
# Seconds by which a fault precedes the evidence against it. A good hold hides one that grows.
JUMP_MARGIN, ONSET_MARGIN = 0.25, 1.0
STUCK = "it reads far less motion than the IMU shows"
DISAGREES = "it disagrees with the IMU"
SINKS = "its change of depth disagrees with the pressure"


class _Differences:
    """Velocities from positions."""

    def __init__(self) -> None:
        self._block: list[tuple[float, Vector]] = []
        self._means: deque[tuple[float, Vector, float]] = deque(maxlen=KEPT_MEANS)

    def still_since(self, count: int) -> float | None:
        """Since when it has stayed within the last `count` means' scatter, if that is noise."""
        if len(self._means) <= count:
            return None
        places = np.array([place for _, place, _ in self._means])
        squares = np.square(places - places[-count:].mean(axis=0)).sum(axis=1)
        scatter, noise = squares[-count:].mean(), 3 * self._means[-1][2]
        moved = np.flatnonzero(squares > FROZEN_SIGMAS**2 * scatter)
        still = scatter < FROZEN_SIGMAS**2 * noise
        return self._means[moved[-1]][0] if still and len(moved) else None

    def take(self, t: float, position: Vector, variance: float) -> tuple[float, Any, float] | None:
        """Once in a while gives a time, the velocity then, and its variance."""
        block, last = self._block, self._means[-1] if self._means else None
        if not block or abs(t - block[0][0]) < 0.95 * POSITION_TIME:
            block.append((t, position))
            return None
        times, positions = zip(*block, strict=True)
        middle, mean = (
            sum(times) / len(block),
            scale([*map(sum, zip(*positions, strict=True))], 1 / len(block)),
        )
        self._block = [(t, position)]
        self._means.append((middle, mean, variance / len(block)))
        if not (last and 0 < (dt := middle - last[0]) < 3 * POSITION_TIME):
            return None
        velocity = scale(subtract(mean, last[1]), 1 / dt)
        return middle - dt / 2, velocity, (last[2] + variance / len(block)) / dt**2


class VelocityCheck:
    def __init__(self, vehicle: Vehicle) -> None:
        self._least_variance, self._differences = vehicle.dvl.noise**2, _Differences()
        self._waiting: deque[tuple[float, tuple[Vector, float, bool]]] = deque(maxlen=MAX_WAITING)
        self._records = np.zeros(1, evidence.EVIDENCE)
        self._e = self._records[0]
        self._e["stepped_at"] = -math.inf
        self._filter = f = self._e["filter"]
        noise, f["bias_spread"], f["bias_wander"] = vehicle.imu.spreads()
        f["imu_period"], f["imu_noise"] = 1 / vehicle.imu.rate, noise[::3] ** 2
        f["t"], f["noise_scale"] = -math.inf, inertial.FIRST_NOISE
        f["lag_variance"] = inertial.LAG_SPREAD**2
        f["acceleration_power"] = inertial.FIRST_ACCELERATION**2
        self._sums, self._depth_error, self._lag = [0.0] * evidence.SUMS, 0.0, 0.0
        self._rising_since, self._depth_agreed_since = [-math.inf] * evidence.SUMS, math.inf
        # The lag that is put right in the stamps, and the variance that the rest adds.
        self._trusted_lag, self._mistiming = (
            0.0,
            (inertial.LAG_SPREAD * inertial.FIRST_ACCELERATION) ** 2,
        )
        self.depth_agreed = False
        """Whether it had long agreed with the pressure, when it last did."""

    def take(self, t: float, seen: list[Observation]) -> None:
        """The first three observations are a velocity in body axes, or a position."""
        first, second, third = seen[:3]
        total = add(scale(first.axis, first.value), scale(second.axis, second.value))
        x, y, z = map(float, add(total, scale(third.axis, third.value)))
        variance = float(max(first.variance, second.variance, third.variance))
        if self._depth_agreed_since == math.inf:
            self._filter["arm"] = first.arm
        if first.quantity == Quantity.VELOCITY:
            self._waiting.append((t, ((x, y, z), max(variance, self._least_variance), False)))
        elif found := self._differences.take(t, (x, y, z), variance):
            self._waiting.append((found[0], (found[1], found[2], True)))

    def retime(self, t: float, seen: list[Observation]) -> tuple[float, list[Observation]]:
        """A reading for the main filter, with what is known of the error in its stamp."""
        if seen[0].quantity == Quantity.VELOCITY:
            seen = [
                Observation(*each[:2], each.variance + self._mistiming, *each[3:]) for each in seen
            ]
        return t - self._trusted_lag, seen

    def due(self, now: float) -> bool:
        """Whether the IMU has got past a reading that waits."""
        return bool(self._waiting) and self._waiting[0][0] - self._lag + inertial.REACH <= now

    def weigh(self, entries: Any, states: Any, newest: int, depth: float, pushed: float) -> None:
        """Judge that reading. The arguments are those of `evidence.take`."""
        stamp, reading = self._waiting.popleft()
        t = float(stamp - self._lag)
        evidence.take(self._records, entries, states, newest, t, reading, depth, pushed)
        self._sums, self._depth_error = self._e["sums"].tolist(), float(self._e["depth_error"])
        pairs = zip(self._sums, self._rising_since, strict=True)
        self._rising_since = [since if total > 0 else t for total, since in pairs]
        self._lag = lag = float(self._filter["lag"])
        if not self.disagrees:
            clear = lag**2 > LEAST_LAG**2 + 9 * self._filter["lag_variance"]
            self._trusted_lag = self._e["trusted_lag"] = lag if clear else 0.0
        unknown = self._filter["lag_variance"] + (lag - self._trusted_lag) ** 2
        self._mistiming = float(unknown * max(self._filter["acceleration_power"], 0.0))
        self._depth_agreed_since = min(self._depth_agreed_since, t)
        if self.stepped_at == t or self._sums[evidence.LEANING] > evidence.ALARM / 2:
            self.depth_agreed, self._depth_agreed_since = False, t
        elif self._depth_error < 0.5:
            self.depth_agreed = t - self._depth_agreed_since > DEPTH_AGREED
        elif self.leaves_pressure:
            self._depth_agreed_since = t

    def forget(self) -> None:
        """Find the mounting only from what the sensor reads from now on."""
        self._e["products"] = self._e["powers"] = 0.0

    @property
    def began(self) -> float:
        """When the sensor last came back from a silence."""
        return float(self._e["began"])

    @property
    def stepped_at(self) -> float:
        """When its velocity last changed by a step that the IMU did not feel."""
        return float(self._e["stepped_at"])

    def onset(self, jumped: bool) -> float:
        """A time just before the evidence against it began."""
        # A good hold is nearly as still as a frozen sensor, so the sums date that only roughly.
        if (since := self._differences.still_since(FROZEN_MEANS)) is not None:
            return since
        pairs = zip(self._sums, self._rising_since, strict=True)
        times = [since for total, since in pairs if total > evidence.ALARM / 2]
        rising = min(times or self._rising_since)
        # Each sound reading that is withdrawn adds to the drift, so a freeze trims the margin.
        frozen = self._differences.still_since(FIRST_FROZEN_MEANS)
        earliest = rising - (JUMP_MARGIN if jumped else ONSET_MARGIN)
        return earliest if frozen is None else min(max(frozen, earliest), rising)

    @property
    def disagrees(self) -> bool:
        return max(self._sums[: evidence.DOUBT]) > evidence.ALARM

    @property
    def calm(self) -> bool:
        """Whether next to nothing speaks against it."""
        return max(self._sums) < evidence.ALARM / 6 and self._depth_error < 0.5

    @property
    def stuck(self) -> bool:
        """A reversed sensor has that sum too, but reads as much motion as the IMU."""
        moments = self.moments
        return self._sums[evidence.STUCK] > evidence.ALARM and 2 * moments.own < moments.inertial

    @property
    def doubt(self) -> float:
        """The log-likelihood of a fault that more motion would settle."""
        return max(self._sums[evidence.STUCK :])

    @property
    def leaves_pressure(self) -> bool:
        return self._depth_error > 1

    @property
    def spread(self) -> float:
        """Of its readings about the IMU's prediction, in m/s."""
        return float(self._filter["spread"])

    @property
    def moments(self) -> Moments:
        return Moments(self._e["products"], *self._e["powers"].tolist())
