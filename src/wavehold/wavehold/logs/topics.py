"""The topics that are recognised without a map, ours and mavros', and their fields."""

from collections.abc import Collection
from dataclasses import dataclass

from wavehold.core.errors import WaveholdError
from wavehold.core.state import AXES, PREVIEW_STEPS
from wavehold.logs.log import COLUMNS, Log
from wavehold.logs.mapping import ColumnMap
from wavehold.logs.storage import Topic

# For bags that carry no definitions. Written from the field lists of mavros_msgs.
MAVROS_TYPES = {
    "mavros_msgs/msg/RCOut": "std_msgs/Header header\nuint16[] channels",
    "mavros_msgs/msg/State": "std_msgs/Header header\nbool connected\nbool armed",
}


@dataclass(frozen=True)
class Source:
    """Where one signal comes from. An empty path leaves its column NaN."""

    signal: str
    topic: Topic
    paths: list[str]
    mapped: bool = False  # named in the user's map, whose units and frame then apply


def _xyz(*prefixes: str) -> list[str]:
    return [f"{prefix}.{axis}" for prefix in prefixes for axis in "xyz"]


def _pose(prefix: str) -> dict[str, list[str]]:
    return {
        "position": _xyz(f"{prefix}.position"),
        "attitude": [f"{prefix}.orientation.{part}" for part in "wxyz"],
    }


_ODOMETRY = _pose("pose.pose") | {
    "velocity": _xyz("twist.twist.linear"),
    "rates": _xyz("twist.twist.angular"),
}
_IMU = {
    "imu": _xyz("angular_velocity", "linear_acceleration"),
    "rates": _xyz("angular_velocity"),
    "orientation": [*(f"orientation.{part}" for part in "wxyz"), "orientation_covariance[0]"],
}
_HOLD = [
    "axes_held[2]",  # any hold keeps the depth
    "holds_pose",
    *(path for paths in _pose("pose").values() for path in paths),
    *_xyz("velocity.linear", "velocity.angular"),
]
_PREVIEW = _xyz(
    *(
        f"points[{n}].velocities[0].{part}"
        for n in range(PREVIEW_STEPS)
        for part in ("linear", "angular")
    )
)
# The end of a topic's name, its type, and its signals. The first to give a signal wins.
_KNOWN: list[tuple[str, str, dict[str, list[str]]]] = [
    ("odometry", "Odometry", _ODOMETRY | {"position_variance": ["pose.covariance[0]"]}),
    (
        "autopilot",
        "Autopilot",
        {"simulated": ["simulated"], "pwm": [f"pwm[{n}]" for n in range(8)]},
    ),
    ("command", "AxisCommand", {"command": list(AXES), "solve_ms": ["solve_ms"]}),
    ("status", "Status", {"hold": _HOLD}),
    ("preview", "MultiDOFJointTrajectory", {"preview": _PREVIEW}),
    ("pressure", "FluidPressure", {"pressure": ["fluid_pressure"]}),
    (
        "dvl/twist",
        "TwistWithCovarianceStamped",
        {"dvl": [*_xyz("twist.twist.linear"), *(f"twist.covariance[{n}]" for n in (0, 7, 14))]},
    ),
    (
        "external_pose",
        "PoseWithCovarianceStamped",
        {f"tracked_{signal}": paths for signal, paths in _pose("pose.pose").items()},
    ),
    ("imu/data", "Imu", _IMU),
    ("magnetometer", "MagneticField", {"magnetic": _xyz("magnetic_field")}),
    ("attitude", "QuaternionStamped", {"attitude": [f"quaternion.{part}" for part in "wxyz"]}),
    ("local_position/odom", "Odometry", _ODOMETRY),
    ("local_position/pose", "PoseStamped", _pose("pose")),
    ("local_position/velocity_body", "TwistStamped", {"velocity": _xyz("twist.linear")}),
    ("local_position/velocity_local", "TwistStamped", {"world_velocity": _xyz("twist.linear")}),
    ("local_position/velocity", "TwistStamped", {"world_velocity": _xyz("twist.linear")}),
    ("global_position/global", "NavSatFix", {"location": ["latitude", "longitude"]}),
    ("fix", "NavSatFix", {"fix": ["latitude", "longitude", "altitude", "status.status"]}),
    ("rc/out", "RCOut", {"pwm": [f"channels[{n}]" for n in range(8)]}),
    ("state", "State", {"armed": ["armed"]}),
]
# A signal in the user's map also replaces this one, which gives the same quantity in another form.
_OVERRIDES = {
    "angles": "attitude",
    "world_velocity": "velocity",
    "pwm": "command",
    "location": "fix",
}


def find_topic(
    ending: str, msgtype: str, topics: Collection[Topic], prefix: str, log: Log
) -> Topic | None:
    """The matching topic that is least deeply nested under `prefix`; None if there is a tie."""
    matches = {}
    for topic in topics:
        name = "/" + topic.name.lstrip("/")
        if name.endswith("/forecast/fix"):  # a prediction, not a measurement
            continue
        named = name.startswith(prefix) and name.endswith(f"/{ending}")
        if named and topic.msgtype.endswith(f"/{msgtype}"):
            matches[name] = topic
    depth = min((name.count("/") for name in matches), default=0)
    nearest = [name for name in matches if name.count("/") == depth]
    if len(nearest) > 1:
        log.warn(f"left out {' and '.join(nearest)}: choose one with namespace in a map")
    return matches[nearest[0]] if len(nearest) == 1 else None


def choose_sources(topics: Collection[Topic], column_map: ColumnMap, log: Log) -> list[Source]:
    sources = [
        _mapped_source(signal, topics, column_map, log)
        for signal, names in COLUMNS.items()
        if column_map.columns.keys() & set(names)
    ]
    taken = {source.signal for source in sources}
    taken |= {_OVERRIDES[signal] for signal in taken & _OVERRIDES.keys()}
    namespaces = set[str]()
    for ending, msgtype, signals in _KNOWN:
        if topic := find_topic(ending, msgtype, topics, column_map.topic_prefix, log):
            sources += [
                Source(signal, topic, paths)
                for signal, paths in signals.items()
                if signal not in taken
            ]
            taken |= signals.keys()
            namespaces.add(f"/{topic.name.lstrip('/')}".removesuffix(f"/{ending}") + "/")
    if any(not (a.startswith(b) or b.startswith(a)) for a in namespaces for b in namespaces):
        log.warn(
            f"topics from {' and '.join(sorted(namespaces))} are read as one vehicle; "
            "if they are not, set namespace in a map"
        )
    return sources


def _mapped_source(
    signal: str, topics: Collection[Topic], column_map: ColumnMap, log: Log
) -> Source:
    entries = [column_map.columns.get(name, "").partition(":") for name in COLUMNS[signal]]
    names = {name.strip() for name, _, _ in entries if name}
    for name, colon, _ in entries:
        if name and not colon:
            raise WaveholdError(f"{log.name}: in a map for a bag, write '{name}' as TOPIC:FIELD")
    if len(names) > 1:
        raise WaveholdError(f"{log.name}: {' '.join(COLUMNS[signal])} must come from one topic")
    name = names.pop()
    for topic in topics:
        if topic.name.lstrip("/") == name.lstrip("/"):
            return Source(signal, topic, [path.strip() for _, _, path in entries], mapped=True)
    raise WaveholdError(
        f"{log.name}: no messages on '{name}'; "
        f"found {', '.join(topic.name for topic in topics)[:300]}"
    )
