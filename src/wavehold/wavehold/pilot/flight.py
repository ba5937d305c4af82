"""One run of `wavehold fly`, apart from its sockets and its clock."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from wavehold.ardusub.answers import Steps
from wavehold.ardusub.checks import Setup
from wavehold.control.base import Controller
from wavehold.control.registry import DEFAULT_CONTROLLER, make_controller
from wavehold.core.errors import WaveholdError
from wavehold.core.events import Code
from wavehold.core.readings import Reading
from wavehold.core.state import Status
from wavehold.guidance.orders import Order
from wavehold.pilot.actions import Actions
from wavehold.pilot.protocol import Records, Telemetry, Update
from wavehold.pilot.readout import Readout
from wavehold.pilot.snapshot import Action, Answer
from wavehold.runtime.bridged import BridgedPipeline
from wavehold.runtime.description import describe_run
from wavehold.vehicle.mixer import shipped_frames
from wavehold.vehicle.parameters import vehicle_on_frame

UPDATE_PERIOD = 0.1
# The bag has the estimate at each command, and between holds at about that rate.
STATE_PERIOD = 0.035
OnAnswer = Callable[[Answer], object]


@dataclass(frozen=True)
class Plan:
    """What the pilot has asked to fly."""

    setup: Setup
    density: float
    follows_frame: bool  # the autopilot's frame chooses the vehicle
    practice: bool = False
    named: str | None = None  # the pilot's `--vehicle`

    def setups(self) -> Iterator[Setup]:
        """Its own, and then one for each other frame that the autopilot may choose."""
        yield self.setup
        for frame in shipped_frames() if self.follows_frame else ():
            if frame.frame_config != _frame_config(self.setup):
                with suppress(WaveholdError):  # the pilot's file does not fit that frame
                    if vehicle := vehicle_on_frame(frame.frame_config, self.named):
                        yield replace(self.setup, vehicle=vehicle)


def _frame_config(setup: Setup) -> int:
    return setup.vehicle.thrusters.frame.frame_config


def _controller(setup: Setup) -> Controller:
    return make_controller(DEFAULT_CONTROLLER, setup.model, setup.vehicle, setup.settings)


class Flight:
    def __init__(self, plan: Plan, backups: Path) -> None:
        self._plan = plan
        # All are built now, since compiling a solver would hold up the loop for seconds.
        self._frames = {_frame_config(each): (_controller(each), each) for each in plan.setups()}
        self.bridged = BridgedPipeline(*self._frames[_frame_config(plan.setup)], plan.density)
        self.bridge = self.bridged.bridge
        self._actions, self.readout = Actions(self.bridged, backups), Readout(self.bridged)
        self._running: tuple[Steps, OnAnswer] | None = None
        self._records, self._recorded = Records(), Status("disengaged", "", -1, None)
        self._updated = self._state_time = -math.inf
        self._told, self._leaving = self.bridged.supervisor.summary, False

    @property
    def description(self) -> dict[str, Any]:
        setup = self.bridged.setup
        return describe_run(
            setup.model,
            setup.vehicle,
            setup.settings,
            simulated=self._plan.practice,
            controller=DEFAULT_CONTROLLER,
            sea={"density": self._plan.density},
        )

    def step(self, now: float, downlink: bytes) -> bool:
        """Whether it has a new command among the bridge's packets."""
        readings, command = self.bridged.step(now, downlink)
        if self.bridge.take_presses() and not self._leaving:
            pending = self.bridged.supervisor.engaged or self._running
            self.ask("stop" if pending else "engage", self._tell_refusal)
        self._actions.step(idle=not self._running)
        self._advance()
        self._record(now, readings, command is not None)
        return command is not None

    def ask(self, request: Action | Order, on_answer: OnAnswer) -> None:
        """`on_answer` is called once, now or in a later step."""
        bridged, actions = self.bridged, self._actions
        if request in ("stop", "disarm"):
            self._cancel()
        if request == "stop":
            bridged.stop()
            on_answer(Answer(True, bridged.supervisor.reason))
        elif not isinstance(request, str):
            refusal = bridged.supervisor.order(bridged.t, request)
            on_answer(Answer(not refusal, refusal or bridged.supervisor.intention))
        elif self._running:
            on_answer(Answer(False, "the last request is still being carried out"))
        else:
            start = {"engage": actions.engage, "fix": actions.fix}.get(request)
            self._running = start() if start else actions.set_armed(request == "arm"), on_answer
            self._advance()

    def leave(self, on_answer: OnAnswer) -> None:
        """Step it until it answers."""
        self._leaving = True
        self._cancel()
        self._running = self._actions.leave(), on_answer
        self._advance()

    def _cancel(self) -> None:
        self._finish(Answer(False, "a stop came first"))

    def _advance(self) -> None:
        try:
            if self._running:
                next(self._running[0])
        except StopIteration as done:
            self._finish(Answer(True, done.value))
        except (WaveholdError, OSError) as error:
            self._finish(Answer(False, str(error)))

    def _finish(self, answer: Answer) -> None:
        if self._running:
            (_, on_answer), self._running = self._running, None
            on_answer(answer)

    def _tell_refusal(self, answer: Answer) -> None:
        if not answer.accepted:
            self.bridge.tell(self.bridged.t, answer.message)

    def _record(self, now: float, readings: Sequence[Reading], commanded: bool) -> None:
        records, state, status = self._records, self.bridged.state, self.bridged.supervisor.status
        if readings:
            records.readings.append((now, list(readings)))
        idle = status.mode == "disengaged" and readings and now - self._state_time > STATE_PERIOD
        if state and (commanded or idle):
            self._state_time = now
            records.states.append((now, state))
        if commanded or status[:3] != self._recorded[:3]:
            if status != self._recorded:
                records.statuses.append((now, status))
            if commanded:
                records.commands.append((now, self.bridged.pipeline.command))
            self._recorded = status

    def update(self, link_problem: str) -> Update | None:
        """For the console, when one is due. Call it once any command has been sent."""
        bridged, now, session = self.bridged, self.bridged.t, self.bridge.session
        if now - self._updated < UPDATE_PERIOD:
            return None
        self._updated = max(self._updated + UPDATE_PERIOD, now - UPDATE_PERIOD / 2)
        autopilot = self.bridge.state(now)
        records, self._records = self._records, Records()
        if session:
            angles = session.angles if math.isfinite(sum(session.angles)) else ()
            telemetry = Telemetry(autopilot, angles, session.current, self.bridge.delay)
            records.telemetry.append((now, telemetry))
            self._follow_frame(session.frame_config)
        bridged.pipeline.notices.clear()  # the bag has them
        self._tell_changes()
        snapshot = self.readout.snapshot(autopilot, bridged.refusal(), link_problem)
        return Update(replace(snapshot, practice=self._plan.practice), records)

    def _tell_changes(self) -> None:
        supervisor = self.bridged.supervisor
        if (summary := supervisor.summary) != self._told:
            self._told = summary
            ordinary = supervisor.event.code in (Code.ENGAGED, Code.STOPPED, Code.RETURNED)
            self.bridge.tell(self.bridged.t, summary, not ordinary or bool(supervisor.dropped))

    def _follow_frame(self, config: int | None) -> None:
        """An unknown frame leaves the vehicle as it is, so that its check fails."""
        if config not in self._frames or config == _frame_config(self.bridged.setup):
            return
        if self.bridge.driver.silent:
            self.bridged.use(*self._frames[config])
