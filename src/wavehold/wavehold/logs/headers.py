"""The names that people and their software give to columns, and the units that they add."""

import re
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path

from wavehold.core.errors import WaveholdError
from wavehold.logs.log import COLUMNS
from wavehold.logs.units import size_of

OUR_NAMES = ("t", *(name for group in COLUMNS.values() for name in group), "elevation")
# Together these give the time, in a table with no t.
CALENDAR = ("year", "month", "day", "hour", "minute", "second", "millisecond")
_ALIASES = {
    "t": "time, timestamp, time stamp, datetime, date time, time unix, unix time, time utc, utc, "
    "epoch, epoch time, gps epoch time, elapsed time, millis",
    "lat": "latitude",
    "lon": "longitude, long, lng",
    "yaw": "heading",
    "altitude": "altitude, alt",
    "elevation": "surface elevation, wave elevation, eta, heave, up",
    "minute": "min",
    "second": "sec",
    "millisecond": "msec, milisec, millisec",
}
_NAMES = {name.replace("_", " "): name for name in (*OUR_NAMES, *CALENDAR)} | {
    alias: name for name, aliases in _ALIASES.items() for alias in aliases.split(", ")
}
_BRACKETED = re.compile(r"(.+?)\s*[(\[{\uff08](?!\d+[)\]}])(.*)[)\]}\uff09]")
_SI_SUFFIX = re.compile(r"\s*[(\[](s|m|m/s|rad|rad/s|us|μs|-)[)\]]$")
_HUMP = re.compile(r"(?<=[a-z]{2})(?=[A-Z])")  # as in rollDeg
_WORD_END = re.compile(r"[\s_/,]+|(?=°)")
# In brackets after a time, these say how it is written, and are not its unit.
_TIME_FORMAT = re.compile(r"utc|gmt|local|unix|posix|epoch|iso.*|.*(yy|:mm:|since 1970).*", re.I)


@lru_cache(4096)
def column_key(name: str) -> str:
    """What two spellings of one column share."""
    return _SI_SUFFIX.sub("", name.strip().lstrip("#").strip().casefold()).replace(" ", "_")


def indices_of(name: str, header: Sequence[str]) -> list[int]:
    """The columns of that name or, failing those, of that name and a unit in brackets."""
    key, keys = column_key(name), [*map(column_key, header)]
    if key not in keys:
        keys = [column_key(_without_brackets(cell)[0]) for cell in header]
    return [index for index, each in enumerate(keys) if each == key]


def index_of(name: str, header: Sequence[str], path: Path) -> int:
    first, *others = indices_of(name, header)
    if others:
        raise WaveholdError(f"{path}: more than one column is called '{name}'")
    return first


def _without_brackets(label: str) -> tuple[str, str]:
    match = _BRACKETED.fullmatch(label := label.strip())
    return (match[1], match[2].strip()) if match else (label, "")


def _readings(label: str) -> list[tuple[str, str]]:
    """Each way to part a label into a name and an unbracketed unit, longest unit first."""
    return [(label[: end.start()], label[end.end() :]) for end in _WORD_END.finditer(label, 1)]


def is_plain(unit: str, column: str) -> bool:
    """Whether the text in a unit's place states no unit."""
    return unit in ("", "-") or (column == "t" and bool(_TIME_FORMAT.fullmatch(unit)))


def unit_in(label: str, column: str) -> str:
    """The unit that a label ends in. One in brackets is given even if it is not known."""
    label, unit = _without_brackets(label)
    if is_plain(unit, column):
        return next((unit for _, unit in _readings(label) if size_of(unit, column)), "")
    return unit


def _name(text: str) -> str | None:
    return _NAMES.get(" ".join(re.findall(r"[^\W_]+", text.casefold())))


@lru_cache(4096)
def parse_header(label: str) -> tuple[str | None, str]:
    """Our name and the unit that a header states: 'Latitude [rad]' gives 'lat' and 'rad'."""
    stem, unit = _without_brackets(label)
    name = _name(stem)
    if name is None:
        for start, ending in _readings(stem):
            if (found := _name(start)) and (size_of(ending, found) or is_arc(found, ending)):
                return found, ending if is_plain(unit, found) else unit
        spaced = _HUMP.sub(" ", stem)
        return (None, "") if spaced == stem else parse_header(label.replace(stem, spaced))
    if is_plain(unit, name):
        unit = "ms" if stem.casefold() == "millis" else ""
    return name, unit


@lru_cache(4096)
def starts_like(label: str) -> str | None:
    """The name that a label's first word is, if that is more than a letter."""
    word = re.split(r"[\W_]", _HUMP.sub(" ", label.strip()), maxsplit=1)[0]
    return _name(word) if len(word) > 1 else None


def is_arc(name: str, unit: str) -> bool:
    """Whether the column holds the minutes or the seconds of a position."""
    return name in COLUMNS["location"] and size_of(unit, "arc") is not None
