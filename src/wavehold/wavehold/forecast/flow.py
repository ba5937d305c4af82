"""A current or a wind: its velocity, as north + i east, at each time, place and depth."""

import math
from dataclasses import dataclass, field
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np

from wavehold.core.errors import WaveholdError
from wavehold.core.frames import wrap_degrees
from wavehold.core.state import Array
from wavehold.forecast.geodesy import moved
from wavehold.forecast.plane import Plane


def towards(speed: Any, bearing: Any) -> Plane:
    """The velocity of what goes towards a bearing in degrees, as a current is given."""
    return speed * np.exp(1j * np.radians(bearing))


def coming_from(speed: Any, bearing: Any) -> Plane:
    """The velocity of what comes from a bearing in degrees, as a wind is given."""
    return -towards(speed, bearing)


@dataclass(frozen=True)
class Loss:
    """Where and when the vehicle was last heard, which tells what part of a file is needed."""

    fix: tuple[float, float]
    t: float  # on the track's clock
    utc: float | None  # seconds since 1970
    horizon: float
    deepest: float

    def utc_for(self, path: Path) -> float:
        if self.utc is None:
            raise WaveholdError(
                f"{path} has dates, but the track's clock has none; give the UTC time of the last "
                "fix, as --time 2024-03-01T10:00:00"
            )
        return self.utc


def _one() -> Array:
    return np.zeros(1)


@dataclass(frozen=True, eq=False)
class Flow:
    """A grid whose axes rise. It is the same all along an axis of one point, and past its edges."""

    velocity: Plane  # m/s, by time, depth, latitude and longitude; NaN on land
    t: Array = field(default_factory=_one)  # seconds after the last fix
    depth: Array = field(default_factory=_one)
    lat: Array = field(default_factory=_one)
    east_of_fix: Array = field(default_factory=_one)  # degrees of longitude
    fix: tuple[float, float] = (0.0, 0.0)  # the latitude and longitude from which offsets count

    @classmethod
    def steady(cls, velocity: complex) -> "Flow":
        return cls(np.full((1, 1, 1, 1), velocity, dtype=complex))

    @property
    def until(self) -> float:
        """When its last value has grown stale."""
        return float(2 * self.t[-1] - self.t[-2]) if len(self.t) > 1 else math.inf

    @property
    def fastest(self) -> float:
        return float(np.nanmax(np.abs(self.velocity)))

    def at(self, t: float, offset: Plane, depth: Any) -> Plane:
        """Linear between the points around that hold water, and NaN where none does."""
        lat: Any = 0.0
        east: Any = 0.0
        if len(self.lat) > 1 or len(self.east_of_fix) > 1:
            lat, lon = moved(self.fix, offset)
            east = wrap_degrees(lon - self.fix[1])
        sides: list[list[tuple[Any, Any]]] = []
        for axis, value in zip(
            (self.t, self.depth, self.lat, self.east_of_fix), (t, depth, lat, east), strict=True
        ):
            if len(axis) == 1:
                sides.append([(0, 1.0)])
                continue
            place = np.interp(value, axis, np.arange(len(axis)))
            below = place.astype(int).clip(max=len(axis) - 2)
            sides.append([(below, 1 - (place - below)), (below + 1, place - below)])
        total, weight = np.zeros_like(offset), np.zeros(np.shape(offset))
        for corner in product(*sides):
            index, shares = zip(*corner, strict=True)
            velocity = self.velocity[index]
            share = (math.prod(shares) + 1e-9) * np.isfinite(velocity)
            total, weight = total + share * np.nan_to_num(velocity), weight + share
        return np.where(weight > 0, total / weight.clip(1e-300), np.nan)
