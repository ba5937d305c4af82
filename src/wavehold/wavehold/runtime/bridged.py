"""The pipeline behind a bridge: MAVLink in, MAVLink out. No I/O; time is an argument."""

import math
from collections.abc import Sequence

from wavehold.ardusub.bridge import Bridge
from wavehold.ardusub.checks import Setup
from wavehold.control.base import Controller
from wavehold.core.readings import Reading
from wavehold.core.state import Command, State
from wavehold.estimation.estimator import Estimator
from wavehold.runtime.pipeline import Pipeline
from wavehold.safety.supervisor import NEUTRAL, TIMEOUT

SUPERVISE_PERIOD = 0.02
_ROUNDING = 1e-6


class BridgedPipeline:
    def __init__(self, controller: Controller, setup: Setup, density: float) -> None:
        self.bridge, self._density = Bridge(setup, TIMEOUT, density), density
        self.t, self._supervised = 0.0, -math.inf
        self.state: State | None = None
        """The newest estimate."""
        self._steered = False
        self.use(controller, setup)

    def use(self, controller: Controller, setup: Setup) -> None:
        """Fly another vehicle on the same link. It is refused during a hold."""
        self.bridge.use(setup)
        self.controller, self.setup = controller, setup
        self.estimator = Estimator(setup.vehicle, self._density)
        parts = self.estimator, controller, setup.vehicle, setup.settings
        self.pipeline = Pipeline(*parts, bridged=True)
        self.supervisor = self.pipeline.supervisor

    def step(
        self, now: float, downlink: bytes, beside: Sequence[Reading] = ()
    ) -> tuple[list[Reading], Command | None]:
        """Take what the link brought, and readings from `beside` it.

        Gives all the readings, and any command that was sent.
        """
        self.t = now
        self._step_bridge(downlink)
        if now - self._supervised >= SUPERVISE_PERIOD - _ROUNDING:
            self._supervised = now
            self._supervise()
        readings = [*beside, *self.bridge.take_readings()]
        if not (readings and (state := self.pipeline.estimate(readings))):
            return readings, None
        self.state = state
        return readings, self._control(state)

    def try_to_engage(self) -> bool:
        """On refusal, the supervisor's `reason` says why."""
        self._supervise()
        engaged = self.supervisor.engage(self.t)
        self.bridge.permit(self.t, engaged)
        self._report_autopilot()  # the bridge has the last word
        return self.supervisor.engaged

    def refusal(self) -> str:
        """Why `try_to_engage` would fail now; empty if it would not."""
        if self.supervisor.engaged:
            return ""
        self._report_autopilot()
        return str(self.supervisor.refusal(self.t) or "")

    def stop(self) -> None:
        self.supervisor.stop_for_operator()
        self._supervise()
        self.bridge.step(self.t)

    def _step_bridge(self, downlink: bytes) -> None:
        session = self.bridge.session
        self.bridge.receive(self.t, downlink)
        if session and self.bridge.session is not session:
            self.estimator.reset()  # after a sleep, the readings' stamps show no gap
        self.bridge.step(self.t)

    def _report_autopilot(self) -> None:
        self.supervisor.on_autopilot(self.t, self.bridge.state(self.t))
        self.pipeline.on_link_delay(self.bridge.delay)

    def _supervise(self) -> None:
        supervisor, bridge = self.supervisor, self.bridge
        self._report_autopilot()
        supervisor.step(self.t)
        bridge.permit(self.t, supervisor.engaged)
        if supervisor.wanted_mode and bridge.session:
            bridge.session.set_mode(supervisor.wanted_mode)
            supervisor.wanted_mode = None
        sticks = bridge.sticks(self.t) if self.setup.sticks_steer else None
        if sticks is not None or self._steered:  # a joystick that falls silent is let go
            supervisor.on_sticks(self.t, NEUTRAL if sticks is None else sticks)
        self._steered = sticks is not None

    def _control(self, state: State) -> Command | None:
        command = self.pipeline.control(self.t, state)
        if not (command and self.supervisor.engaged):
            return None
        self.bridge.command(self.t, command.axes, self.t - state.t)
        return command
