"""The filter's state and its readings as records, and the motion that a state stands for.

The error state is position, velocity and attitude in the world frame, the two IMU biases, the
waves' pressure (`head`), and the model that stands in for a DVL (`water`).
"""

from typing import Any

import numpy as np

from wavehold.core.frames import (
    Vector,
    add,
    cross,
    dot,
    normalise,
    subtract,
    to_body,
    to_world,
)
from wavehold.core.state import Array
from wavehold.estimation import head, north, resonator, water
from wavehold.estimation.observation import AXES
from wavehold.util.compiled import helper, triple

# Where each part of the error state starts.
POSITION, VELOCITY, TILT, GYRO_BIAS, ACCEL_BIAS, HEAD = 0, 3, 6, 9, 12, 15
WATER = HEAD + resonator.STATES
HEAD_VALUE, ERRORS = HEAD + resonator.VALUE, WATER + water.STATES
MAX_SENSORS, MAX_OBSERVATIONS = 12, 4
# Samples over which vibration is measured, since the autopilot's filter ties neighbours together.
# The near lag takes in little motion. Only the far one shows all that integrating will add up.
NEAR_LAG, FAR_LAG = 2, 5

Record = Any  # one element of an array of the types below
TUNING = np.dtype(
    [
        ("process_noise", float, HEAD),  # variance a second
        ("water", water.TUNING),
        *[(name, float) for name in ("imu_period", "wave_frequency", "gate", "patience")],
    ]
)
_OBSERVATION = np.dtype(
    [
        ("quantity", int),
        ("value", float),
        ("variance", float),
        ("axis", float, 3),
        ("arm", float, 3),
    ]
)
STATE = np.dtype(
    [
        ("t", float),
        ("head", head.HEAD),
        ("water", water.WATER),
        *[(name, north.COMPASS) for name in ("compass", "magnetometer")],
        *[(name, float, 3) for name in ("position", "velocity", "gyro_bias", "accel_bias")],
        ("attitude", float, 4),
        ("rate", float, 3),  # as the gyro last measured it
        ("acceleration", float, 3),
        ("recent_samples", float, (2 * FAR_LAG, 6)),  # of the IMU, newest first
        # Of one gyro and one accelerometer sample, and of the latter at the far lag.
        ("imu_variance", float, 3),
        ("origin_depth", float),  # of the frame in which positions are observed
        *[(name, float) for name in ("began", "external_depth_time", "external_heading_time")],
        *[(name, float, MAX_SENSORS) for name in ("outliers_in_a_row", "rejected", "last_used")],
        ("noise_scale", float, MAX_SENSORS),  # the measured variance over the stated one
        ("covariance", float, (ERRORS, ERRORS)),
    ]
)


def pack(observations: list[Any]) -> Array:
    return np.array(observations, _OBSERVATION)


# One reading. An IMU sample has no observations. Those of the water's model come with the thrust.
ENTRY = np.dtype(
    [
        ("t", float),
        ("sensor", int),
        ("rate", float, 3),
        ("force", float, 3),
        ("count", int),
        ("overrules", int),  # whether the estimate is to give way, if the two disagree
        ("observations", _OBSERVATION, MAX_OBSERVATIONS),
    ]
)


@helper
def set_attitude(x: Record, q: Any) -> None:
    x.attitude[0], x.attitude[1], x.attitude[2], x.attitude[3] = normalise(q)


@helper
def body_motion(x: Record, arm: Vector) -> tuple[Vector, Vector, Vector]:
    """Position, body velocity and rate of the point at `arm` from the IMU."""
    rate = subtract(x.rate, x.gyro_bias)
    velocity = add(to_body(x.attitude, x.velocity), cross(rate, arm))
    return add(x.position, to_world(x.attitude, arm)), velocity, rate


@helper
def body_variance(tuning: Record, x: Record) -> tuple[Vector, Vector]:
    """Of the errors in the body velocity and rate."""
    cov, variance = x.covariance, np.zeros(6)
    gyro = max(x.imu_variance[0], tuning.process_noise[TILT] / tuning.imu_period)
    for i in range(3):
        axis = to_world(x.attitude, AXES[i])
        for j in range(3):
            variance[i] += axis[j] * dot(triple(cov[VELOCITY + j], VELOCITY), axis)
        variance[3 + i] = gyro + cov[GYRO_BIAS + i, GYRO_BIAS + i]
    return triple(variance, 0), triple(variance, 3)
