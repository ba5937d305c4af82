"""The map for someone else's columns or topics, and the conversions that it asks for."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import Field, field_validator, model_validator

from wavehold.core.errors import WaveholdError
from wavehold.core.frames import flip_attitude, flip_body, flip_world, wrap
from wavehold.core.settings import (
    Number,
    Positive,
    Settings,
    Whole,
    find,
    read_yaml,
    setting,
    validate,
)
from wavehold.core.state import Array
from wavehold.logs.checks.finding import in_a_map
from wavehold.logs.checks.limits import TURN, within_limits
from wavehold.logs.headers import OUR_NAMES, parse_header
from wavehold.logs.log import COLUMNS, Origin
from wavehold.logs.units import is_packed, size_of, unpacked

# The setting that gives a column's unit where nothing else does, and what that unit is per.
_UNIT_SETTINGS = {
    "t": ("time_unit", ""),
    **dict.fromkeys(COLUMNS["location"], ("location_unit", "")),
    **dict.fromkeys(COLUMNS["angles"], ("angle_unit", "")),
    **dict.fromkeys(COLUMNS["rates"], ("angle_unit", "/s")),
}


class ColumnMap(Settings):
    columns: dict[str, str] = setting(
        "Our name for a column, then the file's; in a bag, TOPIC:FIELD.", default={}
    )
    rate: Number | None = setting(
        "Rows a second, for a CSV with no time.", "Hz", gt=0, default=None
    )
    time_unit: Literal["s", "ms", "us", "ns", "min", "h", "days"] = setting(
        "Unit of the time column. For a time such as 22:13, that of its last field.", default="s"
    )
    angle_unit: Literal["rad", "deg"] = setting("Unit of angles and their rates.", default="rad")
    location_unit: Literal["deg", "rad"] = setting("Unit of lat and lon.", default="deg")
    units: dict[str, str] = setting(
        "The unit of any of our columns, such as mm/s. It overrides the file's own.", default={}
    )
    frame: Literal["frd", "flu"] = setting(
        "Forward-right-down with north-east-down, or forward-left-up with east-north-up.",
        default="frd",
    )
    gravity: bool = setting(
        "Whether ax ay az are an accelerometer's readings, which include gravity.", default=False
    )
    command_scale: Positive = setting("The value of a full axis command.", default=1.0)
    command_lag: Number = setting(
        "How much later than the motion the commands were stamped.", "s", ge=-1, le=1, default=0.0
    )
    scale: dict[str, Number] = setting(
        "A factor for any of our columns, such as -1 to turn its sign.", default={}
    )
    reversed_motors: list[Annotated[Whole, Field(ge=1, le=8)]] | None = setting(
        "Motors whose MOT_n_DIRECTION is -1; null takes the log's own.", default=None
    )
    namespace: str = setting(
        "Which vehicle to read from a log of several: its namespace, body, track or talker.",
        default="",
    )
    ignore: list[str] = setting("Our columns that are not to be read from a table.", default=[])
    trust: list[str] = setting("Our columns that are read whatever the checks find.", default=[])

    @field_validator("columns", "scale", "units", "ignore", "trust")
    @classmethod
    def _known_columns(cls, columns: Any) -> Any:
        if unknown := set(columns) - set(OUR_NAMES):
            raise ValueError(f"'{min(unknown)}' is not one of our columns: {' '.join(OUR_NAMES)}")
        return columns

    @field_validator("units")
    @classmethod
    def _known_units(cls, units: dict[str, str]) -> dict[str, str]:
        for column, unit in units.items():
            if size_of(unit, column) is None:
                raise ValueError(f"'{unit[:40]}' is no known unit of {column}; give it a scale")
        return units

    @model_validator(mode="after")
    def _one_clock(self) -> Self:
        if self.rate and "t" in self.columns:
            raise ValueError("give either rate or a column for t, not both")
        return self

    @model_validator(mode="after")
    def _not_swapped(self) -> Self:
        for ours, other in (("lat", "lon"), ("lon", "lat")):
            theirs = self.columns.get(ours, "")
            if theirs.lower() != other and parse_header(theirs.rpartition(":")[2])[0] == other:
                raise ValueError(f"{ours} is given the column '{theirs}'; swap lat and lon")
        return self

    @property
    def topic_prefix(self) -> str:
        """The namespace, between slashes."""
        return f"/{self.namespace.strip('/')}/".replace("//", "/")

    def with_defaults(self, settings: Mapping[str, Any]) -> Self:
        """With what a format implies, wherever this map is silent."""
        silent = settings.keys() - self.model_fields_set
        return self.model_copy(update={name: settings[name] for name in silent}) if silent else self

    def _scales(self, column: str) -> bool:
        """Whether the column's scale converts its unit, and does not only set its sign."""
        return abs(self.scale.get(column, 1.0)) != 1

    def factor(self, column: str, stated: str = "") -> float:
        """The factor to our unit. The file's `stated` unit yields to `units` and to a scale."""
        unit = self.units.get(column) or ("" if self._scales(column) else stated)
        if not unit and column in _UNIT_SETTINGS:
            name, per = _UNIT_SETTINGS[column]
            unit = getattr(self, name) + per
        size = size_of(unit, column) if unit else None
        if size is None:
            size = 1 / self.command_scale if column in COLUMNS["command"] else 1.0
        return self.scale.get(column, 1.0) * size

    def states_unit(self, column: str, stated: str) -> bool:
        setting_name, _ = _UNIT_SETTINGS.get(column, ("", ""))
        in_map = (
            column in self.units or column in self.scale or setting_name in self.model_fields_set
        )
        return bool(stated) or in_map

    def origin(self, column: str, label: str, stated: str = "") -> Origin:
        signed = column == "z" and "frame" in self.model_fields_set
        stated_unit = self.states_unit(column, stated)
        scale = self.scale.get(column, 1.0)
        return Origin(label, stated_unit, signed, scale, self.frame, self.gravity)


def choose_one(names: Sequence[str], what: str, column_map: ColumnMap, path: Path) -> str:
    """The only one, or the one that the map's namespace names."""
    wanted = column_map.namespace.casefold()
    matching = {name for name in names if wanted in ("", name.casefold())}
    if len(matching) != 1:
        raise WaveholdError(
            f"{path}: its {what} are {', '.join(names)[:300]}; to choose one, "
            + in_a_map({"namespace": names[0]})
        )
    return matching.pop()


def load_map(name: str | Path | None) -> ColumnMap:
    if name is None:
        return ColumnMap()
    path = find("maps", name)
    return validate(ColumnMap, read_yaml(path), path)


def _from_east(yaw: Array) -> Array:
    """A yaw of more than a turn is not wrapped, so that the checks can still see degrees."""
    return np.pi / 2 - yaw if (np.abs(yaw) > TURN).any() else np.asarray(wrap(np.pi / 2 - yaw))


def from_rep103(signal: str, values: Array) -> Array:
    """Turn a signal's columns from forward-left-up and east-north-up into our frames."""
    columns, signal = values.T, signal.removeprefix("tracked_")
    if signal in ("position", "world_velocity"):
        return np.column_stack(flip_world(columns))
    if signal in ("velocity", "rates", "acceleration", "magnetic"):
        return np.column_stack(flip_body(columns))
    if signal in ("command", "twist", "imu"):
        return np.column_stack([*flip_body(columns[:3]), *flip_body(columns[3:])])
    if signal == "dvl":
        return np.column_stack([*flip_body(columns[:3]), *columns[3:]])
    if signal == "attitude":
        return np.column_stack(flip_attitude(columns))
    if signal == "angles":
        return np.column_stack([columns[0], -columns[1], _from_east(columns[2])])
    return values


def to_our_units(
    signal: str,
    raw: Array,
    column_map: ColumnMap,
    describe_cell: Callable[[int, int], str],
    units: Mapping[str, str],
) -> Array:
    """Apply the map to one signal. `describe_cell` takes a row and column, for an error message."""
    stated = [units.get(name, "") for name in COLUMNS[signal]]
    factors = [*map(column_map.factor, COLUMNS[signal], stated)]
    values = raw if set(factors) == {1} else raw * factors
    if signal == "location":
        packed = [*map(is_packed, map(column_map.units.get, COLUMNS[signal], stated))]
        values = np.where(packed, unpacked(values), values) if any(packed) else values
    values = within_limits(signal, values, any(stated), describe_cell)
    return from_rep103(signal, values) if column_map.frame == "flu" else values
