"""The estimate as odometry and as a transform."""

import numpy as np

from wavehold.core.frames import flip_world, to_world
from wavehold.core.state import Array, State
from wavehold.messages.flat import pack, pack_one_of_many, unpack
from wavehold.messages.geometry import NO_COVARIANCE_6, attitude_from_ros, flip_twist, ros_pose
from wavehold.messages.types import BODY_FRAME, WORLD_FRAME

# The variance that odometry gives to a position or heading which nothing measures.
UNMEASURED = 1e6
# The rows for east, north, up and the rotations about them in the estimator's covariance.
_POSE_ROWS, _POSE_SIGNS = np.array([1, 0, 2, 7, 6, 8]), np.array([1, 1, -1, 1, 1, -1])
_POSE_INDICES = (9 * _POSE_ROWS[:, None] + _POSE_ROWS).ravel()
_POSE_FLIPS = np.outer(_POSE_SIGNS, _POSE_SIGNS).ravel().astype(float)
_BODY_AXES = ((1.0, 0.0, 0.0), (0.0, -1.0, 0.0), (0.0, 0.0, -1.0))  # forward, left and up


def encode_odometry(state: State, covariance: Array | None = None) -> bytes:
    """`covariance` is the estimator's: position, velocity and attitude in the world frame."""
    of_pose, of_twist = list(NO_COVARIANCE_6), list(NO_COVARIANCE_6)
    if covariance is not None:
        of_pose = (covariance.take(_POSE_INDICES) * _POSE_FLIPS).tolist()
        attitude = state.attitude.tolist()
        rotation = np.array([to_world(attitude, axis) for axis in _BODY_AXES])
        in_body = rotation.dot(covariance[3:6, 3:6]).dot(rotation.T)
        of_twist[:3], of_twist[6:9], of_twist[12:15] = in_body.tolist()
    if state.variance is not None:
        of_twist[::7] = state.variance.tolist()
    for index, measured in ((0, state.aided), (7, state.aided), (35, state.headed)):
        if not measured:
            of_pose[index] += UNMEASURED
    pose, twist = ros_pose(state.position, state.attitude), flip_twist(state.velocity.tolist())
    return pack(state.t, (WORLD_FRAME, BODY_FRAME), (*pose, *of_pose, *twist, *of_twist))


def decode_state(data: bytes) -> State:
    t, numbers, _ = unpack(data, 2, 85)
    motion = flip_world(numbers), attitude_from_ros(numbers[3:7]), flip_twist(numbers[43:49])
    aided, headed, variance = numbers[7] < UNMEASURED, numbers[42] < UNMEASURED, numbers[49::7]
    return State(t, *motion, aided, headed, variance=variance if min(variance) > 0 else None)


def encode_transform(state: State) -> bytes:
    pose = ros_pose(state.position, state.attitude)
    return pack_one_of_many(state.t, (WORLD_FRAME, BODY_FRAME), pose)
