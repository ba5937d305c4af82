"""Fits the vehicle and its link to the recent motion, while the hold goes on.

An autoregressive filter first whitens each axis' unexplained motion. That takes the waves out of
both the motion and the thrust, and leaves what only the thrust can explain.
"""

import math
from collections.abc import Generator, Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view as windows

from wavehold.control.self_tuning import fit as unknown
from wavehold.control.self_tuning.filtering import filtered
from wavehold.control.self_tuning.fit import Fit
from wavehold.control.self_tuning.history import PAST, History, start_shares
from wavehold.control.self_tuning.response import LEAK, PERIOD, TAPS, increments
from wavehold.core.state import Array

ORDER = 12
FADING_TIME = 30.0  # seconds in which a sample's weight falls to 1/e
# The model is not exact, so the data counts for this many times less than its noise suggests.
PESSIMISM = 2.0
FEW = 50  # steps, below which it counts for less again
# In steps: the most that are used, those that can show a change, and the fewest for a fit.
MEMORY, RECENT, LEAST = 1000, 35, 25
# With fewer steps than this, the delay is searched for, since the last fit may be far off.
SEARCH_BELOW = 150
_DELAYS = np.arange(0, unknown.MAX_DELAY, 0.01)
# Another delay that is this much likelier over the recent steps, as a log, shows a change.
LIKELIER = 25.0
_GROUPS = range(3), range(3, 6)  # translation and rotation, which each have a delay
_Filters = dict[int, Array]  # by axis


class _Data(NamedTuple):
    """Rows are axes or motors, and columns are steps. Thrust starts `TAPS` - 1 steps earlier."""

    motion: Array  # each step's change of velocity, less what drag and stiffness explain
    drag_terms: Array  # its slopes for those two
    forces: Array
    commanded: Array  # the acceleration that those forces stand for
    start_loss: Array  # its slope for the start time
    weights: Array


class Identifier:
    def __init__(self, allocation: Array, guess: Fit, start: Fit | None = None) -> None:
        """`start` is what an earlier run found. An axis with a row of zeros is not fitted."""
        self._driven = [row.any() for row in allocation]
        self._allocation, self._guess = allocation, guess
        self.fit = self._prior = start or guess
        self._since = 0  # the step before which the vehicle or the link was another
        self.kept: Fit | None = None
        """The sure fit with which it set off, while it is under way."""

    def update(self, history: History) -> Iterator[None]:
        """One pass over the history, which pauses after each slice of the work."""
        count, now = min(history.steps - self._since, MEMORY), history.steps
        data = self._gather(history, count)
        filters, changed = yield from self._search(data, whole=count < SEARCH_BELOW)
        if changed:
            self.forget(now - RECENT)
            yield from self.update(history)
        else:
            yield from self._refine(data, filters)

    def skip(self, step: int, share: float) -> None:
        """Use nothing before that step, and go on from the fit, aged by that share."""
        self._since, self._prior = max(step, self._since), self.fit.aged(self._guess, share)

    def forget(self, step: int) -> None:
        """Something has changed, so start again from that step of the history."""
        self._since = max(step, self._since)
        # Under way, a short history would fit too low a gain, and each new start a lower one.
        start = self.kept.doubting_delay(self._guess) if self.kept else None
        self.fit = self._prior = start or self.fit.aged(self._guess, 1.0)

    def _gather(self, history: History, count: int) -> _Data:
        fit, velocities = self.fit, np.ascontiguousarray(history.velocities[-count - 1 :].T)
        layers = history.forces[PAST - count - TAPS + 1 : PAST].transpose(1, 2, 0).copy()
        forces = start_shares(fit.start_time).dot(layers.reshape(3, -1)).reshape(layers.shape[1:])
        effect = fit.inverse_mass @ (self._allocation * fit.gains)
        before, drag_terms = velocities[:, :-1], np.empty((6, 2, count))
        drag_terms[:, 0] = before * -PERIOD
        shortfall = drag_terms[:, 0] - drag_terms[:, 0].sum(axis=1, keepdims=True) / count
        drag_terms[:, 1] = shortfall.cumsum(axis=1) * PERIOD
        motion = velocities[:, 1:] - LEAK * before - (fit.drag[:, None] @ drag_terms)[:, 0]
        start_loss = (effect / -PERIOD) @ layers[1 if fit.start_time < PERIOD else 2]
        weights = np.exp(np.arange(min(ORDER, count // 8) - count, 0) * (PERIOD / FADING_TIME / 2))
        return _Data(motion, drag_terms, forces, effect @ forces, start_loss, weights)

    def _search(self, data: _Data, whole: bool) -> Generator[None, None, tuple[_Filters, bool]]:
        """Whiten each axis, and try a grid of delays on the `whole` or the recent steps.

        Gives the filters, and whether something has changed.
        """
        delays = np.append(_DELAYS, self.fit.delay)
        filters: _Filters = {}
        cost = np.zeros(len(delays))
        count = len(data.weights) if whole else RECENT
        for group, delay in zip(_GROUPS, self.fit.delays, strict=True):
            yield
            if not (axes := [axis for axis in group if self._driven[axis]]):
                continue
            candidates = increments(delays[:, None] + (delay - self.fit.delay), self.fit.lag)
            motion, commanded = data.motion[axes], data.commanded[axes]
            whitening = _whitening(motion - filtered(commanded, candidates[-1]), data.weights)
            filters.update(zip(axes, whitening, strict=True))
            motion = _whitened(motion, whitening, count)[:, None]
            thrust = windows(_whitened(commanded, whitening, count + TAPS - 1), TAPS, axis=1)
            thrust = np.ascontiguousarray(thrust) @ candidates.T
            cross, power = np.maximum((motion @ thrust)[:, 0], 0.0), (thrust * thrust).sum(axis=1)
            left = (motion * motion).sum(axis=2) - cross**2 / (power + 1e-18)
            cost += count / 2 * np.log(left + 1e-18).sum(axis=0)
        best = int(cost[:-1].argmin())
        likelier = cost[-1] - cost[best]
        if whole and likelier > LIKELIER / 3:
            values = self.fit.values.copy()
            values[unknown.DELAY] = delays[best]
            self.fit = replace(self.fit, values=values)
        moved = abs(delays[best] - delays[-1])
        return filters, not whole and likelier > LIKELIER and moved > 0.02

    def _refine(self, data: _Data, filters: _Filters) -> Iterator[None]:
        """One Gauss-Newton step on all of the unknowns, towards the data and the prior."""
        weights, size = data.weights, len(data.forces) + 6
        grams = np.zeros((6, size, size))
        for axis in range(6):
            if axis % 2 == 0:
                yield
            if axis % 3 == 0:
                forces, own = self._responses(data, axis // 3)
            if self._driven[axis]:
                white = filtered(np.concatenate((forces, own[axis % 3])), filters[axis]) * weights
                grams[axis] = white.dot(white.T)
        yield
        fit, prior, slopes = self.fit, self._prior, self._slopes()
        worth = weights @ weights / (PESSIMISM + FEW / len(weights))
        grams *= worth / (grams[:, -1:, -1:] + 1e-12)
        stacked = slopes.reshape(-1, len(fit.values)).T
        curvature = stacked @ (grams[:, :-1, :-1] @ slopes).reshape(-1, len(fit.values))
        pull = prior.information @ (prior.values - fit.values) + stacked @ grams[:, -1, :-1].ravel()
        covariance = np.linalg.inv(prior.information + curvature)
        change = covariance @ pull
        # The response is far from linear in the delay and the lag, so they move in short steps.
        change /= max(abs(change[unknown.DELAY]) / 0.02, abs(change[unknown.LOG_LAG]) / 0.3, 1.0)
        self.fit = Fit(fit.values + change, covariance).bounded(self._guess)

    def _responses(self, data: _Data, group: int) -> tuple[Array, Array]:
        """In translation or in rotation, the motion that each motor's force would give.

        And for each of those axes: its slopes for the delay, the log lag, the start time, the drag
        and the stiffness, and then what is left of its motion.
        """
        fit, step, axes = self.fit, 0.002, slice(3 * group, 3 * group + 3)
        delays, lags = np.array([[[0], [step], [0]], [[1], [1], [math.exp(step)]]])
        present, later, slower = increments(fit.delays[group] + delays, fit.lag * lags)
        commanded = data.commanded[axes]
        answers = filtered(np.concatenate((commanded, data.start_loss[axes], data.forces)), present)
        own = np.empty((3, 6, answers.shape[1]))
        own[:, 0] = filtered(commanded, (later - present) / step)
        own[:, 1] = filtered(commanded, (slower - present) / step)
        own[:, 2], own[:, 3:5] = answers[3:6], data.drag_terms[axes]
        own[:, 5] = data.motion[axes] - answers[:3]
        return answers[6:], own

    def _slopes(self) -> Array:
        """For each axis, how much of each of its `_responses` a unit of each unknown adds."""
        gains = self.fit.gain_slopes(self._allocation)
        own = np.zeros((6, 5, gains.shape[2]))
        own[:, 0, unknown.DELAY] = own[:3, 0, unknown.ACCEL_DELAY] = 1.0
        own[:, 1, unknown.LOG_LAG] = own[:, 2, unknown.START_TIME] = 1.0
        own[:, 3:, unknown.DRAG : unknown.INVERSE_MASS] = np.eye(12).reshape(6, 2, 12)
        return np.concatenate((gains, own), axis=1)


def _whitening(signals: Array, weights: Array) -> Array:
    """For each row, the prediction-error filter of an autoregressive fit, oldest sample first."""
    order = signals.shape[1] - len(weights)
    past = windows(signals, len(weights), axis=1) * weights
    grams = past @ past.swapaxes(1, 2)
    ridges = (1e-7 * grams[:, :1, :1] + 1e-16) * np.eye(order)
    filters = np.ones((len(signals), order + 1))
    filters[:, :-1] = -np.linalg.solve(grams[:, :-1, :-1] + ridges, grams[:, :-1, -1:])[:, :, 0]
    return filters


def _whitened(signals: Array, filters: Array, count: int) -> Array:
    """The last `count` samples of each row, through its own filter."""
    return np.array(list(map(np.correlate, signals[:, 1 - count - filters.shape[1] :], filters)))
