"""The controller settings file."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from wavehold.control.depth_heading.gains import (
    AnfisOptions,
    Blend,
    FuzzyGains,
    FuzzyPidGains,
    NetworkGains,
    Route,
    SlidingGains,
)
from wavehold.control.poshold import PosholdSettings
from wavehold.control.self_tuning.settings import SelfTuning
from wavehold.core.settings import (
    CONFIG,
    NonNegative,
    Number,
    PerAxis,
    Positive,
    Settings,
    load,
    restore,
    setting,
)
from wavehold.guidance.hold import Hold
from wavehold.guidance.settings import GuidanceSettings
from wavehold.models.settings import OnlineSettings

Weights = Annotated[list[Positive], Field(min_length=6, max_length=6)]
Shares = Annotated[list[Annotated[Number, Field(ge=0, le=1)]], Field(min_length=6, max_length=6)]


class Limits(Settings):
    thrust: Positive = setting(
        "Limit on a thruster's share of the wrench, of its full force. The mixer can add a fifth.",
        le=1,
    )
    soft_share: Positive = setting("Share of that limit above which the MPC pays a penalty.", le=1)
    slew: Positive = setting("Fastest change of an axis, in full thruster forces.", "1/s")


class PidGains(Settings):
    dead_time: Positive = setting("Command delay plus period that these gains are for.", "s")
    proportional: PerAxis = setting("Acceleration for each unit of velocity error.", "1/s")
    integral: PerAxis = setting("Acceleration for each unit of its integral.", "1/s²")
    derivative: PerAxis = setting("Acceleration for each unit of measured acceleration.")
    derivative_filter: PerAxis = setting("Time constant of the filter on that.", "s")
    carry: Shares = setting("Share of the thrust lost to rounding that the next step makes up.")


class MpcOptions(Settings):
    solver: Literal["auto", "acados", "daqp"] = setting("`auto` is acados where it can be built.")
    horizon: int | None = setting("Steps predicted; null is 0.2 s, and at least 5.", ge=2, le=50)
    moves: int = setting("Thrust slopes planned within the horizon.", ge=1, le=10)
    velocity_weights: Weights = setting("Cost of velocity error, over the model's own error.")
    move_weights: Weights = setting("Cost of a thrust change, over that of the motion it causes.")
    offset_time: Positive = setting("Time over which a steady model error is learned.", "s", ge=0.5)
    extra_delay: int = setting(
        "Command delay beyond that in the model's logs.", "steps", ge=0, le=20
    )
    iterations: int = setting("Gauss-Newton iterations a step.", ge=1, le=10)
    qp_iterations: int = setting("Cap on interior-point iterations in each.", ge=1, le=200)

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.horizon and self.moves > self.horizon:
            raise ValueError("moves cannot exceed horizon")
        return self


class PaperOptions(Settings):
    horizon: int = setting("Steps predicted by `lstm-mpc-paper`.", ge=1, le=20)
    velocity_weights: Weights = setting("Cost of z-scored velocity error.")
    move_weights: Weights = setting("Cost of a z-scored change of command.")
    iterations: int = setting("Gauss-Newton iterations a step.", ge=1, le=10)


class Excitation(Settings):
    thrust: Positive = setting("RMS of the random thrust, of full thruster force.", le=0.15)
    correlation_time: Positive = setting("How long a push lasts.", "s", le=1)
    distance: Positive = setting("The run stops this far from the hold point.", "m")
    depth: Positive = setting("The run stops this far above or below it.", "m")
    without_position: bool = setting(
        "Allow a run with no DVL, when nothing holds it to that distance."
    )


class Safety(Settings):
    max_output: Positive = setting("Limit on any motor's PWM, of its full range.", le=1)
    max_current: Positive = setting("Limit on all thrusters' current, from their PWM.", "A")
    max_speed: Positive = setting("Faster ends the hold.", "m/s")
    max_rate: Positive = setting("A faster turn ends the hold.", "deg/s")
    max_tilt: Positive = setting(
        "More roll or pitch than was asked for ends the hold.", "deg", le=90
    )
    max_setpoint_tilt: NonNegative = setting(
        "A hold point that tilts more is refused.", "deg", le=60
    )
    max_imbalance: Positive = setting(
        "Roll or yaw moment without effect that means a dead thruster, of one thruster's full."
    )
    min_depth: Number = setting(
        "Shallower ends the hold. It also keeps a dry vehicle from engaging.", "m"
    )
    max_depth: Positive = setting("Deeper ends the hold.", "m")
    max_setpoint_distance: Positive = setting("A hold point further away is refused.", "m")
    min_voltage: NonNegative = setting("A battery below this for 2 s ends the hold.", "V")
    on_alarm: Literal["neutral", "depth-hold", "surface"] = setting(
        "What follows a leak or a low battery."
    )

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.min_depth >= self.max_depth:
            raise ValueError("min_depth must be less than max_depth")
        return self


class ControlSettings(Settings):
    limits: Limits
    hold: Hold
    guidance: GuidanceSettings
    pid: PidGains
    slow_pid: PidGains
    envelope_pid: PidGains
    fallback: PidGains
    support_pid: PidGains
    self_tuning: SelfTuning
    mpc: MpcOptions
    paper: PaperOptions
    online: OnlineSettings
    identify: Excitation
    safety: Safety
    steering: Route
    fuzzy: FuzzyGains
    fuzzy_pid: FuzzyPidGains
    anfis: AnfisOptions
    smc: SlidingGains
    bpnn: NetworkGains
    neuro_sliding: Blend
    poshold: PosholdSettings


def load_control(path: Path | str | None = None) -> ControlSettings:
    return load(ControlSettings, CONFIG / "control.yaml", path)


def stored_control(values: Mapping[str, Any], source: object) -> ControlSettings:
    return restore(ControlSettings, CONFIG / "control.yaml", values, source)
