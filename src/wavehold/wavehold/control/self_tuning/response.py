"""How the velocity of any axis answers a commanded acceleration: a delay, a lag and some drag."""

import math

import numpy as np

from wavehold.core.state import Array

PERIOD = 0.04
# The drag that is modelled, in 1/s. What a vehicle has beyond it counts as part of the sea.
DRAG = 1.0
TAPS = 36
LEAK = math.exp(-DRAG * PERIOD)


def step_response(t: Array, lag: float | Array) -> Array:
    """The velocity `t` seconds after a unit of acceleration has reached the motors."""
    t, rate = np.maximum(t, 0.0), 1 / lag
    to_come = (rate * np.exp(-DRAG * t) - DRAG * np.exp(-rate * t)) / (rate - DRAG)
    return np.asarray((1 - to_come) / DRAG)


def pulse_response(delay: float | Array, lag: float | Array, steps: int) -> Array:
    """The velocity 0 to `steps` - 1 periods after a command that lasts one period."""
    rise = step_response(np.arange(-1, steps) * PERIOD - delay, lag)
    return rise[..., 1:] - rise[..., :-1]


def increments(delay: float | Array, lag: float | Array) -> Array:
    """What such a command adds to the velocity in each of `TAPS` periods, the latest first."""
    pulse = pulse_response(delay, lag, TAPS)
    pulse[..., 1:] -= LEAK * pulse[..., :-1]
    return np.ascontiguousarray(pulse[..., ::-1])
