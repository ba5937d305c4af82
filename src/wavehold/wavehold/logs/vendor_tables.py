"""The tables that ground stations, sensors and buoys export, each known by its header."""

import re
from collections.abc import Mapping, Sequence

from wavehold.logs.headers import CALENDAR, column_key, parse_header
from wavehold.logs.layout import Column, Layout
from wavehold.logs.mapping import ColumnMap
from wavehold.logs.ros_tables import ros_layout

SPOTTER = "Sofar Spotter CSV"
# Our column, then its unit and the names that it may have, best first.
Fields = Mapping[str, tuple[str, str]]


def _squeezed(label: str) -> str:
    """'rollRate', 'Roll Rate' and 'roll_rate' differ only in what this removes."""
    return re.sub(r"[\s_.()\[\]-]", "", label.lower())


def _each(ours: str, unit: str, theirs: str) -> Fields:
    pairs = zip(ours.split(), theirs.split(), strict=True)
    return {name: (unit, label) for name, label in pairs}


def _found(keys: Sequence[str], fields: Fields) -> dict[str, Column]:
    columns = {}
    for name, (unit, labels) in fields.items():
        if label := next((each for each in _squeezed(labels).split("|") if each in keys), None):
            columns[name] = Column(keys.index(label), unit)
    return columns


_QGC = {
    "t": ("", "Timestamp"),
    **_each("roll pitch yaw", "deg", "roll pitch heading"),
    **_each("p q r", "deg/s", "rollRate pitchRate yawRate"),
    **_each("lat lon", "deg", "gps.lat gps.lon"),
    # These are in the units that the application was set to show.
    **_each("x y z", "", "localPosition.x localPosition.y localPosition.z"),
    **_each("vn ve vd", "", "localPosition.vx localPosition.vy localPosition.vz"),
    **_each("height water_temperature", "", "altitudeRelative temperature.temperature2"),
}


_ONLY_IN_QGC = {"gpslat", "altituderelative", "altitudeamsl"}


def _qgroundcontrol(keys: Sequence[str]) -> Layout | None:
    if "timestamp" in keys and _ONLY_IN_QGC & set(keys):
        return Layout("QGroundControl CSV", _found(keys, _QGC), {"frame": "frd"})
    return None


def _mavlink(message: str, ours: str, unit: str, fields: str) -> Fields:
    """Cockpit may leave out the message's name, where no other has that field."""
    return _each(ours, unit, " ".join(f"{message}/{field}|{field}" for field in fields.split()))


_COCKPIT = {
    **_mavlink("ATTITUDE", "roll pitch yaw", "rad", "roll pitch yaw"),
    **_mavlink("ATTITUDE", "p q r", "rad/s", "rollspeed pitchspeed yawspeed"),
    **_each("x y z", "m", "LOCAL_POSITION_NED/x LOCAL_POSITION_NED/y LOCAL_POSITION_NED/z"),
    "lat": ("degE7", "GLOBAL_POSITION_INT/lat|AHRS2/lat|GPS_RAW_INT/lat|lat"),
    "lon": ("degE7", "GLOBAL_POSITION_INT/lon|AHRS2/lng|GPS_RAW_INT/lon|lon|lng"),
    **_mavlink(
        "SERVO_OUTPUT_RAW",
        " ".join(f"pwm{n}" for n in range(1, 9)),
        "us",
        " ".join(f"servo{n}_raw" for n in range(1, 9)),
    ),
}
# Other sources for what the above lacks, best first.
_COCKPIT_OTHERS = (
    _each("vn ve vd", "m/s", " ".join(f"LOCAL_POSITION_NED/v{axis}" for axis in "xyz")),
    _each("vn ve vd", "cm/s", " ".join(f"GLOBAL_POSITION_INT/v{axis}" for axis in "xyz")),
    _mavlink("GLOBAL_POSITION_INT", "height", "mm", "relative_alt"),
    {"height": ("m", "AHRS2/altitude|VFR_HUD/alt"), "yaw": ("deg", "VFR_HUD/heading")},
    {"height": ("mm", "GLOBAL_POSITION_INT/alt")},
    _each("roll pitch yaw", "rad", "AHRS2/roll AHRS2/pitch AHRS2/yaw"),
    _each("yaw lat lon", "deg", "heading latitude longitude"),
    {"depth": ("", "depth")},
    # A spreadsheet rounds the epoch, but keeps the timestamp as text.
    {"t": ("", "timestamp")},
    {"t": ("ms", "epoch")},
)


def _cockpit(keys: Sequence[str]) -> Layout | None:
    if list(keys[:2]) != ["epoch", "timestamp"] and not any("mavlink/" in key for key in keys):
        return None
    keys = [re.sub(r"^/?mavlink/\d+/\d+/", "", key) for key in keys]
    columns: dict[str, Column] = {}
    for fields in (_COCKPIT, *_COCKPIT_OTHERS):
        columns = _found(keys, fields) | columns
    if "t" not in columns:
        return None
    layout = Layout("Cockpit CSV", columns, {"frame": "frd"}, shared_stamps=True)
    if unclear := [key for key in keys if key in ("x", "y", "z", "vx", "vy", "vz", "alt")]:
        layout.warnings.append(
            f"{' '.join(unclear)} could be fields of several messages, and are left out; "
            "export with the variables' full IDs"
        )
    return layout


def _water_linked(keys: Sequence[str]) -> Layout | None:
    """Its `time` is not a clock, but the milliseconds since the report before."""
    fields: Fields
    if {"vx", "fom", "velocityvalid"} <= set(keys):
        fields = {**_each("u v w", "m/s", "vx vy vz"), "valid": ("", "velocity_valid")}
        stamped = "timeofvalidity" in keys
        clock = {"t": ("us", "time_of_validity")} if stamped else {"interval": ("ms", "time")}
    elif {"ts", "x", "std"} <= set(keys):
        fields = {
            **_each("x y z", "m", "x y z"),
            **_each("roll pitch yaw", "deg", "roll pitch yaw"),
        }
        clock = {"t": ("s", "ts")}
    else:
        return None
    return Layout("Water Linked CSV", _found(keys, {**clock, **fields}), {"frame": "frd"})


def _spotter_card(keys: Sequence[str]) -> Layout | None:
    if not {"gpsepochtime", "outzmm"} <= set(keys):
        return None
    fields = _each("x y z elevation", "mm", "outx(mm) outy(mm) outz(mm) outz(mm)")
    return Layout(SPOTTER, _found(keys, {"t": ("s", "gps_epoch_time"), **fields}), {"frame": "flu"})


def _spotter_parsed(header: Sequence[str]) -> Layout | None:
    """The displacements that Sofar's parser makes of those on the card."""
    parsed = [*map(parse_header, header)]
    if {name for name, _ in parsed} - {None} != {*CALENDAR, "x", "y", "z"}:
        return None
    columns = {name: Column(at, unit) for at, (name, unit) in enumerate(parsed) if name}
    return Layout(SPOTTER, columns | {"elevation": columns["z"]}, {"frame": "flu"})


def export_layout(header: Sequence[str], column_map: ColumnMap) -> Layout | None:
    """A map that gives the time takes the table as a plain one."""
    if "t" in column_map.columns or (column_map.rate and column_map.columns) or len(header) < 2:
        return None
    keys = [*map(column_key, header)]
    squeezed = [*map(_squeezed, keys)]
    layouts = (each(squeezed) for each in (_qgroundcontrol, _cockpit, _water_linked, _spotter_card))
    found = next(filter(None, layouts), None)
    return found or _spotter_parsed(keys) or ros_layout(keys, column_map.topic_prefix)
