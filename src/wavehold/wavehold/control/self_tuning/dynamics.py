"""A fit as the matrices that prediction and planning need."""

import numpy as np

from wavehold.control.mpc.lstm_mpc import ramps
from wavehold.control.self_tuning import sea
from wavehold.control.self_tuning.fit import Fit
from wavehold.control.self_tuning.history import AHEAD, PAST, History, start_shares
from wavehold.control.self_tuning.response import (
    LEAK,
    PERIOD,
    TAPS,
    increments,
    pulse_response,
    step_response,
)
from wavehold.core.state import Array
from wavehold.vehicle.thrust import ThrustMap

# A plan is this many slopes of acceleration, over this many steps.
MOVES, PLANNED = 4, 10
# A change of thrust may start or reverse a motor, so plans take it to come this share of the
# start time later.
START_AS_DELAY = 0.15
# Seconds. With more, no move would take effect within the horizon.
LONGEST_DELAY = 0.4
_RAMPS = ramps(PLANNED, MOVES)
MOVE_COST = 1e-4 * _RAMPS.sum(axis=0)
RAMP_ENDS = np.tri(MOVES) * _RAMPS.sum(axis=0)
_LEAD_TIMES = (np.arange(1, AHEAD + 1)[:, None] - np.arange(PLANNED)) * PERIOD
# Steps of thrust that the model looks back over. Older thrust is taken to have been the same.
_REACH = 160
_AGES = (np.arange(_REACH - sea.TAPS, _REACH + AHEAD)[:, None] - np.arange(_REACH + AHEAD)).clip(0)


class Dynamics:
    def __init__(self, fit: Fit, nominal: ThrustMap) -> None:
        self.fit, self._nominal, mixer = fit, nominal, nominal.mixer
        effect = fit.inverse_mass @ (nominal.driven_allocation * fit.gains)
        self._effect = np.vstack([share * effect.T for share in start_shares(fit.start_time)])
        self.mass = np.linalg.inv(fit.inverse_mass)
        # Through the mixer, since even a dead motor's output must stay within its range.
        self.loading = mixer.factors @ np.linalg.pinv(effect @ mixer.factors)
        """From an acceleration to each thruster's share of its full force."""
        self.loading /= nominal.full_force
        self._response = pulse_response(fit.delays[:, None], fit.lag, _REACH + AHEAD).take(_AGES, 1)
        self._response[:, :, 0] += 1 - self._response.sum(axis=2)

    def commanded(self, history: History, start: int) -> Array:
        """The acceleration that the thrust stands for, from that row of the history on."""
        forces = history.forces[start:]
        return np.asarray(forces.reshape(len(forces), -1) @ self._effect)

    def explain(self, history: History) -> tuple[Array, Array]:
        """The velocity that thrust explains over the sea predictor's past and future, if the last
        command stays; and that command's acceleration."""
        commanded = self.commanded(history, PAST - _REACH)
        linear, angular = self._response
        return np.hstack([linear @ commanded[:, :3], angular @ commanded[:, 3:]]), commanded[-1]

    def unexplained_changes(self, history: History, count: int) -> Array:
        """Of the velocity in the last `count` steps, with a row for each axis."""
        velocities = history.velocities[-count - 1 :].T
        pulses = increments(self.fit.delays[:, None], self.fit.lag)
        commanded = self.commanded(history, PAST - count - TAPS + 1)[:-AHEAD].T
        explained = [np.correlate(each, pulses[axis // 3]) for axis, each in enumerate(commanded)]
        return np.asarray(velocities[:, 1:] - LEAK * velocities[:, :-1] - explained)

    def sensitivity(self, latency: float) -> tuple[Array, Array]:
        """What each move does to the coming velocities, and the moves that best undo an error."""
        effect = (
            step_response(
                _LEAD_TIMES - self.fit.delay - latency - START_AS_DELAY * self.fit.start_time,
                self.fit.lag,
            )
            @ _RAMPS
        )
        return effect, np.linalg.solve(effect.T @ effect + np.diag(MOVE_COST), effect.T)

    def loop(self, latency: float, delay: float) -> sea.Loop:
        """Of the axes that have this one of the fit's `delays`."""
        latency = min(latency, LONGEST_DELAY - self.fit.delay)
        first_move = self.sensitivity(latency)[1][0]
        pulse = pulse_response(delay + latency, self.fit.lag, 300)
        # The first move also answers the commands before it, of which the last one is held.
        memory = np.correlate(pulse[1:], first_move)
        memory[0], memory[1] = 0.0, memory[1] + first_move @ pulse.cumsum()[1 : AHEAD + 1]
        plant = np.fft.rfft(pulse, sea.POINTS)
        planner = 1 - sea.ONE_STEP + np.fft.rfft(memory, sea.POINTS)
        return sea.Loop(first_move, plant / planner, np.abs(plant) ** -2)

    def uncertainty(self) -> Array:
        """The standard deviation of each axis' relative error, at each of `sea.FREQUENCIES`."""
        errors, s = (
            self.fit.errors(self._nominal.driven_allocation, self._nominal.share),
            1j * sea.FREQUENCIES,
        )
        slopes = np.array([-s, -s * self.fit.lag / (1 + s * self.fit.lag), np.ones_like(s)])
        products = (slopes[:, None] * slopes.conj()).real.reshape(9, -1)
        return np.asarray(np.sqrt(errors.reshape(6, 9) @ products))
