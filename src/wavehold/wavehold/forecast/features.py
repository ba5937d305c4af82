"""What the networks are given, and how their output becomes a path.

Inputs are relative to the vehicle's course, depth and speed, so no place or bearing is learned.
A linear path gives a first forecast, whose legs the network then turns and stretches.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from wavehold.core.state import Array
from wavehold.forecast.cases import Future, Past, Rows

# What each input is multiplied by when port and starboard change places.
ATTITUDE_MIRROR = np.array([-1, -1, -1, -1, -1, 1, 1])
POSITION_MIRROR = np.array([-1, -1, 1, 1, 1, 1, 1, 1, 1, 1])
OUTPUTS = 3  # for each lead: stretch, turn and sink
SPANS = 6  # mean rates that the linear path mixes
RIDGE = 10.0  # the prior on the first term alone, counted in independent cases
SLOWEST = 1e-3  # m/s
Member = dict[str, Array]  # one network's weights, and its linear path's


@dataclass(frozen=True, eq=False)
class LinearPath(Rows):
    """The linear path, leg by leg, and the size of the changes that a network makes to it."""

    length: Any
    bearing: Any
    sink: Any
    stretch_size: Any
    turn_size: Any
    sink_size: Any


def decode(xp: Any, linear_path: LinearPath, output: Any) -> tuple[Any, Any, Any]:
    """North, east and down from (cases, leads, OUTPUTS). `xp` is numpy or torch."""
    length = linear_path.length + linear_path.stretch_size * output[..., 0]
    bearing = linear_path.bearing + (linear_path.turn_size * output[..., 1]).cumsum(1)
    north, east = ((length * part(bearing)).cumsum(1) for part in (xp.cos, xp.sin))
    return north, east, linear_path.sink + linear_path.sink_size * output[..., 2]


def mean_speeds(past: Past) -> Array:
    """Each case's mean horizontal and vertical speed."""
    travelled = np.abs(np.diff(np.nan_to_num(past.depth))).sum(axis=1)
    return np.column_stack([past.speed, travelled / past.ago[:, -1].clip(1e-9)])


def scales(past: Past, usual: Array) -> Array:
    """The mean speeds, with a soft floor of half the training tracks' usual ones."""
    return np.asarray(np.hypot(mean_speeds(past), usual.clip(SLOWEST) / 2))


def raw_inputs(past: Past, turning: Future, lags: Array, usual: Array) -> tuple[Array, Array]:
    """The attitude and the position sequence, as (cases, lags, inputs), oldest first."""
    spans, (speed, dive) = np.diff(lags, prepend=0), scales(past, usual).T[..., None]
    course = np.angle(turning.offset[:, :1])
    velocity, mean = (
        rate(past.offset) * np.exp(-1j * course) / speed for rate in (past.rate, past.mean_rate)
    )

    def change(rate: Array) -> Array:
        return np.asarray(-np.diff(rate, append=rate[:, -1:]) / spans * lags[0])

    roll, pitch, yaw = np.moveaxis(past.attitude, -1, 0)
    turn, heading, depth = past.rate(yaw), yaw[:, :-1] - course, np.nan_to_num(past.depth)
    slip = np.sin(heading - np.angle(velocity)) * np.abs(velocity)
    attitude = [roll[:, :-1], np.sin(heading), turn, change(turn), slip]
    attitude += [pitch[:, :-1], np.cos(heading)]
    position = [velocity.imag, mean.imag, velocity.real, mean.real]
    position += [np.abs(velocity) * speed, change(np.abs(velocity))]
    position += [past.rate(depth) / dive, past.mean_rate(depth) / dive]
    position += [np.diff(past.ago) / spans, np.broadcast_to(np.log(lags), velocity.shape)]
    return np.nan_to_num(np.stack(attitude, axis=-1))[:, ::-1], np.stack(position, axis=-1)[:, ::-1]


def standardisation(inputs: Array, mirror: Array) -> Array:
    """A centre and a spread for each input. One that a mirror reverses is centred on zero."""
    centre = np.where(mirror > 0, inputs.mean(axis=(0, 1)), 0.0)
    spread = np.sqrt(np.square(inputs - centre).mean(axis=(0, 1)))
    return np.stack([centre, np.where(spread > 1e-6, spread, 1.0)])


def depth_range(past: Past) -> Array:
    return np.asarray(np.ptp(np.nan_to_num(past.depth), axis=1))


def _persistence(past: Past, leads: Array) -> Array:
    """How much a vertical speed still tells at each lead, from 1 to 0.

    It says little once the vehicle has had the time to cross its recent range of depth.
    """
    crossing = depth_range(past) / mean_speeds(past)[:, 1].clip(1e-9)
    return np.asarray(np.exp(-np.square(leads / crossing[:, None].clip(leads[0]))))


def _terms(past: Past, turning: Future, leads: Array) -> tuple[Any, Any]:
    """(cases, leads, terms) for the horizontal and the vertical. The first needs no training."""
    some = np.linspace(0, past.ago.shape[1] - 2, SPANS).round().astype(int)
    depth, persistence = np.nan_to_num(past.depth), _persistence(past, leads)
    level, sink = (
        past.mean_rate(each)[:, None, some] * leads[:, None] for each in (past.offset, depth)
    )
    # After that, a vehicle that dives and climbs by turns is best sought at its mean depth.
    above = (depth[:, 1:] + depth[:, :-1]) / 2 - depth[:, :1]
    to_mean = (above * np.diff(past.ago)).sum(axis=1) / past.ago[:, -1].clip(1e-9)
    back, sink = to_mean[:, None] * (1 - persistence), sink * persistence[..., None]
    vertical = [sink[..., 0] + back, back, turning.sink * persistence, sink]
    return np.dstack([turning.offset, level]), np.dstack(vertical)


def _ridge(terms: Any, truth: Any, independent: Array) -> Array:
    """For each lead, real weights fitted to the first term's residual."""
    weights = np.zeros(terms.shape[1:])
    for lead in np.flatnonzero(np.isfinite(truth).any(axis=0)):
        known = np.isfinite(truth[:, lead])
        given = terms[known, lead]
        left = truth[known, lead] - given[:, 0]
        penalty = RIDGE * np.vdot(left, left).real / independent[lead] + 1e-9
        gram = (given.conj().T @ given).real + penalty * np.eye(given.shape[1])
        weights[lead] = np.linalg.lstsq(gram, (given.conj().T @ left).real)[0]
    weights[:, 0] += 1
    return weights


def fit_linear(
    past: Past, turning: Future, future: Future, leads: Array, independent: Array
) -> dict[str, Array]:
    level, sink = _terms(past, turning, leads)
    vertical = _ridge(sink, future.sink, independent)
    # Overshooting the mean depth would fit one mission's dive cycle; the analogue covers that.
    vertical[:, 1] = (vertical[:, 0] + vertical[:, 1]).clip(0, 1) - vertical[:, 0]
    return {"linear.level": _ridge(level, future.offset, independent), "linear.sink": vertical}


@dataclass(frozen=True, eq=False)
class Frame:
    """What all members share: their times, and the sizes of things in the training tracks."""

    lags: Array
    leads: Array
    usual: Array  # horizontal and vertical speed
    widest: Array  # range of depth in one past
    attitude_standard: Array
    position_standard: Array

    def inputs(self, past: Past, turning: Future) -> list[Array]:
        """The attitude and the position sequence, standardised, with large values compressed."""
        raw = raw_inputs(past, turning, self.lags, self.usual)
        standards = self.attitude_standard, self.position_standard
        return [np.arcsinh((each - by[0]) / by[1]) for each, by in zip(raw, standards, strict=True)]

    def linear_path(self, member: Member, past: Past, turning: Future) -> LinearPath:
        leads = self.leads
        level, sink = _terms(past, turning, leads)
        legs = np.diff((level * member["linear.level"]).sum(axis=2), prepend=0)
        (speed, dive), spans = scales(past, self.usual).T[..., None], np.diff(leads, prepend=0)
        # Fade the learned depth out for a dive longer than any in training.
        familiar = (self.widest / depth_range(past).clip(1e-9)).clip(max=1)[:, None] ** 4
        extrapolated = sink[..., 0] - sink[..., 1]  # the present rate, with no pull to the mean
        return LinearPath(
            np.abs(legs),
            np.angle(legs),
            familiar * (sink * member["linear.sink"]).sum(axis=2) + (1 - familiar) * extrapolated,
            0.7 * speed * spans * np.sqrt(leads / leads[-1]),
            np.broadcast_to(1.2 * np.sqrt(spans / leads[-1]), legs.shape),
            familiar * dive * leads * _persistence(past, leads),
        )
