"""The forecast from a track's last fix, for each thing that may have become of the vehicle."""

import math
from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np

from wavehold.core.errors import WaveholdError
from wavehold.core.state import Array
from wavehold.forecast.blend import Blend, blend_at
from wavehold.forecast.drift import UNKNOWN_CURRENT, UNKNOWN_WIND, Sea
from wavehold.forecast.fates import Fate, carries_on, drifts
from wavehold.forecast.general.model import Outlook, known_ahead
from wavehold.forecast.geodesy import moved
from wavehold.forecast.model import METHODS, ForecastModel
from wavehold.forecast.plan import Plan, follows
from wavehold.forecast.plane import Plane
from wavehold.forecast.reach import Reach
from wavehold.forecast.settings import MAX_HORIZON
from wavehold.forecast.track import Track

GENERAL = "general model"
DEFAULT_ROWS, MAX_ROWS = 600, 100_000


@dataclass(frozen=True)
class Circumstances:
    """What is known besides the track."""

    sea: Sea | None = None  # with one, the vehicle may have stopped and drifted
    plan: Plan | None = None
    next_waypoint: int | None = None
    speed: float | None = None  # the most through the water
    endurance: float = math.inf  # seconds from the last fix


@dataclass(frozen=True, eq=False)
class Forecast:
    """The first of its `fates` is that the vehicle carries on, and the properties are of that."""

    t: Array  # on the track's clock
    last_fix: Array
    fates: list[Fate]
    methods: list[str]
    depth_methods: list[str]
    given: list[str]  # the current and the wind, as they were understood
    warnings: list[str]
    plan: Plan | None

    @property
    def offset(self) -> Plane:
        return self.fates[0].offset

    @property
    def depth(self) -> Array:
        return self.fates[0].depth

    @property
    def radius(self) -> Array:
        return self.fates[0].radius

    @cached_property
    def lat(self) -> Array:
        return moved(self.last_fix, self.offset)[0]

    @cached_property
    def lon(self) -> Array:
        return moved(self.last_fix, self.offset)[1]

    def prefix(self, fate: Fate, separator: str) -> str:
        """What sets a further case's names apart in a file."""
        return "" if fate is self.fates[0] else fate.name + separator

    def columns(self) -> dict[str, Array]:
        columns = {"t": self.t}
        for fate in self.fates:
            values = *moved(self.last_fix, fate.offset), fate.depth, fate.radius
            for name, each in zip(("lat", "lon", "depth", "radius_95"), values, strict=True):
                columns[self.prefix(fate, "_") + name] = each
        return columns


def times_ahead(model: ForecastModel | None, horizon: float, every: float | None = None) -> Array:
    """Evenly spaced, and ending on the horizon itself."""
    if not 1e-3 <= horizon <= MAX_HORIZON:
        raise WaveholdError(f"the horizon must lie between 0.001 and {MAX_HORIZON:.0f} s")
    step = float(f"{model.step:.2g}") if model else 1.0
    every = step * math.ceil(horizon / step / DEFAULT_ROWS) if every is None else every
    if not horizon / MAX_ROWS <= every < np.inf:
        raise WaveholdError(f"--every must be at least {horizon / MAX_ROWS:g} s at this horizon")
    return np.append(every * np.arange(1, math.ceil(horizon / every - 1e-6)), horizon)


def _methods(model: ForecastModel | None, blend: Blend, ahead: Array) -> list[list[str]]:
    """Of the position and of the depth, at each time."""
    if not (model and blend.trained and blend.trained.trusted[0]):
        return [[GENERAL] * len(ahead)] * 2
    names = [f"{GENERAL} and {name}" if model.blended else name for name in METHODS]
    within = ahead <= model.horizon * (1 + 1e-6)
    return [
        [names[place] if used else GENERAL for place, used in zip(places, usable, strict=True)]
        for places, usable in zip(
            blend.trained.methods, (within, within & model.has_depth), strict=True
        )
    ]


def _warnings(model: ForecastModel | None, track: Track, blend: Blend, horizon: float) -> list[str]:
    caveats = blend.trained.caveats if blend.trained else {}
    found = [f"{reason}, so the {GENERAL} is used" for reason, cases in caveats.items() if cases[0]]
    if model and horizon > model.horizon * (1 + 1e-6):
        found.append(
            f"the model was trained up to {model.horizon:g} s ahead; past that the {GENERAL} is "
            "used"
        )
    if horizon > (known := known_ahead(track.trail, [-1]).item()):
        found.append(
            f"a track of this length tells little past {known:.0f} s; from there the vehicle is "
            "taken to keep its course, and the area widens to its reach"
        )
    if track.frozen:
        found.append(
            f"the position has not changed for the last {track.end - track.t[-1]:.4g} s; "
            "the area covers both a stale fix and a vehicle that stopped there"
        )
    elif track.end > track.t[-1] and track.outliers:
        found.append(
            f"the forecast starts {track.end - track.t[-1]:.4g} s before the track's end, "
            "since later positions are repeats or out of the vehicle's reach"
        )
    return found


def _describe(sea: Sea, horizon: float) -> tuple[list[str], list[str]]:
    """Each flow at the last fix, said both ways so that a slip shows; and warnings."""
    given, warnings = [], []
    for name, flow, unknown in (
        ("current", sea.current, sea.current_error or UNKNOWN_CURRENT),
        ("wind", sea.wind, UNKNOWN_WIND),
    ):
        if flow is None:
            given.append(f"The {name} is unknown: {unknown:g} m/s on each axis, either way")
            continue
        velocity = flow.at(0, np.zeros(1, complex), 0.0).item()
        bearing = round(np.angle(velocity, deg=True))
        way = f" from {(bearing + 180) % 360:03}° towards {bearing % 360:03}°" if velocity else ""
        given.append(f"The {name} at the last fix: {abs(velocity):.3g} m/s{way}")
        if horizon > flow.until:
            warnings.append(
                f"the {name}'s file ends {flow.t[-1]:.0f} s after the last fix; from there its "
                f"last value is held, and the area widens as for an unknown {name}"
            )
    return given, warnings


def predict(
    model: ForecastModel | None, track: Track, t: Array, known: Circumstances | None = None
) -> Forecast:
    """`t` rises, on the track's clock, from after its last fix."""
    known, trail = known or Circumstances(), track.trail
    sea, last = known.sea or Sea(), np.array([len(track.t) - 1])
    ahead = (t - track.t[-1]).clip(1e-6)

    @cache
    def blend_for(times: bytes) -> Blend:
        return blend_at(model, track, last, np.frombuffer(times))

    def outlook(times: Array) -> Outlook:
        offset, sink, radius = blend_for(times.tobytes()).outlook
        if track.frozen:
            radius = np.maximum.accumulate(np.maximum(radius, np.abs(offset)), axis=1)
        return Outlook(offset, sink, radius)

    reach = Reach.of(trail, last, known.speed, sea.fastest_current)
    fates = [carries_on(trail, outlook, reach, sea, ahead, known.endurance)]
    if known.plan:
        fates.append(
            follows(
                known.plan, trail, sea, ahead, known.speed, known.endurance, known.next_waypoint
            )
        )
    if known.sea:
        fates.append(drifts(trail, sea, ahead))
    blend = blend_for(ahead.tobytes())
    given, warnings = _describe(sea, ahead[-1]) if known.sea else ([], [])
    warnings = _warnings(model, track, blend, min(ahead[-1], known.endurance)) + warnings
    if reach.course_unknown.item():
        warnings.append(
            f"so few fixes show no course; the area is all that {reach.top_speed.item():.2g} m/s "
            "reaches"
        )
    level, vertical = _methods(model, blend, ahead)
    return Forecast(t, track.location[-1], fates, level, vertical, given, warnings, known.plan)
