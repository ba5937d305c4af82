"""What a controller would have commanded along a log. Nothing here can reach a vehicle."""

import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from wavehold import __version__
from wavehold.control.base import Controller
from wavehold.control.factory import make_controller, open_model
from wavehold.control.settings import load_control, stored_control
from wavehold.control.steering.controller import LAWS
from wavehold.errors import WaveholdError
from wavehold.estimation.estimator import Estimator
from wavehold.frames import to_euler
from wavehold.learning.dataset import require_fast_enough
from wavehold.logs.log import COLUMNS, RATE_TOLERANCE, SAME_TIME, Log
from wavehold.safety.supervisor import hold_at
from wavehold.settings import changed
from wavehold.sim.loop import as_flown
from wavehold.sim.sea import load_sea
from wavehold.state import (
    COMMAND_COLUMNS,
    DVL,
    HEADING,
    IMU,
    POSE,
    PRESSURE,
    READING_WIDTH,
    Array,
    Reference,
    State,
)
from wavehold.vehicle.parameters import load_vehicle, stored_vehicle

# A slower IMU misses too much of the motion for the estimator to follow it.
MIN_IMU_RATE = 20.0
AUTOPILOT_VELOCITY_NOISE = 0.03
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


class Playback:
    """A log, with the settings to replay it under: the user's, else the run's own, else ours."""

    def __init__(
        self, log: Log, name: str, model: Path | None, vehicle: str | None, settings: Path | None
    ) -> None:
        own, self.log, self.name = log.settings, log, name
        self.model = open_model(model, name)
        self.warnings = list(log.warnings)
        if own.get("model_sha256", self.model.sha256) != self.model.sha256:
            self.warnings.append(
                f"the run used another model ({str(own['model_sha256'])[:12]}); "
                "name it with --model"
            )
        recorded = "control" in own and settings is None
        self.settings = (
            stored_control(own["control"], log.name) if recorded else load_control(settings)
        )
        self.vehicle = self.model.vehicle
        if vehicle or "vehicle" in own:
            self.vehicle = (
                load_vehicle(vehicle) if vehicle else stored_vehicle(own["vehicle"], log.name)
            )
        self.density = float(own.get("sea", {}).get("density", load_sea().density))
        self.controller: Controller = make_controller(
            name, self.model, self.vehicle, self.settings, gentle="autopilot" in own
        )
        self.vehicle = (
            as_flown(self.vehicle, self.controller)
            if own.get("controller") == name
            else self.vehicle
        )
        self._first_pose = FirstPose()

        self.readings: Array | None = None
        """For the estimator, in order of arrival. Without them, the log's own state is replayed."""
        self.arrivals: Array = np.empty(0)
        sensors = log.has("imu", "pressure") and log.signals["imu"].rate >= MIN_IMU_RATE
        if (
            sensors
            and (log.has("heading") or log.has("angles"))
            and (log.has("dvl") or log.has("velocity") or name in LAWS)
        ):
            self._gather_readings()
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

    def _gather_readings(self) -> None:
        signals, blocks = self.log.signals, []

        def add(
            kind: int,
            name: str,
            rows: Any = slice(None),
            columns: Any = slice(None),
            variance: float = 0.0,
        ) -> None:
            signal = signals[name]
            values, arrival = (
                signal.values[rows, columns],
                signal.t if signal.arrival is None else signal.arrival,
            )
            block = np.full((len(values), READING_WIDTH + 1), variance)
            block[:, 0], block[:, 1], block[:, 2 : 2 + values.shape[1]] = (
                signal.t[rows],
                kind,
                values,
            )
            # Only a DVL or a tracker is late by design; the rest of a lag is the recorder's.
            block[:, -1] = (
                np.maximum(arrival, signal.t)[rows] if kind in (DVL, POSE) else signal.t[rows]
            )
            blocks.append(block)

        add(IMU, "imu")
        add(PRESSURE, "pressure")
        compass = "heading" if "heading" in signals else "angles"
        # An autopilot repeats its heading, which is no new evidence.
        fresh = np.unique(
            np.floor(signals[compass].t * self.vehicle.compass.rate + 1e-3), return_index=True
        )[1]
        add(HEADING, compass, fresh, slice(-1, None))
        if "dvl" in signals:
            add(DVL, "dvl")
        if self.log.has("tracked_position", "tracked_attitude"):
            place = signals["tracked_position"]
            angles = np.column_stack(to_euler(signals["tracked_attitude"].at(place.t).T))
            signals = signals | {"pose": replace(place, values=np.hstack([place.values, angles]))}
            add(POSE, "pose")
        # Our own logged velocity is no measurement: it came from these same readings.
        if "velocity" in signals and not ("dvl" in signals or self.log.settings):
            add(DVL, "velocity", variance=AUTOPILOT_VELOCITY_NOISE**2)
        if not self.log.settings:
            depth = signals["pressure"].values[:, 0] / (self.density * 9.81)
            noise = max(
                float(np.diff(depth, 2).std() / 6**0.5) if len(depth) > 3 else 0.0,
                self.vehicle.pressure.noise,
            )
            at_the_imu = {
                "position": self.vehicle.imu.position,
                "rotation": (0, 0, 0),
                "clock_offset": 0,
            }
            rate = min(max(round(signals["imu"].rate), 100), 1000)
            self.vehicle = changed(
                self.vehicle,
                pressure={"noise": noise},
                dvl={} if "dvl" in signals else at_the_imu,
                imu={"rate": rate},
            )
        rows = np.concatenate(blocks)
        rows = rows[np.lexsort((rows[:, 1], np.rint(rows[:, -1] / SAME_TIME)))]
        self.readings, self.arrivals = (
            np.ascontiguousarray(rows[:, :-1]),
            np.maximum.accumulate(rows[:, -1]),
        )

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
            return Reference(None, row[:3], row[3:7]) if holds_pose else Reference(row[7:])
        return self._first_pose(state)

    def step_times(self) -> Array:
        """The logged commands' times if at the controller's rate, else a grid through the first."""
        period, commands = self.controller.input_period, self.log.signals.get("command")
        if commands and self.log.settings and abs(commands.rate * period - 1) < RATE_TOLERANCE:
            return commands.t
        origin, grids = (commands or self.clock).t[0], []
        for t in np.split(self.clock.t, self.clock.gaps + 1):
            first, last = (
                (t[0] - SAME_TIME - origin) / period,
                (t[-1] + SAME_TIME - origin) / period,
            )
            grids.append(origin + np.arange(np.ceil(first), np.floor(last) + 1) * period)
        times = np.concatenate(grids)
        return times[times >= origin] if self.log.settings else times

    def about(self) -> About:
        settings = {
            "wavehold": __version__,
            "replay_of": self.log.name,
            "controller": self.name,
            "model_sha256": self.model.sha256,
            "vehicle": self.vehicle.model_dump(mode="json"),
            "control": self.settings.model_dump(mode="json"),
        }
        source = LOGGED if self.readings is None else ESTIMATED
        return About(self.log.name, self.name, source, self.warnings, settings)


def replay(playback: Playback, progress: Callable[[float], None] | None = None) -> Replay:
    """`progress` is called with the share done."""
    controller, times = playback.controller, playback.step_times()
    estimator = Estimator(playback.vehicle, playback.density)
    arrived = np.append(
        0, np.searchsorted(playback.arrivals, times + SAME_TIME, side="right")
    ).tolist()
    states = (
        playback.logged_states(times)
        if playback.readings is None
        else np.full((len(times), 13), np.nan)
    )
    logged = logged_commands(playback.log, times)
    commands, step_ms = np.zeros((len(times), 6)), np.zeros(len(times))
    stepped, notices = np.zeros(len(times), dtype=bool), [(0.0, "")]
    for row, t in enumerate(times.tolist()):
        state = None
        if playback.readings is None:
            if np.isfinite(states[row]).all():
                state = State(t, states[row, :3], states[row, 3:7], states[row, 7:])
        elif state := estimator.step(playback.readings[arrived[row] : arrived[row + 1]]):
            # A slow IMU leaves the estimate a little behind the step.
            state.t = t
            np.concatenate([state.position, state.attitude, state.velocity], out=states[row])
        reference = playback.reference(state) if state else None
        if state is None or reference is None:
            controller.reset()
            stepped[row] = True
            continue
        stepped[row], start = controller.due(t), time.perf_counter()
        commands[row] = controller.step(state, reference)
        step_ms[row] = 1000 * (time.perf_counter() - start)
        if stepped[row] and not np.isnan(logged[row, 0]):
            controller.applied(logged[row])  # the motion that follows answers that, not our wish
            estimator.applied(logged[row])
        if controller.notice != notices[-1][1]:
            notices.append((t, controller.notice))
        if progress and row % 50 == 0:
            progress(row / len(times))
    if not np.isfinite(states).all(axis=1).any():
        raise WaveholdError(
            f"{playback.log.name}: its signals never overlap for long enough to give a state"
        )
    # A controller that is faster than the logged commands is compared where those exist.
    if (
        playback.log.has("command")
        and controller.period * playback.log.signals["command"].rate < 0.3
        and playback.log.settings
    ):
        own = playback.log.signals["command"].t
        stepped &= (
            np.abs(own[np.searchsorted(own, times - SAME_TIME).clip(max=len(own) - 1)] - times)
            < SAME_TIME
        )
    return Replay(
        times[stepped],
        states[stepped],
        commands[stepped],
        logged[stepped],
        step_ms[stepped],
        notices[1:],
    )
