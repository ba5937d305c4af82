"""A current or a wind as the user gives it: in words, as a CSV over time, or as CF NetCDF."""

import os
import re
from functools import partial
from pathlib import Path
from typing import Literal

import numpy as np

from wavehold.core.errors import WaveholdError, require_extra
from wavehold.forecast.columns import read_named
from wavehold.forecast.flow import Flow, Loss, coming_from, towards
from wavehold.logs.dates import DATE, TIME_FORMS
from wavehold.logs.headers import parse_header, unit_in
from wavehold.logs.log import EPOCH_SECONDS
from wavehold.logs.text import read_text
from wavehold.logs.units import size_of

Kind = Literal["current", "wind"]
EXAMPLES = {"current": "'0.3 m/s towards 120'", "wind": "'15 kn from 270'"}
FASTEST = {"current": 6.0, "wind": 70.0}  # m/s
# A file may miss the last fix by this, or by one of its steps. A grid may be a day's mean.
STALE_SERIES, STALE_GRID = 3 * 3600.0, 12 * 3600.0
POINTS = "N NNE NE ENE E ESE SE SSE S SSW SW WSW W WNW NW NNW".split()  # noqa: SIM905
_NAMED_POINTS = {"north": "N", "east": "E", "south": "S", "west": "W"}
_SPOKEN = re.compile(
    r"(\d+(?:[.,]\d*)?|\.\d+)\s*(\S+?),?\s+(from|towards?|to)\s+"
    r"(?:the\s+)?(.+?)\s*(?:°|deg\w*)?\s*(?:(?<![a-z])T|true)??",
    re.I,
)
_NETCDF = (b"CDF", b"\x89HD")
# The words in a header that tell what it holds. The first role that fits is taken.
_ROLES = {
    "from": {"from"},
    "towards": {"towards", "toward", "to", "set"},
    "direction": {"direction", "dir", "wdir", "bearing"},
    "east": {"east", "eastward", "u", "uo", "u10"},
    "north": {"north", "northward", "v", "vo", "v10"},
    "speed": {"speed", "spd", "wspd", "rate"},
}
_OTHER = {"gust", "gusts", "wave", "waves", "swell", "lat", "lon", "latitude", "longitude", "qc"}
_OWN = {"current": {"current", "water", "uo", "vo"}, "wind": {"wind", "u10", "v10", "wspd", "wdir"}}
_UNITS = {"t": "t"} | {role: "vn" if at > 2 else "yaw" for at, role in enumerate(_ROLES)}


def _bearing(text: str) -> float:
    point = re.sub(
        r"[- ]|north|east|south|west", lambda word: _NAMED_POINTS.get(word[0], ""), text.lower()
    )
    if point.upper() in POINTS:
        return 22.5 * POINTS.index(point.upper())
    return float(text) if re.fullmatch(r"\d+(\.\d*)?", text) else np.nan


def _from_words(kind: Kind, text: str) -> Flow:
    if re.fullmatch(r"0+([.,]0*)?\s*[a-z/]*|calm|still", text, re.I):
        return Flow.steady(0)
    if match := _SPOKEN.fullmatch(text):
        size, bearing = size_of(match[2], "vn"), _bearing(match[4])
        if size and bearing <= 360:
            way = coming_from if match[3].lower() == "from" else towards
            return Flow.steady(way(float(match[1].replace(",", ".")) * size, bearing))
    raise WaveholdError(
        f"--{kind} '{text}' is no file, and not a speed, its unit, 'from' or 'towards', and a "
        f"true bearing, such as {EXAMPLES[kind]}"
    )


def _column(kind: Kind, label: str) -> tuple[str, str] | None:
    name, unit = parse_header(label)
    if name == "t":
        return name, unit
    words = set(re.findall(r"[a-z]+\d*", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", label).lower()))
    foreign = _OTHER | _OWN["wind" if kind == "current" else "current"]
    role = next((role for role, signs in _ROLES.items() if words & signs), None)
    if role is None or words & foreign:
        return None
    # A bracket may hold the way in place of a unit, as in 'direction (from)'.
    label = (
        re.sub(r"(?i)[ ,_]*\b(from|towards?|to)\b[ ,]*", " ", label)
        if _UNITS[role] == "yaw"
        else label
    )
    return role, unit_in(re.sub(r"[(\[]\s*[)\]]", "", label), _UNITS[role])


def _from_csv(kind: Kind, path: Path, loss: Loss) -> Flow:
    sheet, table = read_named(read_text(path), partial(_column, kind), _UNITS)
    if "east" in table and "north" in table:
        velocity = table["north"] + 1j * table["east"]
    elif "speed" in table and (ways := [way for way in ("from", "towards") if way in table]):
        if (wrong := (table["speed"] < 0) | (np.abs(table[ways[0]]) > 360)).any():
            raise WaveholdError(
                f"{path}, line {table.lines[wrong.argmax()]}: not a speed and a bearing; leave a "
                "missing value empty"
            )
        velocity = (coming_from if ways[0] == "from" else towards)(table["speed"], table[ways[0]])
    elif "direction" in table:
        raise WaveholdError(
            f"{path}: '{table.labels['direction']}' could be where the {kind} comes from or where "
            "it goes; call that column 'from' or 'towards', and give 'speed' beside it"
        )
    else:
        raise sheet.no_column(
            f"'east' and 'north', or 'speed' and 'from' or 'towards', of a {kind}"
        )
    if "t" not in table:
        raise sheet.no_column("'time'")
    if table.units.get("t") in set(TIME_FORMS) - {DATE}:
        raise WaveholdError(
            f"{path}: give its times in UTC with their date, as 2024-03-01T10:00:00"
        )
    known = np.isfinite(velocity) & np.isfinite(table["t"])
    t, rows = np.unique(table["t"][known], return_index=True)
    if not len(t):
        raise WaveholdError(f"{path}: no row has both a time and a {kind}")
    if (velocity[known][rows][np.searchsorted(t, table["t"][known])] != velocity[known]).any():
        raise WaveholdError(
            f"{path}: it gives several {kind}s for one time; keep one place and depth"
        )
    t = t - (loss.utc_for(path) if t[0] > EPOCH_SECONDS[0] else loss.t)
    return Flow(velocity[known][rows].reshape(-1, 1, 1, 1), t)


def _hours(seconds: float) -> str:
    return f"{abs(seconds) / 3600:.3g} h {'before' if seconds < 0 else 'after'}"


def _from_file(kind: Kind, path: Path, loss: Loss) -> Flow:
    with path.open("rb") as file:
        gridded = file.read(3) in _NETCDF
    if gridded:
        require_extra("netCDF4", "netcdf", "a NetCDF file")
        from wavehold.forecast.netcdf import read_netcdf
    flow = read_netcdf(kind, path, loss) if gridded else _from_csv(kind, path, loss)
    t = flow.t
    if max(t[0], -t[-1]) > np.diff(t).max(initial=STALE_GRID if gridded else STALE_SERIES):
        raise WaveholdError(
            f"{path}: it runs from {_hours(t[0])} the last fix to {_hours(t[-1])} it; check the "
            "times of both, which are in UTC"
        )
    return flow


def read_flow(kind: Kind, text: str | None, loss: Loss) -> Flow | None:
    """None for one that is not known."""
    if text is None or (text := text.strip()).lower() == "unknown":
        return None
    flow = _from_file(kind, Path(text), loss) if os.path.isfile(text) else _from_words(kind, text)
    if flow.fastest > FASTEST[kind]:
        raise WaveholdError(
            f"--{kind} '{text}' reaches {flow.fastest:.3g} m/s, which no {kind} does; check its "
            "unit, and its mark for a missing value"
        )
    return flow
