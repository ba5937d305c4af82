"""What a Water Linked DVL sends, saved as it came: JSON lines over TCP, or its serial reports."""

import json
import math
import re
from collections import Counter
from collections.abc import Iterator
from typing import Any

import numpy as np
from fastcrc.crc8 import smbus

from wavehold.core.errors import WaveholdError
from wavehold.core.frames import wrap
from wavehold.core.readings import Altitude, Dvl, Reading
from wavehold.core.state import Array
from wavehold.logs.log import LATEST_SECONDS, Log, usual_step
from wavehold.logs.odometry import MAX_SPEED, USUAL_AGE
from wavehold.logs.text import Text

# Seconds by which the two kinds of report may start apart, if they are on one clock.
ONE_CLOCK = 3600.0
# Seconds from a report's transmission to its arrival, and the most that one is worth waiting for.
TRANSPORT_TIME, MAX_AGE = 0.004, 1.0
FASTEST_STEP = 0.001  # seconds; no DVL reports so often
_JSON_TYPES = ("velocity", "position_local", "response")
_VELOCITY = ("time_of_validity", "time", "velocity_valid", "vx", "vy", "vz")
_POSE = ("ts", "x", "y", "z", "roll", "pitch", "yaw")
# The fields of each serial report, under their names in the JSON protocol.
_SERIAL = {
    "wrz": "vx vy vz velocity_valid altitude fom covariance time_of_validity sent time",
    "wrx": "time vx vy vz fom altitude velocity_valid",
    "wrp": "ts x y z std roll pitch yaw",
}
_SERIAL_REPORT = re.compile(rb"(wr.[^*]*)\*([0-9a-fA-F]{2})")
Report = dict[str, Any]


def parse_report(line: bytes) -> Report | None:
    if (start := line.find(b"{")) >= 0:
        try:
            report = json.loads(line[start : line.rfind(b"}") + 1])
        except (ValueError, RecursionError):
            return None
        return {"type": "velocity", **report}  # the first protocol had only this type
    match = _SERIAL_REPORT.search(line)
    if not match or smbus(match[1]) != int(match[2], 16):
        return None
    kind, *cells = match[1].decode("latin-1").split(",")
    values = [{"y": "1", "n": "0"}.get(cell, cell) for cell in cells]
    return {"type": kind, **dict(zip(_SERIAL.get(kind, "").split(), values, strict=False))}


def _numbers(report: Report, fields: tuple[str, ...]) -> Iterator[float]:
    for field in fields:
        try:
            yield float(report[field])
        except (KeyError, TypeError, ValueError, OverflowError):
            yield np.nan


def readings_of(reports: list[Report], now: float) -> list[Reading]:
    """Of JSON reports that have arrived together, at `now`."""
    fields = (*_VELOCITY, "time_of_transmission", "fom", "altitude")
    rows = [[*_numbers(each, fields)] for each in reports if each["type"] == "velocity"]
    readings: list[Reading] = []
    for valid_at, _, locked, x, y, z, sent_at, error, altitude in rows:
        # Those before the last were held up. The DVL's clock may be unset, or be set meanwhile.
        own_age, held_up = (sent_at - valid_at) / 1e6, (rows[-1][6] - sent_at) / 1e6
        age = own_age + TRANSPORT_TIME if 0 <= own_age < MAX_AGE else USUAL_AGE
        if not (locked > 0 and math.hypot(x, y, z) < MAX_SPEED) or abs(held_up) > MAX_AGE:
            continue
        t = now - age - (held_up if held_up > 0 else 0.0)
        variance = min(error, MAX_SPEED) ** 2 if error > 0 else 0.0
        readings.append(Dvl(t, (x, y, z), (variance,) * 3))
        if 0 < altitude < math.inf:
            readings.append(Altitude(t, altitude))
    return readings


def _rows(reports: list[Report], kinds: tuple[str, ...], fields: tuple[str, ...]) -> Array:
    """Of the first kind that is there. A DVL may send each report in two formats."""
    for kind in kinds:
        if rows := [[*_numbers(each, fields)] for each in reports if each["type"] == kind]:
            return np.array(rows)
    return np.empty((0, len(fields)))


def _require_own_units(text: Text, t: Array, units: str) -> None:
    if len(t) and (t[0] > LATEST_SECONDS or 0 < usual_step(t) < FASTEST_STEP):
        raise WaveholdError(f"{text.path}: its times do not fit a DVL's, which sends {units}")


def read_waterlinked(text: Text) -> Log:
    lines = [line for line in text.content[:].splitlines() if line.strip()]
    reports = [*filter(None, map(parse_report, lines))]
    log = Log(text.path.name, "Water Linked DVL")
    log.counts = dict(Counter(str(report["type"]) for report in reports))
    velocity = _rows(reports, ("velocity", "wrz", "wrx"), (*_VELOCITY, "altitude"))
    pose = _rows(reports, ("position_local", "wrp"), _POSE)
    stamped = np.isfinite(velocity[:, 0]).any()
    t = velocity[:, 0] / 1e6 if stamped else np.nan_to_num(velocity[:, 1]).cumsum() / 1000
    _require_own_units(text, t, "time_of_validity in microseconds, and time in milliseconds")
    _require_own_units(text, pose[:, 0], "ts in seconds")
    if len(t) and len(pose) and (not stamped or abs(t[0] - pose[0, 0]) > ONE_CLOCK):
        t += pose[0, 0] - t[0]
    times = np.concatenate([t, pose[:, 0]])
    if not np.isfinite(times).any() or len(reports) < len(lines) / 2:
        raise WaveholdError(
            f"{text.path}: {len(reports)} of its {len(lines)} lines are intact reports of a Water "
            "Linked DVL; it needs those of velocity or dead reckoning, one a line, as sent and "
            "not as a spreadsheet saves them"
        )
    if damaged := len(lines) - len(reports):
        log.warn(f"cut short or damaged: {damaged} lines hold no intact report")
    if unknown := [kind for kind in log.counts if kind not in _JSON_TYPES and kind[:2] != "wr"]:
        log.warn(f"left out the reports of an unknown type: {', '.join(map(repr, unknown))[:200]}")
    log.duration = float(np.nanmax(times) - np.nanmin(times))
    locked = velocity[:, 2] > 0
    if not locked.all():
        log.warn(f"{(~locked).sum()} velocity reports had no bottom lock, and were left out")
    log.add("velocity", t[locked], velocity[locked, 3:6], "velocity reports")
    seen = locked & (velocity[:, 6] > 0)
    log.add("altitude", t[seen], velocity[seen, 6], "velocity reports")
    log.add("position", pose[:, 0], pose[:, 1:4], "dead reckoning")
    log.add("angles", pose[:, 0], wrap(np.radians(pose[:, 4:])), "dead reckoning")
    return log
