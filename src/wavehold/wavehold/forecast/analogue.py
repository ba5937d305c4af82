"""Analogue forecasting: what followed similar stretches of this track, since missions repeat."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from wavehold.core.state import Array
from wavehold.forecast.cases import Future, Rows, past_at
from wavehold.forecast.plane import Plane
from wavehold.forecast.track import Track

HORIZONS = 4  # how far back it looks
POINTS, MATCHED, NEAREST = 240, 20, 12  # samples in all, in a match, and before the first match
# A match counts for half when its squared error is this share of the motion's own variance.
HALF_WEIGHT, ERROR_FLOOR, SHARPNESS = 0.15, 0.01, 3
CHUNK = 200
PRIOR_SHARE, PRIOR_CASES = 0.7, 2.0


@dataclass(frozen=True, eq=False)
class Analogue(Rows):
    offset: Plane
    sink: Array
    trust: Array  # (cases, horizontal and vertical, leads), from 0 to 1

    def blended(self, other: Future, shares: Array) -> Future:
        """`shares` is what a full trust is worth, horizontally and vertically at each lead."""
        level, vertical = np.moveaxis(self.trust * shares, 1, 0)
        return Future(
            other.offset + level * (self.offset - other.offset),
            other.sink + vertical * (self.sink - other.sink),
        )

    def best_shares(self, other: Future, truth: Future, independent: Array) -> Array:
        """By least squares, near PRIOR_SHARE where the training tracks seldom repeat."""
        full = self.blended(other, np.ones(1))
        shares = []
        for name in ("offset", "sink"):
            left = getattr(truth, name) - getattr(other, name)
            change = getattr(full, name) - getattr(other, name) + 0 * left  # keeps its NaNs
            prior = PRIOR_CASES * np.nansum(np.abs(left) ** 2, axis=0) / independent + 1e-12
            shares.append(
                (np.nansum((change.conj() * left).real, axis=0) + prior * PRIOR_SHARE)
                / (np.nansum(np.abs(change) ** 2, axis=0) + prior)
            )
        return np.array(shares).clip(0, 1)


def _weights(mismatch: Array, variance: Array, logged: Any) -> Array:
    relative = mismatch.clip(0) / (variance[:, None] + 1e-9)
    return np.where(
        logged, ((HALF_WEIGHT + ERROR_FLOOR) / (relative + ERROR_FLOOR)) ** SHARPNESS, 0.0
    )


def _followed(series: Any, origins: Any, weights: Any, ahead: Array) -> tuple[Any, Array]:
    """The weighted mean of where the series went from each earlier moment, and the trust in it.

    The series runs back in time. A weight's angle turns what followed that moment.
    """
    means, best, sizes = [], [], np.abs(weights)
    for lead in ahead.tolist():
        whole = math.ceil(lead - 1e-6)
        first, end = max(whole, NEAREST), POINTS - MATCHED + 1
        later, sooner = (series[:, first - back : end - back] for back in (whole, whole - 1))
        usable = np.s_[:, first - NEAREST :]
        went = later + (whole - lead) * (sooner - later) - origins[usable]
        means.append((weights[usable] * went).sum(axis=1) / sizes[usable].sum(axis=1).clip(1e-300))
        best.append(sizes[usable].max(axis=1))
    return np.transpose(means), np.transpose(best) / (1 + np.transpose(best))


def _analogue(track: Track, rows: Any, leads: Array) -> Analogue:
    spacing = HORIZONS * leads[-1] / POINTS
    past = past_at(track, rows, spacing * np.arange(1, POINTS + 1))
    shifts, ahead = np.arange(NEAREST, POINTS - MATCHED + 1), leads / spacing
    logged = (shifts + MATCHED) * spacing <= past.ago[:, -1:] + 1e-6
    recency = np.linspace(2, 0, MATCHED, endpoint=False) / (MATCHED + 1)

    def compared(series: Any) -> tuple[Any, Array]:
        """The products of the latest stretch with each earlier one, and their sums of squares."""
        earlier = sliding_window_view(series[:, :POINTS], MATCHED, axis=1)[:, NEAREST:]
        latest = series[:, :MATCHED]
        squares = sliding_window_view(np.abs(series[:, :POINTS]) ** 2, MATCHED, axis=1) @ recency
        products = np.einsum("csm,cm->cs", earlier, latest.conj() * recency).conj()
        return products, squares[:, :1] + squares[:, NEAREST:]

    # An earlier stretch may have run on any bearing, so it is turned to fit.
    hops = -np.diff(past.offset)
    products, squares = compared(hops)
    variance = np.abs(hops[:, :MATCHED] - (hops[:, :MATCHED] @ recency)[:, None]) ** 2 @ recency
    weights = _weights(squares - 2 * np.abs(products), variance, logged)
    turns = np.exp(1j * np.angle(products))
    offset, level = _followed(past.offset, past.offset[:, shifts], weights * turns, ahead)

    depth = np.nan_to_num(past.depth - past.depth[:, :1])
    products, squares = compared(depth)
    weights = _weights(squares - 2 * products, depth[:, :MATCHED].var(axis=1), logged)
    sink, vertical = _followed(depth, np.zeros_like(weights), weights, ahead)
    return Analogue(offset, sink, np.stack([level, vertical], axis=1))


def analogue_at(track: Track, rows: Any, leads: Array) -> Analogue:
    chunks = np.array_split(rows, len(rows) // CHUNK + 1)
    return Analogue.joined([_analogue(track, chunk, leads) for chunk in chunks])
