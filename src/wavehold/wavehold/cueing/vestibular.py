"""What a person feels: the otoliths sense specific force, and the semicircular canals rotation.

A row of motion is three specific forces and three rates in the body's axes. The force has the
resting 1 g taken out, so that a level body at rest gives six zeros.
"""

import math

import numpy as np

from wavehold.core.frames import body_rates, from_euler, to_body
from wavehold.core.state import GRAVITY, Array
from wavehold.cueing.settings import PERIOD
from wavehold.util.compiled import helper, kernel, triple

OTOLITH_GAIN, OTOLITH_LEAD, OTOLITH_LAGS = 0.4, 13.2, (5.3, 0.016)
CANAL_LAGS = (5.3, 30.0)
FORCE, RATE = slice(0, 3), slice(3, 6)
FLAT = 1e-12  # a variance below this is silence


def _modes(numerator: list[float], lags: tuple[float, float]) -> list[float]:
    """Partial fractions under a zero-order hold: two decays, two gains, and the direct share.

    Each mode is a low-pass filter of the input: `mode += (1 - decay) * (input - mode)`.
    """
    gains = [
        float(np.polyval(numerator, -1 / lag)) / (1 - other / lag)
        for lag, other in (lags, lags[::-1])
    ]
    return [*(math.exp(-PERIOD / lag) for lag in lags), *gains, numerator[0] / math.prod(lags)]


OTOLITH = _modes([0.0, OTOLITH_GAIN * OTOLITH_LEAD, OTOLITH_GAIN], OTOLITH_LAGS)
CANAL = _modes([math.prod(CANAL_LAGS), 0.0, 0.0], CANAL_LAGS)
_ORGANS = np.array([OTOLITH] * 3 + [CANAL] * 3)


@kernel
def sense(modes: Array, motion: Array, sensed: Array) -> None:
    """Advance the (2, 6) `modes` by one row of motion, and fill `sensed`."""
    for axis in range(6):
        sensed[axis] = _ORGANS[axis, 4] * motion[axis]
        for mode in range(2):
            modes[mode, axis] += (1 - _ORGANS[axis, mode]) * (motion[axis] - modes[mode, axis])
            sensed[axis] += _ORGANS[axis, 2 + mode] * modes[mode, axis]


@helper
def felt_force(attitude: tuple[float, ...], x: float, y: float, z: float) -> tuple[float, ...]:
    """Of a body at this attitude whose acceleration in level axes is x, y, z."""
    forward, right, down = to_body(attitude, (x, y, z - GRAVITY))
    return forward, right, down + GRAVITY


@kernel
def platform_motion(state: Array, motion: Array) -> None:
    """Fill `motion` from the platform's pose, velocity and acceleration, with no small angles."""
    roll, pitch, yaw = state[0, 3], state[0, 4], state[0, 5]
    motion[0], motion[1], motion[2] = felt_force(
        from_euler(roll, pitch, yaw), state[2, 0], state[2, 1], state[2, 2]
    )
    motion[3], motion[4], motion[5] = body_rates(roll, pitch, triple(state[1], 3))


@kernel
def sensed_along(motion: Array) -> Array:
    modes, sensed = np.zeros((2, 6)), np.empty(motion.shape)
    for row in range(len(motion)):
        sense(modes, motion[row], sensed[row])
    return sensed


@kernel
def motion_along(states: Array) -> Array:
    motion = np.empty((len(states), 6))
    for row in range(len(states)):
        platform_motion(states[row], motion[row])
    return motion


@kernel
def tracking_metrics(wanted: Array, given: Array) -> Array:
    """RMSE of force and of rate, then their correlations, three axes pooled.

    Two silent signals agree, with a correlation of 1. Where only one is silent, it is 0.
    """
    rows, result = len(wanted), np.empty(4)
    for organ in range(2):
        error = product = wanted_power = given_power = 0.0
        for axis in range(3 * organ, 3 * organ + 3):
            wanted_mean = given_mean = 0.0
            for row in range(rows):
                wanted_mean += wanted[row, axis]
                given_mean += given[row, axis]
            wanted_mean, given_mean = wanted_mean / rows, given_mean / rows
            for row in range(rows):
                a, b = wanted[row, axis] - wanted_mean, given[row, axis] - given_mean
                error += (wanted[row, axis] - given[row, axis]) ** 2
                product += a * b
                wanted_power += a * a
                given_power += b * b
        result[organ] = math.sqrt(error / rows)
        if min(wanted_power, given_power) > FLAT * rows:
            result[2 + organ] = product / math.sqrt(wanted_power * given_power)
        else:
            result[2 + organ] = 1.0 if max(wanted_power, given_power) <= FLAT * rows else 0.0
    return result
