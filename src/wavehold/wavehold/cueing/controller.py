"""The platform's modes and fault handling: a state machine with no I/O, stepped every 10 ms."""

import math
from enum import StrEnum

import numpy as np
from numpy.typing import ArrayLike

from wavehold.control.mpc.qp import SolveError
from wavehold.core.errors import WaveholdError
from wavehold.core.state import Array, vector
from wavehold.cueing.platform import MotionPlatform, Planner
from wavehold.cueing.settings import PERIOD, CueingSettings
from wavehold.cueing.workspace import ACCELERATION, SPEED, Workspace

# Easing is a critically damped return with this time constant, at these shares of the limits.
EASE_SECONDS, EASE_SPEED, EASE_ACCELERATION = 0.4, 0.25, 0.25
CENTRED = 1e-3  # metres and radians, and the same a second


class Mode(StrEnum):
    IDLE = "idle"  # not enabled: at rest wherever it is
    CUEING = "cueing"
    EASING = "easing"  # to the centre, as after a fault; cueing resumes from there
    PARKING = "parking"  # to the centre, and then idle
    STOPPED = "stopped"  # the emergency stop, until it is reset


class PlatformController:
    def __init__(self, workspace: Workspace, planner: Planner, settings: CueingSettings) -> None:
        self.platform, self.planner = MotionPlatform(workspace), planner
        self._safety = settings.safety
        self._scale, self._spike = np.array(settings.scale), settings.safety.spikes()
        self._ease_speed = EASE_SPEED * workspace.table[SPEED]
        self._ease_speed[3:] = np.minimum(self._ease_speed[3:], workspace.tilt_rate)
        self._ease_acceleration = EASE_ACCELERATION * workspace.table[ACCELERATION]
        self.mode, self.reason = Mode.IDLE, "not enabled"
        self._valid_steps, self._fade = 0, 0.0

    @property
    def moving(self) -> bool:
        return bool(np.abs(self.platform.velocity).max() > 1e-12)

    @property
    def status(self) -> str:
        return f"{self.mode}: {self.reason}" if self.reason else str(self.mode)

    @property
    def _centred(self) -> bool:
        return bool(np.abs(self.platform.state[:2]).max() < CENTRED)

    def enable(self, pose: ArrayLike | None = None, fade: bool = True) -> None:
        """`pose` is where the platform is measured to be; by default, where it was last sent."""
        if self.mode is Mode.STOPPED:
            raise WaveholdError("the emergency stop is on; reset it first")
        if self.mode is Mode.IDLE:
            start = vector("pose", self.platform.pose if pose is None else pose, 6)
            if not self.platform.workspace.holds(start):
                raise WaveholdError("the platform's present pose is outside its limits")
            self.platform.place(start)
        if self.mode in (Mode.IDLE, Mode.PARKING):
            if self._centred:
                self._begin(fade)
            else:
                self._ease("it starts off centre")

    def park(self) -> None:
        if self.mode in (Mode.CUEING, Mode.EASING):
            self.mode, self.reason = Mode.PARKING, "told to park"

    def stop(self, reason: str = "emergency stop") -> None:
        """Brake as hard as the limits allow, and stay there."""
        self.mode, self.reason = Mode.STOPPED, reason

    def reset(self) -> None:
        if self.mode is Mode.STOPPED:
            if self.moving:
                raise WaveholdError("the platform is still braking")
            self.mode, self.reason = Mode.IDLE, "not enabled"

    def step(self, reference: Array | None, problem: str = "the source is silent") -> None:
        """`reference` is the vehicle's motion now, then any preview; or None, for `problem`."""
        if reference is not None:
            valid = np.abs(reference) <= self._spike
            if all(valid[0].tolist()):
                if len(reference) > 1:  # a spike in the preview is zeroed until it arrives
                    reference = np.where(valid, reference, 0.0)
                reference, problem = reference * self._scale, ""
            elif np.isfinite(reference[0]).all():
                reference, problem = None, "a crash-sized spike"
            else:
                reference, problem = None, "the input is not a number"
        self._valid_steps = 0 if reference is None else self._valid_steps + 1
        self._change_mode(problem)
        self.platform.move(
            self._command(reference), np.zeros(6) if reference is None else reference[0]
        )

    def _begin(self, fade: bool = True) -> None:
        self.mode, self.reason, self._fade = Mode.CUEING, "", 0.0 if fade else 1.0
        self.planner.reset()

    def _ease(self, reason: str) -> None:
        self.mode, self.reason, self._valid_steps = Mode.EASING, reason, 0

    def _change_mode(self, problem: str) -> None:
        if self.mode is Mode.CUEING:
            if problem:
                self._ease(problem)
        elif self._centred:
            if self.mode is Mode.PARKING and not self.moving:
                self.mode, self.reason = Mode.IDLE, "parked"
            elif (
                self.mode is Mode.EASING and PERIOD * self._valid_steps > self._safety.resume_after
            ):
                self._begin()

    def _command(self, reference: Array | None) -> Array:
        if self.platform.placed:  # the first command holds the pose that it starts from
            return np.zeros(6)
        if self.mode is Mode.CUEING and reference is not None:
            self._fade = min(self._fade + PERIOD / self._safety.fade, 1.0)
            try:
                command = self.planner.step(self.platform, self._fade * reference)
                if math.isfinite(sum(command.tolist())):
                    return command
                self._ease("the solve failed (its answer is not a number)")
            except (SolveError, np.linalg.LinAlgError) as error:
                self._ease(f"the solve failed ({error})")
        pose, velocity = self.platform.pose, self.platform.velocity
        if self.mode in (Mode.IDLE, Mode.STOPPED) or self._centred:
            return -velocity / PERIOD
        goal = -pose / (2 * EASE_SECONDS)
        goal /= max(float(np.abs(goal / self._ease_speed).max()), 1.0)  # along a straight line
        command = 2 * (goal - velocity) / EASE_SECONDS
        return np.clip(command, -self._ease_acceleration, self._ease_acceleration)
