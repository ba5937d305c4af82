"""What a controller would have commanded along a log. Nothing here can reach a vehicle."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import Field

from wavehold.control.base import Controller
from wavehold.control.registry import (
    DEFAULT_CONTROLLER,
    FIXED_MPC,
    find_controller,
    make_controller,
    open_model,
)
from wavehold.control.settings import load_control, stored_control
from wavehold.control.stabilize import as_flown
from wavehold.core.errors import WaveholdError
from wavehold.core.events import Code, Event
from wavehold.core.frames import to_euler
from wavehold.core.settings import Number, Settings, validate
from wavehold.core.state import (
    COMMAND_COLUMNS,
    Array,
    Reference,
    State,
)
from wavehold.guidance.hold import hold_at
from wavehold.logs.log import COLUMNS, RATE_TOLERANCE, SAME_TIME, Log, require_fast_enough
from wavehold.logs.vehicle import logged_vehicle
from wavehold.runtime.description import describe_run
from wavehold.runtime.logged_readings import (
    LoggedReadings,
    as_logged,
    has_sensors,
)
from wavehold.runtime.pipeline import Pipeline
from wavehold.vehicle.parameters import load_vehicle

# Seconds that the estimate gets to settle before its pose becomes the one to hold.
SETTLING_TIME = 1.0
ESTIMATED, LOGGED = "our estimator, on the log's sensors", "the log itself"


@dataclass(frozen=True, eq=False)
class Replay:
    """A row for each control step; NaN where there was no estimate, or no logged command."""

    t: Array
    estimate: Array  # position, attitude and velocity
    command: Array
    logged: Array
    step_ms: Array
    notices: list[tuple[float, str]]

    def columns(self) -> dict[str, Array]:
        names = [
            name
            for signal in ("position", "angles", "velocity", "rates", "command")
            for name in COLUMNS[signal]
        ]
        state = self.estimate.T
        values = [*state[:3], *to_euler(state[3:7]), *state[7:], *self.command.T]
        logged = {
            f"logged_{name}": column
            for name, column in zip(COMMAND_COLUMNS, self.logged.T, strict=True)
        }
        return {
            "t": self.t,
            **dict(zip(names, values, strict=True)),
            **logged,
            "solve_ms": self.step_ms,
        }


@dataclass(frozen=True)
class About:
    """What a replay's report says of it."""

    log: str
    controller: str
    source: str
    warnings: list[str]
    settings: dict[str, Any]


class FirstPose:
    """Holds where the vehicle is once its estimate has settled."""

    def __init__(self) -> None:
        self._since: float | None = None
        self._held: Reference | None = None

    def __call__(self, state: State) -> Reference | None:
        self._since = state.t if self._since is None else self._since
        if self._held is None or state.t < self._since + SETTLING_TIME:
            self._held = hold_at(state)
        return self._held


def logged_commands(log: Log, t: Array) -> Array:
    return log.signals["command"].at(t) if log.has("command") else np.full((len(t), 6), np.nan)


def _flown_by_fixed_mpc(settings: dict[str, Any]) -> bool:
    """Until there was a self-tuning MPC, the fixed one had its name."""
    control = settings.get("control")
    earlier = isinstance(control, dict) and "self_tuning" not in control
    return earlier and settings.get("controller") == DEFAULT_CONTROLLER


def _is_shipped(sha256: object) -> bool:
    return any(sha256 == open_model(None, name).sha256 for name in (DEFAULT_CONTROLLER, FIXED_MPC))


class _LoggedSea(Settings, extra="ignore"):
    density: Number = Field(default=1000.0, ge=900, le=1300)


class Playback:
    """A log, with the settings to replay it under: the user's, else the run's own, else ours."""

    def __init__(
        self, log: Log, name: str, model: Path | None, vehicle: str | None, settings: Path | None
    ) -> None:
        own, self.log, self.name = log.settings, log, name
        self.model = open_model(model, name)
        self.warnings = list(log.warnings)
        if name == DEFAULT_CONTROLLER and _flown_by_fixed_mpc(own):
            self.warnings.append(
                f"the run is from before 0.4.0, so {FIXED_MPC} is what flew it; "
                f"replay it with --controller {FIXED_MPC} to get its commands"
            )
        flown = own.get("model_sha256", self.model.sha256)
        if flown != self.model.sha256 and (model or not _is_shipped(flown)):
            self.warnings.append(
                f"the run used another model ({str(own['model_sha256'])[:12]}); "
                "name it with --model"
            )
        recorded = "control" in own and settings is None
        self.settings = (
            stored_control(own["control"], log.name) if recorded else load_control(settings)
        )
        if vehicle:
            self.vehicle = load_vehicle(vehicle)
        elif model and "vehicle" not in own:
            self.vehicle = self.model.vehicle
        else:
            self.vehicle = logged_vehicle(log, self.model.vehicle)
        self.density = validate(_LoggedSea, own.get("sea") or {}, log.name).density
        seed = own["seed"] if isinstance(own.get("seed"), int) else None
        self.controller: Controller = make_controller(
            name, self.model, self.vehicle, self.settings, gentle="autopilot" in own, seed=seed
        )
        if own.get("controller") == name:
            self.vehicle = as_flown(self.vehicle, self.controller)
        self._first_pose = FirstPose()

        self.readings: LoggedReadings | None = None
        """For the estimator. Without them, the log's own state is replayed."""
        if has_sensors(log, needs_velocity=find_controller(name).needs_velocity):
            self.readings = LoggedReadings(log, self.vehicle)
            self.vehicle = self.vehicle if own else as_logged(self.vehicle, log, self.density)
        elif missing := log.missing_columns("velocity", "rates"):
            raise WaveholdError(
                f"{log.name}: no {', '.join(map(repr, missing))}; a replay needs the six body "
                "velocities, or an IMU, pressure, heading and DVL"
            )
        if not own and log.has("aided") and not log.signals["aided"].values.all():
            self.warnings.append("no sensor measured u and v for some or all of the log")
        self.clock = log.signals["imu" if self.readings is not None else "rates"]
        # Milliseconds taken for seconds would make a thousand times the steps.
        require_fast_enough(log, self.clock)

    def logged_states(self, t: Array) -> Array:
        """Rows of position, attitude and velocity. Without a pose, it is level and in place."""
        signals, rows = self.log.signals, np.zeros((len(t), 13))
        rows[:, 3] = 1.0
        for name, start in (("position", 0), ("attitude", 3), ("velocity", 7), ("rates", 10)):
            # A position that is logged for only part of the time would jump.
            if self.log.has(name) and (
                name != "position" or np.ptp(signals[name].t) > 0.9 * np.ptp(self.clock.t)
            ):
                values = signals[name].at(t)
                rows[:, start : start + values.shape[1]] = values
        return rows

    def reference(self, state: State) -> Reference | None:
        """What the run's supervisor asked for, or else a hold at the start of the log."""
        if "hold" in self.log.signals:
            engaged, holds_pose, *row = self.log.signals["hold"].at(np.array([state.t]))[0].tolist()
            if engaged != 1:
                return None
            held = Reference(row[7:], row[:3], row[3:7]) if holds_pose else Reference(row[7:])
            previews = self.log.signals.get("preview")
            if previews and state.t + SAME_TIME >= previews.t[0]:
                return held.with_preview(previews.at(np.array([state.t])).reshape(-1, 6))
            return held
        return self._first_pose(state)

    def step_times(self) -> Array:
        """The logged commands' times if at the controller's rate, else a grid through the first."""
        period, commands = self.controller.input_period, self.log.signals.get("command")
        if commands and self.log.settings and abs(commands.rate * period - 1) < RATE_TOLERANCE:
            return commands.t
        origin, grids = (commands or self.clock).t[0], []
        for t in np.split(self.clock.t, self.clock.gaps + 1):
            first, last = (t[[0, -1]] + [-SAME_TIME, SAME_TIME] - origin) / period
            grids.append(origin + np.arange(np.ceil(first), np.floor(last) + 1) * period)
        times = np.concatenate(grids)
        return times[times >= origin] if self.log.settings else times

    def about(self) -> About:
        parts = self.model, self.vehicle, self.settings
        settings = describe_run(*parts, replay_of=self.log.name, controller=self.name)
        source = LOGGED if self.readings is None else ESTIMATED
        return About(self.log.name, self.name, source, self.warnings, settings)


def _where_commanded(log: Log, times: Array) -> Any:
    own = log.signals["command"].t
    following = np.searchsorted(own, times - SAME_TIME).clip(max=len(own) - 1)
    return np.abs(own[following] - times) < SAME_TIME


def replay(playback: Playback, progress: Callable[[float], None] | None = None) -> Replay:
    """`progress` is called with the share done."""
    log, controller, times = playback.log, playback.controller, playback.step_times()
    estimator, states = None, np.full((len(times), 13), np.nan)
    if playback.readings is None:
        states = playback.logged_states(times)
    else:
        from wavehold.runtime.estimators import estimator_for  # numba is slow to load

        estimator = estimator_for(controller, playback.vehicle, playback.density)
    # The logged motion does not answer our commands, so no monitor can judge it.
    pipeline = Pipeline(estimator, controller, playback.vehicle, playback.settings, monitors=[])
    if playback.readings and len(times):  # the estimator was running before the first command
        lead = (times[0] - playback.clock.t[0]) // controller.input_period
        for t in times[0] - controller.input_period * np.arange(lead, 0, -1):
            pipeline.estimate(playback.readings.until(t))
    logged = logged_commands(log, times)
    commands, step_ms = np.zeros((len(times), 6)), np.zeros(len(times))
    stepped = np.zeros(len(times), dtype=bool)
    for row, t in enumerate(times.tolist()):
        if playback.readings and pipeline.estimation:
            pipeline.estimate(playback.readings.until(t))
            if pipeline.estimation.state:  # a slow IMU leaves it a little behind the step
                states[row] = pipeline.estimation.state.as_row()
        state = State.from_row(t, states[row]) if np.isfinite(states[row]).all() else None
        if state and pipeline.estimation and (own := pipeline.estimation.state):
            state.aided, state.headed, state.variance = own.aided, own.headed, own.variance
        reference = playback.reference(state) if state else None
        if state and not reference:
            pipeline.supervisor.stop(Event(Code.STOPPED))
        command = pipeline.control(t, state, reference)
        stepped[row] = command is not None or reference is None
        if command and reference:
            commands[row], step_ms[row] = command.axes, command.solve_ms
            if not np.isnan(logged[row, 0]):
                pipeline.applied(logged[row])
            elif estimator:
                estimator.applied(np.zeros(6))
        if progress and row % 50 == 0:
            progress(row / len(times))
    if not np.isfinite(states).all(axis=1).any():
        raise WaveholdError(
            f"{log.name}: its signals never overlap for long enough to give a state"
        )
    # A controller that is faster than the logged commands is compared where those exist.
    rate = log.signals["command"].rate if log.has("command") else np.inf
    if log.settings and controller.period * rate < 0.3:
        stepped &= _where_commanded(log, times)
    return Replay(
        times[stepped],
        states[stepped],
        commands[stepped],
        logged[stepped],
        step_ms[stepped],
        pipeline.notices,
    )
