"""The one loop: readings -> estimator -> controller -> supervisor -> command."""

from collections.abc import Sequence

from wavehold.control.base import Controller
from wavehold.control.settings import ControlSettings
from wavehold.core.readings import Altitude, Reading
from wavehold.core.state import Array, Command, Reference, State, Status
from wavehold.runtime.stages import ControllerStage, EstimatorStage, StateSource
from wavehold.safety.monitors import Monitor, make_monitors
from wavehold.safety.supervisor import NEUTRAL, TIMEOUT, Supervisor
from wavehold.vehicle.parameters import Vehicle


class Pipeline:
    def __init__(
        self,
        estimator: StateSource | None,
        controller: Controller,
        vehicle: Vehicle,
        settings: ControlSettings,
        monitors: Sequence[Monitor] | None = None,
        bridged: bool = False,
    ) -> None:
        """Without an `estimator`, give the states to `control`. `monitors` replaces the usual."""
        if monitors is None:
            monitors = make_monitors(vehicle, settings, controller.shakes, controller.adapts)
        timeout = max(TIMEOUT, 1.5 * controller.period)
        self.estimation = EstimatorStage(estimator) if estimator else None
        self.controller = ControllerStage(controller)
        self.controller.link_delay = 0.0 if bridged else None
        self.supervisor = Supervisor(
            vehicle, settings, controller.period, monitors, timeout, bridged, controller.adapts
        )
        self._ranges: list[float] = []
        self.command = Command(0.0, NEUTRAL)
        """The one in force."""
        self.notices: list[tuple[float, str]] = []
        """Each change in why the hold is not as designed; empty where it is so again."""

    @property
    def status(self) -> Status:
        if self.controller.controller.on_board and self.controller.reference:
            return Status("engaged", "the autopilot holds", 1, self.controller.reference)
        return self.supervisor.status

    def on_link_delay(self, seconds: float) -> None:
        """Take the bridge's `delay`."""
        self.controller.link_delay = seconds

    def step(self, now: float, readings: Sequence[Reading]) -> Command | None:
        """Gives a command when one is due."""
        return self.control(now, self.estimate(readings))

    def estimate(self, readings: Sequence[Reading]) -> State | None:
        if ranges := [each.metres for each in readings if isinstance(each, Altitude)]:
            self._ranges = ranges  # they wait for `control`, which has the time and the depth
            readings = [each for each in readings if not isinstance(each, Altitude)]
        if not self.estimation:
            return None
        state = self.estimation.step(readings)
        self.supervisor.dropped = self.estimation.dropped
        return state

    def control(
        self, now: float, state: State | None, setpoint: Reference | None = None
    ) -> Command | None:
        """A `setpoint` stands in for an operator, who engages if need be and asks for that.

        One with a position is held as it stands. A velocity alone steers the hold point.
        """
        supervisor, stage = self.supervisor, self.controller
        if stage.controller.on_board:  # a mode of the autopilot, which we do not supervise
            if state and setpoint:
                stage.reference = setpoint
            return self._issue(now, stage.step(state) if state else None)
        command = supervisor.on_state(now, state) if state else None
        supervisor.step(now)
        while self._ranges:
            supervisor.on_altitude(now, self._ranges.pop(0))
        if setpoint and supervisor.engage(now):
            steers = setpoint.position is None
            if (
                refusal := supervisor.steer(now, setpoint)
                if steers
                else supervisor.impose(setpoint)
            ):
                self._note(now, f"the set point is refused: {refusal}")
        stage.on_status(supervisor.status)
        if state:
            stage.time_latency(now, state)
        request = stage.step(state) if state else None
        if (request or supervisor.mode == "fallback") and (fault := stage.fault):
            supervisor.on_fault(fault)
        if request:
            command = supervisor.on_request(now, request)
        return self._issue(now, supervisor.idle_command(now) or command)

    def _issue(self, now: float, command: Command | None) -> Command | None:
        if command:
            self.command = command
            self.applied(command.axes)
            self._note(now, self.supervisor.with_dropped(command.notice))
        return command

    def applied(self, axes: Array) -> None:
        """Tell the stages what reached the thrusters. It does so itself for its own commands."""
        self.controller.applied(axes)
        if self.estimation:
            self.estimation.applied(axes)

    def _note(self, now: float, notice: str) -> None:
        if notice != (self.notices[-1][1] if self.notices else ""):
            self.notices.append((now, notice))
