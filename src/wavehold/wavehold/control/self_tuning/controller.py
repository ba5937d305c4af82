"""The MPC that tunes itself while it holds.

    coming velocity = the fitted vehicle's answer to our thrust + the drag of our manoeuvre
                      + the sea's forecast + the LSTM

The tuner does a slice of its work in each step. A caller that has time between steps can have
`prepare` do the next slice then.
"""

import math
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from wavehold.control.base import LEARNED_FILE, ControlError, Controller, usable
from wavehold.control.mpc.gauss_newton import SOFT_PENALTY, gauss_newton, make_solver
from wavehold.control.mpc.qp import Constraints, within
from wavehold.control.preview import coming_changes, stiffened
from wavehold.control.self_tuning import sea
from wavehold.control.self_tuning.correction import Correction
from wavehold.control.self_tuning.dynamics import MOVE_COST, MOVES, RAMP_ENDS
from wavehold.control.self_tuning.features import Features
from wavehold.control.self_tuning.fit import first_guess
from wavehold.control.self_tuning.history import AHEAD, History
from wavehold.control.self_tuning.manoeuvre import Manoeuvre
from wavehold.control.self_tuning.model import SelfTuningModel, save_self_tuning
from wavehold.control.self_tuning.response import PERIOD
from wavehold.control.self_tuning.tuner import (
    AGED,
    AGED_BY_GAP,
    CROSSOVER,
    SEA_TRUSTED,
    SURE,
    Tuner,
)
from wavehold.control.settings import ControlSettings
from wavehold.core.events import Code
from wavehold.core.state import Array, Reference, State
from wavehold.guidance.hold import wanted_velocity
from wavehold.vehicle.parameters import Vehicle
from wavehold.vehicle.thrust import ThrustMap

# A random push lasts this long, since a thruster may need more than a step to start.
PUSH_STEPS = 2
# After more steps without a state, the thrust was not what we asked for, so the history is no use.
MAX_MISSED = 6
# Under way, errors weigh this much more against the soft limit, so the reserve is there to be used.
URGENCY = 140.0


class Prediction(NamedTuple):
    """What a step foresaw, for training the LSTM."""

    explained: Array
    forecast: Array  # of the change in what is unexplained, before the LSTM's correction
    first_move: Array


class SelfTuningMpc(Controller):
    adapts = True
    tuner_kind = Tuner

    def __init__(self, model: SelfTuningModel, vehicle: Vehicle, settings: ControlSettings) -> None:
        super().__init__(PERIOD)
        self.model, self._vehicle, self._nominal = model, vehicle, ThrustMap(vehicle.thrusters)
        self._options, self._hold, self._limits = (
            settings.self_tuning,
            settings.hold,
            settings.limits,
        )
        self._driven = self._nominal.mixer.actuated
        self._tracking = stiffened(settings.hold, settings.self_tuning.tracking)
        motors, limit = len(vehicle.thrusters.positions), settings.limits.thrust
        self._guess = first_guess(vehicle.body.total_inertia(), motors)
        suits = model.fit and len(model.fit.gains) == motors
        self._start = model.fit.aged(self._guess, AGED) if model.fit and suits else None
        self._soft_limit = limit * settings.limits.soft_share
        loads = np.zeros((MOVES * motors, 6 * MOVES))
        constraints = Constraints(
            loads, limit, self._soft_limit, SOFT_PENALTY, settings.mpc.qp_iterations
        )
        self.solver = make_solver(settings.mpc.solver, constraints)
        self.tuner = self.tuner_kind(self._nominal, self._guess, settings)
        self.manoeuvre = Manoeuvre(vehicle)
        self.reset()

    def reset(self, command: Array | None = None) -> None:
        """The last hold's fit is kept to start from, with less trust, and least if it failed."""
        tuner = self.tuner
        if tuner.history and self.failed and tuner.history.steps < SEA_TRUSTED:
            self._start = None  # a first fit can settle on a wrong delay, and would stay there
        elif tuner.history and (self.failed or tuner.is_sure()):
            self._start = tuner.identifier.fit.aged(self._guess, 1.0 if self.failed else AGED)
        super().reset(command)
        self._forces, self._rng = self._forces_of(self._command), np.random.default_rng(0)
        self._shake_steps = self._options.shake_time / PERIOD / (3 if self._start else 1)
        self._latency = 0.0
        tuner.reset(self._start)
        self._forget_past()

    def _forget_past(self) -> None:
        self.features, self._prepared = Features(), False
        self.manoeuvre.restart()
        self._correction = Correction(self.model.gates, self.model.gate_bias, self.model.output)

    def prepare(self) -> None:
        if self.tuner.history and not (self._prepared or self.failed):
            next(self.tuner.slices)
            self._prepared = True

    def applied(self, command: Array) -> None:
        if command.tolist() != self._command.tolist():
            self._forces = self._forces_of(command)

    def save(self, folder: Path) -> None:
        if self.tuner.is_sure():
            learned = replace(self.model, vehicle=self._vehicle, fit=self.tuner.identifier.fit)
            save_self_tuning(learned, folder / LEARNED_FILE)

    def diagnostics(self) -> dict[str, Any]:
        fit = self.tuner.dynamics.fit
        return super().diagnostics() | {
            "solver": self.solver.name,
            "model_sha256": self.model.sha256,
            "delay_ms": round(1000 * (fit.delay + self.tuner.latency)),
            "lag_ms": round(1000 * fit.lag),
            "start_time_ms": round(1000 * fit.start_time),
            "thruster_gains": fit.gains.round(2).tolist(),
            "margin": round(float(self.tuner.margin[self._driven, CROSSOVER].min()), 2),
        }

    def _forces_of(self, command: Array) -> Array:
        return self._nominal.command_forces(command)

    def _control(self, state: State, reference: Reference, elapsed: float) -> Array:
        self.prepare()  # before the state is entered, so that an earlier call changes no result
        tuner, self._prepared = self.tuner, False
        self._under_way = reference.preview is not None
        tuner.rested = 0 if self._under_way else tuner.rested + 1
        wanted = wanted_velocity(
            state, reference, self._tracking if self._under_way else self._hold
        )
        changes = coming_changes(reference, PERIOD, AHEAD)
        velocities = wanted, state.velocity, changes[0]
        if not (all(map(usable, velocities)) and math.isfinite(elapsed + state.latency)):
            raise ControlError(Code.BAD_INPUT)
        history = self._remember(state, wanted, round(elapsed / PERIOD))
        dynamics, options = tuner.dynamics, self._options
        explained, held = dynamics.explain(history)
        unexplained = history.velocities[-sea.TAPS :] - explained[: sea.TAPS]
        tuner.watch(unexplained, history.steps)
        forecast = tuner.sea.predict(unexplained)
        change = forecast - unexplained[-1]
        seen = self.features.step(state, wanted, unexplained, change, explained, held, dynamics.fit)
        correction = self._correction.step(seen) * self.features.unit
        # The LSTM was trained on holds that were well tuned.
        share = options.lstm_share * (1 - tuner.caution) * min(history.steps / SEA_TRUSTED, 1.0)
        error = explained[sea.TAPS :] + forecast + share * correction - wanted
        error += self.manoeuvre.foresee(reference.velocity, changes, state.velocity) - changes
        self.manoeuvre.learn(history, tuner.sea, unexplained, self.features.unit)
        error *= self._driven
        effect, gain = dynamics.sensitivity(self._latency)
        self.prediction = Prediction(explained, change, gain[0])

        if history.steps % PUSH_STEPS == 0:
            self._push = self._push_size(history.steps) * self._rng.uniform(-1, 1, 6) * math.sqrt(3)
        wrench = dynamics.mass.dot(held + self._plan(error, held, effect, gain) + self._push)
        if not math.isfinite(load := tuner.thrust.load(wrench)):
            raise ControlError(Code.BAD_PREDICTION)
        command, _ = tuner.thrust.invert(wrench / max(load / self._limits.thrust, 1.0))
        self._forces = self._forces_of(command)
        return command

    def _push_size(self, steps: int) -> Array:
        """With too little to go on, the fitted gain drifts down until the loop rings."""
        shake, more = np.array(self._options.shake), max(self.tuner.unsure / SURE, 1.0) ** 2
        dither = np.minimum(more * np.array(self._options.dither), shake)
        return np.asarray(self._driven * (shake if steps < self._shake_steps else dither))

    def _remember(self, state: State, wanted: Array, steps: int) -> History:
        """Enter the last command, now that what was applied is known, and then the state."""
        tuner = self.tuner
        if tuner.history is None:
            tuner.latency = max(state.latency, 0.0)
        elif not 0 <= steps <= MAX_MISSED:
            self._shake_steps -= tuner.history.steps
            self._forces = tuner.history.trim()
            tuner.begin(tuner.identifier.fit.aged(self._guess, AGED_BY_GAP))
            self._forget_past()
        if tuner.history is None:
            # The first error then comes as a step, which the predictor smooths.
            tuner.history, steps = History(wanted, self._forces), 1
        history, last = tuner.history, tuner.history.velocities[-1]
        for left in range(max(steps, 1), 0, -1):
            history.command(self._forces, self._latency)
            last = last + (state.velocity - self.manoeuvre.advance() - last) / left
            history.advance(last)
        self._latency = max(state.latency, 0.0)
        # A stall says nothing of the latency to come.
        tuner.latency += 0.1 * min(self._latency - tuner.latency, 0.03)
        return history

    def _plan(self, error: Array, held: Array, effect: Array, gain: Array) -> Array:
        """The first change of acceleration. The solver is needed only where a limit binds."""
        moves, loading, slew = -gain.dot(error), self.tuner.dynamics.loading, self.tuner.slew
        loads = (held + RAMP_ENDS.dot(moves)).dot(loading.T)
        if within(loads, self._soft_limit) and within(moves, slew):
            return np.asarray(moves[0])
        # The unknowns are now shares of the slew limit, and the cost's curvature is about 1.
        sensitivity = (effect[:, None, :, None] * np.diag(slew)[:, None]).reshape(AHEAD, 6, -1)
        weights = np.sqrt(self._options.priority) + 1e-3
        weights /= np.linalg.norm(effect) * np.linalg.norm(weights * slew) / math.sqrt(6 * MOVES)
        weights *= URGENCY if self._under_way else 1.0
        move_cost = np.diag(np.outer(MOVE_COST, (weights * slew) ** 2).ravel())
        hessian, gradient = gauss_newton(
            error, sensitivity, weights, move_cost, np.zeros(6 * MOVES)
        )
        self.solver.set_loads(
            (RAMP_ENDS[:, None, :, None] * (loading * slew)[:, None]).reshape(-1, 6 * MOVES)
        )
        return self.solver.solve(hessian, gradient, np.tile(loading @ held, MOVES))[:6] * slew
