"""A CSV of motion and commands, ours or anyone's, in the library's units and frames."""

import hashlib
from pathlib import Path
from typing import Annotated, Literal

import numpy as np
from pydantic import Field, field_validator

from wavehold.errors import WaveholdError
from wavehold.frames import flip_attitude, flip_body, from_euler
from wavehold.logs.table import Table, read_table
from wavehold.settings import Number, Positive, Settings, find, read_yaml, setting, validate
from wavehold.state import (
    ATTITUDE_COLUMNS,
    COMMAND_COLUMNS,
    PWM_COLUMNS,
    VELOCITY_COLUMNS,
    Array,
    MotionLog,
)
from wavehold.vehicle.mixer import NEUTRAL_PWM

QUATERNION_COLUMNS = ("qw", "qx", "qy", "qz")
COLUMNS = (
    "t",
    *VELOCITY_COLUMNS,
    *COMMAND_COLUMNS,
    *PWM_COLUMNS,
    *ATTITUDE_COLUMNS,
    *QUATERNION_COLUMNS,
)
SECONDS = {"s": 1.0, "ms": 1e-3, "us": 1e-6, "ns": 1e-9}
# Beyond these, a column is in other units than the map says.
MAX_SPEED, MAX_RATE, MAX_ANGLE, MAX_PWM_OFFSET = 10.0, 15.0, 2 * np.pi + 0.01, 700


class ColumnMap(Settings):
    columns: dict[str, str] = setting("Our name for a column, then the file's.", default={})
    rate: Number | None = setting(
        "Rows a second, for a file with no time.", "Hz", gt=0, default=None
    )
    time_unit: Literal["s", "ms", "us", "ns"] = setting("Unit of the time column.", default="s")
    angle_unit: Literal["rad", "deg"] = setting("Unit of angles and their rates.", default="rad")
    frame: Literal["frd", "flu"] = setting(
        "Body axes of velocity, attitude and commands: forward-right-down or forward-left-up.",
        default="frd",
    )
    command_scale: Positive = setting("The value of a full axis command.", default=1.0)
    reversed_motors: list[Annotated[int, Field(ge=1, le=8)]] = setting(
        "Motors whose PWM is logged reversed (MOT_n_DIRECTION is -1).", default=[]
    )

    @field_validator("columns")
    @classmethod
    def _ours(cls, columns: dict[str, str]) -> dict[str, str]:
        for name in columns.keys() - set(COLUMNS):
            raise ValueError(f"'{name}' is not one of our columns: {' '.join(COLUMNS)}")
        return columns

    def theirs(self, names: tuple[str, ...]) -> list[str]:
        return [self.columns.get(name, name) for name in names]


def load_map(name: str | Path | None) -> ColumnMap:
    if name is None:
        return ColumnMap()
    path = find("maps", name)
    return validate(ColumnMap, read_yaml(path), path)


def _group(table: Table, names: list[str]) -> Array | None:
    if all(name in table.columns for name in names):
        return np.column_stack([table[name] for name in names])
    return None


def _require_within(table: Table, names: list[str], values: Array, limit: float, fix: str) -> None:
    for row, column in np.argwhere(np.isfinite(values) & (np.abs(values) > limit)):
        raise WaveholdError(
            f"{table.path}, line {table.lines[row]}: {table[names[column]][row]:g} in column "
            f"'{names[column]}' is out of range; {fix}"
        )


def _row_numbers(table: Table) -> Array:
    """An empty row is a missing sample, unless the file has one after every row."""
    spacing = np.diff(table.lines).min(initial=2)
    return np.asarray((table.lines - table.lines[0]) / spacing)


def _flip(values: Array) -> Array:
    return np.column_stack([*flip_body(values.T[:3]), *flip_body(values.T[3:])])


def read_motion(path: Path, column_map: ColumnMap | None = None) -> MotionLog:
    layout = column_map or ColumnMap()
    needed = VELOCITY_COLUMNS if layout.rate else ("t", *VELOCITY_COLUMNS)
    required = list(dict.fromkeys([*layout.theirs(needed), *layout.columns.values()]))
    table = read_table(
        path, required, [name for name in layout.theirs(COLUMNS[1:]) if name not in required]
    )
    t: Array
    if layout.rate:
        t = _row_numbers(table) / layout.rate
    else:
        table.require_rising(required[0])
        t = table[required[0]] * SECONDS[layout.time_unit]

    names = layout.theirs(VELOCITY_COLUMNS)
    radians = np.pi / 180 if layout.angle_unit == "deg" else 1.0
    velocity: Array = np.column_stack([table[name] for name in names])
    velocity[:, 3:] *= radians
    _require_within(table, names[:3], velocity[:, :3], MAX_SPEED, "speeds are in m/s")
    _require_within(
        table, names[3:], velocity[:, 3:], MAX_RATE, "for degrees, set angle_unit in a map"
    )
    attitude = _attitude(table, layout, radians)
    command, pwm = _drive(table, layout)
    if layout.frame == "flu":
        velocity = _flip(velocity)
        command = None if command is None else _flip(command)
        attitude = None if attitude is None else np.column_stack(flip_attitude(attitude.T))
    with path.open("rb") as file:
        digest = hashlib.file_digest(file, "sha256").hexdigest()
    return MotionLog(path.name, t, velocity, attitude, command, pwm, digest)


def _attitude(table: Table, layout: ColumnMap, radians: float) -> Array | None:
    if (quaternion := _group(table, layout.theirs(QUATERNION_COLUMNS))) is not None:
        return quaternion
    names = layout.theirs(ATTITUDE_COLUMNS)
    if (angles := _group(table, names)) is None:
        return None
    angles *= radians
    _require_within(table, names, angles[:, :2], MAX_ANGLE, "for degrees, set angle_unit in a map")
    return np.column_stack(from_euler(*angles.T))


def _drive(table: Table, layout: ColumnMap) -> tuple[Array | None, Array | None]:
    """The commands where the file has them, since a controller knows those; else the PWM."""
    commands, motors = layout.theirs(COMMAND_COLUMNS), layout.theirs(PWM_COLUMNS)
    if (command := _group(table, commands)) is not None:
        command = command / layout.command_scale
        _require_within(
            table, commands, command, 1.001, "commands lie in [-1, 1]; set command_scale in a map"
        )
        return command, None
    if (pwm := _group(table, motors)) is None:
        absent = [
            [name for name in group if name not in table.columns] for group in (commands, motors)
        ]
        nearest = min(absent, key=len)
        raise WaveholdError(
            f"{table.path}: no column {', '.join(map(repr, nearest))}; a log needs "
            "cmd_surge to cmd_yaw, or pwm1 to pwm8"
        )
    # An output that is switched off logs 0, which leaves a gap.
    pwm = np.where(pwm == 0, np.nan, pwm - NEUTRAL_PWM)
    _require_within(table, motors, pwm, MAX_PWM_OFFSET, "PWM is in microseconds, neutral at 1500")
    pwm[:, [motor - 1 for motor in set(layout.reversed_motors)]] *= -1
    return None, pwm
