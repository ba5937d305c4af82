"""ROS messages as `rostopic echo -p` and PlotJuggler export them, each known by its fields."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from wavehold.logs.layout import Column, Layout

# Topics that hold what was wanted or predicted, not what happened.
_NOT_MEASURED = re.compile(r"cmd|command|setpoint|target|goal|desired|reference|forecast|rc/in")


class _Fields(NamedTuple):
    ours: str
    parent: str  # a pattern for the path between the topic and the fields
    fields: str
    unit: str = ""
    topic: str = ""  # a pattern that the topic's name must hold
    signs: tuple[float, ...] = ()


_POSE = r"(pose/)+|transform/|"
_ROTATION = rf"({_POSE})(orientation|rotation|quaternion)/"
_WORLD_TOPIC = r"local_position/velocity(_local)?$"
# The first to give a column wins.
_KNOWN = (
    _Fields("x y z", rf"({_POSE})(position|translation)/", "x y z", "m"),
    _Fields("qw qx qy qz", _ROTATION, "w x y z"),
    _Fields("roll pitch yaw", _ROTATION, "roll pitch yaw"),
    _Fields("roll pitch yaw", _ROTATION, "roll_deg pitch_deg yaw_deg", "deg"),
    _Fields("u v w", "twist/twist/linear/", "x y z", "m/s"),
    _Fields("u v w", "twist/linear/", "x y z", "m/s", rf"^(?!.*{_WORLD_TOPIC})"),
    _Fields("vn ve vd", "twist/linear/", "x y z", "m/s", _WORLD_TOPIC),
    _Fields("p q r", "twist/twist/angular/", "x y z", "rad/s"),
    _Fields("p q r", "angular_velocity/", "x y z", "rad/s"),
    _Fields("p q r", "twist/angular/", "x y z", "rad/s", rf"^(?!.*{_WORLD_TOPIC})"),
    _Fields("ax ay az", "linear_acceleration/", "x y z", "m/s^2"),
    _Fields("lat lon", "", "latitude longitude", "deg"),
    _Fields("depth", "", "depth"),
    _Fields("armed", "", "armed"),
    _Fields(" ".join(f"pwm{n}" for n in range(1, 9)), "(channels|pwm)/", "0 1 2 3 4 5 6 7", "us"),
)
# The drivers of Water Linked's DVLs keep its forward-right-down axes.
_DVL = _Fields("u v w", "velocity/", "x y z", "m/s", signs=(1, -1, -1))


def _path(key: str) -> str:
    """'field.channels0' and '/rc/out/channels[0]' both end in '/channels/0'."""
    key = re.sub(r"^field(?=\.)", "", key).replace(".", "/")
    return re.sub(r"(channels|pwm)[\[/]?(\d+)\]?$", r"\1/\2", key)


def _topics(paths: Sequence[str], known: _Fields) -> dict[str, dict[str, Column]]:
    """The topics that have any of these fields, with their columns."""
    fields, ours = known.fields.split(), known.ours.split()
    pattern = re.compile(rf"(?P<topic>.*?)/(?:{known.parent})(?P<field>{'|'.join(fields)})")
    topics: dict[str, dict[str, Column]] = {}
    for at, path in enumerate(paths):
        match = pattern.fullmatch(path)
        if match and re.search(known.topic, topic := match["topic"]):
            place = fields.index(match["field"])
            sign = known.signs[place] if known.signs else 1.0
            topics.setdefault(topic, {})[ours[place]] = Column(at, known.unit, sign)
    return topics


def ros_layout(keys: Sequence[str], prefix: str) -> Layout | None:
    clock = next((key for key in ("%time", "__time") if key in keys), None)
    if clock is None:
        return None
    rostopic, paths = clock == "%time", [*map(_path, keys)]
    layout = Layout(
        "rostopic CSV" if rostopic else "PlotJuggler CSV",
        {"t": Column(keys.index(clock), "ns" if rostopic else "s")},
        {"frame": "flu", "gravity": True},
        shared_stamps=True,
    )
    columns, prefix = layout.columns, prefix.lower()
    chosen = [
        path if f"/{path.lstrip('/')}".startswith(prefix) and not _NOT_MEASURED.search(path) else ""
        for path in paths
    ]
    is_dvl = any(path.endswith("/velocity_valid") for path in chosen)
    for known in (*_KNOWN, _DVL) if is_dvl else _KNOWN:
        topics = _topics(chosen, known)
        if not topics or columns.keys() & set(known.ours.split()):
            continue
        # The topic with the most fields, and of those the least deeply nested.
        topic, *others = sorted(topics, key=lambda each: (-len(topics[each]), each.count("/")))
        columns |= topics[topic]
        if others:
            layout.warnings.append(
                f"{known.ours} come from {topic}, not {' or '.join(others)}; "
                "choose with namespace in a map"
            )
        for name, field in (("altitude", "altitude"), ("fix", "status/status")):
            if known.ours == "lat lon" and f"{topic}/{field}" in paths:
                columns[name] = Column(paths.index(f"{topic}/{field}"))
        if "u" in topics[topic] and f"{topic}/velocity_valid" in paths:
            columns["valid"] = Column(paths.index(f"{topic}/velocity_valid"))
    if {"qw", "qx", "qy", "qz"} <= columns.keys():  # PlotJuggler derives its angles from these
        for name in ("roll", "pitch", "yaw"):
            columns.pop(name, None)
    if rostopic and "/twist/linear/x" in paths:
        layout.warnings.append("the file names no topic, so its twist is taken in the body frame")
    if rostopic and "/header/stamp" in paths:
        columns["stamp"] = Column(paths.index("/header/stamp"))
    # With no field of a message, it is some other table that PlotJuggler has saved.
    return layout if columns.keys() - {"t", "stamp"} or rostopic else None
