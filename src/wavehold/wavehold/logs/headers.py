"""The names and units that navigation software gives to the columns of a track."""

import math
import re
from collections.abc import Collection, Sequence
from functools import cache

SECONDS = {"s": 1.0, "ms": 1e-3, "us": 1e-6, "ns": 1e-9}
RADIANS = {"rad": 1.0, "deg": math.pi / 180}
METRES = {"m": 1.0, "ft": 0.3048}
UNITS = {
    "t": SECONDS,
    "lat": RADIANS,
    "lon": RADIANS,
    "depth": METRES,
    "altitude": METRES,
    "roll": RADIANS,
    "pitch": RADIANS,
    "yaw": RADIANS,
}
_NAMES = {name: name for name in UNITS} | {
    "time": "t",
    "timestamp": "t",
    "datetime": "t",
    "time unix": "t",
    "unix time": "t",
    "time utc": "t",
    "latitude": "lat",
    "longitude": "lon",
    "long": "lon",
    "lng": "lon",
    "alt": "altitude",
    "heading": "yaw",
}
_SPELLINGS = {unit: unit for units in UNITS.values() for unit in units} | {
    "sec": "s",
    "seconds": "s",
    "radians": "rad",
    "degrees": "deg",
    "°": "deg",
    "metres": "m",
    "meters": "m",
    "feet": "ft",
}


@cache
def meaning(header: str) -> tuple[str | None, str | None]:
    """Our name and the unit that a header states: 'Latitude [rad]' gives 'lat' and 'rad'."""
    words = re.findall(r"°|[^\W_]+", header.casefold())
    unit = None
    while len(words) > 1 and words[-1] in _SPELLINGS:
        unit = _SPELLINGS[words.pop()]
    name = _NAMES.get(" ".join(words))
    return (name, unit) if name is None or unit is None or unit in UNITS[name] else (None, None)


def track_names(header: Sequence[str], mapped: Collection[str]) -> dict[str, int]:
    """The place of each column that is known by another name, in a file that is a track."""
    places: dict[str, int] = {}
    for place, cell in enumerate(header):
        if (name := meaning(cell)[0]) and name not in mapped:
            places.setdefault(name, place)
    return places if {"lat", "lon"} <= {*places, *mapped} else {}
