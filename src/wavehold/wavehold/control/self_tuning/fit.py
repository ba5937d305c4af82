"""What is known of the vehicle and its link: a few physical numbers, and how sure they are."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from wavehold.control.self_tuning.response import PERIOD
from wavehold.core.state import Array

# Where each unknown stands in a vector of them. The thrusters' gains come last.
DELAY, LOG_LAG, START_TIME, ACCEL_DELAY, DRAG, INVERSE_MASS, GAINS = 0, 1, 2, 3, 4, 16, 52
MAX_DELAY, MAX_ACCEL_DELAY, LAGS = 0.26, 0.06, (0.02, 0.35)


@dataclass(frozen=True, eq=False)
class Fit:
    values: Array
    covariance: Array

    @property
    def delay(self) -> float:
        """Beyond the latency that is measured."""
        return float(self.values[DELAY])

    @property
    def delays(self) -> Array:
        """In translation and in rotation, since accelerometers and gyros are filtered apart."""
        return np.array([max(self.delay + self.values[ACCEL_DELAY], 0.0), self.delay])

    @property
    def lag(self) -> float:
        return float(np.exp(self.values[LOG_LAG]))

    @property
    def start_time(self) -> float:
        return float(self.values[START_TIME])

    @property
    def drag(self) -> Array:
        """For each axis: its drag beyond the modelled one in 1/s, and its stiffness in 1/s²."""
        return self.values[DRAG:INVERSE_MASS].reshape(6, 2)

    @property
    def inverse_mass(self) -> Array:
        """From the wrench to the acceleration."""
        return self.values[INVERSE_MASS:GAINS].reshape(6, 6)

    @property
    def gains(self) -> Array:
        """The share of its curve that each thruster gives."""
        return self.values[GAINS:]

    @cached_property
    def information(self) -> Array:
        return np.linalg.inv(self.covariance)

    def as_table(self) -> Array:
        """For a file: the values, and below them their covariance."""
        return np.vstack([self.values, self.covariance])

    def aged(self, guess: "Fit", share: float) -> "Fit":
        """As a start for another hold, by which the link or the payload may have changed."""
        covariance = self.covariance + share**2 * (guess.covariance - self.covariance)
        return Fit(self.bounded(guess).values, covariance)

    def doubting_delay(self, guess: "Fit") -> "Fit":
        covariance = self.covariance.copy()
        covariance[DELAY, DELAY] += guess.covariance[DELAY, DELAY]
        return Fit(self.values, covariance)

    def bounded(self, guess: "Fit") -> Self:
        """Within what is physical, and within six times the `guess` of each axis' gain."""
        fit, own = replace(self, values=self.values.copy()), guess.inverse_mass.diagonal()
        low = 0.0, np.log(LAGS[0]), 0.0, -min(max(self.delay, 0.0), MAX_ACCEL_DELAY)
        high = MAX_DELAY, np.log(LAGS[1]), 2 * PERIOD, MAX_ACCEL_DELAY
        fit.values[:DRAG] = fit.values[:DRAG].clip(low, high)
        fit.drag[:] = fit.drag.clip((-1, 0), (6, 15))
        np.fill_diagonal(fit.inverse_mass, fit.inverse_mass.diagonal().clip(own / 6, own * 6))
        fit.gains[:] = fit.gains.clip(0.02, 2.0)
        return fit

    def gain_slopes(self, allocation: Array) -> Array:
        """How each axis' answer to each thruster changes with each unknown."""
        motors = len(self.gains)
        slopes = np.zeros((6, motors, len(self.values)))
        effects = (allocation * self.gains).T
        for axis in range(6):
            first = INVERSE_MASS + 6 * axis
            slopes[axis, :, first : first + 6] = effects
        slopes[:, range(motors), range(GAINS, GAINS + motors)] = self.inverse_mass @ allocation
        return slopes

    def errors(self, allocation: Array, share: Array) -> Array:
        """For each axis, the covariance of its delay, log lag and log gain.

        `share` is the inverse of `allocation`.
        """
        slopes = np.zeros((6, 3, len(self.values)))
        slopes[:, 0, DELAY] = slopes[:3, 0, ACCEL_DELAY] = slopes[:, 1, LOG_LAG] = 1.0
        slopes[:, 2:] = share.T[:, None] @ self.gain_slopes(allocation)
        slopes[:, 2] /= self.inverse_mass.diagonal()[:, None]
        return np.asarray(slopes @ self.covariance @ slopes.transpose(0, 2, 1))


def first_guess(inertia: Array, motors: int) -> Fit:
    """Lighter than the vehicle's file says, since too much gain is the unsafe error."""
    own = np.repeat([1.2, 1.7], 3) / inertia
    values = np.concatenate(
        [[0.07, np.log(0.09), 0.02, 0.0], np.zeros(12), np.diag(own).ravel(), np.ones(motors)]
    )
    # A payload moves the centre of gravity by centimetres, so that a force also gives a moment.
    couplings = np.kron([[0.03, 0.2], [0.02, 0.1]], np.ones((3, 3)))
    np.fill_diagonal(couplings, 0.35)
    deviations: list[ArrayLike] = [
        [0.035, 0.5, 0.02, 0.012],
        np.tile((1.0, 2.0), 6),
        own[:, None] * couplings,
        np.full(motors, 0.2),
    ]
    return Fit(values, np.diag(np.concatenate(deviations, axis=None) ** 2))
