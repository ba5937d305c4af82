"""The interface that every controller has."""

from abc import ABC, abstractmethod
from pathlib import Path
from typing import Any

import numpy as np

from wavehold.core.events import Code, Event
from wavehold.core.state import Array, Reference, State

# A step that comes after this share of the period counts as the next one, since stamps jitter.
EARLY = 0.9
DRIFT_GAIN = 0.05
LEARNED_FILE = "learned.safetensors"  # in a run's folder
# No vehicle of this class moves or turns so fast, in m/s and rad/s.
IMPLAUSIBLE = 100.0


def usable(velocity: Array) -> bool:
    return bool(sum(map(abs, velocity.tolist())) < IMPLAUSIBLE)


class ControlError(RuntimeError):
    """Raised by a controller that cannot go on."""

    def __init__(self, code: Code, detail: str = "") -> None:
        self.event = Event(code, detail)
        super().__init__(str(self.event))


class Controller(ABC):
    """Turns states into six axis commands in [-1, 1]. Reads no clock, file or topic."""

    on_board = False
    """Whether it models a mode of the autopilot, which has no link delay and no supervisor."""
    shakes = False
    """Whether it moves the vehicle about on purpose, and so needs a geofence."""
    adapts = False
    """Whether it tunes itself, and so may get over a weak thruster or an oscillation."""

    def __init__(self, period: float) -> None:
        self.period = period
        """Seconds between steps. Calls in between repeat the last command."""
        self.input_period = period
        """Seconds between the states that it wants; less than `period` if it averages them."""
        self.event: Event | None = None
        """Why it is not working as designed."""
        self.failed = False
        """Whether that lasts until a `reset`. A supervisor then hands over to its fallback."""
        self.standby: Controller | None = None
        """Answers `step` after a failure, for a caller that has no supervisor."""
        self._command: Array = np.zeros(6)
        self._last_time: float | None = None
        self._next_time = 0.0

    @property
    def notice(self) -> str:
        """`event` as a sentence; empty while it works as designed."""
        handed_over = "; pid took over" if self.failed and self.standby else ""
        return f"{self.event}{handed_over}" if self.event else ""

    def due(self, t: float) -> bool:
        """Whether a step at time `t` would compute a new command."""
        return self._last_time is None or not self._last_time <= t < self._next_time

    def step(self, state: State, reference: Reference) -> Array:
        if self.due(state.t):
            elapsed = self._schedule(state.t)
            if not self.failed:
                try:
                    self._command = self._control(state, reference, elapsed)
                except ControlError as error:
                    self.fail(error.event)
            if self.failed:
                standby = self.standby
                self._command = standby.step(state, reference) if standby else np.zeros(6)
        return self._command.copy()

    def _schedule(self, t: float) -> float:
        """Set the time of the next step. Gives the seconds since the last."""
        last, slack = self._last_time, (1 - EARLY) * self.period
        late = t - slack - self._next_time
        if last is None or not 0 <= t - self._next_time < self.period / 2:
            self._next_time = t - slack
        elif abs(late) < slack:
            # Stay on the grid, so that the mean rate holds, but follow a clock that drifts.
            self._next_time += DRIFT_GAIN * late
        self._last_time, self._next_time = t, self._next_time + self.period
        return self.period if last is None else t - last

    def fail(self, event: Event) -> None:
        """Give up until the next `reset`, since whatever went wrong may well come back."""
        self.event, self.failed = event, True
        if self.standby:
            self.standby.reset(self._command)

    def reset(self, command: Array | None = None) -> None:
        """Forget the past. Given the command now in force, carry on from it without a jump."""
        self.event, self.failed = None, False
        self._command = np.zeros(6) if command is None else np.array(command, dtype=float)
        self._last_time = None

    def applied(self, command: Array) -> None:  # noqa: B027
        """Tell it what reached the thrusters after its last step, if not its own command."""

    def prepare(self) -> None:  # noqa: B027
        """Do now what the next step needs no state for, so that it answers sooner. Optional."""

    def save(self, folder: Path) -> None:  # noqa: B027
        """Leave what it has learned, if anything, in a run's folder."""

    def diagnostics(self) -> dict[str, Any]:
        return {"rate_hz": 1 / self.period}

    @abstractmethod
    def _control(self, state: State, reference: Reference, elapsed: float) -> Array: ...


class NoControl(Controller):
    def _control(self, state: State, reference: Reference, elapsed: float) -> Array:
        return np.zeros(6)
