"""Straight legs between places, each a position and a heading, and the way made along them."""

import math
from typing import Literal

import numpy as np

from wavehold.core.state import Array
from wavehold.guidance.orders import Offset
from wavehold.guidance.smoothing import HEADING

Kind = Literal["moving", "route", "orbit"]
ORBIT_STEP = math.radians(2)
# A path is rejoined no further along than this many times the distance from where it was left,
# since the nearest leg of a survey may be a much later one.
REJOIN_REACH = 2.0


def displacement(offset: Offset, heading: float) -> tuple[float, float, float, float]:
    cos, sin = math.cos(heading), math.sin(heading)
    north = cos * offset.forward - sin * offset.right
    east = sin * offset.forward + cos * offset.right
    return north, east, offset.down, math.radians(offset.turn)


def circle(start: Array, radius: float, angle: float) -> Array:
    """The places about a point that lies `radius` ahead of `start`, each facing it."""
    headings = start[HEADING] - np.linspace(0, angle, 2 + int(abs(angle) / ORBIT_STEP))
    offsets = np.stack([-radius * np.cos(headings), -radius * np.sin(headings)])
    offsets = np.vstack([offsets, np.zeros_like(headings), headings]).T
    return np.asarray(start + (offsets - offsets[0]))


def _lengths(places: Array) -> Array:
    return np.asarray(np.linalg.norm(np.diff(places[:, :3], axis=0), axis=1))


class Path:
    def __init__(self, kind: Kind, places: Array, speed: float, turn_rate: float) -> None:
        self.kind, self.places, self.speed, self._turn_rate = kind, places, speed, turn_rate
        turns = np.abs(np.diff(places[:, HEADING]))
        durations = np.maximum(_lengths(places) / speed, turns / turn_rate).clip(min=1e-6)
        self._times = np.concatenate([[0.0], np.cumsum(durations)])
        self.time = 0.0
        """The seconds that the way made so far takes at full pace."""

    @property
    def done(self) -> bool:
        return bool(self.time >= self._times[-1])

    @property
    def travels(self) -> bool:
        """Whether it goes anywhere over ground, and so needs a DVL."""
        return bool(np.ptp(self.places[:, :2], axis=0).max() > 1e-6)

    def ahead(self, seconds: Array) -> Array:
        times = np.minimum(self.time + seconds, self._times[-1])
        legs = np.minimum(self._times.searchsorted(times, "right"), len(self._times) - 1)
        left = (self._times[legs] - times) / (self._times[legs] - self._times[legs - 1])
        ends = self.places[legs]
        return np.asarray(ends + left[:, None] * (self.places[legs - 1] - ends))

    def rest(self) -> Array:
        """The present place, and those to come."""
        following = min(int(self._times.searchsorted(self.time, "right")), len(self.places) - 1)
        return np.vstack([self.ahead(np.zeros(1)), self.places[following:]])

    def through(self, *places: Array) -> "Path":
        """One of the same kind and speed."""
        return Path(self.kind, np.vstack(places), self.speed, self._turn_rate)

    def rejoined_from(self, here: Array) -> "Path":
        """Straight to the nearest place that lies a little further on, and on from there."""
        rest = self.rest()
        lengths, legs = _lengths(rest), np.diff(rest, axis=0)
        reach = REJOIN_REACH * math.dist(here[:3], rest[0, :3]) - (np.cumsum(lengths) - lengths)
        lengths = lengths.clip(min=1e-9)
        along = ((here - rest[:-1]) * legs)[:, :3].sum(axis=1) / lengths
        shares = (np.minimum(along, reach) / lengths).clip(0, 1)
        nearest = rest[:-1] + shares[:, None] * legs
        distances = np.linalg.norm((nearest - here)[:, :3], axis=1)
        leg = int(np.where(reach >= 0, distances, np.inf).round(6).argmin())
        rest = np.vstack([nearest[leg], rest[leg + 1 :]])
        # Whole turns that the pilot has made meanwhile are not unwound.
        rest[:, HEADING] += math.tau * round((here[HEADING] - rest[0, HEADING]) / math.tau)
        return self.through(here, rest)


def length(places: Array) -> float:
    return float(_lengths(places).sum())
