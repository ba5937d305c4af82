"""The forecast from a track's last fix: the best method at each time, and how far it may be out."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from wavehold.core.errors import WaveholdError
from wavehold.core.state import Array
from wavehold.forecast.analogue import Analogue, analogue_at
from wavehold.forecast.baselines import reckon
from wavehold.forecast.cases import HISTORY_STEPS, SILENT_STEPS, Future, Past, past_at
from wavehold.forecast.ensemble import ensemble_mean
from wavehold.forecast.features import scales
from wavehold.forecast.geodesy import moved
from wavehold.forecast.model import LEARNED, METHODS, MOTIONS, STRAIGHT, TURN, ForecastModel
from wavehold.forecast.plane import Plane
from wavehold.forecast.settings import MAX_HORIZON
from wavehold.forecast.track import Track

MARGIN = 1.3  # motion may pass the training tracks' by this factor
MOTION_FLOOR = np.array([0.05, 0.1, 0.05, 0.05])  # and by this much
EVIDENCE = 0.4  # a method must win by this share over the root of the number of independent cases
# Until validation shows otherwise, a vehicle holds its course, its speed and its depth.
PRESUMED = np.array([STRAIGHT, METHODS.index("last fix")])
GROWTH = 1.25  # from one lead to the next, past the model's horizon
DEFAULT_ROWS, MAX_ROWS = 600, 100_000
BEND = 3.0  # a track may have left its line by this many of constant velocity's radii
RECENT = 3  # lags over which the present motion is measured


def motions(past: Past) -> Array:
    """Each case's MOTIONS. Without a heading, the turn rate is 0."""
    recent = min(RECENT, past.ago.shape[1] - 2)
    speed, turn, sink = (
        past.mean_rate(values)[:, recent]
        for values in (past.offset, np.degrees(past.attitude[..., 2]), past.depth)
    )
    # How much the velocity changes from lag to lag: large for sharp turns and for noisy fixes.
    unsteadiness = np.abs(np.diff(past.rate(past.offset)[:, : RECENT + 2])).mean(axis=1)
    return np.asarray(np.nan_to_num(np.abs(np.column_stack([speed, turn, sink, unsteadiness]))))


def has_recent(past: Past, lags: Array) -> Any:
    """Whether each case has a recent depth, and a recent attitude."""
    return past.staleness <= max(SILENT_STEPS * lags[0], lags[-1] / 10)


@dataclass(frozen=True, eq=False)
class Caveat:
    """A reason not to trust the networks."""

    reason: str
    cases: Any
    course_unknown: bool = False  # even the present course is unsure


def _bent(model: ForecastModel, past: Past) -> Any:
    """Whether constant velocity, tried on each case's own past, missed by far more than it should.

    That shows a slow turn, which has no heading to show it, or is within the heading's noise.
    """
    frame, oldest = model.frame, past.ago[:, -1]
    middle = np.searchsorted(frame.lags, min(frame.lags[-1] / 2, model.horizon), side="right")
    since, then = past.ago[:, middle], past.offset[:, middle]
    velocity = (then - past.offset[:, -1]) / (oldest - since).clip(1e-9)
    radius = np.interp(since, frame.leads, model.validation.radius[STRAIGHT])
    allowed = BEND * radius * scales(past, frame.usual)[:, 0]
    return (oldest > 1.5 * since) & (np.abs(then + velocity * since) > allowed)


def caveats(model: ForecastModel, past: Past) -> list[Caveat]:
    least, most = model.validation.ranges
    seen, has = motions(past), has_recent(past, model.frame.lags)
    outside = seen > most * MARGIN + MOTION_FLOOR
    outside[:, 0] |= seen[:, 0] < least[0] / MARGIN - MOTION_FLOOR[0]
    outside[:, 1:3] &= [model.has_attitude, model.has_depth]
    found = []
    for (name, unit), low, high, cases in zip(MOTIONS.items(), least, most, outside.T, strict=True):
        reason = f"the {name} lies outside the training tracks' {low:.2g} to {high:.2g} {unit}"
        found.append(Caveat(reason, cases, course_unknown=name in ("turn rate", "unsteadiness")))
    for name, needed, column in (
        ("depth", model.has_depth, 0),
        ("attitude", model.has_attitude, 1),
    ):
        if needed:
            reason = f"there is no recent {name}, which the model was trained with"
            found.append(Caveat(reason, ~has[:, column]))
    shortest = HISTORY_STEPS * model.step
    sparse = f"the last two fixes are over {model.patience:.3g} s apart, unlike those in training"
    short = f"the track has less than {shortest:.3g} s since it began or jumped"
    return [
        *found,
        Caveat(
            "the track bends more than the training tracks did",
            _bent(model, past),
            course_unknown=True,
        ),
        Caveat(sparse, past.silence[:, 1] > model.patience, course_unknown=True),
        Caveat(short, past.ago[:, -1] < shortest, course_unknown=True),
    ]


@dataclass(frozen=True, eq=False)
class Predictions:
    """A row for each case, and a column for each time ahead."""

    by_method: list[Future]  # as METHODS
    chosen: Future
    methods: Any  # (horizontal and vertical, cases, times): places in METHODS
    radius: Array


def _interpolate(knots: Array, values: Any, times: Array) -> Any:
    """Mean rates are interpolated, which is exact for a steady acceleration."""
    place = np.interp(times, knots, np.arange(len(knots)))
    below = place.astype(int)
    rates, share = values / knots, place - below
    above = np.minimum(below + 1, len(knots) - 1)
    return (rates[..., below] * (1 - share) + rates[..., above] * share) * times


def _winners(model: ForecastModel) -> tuple[Any, Any]:
    """At each lead, the best baseline and whether the learned model beat them all.

    A method displaces the presumed one only by a margin, which is wide where the cases were few.
    The learned depth needs none, since no depth moves the search area.
    """
    rmse = model.validation.rmse
    needed = 1 - EVIDENCE / np.sqrt(model.validation.independent)
    handicap = np.where(np.arange(LEARNED) == PRESUMED[:, None], 0, 1)[..., None]
    baseline = (rmse[:, :LEARNED] / needed**handicap).argmin(axis=1)
    margins = np.stack([needed, np.ones_like(needed)])
    return baseline, rmse[:, LEARNED] < margins * rmse[:, :LEARNED].min(axis=1)


def choose(model: ForecastModel, times: Array, trusted: Any) -> Any:
    """The learned model is used only between two leads at both of which it won."""
    leads, (baseline, wins) = model.frame.leads, _winners(model)
    above = np.searchsorted(leads, times * (1 - 1e-6))
    below = (np.searchsorted(leads, times * (1 + 1e-6)) - 1).clip(0)
    within, above = above < len(leads), above.clip(max=len(leads) - 1)
    learned = (wins[:, below] & wins[:, above] & within)[:, None] & trusted[:, None]
    return np.where(learned, LEARNED, baseline[:, None, above])


def _radii(model: ForecastModel, knots: Array) -> Array:
    """Past the horizon a radius grows as it did up to there, and at least in step with time."""
    leads, radius = model.frame.leads, model.validation.radius
    half = np.searchsorted(leads, leads[-1] / 2, side="right") - 1
    slope = np.log(radius[:, -1] / radius[:, half]) / max(np.log(leads[-1] / leads[half]), 1e-9)
    further = knots[len(leads) :] / leads[-1]
    grown = radius[:, -1:] * further ** slope.clip(1, 2)[:, None]
    # At worst the vehicle turned about, and is going as fast the other way.
    worst = np.maximum(radius[:, -1:], 2 * leads[-1]) * further
    return np.hstack([radius, np.minimum(grown, worst)])


def predict_cases(
    model: ForecastModel, past: Past, analogue: Analogue, times: Array
) -> Predictions:
    """`times` rise, and count from each case's fix."""
    frame, count = model.frame, len(model.frame.leads)
    beyond = max(math.ceil(math.log(times[-1] / model.horizon, GROWTH)), 0)
    knots = np.append(frame.leads, model.horizon * GROWTH ** np.arange(1, beyond + 1))
    if not model.has_attitude:
        past = replace(past, attitude=past.attitude * np.nan)
    if not model.has_depth:
        past = replace(past, depth=past.depth * 0)
    baselines = reckon(model.reckoning, past, knots)
    learned = ensemble_mean(frame, model.members, past, baselines[TURN][:, :count])
    shares = model.validation.echo_shares.copy()
    if not model.has_depth:
        shares[1] = 0.0
    learned = analogue.blended(learned, shares)
    surface = -np.nan_to_num(past.depth[:, :1], nan=np.inf).clip(0)
    by_method = []
    for each in (*baselines, learned):
        offset = _interpolate(knots[: each.sink.shape[1]], each.offset, times)
        # Depth is held past the horizon, and cannot rise above the surface.
        sink = _interpolate(frame.leads, each.sink[:, :count], times.clip(max=model.horizon))
        by_method.append(Future(offset, sink.clip(surface)))
    reasons = caveats(model, past)
    trusted = ~np.any([caveat.cases for caveat in reasons], axis=0)
    methods = choose(model, times, trusted)
    # Whichever method is used, the area never shrinks.
    at_knots = _radii(model, knots)
    earlier = np.maximum.accumulate(np.choose(choose(model, knots, trusted)[0], at_knots), axis=1)
    radii = np.maximum(
        np.choose(methods[0], _interpolate(knots, at_knots, times)),
        np.pad(earlier, ((0, 0), (1, 0)))[:, np.searchsorted(knots, times)],
    )
    chosen = Future(
        np.choose(methods[0], [each.offset for each in by_method]),
        np.choose(methods[1], [each.sink for each in by_method]),
    )
    radius = radii * scales(past, frame.usual)[:, :1]
    # With no course to go by, the vehicle may be anywhere that its speed takes it.
    course_unknown = np.any([caveat.cases for caveat in reasons if caveat.course_unknown], axis=0)[
        :, None
    ]
    reach = MARGIN * np.maximum(past.speed, frame.usual[0])[:, None] * times + np.abs(chosen.offset)
    return Predictions(
        by_method, chosen, methods, np.where(course_unknown, np.maximum(radius, reach), radius)
    )


@dataclass(frozen=True, eq=False)
class Forecast:
    t: Array  # on the track's clock
    lat: Array
    lon: Array
    depth: Array  # NaN where the track has none
    radius: Array  # metres that hold the vehicle 95 times in 100
    offset: Plane  # from the last fix
    methods: list[str]
    depth_methods: list[str]
    warnings: list[str]

    def columns(self) -> dict[str, Array]:
        names = ("t", "lat", "lon", "depth")
        return {name: getattr(self, name) for name in names} | {"radius_95": self.radius}


def times_ahead(model: ForecastModel, horizon: float, every: float | None = None) -> Array:
    """Evenly spaced, and ending on the horizon itself."""
    if not 1e-3 <= horizon <= MAX_HORIZON:
        raise WaveholdError(f"the horizon must lie between 0.001 and {MAX_HORIZON:.0f} s")
    step = float(f"{model.step:.2g}")
    every = step * math.ceil(horizon / step / DEFAULT_ROWS) if every is None else every
    if not horizon / MAX_ROWS <= every < np.inf:
        raise WaveholdError(f"--every must be at least {horizon / MAX_ROWS:g} s at this horizon")
    return np.append(every * np.arange(1, math.ceil(horizon / every - 1e-6)), horizon)


def predict(model: ForecastModel, track: Track, t: Array) -> Forecast:
    """`t` rises, on the track's clock, from after its last fix."""
    last = np.array([len(track.t) - 1])
    past = past_at(track, last, model.frame.lags)
    ahead = (t - track.t[-1]).clip(1e-6)
    found = predict_cases(model, past, analogue_at(track, last, model.frame.leads), ahead)
    offset, radius = found.chosen.offset[0], found.radius[0]
    warnings = [
        f"{caveat.reason}, so a baseline is used and the radius is "
        + ("widened" if caveat.course_unknown else "less sure")
        for caveat in caveats(model, past)
        if caveat.cases[0]
    ]
    if ahead[-1] > model.horizon * (1 + 1e-6):
        warnings.append(
            f"the model was trained up to {model.horizon:g} s ahead; past that a baseline is used "
            "and the radius is extrapolated (train with --horizon)"
        )
    if track.frozen:
        radius = np.maximum.accumulate(np.maximum(radius, np.abs(offset)))
        warnings.append(
            f"the position has not changed for the last {track.end - track.t[-1]:.4g} s; "
            "the area covers both a stale fix and a vehicle that stopped there"
        )
    elif track.end > track.t[-1] and track.outliers:
        warnings.append(
            f"the forecast starts {track.end - track.t[-1]:.4g} s before the track's end, "
            "since later positions are repeats or out of the vehicle's reach"
        )
    level, vertical = ([METHODS[place] for place in each[0]] for each in found.methods)
    return Forecast(
        t,
        *moved(track.location[-1], offset),
        past.depth[0, 0] + found.chosen.sink[0],
        radius,
        offset,
        level,
        vertical,
        warnings,
    )
