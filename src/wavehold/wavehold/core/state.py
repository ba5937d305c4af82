"""The types that every layer shares: SI units, north-east-down, forward-right-down."""

import math
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from wavehold.core.errors import WaveholdError

Array = NDArray[np.floating[Any]]

GRAVITY = 9.80665
ATMOSPHERE = 101325.0
PREVIEW_STEP, PREVIEW_STEPS = 0.1, 10

AXES = ("surge", "sway", "heave", "roll", "pitch", "yaw")
POSITION_COLUMNS = ("x", "y", "z")
ATTITUDE_COLUMNS = ("roll", "pitch", "yaw")
VELOCITY_COLUMNS = ("u", "v", "w", "p", "q", "r")
ACCELERATION_COLUMNS = ("ax", "ay", "az")
COMMAND_COLUMNS = tuple(f"cmd_{axis}" for axis in AXES)
PWM_COLUMNS = tuple(f"pwm{motor}" for motor in range(1, 9))


def vector(name: str, values: ArrayLike, size: int) -> Array:
    """Copy `values` into a float vector, refusing any other length."""
    array = np.array(values, dtype=float)
    if array.shape != (size,):
        raise WaveholdError(f"{name} needs {size} numbers, got shape {array.shape}")
    return array


@dataclass(init=False, slots=True, eq=False)
class State:
    """Where the vehicle is and how it moves. The attitude is a quaternion, w first."""

    t: float
    position: Array
    attitude: Array
    velocity: Array
    aided: bool
    """False while nothing measures surge and sway, so that only their wave band is known."""
    headed: bool
    """False while nothing measures the heading."""
    latency: float
    """The measured part of the seconds from `t` until a command that answers it takes effect."""
    variance: Array | None
    """Of the error in each velocity, where it is known."""

    def __init__(
        self,
        t: float,
        position: ArrayLike,
        attitude: ArrayLike,
        velocity: ArrayLike,
        aided: bool = True,
        headed: bool = True,
        latency: float = 0.0,
        variance: ArrayLike | None = None,
    ) -> None:
        self.t, self.aided, self.headed, self.latency = float(t), aided, headed, latency
        self.variance = None if variance is None else vector("variance", variance, 6)
        self.position = vector("position", position, 3)
        self.attitude = vector("attitude", attitude, 4)
        self.velocity = vector("velocity", velocity, 6)

    @classmethod
    def from_row(cls, t: float, row: Array) -> "State":
        return cls(t, row[:3], row[3:7], row[7:13])

    def as_row(self) -> Array:
        return np.concatenate([self.position, self.attitude, self.velocity])


@dataclass(init=False, slots=True, eq=False)
class Reference:
    """The body velocity to follow, and the position and attitude to hold where given."""

    velocity: Array
    position: Array | None
    attitude: Array | None
    preview: Array | None
    """The body velocity to come: PREVIEW_STEPS rows, the first PREVIEW_STEP seconds from now."""

    def __init__(
        self,
        velocity: ArrayLike | None = None,
        position: ArrayLike | None = None,
        attitude: ArrayLike | None = None,
        preview: Array | None = None,
    ) -> None:
        self.preview = preview
        self.velocity = np.zeros(6) if velocity is None else vector("velocity", velocity, 6)
        self.position = None if position is None else vector("position", position, 3)
        self.attitude = None if attitude is None else vector("attitude", attitude, 4)

    def with_preview(self, preview: Array | None) -> "Reference":
        """A preview travels apart from its reference, and ends when that comes to rest."""
        if preview is None or not self.velocity.any():
            return self
        return Reference(self.velocity, self.position, self.attitude, preview)


Mode = Literal["disengaged", "engaged", "fallback"]


class Status(NamedTuple):
    """What the supervisor is doing."""

    mode: Mode
    reason: str
    engagement: int  # counts the hand-overs, so that a controller notices each one
    reference: Reference | None  # None while disengaged
    axes_held: tuple[bool, ...] = (True,) * 6


class Command(NamedTuple):
    t: float  # of the estimate which it answers
    axes: Array
    solve_ms: float = 0.0
    notice: str = ""


# In ArduSub's other modes, it is going somewhere by itself.
PILOT_MODES = ("MANUAL", "STABILIZE", "ACRO", "ALT_HOLD", "POSHOLD", "SURFTRAK")


def hand_back_mode(mode: str) -> str:
    """A stop must not send the vehicle off on a mission or to the surface."""
    return mode if mode in PILOT_MODES or not mode else "ALT_HOLD"


@dataclass(frozen=True)
class Autopilot:
    """What the bridge reports of the vehicle. A number that is not known is NaN."""

    connected: bool = False
    armed: bool = False
    mode: str = ""
    leak: bool = False
    depth: float = math.nan
    voltage: float = math.nan
    pwm: tuple[int, ...] = (0,) * 8
    blocked: str = "no link to the autopilot"
    """Why the bridge will not pass commands on; empty if it will."""
    simulated: bool = False

    @property
    def hand_back(self) -> str:
        """The mode to return to after a hold that is engaged now."""
        return hand_back_mode(self.mode)
