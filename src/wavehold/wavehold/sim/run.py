"""The record of one simulated run, and its score."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from wavehold.core.frames import to_euler
from wavehold.core.state import (
    ACCELERATION_COLUMNS,
    ATTITUDE_COLUMNS,
    COMMAND_COLUMNS,
    POSITION_COLUMNS,
    VELOCITY_COLUMNS,
    Array,
    Mode,
    Reference,
)
from wavehold.core.tracking import angles_between
from wavehold.logs.log import Log, motion_log
from wavehold.sim import plant
from wavehold.util.metrics import cvar, mae, rmse
from wavehold.vehicle.mixer import NEUTRAL_PWM, Mixer

SETTLING_TIME = 10.0
ESTIMATOR_SETTLING_TIME = 3.0
# Who has the thrusters in each of the supervisor's modes: nobody, the controller or the fallback.
IN_CONTROL: dict[Mode, int] = {"disengaged": 0, "engaged": 1, "fallback": 2}


@dataclass(frozen=True)
class Score:
    """The true velocity and pose against the reference, after the settling time.

    All is in SI units.
    """

    mae: Array
    rmse: Array
    cvar: Array
    position_rms: float  # of the distance from the hold point
    position_peak: float
    attitude_rms: float  # of the angle of the one turn that leads to its attitude
    attitude_peak: float
    thrust: float  # the mean size of one thruster's force, in newtons
    surface_contact: float  # seconds in which part of the hull was in air
    floor_contact: float
    since: float
    in_control: float  # the share of the time in which the controller had the thrusters

    @property
    def speed(self) -> float:
        """The mean of `mae` over surge, sway and heave."""
        return float(self.mae[:3].mean())

    @property
    def turn_rate(self) -> float:
        return float(self.mae[3:].mean())

    def as_json(self) -> dict[str, Any]:
        return {name: np.asarray(value).tolist() for name, value in vars(self).items()}


def asked_row(reference: Reference, truth: Array) -> Array:
    """What an operator leaves free cannot be in error, so the truth stands for it."""
    position, attitude = reference.position, reference.attitude
    position = truth[plant.POSITION : plant.ATTITUDE] if position is None else position
    attitude = truth[plant.ATTITUDE : plant.VELOCITY] if attitude is None else attitude
    return np.concatenate([position, attitude, reference.velocity])


def at_rest(reference: Reference) -> Reference:
    """What a vehicle is scored against once its hold has ended."""
    return Reference(None, reference.position, reference.attitude)


def _state_columns(prefix: str, rows: Array) -> tuple[list[str], list[Any]]:
    names = [prefix + name for name in (*POSITION_COLUMNS, *ATTITUDE_COLUMNS, *VELOCITY_COLUMNS)]
    return names, [*rows.T[:3], *to_euler(rows.T[3:7]), *rows.T[7:]]


@dataclass(frozen=True, eq=False)
class Run:
    """A row for each control step. The command is the one sent at that row's time."""

    truth: Array  # with the columns that `plant` names
    reference: Array  # the position, attitude and velocity that were asked for
    estimate: Array  # position, attitude and velocity; NaN until the estimator starts
    command: Array
    step_ms: Array
    in_control: Array  # a value of IN_CONTROL
    mixer: Mixer
    notices: list[tuple[float, str]]  # each change in why the hold was not as designed
    final_mode: Mode = "engaged"  # the supervisor's

    @property
    def t(self) -> Array:
        return self.truth[:, plant.TIME]

    @property
    def velocity(self) -> Array:
        return self.truth[:, plant.VELOCITY : plant.ACCELERATION]

    @property
    def thrust(self) -> Array:
        return self.truth[:, plant.THRUST :]

    @property
    def position_error(self) -> Array:
        offset = self.truth[:, plant.POSITION : plant.ATTITUDE] - self.reference[:, :3]
        return np.asarray(np.linalg.norm(offset, axis=1))

    @property
    def attitude_error(self) -> Array:
        attitude = self.truth[:, plant.ATTITUDE : plant.VELOCITY]
        return angles_between(self.reference[:, 3:7], attitude)

    @property
    def velocity_error(self) -> Array:
        return self.velocity - self.reference[:, 7:]

    @property
    def moving(self) -> bool:
        """Whether the reference was ever asked to move."""
        return bool(self.reference[:, 7:].any())

    def score(self, settling_time: float = SETTLING_TIME) -> Score:
        since = settling_time if self.t[-1] > settling_time + 1 else 0.0
        settled = self.t > since
        velocity, row_time = self.velocity_error[settled], float(self.t[-1]) / len(self.t)
        distance, angle = self.position_error[settled], self.attitude_error[settled]
        # A short run is scored from its start, where the wait to engage is no loss of control.
        begun = (self.in_control.cumsum() > 0) | (self.t > SETTLING_TIME)
        own = self.in_control[settled & begun] == IN_CONTROL["engaged"]
        return Score(
            mae(velocity),
            rmse(velocity),
            cvar(velocity),
            float(rmse(distance)),
            float(distance.max()),
            float(rmse(angle)),
            float(angle.max()),
            float(mae(self.thrust[settled]).mean()),
            row_time * int((self.truth[:, plant.HEADROOM] < 0).sum()),
            row_time * int((self.truth[:, plant.FLOOR_GAP] < 0).sum()),
            since,
            float(own.mean()) if len(own) else 0.0,
        )

    def columns(self) -> dict[str, Array]:
        """The content of run.csv."""
        truth, pwm = self.truth.T, NEUTRAL_PWM + self.mixer.mix(self.command).T.astype(int)
        groups = (
            (("t",), [self.t]),
            (POSITION_COLUMNS, truth[plant.POSITION : plant.ATTITUDE]),
            (ATTITUDE_COLUMNS, to_euler(truth[plant.ATTITUDE : plant.VELOCITY])),
            (VELOCITY_COLUMNS, self.velocity.T),
            (COMMAND_COLUMNS, self.command.T),
            ([f"pwm{motor + 1}" for motor in range(len(pwm))], pwm),
            (ACCELERATION_COLUMNS, truth[plant.ACCELERATION : plant.SPIN_UP]),
            (("solve_ms",), [self.step_ms]),
            (("elevation", "in_control"), [truth[plant.ELEVATION], self.in_control.astype(int)]),
            _state_columns("ref_", self.reference),
            _state_columns("est_", self.estimate),
            ([f"force{motor + 1}" for motor in range(len(pwm))], self.thrust.T),
        )
        return {name: column for group in groups for name, column in zip(*group, strict=True)}

    def as_measured(self, name: str) -> Log:
        """What motion capture without noise would have recorded."""
        return motion_log(name, self.t, self.velocity, self.command)

    def as_logged(self, name: str) -> Log:
        """What the vehicle itself could have recorded: the estimate, not the truth."""
        settled = self.t > ESTIMATOR_SETTLING_TIME
        return motion_log(name, self.t[settled], self.estimate[settled, 7:], self.command[settled])
