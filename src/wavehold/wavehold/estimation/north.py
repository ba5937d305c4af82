"""Keeps the estimate's north where it is when a compass's north moves.

A compass that jumps or slides against the gyro is left out, and what it has lately done to the
estimate is undone. Once it is steady again it is used with an offset, so that it still stops the
gyro's drift and turns nothing.
"""

import math
from typing import Any

import numpy as np

from wavehold.core.frames import wrap
from wavehold.util.compiled import helper

# An offset that is worth naming: of the compass in use, and of one that a magnetometer outranks,
# which turns nothing and only misleads the ground station's display.
NOTABLE, NOTABLE_UNUSED = math.radians(4), math.radians(15)
# Seconds over which its bearing is smoothed, and then smoothed again to show a slide.
SMOOTHING, SLIDE_TIME = 1.5, 3.0
# Seconds for which its scatter, and its pull on the estimate, are remembered.
MEMORY = 20.0
# In sigmas of one reading: the lean that is a fault, and the change that still counts as steady.
MAX_LEAN, STEADY = 1.2, 0.3
# The gyro's error as a share of a turn.
TURN_ERROR = 0.02
# The gyro can judge it once the heading, and the bias a second, are known this well.
KNOWN_HEADING, KNOWN_BIAS = math.radians(0.4), math.radians(0.03)
# Seconds for which it must be steady before it is used again, and the longest that it is left out.
STEADY_TIME, MAX_COAST = 4.0, 120.0

COMPASS = np.dtype(
    [
        *[(name, float) for name in ("t", "steady_since", "scatter", "lean", "turned")],
        ("offset", float),  # added to its bearing
        ("first_offset", float),  # a magnetometer's is the declination
        ("last_offset", float),  # before it was left out
        ("left_out_at", float),
        ("left_out", float),  # 1 or 0
        ("smooth", float, 2),  # its bearing less the estimate's
        ("pull", float, 2),  # its recent corrections to the heading, and to the heading's rate
    ]
)


@helper
def follow(c: Any, t: float, difference: float, variance: float, bias: float, rate: float) -> float:
    """Take its bearing less the estimate's. `bias` is the doubt in the gyro's `rate` of turn.

    Gives the sigma of one reading.
    """
    if not c.scatter:
        c.smooth[:], c.scatter, c.t, c.steady_since = difference, variance, t, t
    dt, c.t = min(t - c.t, 1.0), t
    change = wrap(difference - c.smooth[0])
    c.scatter += dt / MEMORY * (min(change**2, 4 * max(c.scatter, variance)) - c.scatter)
    c.smooth[0] += dt / (SMOOTHING + dt) * change
    c.smooth[1] += dt / (SLIDE_TIME + dt) * (c.smooth[0] - c.smooth[1])
    c.turned += dt * (rate - c.turned / MEMORY)
    c.pull[0] += dt * (c.pull[1] - c.pull[0] / MEMORY)
    c.pull[1] -= dt * c.pull[1] / MEMORY
    sigma = math.sqrt(max(variance, c.scatter / 1.5))
    if abs(c.smooth[0] - c.smooth[1]) > STEADY * sigma + 3 * bias * SLIDE_TIME:
        c.steady_since = t
    c.lean += dt / (SMOOTHING + dt) * (_pulling(c, difference, sigma) - c.lean)
    return sigma


@helper
def _pulling(c: Any, difference: float, sigma: float) -> float:
    """Its innovation if the estimate had lately had the gyro alone. The gate takes outliers."""
    innovation = wrap(difference + c.offset)
    return float(c.pull[0] + (innovation if abs(innovation) < 5 * sigma else 0.0))


@helper
def leans(c: Any, sigma: float, heading: float, bias: float) -> bool:
    """`heading` and `bias` are the doubts in those."""
    if heading > KNOWN_HEADING or bias > KNOWN_BIAS:
        forget(c)
    return bool(abs(c.lean) > MAX_LEAN * sigma + bias * MEMORY + TURN_ERROR * abs(c.turned))


@helper
def forget(c: Any) -> None:
    c.pull[:], c.lean = 0.0, 0.0


@helper
def realign(c: Any) -> None:
    """Take the estimate's word for north."""
    c.offset = wrap(-c.smooth[0])
    forget(c)


@helper
def coast(c: Any, sigma: float, heading: float) -> float:
    """Leave it out until it is steady.

    If it is then near where it was, the gyro is the likelier to have drifted. Gives by how much.
    """
    realign(c)
    steady = c.t - max(c.steady_since, c.left_out_at) > STEADY_TIME
    if steady or c.t - c.left_out_at > MAX_COAST:
        c.left_out, drift = 0.0, float(wrap(c.offset - c.last_offset))
        if abs(drift) < 2 * (MAX_LEAN * sigma + heading):
            c.offset = c.last_offset
            return drift
    return 0.0


@helper
def turn(c: Any, angle: float) -> None:
    """The estimate's heading has been turned by that."""
    c.smooth[0], c.smooth[1] = c.smooth[0] - angle, c.smooth[1] - angle
    c.offset, c.last_offset = wrap(c.offset + angle), wrap(c.last_offset + angle)


def has_turned(compass: Any, magnetometer: Any) -> bool:
    outranked = magnetometer["scatter"] > 0 and compass["t"] - magnetometer["t"] < SLIDE_TIME
    limits = (compass, NOTABLE_UNUSED if outranked else NOTABLE), (magnetometer, NOTABLE)
    return any(abs(wrap(float(c["offset"] - c["first_offset"]))) > most for c, most in limits)
