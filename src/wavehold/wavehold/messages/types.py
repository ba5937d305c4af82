"""Each topic's message type, and serialising messages through rosbags.

In this package, `encode_*` gives bytes and `decode_*` takes them. `*_from` takes a message object,
from `decode` or from rclpy.
"""

from functools import cache
from pathlib import Path
from typing import Any

from rosbags.typesys import Stores, get_types_from_msg, get_typestore
from rosbags.typesys.store import Typestore

from wavehold.messages.flat import split_time

WORLD_FRAME, BODY_FRAME = "odom", "base_link"
AXIS_COMMAND = "wavehold_interfaces/msg/AxisCommand"
ODOMETRY = "nav_msgs/msg/Odometry"
KEY_VALUE = "diagnostic_msgs/msg/KeyValue"
DIAGNOSTIC_STATUS = "diagnostic_msgs/msg/DiagnosticStatus"
SETTINGS_TOPIC, FAULT_TOPIC, DELAY_TOPIC = "wavehold/settings", "controller/fault", "link/delay"
DROPPED_TOPIC, ALTITUDE_TOPIC = "estimator/dropped", "dvl/altitude"
PREVIEW_TOPIC, STICKS_TOPIC, PROGRESS_TOPIC = "preview", "sticks", "progress"
ROUTE_TOPIC, PATH_TOPIC = "route", "path"
DVL_DRIVER_TOPIC = "waterlinked_dvl_driver/odom"
TOPICS = {
    SETTINGS_TOPIC: "std_msgs/msg/String",
    "clock": "rosgraph_msgs/msg/Clock",
    "logged_command": AXIS_COMMAND,
    "replayed_command": AXIS_COMMAND,
    "imu/data": "sensor_msgs/msg/Imu",
    "magnetometer": "sensor_msgs/msg/MagneticField",
    "pressure": "sensor_msgs/msg/FluidPressure",
    "dvl/twist": "geometry_msgs/msg/TwistWithCovarianceStamped",
    ALTITUDE_TOPIC: "sensor_msgs/msg/Range",
    DVL_DRIVER_TOPIC: ODOMETRY,
    "external_pose": "geometry_msgs/msg/PoseWithCovarianceStamped",
    "attitude": "geometry_msgs/msg/QuaternionStamped",
    "battery": "sensor_msgs/msg/BatteryState",
    "autopilot": "wavehold_interfaces/msg/Autopilot",
    DELAY_TOPIC: "std_msgs/msg/Float64",
    "odometry": ODOMETRY,
    "ground_truth": ODOMETRY,
    "setpoint": "geometry_msgs/msg/PoseStamped",
    "cmd_vel": "geometry_msgs/msg/TwistStamped",
    STICKS_TOPIC: "sensor_msgs/msg/Joy",
    ROUTE_TOPIC: "nav_msgs/msg/Path",
    PATH_TOPIC: "nav_msgs/msg/Path",
    PROGRESS_TOPIC: DIAGNOSTIC_STATUS,
    PREVIEW_TOPIC: "trajectory_msgs/msg/MultiDOFJointTrajectory",
    "mpc/command": AXIS_COMMAND,
    "pid/command": AXIS_COMMAND,
    "identify/command": AXIS_COMMAND,
    "anfis/command": AXIS_COMMAND,
    "neuro_sliding/command": AXIS_COMMAND,
    "external/command": AXIS_COMMAND,
    FAULT_TOPIC: KEY_VALUE,
    DROPPED_TOPIC: DIAGNOSTIC_STATUS,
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


def encode_clock(t: float) -> bytes:
    return encode("clock", header_at(t, "").stamp)


def encode_diagnostics(t: float, name: str, level: int, text: str, values: dict[str, Any]) -> bytes:
    pairs = [new_message(KEY_VALUE, key, str(value)) for key, value in values.items()]
    status = new_message(DIAGNOSTIC_STATUS, level, name, text, "wavehold", pairs)
    return encode("diagnostics", header_at(t, ""), [status])
