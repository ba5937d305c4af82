"""A track in local metres, with all that was known at each fix."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from wavehold.core.errors import WaveholdError
from wavehold.core.state import Array
from wavehold.forecast.cleaning import PLAUSIBLE_SPEED, screen
from wavehold.forecast.plane import Plane

PRESENT_SECONDS, KEPT_UP_SECONDS = 3.0, 15.0
SPEED_HOPS = 3  # a speed is measured over at least this many, to outlast noise
UNKNOWN_SPEED = 2.5  # m/s: a fast AUV's, for a track too short to show one


@dataclass(frozen=True, eq=False)
class Trail:
    t: Array
    position: Plane
    depth: Array  # NaN where it is not known
    heading: Array  # radians that count whole turns, or NaN
    jumps: Any = False  # at which fixes a jump of the position has been taken out

    @cached_property
    def since(self) -> Array:
        """For each fix, when its history begins.

        A jump that is followed by great speed is no correction: a boat has picked the vehicle up.
        """
        jumps = np.broadcast_to(self.jumps, self.t.shape)[:-1]
        carried = jumps & (np.abs(np.diff(self.position)) > PLAUSIBLE_SPEED * np.diff(self.t))
        return np.maximum.accumulate(np.append(self.t[0], np.where(carried, self.t[:-1], -np.inf)))

    def mirrored(self) -> "Trail":
        return replace(self, position=self.position.conj(), heading=-self.heading)

    def velocity(self, seconds: float) -> complex:
        """The mean over that time before the last fix."""
        since = max(self.t[-1] - seconds, self.since[-1])
        went = self.position[-1] - np.interp(since, self.t, self.position)
        return complex(went / max(self.t[-1] - since, 1e-9))

    def speeds(self, seconds: float) -> tuple[Array, Any]:
        """Over the ground in that time before each fix, and whether the track is so long."""
        earlier = np.searchsorted(self.t, self.t - seconds, side="right") - 1
        since = np.minimum(earlier, np.arange(len(self.t)) - SPEED_HOPS)
        went = np.abs(self.position - self.position[since.clip(0)])
        return went / (self.t - self.t[since.clip(0)]).clip(1e-9), since >= 0

    @cached_property
    def top_speed(self) -> Array:
        """At each fix, the most that the vehicle has kept up, or its present speed if greater."""
        (present, _), (kept_up, whole) = self.speeds(PRESENT_SECONDS), self.speeds(KEPT_UP_SECONDS)
        top = np.maximum(present, np.maximum.accumulate(kept_up * whole))
        return np.where(np.arange(len(top)) < SPEED_HOPS, top.clip(UNKNOWN_SPEED), top)


def usual_interval(t: Array, rows: Any) -> Array:
    """The median time between the last few samples up to each row. The first has 1 s."""
    recent = (rows[:, None] - np.arange(5)).clip(np.minimum(rows, 1)[:, None])
    return np.asarray(np.median(np.where(recent, t[recent] - t[recent - 1], 1.0), axis=1))


def stitched(t: Array, position: Plane, jumps: Any) -> Plane:
    """A jump corrects the navigation, so the track before it is moved to meet the rest."""
    hops, steps = np.diff(position), np.diff(t)
    before = np.append(0, hops / steps * ~jumps[1:])[:-1]
    corrections = np.append(0, np.where(jumps[1:], hops - before * steps, 0).cumsum())
    return position + (corrections[-1] - corrections)


def trail_from(t: Any, north: Any, east: Any, depth: Any = None, heading: Any = None) -> Trail:
    """Without the fixes that are unknown, out of order or out of reach."""
    t = np.asarray(t, dtype=float)
    position = np.asarray(north, dtype=float) + 1j * np.asarray(east, dtype=float)
    rows = np.flatnonzero(np.isfinite(t) & np.isfinite(position))
    if not len(rows):
        raise WaveholdError("the track holds no position")
    rows = rows[np.diff(np.maximum.accumulate(t[rows]), prepend=-np.inf) > 0]
    kept, jumps = screen(t[rows], np.column_stack([position.real, position.imag])[rows])
    rows = rows[kept]
    position = stitched(t[rows], position[rows], jumps[kept])
    depth, heading = (
        np.full(len(rows), np.nan) if each is None else np.array(each, dtype=float)[rows]
        for each in (depth, heading)
    )
    heading[np.isfinite(heading)] = np.unwrap(heading[np.isfinite(heading)])
    return Trail(t[rows], position, depth, heading, jumps[kept])
