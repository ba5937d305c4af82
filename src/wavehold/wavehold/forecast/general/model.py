"""The general model's file, and its forecast at any time ahead."""

import math
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from wavehold.core.state import Array
from wavehold.forecast.general.features import features
from wavehold.forecast.general.hedge import hedged
from wavehold.forecast.plane import Plane, interpolate_rates
from wavehold.forecast.trail import Trail
from wavehold.models.weights import read_weights, write_weights

MIXING = 0.1  # what one unit of output gives a guess
LEAST_RADIUS = 0.002  # of the distance run
SHIPPED_GENERAL = Path(__file__).parents[2] / "models" / "forecast-general.safetensors"
KIND, VERSION = "general forecast model", 1
GROWTH = 2**0.5  # from one lead at which the network is asked to the next, starting at 1 s
KNOWN_SHARE, ALWAYS_KNOWN = 0.5, 33.0  # a track tells this share of its length ahead, or so many s
SOON = 6  # leads back from the last known one, to where the forecast still shows the course
BEND = 0.15  # a change of velocity by this share ends a straight run
# A straight run is carried on sooner by this share, and at no less than this share of its speed.
STRAIGHT_SOONER, STRAIGHT_WAY = 0.65, 0.8
BEYOND = math.ceil(-math.log(1 - STRAIGHT_SOONER, GROWTH))  # leads
CHUNK = 2000
Weights = dict[str, Array]


class Outlook(NamedTuple):
    """Metres from the fix. Each is (cases, times)."""

    offset: Plane
    sink: Array
    radius: Array


def save_general(weights: Weights, about: dict[str, Any], path: Path) -> None:
    halves = {name: each.astype(np.float16) for name, each in weights.items()}
    write_weights(path, KIND, VERSION, {"about": about}, halves)


@cache
def shipped_weights() -> Weights:
    return read_weights(SHIPPED_GENERAL, KIND, VERSION, lambda stored: stored.tensors)


def forward(weights: Weights, inputs: Array) -> Array:
    def linear(name: str, given: Array) -> Array:
        return np.asarray(given @ weights[f"{name}.weight"].T + weights[f"{name}.bias"])

    def silu(given: Array) -> Array:
        return np.asarray(given * (1 + np.tanh(given / 2)) / 2)

    state = silu(linear("first", inputs))
    for block in range(len(weights) // 2 - 2):
        state = state + silu(linear(f"blocks.{block}", state))
    return linear("head", state)


def _one_way(weights: Weights, trail: Trail, rows: Any, leads: Array) -> Outlook:
    seen = features(trail, rows, leads)
    mix, depth_mix, log_radius = np.hsplit(forward(weights, seen.inputs), [seen.level.shape[1], -1])
    return Outlook(
        leads * (seen.present + seen.unit * MIXING * (mix * seen.level).sum(axis=1)),
        seen.depth_unit * MIXING * (depth_mix * seen.vertical).sum(axis=1),
        leads * np.abs(seen.unit) * np.exp(log_radius[:, 0].clip(-10, 3)),
    )


def network_outlook(weights: Weights, trail: Trail, rows: Any, leads: Array) -> Outlook:
    """The mean of the forecasts for the track and for its mirror image."""
    seen, mirrored = (_one_way(weights, each, rows, leads) for each in (trail, trail.mirrored()))
    offset, radius = (seen.offset + mirrored.offset.conj()) / 2, (seen.radius + mirrored.radius) / 2
    offset, widened = hedged(trail, rows, leads, offset, radius)
    return Outlook(offset, (seen.sink + mirrored.sink) / 2, widened)


def known_ahead(trail: Trail, rows: Any) -> Array:
    """How far ahead the track before each fix says anything."""
    return np.asarray((KNOWN_SHARE * (trail.t - trail.since)[rows]).clip(ALWAYS_KNOWN))


def _running(trail: Trail, rows: Any, known: Array) -> tuple[Plane, Array]:
    """The present velocity, and from 0 to 1 how straight the vehicle runs."""
    spans = np.minimum(known * np.array([1 / 16, 1 / 8]), (trail.t - trail.since)[rows, None])
    then = np.interp(trail.t[rows, None] - spans, trail.t, trail.position)
    present, longer = np.hsplit((trail.position[rows, None] - then) / spans.clip(1e-9), 2)
    return present, np.exp(-np.square(np.abs(present - longer) / (BEND * np.abs(present) + 1e-9)))


def _smoothed(trail: Trail, rows: Any, leads: Array, last: Any) -> tuple[Plane, Array, Array]:
    """At each lead the mean velocity, the sink and how fast the area widens. Past `last` they hold.

    At each lead the network sees the past cut up differently, and errs differently. So a mean over
    neighbouring leads gains as an ensemble would, with no more networks.
    """
    asked = np.concatenate([leads[:1] / GROWTH, leads, leads[-1:] * GROWTH])
    case, lead = np.nonzero(np.arange(len(asked)) <= last + 2)
    parts = [
        network_outlook(shipped_weights(), trail, rows[case[some]], asked[lead[some]])
        for some in np.array_split(np.arange(len(case)), len(case) // CHUNK + 1)
    ]
    offset, sink, radius = (np.concatenate(each) for each in zip(*parts, strict=True))
    places = np.flatnonzero(lead == 1)[:, None] + np.minimum(np.arange(len(leads)), last)
    around = places[..., None] + [-1, 0, 1]
    velocity, widening = ((each / asked[lead])[around].mean(axis=2) for each in (offset, radius))
    return velocity, sink[places], widening


def general_outlook(trail: Trail, rows: Any, times: Array) -> Outlook:
    """`times` rise, and count from each fix. Depth is held past what the track can tell."""
    # The leads run on past the last time, lest their end be taken for that of what the track tells.
    count = max(math.ceil(math.log(times[-1], GROWTH)), 0) + 1 + BEYOND
    leads = GROWTH ** np.arange(count)
    last = np.searchsorted(leads, known_ahead(trail, rows), side="right")[:, None] - 1
    known, needed = leads[last], count - 1 - BEYOND
    all_trusted = (known * (1 - STRAIGHT_SOONER)).clip(ALWAYS_KNOWN) >= leads[needed]
    velocity, sink, widening = _smoothed(trail, rows, leads, np.where(all_trusted, needed, last))

    # Further on it keeps to its course, making as much way as it was forecast to make. Whatever
    # turns the track held, a vehicle that now runs straight south is then forecast south.
    course = np.take_along_axis(velocity, (last - SOON).clip(0), axis=1)
    present, straight = _running(trail, rows, known)
    way = (np.abs(velocity[:, -1:]) / np.abs(course).clip(1e-9)).clip(STRAIGHT_WAY * straight, 1)
    onward = way * (course + straight * (present - course))
    trusted = ((known * (1 - STRAIGHT_SOONER * straight)).clip(ALWAYS_KNOWN) / leads).clip(
        max=1
    ) ** 3
    offset = leads * (onward + trusted * (velocity - onward))
    told = (known / leads).clip(max=1)
    # And it may have turned any way, so the area comes to widen as fast as the vehicle goes.
    radius = leads * (widening + (1 - told) * (np.abs(course) - widening).clip(0))
    radius = np.maximum.accumulate(radius, axis=1)
    return Outlook(
        interpolate_rates(leads, offset, times),
        interpolate_rates(leads, sink, times, power=0) * times.clip(max=1),
        interpolate_rates(leads, radius, times, power=0) * times.clip(max=1),
    )
