"""The only node that commands the thrusters."""

import math
import time
from collections.abc import Callable
from typing import Any

from wavehold.core.errors import WaveholdError
from wavehold.core.events import Code, Event
from wavehold.core.state import Command, Reference, Status
from wavehold.guidance.orders import (
    MAX_WAYPOINTS,
    HoldAt,
    Order,
    Pause,
    Progress,
    Resume,
    parse_order,
)
from wavehold.messages.autopilot import autopilot_from
from wavehold.messages.control import (
    decode_command,
    dropped_from,
    encode_command,
    fault_from,
)
from wavehold.messages.geometry import reference_from, velocity_from
from wavehold.messages.guidance import (
    encode_path,
    encode_progress,
    encode_supervision,
    places_from,
    sticks_from,
)
from wavehold.messages.odometry import decode_state
from wavehold.messages.sensors import altitudes_from
from wavehold.messages.types import (
    ALTITUDE_TOPIC,
    BODY_FRAME,
    DROPPED_TOPIC,
    FAULT_TOPIC,
    PATH_TOPIC,
    PROGRESS_TOPIC,
    ROUTE_TOPIC,
    STICKS_TOPIC,
    WORLD_FRAME,
    decode,
)
from wavehold.safety.monitors import make_monitors
from wavehold.safety.supervisor import Supervisor
from wavehold_ros.context import call, make_client
from wavehold_ros.node import OK, WARN, Health, VehicleNode

WATCHDOG_PERIOD, PROGRESS_PERIOD = 0.04, 0.5
# Reading a path holds up the commands. A pose takes 80 bytes.
MAX_ROUTE_BYTES = 81 * MAX_WAYPOINTS


class SupervisorNode(VehicleNode):
    name = "supervisor"

    def __init__(self) -> None:
        super().__init__()
        given = self.arguments
        model, vehicle, settings = given.parts()
        monitors = make_monitors(vehicle, settings, given.spec.shakes, given.spec.adapts)
        self._supervisor = Supervisor(
            vehicle,
            settings,
            model.period,
            monitors,
            given.timeout,
            bool(given.link),
            given.spec.adapts,
        )
        self._out = {topic: self.publisher(topic) for topic in self._interface.writes}
        self._progress: Progress | None = None
        self._stamp, self._notice, self._refusal = 0.0, "", ""
        self._announced: Status | None = None
        node = given.spec.node
        self._requests = self.subscribe_raw(f"{node}/command", self._on_request) if node else None
        if node:
            self.subscribe(FAULT_TOPIC, self._on_fault)
        self.subscribe(DROPPED_TOPIC, self._on_dropped)
        self.subscribe_raw("odometry", self._on_odometry)
        if given.link:
            self.subscribe("autopilot", self._on_autopilot, depth=10)
        else:  # a driver of the user's own may still report a leak or a low battery
            self.subscribe_once_published("autopilot", self._on_autopilot)
        self.subscribe("setpoint", self._on_setpoint)
        self.subscribe("cmd_vel", self._on_velocity)
        self.subscribe_raw(ROUTE_TOPIC, self._on_route)
        self.subscribe(ALTITUDE_TOPIC, self._on_altitude)
        if given.sticks:
            self.subscribe(STICKS_TOPIC, self._on_sticks)
        self.serve("order", lambda request: self._order(parse_order(request.mode)))
        self.serve("pause", lambda _: self._order(Pause()))
        self.serve("resume", lambda _: self._order(Resume()))
        self.serve("engage", self._on_engage)
        self.serve("stop", self._on_stop)
        self._set_mode = make_client(self.ros, "set_mode")
        self._mode_call: Any = None
        self._watched = -math.inf
        self.every(PROGRESS_PERIOD, self._show_progress)
        self._show_progress()
        self._announce()

    def _on_odometry(self, odometry: bytes) -> None:
        state = decode_state(odometry)
        self._stamp = state.t
        self._send(self._supervisor.on_state(time.monotonic(), state))

    def _on_request(self, data: bytes) -> None:
        request = decode_command(data)
        self._notice = request.notice
        self._send(self._supervisor.on_request(time.monotonic(), request))

    def _on_fault(self, message: Any) -> None:
        self._supervisor.on_fault(fault_from(message))
        self._announce()

    def _on_dropped(self, message: Any) -> None:
        self._supervisor.dropped = dropped_from(message)
        self._announce()

    def _send(self, command: Command | None) -> None:
        if command:
            self._out["command"].publish(encode_command(*command))
        self._announce()

    def _on_autopilot(self, message: Any) -> None:
        self._supervisor.on_autopilot(time.monotonic(), autopilot_from(message))
        self._announce()

    def _on_altitude(self, message: Any) -> None:
        for altitude in altitudes_from(message):
            self._supervisor.on_altitude(time.monotonic(), altitude.metres)

    def _on_sticks(self, message: Any) -> None:
        if (deflection := sticks_from(message)) is None:
            self._note(STICKS_TOPIC, "it needs six axes")
        else:
            self._supervisor.on_sticks(time.monotonic(), deflection)

    def _on_setpoint(self, message: Any) -> None:
        wanted, steer = reference_from(message.pose), self._supervisor.steer
        self._take("setpoint", message, WORLD_FRAME, lambda now: steer(now, wanted))

    def _on_velocity(self, message: Any) -> None:
        wanted, steer = Reference(velocity_from(message.twist)), self._supervisor.steer
        self._take("cmd_vel", message, BODY_FRAME, lambda now: steer(now, wanted))

    def _on_route(self, data: bytes) -> None:
        if len(data) > MAX_ROUTE_BYTES:
            self._note(ROUTE_TOPIC, f"it may have {MAX_WAYPOINTS} poses at most")
            return
        supervisor, places = self._supervisor, places_from(message := decode(ROUTE_TOPIC, data))

        def take(now: float) -> str:
            return supervisor.visit(now, places) if len(places) else supervisor.order(now, HoldAt())

        self._take(ROUTE_TOPIC, message, WORLD_FRAME, take)

    def _order(self, order: Order) -> str:
        if refusal := self._supervisor.order(time.monotonic(), order):
            raise WaveholdError(refusal)
        self._show_progress()
        return self._supervisor.intention

    def _take(self, topic: str, message: Any, frame: str, take: Callable[[float], str]) -> None:
        known = message.header.frame_id in ("", frame)
        self._note(topic, take(time.monotonic()) if known else f"its frame is not {frame}")

    def _note(self, topic: str, problem: str) -> None:
        self._refusal = problem
        if problem:
            self.ros.get_logger().warning(f"ignoring {topic}: {problem}", throttle_duration_sec=5.0)
        self._announce()

    def _on_engage(self, _: Any) -> str:
        if self._requests is None or not self._requests.get_publisher_count():
            raise WaveholdError("cannot engage: no controller is running")
        engaged = self._supervisor.engage(time.monotonic())
        self._announce()
        if not engaged:
            raise WaveholdError(self._supervisor.summary)
        return self._supervisor.summary

    def _on_stop(self, _: Any) -> str:
        self._supervisor.stop_for_operator()
        self._watch()
        return self._supervisor.reason

    def between_callbacks(self) -> float:
        """While estimates come, each of them has the supervisor look at its deadlines."""
        if self._next_watch() < time.monotonic():
            self._watch()
        return max(self._next_watch() - time.monotonic(), 0.0)

    def _next_watch(self) -> float:
        supervisor = self._supervisor
        if not supervisor.engaged:
            return self._watched + WATCHDOG_PERIOD
        # The neutral for a late estimate must reach the bridge before its watchdog fires.
        soonest = self._watched + WATCHDOG_PERIOD / 2
        return soonest if self._mode_call else max(soonest, supervisor.estimate_due)

    def _watch(self) -> None:
        supervisor = self._supervisor
        supervisor.step(now := time.monotonic())
        self._send(supervisor.idle_command(now))
        self._watched = now
        if supervisor.wanted_mode:
            self._mode_call = call(self._set_mode, {"mode": supervisor.wanted_mode})
            supervisor.wanted_mode = None
        if self._mode_call and self._mode_call.done():
            answer, self._mode_call = self._mode_call.result(), None
            refused = "" if answer.success else "no change of mode: "
            supervisor.reason += f"; {refused}{answer.message}"

    def _announce(self) -> None:
        last, status = self._announced, self._supervisor.status
        if status != last:
            self._announced = status
            for topic, message in encode_supervision(
                self._stamp, self.arguments.controller, status
            ):
                self._out[topic].publish(message)
            if last and (last.reason, last.axes_held) != (status.reason, status.axes_held):
                self.ros.get_logger().info(self._supervisor.summary)

    def _show_progress(self) -> None:
        last, self._progress = self._progress, (progress := self._supervisor.progress)
        if progress != last:
            task, paused, remaining, path, altitude, cause = progress
            shown = encode_progress(task, paused, remaining, altitude, cause or "")
            self._out[PROGRESS_TOPIC].publish(shown)
            if not last or path != last.path:
                self._out[PATH_TOPIC].publish(encode_path(self._stamp, path))
            if cause and last and cause != last.cause:
                self.ros.get_logger().info(str(cause))

    def health(self) -> Health:
        supervisor = self._supervisor
        well = supervisor.mode == "engaged"
        text = self._notice if well and self._notice else self._supervisor.summary
        values = {"engaged": supervisor.engaged, "missed_periods": supervisor.missed_periods}
        refusal = {"setpoint_refused": self._refusal} if self._refusal else {}
        return OK if well and not self._notice else WARN, text, values | refusal

    def close(self) -> None:
        if self._supervisor.engaged:
            self._supervisor.stop(Event(Code.SHUTTING_DOWN))
            self._watch()


if __name__ == "__main__":
    SupervisorNode.main()
