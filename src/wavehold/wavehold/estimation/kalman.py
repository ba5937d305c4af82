"""An error-state Kalman filter that follows the IMU's own point on the hull.

It knows no sensor but the IMU: the others reach it as scalar observations.
"""

from typing import Any

import numpy as np

from wavehold.core.frames import (
    Vector,
    add,
    cross,
    dot,
    from_rotation_vector,
    multiply,
    scale,
    subtract,
    to_body,
    to_euler,
    to_world,
    wrap,
)
from wavehold.core.state import GRAVITY, Array
from wavehold.estimation import head, resonator, water
from wavehold.estimation.heading import admits_compass
from wavehold.estimation.layout import (
    ACCEL_BIAS,
    ERRORS,
    FAR_LAG,
    GYRO_BIAS,
    HEAD,
    HEAD_VALUE,
    NEAR_LAG,
    POSITION,
    TILT,
    VELOCITY,
    WATER,
    Record,
    body_motion,
    set_attitude,
)
from wavehold.estimation.observation import AXES, Quantity
from wavehold.util.compiled import helper, inner, product, put, triple

VIBRATION_MEMORY = 0.3
# A velocity sensor's variance is followed over so many readings, within these shares of its own.
# One outlier counts for no more than this normalised innovation squared.
NOISE_MEMORY, NOISE_SCALES, MAX_NIS = 50, (0.25, 25.0), 5.0
# Over a gap in the IMU, the motion is unknown by this much in m/s² and rad/s.
UNSEEN_MOTION = 0.5
# While an external depth is this fresh, pressure only corrects its origin, by this share.
EXTERNAL_SILENCE, ORIGIN_GAIN = 0.5, 0.003


@helper
def _measure_vibration(x: Record, imu: Record, dt: float) -> None:
    """From second differences."""
    past, share = x.recent_samples, min(dt / VIBRATION_MEMORY, 1.0)
    for part in range(3):
        squares, lag = 0.0, FAR_LAG if part == 2 else NEAR_LAG
        for axis in range(3):
            column, sample = (3 + axis, imu.force[axis]) if part else (axis, imu.rate[axis])
            squares += (sample - 2 * past[lag - 1, column] + past[2 * lag - 1, column]) ** 2 / 18
        x.imu_variance[part] += share * (squares - x.imu_variance[part])
    for age in range(2 * FAR_LAG - 1, 0, -1):
        for column in range(6):
            past[age, column] = past[age - 1, column]
    put(past[0], 0, triple(imu.rate, 0))
    put(past[0], 3, triple(imu.force, 0))


@helper
def _part(rows: Array, start: int, j: int) -> Vector:
    return rows[start, j], rows[start + 1, j], rows[start + 2, j]


@helper
def _advance(x: Record, rows: Array, attitude: Any, force: Vector, dt: float) -> None:
    """Apply the errors' transition to each column of `rows`. It is too sparse for a matrix."""
    for i in range(3):
        tilting, turned = scale(cross(force, AXES[i]), dt), scale(to_body(attitude, AXES[i]), dt)
        for j in range(ERRORS):
            rows[POSITION + i, j] += dt * rows[VELOCITY + i, j]
            rows[VELOCITY + i, j] += dot(tilting, _part(rows, TILT, j))
            rows[VELOCITY + i, j] -= dot(turned, _part(rows, ACCEL_BIAS, j))
    for i in range(3):
        turned = scale(to_body(attitude, AXES[i]), dt)
        for j in range(ERRORS):
            rows[TILT + i, j] -= dot(turned, _part(rows, GYRO_BIAS, j))
    head.advance(x.head, rows[HEAD:], dt)


@helper
def propagate(tuning: Record, x: Record, imu: Record) -> None:
    dt, cov = imu.t - x.t, x.covariance
    half_turn = from_rotation_vector(scale(subtract(imu.rate, x.gyro_bias), dt / 2))
    middle = multiply(x.attitude, half_turn)
    force = to_world(middle, subtract(imu.force, x.accel_bias))
    acceleration = add(force, (0.0, 0.0, GRAVITY))
    put(x.position, 0, add(x.position, scale(add(x.velocity, scale(acceleration, dt / 2)), dt)))
    put(x.velocity, 0, add(x.velocity, scale(acceleration, dt)))
    set_attitude(x, multiply(middle, half_turn))
    put(x.rate, 0, triple(imu.rate, 0))
    put(x.acceleration, 0, acceleration)
    x.t = imu.t
    _measure_vibration(x, imu, dt)

    _advance(x, cov, middle, force, dt)
    _advance(x, cov.T, middle, force, dt)
    cov[HEAD_VALUE, HEAD_VALUE] += head.propagate(x.head, tuning.wave_frequency, dt)
    for i in range(HEAD):
        noise = tuning.process_noise[i]
        if VELOCITY <= i < GYRO_BIAS:  # thrust shakes the IMU, so its file gives only a floor
            noise = max(noise, x.imu_variance[1 if i < TILT else 0] * tuning.imu_period)
        cov[i, i] += noise * dt
    unseen = (UNSEEN_MOTION * max(dt - 2 * tuning.imu_period, 0.0)) ** 2
    for i in range(VELOCITY, GYRO_BIAS):
        cov[i, i] += unseen


@helper
def _linearise(x: Record, seen: Record, since: float, row: Array) -> tuple[float, float]:
    """Fill in an observation's row of the Jacobian, and give its innovation and variance.

    It was made `since` seconds after the last IMU sample.
    """
    q = x.attitude
    if seen.quantity == Quantity.MAGNETIC:
        # The tilt's error counts as noise, so that a disturbed field cannot tilt the estimate.
        field, cov, row[TILT + 2] = to_world(q, seen.axis), x.covariance, 1.0
        # The split of tilt and bias wanders, and the steep field would magnify that. So this takes
        # the accelerometer's own vertical, whose error stays the same.
        bias = to_world(q, scale(x.accel_bias, 1 / GRAVITY))
        field = add(field, cross((-bias[1], bias[0], 0.0), field))
        dip = field[2] ** 2 / max(field[0] ** 2 + field[1] ** 2, 1e-3)
        return -np.arctan2(field[1], field[0]), seen.variance + dip * cov[TILT, TILT]
    if seen.quantity == Quantity.HEADING or seen.quantity == Quantity.COMPASS:
        nose = to_world(q, AXES[0])
        level = max(nose[0] ** 2 + nose[1] ** 2, 1e-3)
        put(row, TILT, (-nose[0] * nose[2] / level, -nose[1] * nose[2] / level, 1.0))
        return wrap(seen.value - to_euler(q)[2]), seen.variance / level
    if seen.quantity == Quantity.VELOCITY:
        axis = to_world(q, seen.axis)
        put(row, VELOCITY, axis)
        put(row, TILT, cross(axis, x.velocity))
        put(row, GYRO_BIAS, cross(seen.axis, seen.arm))
        expected = dot(seen.axis, body_motion(x, triple(seen.arm, 0))[1])
        return seen.value - expected - since * dot(axis, x.acceleration), seen.variance
    if seen.quantity >= Quantity.WATER_MODEL:
        axis = triple(seen.axis, 0)
        put(row, VELOCITY, axis)
        expected = dot(axis, to_world(q, body_motion(x, triple(seen.arm, 0))[1]))
        expected += water.velocity_along(x.water, scale(axis, -1.0), row[WATER:])
        return seen.value - expected, seen.variance + x.water.timing_variance
    arm = to_world(q, seen.arm)
    put(row, POSITION, triple(seen.axis, 0))
    put(row, TILT, cross(arm, seen.axis))
    expected = dot(seen.axis, add(add(x.position, scale(x.velocity, since)), arm))
    if seen.quantity == Quantity.PRESSURE_DEPTH:
        row[HEAD_VALUE] = 1.0
        return seen.value - expected - x.head.values[resonator.VALUE], seen.variance
    return seen.value - expected + seen.axis[2] * x.origin_depth, seen.variance


@helper
def _inflate(x: Record, entry: Record, jacobian: Array, innovation: Array) -> None:
    """Widen the covariance to cover the innovation. Only a heading may widen the attitude's."""
    size = inner(innovation, innovation)
    for i in range(entry.count):
        quantity = entry.observations[i].quantity
        for j in range(GYRO_BIAS if quantity == Quantity.HEADING else TILT):
            x.covariance[j, j] += size * jacobian[i, j] ** 2
        if quantity == Quantity.PRESSURE_DEPTH:
            x.head.variance = max(x.head.variance, min(size, 1.0))


@helper
def _follow_noise(x: Record, sensor: int, nis: float) -> None:
    """Scale the sensor's variance until its normalised innovation squared averages 1."""
    factor = x.noise_scale[sensor] * (1 + (min(nis, MAX_NIS) - 1) / NOISE_MEMORY)
    x.noise_scale[sensor] = min(max(factor, NOISE_SCALES[0]), NOISE_SCALES[1])


@helper
def _follow_water(tuning: Record, x: Record, entry: Record) -> None:
    heading, thrust = to_euler(x.attitude)[2], to_world(x.attitude, entry.force)
    x.water.aided = entry.observations[0].quantity == Quantity.WATER_MODEL
    x.water.relied_on |= not x.water.aided
    water.propagate(tuning.water, x.water, x.head, x.covariance, heading, thrust, x.t)


@helper
def _is_horizontal(seen: Record) -> bool:
    moving = seen.quantity == Quantity.VELOCITY or seen.quantity == Quantity.POSITION
    return bool(moving and seen.axis[2] ** 2 < 0.5)


@helper
def _admit_current(x: Record, by_velocity: bool) -> None:
    """An unaided velocity leaves out the current, which a sensor is about to show."""
    x.water.aided, cov, variance = True, x.covariance, water.CURRENT_SPREAD**2
    # After an outage the way made is lost, and a guess at it would be a jump. The way made while
    # waiting for the first reading is short, and that reading tells it.
    if by_velocity and x.water.relied_on:
        for i in range(2):
            for j in range(2, ERRORS):
                cov[POSITION + i, j] = cov[j, POSITION + i] = 0.0
    for i in range(2):
        velocity, current = VELOCITY + i, WATER + water.CURRENT + i
        cov[current, current] += variance
        if x.water.relied_on:
            cov[velocity, velocity] += variance
            cov[velocity, current] = cov[current, velocity] = cov[velocity, current] + variance


@helper
def correct(tuning: Record, x: Record, entry: Record) -> None:
    count, sensor, cov = entry.count, entry.sensor, x.covariance
    jacobian, innovation, noise = np.zeros((count, ERRORS)), np.zeros(count), np.zeros(count)
    quantity, worst, total = entry.observations[0].quantity, 0.0, 0.0
    is_pressure, is_model = quantity == Quantity.PRESSURE_DEPTH, quantity >= Quantity.WATER_MODEL
    is_compass = quantity == Quantity.COMPASS or quantity == Quantity.MAGNETIC
    compass = x.magnetometer if quantity == Quantity.MAGNETIC else x.compass
    if is_model:
        _follow_water(tuning, x, entry)
    elif not x.water.aided and _is_horizontal(entry.observations[0]):
        _admit_current(x, quantity == Quantity.VELOCITY)
    for i in range(count):
        row = jacobian[i]
        innovation[i], variance = _linearise(x, entry.observations[i], entry.t - x.t, row)
        noise[i] = variance * x.noise_scale[sensor]
        if is_compass and not admits_compass(tuning, x, compass, entry, innovation, noise):
            return
        nis = innovation[i] ** 2 / (inner(row, product(cov, row)) + noise[i])
        worst, total = max(worst, nis), total + nis
    outlier = worst > tuning.gate**2 and not is_model
    if quantity == Quantity.VELOCITY:
        _follow_noise(x, sensor, total / count)
    if is_pressure and entry.t - x.external_depth_time < EXTERNAL_SILENCE:
        shift = ORIGIN_GAIN * min(max(innovation[0] + x.head.values[resonator.VALUE], -0.3), 0.3)
        x.origin_depth += shift
        x.position[2] += shift
        x.last_used[sensor] = entry.t
        return
    locked_out = x.outliers_in_a_row[sensor] >= tuning.patience and not is_compass
    if outlier and not (locked_out and entry.overrules):
        x.outliers_in_a_row[sensor] += 1
        x.rejected[sensor] += 1
        return
    if outlier:
        _inflate(x, entry, jacobian, innovation)
    x.outliers_in_a_row[sensor], x.last_used[sensor] = 0.0, entry.t

    # Schmidt's update: the errors before the first one count, but are left as they are.
    error, first = np.zeros(ERRORS), WATER if quantity == Quantity.WATER_MODEL else 0
    for i in range(count):
        cross_covariance = product(cov, jacobian[i])
        innovation_covariance = inner(jacobian[i], cross_covariance) + noise[i]
        remaining = innovation[i] - inner(jacobian[i], error)
        for j in range(first, ERRORS):
            gain = cross_covariance[j] / innovation_covariance
            error[j] += gain * remaining
            for k in range(j + 1):
                cov[j, k] = cov[k, j] = cov[j, k] - gain * cross_covariance[k]
        seen = entry.observations[i]
        if seen.quantity == Quantity.POSITION and seen.axis[2] != 0:
            x.external_depth_time = entry.t
        if seen.quantity == Quantity.HEADING:
            x.external_heading_time = entry.t
    if is_compass:
        compass.pull[0] += error[TILT + 2]
        compass.pull[1] -= to_world(x.attitude, triple(error, GYRO_BIAS))[2]
    if is_model:  # these corrections swing with the waves, and the hold would chase them
        error[POSITION] = error[POSITION + 1] = 0.0
    set_attitude(x, multiply(from_rotation_vector(triple(error, TILT)), x.attitude))
    for i in range(3):
        x.position[i] += error[POSITION + i]
        x.velocity[i] += error[VELOCITY + i]
        x.gyro_bias[i] += error[GYRO_BIAS + i]
        x.accel_bias[i] += error[ACCEL_BIAS + i]
    for i in range(resonator.STATES):
        x.head.values[i] += error[HEAD + i]
    for i in range(water.STATES):
        x.water.values[i] += error[WATER + i]
