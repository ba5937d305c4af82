"""Decides whose command reaches the thrusters. It has no I/O, and time is an argument.

It starts disengaged, and only `engage` ever engages it. Any fault disengages it, and a
disengaged supervisor answers with neutral.
"""

import math

import numpy as np

from wavehold.frames import from_euler, to_euler
from wavehold.state import Array, Reference, State

NEUTRAL = np.zeros(6)
# Seconds after which a silent operator's velocity gives way to holding the pose.
VELOCITY_TIMEOUT = 0.5


def _sound(*vectors: Array | None) -> bool:
    return all(vector is None or math.isfinite(vector.sum()) for vector in vectors)


def hold_at(state: State) -> Reference:
    """This position and heading, level."""
    return Reference(
        position=state.position, attitude=from_euler(0.0, 0.0, to_euler(state.attitude)[2])
    )


class Supervisor:
    def __init__(self, timeout: float) -> None:
        self._timeout = timeout
        self.reference: Reference | None = None
        """What the controller is to hold; None while disengaged."""
        self.reason = "not engaged yet"
        self.engagements = 0
        self._state: State | None = None
        self._state_time = self._command_time = self._velocity_time = -math.inf

    @property
    def engaged(self) -> bool:
        return self.reference is not None

    def observe(self, now: float, state: State) -> None:
        """An estimate that is not finite, or whose stamp stands still, counts as none."""
        repeated = self._state is not None and state.t == self._state.t
        if _sound(state.position, state.attitude, state.velocity) and not repeated:
            # An estimator that starts again also moves the origin under the hold point.
            if self.engaged and self._state and abs(state.t - self._state.t) > self._timeout:
                self.stop("the estimate's clock jumped")
            self._state, self._state_time = state, now

    def engage(self, now: float) -> bool:
        """Hold the present position and heading, level. On refusal, `reason` says why."""
        if self.engaged:
            return True
        if now - self._state_time > self._timeout:
            self.reason = "cannot engage without a fresh estimate"
            return False
        self._hold_here()
        self.reason, self._command_time = "engaged by the operator", now
        self.engagements += 1
        return True

    def stop(self, reason: str = "stopped by the operator") -> None:
        self.reference, self.reason = None, reason

    def steer(self, now: float, reference: Reference) -> bool:
        """Take the operator's pose or velocity, if engaged and if it makes sense."""
        turnable = reference.attitude is None or bool(reference.attitude.any())
        if not (
            self.engaged
            and turnable
            and _sound(reference.velocity, reference.position, reference.attitude)
        ):
            return False
        self.reference, self._velocity_time = reference, now
        return True

    def decide(self, now: float, wish: Array, stamp: float) -> Array:
        """The command for a controller's wish, which answers the estimate of time `stamp`."""
        self.step(now)
        if self.engaged and not _sound(wish):
            self.stop("the controller's command is not finite")
        if self.engaged and self._state and not abs(self._state.t - stamp) <= self._timeout:
            self.stop("the controller's command answers a stale estimate")
        self._command_time = now
        return wish.clip(-1.0, 1.0) if self.engaged else NEUTRAL.copy()

    def step(self, now: float) -> None:
        """Act on whatever has fallen silent."""
        if self.reference is None:
            return
        if now - self._state_time > self._timeout:
            self.stop("the estimate is stale")
        elif now - self._command_time > self._timeout:
            self.stop("the controller's command is stale")
        elif self.reference.position is None and now - self._velocity_time > VELOCITY_TIMEOUT:
            self._hold_here()

    def _hold_here(self) -> None:
        if self._state is not None:
            self.reference = hold_at(self._state)
