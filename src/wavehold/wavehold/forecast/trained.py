"""What a model that the user trained says within its horizon, and when not to trust it."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from wavehold.core.state import Array
from wavehold.forecast.analogue import analogue_at
from wavehold.forecast.baselines import reckon
from wavehold.forecast.cases import HISTORY_STEPS, SILENT_STEPS, Future, Past, past_at
from wavehold.forecast.ensemble import ensemble_mean
from wavehold.forecast.features import scales
from wavehold.forecast.model import LEARNED, METHODS, MOTIONS, STRAIGHT, TURN, ForecastModel
from wavehold.forecast.plane import interpolate_rates
from wavehold.forecast.track import Track

MARGIN = 1.3  # motion may pass the training tracks' by this factor
MOTION_FLOOR = np.array([0.05, 0.1, 0.05, 0.05])  # and by this much
EVIDENCE = 0.4  # a method must win by this share over the root of the number of independent cases
# Until validation shows otherwise, a vehicle holds its course, its speed and its depth.
PRESUMED = np.array([STRAIGHT, METHODS.index("last fix")])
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


def caveats(model: ForecastModel, past: Past) -> dict[str, Any]:
    """Each reason not to trust the model, and the cases that it applies to."""
    least, most = model.validation.ranges
    seen, has = motions(past), has_recent(past, model.frame.lags)
    outside = seen > most * MARGIN + MOTION_FLOOR
    outside[:, 0] |= seen[:, 0] < least[0] / MARGIN - MOTION_FLOOR[0]
    outside[:, 1:3] &= [model.has_attitude, model.has_depth]
    found = {
        f"the {name} lies outside the training tracks' {low:.2g} to {high:.2g} {unit}": cases
        for (name, unit), low, high, cases in zip(
            MOTIONS.items(), least, most, outside.T, strict=True
        )
    }
    for column, (name, needed) in enumerate(
        (("depth", model.has_depth), ("attitude", model.has_attitude))
    ):
        found[f"there is no recent {name}, which the model was trained with"] = (
            needed & ~has[:, column]
        )
    shortest = HISTORY_STEPS * model.step
    sparse = f"the last two fixes are over {model.patience:.3g} s apart, unlike those in training"
    short = f"the track has less than {shortest:.3g} s since it began or jumped"
    return found | {
        "the track bends more than the training tracks did": _bent(model, past),
        sparse: past.silence[:, 1] > model.patience,
        short: past.ago[:, -1] < shortest,
    }


@dataclass(frozen=True, eq=False)
class Predictions:
    """A row for each case, and a column for each time ahead."""

    by_method: list[Future]  # as METHODS
    chosen: Future
    radius: Array
    methods: Any  # (horizontal and vertical, times): places in METHODS
    caveats: dict[str, Any]

    @property
    def trusted(self) -> Any:
        return ~np.any([*self.caveats.values()], axis=0)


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


def choose(model: ForecastModel, times: Array) -> Any:
    """The learned model is used only between two leads at both of which it won."""
    leads, (baseline, wins) = model.frame.leads, _winners(model)
    above = np.searchsorted(leads, times * (1 - 1e-6)).clip(max=len(leads) - 1)
    below = (np.searchsorted(leads, times * (1 + 1e-6)) - 1).clip(0)
    return np.where(wins[:, below] & wins[:, above], LEARNED, baseline[:, above])


def predict_cases(model: ForecastModel, track: Track, rows: Any, times: Array) -> Predictions:
    """`times` rise from each row's fix, and end within the model's horizon."""
    frame, leads = model.frame, model.frame.leads
    past = past_at(track, rows, frame.lags)
    if not model.has_attitude:
        past = replace(past, attitude=past.attitude * np.nan)
    if not model.has_depth:
        past = replace(past, depth=past.depth * 0)
    baselines = reckon(model.reckoning, past, leads)
    learned = ensemble_mean(frame, model.members, past, baselines[TURN])
    shares = model.validation.echo_shares * np.array([[True], [model.has_depth]])
    learned = analogue_at(track, rows, leads).blended(learned, shares)
    surface = -np.nan_to_num(past.depth[:, :1], nan=np.inf).clip(0)
    by_method = [
        Future(
            interpolate_rates(leads, each.offset, times),
            interpolate_rates(leads, each.sink, times).clip(surface),
        )
        for each in (*baselines, learned)
    ]
    level, vertical = methods = choose(model, times)
    # Whichever method is used, the area never shrinks.
    at_leads = model.validation.radius
    earlier = np.maximum.accumulate(np.choose(choose(model, leads)[0], at_leads))
    radius = np.maximum(
        np.choose(level, interpolate_rates(leads, at_leads, times)),
        np.append(0, earlier)[np.searchsorted(leads, times)],
    )
    chosen = Future(
        np.choose(level, [each.offset for each in by_method]),
        np.choose(vertical, [each.sink for each in by_method]),
    )
    radius = radius * scales(past, frame.usual)[:, :1]
    return Predictions(by_method, chosen, radius, methods, caveats(model, past))
