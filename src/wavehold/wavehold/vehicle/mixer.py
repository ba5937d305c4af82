"""ArduSub's motor mixer in MANUAL mode, for any frame. PWM is in microseconds from neutral."""

from typing import Any, Literal

import numpy as np

from wavehold.core.settings import Number, Settings, find, read_yaml, setting, shipped_files
from wavehold.core.state import Array

NEUTRAL_PWM = 1500
FULL_SCALE = 400


class ThrusterFrame(Settings):
    name: str = setting("ArduSub's name for the frame.")
    frame_config: int = setting("Its value of FRAME_CONFIG.", ge=0)
    mixer: list[tuple[Number, Number, Number, Number, Number, Number]] = setting(
        "For each motor, its factors for surge, sway, heave (down), roll, pitch and yaw.",
        min_length=1,
        max_length=32,
    )
    saturation: Literal["group", "motor"] = setting(
        "Past full output, whether motors that share axes are scaled together or each is clipped."
    )
    forward_coupling: Number = setting(
        "Its MOT_FV_CPLNG_K, if ArduSub uses that: how far heave caps the rear motors' surge.",
        default=0.0,
        ge=0,
        le=1.5,
    )


def named_frame(frame: Any) -> Any:
    """A name or a path stands for its file's content, which models and bags then store."""
    return read_yaml(find("frames", frame)) if isinstance(frame, str) else frame


def shipped_frames() -> list[ThrusterFrame]:
    return [ThrusterFrame(**read_yaml(path)) for path in shipped_files("frames").values()]


class Mixer:
    def __init__(self, frame: ThrusterFrame) -> None:
        self.factors: Array = np.array(frame.mixer)  # a row for each motor, a column for each axis
        self.inverse: Array = np.linalg.pinv(self.factors)
        self.actuated = np.asarray(self.factors.any(axis=0))
        """For each axis, whether any motor serves it."""
        linked = np.linalg.matrix_power(np.abs(self.factors) @ np.abs(self.factors).T, 6) > 0
        self.groups = [np.flatnonzero(row) for row in np.unique(linked, axis=0)[::-1]]
        """Motors that share no axis with the rest, such as the Heavy's four horizontal ones."""
        self.group_axes = [np.flatnonzero(self.factors[each].any(axis=0)) for each in self.groups]
        self.unreachable = [
            np.linalg.svd(self.factors[group].T)[2][len(axes) :]
            for group, axes in zip(self.groups, self.group_axes, strict=True)
        ]
        """For each group, the patterns of PWM that no command gives, as rows."""
        self._scaled_together = self.groups if frame.saturation == "group" else []
        self._coupling = frame.forward_coupling
        # Below this output, no motor and no axis is at its limit, and surge is not capped.
        self.unsaturated = FULL_SCALE / max(np.abs(self.inverse).sum(axis=1).max(), 1.0)
        self.unsaturated /= 1 + self._coupling

    def mix(self, command: Array) -> Array:
        """Axis commands (..., 6) to whole microseconds (..., motors)."""
        motors = np.rint(command * FULL_SCALE).dot(self.factors.T)
        if command.ndim == 1 and max(map(abs, motors.tolist())) < self.unsaturated:
            return np.asarray(np.rint(motors))
        channels = np.rint(command.clip(-1.0, 1.0) * FULL_SCALE)
        motors = channels @ self.factors.T
        if self._coupling:
            # The trailing motors are those that surge drives above neutral.
            cap = np.maximum(FULL_SCALE - self._coupling * np.abs(channels[..., 2:3]), 0.0)
            motors -= np.maximum(channels[..., :1] * self.factors[:, 0] - cap, 0.0)
        for group in self._scaled_together:
            peak = np.abs(motors[..., group]).max(axis=-1, keepdims=True, initial=FULL_SCALE)
            motors[..., group] /= peak / FULL_SCALE
        return np.asarray(np.rint(motors).clip(-FULL_SCALE, FULL_SCALE))

    def unmix(self, pwm: Array) -> Array:
        """The axis commands nearest to motor outputs (..., motors)."""
        return np.asarray(pwm @ self.inverse.T / FULL_SCALE)
