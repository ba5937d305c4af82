"""Our types as serialised ROS 2 messages in REP-103 frames, for nodes and bags alike.

Nodes send and take these bytes as they are, which is several times quicker than building rclpy
messages. The `*_from` functions take a decoded message of either kind.
"""

import math
from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from rosbags.typesys import Stores, get_types_from_msg, get_typestore
from rosbags.typesys.store import Typestore

from wavehold.frames import flip_attitude, flip_body, flip_world, from_euler, to_body, to_euler
from wavehold.state import DVL, HEADING, IMU, POSE, PRESSURE, Array, Autopilot, Reference, State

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
_UNKNOWN_3, _UNKNOWN_6 = np.zeros(9), np.zeros(36)
_NO_ORIENTATION = np.array([-1.0, *np.zeros(8)])
_HEADING_ONLY = np.diag([math.pi**2, math.pi**2, 0.0]).ravel()
_FLIP_WORLD = np.kron(np.eye(2), np.array(flip_world(np.eye(3))))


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
    stamp = new_message("builtin_interfaces/msg/Time", *divmod(round(t * 1e6) * 1000, 10**9))
    return new_message("std_msgs/msg/Header", stamp, frame)


def time_from(message: Any) -> float:
    return float(message.header.stamp.sec + message.header.stamp.nanosec * 1e-9)


def _xyz(vector: Any) -> tuple[float, float, float]:
    return vector.x, vector.y, vector.z


def _body_vector(values: Sequence[float]) -> Any:
    return geometry_message("Vector3", *flip_body(values))


def _quaternion(attitude: Sequence[float]) -> Any:
    w, x, y, z = flip_attitude(attitude)
    return geometry_message("Quaternion", x, y, z, w)


def attitude_from(quaternion: Any) -> tuple[float, float, float, float]:
    return flip_attitude((quaternion.w, *_xyz(quaternion)))


def _twist(velocity: Sequence[float]) -> Any:
    return geometry_message("Twist", _body_vector(velocity[:3]), _body_vector(velocity[3:]))


def velocity_from(twist: Any) -> Array:
    return np.array([*flip_body(_xyz(twist.linear)), *flip_body(_xyz(twist.angular))])


def pose_message(position: Array, attitude: Array) -> Any:
    point = geometry_message("Point", *flip_world(position.tolist()))
    return geometry_message("Pose", point, _quaternion(attitude.tolist()))


def reference_from(pose: Any) -> Reference:
    return Reference(None, flip_world(_xyz(pose.position)), attitude_from(pose.orientation))


def encode_readings(readings: Array, epoch: float = 0.0) -> Iterator[tuple[str, float, bytes]]:
    """Topic, stamp and message for each reading. A heading rides on its moment's IMU message."""
    rows = readings.tolist()
    headings = {row[0]: row[2] for row in rows if row[1] == HEADING}
    for t, kind, *values in rows:
        if kind == IMU:
            fresh = t in headings
            attitude = from_euler(0.0, 0.0, headings[t]) if fresh else flip_attitude((1, 0, 0, 0))
            orientation = (_quaternion(attitude), _HEADING_ONLY if fresh else _NO_ORIENTATION)
            motion = (_body_vector(values[:3]), _UNKNOWN_3, _body_vector(values[3:]), _UNKNOWN_3)
            topic, fields = "imu/data", [*orientation, *motion]
        elif kind == PRESSURE:
            topic, fields = "pressure", [values[0], 0.0]
        elif kind == DVL:
            twist, covariance = _twist([*values[:3], 0, 0, 0]), np.diag([*values[3:], 0, 0, 0])
            topic, fields = (
                "dvl/twist",
                [geometry_message("TwistWithCovariance", twist, covariance.ravel())],
            )
        elif kind == POSE:
            pose = pose_message(np.array(values[:3]), np.array(from_euler(*values[3:])))
            topic, fields = (
                "external_pose",
                [geometry_message("PoseWithCovariance", pose, _UNKNOWN_6)],
            )
        else:
            continue
        header = header_at(epoch + t, WORLD_FRAME if kind == POSE else BODY_FRAME)
        yield topic, epoch + t, encode(topic, header, *fields)


def readings_from(topic: str, message: Any) -> Array:
    t = time_from(message)
    if topic == "pressure":
        return np.array([[t, PRESSURE, message.fluid_pressure, 0, 0, 0, 0, 0]])
    if topic == "external_pose":
        pose = message.pose.pose
        # A tracker that has lost its markers sends zeros.
        angles = to_euler(turn) if any(turn := attitude_from(pose.orientation)) else [np.nan] * 3
        return np.array([[t, POSE, *flip_world(_xyz(pose.position)), *angles]])
    if topic == "dvl/twist":
        velocity, variances = velocity_from(message.twist.twist), message.twist.covariance[:15:7]
        if min(variances) < 0:  # how drivers mark a lost bottom lock
            velocity *= np.nan
        return np.array([[t, DVL, *velocity[:3], *variances]])
    rate, force = _xyz(message.angular_velocity), _xyz(message.linear_acceleration)
    rows = [[t, IMU, *flip_body(rate), *flip_body(force)]]
    if message.orientation_covariance[0] != -1 and any(
        attitude := attitude_from(message.orientation)
    ):
        rows.append([t, HEADING, to_euler(attitude)[2], 0, 0, 0, 0, 0])
    return np.array(rows)


def encode_odometry(state: State, covariance: Array | None = None) -> bytes:
    """`covariance` is the estimator's: position, velocity and attitude in the world frame."""
    of_pose = of_twist = _UNKNOWN_6
    if covariance is not None:
        pose_rows = np.array([0, 1, 2, 6, 7, 8])
        of_pose = (_FLIP_WORLD @ covariance[pose_rows][:, pose_rows] @ _FLIP_WORLD).ravel()
        attitude = state.attitude.tolist()
        turn = np.array(
            [flip_body(to_body(attitude, axis)) for axis in ((1, 0, 0), (0, 1, 0), (0, 0, 1))]
        )
        of_twist = np.zeros((6, 6))
        of_twist[:3, :3] = turn.T @ covariance[3:6, 3:6] @ turn
    if not (state.aided and state.headed):
        unknown = [not state.aided, not state.aided, 0, 0, 0, not state.headed]
        of_pose = of_pose + UNMEASURED * np.diag(unknown).ravel()
    return encode(
        "odometry",
        header_at(state.t, WORLD_FRAME),
        BODY_FRAME,
        geometry_message(
            "PoseWithCovariance", pose_message(state.position, state.attitude), of_pose
        ),
        geometry_message("TwistWithCovariance", _twist(state.velocity.tolist()), of_twist.ravel()),
    )


def state_from(odometry: Any) -> State:
    pose = odometry.pose.pose
    position, attitude = flip_world(_xyz(pose.position)), attitude_from(pose.orientation)
    aided, headed = (odometry.pose.covariance[::35] < UNMEASURED).tolist()
    velocity = velocity_from(odometry.twist.twist)
    return State(time_from(odometry), position, attitude, velocity, aided, headed)


def encode_transform(state: State) -> bytes:
    shift = geometry_message("Vector3", *flip_world(state.position.tolist()))
    transform = geometry_message("Transform", shift, _quaternion(state.attitude.tolist()))
    return encode(
        "tf",
        [
            geometry_message(
                "TransformStamped", header_at(state.t, WORLD_FRAME), BODY_FRAME, transform
            )
        ],
    )


def encode_clock(t: float) -> bytes:
    return encode("clock", header_at(t, "").stamp)


def encode_setpoint(t: float, position: Array, attitude: Array) -> bytes:
    return encode("setpoint", header_at(t, WORLD_FRAME), pose_message(position, attitude))


def encode_command(t: float, command: Array, solve_ms: float = 0.0, notice: str = "") -> bytes:
    values = command.tolist()
    axes = (*flip_body(values[:3]), *flip_body(values[3:]))
    return encode("command", header_at(t, BODY_FRAME), *axes, solve_ms, notice)


def command_from(message: Any) -> Array:
    linear = flip_body((message.surge, message.sway, message.heave))
    return np.array([*linear, *flip_body((message.roll, message.pitch, message.yaw))])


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
        _twist(wanted.velocity.tolist()),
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
    return encode("attitude", header_at(t, WORLD_FRAME), _quaternion(from_euler(*angles)))


def encode_battery(t: float, volts: float, amperes: float) -> bytes:
    """ROS counts a discharge as negative."""
    cells, unknown = np.empty(0, dtype=np.float32), [math.nan] * 4
    measured = (volts, math.nan, -amperes, *unknown, 0, 0, 0, not math.isnan(volts))
    return encode("battery", header_at(t, ""), *measured, cells, cells, "", "")


def encode_velocity(t: float, velocity: Sequence[float]) -> bytes:
    return encode("cmd_vel", header_at(t, BODY_FRAME), _twist(velocity))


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
    turn = geometry_message("Quaternion", *flip_body(axis), w)
    placed = geometry_message("Pose", geometry_message("Point", *flip_body(values[:3])), turn)
    return encode("platform/pose", header_at(t, PLATFORM_FRAME), placed)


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
    values, level = cues.tolist(), geometry_message("Quaternion", 0.0, 0.0, 0.0, 1.0)
    motion = (_body_vector(values[3:]), _UNKNOWN_3, _body_vector(values[:3]), _UNKNOWN_3)
    return encode("platform/sensed", header_at(t, SEAT_FRAME), level, _NO_ORIENTATION, *motion)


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
