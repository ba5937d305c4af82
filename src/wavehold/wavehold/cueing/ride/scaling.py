"""How a value in our units becomes a number in a packet, and back."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

from pydantic import model_validator

from wavehold.core.errors import WaveholdError, errors_in
from wavehold.core.settings import Number, Settings, setting, validate
from wavehold.core.state import ATTITUDE_COLUMNS, GRAVITY, POSITION_COLUMNS

FOOT = 0.3048
POSE = (*POSITION_COLUMNS, *ATTITUDE_COLUMNS)
LEGS = tuple(f"leg{leg}" for leg in range(1, 7))
ACCELERATION, RATES = ("ax", "ay", "az"), ("p", "q", "r")
_LENGTHS = {"m": 1.0, "cm": 0.01, "mm": 0.001, "in": FOOT / 12}
# Each group's values, and the size of each unit that they may have. The first is the default.
GROUPS: dict[str, tuple[tuple[str, ...], dict[str, float]]] = {
    "position": (POSE[:3], _LENGTHS),
    "angles": (POSE[3:], {"rad": 1.0, "deg": math.pi / 180}),
    "legs": (LEGS, _LENGTHS),
    "acceleration": (ACCELERATION, {"m/s2": 1.0, "g": GRAVITY, "ft/s2": FOOT}),
    "rates": (RATES, {"rad/s": 1.0, "deg/s": math.pi / 180}),
}
Stated = dict[str, dict[str, Any] | None]  # by the name of a value or of a group
Span = tuple[float, float]


class Scaling(Settings):
    unit: str | None = setting("Of the value; SI by default.", default=None)
    scale: Number = setting("The packet holds scale times the value, plus offset.", default=1.0)
    offset: Number = setting("See scale.", default=0.0)
    range: tuple[Number, Number] | None = setting(
        "In place of those three: what the packet holds at each end of the platform's travel.",
        default=None,
    )
    limits: tuple[Number, Number] | None = setting(
        "The least and most that the packet may hold.", default=None
    )

    @model_validator(mode="after")
    def _one_way(self) -> Self:
        if self.range and self.model_fields_set & {"unit", "scale", "offset"}:
            raise ValueError("range sets the scale and offset; state it or them, and no unit")
        if abs(self.range[1] - self.range[0] if self.range else self.scale) < 1e-12:
            raise ValueError("it would give the same number for every value")
        return self


@dataclass(frozen=True)
class Conversion:
    gain: float
    offset: float
    limits: Span | None

    def to_packet(self, value: float) -> float:
        return self.gain * value + self.offset

    def from_packet(self, number: float) -> float:
        return (number - self.offset) / self.gain


def _conversion(scaling: Scaling, units: Mapping[str, float], travel: Span | None) -> Conversion:
    if travel is None and (scaling.range or scaling.limits):
        raise WaveholdError("range and limits are for a platform's values; use scale and offset")
    if travel and scaling.range:
        gain = (scaling.range[1] - scaling.range[0]) / (travel[1] - travel[0])
        return Conversion(gain, scaling.range[0] - gain * travel[0], scaling.limits)
    unit = (scaling.unit or next(iter(units))).lower().replace("²", "2").replace("^", "")
    if unit not in units:
        raise WaveholdError(f"its unit should be one of: {', '.join(units)}")
    return Conversion(scaling.scale / units[unit], scaling.offset, scaling.limits)


def conversions(stated: Stated, travel: Mapping[str, Span | None]) -> dict[str, Conversion]:
    """For each name in `travel`. What is stated for a value adds to what its group states."""
    groups = {name: group for group, (names, _) in GROUPS.items() for name in names}
    known = dict.fromkeys([*(groups[name] for name in travel), *travel])
    if unknown := stated.keys() - known.keys():
        raise WaveholdError(f"values: '{min(unknown)[:20]}' is not one of: {' '.join(known)}")
    found = {}
    for name, span in travel.items():
        entry = (stated.get(groups[name]) or {}) | (stated.get(name) or {})
        where = f"values.{name if name in stated else groups[name]}"
        scaling = validate(Scaling, entry, where)
        with errors_in(where):
            found[name] = _conversion(scaling, GROUPS[groups[name]][1], span)
    return found
