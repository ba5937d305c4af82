"""A small inertial filter that follows one velocity sensor, apart from the main filter.

Its innovation is the sensor's motion less the IMU's, both through the same high-pass filter. The
same gains, run on the sensor's signal alone, take the two apart so that they can be compared. It
also finds how far the sensor's stamps are off.
"""

import math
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
    to_world,
)
from wavehold.core.state import GRAVITY, Array
from wavehold.estimation.kalman import UNSEEN_MOTION
from wavehold.estimation.layout import Record, set_attitude
from wavehold.estimation.observation import AXES
from wavehold.util.compiled import helper, inner, put, triple

VELOCITY, TILT, GYRO_BIAS, ACCEL_BIAS, ERRORS = 0, 3, 5, 8, 11
# Margins for a real IMU: on its noise variance, and the gyro's error as a share of its rate.
IMU_MARGIN, GYRO_ERROR = 1.5, 0.007
# In seconds: the jitter of a stamp; the spread, limit and wander a √s of its steady error.
JITTER, LAG_SPREAD, MAX_LAG, LAG_WANDER = 0.03, 0.1, 0.3, 0.002
# The acceleration at a reading is the mean over so many seconds on each side.
REACH = 0.0503  # between two IMU samples, so that the rounding of a stamp decides nothing
# The acceleration that is first expected, in m/s², and the readings over which it is averaged.
FIRST_ACCELERATION, ACCELERATION_MEMORY = 0.5, 8
# The sensor's variance over its stated one: at first, its limits, and over how many readings.
FIRST_NOISE, NOISE_SCALES, NOISE_MEMORY = 3.0, (0.05, 25.0), 30
# Innovations whose variance falls below this share, over so many readings, are followed quickly.
QUIET, ROUGHNESS_MEMORY = 0.25, 4
# One reading counts for no more sigmas than this. After so many such, the velocity starts again.
OUTLIER, OUTLIERS = 5.0, 3

FILTER = np.dtype(
    [
        ("arm", float, 3),  # from the IMU to the sensor
        ("imu_period", float),
        ("imu_noise", float, 2),  # variance of one gyro and one accelerometer sample, when idle
        *[(name, float, 6) for name in ("bias_spread", "bias_wander")],
        *[(name, float) for name in ("t", "imu_time", "lag", "lag_variance", "noise_scale")],
        ("acceleration_power", float),  # along an axis, less the IMU's noise
        ("outliers", float),  # in a row
        ("attitude", float, 4),
        *[(name, float, 3) for name in ("velocity", "rate", "acceleration")],
        *[(name, float, 3) for name in ("gyro_bias", "accel_bias")],
        ("covariance", float, (ERRORS, ERRORS)),
        # The filter's state for the sensor's signal alone, and for the acceleration.
        ("alone", float, (2, ERRORS)),
        # Of the last reading, in sigmas and body axes: the innovation, and the IMU's motion.
        *[(name, float, 3) for name in ("innovation", "motion")],
        ("doubt", float),  # the part of the innovation's square that the prediction's error gives
        ("roughness", float),  # the last few innovations' variance, which a sudden noise raises
        ("spread", float),  # m/s in a sigma
        ("share", float),  # by which an outlier was scaled down
        ("predicted", float, 3),  # the reading, in m/s
    ]
)


@helper
def lever(f: Record) -> Vector:
    return cross(subtract(f.rate, f.gyro_bias), f.arm)


@helper
def start(f: Record, x: Record, velocity: Vector) -> None:
    """From `x`, the main filter's state at the time of a reading."""
    f.t = f.imu_time = x.t
    set_attitude(f, x.attitude)
    put(f.rate, 0, triple(x.rate, 0))
    put(f.gyro_bias, 0, triple(x.gyro_bias, 0))
    put(f.accel_bias, 0, triple(x.accel_bias, 0))
    put(f.velocity, 0, to_world(f.attitude, subtract(velocity, lever(f))))
    f.covariance[:], f.alone[:], f.outliers, f.roughness = 0.0, 0.0, 0.0, 1.0
    put(f.alone[0], VELOCITY, triple(f.velocity, 0))
    for i in range(ERRORS):
        f.covariance[i, i] = (0.1 if i < GYRO_BIAS else 2 * f.bias_spread[i - GYRO_BIAS]) ** 2


@helper
def _integrate(f: Record, entries: Any, first: int, newest: int, t: float) -> tuple[float, float]:
    """Up to `t`. Gives the variances that gaps in the IMU and the gyro's scale error add."""
    unseen = turned = near = 0.0
    total = (0.0, 0.0, 0.0)
    for slot in range(first, newest + 1):
        imu = entries[slot % len(entries)]
        if imu.t > t + REACH:
            break
        if imu.count:
            continue
        middle = (f.attitude[0], f.attitude[1], f.attitude[2], f.attitude[3])
        step = imu.t - f.imu_time if f.imu_time < imu.t < t + f.imu_period / 2 else 0.0
        rate = subtract(imu.rate, f.gyro_bias)
        half_turn = from_rotation_vector(scale(rate, step / 2))
        middle = multiply(middle, half_turn)
        force = to_world(middle, subtract(imu.force, f.accel_bias))
        acceleration = add(force, (0.0, 0.0, GRAVITY))
        if imu.t >= t - REACH:
            total, near = add(total, acceleration), near + 1
        if step:
            f.imu_time = imu.t
            put(f.rate, 0, triple(imu.rate, 0))
            put(f.velocity, 0, add(f.velocity, scale(acceleration, step)))
            set_attitude(f, multiply(middle, half_turn))
            unseen += max(step - 2 * f.imu_period, 0.0) ** 2
            turned += dot(rate, rate) * step
    put(f.acceleration, 0, scale(total, 1 / max(near, 1.0)))
    unseen += max(t - f.imu_time - f.imu_period, 0.0) ** 2
    return UNSEEN_MOTION**2 * unseen, GYRO_ERROR**2 * turned


@helper
def _matrix_product(a: Array, b: Array) -> Array:
    result = np.zeros((ERRORS, ERRORS))
    for i in range(ERRORS):
        for k in range(ERRORS):
            for j in range(ERRORS):
                result[i, j] += a[i, k] * b[k, j]
    return result


@helper
def predict(f: Record, x: Record, entries: Any, first: int, newest: int, t: float) -> None:
    """Through the IMU samples in those slots. `x` has the vibration, as the main filter found."""
    dt, f.t = t - f.t, t
    unseen, turned = _integrate(f, entries, first, newest, t)
    slopes, noise = np.zeros((ERRORS, ERRORS)), np.zeros(ERRORS)
    slopes[0, TILT + 1], slopes[1, TILT] = -GRAVITY * dt, GRAVITY * dt
    share = IMU_MARGIN * f.imu_period * dt
    for i in range(3):
        axis = scale(to_body(f.attitude, AXES[i]), -dt)
        put(slopes[VELOCITY + i], ACCEL_BIAS, axis)
        noise[VELOCITY + i] = share * max(x.imu_variance[2], f.imu_noise[1]) + unseen
        if i < 2:
            put(slopes[TILT + i], GYRO_BIAS, axis)
            noise[TILT + i] = share * max(x.imu_variance[0], f.imu_noise[0]) + unseen + turned
    for i in range(6):
        noise[GYRO_BIAS + i] = 4 * f.bias_wander[i] ** 2 * dt
    transition = _matrix_product(slopes, slopes)
    for i in range(ERRORS):
        f.covariance[i, i] += noise[i] / 2
        for j in range(ERRORS):
            transition[i, j] = (i == j) + slopes[i, j] + transition[i, j] / 2
    cov = _matrix_product(_matrix_product(transition, f.covariance), transition.T)
    alone = f.alone.copy()
    for i in range(ERRORS):
        for j in range(ERRORS):
            f.covariance[i, j] = (cov[i, j] + cov[j, i] + (i == j) * noise[i]) / 2
        for signal in range(2):
            f.alone[signal, i] = inner(transition[i], alone[signal])
    f.lag_variance = min(f.lag_variance + LAG_WANDER**2 * dt, LAG_SPREAD**2)


@helper
def _over(values: Vector, spread: Vector) -> Vector:
    return values[0] / spread[0], values[1] / spread[1], values[2] / spread[2]


@helper
def _follow_noise(f: Record, innovation: Vector) -> None:
    """From one reading to the next the noise changes, and a fault hardly does."""
    change = subtract(innovation, f.innovation)
    variance = min(dot(change, change) / 6, 2 * OUTLIER)
    f.roughness += (variance - f.roughness) / ROUGHNESS_MEMORY
    memory = 2 * ROUGHNESS_MEMORY if f.roughness < QUIET else NOISE_MEMORY
    factor = 1 + (min(variance, OUTLIER) - 1) / memory
    f.noise_scale = min(max(f.noise_scale * factor, NOISE_SCALES[0]), NOISE_SCALES[1])


@helper
def _follow_lag(f: Record, x: Record, innovation: Vector, slope: Vector) -> None:
    """A reading that is older than its stamp is off by that lag times the acceleration."""
    shaking = 3 * max(x.imu_variance[1], f.imu_noise[1]) * f.imu_period / (2 * REACH)
    power = dot(slope, slope) * f.spread**2
    f.acceleration_power += ((power - shaking) / 2 - f.acceleration_power) / ACCELERATION_MEMORY
    if power > 4 * shaking:
        gain = f.lag_variance / (1 + f.lag_variance * dot(slope, slope))
        f.lag = min(max(f.lag - gain * dot(slope, innovation), -MAX_LAG), MAX_LAG)
        f.lag_variance = gain


@helper
def _update(f: Record, measured: Vector, noise: float) -> None:
    cov, error = f.covariance, np.zeros(ERRORS)
    for i in range(3):
        column = cov[i].copy()
        total = column[i] + noise
        remaining = measured[i] - f.velocity[i] - error[i]
        own, slope = measured[i] - f.alone[0, i], f.acceleration[i] - f.alone[1, i]
        for j in range(ERRORS):
            gain = column[j] / total
            error[j] += gain * remaining
            f.alone[0, j] += gain * own
            f.alone[1, j] += gain * slope
            for k in range(ERRORS):
                cov[j, k] -= gain * column[k]
    put(f.velocity, 0, add(f.velocity, triple(error, VELOCITY)))
    put(f.gyro_bias, 0, add(f.gyro_bias, triple(error, GYRO_BIAS)))
    put(f.accel_bias, 0, add(f.accel_bias, triple(error, ACCEL_BIAS)))
    tilt = from_rotation_vector((error[TILT], error[TILT + 1], 0.0))
    set_attitude(f, multiply(tilt, f.attitude))


@helper
def correct(f: Record, x: Record, velocity: Vector, variance: float) -> None:
    """Take a reading in body axes."""
    q, turning = f.attitude, lever(f)
    cov: Array = f.covariance
    measured = to_world(q, subtract(velocity, turning))
    timing = (JITTER**2 + f.lag_variance) * dot(f.acceleration, f.acceleration)
    noise = f.noise_scale * variance + timing
    doubts = cov[0, 0], cov[1, 1], cov[2, 2]
    totals = add(doubts, (noise, noise, noise))
    spread = math.sqrt(totals[0]), math.sqrt(totals[1]), math.sqrt(totals[2])
    miss = subtract(measured, f.velocity)
    innovation = _over(miss, spread)
    motion = _over(subtract(f.velocity, f.alone[0]), spread)
    share = OUTLIER / max(math.sqrt(dot(innovation, innovation)), OUTLIER)
    seen = to_body(q, scale(innovation, share))
    _follow_noise(f, seen)
    put(f.innovation, 0, seen)
    put(f.motion, 0, to_body(q, scale(motion, share)))
    put(f.predicted, 0, add(to_body(q, f.velocity), turning))
    f.doubt, f.spread = share**2 * dot(_over(doubts, totals), (1.0, 1.0, 1.0)), spread[0]
    f.share, f.outliers = share, f.outliers + 1 if share < 1 else 0.0
    if f.outliers >= OUTLIERS:
        for i in range(3):
            cov[i, i] += dot(miss, miss)
    elif f.outliers:
        return
    else:
        _follow_lag(f, x, innovation, _over(subtract(f.acceleration, f.alone[1]), spread))
    _update(f, measured, noise)
