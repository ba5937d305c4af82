"""The snapshot that the page and `wavehold status` show, from the running pipeline."""

import math
from collections import deque
from collections.abc import Iterator

import numpy as np

from wavehold.ardusub.checks import Check
from wavehold.core.events import Code
from wavehold.core.frames import to_euler, wrap_degrees
from wavehold.core.state import AXES, Array, Autopilot
from wavehold.pilot.snapshot import Finding, HoldError, Place, Snapshot, Task
from wavehold.runtime.bridged import BridgedPipeline
from wavehold.vehicle.mixer import FULL_SCALE, NEUTRAL_PWM

# Of snapshots: five seconds, which is about one wave.
WINDOW = 50
LATENCY_WINDOW = 1500
SILENCE = 1.5
# The page's name for each sensor, the estimator's, and the check that reports on it.
SENSORS = (
    ("IMU", "", "rates"),
    ("Depth", "pressure", "depth sensor"),
    ("Compass", "heading", ""),
    ("DVL", "dvl", "DVL"),
)
FRAME_NAMES = {"vectored": "BlueROV2", "vectored_6dof": "BlueROV2 Heavy"}
HOLD_MENDS = "nothing to do: Hold sets it, until you disarm"
_DROPPED = {Code.DVL_DROPPED: "DVL", Code.PRESSURE_DROPPED: "Depth", Code.COMPASS_TURNED: "Compass"}


def _known(value: float, digits: int = 2) -> float | None:
    return round(value, digits) if math.isfinite(value) else None


def _place(position: Array | None, attitude: Array | None) -> Place | None:
    if position is None or attitude is None:
        return None
    roll, pitch, yaw = map(math.degrees, to_euler(attitude.tolist()))
    north, east, depth = (round(each, 3) for each in position.tolist())
    place = north, east, depth, round(yaw, 1) % 360, round(pitch, 1), round(roll, 1)
    return Place(*place) if math.isfinite(sum(place)) else None


def _finding(check: Check, name: str = "") -> Finding:
    if check.level == "failed" and check.parameters:
        return Finding(check.name, "warning", check.detail, HOLD_MENDS, True)
    return Finding(name or check.name, check.level, check.detail, check.fix, bool(check.parameters))


class Readout:
    def __init__(self, bridged: BridgedPipeline) -> None:
        self._bridged = bridged
        self._errors: deque[tuple[float, float, float]] = deque(maxlen=WINDOW)
        self._outputs: deque[float] = deque(maxlen=WINDOW)
        self.latencies: deque[float] = deque(maxlen=LATENCY_WINDOW)
        """The caller adds the seconds from each IMU message to its command."""

    def snapshot(self, autopilot: Autopilot, refusal: str, link_problem: str) -> Snapshot:
        """Call it at a steady rate, since it averages over its calls."""
        bridged, supervisor = self._bridged, self._bridged.supervisor
        state, reference, vehicle = bridged.state, supervisor.reference, bridged.setup.vehicle
        fresh = state is not None and bridged.t - state.t < SILENCE
        place = _place(state.position, state.attitude) if state and fresh else None
        wanted = _place(reference.position, reference.attitude) if reference else None
        progress, reported = supervisor.progress, {check for _, _, check in SENSORS}
        checks = [_finding(each) for each in bridged.bridge.checks if each.name not in reported]
        if not autopilot.connected:
            fix = "check the tether, and that the vehicle is on; --link names another address"
            checks = [Finding("link", "failed", link_problem or "no ArduSub answers yet", fix)]
        frame = vehicle.thrusters.frame
        cause = f"; {progress.cause}" if progress.cause else ""
        path = tuple((round(each[0], 2), round(each[1], 2)) for each in progress.path)
        remaining = round(progress.remaining, 2)
        return Snapshot(
            state=supervisor.mode,
            reason=supervisor.summary + cause,
            axes_held=tuple(a for a, held in zip(AXES, supervisor.axes_held, strict=True) if held),
            axes=tuple(a for a, has in zip(AXES, vehicle.thrusters.axes, strict=True) if has),
            refusal=refusal,
            vehicle=FRAME_NAMES.get(frame.name, f"{len(frame.mixer)} thrusters"),
            connected=autopilot.connected,
            armed=autopilot.armed,
            mode=autopilot.mode,
            voltage=_known(autopilot.voltage, 1),
            altitude=_known(supervisor.altitude) if place else None,
            place=place,
            reference=wanted,
            error=self._error(place, wanted, bool(state and state.aided)),
            reserve=self._reserve(autopilot),
            task=Task(progress.task, progress.paused, remaining, path, progress.altitude),
            sensors=tuple(self._sensors(fresh)) if bridged.bridge.checks else (),
            checks=tuple(checks),
            latency_ms=self._latency(),
        )

    def _error(self, place: Place | None, wanted: Place | None, aided: bool) -> HoldError | None:
        if not (place and wanted):
            self._errors.clear()
            return None
        across = math.hypot(place.north - wanted.north, place.east - wanted.east)
        turn = wrap_degrees(place.heading - wanted.heading)
        self._errors.append((across if aided else 0.0, place.depth - wanted.depth, turn))
        count = math.sqrt(len(self._errors))
        across, depth, turn = (
            math.hypot(*each) / count for each in zip(*self._errors, strict=True)
        )
        return HoldError(round(across, 3) if aided else None, round(depth, 3), round(turn, 1))

    def _reserve(self, autopilot: Autopilot) -> float | None:
        setup = self._bridged.setup
        if not self._bridged.supervisor.engaged:
            self._outputs.clear()
            return None
        outputs = autopilot.pwm[: len(setup.vehicle.thrusters.positions)]
        self._outputs.append(max(abs(each - NEUTRAL_PWM) if each else 0 for each in outputs))
        used = max(self._outputs) / (FULL_SCALE * setup.settings.safety.max_output)
        return round(max(1 - used, 0.0), 2)

    def _latency(self) -> float | None:
        if not self.latencies:
            return None
        rank = int(0.99 * (len(self.latencies) - 1))
        return round(1000 * float(np.partition(self.latencies, rank)[rank]), 1)

    def _sensors(self, estimating: bool) -> Iterator[Finding]:
        bridged, estimator = self._bridged, self._bridged.estimator
        checks = {each.name: each for each in bridged.bridge.checks}
        dropped = {_DROPPED.get(each.code): str(each) for each in bridged.supervisor.dropped}
        for name, sensor, reported_by in SENSORS:
            check = checks.get(reported_by)
            if name in dropped:
                yield Finding(name, "warning" if name == "Compass" else "failed", dropped[name])
            elif check and check.level != "ok":
                yield _finding(check, name)
            elif reported_by and not check:
                yield Finding(name, "warning", "not in use")
            elif not estimating or (sensor and not estimator.silence(sensor) < SILENCE):
                yield Finding(name, "warning", "its readings are not being used")
            else:
                mounting = f"; {estimator.dvl_mounting}" if sensor == "dvl" else ""
                yield Finding(name, "ok", (check.detail if check else "in use") + mounting)
