"""The general model's forecast, moved towards a trained model's as far as this track allows."""

from typing import Any, NamedTuple

import numpy as np

from wavehold.core.state import Array
from wavehold.forecast.general.model import (
    Outlook,
    general_outlook,
    network_outlook,
    shipped_weights,
)
from wavehold.forecast.model import ForecastModel
from wavehold.forecast.track import Track
from wavehold.forecast.trained import Predictions, predict_cases

# In horizons: how far a trial looks ahead, and how long it counts.
TRIAL_LEAD, TRIAL_MEMORY = 1 / 6, 8
TRIALS_A_LEAD = 3
PRIOR_SHARE, PRIOR_TRIALS = 0.3, 1.5
LEAST_SHARE = 0.5  # of the radius and depth, in which a trained model knows the vehicle better


class Blend(NamedTuple):
    outlook: Outlook
    trained: Predictions | None  # at the same times, or at the horizon for later ones


def _share(model: ForecastModel, track: Track, rows: Any) -> Array:
    """For each row, the least-squares share over the trials that had ended by then.

    A model that has met this kind of mission earns a large one, and on a new kind it loses it.
    """
    trail, lead = track.trail, max(TRIAL_LEAD * model.horizon, model.step)
    now, memory = track.t[rows], TRIAL_MEMORY * model.horizon
    trials = np.unique((track.t - track.t[0]) // (lead / TRIALS_A_LEAD), return_index=True)[1]
    trials = trials[(track.t[trials] >= now.min() - memory) & (track.t[trials] + lead <= now.max())]
    if not len(trials):
        return np.full(len(rows), PRIOR_SHARE)
    t, trained = track.t[trials], predict_cases(model, track, trials, np.array([lead]))
    general = network_outlook(shipped_weights(), trail, trials, 0 * t + lead).offset
    missed = np.interp(t + lead, trail.t, trail.position) - trail.position[trials] - general
    change = trained.chosen.offset[:, 0] * track.north[trials] - general
    terms = np.array(
        [(change.conj() * missed).real, np.abs(change) ** 2, np.abs(missed) ** 2, 1 + 0 * t]
    )
    sums = np.pad((terms * trained.trusted).cumsum(axis=1), ((0, 0), (1, 0)))
    first, end = np.searchsorted(t, now - memory), np.searchsorted(t + lead, now, side="right")
    agreement, size, error, count = sums[:, end] - sums[:, first]
    prior = PRIOR_TRIALS * error / count.clip(1) + 1e-9
    return np.asarray((agreement + prior * PRIOR_SHARE) / (size + prior)).clip(0, 1)


def blend_at(model: ForecastModel | None, track: Track, rows: Any, times: Array) -> Blend:
    """`times` rise from each row's fix. Past its horizon, a trained model adds nothing more."""
    known = times.clip(max=model.horizon if model else np.inf)
    asked, places = np.unique(np.append(times, known), return_inverse=True)
    offset, sink, radius = general_outlook(track.trail, rows, asked)
    offset = offset * track.north[rows, None].conj()
    general, then = (
        Outlook(offset[:, at], sink[:, at], radius[:, at]) for at in np.split(places, 2)
    )
    if model is None:
        return Blend(general, None)
    trained = predict_cases(model, track, rows, known)
    share = _share(model, track, rows) if model.blended else np.ones(len(rows))
    share, other = ((each * trained.trusted)[:, None] for each in (share, share.clip(LEAST_SHARE)))
    wider = trained.radius - then.radius  # it narrows the area only by the share that it earned
    outlook = Outlook(
        general.offset + share * (trained.chosen.offset - then.offset),
        general.sink + other * model.has_depth * np.nan_to_num(trained.chosen.sink - then.sink),
        general.radius + np.maximum(share * wider, other * wider),
    )
    return Blend(outlook, trained)
