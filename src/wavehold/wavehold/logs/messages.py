"""Our types as serialised ROS 2 messages in REP-103 frames, for nodes and bags alike.

Nodes send and take these bytes as they are. `decode_*` takes bytes, and `*_from` takes a message
object, from `decode` or from rclpy.
"""

import math
from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from rosbags.typesys import Stores, get_types_from_msg, get_typestore
from rosbags.typesys.store import Typestore

from wavehold.frames import flip_attitude, flip_body, flip_world, from_euler, to_euler, to_world
from wavehold.logs.flat import pack, pack_text, split_time, unpack
from wavehold.state import (
    AXES,
    DVL,
    HEADING,
    IMU,
    POSE,
    PRESSURE,
    Array,
    Autopilot,
    Reference,
    State,
)

WORLD_FRAME, BODY_FRAME = "odom", "base_link"
AXIS_COMMAND = "wavehold_interfaces/msg/AxisCommand"
ODOMETRY = "nav_msgs/msg/Odometry"
PLATFORM_FRAME, SEAT_FRAME = "platform_centre", "platform"
SETTINGS_TOPIC = "wavehold/settings"
TOPICS = {
    SETTINGS_TOPIC: "std_msgs/msg/String",
    "clock": "rosgraph_msgs/msg/Clock",
    "logged_command": AXIS_COMMAND,
    "replayed_command": AXIS_COMMAND,
    "imu/data": "sensor_msgs/msg/Imu",
    "pressure": "sensor_msgs/msg/FluidPressure",
    "dvl/twist": "geometry_msgs/msg/TwistWithCovarianceStamped",
    "external_pose": "geometry_msgs/msg/PoseWithCovarianceStamped",
    "attitude": "geometry_msgs/msg/QuaternionStamped",
    "battery": "sensor_msgs/msg/BatteryState",
    "autopilot": "wavehold_interfaces/msg/Autopilot",
    "odometry": ODOMETRY,
    "ground_truth": ODOMETRY,
    "setpoint": "geometry_msgs/msg/PoseStamped",
    "cmd_vel": "geometry_msgs/msg/TwistStamped",
    "mpc/command": AXIS_COMMAND,
    "pid/command": AXIS_COMMAND,
    "identify/command": AXIS_COMMAND,
    "anfis/command": AXIS_COMMAND,
    "neuro_sliding/command": AXIS_COMMAND,
    "model/weights": "wavehold_interfaces/msg/Weights",
    "fix": "sensor_msgs/msg/NavSatFix",
    "forecast/fix": "sensor_msgs/msg/NavSatFix",
    "forecast/path": "nav_msgs/msg/Path",
    "forecast/area": "geometry_msgs/msg/PolygonStamped",
    "command": AXIS_COMMAND,
    "status": "wavehold_interfaces/msg/Status",
    "diagnostics": "diagnostic_msgs/msg/DiagnosticArray",
    "tf": "tf2_msgs/msg/TFMessage",
    "accel": "geometry_msgs/msg/AccelStamped",
    "twist": "geometry_msgs/msg/TwistStamped",
    "platform/pose": "geometry_msgs/msg/PoseStamped",
    "platform/measured": "geometry_msgs/msg/PoseStamped",
    "platform/legs": "sensor_msgs/msg/JointState",
    "platform/wanted": "sensor_msgs/msg/Imu",
    "platform/sensed": "sensor_msgs/msg/Imu",
    "platform/state": "std_msgs/msg/String",
}
SENSOR_TOPICS = ("imu/data", "pressure", "dvl/twist", "external_pose")
# The variance that odometry gives to a position or heading which nothing measures.
UNMEASURED = 1e6
_UNKNOWN_3, _UNKNOWN_6 = (0.0,) * 9, (0.0,) * 36
# An Imu's orientation and its covariance.
_NO_ORIENTATION = (0.0, 0.0, 0.0, 1.0, -1.0, *_UNKNOWN_3[1:])
_HEADING_ONLY = (math.pi**2, 0.0, 0.0, 0.0, math.pi**2, 0.0, 0.0, 0.0, 0.0)
# Where east, north, up and the turns about them stand in the estimator's covariance.
_POSE_ROWS, _POSE_SIGNS = np.array([1, 0, 2, 7, 6, 8]), np.array([1, 1, -1, 1, 1, -1])
_POSE_PLACES = (9 * _POSE_ROWS[:, None] + _POSE_ROWS).ravel()
_POSE_FLIPS = np.outer(_POSE_SIGNS, _POSE_SIGNS).ravel().astype(float)
_BODY_AXES = ((1.0, 0.0, 0.0), (0.0, -1.0, 0.0), (0.0, 0.0, -1.0))  # forward, left and up
_SENSOR_SIZES = {"imu/data": 37, "pressure": 2, "dvl/twist": 42, "external_pose": 43}


class Command(NamedTuple):
    t: float  # of the estimate which it answers
    axes: Array
    solve_ms: float
    notice: str


@cache
def typestore() -> Typestore:
    store = get_typestore(Stores.ROS2_JAZZY)
    for path in sorted((Path(__file__).parent / "msg").glob("*.msg")):
        store.register(get_types_from_msg(path.read_text(), f"wavehold_interfaces/msg/{path.stem}"))
    return store


def encode(topic: str, *fields: Any) -> bytes:
    return bytes(typestore().serialize_cdr(new_message(TOPICS[topic], *fields), TOPICS[topic]))


def decode(topic: str, data: bytes) -> Any:
    return typestore().deserialize_cdr(data, TOPICS[topic])


def new_message(kind: str, *fields: Any) -> Any:
    return typestore().types[kind](*fields)


def geometry_message(kind: str, *fields: Any) -> Any:
    return new_message(f"geometry_msgs/msg/{kind}", *fields)


def header_at(t: float, frame: str) -> Any:
    stamp = new_message("builtin_interfaces/msg/Time", *split_time(t))
    return new_message("std_msgs/msg/Header", stamp, frame)


def time_from(message: Any) -> float:
    return float(message.header.stamp.sec + message.header.stamp.nanosec * 1e-9)


def _xyz(vector: Any) -> tuple[float, float, float]:
    return vector.x, vector.y, vector.z


def _flip_six(values: Sequence[float]) -> tuple[float, ...]:
    return (*flip_body(values), *flip_body(values[3:6]))


def _xyzw(attitude: Sequence[float]) -> tuple[float, ...]:
    w, x, y, z = flip_attitude(attitude)
    return x, y, z, w


def _attitude(xyzw: Sequence[float]) -> tuple[float, float, float, float]:
    return flip_attitude((xyzw[3], *xyzw[:3]))


def attitude_from(quaternion: Any) -> tuple[float, float, float, float]:
    return _attitude((*_xyz(quaternion), quaternion.w))


def velocity_from(twist: Any) -> Array:
    return np.array(_flip_six((*_xyz(twist.linear), *_xyz(twist.angular))))


def _pose(position: Array, attitude: Array) -> tuple[float, ...]:
    return (*flip_world(position.tolist()), *_xyzw(attitude.tolist()))


def pose_message(position: Array, attitude: Array) -> Any:
    pose = _pose(position, attitude)
    parts = geometry_message("Point", *pose[:3]), geometry_message("Quaternion", *pose[3:])
    return geometry_message("Pose", *parts)


def reference_from(pose: Any) -> Reference:
    return Reference(None, flip_world(_xyz(pose.position)), attitude_from(pose.orientation))


def _imu(rate: Sequence[float], force: Sequence[float], heading: float | None) -> tuple[float, ...]:
    turn: tuple[float, ...] = _NO_ORIENTATION
    if heading is not None:
        turn = (*_xyzw((math.cos(heading / 2), 0.0, 0.0, math.sin(heading / 2))), *_HEADING_ONLY)
    return (*turn, *flip_body(rate), *_UNKNOWN_3, *flip_body(force), *_UNKNOWN_3)


def encode_readings(readings: Array, epoch: float = 0.0) -> Iterator[tuple[str, float, bytes]]:
    """Topic, stamp and message for each reading. A heading rides on its moment's IMU message."""
    rows = readings.tolist()
    headings = {row[0]: row[2] for row in rows if row[1] == HEADING}
    for t, kind, *values in rows:
        if kind == IMU:
            topic, numbers = "imu/data", _imu(values[:3], values[3:], headings.get(t))
        elif kind == PRESSURE:
            topic, numbers = "pressure", (values[0], 0.0)
        elif kind == DVL:
            covariance = list(_UNKNOWN_6)
            covariance[:15:7] = values[3:]
            topic, numbers = "dvl/twist", (*flip_body(values), 0.0, 0.0, 0.0, *covariance)
        elif kind == POSE:
            pose = (*flip_world(values), *_xyzw(from_euler(*values[3:])))
            topic, numbers = "external_pose", (*pose, *_UNKNOWN_6)
        else:
            continue
        frame = WORLD_FRAME if kind == POSE else BODY_FRAME
        yield topic, epoch + t, pack(epoch + t, (frame,), numbers)


def decode_readings(topic: str, data: bytes) -> list[list[float]]:
    """The estimator's rows for a message on one of `SENSOR_TOPICS`."""
    t, numbers, _ = unpack(data, 1, _SENSOR_SIZES[topic])
    if topic == "pressure":
        return [[t, PRESSURE, numbers[0], 0, 0, 0, 0, 0]]
    if topic == "external_pose":
        # A tracker that has lost its markers sends zeros.
        angles = to_euler(_attitude(numbers[3:7])) if any(numbers[3:7]) else [math.nan] * 3
        return [[t, POSE, *flip_world(numbers), *angles]]
    if topic == "dvl/twist":
        variances = numbers[6:21:7]
        lost = min(variances) < 0  # how drivers mark a lost bottom lock
        return [[t, DVL, *([math.nan] * 3 if lost else flip_body(numbers)), *variances]]
    rows = [[t, IMU, *flip_body(numbers[13:16]), *flip_body(numbers[25:28])]]
    if numbers[4] != -1 and any(numbers[:4]):
        rows.append([t, HEADING, to_euler(_attitude(numbers))[2], 0, 0, 0, 0, 0])
    return rows


def encode_odometry(state: State, covariance: Array | None = None) -> bytes:
    """`covariance` is the estimator's: position, velocity and attitude in the world frame."""
    of_pose, of_twist = list(_UNKNOWN_6), list(_UNKNOWN_6)
    if covariance is not None:
        of_pose = (covariance.take(_POSE_PLACES) * _POSE_FLIPS).tolist()
        attitude = state.attitude.tolist()
        turn = np.array([to_world(attitude, axis) for axis in _BODY_AXES])
        of_twist[:3], of_twist[6:9], of_twist[12:15] = (
            turn.dot(covariance[3:6, 3:6]).dot(turn.T).tolist()
        )
    for place, measured in ((0, state.aided), (7, state.aided), (35, state.headed)):
        of_pose[place] += 0.0 if measured else UNMEASURED
    pose, twist = _pose(state.position, state.attitude), _flip_six(state.velocity.tolist())
    return pack(state.t, (WORLD_FRAME, BODY_FRAME), (*pose, *of_pose, *twist, *of_twist))


def decode_state(data: bytes) -> State:
    t, numbers, _ = unpack(data, 2, 85)
    motion = flip_world(numbers), _attitude(numbers[3:7]), _flip_six(numbers[43:49])
    return State(t, *motion, aided=numbers[7] < UNMEASURED, headed=numbers[42] < UNMEASURED)


def encode_transform(state: State) -> bytes:
    pose = _pose(state.position, state.attitude)
    parts = geometry_message("Vector3", *pose[:3]), geometry_message("Quaternion", *pose[3:])
    placed = header_at(state.t, WORLD_FRAME), BODY_FRAME, geometry_message("Transform", *parts)
    return encode("tf", [geometry_message("TransformStamped", *placed)])


def encode_clock(t: float) -> bytes:
    return encode("clock", header_at(t, "").stamp)


def encode_setpoint(t: float, position: Array, attitude: Array) -> bytes:
    return pack(t, (WORLD_FRAME,), _pose(position, attitude))


def encode_command(t: float, command: Array, solve_ms: float = 0.0, notice: str = "") -> bytes:
    return pack(t, (BODY_FRAME,), (*_flip_six(command.tolist()), solve_ms)) + pack_text(notice)


def decode_command(data: bytes) -> Command:
    t, numbers, notice = unpack(data, 1, 7)
    return Command(t, np.array(_flip_six(numbers)), numbers[6], notice)


def command_from(message: Any) -> Array:
    return np.array(_flip_six([getattr(message, axis) for axis in AXES]))


def encode_status(
    t: float,
    controller: str,
    reason: str,
    engagement: int,
    reference: Reference | None,
    fallback: bool = False,
    held: Sequence[bool] = (True,) * 6,
) -> bytes:
    """`reference` is None while disengaged."""
    engaged, wanted = reference is not None, reference or Reference()
    pose = pose_message(
        np.zeros(3) if wanted.position is None else wanted.position,
        np.array([1.0, 0, 0, 0]) if wanted.attitude is None else wanted.attitude,
    )
    twist = _flip_six(wanted.velocity.tolist())
    parts = geometry_message("Vector3", *twist[:3]), geometry_message("Vector3", *twist[3:])
    return encode(
        "status",
        header_at(t, WORLD_FRAME),
        "fallback" if fallback else "engaged" if engaged else "disengaged",
        reason,
        controller,
        np.array(held) & engaged,
        engagement,
        wanted.position is not None,
        pose,
        geometry_message("Twist", *parts),
    )


def wanted_from(status: Any) -> Reference | None:
    if status.state != "engaged":
        return None
    return (
        reference_from(status.pose)
        if status.holds_pose
        else Reference(velocity_from(status.velocity))
    )


def encode_autopilot(t: float, state: Autopilot) -> bytes:
    flags = (state.connected, state.armed, state.mode, bool(state.leak))
    pwm = np.array(state.pwm, dtype=np.uint16)
    return encode(
        "autopilot",
        header_at(t, ""),
        *flags,
        state.depth,
        state.voltage,
        pwm,
        state.blocked,
        state.simulated,
    )


def autopilot_from(message: Any) -> Autopilot:
    flags = (message.connected, message.armed, message.mode, message.leak)
    return Autopilot(
        *flags,
        message.depth,
        message.voltage,
        tuple(message.pwm),
        message.blocked,
        message.simulated,
    )


def encode_attitude(t: float, angles: Sequence[float]) -> bytes:
    return pack(t, (WORLD_FRAME,), _xyzw(from_euler(*angles)))


def encode_battery(t: float, volts: float, amperes: float) -> bytes:
    """ROS counts a discharge as negative."""
    cells, unknown = np.empty(0, dtype=np.float32), [math.nan] * 4
    measured = (volts, math.nan, -amperes, *unknown, 0, 0, 0, not math.isnan(volts))
    return encode("battery", header_at(t, ""), *measured, cells, cells, "", "")


def encode_velocity(t: float, velocity: Sequence[float]) -> bytes:
    return pack(t, (BODY_FRAME,), _flip_six(velocity))


def encode_diagnostics(t: float, name: str, level: int, text: str, values: dict[str, Any]) -> bytes:
    pairs = [
        new_message("diagnostic_msgs/msg/KeyValue", key, str(value))
        for key, value in values.items()
    ]
    status = new_message(
        "diagnostic_msgs/msg/DiagnosticStatus", level, name, text, "wavehold", pairs
    )
    return encode("diagnostics", header_at(t, ""), [status])


def _platform_pose(t: float, pose: Array) -> bytes:
    """`pose` is x, y, z, roll, pitch and yaw from the centre, whose frame is a body's."""
    values = pose.tolist()
    w, *axis = from_euler(*values[3:])
    return pack(t, (PLATFORM_FRAME,), (*flip_body(values), *flip_body(axis), w))


def platform_pose_from(message: Any) -> Array:
    turn = message.pose.orientation
    parts = (turn.w, *flip_body(_xyz(turn)))
    angles = to_euler(parts) if any(parts) else [np.nan] * 3
    return np.array([*flip_body(_xyz(message.pose.position)), *angles])


def _legs(t: float, lengths: Array) -> bytes:
    names, unknown = [f"leg{leg}" for leg in range(1, 7)], np.empty(0)
    return encode("platform/legs", header_at(t, PLATFORM_FRAME), names, lengths, unknown, unknown)


def _cues(t: float, cues: Array) -> bytes:
    """`cues` is sensed specific force, without the resting 1 g, and then sensed rate."""
    values = cues.tolist()
    return pack(t, (SEAT_FRAME,), _imu(values[3:], values[:3], None))


def encode_platform(
    t: float, pose: Array, legs: Array, wanted: Array, sensed: Array
) -> dict[str, bytes]:
    """The topics of one step of a motion platform."""
    return {
        "platform/pose": _platform_pose(t, pose),
        "platform/legs": _legs(t, legs),
        "platform/wanted": _cues(t, wanted),
        "platform/sensed": _cues(t, sensed),
    }
