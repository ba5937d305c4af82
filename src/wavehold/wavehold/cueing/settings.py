"""The platform's file, and the settings of the cueing methods."""

from pathlib import Path
from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from wavehold.core.settings import (
    CONFIG,
    NonNegative,
    Number,
    PerAxis,
    Positive,
    PositiveTriple,
    Settings,
    find,
    load,
    setting,
)
from wavehold.core.state import Array

PERIOD = 0.01
SHORTEST_HORIZON, LONGEST_HORIZON = 100, 450
MAX_PREVIEW = 20.0
DEFAULT_PLATFORM = "hexapod"
DEFAULTS = CONFIG / "cueing.yaml"

Method = Literal["adaptive", "fixed", "washout"]
_Metres = Annotated[Number, Field(gt=0, le=20)]
_Degrees = Annotated[Number, Field(ge=1, le=45)]
_Frequency = Annotated[Number, Field(gt=0, le=30)]
_Gain = Annotated[Number, Field(ge=0, le=2)]
_Damping = Annotated[Number, Field(ge=0.2, le=3)]


class Legs(Settings):
    base_radius: _Metres = setting("Of the circle through the lower joints.", "m")
    top_radius: _Metres = setting("Of the circle through the upper joints.", "m")
    base_gap: Number = setting("Between the two lower joints of a pair.", "deg", ge=0, lt=60)
    top_gap: Number = setting("Between the two upper joints of a pair.", "deg", ge=0, lt=60)
    height: _Metres = setting("Of the upper joints above the lower, at the centre.", "m")
    shortest: _Metres = setting("Length of a leg, joint to joint, fully in.", "m")
    longest: _Metres = setting("Length of a leg, joint to joint, fully out.", "m")
    speed: _Metres = setting("Fastest that a leg may move in or out.", "m/s")


class Platform(Settings):
    travel: tuple[_Metres, _Metres, _Metres] = setting("Each way from the centre.", "m")
    speed: tuple[_Metres, _Metres, _Metres] = setting("Along each axis.", "m/s")
    acceleration: PositiveTriple = setting("Along each axis.", "m/s²")
    rotation: tuple[_Degrees, _Degrees, _Degrees] = setting("Each way from level.", "deg")
    rotation_speed: PositiveTriple = setting("Of roll, pitch and yaw.", "deg/s")
    rotation_acceleration: PositiveTriple = setting("Of roll, pitch and yaw.", "deg/s²")
    tilt_rate: Number = setting(
        "Of tilt coordination; also the threshold at which rotation is felt.", "deg/s", ge=0.5
    )
    legs: Legs = setting("The hexapod's geometry.")


class Safety(Settings):
    spike_force: Positive = setting("A larger specific force on any axis is a crash.", "m/s²")
    spike_rate: Positive = setting("A faster rotation on any axis is a crash.", "deg/s")
    silence: Number = setting("Age at which the last sample is given up.", "s", ge=0.02, le=2)
    resume_after: NonNegative = setting("Valid input needed before cueing resumes.", "s")
    fade: Number = setting(
        "Time over which cues come in, live or after a fault.", "s", ge=PERIOD, le=30
    )

    def spikes(self) -> Array:
        """For each column of a row of motion."""
        return np.repeat([self.spike_force, np.radians(self.spike_rate)], 3)


class Mpc(Settings):
    horizon: int = setting(
        "Prediction horizon of the fixed method.", "steps", ge=SHORTEST_HORIZON, le=LONGEST_HORIZON
    )
    moves: int = setting("The control horizon: free moves of each input.", ge=4, le=40)
    preview_moves: int = setting("The same, with a preview.", ge=4, le=60)
    rate: Positive = setting("Weight of sensed rate error; sensed force error has 1.")
    position: Positive = setting(
        "Weight of distance from the centre. It and the next three are scaled by the recent error."
    )
    velocity: Positive = setting("Weight of speed.")
    tilt: Positive = setting("Weight of roll and pitch.")
    yaw: Positive = setting("Weight of yaw.")
    jerk: Positive = setting("Weight of the change of acceleration, a second.")
    rate_change: Positive = setting("Weight of the change of rotation rate, a second.")
    preview_relief: Number = setting(
        "Share of the position, velocity and tilt weights left with a long preview.", gt=0, le=1
    )
    limit_sensed_tilt: bool = setting("Hold the canal model's output to the tilt rate as well.")
    foresight: str | None = setting(
        "A file from `wavehold fit cueing-foresight`, for the first guess at the coming surge and "
        "sway; null is the shipped one."
    )
    persistence: Positive = setting("Time that a turn is first guessed to last.", "s")
    memory: Number = setting("Time over which the forecast learns.", "s", ge=5)
    caution: Positive = setting(
        "Data that the first guess is worth, for one second ahead.",
        "s",
    )


class Washout(Settings):
    gain: tuple[_Gain, _Gain, _Gain] = setting("Of the high-passed force.")
    frequency: tuple[_Frequency, _Frequency, _Frequency] = setting("Of that filter.", "rad/s")
    damping: tuple[_Damping, _Damping, _Damping] = setting("Of that filter.")
    return_frequency: tuple[_Frequency, _Frequency, _Frequency] = setting(
        "Of its third order, which brings the platform back.", "rad/s"
    )
    tilt_gain: tuple[_Gain, _Gain] = setting("Of the low-passed surge and sway force.")
    tilt_frequency: tuple[_Frequency, _Frequency] = setting("Of that filter.", "rad/s")
    rotation_gain: tuple[_Gain, _Gain, _Gain] = setting("Of the high-passed rates.")
    rotation_frequency: tuple[_Frequency, _Frequency, _Frequency] = setting(
        "Of that filter.", "rad/s"
    )


class CueingSettings(Settings):
    method: Method = setting("What turns motion into commands.")
    scale: PerAxis = setting("Share of the vehicle's motion that is to be felt.")
    safety: Safety = setting("When the platform gives up and eases to the centre.")
    mpc: Mpc = setting("The fixed and adaptive methods.")
    washout: Washout = setting("The classical filters.")


def load_platform(name: str | Path = DEFAULT_PLATFORM) -> Platform:
    return load(Platform, find("platforms", DEFAULT_PLATFORM), find("platforms", name))


def load_cueing(path: Path | str | None = None) -> CueingSettings:
    return load(CueingSettings, DEFAULTS, path)
