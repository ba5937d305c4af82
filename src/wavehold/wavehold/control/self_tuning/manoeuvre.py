"""What following a moving reference costs in drag and in turning, so that it is not taken for sea.

Each axis has three terms of the reference velocity. Their coefficients start from the vehicle file,
and a Kalman filter corrects them by the errors that the sea's forecast makes in a manoeuvre.
"""

from collections import deque

import numpy as np

from wavehold.control.preview import turning
from wavehold.control.self_tuning.history import AHEAD, PAST, History, Tape
from wavehold.control.self_tuning.response import DRAG, LEAK
from wavehold.control.self_tuning.sea import TAPS, SeaPredictor
from wavehold.core.state import Array
from wavehold.vehicle.parameters import Vehicle

# The first guess has this share of the file's drag, since a real hull may have far less.
FILE_SHARE = 0.6
LEAD = 5  # steps after which a forecast is checked
# Its error, in one-step errors. This also allows for the overlap of one check with the next.
NOISE = 12.0
MEMORY = 3000  # steps of manoeuvring, over which the coefficients may change
# A vehicle that is this far short of the reference, in m/s or rad/s, meets only its own drag.
MAX_SHORTFALL = 0.1
_STEPS = np.arange(AHEAD)
_DECAY = LEAK ** (_STEPS + 1)
_RESPONSE = np.tril(LEAK ** (_STEPS[:, None] - _STEPS)) * (1 - LEAK) / DRAG
_OWN_AXIS = np.eye(6).repeat(3, axis=0)
# The velocity that a term has left counts as gone below this.
_GONE = 1e-5


class Manoeuvre:
    def __init__(self, vehicle: Vehicle) -> None:
        body, ones = vehicle.body, np.ones(6)
        linear, quadratic = (body.linear_damping, body.quadratic_damping) / body.total_inertia()
        self.coefficients: Array = np.column_stack(
            [FILE_SHARE * linear - DRAG / 2, FILE_SHARE * quadratic, ones]
        )
        """For each axis: of the velocity, of its signed square, and of `turning`."""
        spreads = np.column_stack([0.7 * ones, 0.5 * quadratic + 0.5, 0.3 * ones])
        spreads *= np.array(vehicle.thrusters.axes)[:, None]
        self._covariance = self._prior = np.square(spreads)[:, None] * np.eye(3)
        self.restart()

    def restart(self) -> None:
        """For a new history. The coefficients stay."""
        self._past = Tape(np.zeros((PAST, 6, 3)))  # the velocity that each term accounts for
        self._coming: Array = np.zeros((AHEAD, 6, 3))
        self._forecasts: deque[tuple[Array, Array]] = deque(maxlen=LEAD)
        self._idle = PAST  # steps since the terms died away

    def advance(self) -> Array:
        """Take a step. Gives the part of the velocity that the manoeuvre then accounts for."""
        if self._idle >= PAST:
            return np.zeros(6)
        self._past.append(self._coming[0])
        return self._combine(self._coming[0])

    def foresee(self, reference: Array, changes: Array, velocity: Array) -> Array:
        """That part in the coming steps, given the reference velocity and its coming changes."""
        moving = any(reference.tolist()) or any(changes.ravel().tolist())
        if not moving and (self._idle or np.abs(self._past.rows[-1]).max() < _GONE):
            self._idle += 1
            self._coming[:] = 0.0
            return np.zeros((AHEAD, 6))
        lowest, highest = velocity - MAX_SHORTFALL, velocity + MAX_SHORTFALL
        during = reference.clip(np.minimum(lowest, 0), np.maximum(highest, 0)) + changes / 2
        during[1:] += changes[:-1] / 2
        terms = np.stack([during, during * np.abs(during), turning(during)], axis=2)
        forced = _RESPONSE.dot(terms.reshape(AHEAD, -1)).reshape(terms.shape)
        self._coming = _DECAY[:, None, None] * self._past.rows[-1] - forced
        self._idle = 0
        return self._combine(self._coming)

    def learn(self, history: History, sea: SeaPredictor, unexplained: Array, unit: Array) -> None:
        """Correct the coefficients, and the history with them. `unit` is the one-step error."""
        if self._idle:
            self._forecasts.clear()
            return
        past, weights = self._past.rows[-TAPS:], sea.weights[:, LEAD - 1]
        whole = unexplained + self._combine(past)
        if len(self._forecasts) == LEAD:
            expected, expected_terms = self._forecasts[0]
            slopes = past[-1] - past[-1 - LEAD] - expected_terms
            innovation = whole[-1] - whole[-1 - LEAD] - expected - self._combine(slopes)
            cross = (self._covariance @ slopes[:, :, None])[:, :, 0]
            variance = (cross * slopes).sum(axis=1) + (NOISE * unit) ** 2
            gain, limit = cross / variance[:, None], np.sqrt(variance)
            change = gain * innovation.clip(-limit, limit)[:, None]
            self._covariance = self._covariance - gain[:, :, None] * cross[:, None]
            self._covariance += (self._prior - self._covariance) / MEMORY
            self.coefficients += change
            history.velocities[:] -= _weighted(self._past.rows, change)
        self._forecasts.append(
            (
                np.einsum("at,ta->a", weights, whole) - whole[-1],
                np.einsum("at,tak->ak", weights, past) - past[-1],
            )
        )

    def _combine(self, terms: Array) -> Array:
        return _weighted(terms, self.coefficients)


def _weighted(terms: Array, coefficients: Array) -> Array:
    """The sum of each axis' terms (..., 6, 3), as one matrix product."""
    return np.asarray(
        terms.reshape(*terms.shape[:-2], -1).dot(_OWN_AXIS * coefficients.reshape(-1, 1))
    )
