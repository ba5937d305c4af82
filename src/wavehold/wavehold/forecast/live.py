"""A live vehicle's recent track, and the forecast from it at any time."""

import math
from collections import deque
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np

from wavehold.core.errors import WaveholdError
from wavehold.core.frames import to_euler
from wavehold.core.state import State
from wavehold.forecast.cases import SILENT_STEPS
from wavehold.forecast.geodesy import moved
from wavehold.forecast.messages import encode_area, encode_fix, encode_path
from wavehold.forecast.model import ForecastModel
from wavehold.forecast.prediction import Forecast, predict
from wavehold.forecast.settings import MAX_HORIZON, NodeSettings
from wavehold.forecast.track import DUMMY_ORIGIN, Track, origin_from, track_from
from wavehold.forecast.trail import usual_interval
from wavehold.logs.log import MAX_DISORDER, Log
from wavehold.messages.types import WORLD_FRAME

PER_STEP = 4  # samples kept in each of the model's steps
CAPACITY = 8000
DEFAULT_STEP, DEFAULT_HORIZON = 1.0, 60.0  # seconds, without a model
PATH_POINTS = 60
MAP_FRAME = "map"
# Best first. Once one has been heard, those after it are ignored.
POSITION_SOURCES = ("fix", "odometry")
ATTITUDE_SOURCES = ("attitude", "odometry", "imu/data")
MAX_LATENCY = 600.0  # seconds by which a fix may arrive after its stamp, and still share our clock


@dataclass(frozen=True)
class Estimate:
    now: Forecast  # of one row
    path: Forecast  # from the last fix on
    silence: float  # seconds since that fix
    lost: bool


def is_fix(lat: float, lon: float) -> bool:
    return abs(lat) <= 90 and abs(lon) <= 360 and bool(lat or lon)


class Tracker:
    """Memory is bounded, and holds the moments before the last fix however long the silence."""

    def __init__(self, model: ForecastModel | None = None) -> None:
        self._model = model
        self._spacing = (model.step if model else DEFAULT_STEP) / PER_STEP
        self._horizon = model.horizon if model else DEFAULT_HORIZON
        self.reset()

    def reset(self) -> None:
        self._rows: dict[str, deque[tuple[float, ...]]] = {
            name: deque() for name in ("location", "depth", "angles")
        }
        self._waiting: deque[tuple[float, ...]] = deque(maxlen=CAPACITY)
        self._repeats: deque[tuple[float, ...]] = deque(maxlen=2)
        self._track: Track | None = None

    def _keep(self, rows: deque[tuple[float, ...]], row: tuple[float, ...]) -> None:
        """Thin the samples, but always keep the newest."""
        if not all(map(math.isfinite, row)) or (rows and row[0] <= rows[-1][0]):
            return
        if len(rows) > 1 and rows[-1][0] - rows[-2][0] < self._spacing:
            rows.pop()
        rows.append(row)
        if len(rows) > CAPACITY:  # the older half loses every other sample
            older = [rows.popleft() for _ in range(CAPACITY // 2)]
            rows.extendleft(reversed(older[::2]))

    def attitude(self, t: float, angles: Sequence[float]) -> None:
        self._keep(self._waiting, (t, *angles))
        # One stamped with the last fix, or before it, may arrive after it.
        self._admit_attitudes()

    def _admit_attitudes(self) -> None:
        fixes = self._rows["location"]
        while fixes and self._waiting and self._waiting[0][0] <= fixes[-1][0]:
            self._keep(self._rows["angles"], self._waiting.popleft())
            self._track = None

    def fix(self, t: float, lat: float, lon: float, depth: float = math.nan) -> None:
        if not is_fix(lat, lon):
            return
        fixes = self._rows["location"]
        if fixes and t < fixes[-1][0] - max(MAX_DISORDER, self._horizon):
            self.reset()  # the clock was set back
            fixes = self._rows["location"]
        if fixes and t <= (self._repeats or fixes)[-1][0]:
            return
        self._track = None
        if fixes and fixes[-1][1:] == (lat, lon):
            self._repeats.append((t, lat, lon))
            return
        self._repeats.clear()
        self._keep(fixes, (t, lat, lon))
        self._keep(self._rows["depth"], (t, depth))
        self._admit_attitudes()

    @property
    def track(self) -> Track | None:
        if self._track is None and self._rows["location"]:
            log = Log("the live track", "messages")
            for name, rows in self._rows.items():
                if rows:
                    table = np.array([*rows, *(self._repeats if name == "location" else ())])
                    log.add(name, table[:, 0], table[:, 1:], name)
            with suppress(WaveholdError):  # fixes that are all outliers make no track
                self._track = track_from(log)
        return self._track

    def step(self, t: float, ahead: float = 0.0) -> Estimate | None:
        """The path goes `ahead` past `t`, or else the model's horizon. None before a first fix."""
        if (track := self.track) is None:
            return None
        model, last = self._model, track.t[-1]
        silence = float(np.clip(t - last, 1e-3, MAX_HORIZON))
        interval = usual_interval(track.t, np.array([len(track.t) - 1])).item()
        shares = np.linspace(0, 1, PATH_POINTS + 1)[1:]
        return Estimate(
            predict(model, track, np.array([last + silence])),
            predict(model, track, last + shares * (silence + (ahead or self._horizon))),
            silence,
            silence > (model.patience if model else SILENT_STEPS * max(interval, DEFAULT_STEP)),
        )


class LiveForecast:
    """What the node does: follows the best sources, on their clock, and makes the messages."""

    def __init__(self, model: ForecastModel | None, settings: NodeSettings) -> None:
        self._tracker, self._settings = Tracker(model), settings
        self._given = self._origin = origin_from(settings.origin)
        self._position, self._attitude = POSITION_SOURCES[-1], ATTITUDE_SOURCES[-1]
        self._depth, self._clock_offset = math.nan, 0.0
        self.status, self.details = "waiting for a first fix", dict[str, Any]()

    def _locate(self, source: str, now: float, stamp: float, *fix: float) -> None:
        if POSITION_SOURCES.index(source) < POSITION_SOURCES.index(self._position):
            self._position = source
            self._tracker.reset()
        if source == self._position:
            t = stamp or now
            self._clock_offset = 0.0 if 0 <= now - t <= MAX_LATENCY else now - t
            self._tracker.fix(t, *fix)

    def on_fix(self, now: float, stamp: float, lat: float, lon: float, altitude: float) -> None:
        if is_fix(lat, lon):
            depth = -altitude if math.isfinite(altitude) else self._depth
            self._locate("fix", now, stamp, lat, lon, depth)
            self._origin = self._origin or (lat, lon)

    def on_odometry(self, now: float, state: State) -> None:
        self.on_attitude("odometry", now, state.t, state.attitude.tolist())
        north, east, self._depth = state.position
        if state.aided and self._position == "odometry":
            lat, lon = moved(self._given or DUMMY_ORIGIN, np.complex128(north, east))
            self._locate("odometry", now, state.t, float(lat), float(lon), self._depth)

    def on_attitude(self, source: str, now: float, stamp: float, attitude: Sequence[float]) -> None:
        if any(attitude):
            self._attitude = min(source, self._attitude, key=ATTITUDE_SOURCES.index)
            if source == self._attitude:
                self._tracker.attitude(stamp or now, to_euler(attitude))

    def step(self, now: float) -> dict[str, bytes]:
        """The messages by topic, of which there are none before a first fix."""
        t = now - self._clock_offset
        found = self._tracker.step(t, self._settings.ahead)
        if found is None:
            return {}
        self.status = "lost" if found.lost else "following"
        self.details = {
            "source": self._position,
            "silence_s": round(found.silence, 1),
            "radius_95": round(float(found.now.radius[-1]), 1),
            "method": found.now.methods[-1],
            "warnings": "; ".join(found.now.warnings),
        }
        origin = self._origin or DUMMY_ORIGIN
        frame = self._settings.frame or (MAP_FRAME if self._position == "fix" else WORLD_FRAME)
        messages = {"forecast/fix": encode_fix(t, found.now)} if self._origin else {}
        messages["forecast/path"] = encode_path(t, found.path, origin, frame)
        messages["forecast/area"] = encode_area(t, found.now, origin, frame)
        return messages
