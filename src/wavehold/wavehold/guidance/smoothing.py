"""Turns a leader that starts, stops and turns at once into a smooth reference.

The reference is a weighted mean of where the leader has been: two moving averages, then a cubic
B-spline. So it keeps every convex bound that the leader keeps, never overshoots, rounds corners,
and is exactly at rest a fixed time after the leader is.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from wavehold.core.frames import (
    Quaternion,
    body_rates,
    conjugate,
    from_euler,
    multiply,
    to_body,
    to_euler,
    to_world,
)
from wavehold.core.state import PREVIEW_STEP, PREVIEW_STEPS, Array, Reference

# The columns of a pose. The heading is not wrapped, so that it can be averaged.
NORTH, EAST, DOWN, HEADING, ROLL, PITCH = range(6)
TICK = PREVIEW_STEP
# The times, from now, for which the leader's poses are planned.
AHEAD: Array = TICK * np.arange(1.0, PREVIEW_STEPS + 2)
JERK_SHARE = 0.3  # of the ramp time
_UNIT_VECTORS = ((1.0, 0.0, 0.0), (0.0, 1.0, 0.0), (0.0, 0.0, 1.0))


def pose_of(position: Array, attitude: Array) -> Array:
    roll, pitch, heading = to_euler(attitude.tolist())
    return np.array([*position, heading, roll, pitch])


def attitude_of(pose: Any) -> Quaternion:
    return from_euler(pose[ROLL], pose[PITCH], pose[HEADING])


def body_velocity(pose: Any, rates: Any) -> tuple[Any, ...]:
    """For a pose that changes at those rates. Takes single values or columns."""
    turning = body_rates(pose[ROLL], pose[PITCH], (rates[ROLL], rates[PITCH], rates[HEADING]))
    return *to_body(attitude_of(pose), rates), *turning


def pose_rates(pose: Array, velocity: Sequence[float]) -> Array:
    """The inverse of `body_velocity`."""
    roll, pitch, (p, q, r) = pose[ROLL], pose[PITCH], velocity[3:]
    heading = (q * math.sin(roll) + r * math.cos(roll)) / math.cos(pitch)
    tilting = p + heading * math.sin(pitch), q * math.cos(roll) - r * math.sin(roll)
    return np.array([*to_world(attitude_of(pose), velocity), heading, *tilting])


class Smoother:
    def __init__(self, pose: Array, ramp_time: float) -> None:
        ramp = round(ramp_time / TICK)
        weights = np.convolve(np.ones(ramp), np.ones(math.ceil(JERK_SHARE * ramp)))
        self.delay = TICK * (len(weights) + 1) / 2
        """Seconds by which the reference trails a steady leader."""
        knots = len(AHEAD) + 3
        self._averages = np.zeros((knots, knots + len(weights) - 1))
        for knot in range(knots):
            self._averages[knot, knot : knot + len(weights)] = weights / weights.sum()
        self._past = np.tile(pose, (len(weights) + 2, 1))
        self._knots: Array | None = None
        self._velocities = np.zeros((knots - 1, 6))  # between the knots, in their own body axes
        self.pose, self.rates = pose.copy(), np.zeros(6)
        """Of the reference, as last sampled."""

    @property
    def leader(self) -> Array:
        return np.array(self._past[-1])

    @property
    def at_rest(self) -> bool:
        return self._knots is None

    def shift(self, offset: Array) -> None:
        """Move everything at once, as when the frame itself has moved."""
        self._past += offset
        self.pose = self.pose + offset
        if self._knots is not None:
            self._knots += offset

    def tick(self, plan: Array) -> None:
        """`plan` has the leader's pose for each time in `AHEAD`. Only the first is binding."""
        poses = np.concatenate([self._past, plan])
        self._past = poses[1 : len(self._past) + 1]
        if (poses == poses[0]).all():
            self._knots, self.pose, self.rates = None, self.leader, np.zeros(6)
            return
        # From the first pose, so that a column which stands still stays exactly as it is.
        self._knots = knots = poses[0] + self._averages @ (poses - poses[0])
        between, rates = (knots[1:] + knots[:-1]) / 2, (knots[1:] - knots[:-1]) / TICK
        self._velocities = np.array(body_velocity(between.T, rates.T)).T

    def sample(self, share: float, actual: Quaternion) -> Reference:
        """That share of the way through the tick, with velocities in the axes of `actual`."""
        if self._knots is None:
            return Reference(None, self.pose[:3], attitude_of(self.pose))
        knots, rest = self._knots, 1 - share
        first, middle, last = rest**2 / 2, 0.5 + share * rest, share**2 / 2
        travelled = (1 - rest**3 / 6, (1 + 3 * share + 3 * share**2 - 2 * share**3) / 6)
        weights = np.array([(*travelled, share**3 / 6), (first, middle, last)])
        moved, rates = weights @ (knots[1:4] - knots[:3])
        self.pose, self.rates = knots[0] + moved, rates / TICK
        attitude = [float(each) for each in attitude_of(self.pose.tolist())]
        error = multiply(conjugate(actual), attitude)
        own = self._velocities
        own = first * own[:-2] + middle * own[1:-1] + last * own[2:]
        rotation = np.array([to_world(error, axis) for axis in _UNIT_VECTORS])
        velocities = (own.reshape(-1, 3) @ rotation).reshape(-1, 6)
        return Reference(velocities[0], self.pose[:3], attitude, velocities[1:])
