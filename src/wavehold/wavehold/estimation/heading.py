"""What the filter does about a compass: use it, leave it out, or take its north. See `north`."""

import numpy as np

from wavehold.core.frames import (
    Vector,
    add,
    dot,
    from_rotation_vector,
    multiply,
    scale,
    subtract,
    to_body,
    wrap,
)
from wavehold.core.state import Array
from wavehold.estimation import north, water
from wavehold.estimation.layout import (
    ERRORS,
    GYRO_BIAS,
    POSITION,
    TILT,
    VELOCITY,
    WATER,
    Record,
    set_attitude,
)
from wavehold.estimation.observation import AXES, Quantity
from wavehold.util.compiled import helper, put, triple

# A compass is outranked while a better source of heading is this fresh, in seconds.
HEADING_SILENCE = 2.0
# Seconds from the start in which the tilt is too rough for a magnetometer.
LEVELLING_TIME = 4.0
# With nothing held, the compass's north becomes ours: at once in the first seconds, and later when
# it has been steady for so long. The pilot's display shows that north, and it may be the right one.
FIRST_NORTH, NEW_NORTH = 10.0, 30.0


@helper
def _turn_pair(values: Array, first: int, angle: float) -> None:
    cos, sin, northward, eastward = np.cos(angle), np.sin(angle), values[first], values[first + 1]
    values[first], values[first + 1] = (
        cos * northward - sin * eastward,
        sin * northward + cos * eastward,
    )


@helper
def _turn_north(x: Record, angle: float) -> None:
    """Add that to the heading, and turn what is kept in the world's axes with it."""
    set_attitude(x, multiply(from_rotation_vector((0.0, 0.0, angle)), x.attitude))
    _turn_pair(x.velocity, 0, angle)
    _turn_pair(x.water.values, water.CURRENT, angle)
    _turn_pair(x.water.values, water.SLIP, angle)
    for first in (POSITION, VELOCITY, TILT, WATER + water.CURRENT, WATER + water.SLIP):
        for i in range(ERRORS):
            _turn_pair(x.covariance[i], first, angle)
        for i in range(ERRORS):
            _turn_pair(x.covariance[:, i], first, angle)
    north.turn(x.compass, angle)
    north.turn(x.magnetometer, angle)
    x.compass.first_offset, x.magnetometer.first_offset = 0.0, x.magnetometer.offset


@helper
def _undo_pull(x: Record, c: Record, down: Vector) -> None:
    set_attitude(x, multiply(from_rotation_vector((0.0, 0.0, -c.pull[0])), x.attitude))
    put(x.gyro_bias, 0, add(x.gyro_bias, scale(down, c.pull[1])))
    c.smooth[0], c.smooth[1] = c.smooth[0] + c.pull[0], c.smooth[1] + c.pull[0]


@helper
def _admit_drift(x: Record, angle: float, down: Vector) -> None:
    x.covariance[TILT + 2, TILT + 2] += angle**2
    for i in range(3):
        for j in range(3):
            x.covariance[GYRO_BIAS + i, GYRO_BIAS + j] += (
                down[i] * down[j] * (angle / north.MEMORY) ** 2
            )


@helper
def admits_compass(
    tuning: Record, x: Record, c: Record, entry: Record, innovation: Array, noise: Array
) -> bool:
    """Judge a compass against the gyro, and put its offset and its scatter into those."""
    t, cov, down, bias = entry.t, x.covariance, to_body(x.attitude, AXES[2]), 0.0
    for i in range(3):
        bias += down[i] * dot(triple(cov[GYRO_BIAS + i], GYRO_BIAS), down)
    heading, bias = np.sqrt(cov[TILT + 2, TILT + 2]), np.sqrt(bias)
    rate = dot(down, subtract(x.rate, x.gyro_bias))
    is_field = entry.observations[0].quantity == Quantity.MAGNETIC
    is_new = is_field and (t - x.began < LEVELLING_TIME or not c.scatter)
    if is_new:
        c.scatter = 0.0
    sigma = north.follow(c, t, innovation[0], noise[0], bias, rate)
    has_field = (
        x.magnetometer.scatter > 0 and not is_field and t - x.magnetometer.t < HEADING_SILENCE
    )
    used = False
    if is_new or has_field or t - x.external_heading_time < HEADING_SILENCE:
        north.realign(c)
        if is_new or (has_field and t - x.began < FIRST_NORTH):  # north itself is still rough
            c.first_offset = c.offset
    elif c.left_out:
        _admit_drift(x, north.coast(c, sigma, heading), down)
    elif (
        north.leans(c, sigma, heading, bias) or x.outliers_in_a_row[entry.sensor] >= tuning.patience
    ):
        _undo_pull(x, c, down)
        c.left_out, c.left_out_at, c.last_offset = 1.0, t, c.offset
        north.realign(c)
    else:
        used, innovation[0], noise[0] = True, wrap(innovation[0] + c.offset), sigma**2
    settled = t - x.began < FIRST_NORTH or t - c.steady_since > NEW_NORTH
    ours = x.external_heading_time == -np.inf and not is_field
    if entry.overrules and ours and settled and abs(c.offset) > north.NOTABLE / 2:
        _turn_north(x, -c.offset)
    if not used:
        x.outliers_in_a_row[entry.sensor], x.last_used[entry.sensor] = 0.0, t
    return used
