"""From tracks to a model: cases, folds, networks, and what validation says of each method."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from wavehold.core.errors import WaveholdError
from wavehold.core.settings import changed
from wavehold.core.state import Array
from wavehold.forecast.analogue import Analogue, analogue_at
from wavehold.forecast.baselines import Reckoning, fit_reckoning, reckon
from wavehold.forecast.cases import (
    HISTORY_STEPS,
    SILENT_STEPS,
    Future,
    Past,
    future_at,
    past_at,
    time_grid,
)
from wavehold.forecast.ensemble import ensemble_mean
from wavehold.forecast.features import (
    ATTITUDE_MIRROR,
    POSITION_MIRROR,
    Frame,
    Member,
    depth_range,
    fit_linear,
    mean_speeds,
    raw_inputs,
    scales,
    standardisation,
)
from wavehold.forecast.model import TURN, ForecastModel, Validation
from wavehold.forecast.settings import MAX_HORIZON, ForecastSettings
from wavehold.forecast.track import Track
from wavehold.forecast.trained import has_recent, motions

LAGS, LEADS = 16, 16
MAX_STEPS = 600  # in a horizon
MIN_CASES, MAX_CASES, MAX_VALIDATION = 40, 20_000, 1000
COVERAGE = 0.95
FLOOR = 0.01  # m: no error or radius counts as less


@dataclass(frozen=True, eq=False)
class Dataset:
    """Every case of the training tracks, in order, with the baselines' forecasts."""

    frame: Frame
    reckoning: Reckoning
    past: Past
    future: Future
    baselines: list[Future]
    analogue: Analogue
    clock: Array  # one for all tracks, which follow each other more than a horizon apart
    names: list[str]
    patience: float

    def independent(self, rows: Any) -> Array:
        """For each lead, about how many of these cases do not overlap."""
        known = np.isfinite(self.future.offset[rows]).T
        return np.array(
            [
                max(len(np.unique(self.clock[rows][some] // lead)), 1)
                for some, lead in zip(known, self.frame.leads, strict=True)
            ]
        )

    def updates(self, settings: ForecastSettings) -> int:
        """For each network: at most one for each case, since more overfit."""
        return min(settings.updates, len(self.past))

    def fold(self, number: int, folds: int) -> tuple[Any, Any]:
        """Rows that train and that validate. No moment is in the future of both."""
        held = np.array_split(np.arange(len(self.clock)), folds)[number]
        since, until = self.clock[held[[0, -1]]] + self.frame.leads[-1] * np.array([-1, 1])
        return np.flatnonzero((self.clock < since) | (self.clock > until)), held


def errors_of(forecast: Future, truth: Future) -> Array:
    """Horizontal and vertical, in metres."""
    return np.stack([np.abs(forecast.offset - truth.offset), np.abs(forecast.sink - truth.sink)])


def rms_over_cases(errors: Array) -> Array:
    """Over the cases, which are the last axis but one, without those that are unknown."""
    count = np.isfinite(errors).sum(axis=-2).clip(1)
    return np.asarray(np.sqrt(np.nansum(np.square(errors), axis=-2) / count))


def times_for(tracks: Sequence[Track], settings: ForecastSettings) -> tuple[Array, Array]:
    for track in tracks:
        if len(track.t) <= HISTORY_STEPS:
            raise WaveholdError(f"{track.name}: {len(track.t)} distinct fixes are too few to learn")
    track = max(tracks, key=lambda track: track.dives.max())
    longest = float(track.dives.max())
    interval = float(np.median([np.median(np.diff(track.t)) for track in tracks]))
    furthest = MAX_STEPS * max(track.dives.sum() / len(track.t), 1.0)
    horizon = settings.horizon or float(f"{min(longest / 6, furthest, MAX_HORIZON):.2g}")
    span = max(track.duration for track in tracks)
    if horizon > span / 3:
        raise WaveholdError(
            f"a horizon of {horizon:g} s needs a track of {3 * horizon:g} s, "
            f"and the longest has {span:.0f} s"
        )
    if horizon < interval:
        raise WaveholdError(
            f"a horizon of {horizon:g} s is less than {interval:.3g} s between fixes"
        )
    step = interval * np.ceil(horizon / MAX_STEPS / interval - 0.01).clip(1)
    memory = max(settings.memory * horizon, 2 * HISTORY_STEPS * step)
    return time_grid(step, memory, LAGS), time_grid(step, horizon, LEADS)


def cases_of(
    track: Track, lags: Array, leads: Array, needed: Any, spacing: float = 0.0
) -> tuple[Any, Past, Future]:
    """The rows with a past and some future. `needed` says whether depth and attitude are."""
    slots = np.rint((track.t - track.t[0]) / max(spacing, lags[0]))
    _, rows = np.unique(slots, return_index=True)  # at most one fix in each `spacing`
    rows = rows[(track.t - track.unbroken_since)[rows] >= HISTORY_STEPS * lags[0]]
    past = past_at(track, rows, lags)
    future = future_at(track, rows, past, leads, lags[0])
    usable = has_recent(past, lags)[:, needed].all(axis=1) & np.isfinite(future.offset).any(axis=1)
    return rows[usable], past[usable], future[usable]


def prepare(tracks: Sequence[Track], settings: ForecastSettings) -> Dataset:
    # Drop duplicate tracks: they would leak between folds and make the radius too small.
    tracks = list({track.location.tobytes(): track for track in tracks}.values())
    lags, leads = times_for(tracks, settings)
    needed = np.all([[track.depth is not None, track.attitude is not None] for track in tracks], 0)
    spacing = sum(track.dives.sum() for track in tracks) / MAX_CASES
    pasts, futures, analogues, clocks, elapsed = [], [], [], [], 0.0
    for track in tracks:
        depth, attitude = track.depth if needed[0] else None, track.attitude if needed[1] else None
        rows, past, future = cases_of(
            replace(track, depth=depth, attitude=attitude), lags, leads, needed, spacing
        )
        pasts.append(past)
        futures.append(future)
        analogues.append(analogue_at(track, rows, leads))
        clocks.append(elapsed + track.t[rows] - track.t[0])
        elapsed += track.duration + 2 * leads[-1]
    past, future = Past.joined(pasts), Future.joined(futures)
    if len(past) < max(MIN_CASES, settings.members):
        raise WaveholdError(f"the tracks give {len(past)} usable cases, and {MIN_CASES} are needed")
    reached = np.isfinite(future.offset).any(axis=0)
    if not reached.all():
        raise WaveholdError(
            f"no stretch of the tracks reaches {leads[~reached][0]:.3g} s ahead; "
            "give a shorter --horizon"
        )
    reckoning = fit_reckoning(past, future, leads)
    baselines, usual = reckon(reckoning, past, leads), mean_speeds(past).mean(axis=0)
    attitudes, positions = raw_inputs(past, baselines[TURN], lags, usual)
    standards = (
        standardisation(attitudes, ATTITUDE_MIRROR),
        standardisation(positions, POSITION_MIRROR),
    )
    return Dataset(
        Frame(lags, leads, usual, depth_range(past).max(keepdims=True), *standards),
        reckoning,
        past,
        future,
        baselines,
        Analogue.joined(analogues),
        np.concatenate(clocks),
        [track.name for track in tracks],
        max(SILENT_STEPS * lags[0], *(2 * np.quantile(np.diff(each.t), 0.99) for each in tracks)),
    )


def train_member(
    dataset: Dataset,
    settings: ForecastSettings,
    number: int,
    advance: Callable[[], None] = lambda: None,
) -> tuple[Member, Future]:
    """One network, and its forecasts for the fold that it did not learn from."""
    from wavehold.forecast.network import train_network

    frame, past, future = dataset.frame, dataset.past, dataset.future
    turning = dataset.baselines[TURN]
    rows, held = dataset.fold(number, settings.members)
    if not len(rows):
        raise WaveholdError("the tracks are too short to validate on; give a shorter --horizon")
    member = fit_linear(
        past[rows], turning[rows], future[rows], frame.leads, dataset.independent(rows)
    )
    member |= train_network(
        frame.inputs(past, turning),
        frame.linear_path(member, past, turning),
        future,
        rms_over_cases(errors_of(turning, future)).clip(FLOOR),
        (rows, held[:: -(-len(held) // MAX_VALIDATION)]),
        changed(settings, updates=dataset.updates(settings)),
        settings.seed * 100 + number,
        advance,
    )
    return member, ensemble_mean(frame, [member], past[held], turning[held])


def _validate(dataset: Dataset, learned: Future) -> Validation:
    independent = dataset.independent(slice(None))
    shares = dataset.analogue.best_shares(learned, dataset.future, independent)
    learned = dataset.analogue.blended(learned, shares)
    errors = np.stack(
        [errors_of(each, dataset.future) for each in (*dataset.baselines, learned)], 1
    )
    scaled = errors[0].clip(FLOOR) / scales(dataset.past, dataset.frame.usual)[:, :1]
    # Split conformal prediction, counting overlapping cases as one.
    levels = (COVERAGE * (1 + 1 / independent)).clip(max=1)
    radius = [np.nanquantile(scaled[..., lead], level, axis=1) for lead, level in enumerate(levels)]
    seen = motions(dataset.past)
    return Validation(
        rms_over_cases(errors),
        np.maximum.accumulate(np.column_stack(radius), axis=1),
        independent,
        shares,
        np.stack([seen.min(axis=0), seen.max(axis=0)]),
    )


def train(
    dataset: Dataset, settings: ForecastSettings, advance: Callable[[], None] = lambda: None
) -> ForecastModel:
    members, forecasts = zip(
        *(train_member(dataset, settings, number, advance) for number in range(settings.members)),
        strict=True,
    )
    return ForecastModel(
        dataset.frame,
        dataset.reckoning,
        _validate(dataset, Future.joined(forecasts)),
        list(members),
        bool(np.isfinite(dataset.past.depth).all()),
        bool(np.isfinite(dataset.past.attitude).all()),
        dataset.patience,
        True,
        {"settings": settings.model_dump(), "tracks": dataset.names, "cases": len(dataset.past)},
    )
