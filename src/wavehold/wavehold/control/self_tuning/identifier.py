"""Fits the vehicle and its link to the recent motion, while the hold goes on.

An autoregressive filter first whitens each axis' unexplained motion. That takes the waves out of
both the motion and the thrust, and leaves what only the thrust can explain.
"""

from collections.abc import Generator, Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view as windows

from wavehold.control.self_tuning import fit as unknown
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
        fit, velocities = self.fit, history.velocities[-count - 1 :].T
        layers = history.forces[PAST - count - TAPS + 1 : PAST].transpose(1, 2, 0)
        forces = np.tensordot(start_shares(fit.start_time), layers, 1)
        effect = fit.inverse_mass @ (self._allocation * fit.gains)
        before = velocities[:, :-1]
        travel = np.cumsum(before - before.mean(axis=1, keepdims=True), axis=1) * PERIOD
        drag_terms = np.stack([before, travel], axis=1) * -PERIOD
        motion = velocities[:, 1:] - LEAK * before - (fit.drag[:, None] @ drag_terms)[:, 0]
        start_loss = effect @ layers[1 if fit.start_time < PERIOD else 2] / -PERIOD
        weights = np.exp(np.arange(min(ORDER, count // 8) - count, 0) * (PERIOD / FADING_TIME / 2))
        return _Data(motion, drag_terms, forces, effect @ forces, start_loss, weights)

    def _search(self, data: _Data, whole: bool) -> Generator[None, None, tuple[_Filters, bool]]:
        """Whiten each axis, and try a grid of delays on the `whole` or the recent steps.

        Gives the filters, and whether something has changed.
        """
        delays, filters = np.append(_DELAYS, self.fit.delay), {}
        cost = np.zeros(len(delays))
        count = len(data.weights) if whole else RECENT
        for axis, (motion, commanded) in enumerate(zip(data.motion, data.commanded, strict=True)):
            if axis % 3 == 0:
                yield
                extra = self.fit.delays[axis // 3] - self.fit.delay
                candidates = increments(delays[:, None] + extra, self.fit.lag)
            if not self._driven[axis]:
                continue
            unexplained = motion - np.correlate(commanded, candidates[-1])
            filters[axis] = whiten = _whitening(unexplained, data.weights)
            motion = np.correlate(motion, whiten)[-count:]
            thrust = windows(np.correlate(commanded, whiten), TAPS)[-count:] @ candidates.T
            cross, power = np.maximum(motion @ thrust, 0.0), np.einsum("ij,ij->j", thrust, thrust)
            cost += count / 2 * np.log(motion @ motion - cross**2 / (power + 1e-18) + 1e-18)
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
        yield
        fit, motors, weights = self.fit, len(data.forces), data.weights
        gain_slopes = fit.gain_slopes(self._allocation)
        information = np.linalg.inv(self._prior.covariance)
        pull = information @ (self._prior.values - fit.values)
        for axis, commanded in enumerate(data.commanded):
            if axis % 3 == 0:
                yield
                delay, step = fit.delays[axis // 3], 0.002
                present = increments(delay, fit.lag)
                later = (increments(delay + step, fit.lag) - present) / step
                slower = (increments(delay, fit.lag * np.exp(step)) - present) / step
                forces = [np.correlate(each, present) for each in data.forces]
            if not self._driven[axis]:
                continue
            columns = [
                *forces,
                np.correlate(commanded, later),
                np.correlate(commanded, slower),
                np.correlate(data.start_loss[axis], present),
                *data.drag_terms[axis],
                data.motion[axis] - np.correlate(commanded, present),
            ]
            white = np.array([np.correlate(each, filters[axis]) for each in columns]) * weights
            gram = white @ white.T
            gram *= weights @ weights / (gram[-1, -1] + 1e-12) / (PESSIMISM + FEW / len(weights))
            slopes = np.vstack([gain_slopes[axis], np.zeros((5, len(pull)))])
            drag = unknown.DRAG + 2 * axis
            slopes[
                range(motors, motors + 5),
                [unknown.DELAY, unknown.LOG_LAG, unknown.START_TIME, drag, drag + 1],
            ] = 1.0
            slopes[motors, unknown.ACCEL_DELAY] = axis < 3
            information += slopes.T @ gram[:-1, :-1] @ slopes
            pull += gram[-1, :-1] @ slopes
        yield
        covariance = np.linalg.inv(information)
        change = covariance @ pull
        # The response is far from linear in the delay and the lag, so they move in short steps.
        change /= max(abs(change[unknown.DELAY]) / 0.02, abs(change[unknown.LOG_LAG]) / 0.3, 1.0)
        self.fit = Fit(fit.values + change, covariance).bounded(self._guess)


def _whitening(signal: Array, weights: Array) -> Array:
    """The prediction-error filter of an autoregressive fit, oldest sample first."""
    order = len(signal) - len(weights)
    past = windows(signal, len(weights)) * weights
    gram = past @ past.T
    ridge = (1e-7 * gram[0, 0] + 1e-16) * np.eye(order)
    return np.append(-np.linalg.solve(gram[:-1, :-1] + ridge, gram[:-1, -1]), 1.0)
