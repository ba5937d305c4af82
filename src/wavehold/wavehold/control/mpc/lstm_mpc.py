"""Model predictive control over the learned model, by condensed Gauss-Newton steps."""

import math
from collections import deque
from itertools import compress
from typing import Any

import numpy as np

from wavehold.control.base import ControlError, Controller, usable
from wavehold.control.mpc.gauss_newton import SOFT_PENALTY, gauss_newton, make_solver
from wavehold.control.mpc.qp import Constraints
from wavehold.control.pid import Pid
from wavehold.control.preview import coming_changes
from wavehold.control.settings import ControlSettings, MpcOptions
from wavehold.core.errors import WaveholdError
from wavehold.core.events import Code, Event
from wavehold.core.state import AXES, Array, Reference, State
from wavehold.guidance.hold import wanted_velocity
from wavehold.models.motion import Model
from wavehold.models.predictor import MISFIT_LIMIT, Predictor, motion_features
from wavehold.vehicle.mixer import ThrusterFrame
from wavehold.vehicle.thrust import ThrustMap

# Steps that may be missed in a row before the history is too broken to use.
MAX_MISSED = 3
HORIZON_SECONDS, MIN_HORIZON = 0.2, 5
MIN_INPUT_PERIOD = 0.01  # the estimator's


def ramps(horizon: int, moves: int) -> Array:
    """For each step, the move that sets its change. Later moves last longer."""
    spare = (horizon - moves) * (np.arange(moves + 1) / moves) ** 2
    lengths = 1 + np.diff(np.floor(spare + 1e-9)).astype(int)
    return np.eye(moves).repeat(lengths, axis=0)


def horizon_of(options: MpcOptions, rate: float) -> int:
    return options.horizon or max(round(HORIZON_SECONDS * rate), MIN_HORIZON, options.moves)


def require_frame(trained: ThrusterFrame, flown: ThrusterFrame) -> None:
    if trained.mixer != flown.mixer:
        raise WaveholdError(
            f"that model is for the {trained.name} frame, not this {flown.name} one; "
            "train one on this vehicle's logs, or use lstm-mpc"
        )


class LstmMpc(Controller):
    """The unknowns are changes of wrench a step, as shares of the slew limit."""

    def __init__(self, model: Model, settings: ControlSettings, pid: Pid) -> None:
        """`pid` holds until the model's window is full, and any axis that the model cannot."""
        super().__init__(model.period)
        options, limits = settings.mpc, settings.limits
        require_frame(model.vehicle.thrusters.frame, pid.frame)
        self.model = model
        self.input_period = max(model.period / model.sampling.inputs, MIN_INPUT_PERIOD)
        self._options, self._hold, self._pid = options, settings.hold, pid
        self._thrust = ThrustMap(model.vehicle.thrusters)
        # Single precision halves the sensitivities' cost, and is far finer than a command.
        self._predictor = Predictor(model, options.offset_time, np.float32)

        self.misfit_limit = MISFIT_LIMIT
        self._driven = np.array(model.axes) & self._thrust.mixer.actuated
        left = ", ".join(compress(AXES, self._thrust.mixer.actuated & ~self._driven))
        self._sharing = Event(Code.AXES_LEFT_TO_PID, left) if left else None

        horizon = horizon_of(options, model.rate)
        steps = ramps(horizon, options.moves)
        slew = np.diag(limits.slew * self.period * self._thrust.axis_unit * self._driven)
        changes = np.kron(steps.cumsum(axis=0), slew).reshape(horizon, 6, -1)
        self._basis = np.concatenate([np.zeros((options.extra_delay, *changes.shape[1:])), changes])
        self._changes = self._basis.reshape(-1, changes.shape[2])
        self._shift = np.kron(np.linalg.pinv(steps) @ np.eye(horizon, k=1) @ steps, np.eye(6))

        # A ramp is largest at its ends, so those are the only steps that need limits.
        ends = steps.sum(axis=0).cumsum().astype(int) - 1
        self._loading = np.tile(self._thrust.share / self._thrust.full_force, (options.moves, 1))
        loads = (self._thrust.share / self._thrust.full_force @ changes[ends]).reshape(
            -1, changes.shape[2]
        )
        soft = limits.thrust * limits.soft_share
        self.solver = make_solver(
            options.solver,
            Constraints(loads, limits.thrust, soft, SOFT_PENALTY, options.qp_iterations),
        )
        self._scale_weights(steps.sum(axis=0))
        self.reset()

    def _scale_weights(self, lengths: Array) -> None:
        """Take the scale of the weights from the model, so that they suit any vehicle."""
        options, model = self._options, self.model
        weights = np.sqrt(options.velocity_weights) / model.error[:6] * self._driven
        rest = np.zeros((len(self._basis), 6))
        _, response = self._predictor.roll_out(model.mean[: model.motions], rest, self._basis)
        effect = np.square(response[:, :6, :6] * weights[:, None]).mean(axis=0).sum(axis=0)
        if not (effect > 0)[self._driven].all():
            raise WaveholdError("the model does not respond to commands on every axis")
        effect[~self._driven] = effect.max() or 1.0  # their moves do nothing, and must stay at rest
        self._weights = weights / math.sqrt(effect.mean() * len(rest))
        move_cost = np.outer(lengths, options.move_weights * effect / effect.mean() / len(rest))
        self._move_cost = np.diag(move_cost.ravel())

    def reset(self, command: Array | None = None) -> None:
        super().reset(command)
        self._pid.reset(command)
        self._predictor.reset()
        self._planning = False
        self._moves: Array = np.zeros(self._basis.shape[2])
        self._wrench = self._thrust.wrench(self._command)
        delay = self._options.extra_delay
        self._in_transit = deque([self._wrench] * delay)
        self._last_motion: Array | None = None
        self._recent: deque[Array] = deque(maxlen=1000)  # velocities since the last step

    def step(self, state: State, reference: Reference) -> Array:
        if self.input_period < self.period:
            self._recent.append(state.velocity.copy())
        return super().step(state, reference)

    def take(self, model: Model) -> None:
        """Use weights from online learning, from the next step on."""
        self._predictor.take(self.model if self.failed else model)

    def fail(self, event: Event) -> None:
        super().fail(event)
        self.take(self.model)  # learned weights may be to blame

    def applied(self, command: Array) -> None:
        self._wrench = self._thrust.wrench(command)

    def diagnostics(self) -> dict[str, Any]:
        own = {"solver": self.solver.name, "model_sha256": self.model.sha256}
        return super().diagnostics() | own

    def _control(self, state: State, reference: Reference, elapsed: float) -> Array:
        wanted = wanted_velocity(state, reference, self._hold)
        velocity = state.velocity
        if self._recent:
            velocity = self.model.sampling.velocity(self._recent)
            self._recent.clear()
        motion = motion_features(velocity, state.attitude, self.model.motions)
        coming = wanted + coming_changes(reference, self.period, len(self._basis))
        if not (usable(coming[0]) and usable(motion) and math.isfinite(elapsed)):
            raise ControlError(Code.BAD_INPUT)
        self._catch_up(motion, round(elapsed / self.period) - 1)
        self._predictor.observe(motion)
        if self._predictor.misfit > self.misfit_limit:
            raise ControlError(Code.MODEL_MISFIT)

        if self._predictor.ready:
            if self._sharing:
                self._add_pid_axes(state, reference, wanted)
            command, self._wrench = self._thrust.invert(self._plan(motion, coming))
            self.event, self._planning = self._sharing, True
        else:
            if self._planning:
                self._pid.reset(self._command)
            command = self._pid.step(state, reference)
            self._wrench = self._thrust.wrench(command)
            self.event, self._planning = Event(Code.WARMING_UP), False
        self._last_motion = motion
        return command

    def _add_pid_axes(self, state: State, reference: Reference, wanted: Array) -> None:
        """The PID sees no error on our axes, so that it does not wind up against us."""
        velocity = np.where(self._driven, wanted, state.velocity)
        command = self._pid.step(
            State(state.t, state.position, state.attitude, velocity), reference
        )
        self._wrench = np.where(self._driven, self._wrench, self._thrust.wrench(command))

    def _remember(self, motion: Array) -> None:
        """Record the wrench that the rounded command really gives, as it reaches the model."""
        self._in_transit.append(self._wrench)
        self._predictor.advance(motion, self._in_transit.popleft())

    def _catch_up(self, motion: Array, missed: int) -> None:
        """Enter the last step in the history, now that what it applied is known."""
        if self._last_motion is None:
            return
        self._remember(self._last_motion)
        if missed == 0:
            return
        if 0 < missed <= MAX_MISSED:
            for between in np.linspace(self._last_motion, motion, missed + 2)[1:-1]:
                self._remember(between)
        else:
            self._predictor.reset()

    def _predict(self, motion: Array, plan: Array) -> tuple[Array, Array]:
        return self._predictor.roll_out(motion, plan, self._basis)

    def _plan(self, motion: Array, wanted: Array) -> Array:
        moves = self._shift.dot(self._moves)
        for _ in range(self._options.iterations):
            plan = self._changes.dot(moves).reshape(-1, 6) + self._wrench
            for step, wrench in enumerate(self._in_transit):
                plan[step] = wrench
            predicted, response = self._predict(motion, plan)
            hessian, gradient = gauss_newton(
                predicted[:, :6] - wanted, response[:, :6], self._weights, self._move_cost, moves
            )
            moves = self.solver.solve(hessian, gradient, self._loading.dot(self._wrench))
        self._moves = moves
        return np.asarray(self._wrench + self._basis[self._options.extra_delay].dot(moves))
