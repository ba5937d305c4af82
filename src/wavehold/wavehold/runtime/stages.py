"""The stages that need more than their algorithm. Over ROS, each is the whole of one node."""

import math
import time
from collections import deque
from collections.abc import Sequence
from pathlib import Path
from typing import Protocol

import numpy as np

from wavehold.control.base import Controller
from wavehold.core.events import Code, Event
from wavehold.core.readings import Imu, Reading
from wavehold.core.state import Array, Command, Reference, State, Status
from wavehold.models.motion import Model
from wavehold.models.online import OnlineLearner

MAX_WAITING = 100  # readings, while the IMU is silent
MAX_LATENCY = 1.0
# The answer to an older estimate would push the wrong way. A parameter download delays them so.
MAX_AGE = 0.16
_WARMING_UP = Event(Code.WARMING_UP)


class StateSource(Protocol):
    """The estimator, or whatever stands in for it."""

    @property
    def dropped(self) -> tuple[Event, ...]: ...

    def step(self, readings: Sequence[Reading]) -> State | None: ...

    def applied(self, command: Array) -> None: ...


class EstimatorStage:
    """Gives an estimate for each IMU sample, but no two within `min_gap` seconds."""

    def __init__(self, estimator: StateSource, min_gap: float = 0.0) -> None:
        self.estimator, self._min_gap = estimator, min_gap
        self.state: State | None = None
        """The newest estimate, whether or not it was passed on."""
        self.dropped = estimator.dropped
        self._waiting: list[Reading] = []
        self._last_time = -math.inf

    def _too_soon(self, t: float) -> bool:
        return 0 <= t - self._last_time < self._min_gap

    def step(self, readings: Sequence[Reading]) -> State | None:
        self._waiting += readings
        due = any(isinstance(each, Imu) and not self._too_soon(each.t) for each in readings)
        if due or len(self._waiting) > MAX_WAITING:
            self.state, self._waiting = self.estimator.step(self._waiting), []
            self.dropped = self.estimator.dropped
        # Its stamp is that of the last sample which the filter accepted.
        if not due or self.state is None or self._too_soon(self.state.t):
            return None
        self._last_time = self.state.t
        return self.state

    def applied(self, command: Array) -> None:
        self.estimator.applied(command)


class ControllerStage:
    """Runs a controller while the supervisor leaves it in charge."""

    def __init__(self, controller: Controller) -> None:
        self.controller, self._engagement = controller, -1
        self._in_fallback = False
        self._applied: Array | None = None
        self._preview: Array | None = None
        controller.reset()
        self.reference: Reference | None = None
        """None while it stands by."""
        self.link_delay: float | None = None
        """What a bridge has measured; None without one."""

    def on_status(self, status: Status) -> None:
        returns, self._in_fallback = self._in_fallback, status.mode == "fallback"
        if self._in_fallback:
            if not self.controller.failed:  # what it has learned may be to blame
                self.controller.fail(Event(Code.FALLBACK))
        elif status.reference and (status.engagement != self._engagement or not self.reference):
            self.controller.reset(self._applied if returns else None)
        self.reference = status.reference if status.mode == "engaged" else None
        self._engagement = status.engagement
        self.on_preview(self._preview)

    def on_preview(self, preview: Array | None) -> None:
        """For a status that lacks it, as over ROS."""
        self._preview = preview
        if self.reference:
            self.reference = self.reference.with_preview(preview)

    def applied(self, command: Array) -> None:
        self._applied = command
        if self.reference:
            self.controller.applied(command)

    def prepare(self) -> None:
        """For the idle time after a command has left, so that the next is sooner."""
        if self.reference:
            self.controller.prepare()

    def wants(self, t: float) -> bool:
        """Whether it has any use for the estimate of that time."""
        controller = self.controller
        averages = controller.input_period < controller.period
        return self.reference is not None and (averages or controller.due(t))

    def time_latency(self, now: float, state: State) -> None:
        """Behind a bridge, tell the state how late its answer will be."""
        if self.link_delay is not None and 0 <= self.link_delay < MAX_LATENCY:
            age = now - state.t
            # Any other age comes of two clocks that disagree.
            state.latency = self.link_delay + (age if 0 < age < MAX_LATENCY else 0.0)

    def step(self, state: State) -> Command | None:
        """The controller's request, when one is due."""
        controller = self.controller
        if self.reference is None:
            return None
        if state.latency - (self.link_delay or 0.0) > MAX_AGE:
            return Command(state.t, np.zeros(6), notice=str(Event(Code.NO_ESTIMATE)))
        due, start = controller.due(state.t), time.perf_counter()
        axes = controller.step(state, self.reference)
        if not due:
            return None
        routine = controller.event == _WARMING_UP
        notice = "" if routine else controller.notice
        return Command(state.t, axes, 1000 * (time.perf_counter() - start), notice)

    @property
    def fault(self) -> Event | None:
        return self.controller.event if self.controller.failed else None

    def save(self, folder: Path) -> None:
        """Keep what a sound hold has taught the controller."""
        if self.reference and not self.controller.failed:
            self.controller.save(folder)


class LearningStage:
    """Online learning off the control path, from the estimates and the commands that follow."""

    def __init__(self, learner: OnlineLearner, queue: int) -> None:
        self.learner, self._mode = learner, "disengaged"
        self.commands: deque[Command] = deque(maxlen=queue)

    def on_status(self, status: Status) -> Model | None:
        """Each of these gives the model to use from now on, if that has changed."""
        self._mode = status.mode
        return self.learner.give_up() if status.mode == "fallback" else None

    def on_state(self, state: State) -> Model | None:
        self.learner.observe(state)
        # The two arrive in no fixed order, so a command waits for its estimate.
        while self.commands and self.commands[0].t <= state.t:
            command = self.commands.popleft()
            if self._mode == "engaged":
                self.learner.applied(command.t, command.axes)
        return self.learner.update()
