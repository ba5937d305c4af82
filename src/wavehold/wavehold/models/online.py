"""Online learning: which samples may be learned from, and which updates may be used.

Each set of weights is scored on the samples that come after it was fitted. The newest set is used
only while that record is better than that of the trained weights, which otherwise come back.
"""

import math
from collections import deque
from dataclasses import replace

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from wavehold.core.state import Array, State
from wavehold.models.adaptation import Batch, Change, LeastSquares, OutputLayer
from wavehold.models.motion import Model
from wavehold.models.one_step import Network
from wavehold.models.plausibility import strengths
from wavehold.models.predictor import motion_features, scaled_floor
from wavehold.models.settings import OnlineSettings
from wavehold.util.metrics import rmse
from wavehold.vehicle.thrust import ThrustMap

# Seconds over which the two sets of weights are compared.
JUDGING_TIME, SMOOTHING_TIME = 8.0, 0.3
# The update is taken below this share of the trained weights' squared error.
CLEARLY_BETTER = 0.9
# With less than this share of the logs' thrust, the water is too calm to learn from.
CALM_THRUST = 0.2
# A sample that is further off, in the model's own errors, is a sensor's fault.
SPIKE = 30.0
# Samples without random thrust can teach a model away from its margins, which shows as error
# that learning does not remove. At this many of the model's own errors, on the mean axis, it
# starts again, and from then on learns that many times more slowly.
UNSETTLED, BACK_OFF = 1.4, 4.0
# An update may not say that a command has become this many times stronger or weaker.
MAX_FACTOR = 2.0


class OnlineLearner:
    """Give it every estimate and every command that was applied, and call `update` in between."""

    def __init__(self, model: Model, settings: OnlineSettings, extra_delay: int = 0) -> None:
        self.trained = self.model = model
        self.updates = self.rollbacks = self.faults = 0
        self._network, self._thrust = Network(model), ThrustMap(model.vehicle.thrusters)
        self._error = model.error / model.scale[: model.motions]
        self._batch_size = max(round(settings.interval * model.rate), 1)
        self._strengths, self._extra_delay = strengths(model, model.vehicle), extra_delay
        floor = model.provenance.get("settings", {}).get("noise_floor") or np.zeros(6)
        self._floor = np.append(np.tile(scaled_floor(model, floor), model.window), 0.0)
        self._settings, self._adapted, self._caution = settings, False, 1.0
        self._driven = np.array(model.axes)
        self._states: deque[State] = deque(maxlen=100)
        self._start()

    def _start(self) -> None:
        self._method, self._losses = self._choose_method(), np.zeros((2, self.trained.motions))
        self._proposed: Change | None = None
        self.interrupt()

    def give_up(self) -> Model | None:
        """Forget all that was learned. Gives the trained model, if that was not the one in use."""
        if self._proposed:
            self._start()
        return self._roll_back(self._adapted)

    def _roll_back(self, was_adapted: bool) -> Model | None:
        self.model, self._adapted = self.trained, False
        self.rollbacks += was_adapted
        return self.trained if was_adapted else None

    def _choose_method(self) -> LeastSquares | OutputLayer:
        model, settings = self.trained, self._settings
        if settings.method == "output-layer":
            step = settings.learning_rate / self._caution
            sizes = len(self._floor), model.units
            return OutputLayer(self._error, *sizes, settings.threshold, step)
        keep = math.exp(-model.period / settings.memory)
        weights = np.column_stack([self._network.linear, model.bias])
        return LeastSquares(weights, self._floor, model.units, keep, self._caution * settings.trust)

    def interrupt(self) -> None:
        """Drop what has not been learned yet: a fault may begin before it shows."""
        model = self.trained
        self._window: deque[Array] = deque(maxlen=model.window)
        self._hidden: Array = np.zeros((model.units, 1))
        self._cell: Array = self._hidden
        self._rows: list[tuple[Array, Array, Array]] = []
        self._in_transit: deque[Array] = deque()
        self._last_time: float | None = None

    def observe(self, state: State) -> None:
        self._states.append(state)

    def applied(self, t: float, command: Array) -> None:
        """The command that answered the estimate of time `t`."""
        model, states = self.trained, []
        while self._states and self._states[0].t <= t + 1e-6:
            states.append(self._states.popleft())
        last, self._last_time = self._last_time, t
        if not states or (last is not None and round((t - last) * model.rate) != 1):
            self.interrupt()
            return
        velocity = model.sampling.velocity([state.velocity for state in states])
        self._in_transit.append(self._thrust.wrench(command))
        if len(self._in_transit) <= self._extra_delay:
            return
        motion = motion_features(velocity, states[-1].attitude, model.motions)
        sample = (np.concatenate([motion, self._in_transit.popleft()]) - model.mean) / model.scale
        if not (all(state.aided for state in states) and self._take(sample)):
            self.faults += 1
            self.interrupt()

    def _take(self, sample: Array) -> bool:
        """False for a sample that no sound sensor gives."""
        window, motions = self._window, self.trained.motions
        frozen = bool(window) and (window[-1][:6] == sample[:6]).any()
        if frozen or not np.isfinite(sample).all():
            return False
        if len(window) == window.maxlen:
            past = np.array(window)
            error = sample[:motions] - self._network.predict(past[:, :, None], self._hidden)[:, 0]
            if (np.abs(error) > SPIKE * self._error)[:6].any():
                return False
            self._rows.append((np.append(past, 1.0), np.append(self._hidden, 1.0), error))
        window.append(sample)
        self._hidden, self._cell = self._network.remember(sample[:, None], self._hidden, self._cell)
        return True

    def update(self) -> Model | None:
        """The model to use from now on, if that has changed. This is the slow part."""
        if len(self._rows) < self._batch_size:
            return None
        batch, self._rows = Batch(*map(np.array, zip(*self._rows, strict=True))), []
        if self._is_calm(batch):
            return None
        before = self._adapted
        if self._proposed:
            if before and self._caution < BACK_OFF and self._is_unsettled(self._proposed, batch):
                self._caution = BACK_OFF
                return self.give_up()
            self._judge(self._proposed, batch)
        self._proposed = self._method.learn(batch)
        if self._adapted and self._is_plausible(model := self._changed(self._proposed)):
            self.model, self.updates = model, self.updates + 1
            return model
        return self._roll_back(before)

    def _is_unsettled(self, change: Change, batch: Batch) -> bool:
        misses = (rmse(batch.errors - change.effect(batch)) / self._error)[:6][self._driven]
        return bool(np.log(misses).sum() > len(misses) * math.log(UNSETTLED))

    def _is_plausible(self, model: Model) -> bool:
        driven = self._driven
        factors = strengths(model, model.vehicle)[driven] / self._strengths[driven]
        return bool(((factors > 1 / MAX_FACTOR) & (factors < MAX_FACTOR)).all())

    def _is_calm(self, batch: Batch) -> bool:
        model = self.trained
        width = model.motions + 6
        wrenches = batch.windows[:, :-1].reshape(-1, model.window, width)[..., -6:]
        # Sensor noise keeps the thrusters busy in any water, but only waves move their mean.
        means = wrenches[:, -math.ceil(SMOOTHING_TIME * model.rate) :].mean(axis=1)
        return bool(means.std(axis=0).max() < CALM_THRUST)

    def _judge(self, change: Change, batch: Batch) -> None:
        """On running means, since errors that last move the vehicle and sensor noise does not."""
        errors = np.stack([batch.errors, batch.errors - change.effect(batch)])
        span = min(math.ceil(SMOOTHING_TIME * self.trained.rate), len(batch.errors))
        losses = np.square(sliding_window_view(errors, span, axis=1).mean(axis=3)).mean(axis=1)
        kept = math.exp(-len(batch.errors) * self.trained.period / JUDGING_TIME)
        self._losses = kept * self._losses + (1 - kept) * losses
        trained, changed = self._losses
        share = math.exp(np.log(changed / trained)[:6] @ self._driven / max(self._driven.sum(), 1))
        self._adapted = share < (1.0 if self._adapted else CLEARLY_BETTER)

    def _changed(self, change: Change) -> Model:
        model = self.trained
        return replace(
            model,
            linear=model.linear + change.linear[:, :-1].reshape(model.linear.shape),
            bias=model.bias + change.linear[:, -1] + change.output[:, -1],
            output=model.output + change.output[:, :-1],
        )
