"""A fit as the matrices that prediction and planning need."""

import numpy as np

from wavehold.control.mpc.lstm_mpc import ramps
from wavehold.control.self_tuning import sea
from wavehold.control.self_tuning.filtering import filtered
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
_MOVE_COSTS = np.diag(MOVE_COST)


class Dynamics:
    def __init__(self, fit: Fit, nominal: ThrustMap) -> None:
        self.fit, self._nominal, mixer = fit, nominal, nominal.mixer
        effect = fit.inverse_mass @ (nominal.driven_allocation * fit.gains)
        self._effect = (effect[:, None] * start_shares(fit.start_time)[:, None]).reshape(6, -1)
        self._lag, self._delay = fit.lag, fit.delay + START_AS_DELAY * fit.start_time
        self.mass = np.linalg.inv(fit.inverse_mass)
        # Through the mixer, since even a dead motor's output must stay within its range.
        self.loading = mixer.factors @ np.linalg.pinv(effect @ mixer.factors)
        """From an acceleration to each thruster's share of its full force."""
        self.loading /= nominal.full_force
        # The latest first, and then zeros for the thrust that comes after a step.
        self._pulses = np.zeros((2, _REACH + sea.TAPS + 2 * AHEAD - 1))
        pulses = pulse_response(fit.delays[:, None], fit.lag, _REACH + AHEAD)
        self._pulses[:, : _REACH + AHEAD] = pulses[:, ::-1]

    def commanded(self, history: History, start: int) -> Array:
        """The acceleration that the thrust stands for, from that row of the history on.

        Each axis has a row.
        """
        forces = history.forces[start:]
        return np.asarray(self._effect.dot(forces.reshape(len(forces), -1).T))

    def explain(self, history: History) -> tuple[Array, Array]:
        """The velocity that thrust explains over the sea predictor's past and future, if the last
        command stays; and that command's acceleration."""
        commanded = self.commanded(history, PAST - _REACH)
        oldest, pulses = commanded[:, :1], self._pulses
        since = commanded - oldest
        rows = [np.correlate(pulses[axis // 3], since[axis]) for axis in range(6)]
        return (np.array(rows) + oldest).T[::-1], commanded[:, -1]

    def unexplained_changes(self, history: History, count: int) -> Array:
        """Of the velocity in the last `count` steps, with a row for each axis."""
        velocities = history.velocities[-count - 1 :]
        changes = np.ascontiguousarray((velocities[1:] - LEAK * velocities[:-1]).T)
        linear, angular = increments(self.fit.delays[:, None], self._lag)
        commanded = self.commanded(history, PAST - count - TAPS + 1)[:, :-AHEAD]
        changes[:3] -= filtered(commanded[:3], linear)
        changes[3:] -= filtered(commanded[3:], angular)
        return changes

    def sensitivity(self, latency: float) -> tuple[Array, Array]:
        """What each move does to the coming velocities, and the moves that best undo an error."""
        effect = step_response(_LEAD_TIMES - (self._delay + latency), self._lag).dot(_RAMPS)
        return effect, np.linalg.solve(effect.T.dot(effect) + _MOVE_COSTS, effect.T)

    def loops(self, latency: float) -> list[sea.Loop]:
        """Of translation and of rotation."""
        latency = min(latency, LONGEST_DELAY - self.fit.delay)
        first_move = self.sensitivity(latency)[1][0]
        pulses = pulse_response(self.fit.delays[:, None] + latency, self._lag, 300)
        # The first move also answers the commands before it, of which the last one is held.
        memory = filtered(pulses[:, 1:], first_move)
        memory[:, 0] = 0.0
        memory[:, 1] += pulses[:, : AHEAD + 1].cumsum(axis=1)[:, 1:].dot(first_move)
        plants = np.fft.rfft(pulses, sea.POINTS)
        responses = plants / (1 - sea.ONE_STEP + np.fft.rfft(memory, sea.POINTS))
        efforts = 1 / sea.power(plants)
        return [sea.Loop(first_move, *each) for each in zip(responses, efforts, strict=True)]

    def uncertainty(self) -> Array:
        """The standard deviation of each axis' relative error, at each of `sea.FREQUENCIES`."""
        errors, s = (
            self.fit.errors(self._nominal.driven_allocation, self._nominal.share),
            1j * sea.FREQUENCIES,
        )
        slopes = np.array([-s, -s * self.fit.lag / (1 + s * self.fit.lag), np.ones_like(s)])
        products = (slopes[:, None] * slopes.conj()).real.reshape(9, -1)
        return np.asarray(np.sqrt(errors.reshape(6, 9) @ products))
