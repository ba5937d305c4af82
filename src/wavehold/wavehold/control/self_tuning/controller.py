"""The MPC that tunes itself while it holds.

    coming velocity = the fitted vehicle's answer to our thrust + the drag of our manoeuvre
                      + the sea's forecast + the LSTM

Fitting the vehicle and designing the sea's predictor are spread over the steps, a slice in each.
A caller that has time between steps can have `prepare` do the next slice then.
"""

import math
from collections.abc import Iterator
from copy import deepcopy
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from wavehold.control.base import LEARNED_FILE, ControlError, Controller, usable
from wavehold.control.mpc.gauss_newton import SOFT_PENALTY, gauss_newton, make_solver
from wavehold.control.mpc.qp import Constraints, within
from wavehold.control.preview import coming_changes, stiffened
from wavehold.control.self_tuning import sea
from wavehold.control.self_tuning.correction import Correction
from wavehold.control.self_tuning.dynamics import MOVE_COST, MOVES, RAMP_ENDS, Dynamics
from wavehold.control.self_tuning.features import Features
from wavehold.control.self_tuning.fit import Fit, first_guess
from wavehold.control.self_tuning.history import AHEAD, History
from wavehold.control.self_tuning.identifier import LEAST, SEARCH_BELOW, Identifier
from wavehold.control.self_tuning.manoeuvre import Manoeuvre
from wavehold.control.self_tuning.model import SelfTuningModel, save_self_tuning
from wavehold.control.self_tuning.response import PERIOD
from wavehold.control.settings import ControlSettings
from wavehold.core.events import Code
from wavehold.core.state import Array, Reference, State
from wavehold.guidance.hold import wanted_velocity
from wavehold.vehicle.parameters import Vehicle
from wavehold.vehicle.thrust import ThrustMap

# The margin covers this many standard deviations of the fit's error.
SIGMAS = 1.5
# In steps: the past that gives the sea's spectrum, and how much of it is needed to trust that.
SEA_MEMORY, SEA_TRUSTED = 700, 150
# Once the fit is this sure at the loop's crossover, the tuning rests so many steps in each round.
SURE, REST = 0.1, 10
CROSSOVER = int(np.searchsorted(sea.FREQUENCIES, 10.0))
# The cost of acceleration against velocity error, in translation and in rotation. Slow-starting
# thrusters raise the first, since each reversal then also jolts the attitude.
EFFORT, SLOW_START = (1e-8, 3e-9), 0.02
# A sudden roughness of this many times the usual power widens the margin by this much delay.
# A hold starts with that margin too.
ALARM, ALARM_MARGIN = 8.0, 0.05
# A random push lasts this long, since a thruster may need more than a step to start.
PUSH_STEPS = 2
# A fit from before this hold, or before a gap, may be off by this share of the first guess's error.
AGED, AGED_BY_GAP = 0.4, 0.2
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
        self._history: History | None = None
        self.identifier = Identifier(self._nominal.driven_allocation, self._guess)
        self.manoeuvre = Manoeuvre(vehicle)
        # The predictor for any sea and an unknown vehicle.
        self._caution, self._mean_latency = 1.0, 0.0
        self._sea, self._dynamics = sea.SeaPredictor(), Dynamics(self._guess, self._nominal)
        for _ in self._design(rounds=20):
            pass
        self._cautious = self._sea
        self.reset()

    def reset(self, command: Array | None = None) -> None:
        """The last hold's fit is kept to start from, with less trust, and least if it failed."""
        if self._history and self.failed and self._history.steps < SEA_TRUSTED:
            self._start = None  # a first fit can settle on a wrong delay, and would stay there
        elif self._history and (self.failed or self._is_sure()):
            self._start = self.identifier.fit.aged(self._guess, 1.0 if self.failed else AGED)
        super().reset(command)
        self._forces, self._rng = self._forces_of(self._command), np.random.default_rng(0)
        self._shake_steps = self._options.shake_time / PERIOD / (3 if self._start else 1)
        self._caution = 0.0 if self._start else 1.0
        self._latency = self._mean_latency = 0.0
        self._rested = SEARCH_BELOW  # steps since it was last under way
        self._begin(self._start)

    def _begin(self, start: Fit | None) -> None:
        """With no history, at the start of a hold or after a gap in it."""
        self.identifier = Identifier(self._nominal.driven_allocation, self._guess, start)
        self._history, self.features = None, Features()
        self.manoeuvre.restart()
        self._correction = Correction(self.model.gates, self.model.gate_bias, self.model.output)
        self._sea, self._roughness = deepcopy(self._cautious), np.zeros((2, 6))
        self._thrust, self._gains = self._nominal, self._guess.gains
        self._adopt_fit()
        self._tuning, self._prepared = self._tune(), False

    def prepare(self) -> None:
        if self._history and not (self._prepared or self.failed):
            next(self._tuning)
            self._prepared = True

    def applied(self, command: Array) -> None:
        if command.tolist() != self._command.tolist():
            self._forces = self._forces_of(command)

    def save(self, folder: Path) -> None:
        if self._is_sure():
            learned = replace(self.model, vehicle=self._vehicle, fit=self.identifier.fit)
            save_self_tuning(learned, folder / LEARNED_FILE)

    def diagnostics(self) -> dict[str, Any]:
        fit = self._dynamics.fit
        return super().diagnostics() | {
            "solver": self.solver.name,
            "model_sha256": self.model.sha256,
            "delay_ms": round(1000 * (fit.delay + self._mean_latency)),
            "lag_ms": round(1000 * fit.lag),
            "start_time_ms": round(1000 * fit.start_time),
            "thruster_gains": fit.gains.round(2).tolist(),
            "margin": round(float(self._margin[self._driven, CROSSOVER].min()), 2),
        }

    def _forces_of(self, command: Array) -> Array:
        return self._nominal.command_forces(command)

    def _is_sure(self) -> bool:
        settled = self._history is not None and self._history.steps > 2 * SEA_TRUSTED
        return settled and self._unsure < 2 * SURE and self._caution < 0.1

    def _tune(self) -> Iterator[None]:
        if self._caution < 0.5:  # it has a fit, which allows more than the design for any vehicle
            yield from self._design(rounds=5)
        while self._history:
            while self._history.steps < LEAST:
                yield
            if self._rested >= SEARCH_BELOW:
                self.identifier.kept = None
            if self._rested < SEARCH_BELOW and self._is_sure():
                self.identifier.kept = self.identifier.kept or self.identifier.fit
                # Under way, the thrust mostly answers the flow and drowns the pushes, so a fit
                # would drift to too low a gain. One that is sure waits until after the stop.
                self.identifier.skip(self._history.steps - max(self._rested, LEAST), AGED_BY_GAP)
            else:
                yield from self.identifier.update(self._history)
                yield
                self._adopt_fit()
            yield
            yield from self._design(rounds=3)
            self._caution *= 0.6
            if self._is_sure() and self._unsure < SURE:
                yield from [None] * REST

    def _adopt_fit(self) -> None:
        self._dynamics = dynamics = Dynamics(self.identifier.fit, self._nominal)
        busiest = np.where(self._driven, np.abs(dynamics.loading).max(axis=0), 1.0)
        self._slew = self._limits.slew * PERIOD / busiest
        if np.abs(dynamics.fit.gains - self._gains).max() > 0.03:
            self._gains = dynamics.fit.gains
            self._thrust = self._nominal.with_gains(self._gains)

    def _spectra(self) -> tuple[Array, float]:
        """Of what the thrust does not explain on each axis, and how far they can be trusted."""
        count = min(self._history.steps, SEA_MEMORY) if self._history else 0
        if self._history is None or count <= sea.TAPS:
            return np.zeros((6, len(sea.FREQUENCIES))), 0.0
        changes = self._dynamics.unexplained_changes(self._history, count)
        return sea.spectra(changes), min(count / SEA_TRUSTED, 1.0)

    def _design(self, rounds: int) -> Iterator[None]:
        dynamics, options, (spectra, trust) = self._dynamics, self._options, self._spectra()
        yield
        unsure = dynamics.uncertainty()
        loops = dynamics.loops(self._mean_latency)
        delay = options.delay_margin + ALARM_MARGIN * self._caution
        self._margin = (
            options.gain_margin + delay * sea.FREQUENCIES + SIGMAS * np.expm1(unsure.clip(max=2))
        ).clip(max=5)
        self._unsure = float(unsure[self._driven, CROSSOVER].max())
        efforts = EFFORT[0] * (1 + (dynamics.fit.start_time / SLOW_START) ** 2), EFFORT[1]
        for axis in range(6):
            if axis % 2 == 0:
                yield
            if not self._driven[axis]:
                continue
            loop, effort = loops[axis // 3], options.effort * efforts[axis // 3]
            self._sea.design(axis, spectra[axis], trust, loop, effort, self._margin[axis], rounds)
        yield

    def _control(self, state: State, reference: Reference, elapsed: float) -> Array:
        self.prepare()  # before the state is entered, so that an earlier call changes no result
        self._prepared = False
        self._under_way = reference.preview is not None
        self._rested = 0 if self._under_way else self._rested + 1
        wanted = wanted_velocity(
            state, reference, self._tracking if self._under_way else self._hold
        )
        changes = coming_changes(reference, PERIOD, AHEAD)
        velocities = wanted, state.velocity, changes[0]
        if not (all(map(usable, velocities)) and math.isfinite(elapsed + state.latency)):
            raise ControlError(Code.BAD_INPUT)
        history = self._remember(state, wanted, round(elapsed / PERIOD))
        dynamics, options = self._dynamics, self._options
        explained, held = dynamics.explain(history)
        unexplained = history.velocities[-sea.TAPS :] - explained[: sea.TAPS]
        self._watch(unexplained, history.steps)
        forecast = self._sea.predict(unexplained)
        change = forecast - unexplained[-1]
        seen = self.features.step(state, wanted, unexplained, change, explained, held, dynamics.fit)
        correction = self._correction.step(seen) * self.features.unit
        # The LSTM was trained on holds that were well tuned.
        share = options.lstm_share * (1 - self._caution) * min(history.steps / SEA_TRUSTED, 1.0)
        error = explained[sea.TAPS :] + forecast + share * correction - wanted
        error += self.manoeuvre.foresee(reference.velocity, changes, state.velocity) - changes
        self.manoeuvre.learn(history, self._sea, unexplained, self.features.unit)
        error *= self._driven
        effect, gain = dynamics.sensitivity(self._latency)
        self.prediction = Prediction(explained, change, gain[0])

        if history.steps % PUSH_STEPS == 0:
            self._push = self._push_size(history.steps) * self._rng.uniform(-1, 1, 6) * math.sqrt(3)
        wrench = dynamics.mass.dot(held + self._plan(error, held, effect, gain) + self._push)
        if not math.isfinite(load := self._thrust.load(wrench)):
            raise ControlError(Code.BAD_PREDICTION)
        command, _ = self._thrust.invert(wrench / max(load / self._limits.thrust, 1.0))
        self._forces = self._forces_of(command)
        return command

    def _push_size(self, steps: int) -> Array:
        """With too little to go on, the fitted gain drifts down until the loop rings."""
        shake, more = np.array(self._options.shake), max(self._unsure / SURE, 1.0) ** 2
        dither = np.minimum(more * np.array(self._options.dither), shake)
        return np.asarray(self._driven * (shake if steps < self._shake_steps else dither))

    def _remember(self, state: State, wanted: Array, steps: int) -> History:
        """Enter the last command, now that what was applied is known, and then the state."""
        if self._history is None:
            self._mean_latency = max(state.latency, 0.0)
        elif not 0 <= steps <= MAX_MISSED:
            self._shake_steps -= self._history.steps
            self._forces = self._history.trim()
            self._begin(self.identifier.fit.aged(self._guess, AGED_BY_GAP))
        if self._history is None:
            # The first error then comes as a step, which the predictor smooths.
            self._history, steps = History(wanted, self._forces), 1
        history, last = self._history, self._history.velocities[-1]
        for left in range(max(steps, 1), 0, -1):
            history.command(self._forces, self._latency)
            last = last + (state.velocity - self.manoeuvre.advance() - last) / left
            history.advance(last)
        self._latency = max(state.latency, 0.0)
        # A stall says nothing of the latency to come.
        self._mean_latency += 0.1 * min(self._latency - self._mean_latency, 0.03)
        return history

    def _watch(self, unexplained: Array, steps: int) -> None:
        """An oscillation grows within a second, so caution cannot wait for the next fit."""
        roughness = np.square(unexplained[-1] - 2 * unexplained[-3] + unexplained[-5])
        recent, usual = self._roughness[0], self._roughness[1]
        recent += 0.15 * (roughness - recent)
        usual += max(0.004, 1 / (steps + 1)) * (roughness - usual)
        if self._caution < 0.5 and max(((recent - ALARM * usual) * self._driven).tolist()) > 1e-4:
            self.identifier.forget(steps - LEAST)
            self._caution, self._tuning = 1.0, chain(self._design(rounds=5), self._tune())

    def _plan(self, error: Array, held: Array, effect: Array, gain: Array) -> Array:
        """The first change of acceleration. The solver is needed only where a limit binds."""
        moves, loading, slew = -gain.dot(error), self._dynamics.loading, self._slew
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
