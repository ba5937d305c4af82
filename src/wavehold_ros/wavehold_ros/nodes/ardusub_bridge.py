"""The autopilot's sensors and state out, and the supervisor's commands in."""

import math
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from wavehold.ardusub.answers import ANSWER_TIME, Clock, Steps, set_armed, set_mode
from wavehold.ardusub.bridge import NO_LINK, Bridge
from wavehold.ardusub.checks import Setup
from wavehold.ardusub.waterlinked import open_dvl
from wavehold.core.errors import WaveholdError
from wavehold.core.readings import Reading
from wavehold.messages.autopilot import encode_attitude, encode_autopilot, encode_battery
from wavehold.messages.control import decode_command
from wavehold.messages.guidance import encode_sticks
from wavehold.messages.sensors import DriverOdometry, decode_readings, encode_readings
from wavehold.messages.types import (
    DELAY_TOPIC,
    DVL_DRIVER_TOPIC,
    PROGRESS_TOPIC,
    STICKS_TOPIC,
    encode,
)
from wavehold.sim.sea import load_sea
from wavehold_ros.arguments import VEHICLE_LINK
from wavehold_ros.context import call, make_client
from wavehold_ros.mavros_link import open_link
from wavehold_ros.node import ERROR, OK, WARN, Health, VehicleNode

STEP_PERIOD, STATE_PERIOD = 0.008, 0.1
STICKS_PERIOD = 0.035


class ArdusubBridgeNode(VehicleNode):
    """A thread reads the link, and the node's callbacks share the bridge with it under a lock."""

    name = "ardusub_bridge"

    def __init__(self) -> None:
        super().__init__()
        given = self.arguments
        model, vehicle, settings = given.parts()
        used = model if given.spec.model_type else None
        setup = Setup(
            vehicle,
            settings,
            used,
            given.untethered,
            given.simulated_model,
            given.system,
            given.names_a_sea,
            given.dvl,
            given.sticks,
        )
        self._bridge = Bridge(setup, given.timeout, load_sea(given.sea).density)
        self._link = open_link(given.link or VEHICLE_LINK, self.ros.get_namespace())
        self._dvl, self._driver = open_dvl(given.dvl), DriverOdometry(vehicle.dvl.delay)
        topics = (each for each in self._interface.writes if given.sticks or each != STICKS_TOPIC)
        self._out = {topic: self.publisher(topic) for topic in topics}
        self._own_twists: deque[bytes] = deque(maxlen=20)
        self._status: tuple[str, str] | None = None  # the supervisor's state and reason
        self._switches = {name: make_client(self.ros, name) for name in ("engage", "stop")}
        self._engaging: Any = None
        if given.dvl == "auto":
            self.subscribe_raw("dvl/twist", self._on_twist, depth=10)
            self.subscribe_raw(DVL_DRIVER_TOPIC, self._on_driver, depth=10)
        self.subscribe(PROGRESS_TOPIC, self._on_progress)
        self.subscribe("status", self._on_status, depth=10)
        self.subscribe_raw("command", self._on_command)
        self.serve("arm", lambda _: self._ask(set_armed, True))
        self.serve("disarm", lambda _: self._ask(set_armed, False))
        self.serve("set_mode", lambda request: self._ask(set_mode, request.mode))
        self._lock, self._closing = threading.Lock(), False
        self._end = time.monotonic() + (given.duration or math.inf)
        self._next_step = self._next_state = self._next_sticks = 0.0
        self._cause = ""
        self._flags: tuple[Any, ...] = ()
        self._logged: set[str] = set()
        self._reader = threading.Thread(target=self._read, daemon=True)
        self._reader.start()

    def _read(self) -> None:
        wait = STEP_PERIOD
        try:
            while not (self._closing and self._bridge.driver.silent):
                data = self._link.read(wait)
                with self._lock:
                    self._pump(time.monotonic(), data)
                    wait = self._bridge.wait(time.monotonic())
        finally:
            self.finished = True

    def _pump(self, now: float, data: bytes) -> None:
        bridge, epoch = self._bridge, time.time() - time.monotonic()
        bridge.receive(now, data)
        if self._dvl:
            bridge.on_dvl_readings(now, self._dvl.read(now))
        if readings := bridge.take_readings():
            self._publish_readings(readings, epoch)
        # Against a joystick that steers, it has commands to repeat between the steps.
        if now >= self._next_step or self.arguments.sticks:
            bridge.step(now)
        if now >= self._next_step:
            self._next_step, self.finished = now + STEP_PERIOD, now > self._end
            self._publish_state(now, epoch + now)
            self._publish_sticks(now, epoch + now)
            self._watch_button(now)
        self._link.write(bridge.take_packets())

    def _publish_readings(self, readings: list[Reading], epoch: float) -> None:
        for topic, _, message in encode_readings(readings, epoch):
            if topic == "dvl/twist":
                self._own_twists.append(message)
            self._out[topic].publish(message)

    def _publish_state(self, now: float, stamp: float) -> None:
        state, session = self._bridge.state(now), self._bridge.session
        flags = (state.armed, state.mode, state.leak, state.blocked)
        if flags != self._flags or now >= self._next_state:
            self._flags, self._next_state = flags, now + STATE_PERIOD - STEP_PERIOD / 2
            self._out["autopilot"].publish(encode_autopilot(stamp, state))
            if session:
                self._out[DELAY_TOPIC].publish(encode(DELAY_TOPIC, self._bridge.delay))
            if session and math.isfinite(sum(session.angles)):
                self._out["attitude"].publish(encode_attitude(stamp, session.angles))
                battery = encode_battery(stamp, session.voltage, session.current)
                self._out["battery"].publish(battery)

    def _publish_sticks(self, now: float, stamp: float) -> None:
        due = self.arguments.sticks and now >= self._next_sticks
        if due and (deflection := self._bridge.sticks(now)) is not None:
            self._next_sticks = now + STICKS_PERIOD
            self._out[STICKS_TOPIC].publish(encode_sticks(stamp, deflection))

    def _on_twist(self, data: bytes) -> None:
        """Another node's DVL takes the place of the link's, so that none is counted twice."""
        with self._lock:
            if not any(map(data.startswith, self._own_twists)):
                readings = decode_readings("dvl/twist", data)
                self._bridge.on_dvl_readings(time.monotonic(), readings, forward=False)

    def _on_driver(self, data: bytes) -> None:
        with self._lock:
            now = time.monotonic()
            self._bridge.on_dvl_readings(now, self._driver.decode(now, data))

    def _tell(self, text: str, warning: bool = True) -> None:
        with self._lock:
            self._bridge.tell(time.monotonic(), text, warning)

    def _on_progress(self, message: Any) -> None:
        if message.message != self._cause:
            self._cause = message.message
            self._tell(self._cause)

    def _watch_button(self, now: float) -> None:
        if self._engaging and self._engaging.done():
            answer, self._engaging = self._engaging.result(), None
            if not answer.success:
                self._bridge.tell(now, answer.message)
        if not (presses := self._bridge.take_presses()):
            return
        engaged = self._engaging or (self._status and self._status[0] != "disengaged")
        if engaged or presses > 1:
            self._engaging = None
            call(self._switches["stop"])
        elif self._switches["engage"].service_is_ready():
            self._engaging = call(self._switches["engage"])
        else:
            self._bridge.tell(now, "cannot engage: no supervisor is running")

    @contextmanager
    def _sending(self) -> Iterator[None]:
        """Use the bridge from a callback, and send what results at once."""
        with self._lock:
            yield
            self._bridge.driver.step(time.monotonic())
            self._link.write(self._bridge.take_packets())

    def _on_status(self, status: Any) -> None:
        with self._sending():
            self._bridge.permit(time.monotonic(), status.state != "disengaged")
        last, self._status = self._status, (status.state, status.reason)
        if last and last != self._status:
            self._tell(status.reason, warning=last[0] != "disengaged" or status.state == last[0])

    def _on_command(self, data: bytes) -> None:
        command = decode_command(data)
        with self._sending():
            self._bridge.command(time.monotonic(), command.axes, time.time() - command.t)

    def _ask(self, request: Callable[[Clock, Bridge, Any], Steps], wanted: Any) -> str:
        """The reading thread steps the bridge meanwhile."""
        steps = request(time.monotonic, self._bridge, wanted)
        try:
            while True:
                with self._lock:
                    next(steps)
                time.sleep(STEP_PERIOD)
        except StopIteration as done:
            return str(done.value)

    def health(self) -> Health:
        with self._lock:
            state, checks = self._bridge.state(time.monotonic()), self._bridge.checks
        problems = {check.name: str(check) for check in checks if check.level != "ok"}
        # Log nothing while the link is down, since every check then fails.
        session = self._bridge.session
        if session and time.monotonic() - session.heard < STATE_PERIOD:
            for name in problems.keys() - self._logged:
                self.ros.get_logger().warning(problems[name])
                self._tell(problems[name])
        self._logged = set(problems)
        values: dict[str, Any] = {check.name: check.detail for check in checks}
        if not state.connected:
            text = ": ".join(filter(None, (NO_LINK, self._link.problem)))
            self.ros.get_logger().warning(text, throttle_duration_sec=30.0, skip_first=True)
            return ERROR, text, values
        text = state.blocked or ("driving" if self._bridge.driver.driving else "ready")
        return WARN if state.blocked or problems else OK, text, values

    def close(self) -> None:
        failed = not self._reader.is_alive()
        with self._sending():
            self._bridge.driver.stop("the bridge is shutting down")
            self._closing = True
        self._reader.join(ANSWER_TIME)
        self._link.close()
        if self._dvl:
            self._dvl.close()
        if failed:
            raise WaveholdError("reading the link failed")


if __name__ == "__main__":
    ArdusubBridgeNode.main()
