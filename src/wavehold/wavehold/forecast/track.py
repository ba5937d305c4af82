"""A log's fixes, depth and attitude, cleaned and checked."""

import sys
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from wavehold.core.errors import WaveholdError
from wavehold.core.state import Array
from wavehold.forecast.cleaning import screen
from wavehold.forecast.geodesy import centred, moved, north_in_plane, offset_between
from wavehold.forecast.plane import Plane
from wavehold.forecast.trail import Trail, stitched, usual_interval
from wavehold.logs.log import SAME_TIME, Log, Signal
from wavehold.logs.mapping import load_map
from wavehold.logs.reading import print_warnings, read_log

MAX_FIXES = 2_000_000
PAUSE = 3000  # a silence this many times longer than nearly all the others lies between two dives
STALE_STEPS = 5  # of its own, or seconds, after which a heading is no longer known
Origin = tuple[float, float]
DUMMY_ORIGIN = (45.0, 0.0)  # serves as the origin where only offsets matter


@dataclass(frozen=True, eq=False)
class Track:
    name: str
    location: Array  # latitude and longitude of each fix
    fixes: Signal  # the same in Earth-centred metres
    unbroken_since: Array  # for each fix, the time of the last jump or of the first fix
    depth: Signal | None
    attitude: Signal | None  # roll, pitch and a heading that counts whole turns
    end: float  # of the last logged position, even one that was left out
    frozen: bool  # the log ends on the same position three times or more
    duplicates: int
    outliers: int

    @property
    def t(self) -> Array:
        return self.fixes.t

    @property
    def duration(self) -> float:
        return float(self.t[-1] - self.t[0])

    @cached_property
    def dives(self) -> Array:
        """How long each part lasts. One log may hold several, with days between them."""
        steps = np.diff(self.t)
        pauses = np.flatnonzero(steps > PAUSE * np.quantile(steps, 0.99))
        return np.asarray(self.t[np.append(pauses, -1)] - self.t[np.append(0, pauses + 1)])

    @cached_property
    def north(self) -> Plane:
        """Which way north lies at each fix, in the plane of `trail`."""
        return north_in_plane(self.location[-1], *self.location.T)

    @cached_property
    def trail(self) -> Trail:
        """In the plane that is tangent at the last fix."""
        depth = heading = np.full(len(self.t), np.nan)
        if self.depth:
            depth = _latest(self.depth, self.t)[0][:, 0]
        if self.attitude:
            angles, fresh = _latest(self.attitude, self.t)
            heading = np.where(fresh, angles[:, 2], np.nan) + np.unwrap(np.angle(self.north))
        jumps = np.diff(self.unbroken_since, prepend=self.t[0]) > 0
        position = stitched(self.t, offset_between(self.location[-1], self.fixes.values), jumps)
        return Trail(self.t, position, depth, heading, jumps)


def _latest(signal: Signal, t: Array) -> tuple[Array, Any]:
    """The last sample at each time, NaN before the first, and whether it is recent."""
    rows = np.searchsorted(signal.t, t + SAME_TIME, side="right") - 1
    patience = STALE_STEPS * usual_interval(signal.t, rows.clip(0)).clip(1)
    return np.where(rows[:, None] < 0, np.nan, signal.values[rows]), t - signal.t[rows] <= patience


def _location(log: Log, origin: Origin | None) -> Signal:
    if log.has("location"):
        signal = log.signals["location"]
        fixed = signal.values.any(axis=1)  # a receiver with no fix says 0, 0
        return replace(signal, t=signal.t[fixed], values=signal.values[fixed])
    if not {"x", "y"} & set(log.missing_columns("position")):
        if origin is None:
            raise WaveholdError(f"{log.name}: has x and y but no lat and lon; give --origin")
        signal = log.signals["position"]
        offsets = signal.values[:, 0] + 1j * signal.values[:, 1]
        return replace(signal, values=np.column_stack(moved(origin, offsets)))
    raise WaveholdError(
        f"{log.name}: a track needs {' and '.join(log.missing_columns('location'))}; "
        "name them with --map"
    )


def _until(signal: Signal | None, end: float) -> Signal | None:
    if signal is None or signal.t[0] > end + SAME_TIME:
        return None
    rows = signal.t <= end + SAME_TIME
    return Signal(signal.t[rows], signal.values[rows], signal.source)


def track_from(log: Log, origin: Origin | None = None, until: float = np.inf) -> Track:
    """`origin` is where x and y are 0. Whatever follows `until`, or the last fix, is ignored."""
    logged = _location(log, origin)
    count = int(np.searchsorted(logged.t, until + SAME_TIME, side="right"))
    if not count:
        by = f" by t = {until:g}" if until < np.inf else ""
        raise WaveholdError(f"{log.name}: holds no fix{by}")
    if count > MAX_FIXES:
        raise WaveholdError(f"{log.name}: a track may hold {MAX_FIXES} fixes; thin or split it")
    end = float(logged.t[count - 1])
    # A logger repeats a fix until it has a new one.
    fresh = np.flatnonzero(np.diff(logged.values[:count], axis=0, prepend=np.nan).any(axis=1))
    t, location = logged.t[fresh], logged.values[fresh]
    points = centred(*location.T)
    kept, jumps = screen(t, points)
    fixes, location = Signal(t[kept], points[kept], logged.source), location[kept]
    depth = _until(log.signals["depth"] if log.has("depth") else None, fixes.t[-1])
    if depth:
        plausible, _ = screen(depth.t, depth.values)
        depth = Signal(depth.t[plausible], depth.values[plausible], depth.source)
    has_heading = "yaw" not in log.missing_columns("angles")
    attitude = _until(log.signals["angles"] if has_heading else None, fixes.t[-1])
    if attitude:  # with a heading alone, roll and pitch are taken as level
        attitude = replace(attitude, values=np.nan_to_num(attitude.values))
        attitude = replace(attitude, values=np.unwrap(attitude.values, axis=0))
    return Track(
        log.name,
        location,
        fixes,
        np.maximum.accumulate(np.where(jumps, t, t[0]))[kept],
        depth,
        attitude,
        end,
        count - fresh[-1] >= 3,
        count - len(fresh),
        int((~kept).sum()),
    )


def read_track(
    path: Path, column_map: str | None, origin: Origin | None, until: float = np.inf
) -> tuple[Track, list[str]]:
    """Prints what cleaning left out, and the log's warnings, which it also returns."""
    log = read_log(path, load_map(column_map))
    track = track_from(log, origin, until)
    print_warnings(log)
    if track.duplicates or track.outliers:
        note = f"left out {track.duplicates} repeated and {track.outliers} outlying positions"
        if jumps := len(np.unique(track.unbroken_since)) - 1:
            note += f"; jumps, after which it starts afresh: {jumps}"
        print(f"note: {track.name}: {note}", file=sys.stderr)
    return track, log.warnings


def origin_from(text: str) -> Origin | None:
    if not text:
        return None
    try:
        lat, lon = map(float, text.replace(",", " ").split())
    except ValueError:
        lat = lon = np.nan
    if not (abs(lat) <= 90 and abs(lon) <= 360):
        raise WaveholdError(f"the origin '{text}' is not LAT,LON in degrees, such as 43.5,-9.25")
    return lat, lon
