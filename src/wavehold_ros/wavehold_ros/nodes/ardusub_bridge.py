"""The autopilot's sensors and state out, and the supervisor's commands in."""

import math
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

from wavehold.ardusub.bridge import NO_LINK, Bridge
from wavehold.ardusub.checks import Setup
from wavehold.ardusub.requests import Command
from wavehold.core.errors import WaveholdError
from wavehold.messages.autopilot import encode_attitude, encode_autopilot, encode_battery
from wavehold.messages.control import decode_command
from wavehold.messages.sensors import encode_readings
from wavehold.messages.types import DELAY_TOPIC, encode
from wavehold.sim.sea import load_sea
from wavehold_ros.arguments import VEHICLE_LINK
from wavehold_ros.mavros_link import open_link
from wavehold_ros.node import ERROR, OK, WARN, Health, VehicleNode

STEP_PERIOD, STATE_PERIOD = 0.008, 0.1
ANSWER_TIME = 2.0
# ArduSub sends the reason for a refusal in a separate STATUSTEXT, a little later.
TEXT_TIME = 0.2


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
        )
        self._bridge = Bridge(setup, given.timeout, load_sea(given.sea).density)
        self._link = open_link(given.link or VEHICLE_LINK, self.ros.get_namespace())
        self._out = {topic: self.publisher(topic) for topic in self._interface.writes}
        self.subscribe("status", self._on_status, depth=10)
        self.subscribe_raw("command", self._on_command)
        self.serve("arm", lambda _: self._arm(True))
        self.serve("disarm", lambda _: self._arm(False))
        self.serve("set_mode", self._on_mode)
        self._lock, self._closing = threading.Lock(), False
        self._end = time.monotonic() + (given.duration or math.inf)
        self._next_step = self._next_state = 0.0
        self._flags: tuple[Any, ...] = ()
        self._logged: set[str] = set()
        self._reader = threading.Thread(target=self._read, daemon=True)
        self._reader.start()

    def _read(self) -> None:
        try:
            while not (self._closing and self._bridge.driver.silent):
                data = self._link.read(STEP_PERIOD + 0.004)
                with self._lock:
                    self._pump(time.monotonic(), data)
        finally:
            self.finished = True

    def _pump(self, now: float, data: bytes) -> None:
        bridge, epoch = self._bridge, time.time() - time.monotonic()
        bridge.receive(now, data)
        for topic, _, message in encode_readings(bridge.take_readings(), epoch):
            self._out[topic].publish(message)
        if now >= self._next_step:
            self._next_step, self.finished = now + STEP_PERIOD, now > self._end
            bridge.step(now)
            self._publish_state(now, epoch + now)
        self._link.write(bridge.take_packets())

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

    def _on_command(self, data: bytes) -> None:
        command = decode_command(data)
        with self._sending():
            self._bridge.command(time.monotonic(), command.axes, time.time() - command.t)

    def _arm(self, armed: bool) -> str:
        # While it drives it is armed, and waiting for an answer would hold up commands.
        if not (armed and self._bridge.driver.driving):
            self._ask(partial(self._bridge.arm, time.monotonic(), armed))
        return "armed" if armed else "disarmed"

    def _on_mode(self, request: Any) -> str:
        self._ask(partial(self._bridge.set_mode, request.mode))
        return f"the mode is {request.mode.upper()}"

    def _ask(self, send: Callable[[], Command | str]) -> None:
        with self._lock:
            command, session = send(), self._bridge.session
        if isinstance(command, str) or session is None:
            raise WaveholdError(str(command))
        deadline = time.monotonic() + ANSWER_TIME
        while command.accepted is None and time.monotonic() < deadline:
            time.sleep(STEP_PERIOD)
        if not command.accepted:
            time.sleep(TEXT_TIME)
            reasons = command.reason or NO_LINK, session.last_text
            raise WaveholdError(": ".join(filter(None, reasons)))

    def health(self) -> Health:
        with self._lock:
            state, checks = self._bridge.state(time.monotonic()), self._bridge.checks
        problems = {check.name: str(check) for check in checks if check.level != "ok"}
        # Log nothing while the link is down, since every check then fails.
        session = self._bridge.session
        if session and time.monotonic() - session.heard < STATE_PERIOD:
            for name in problems.keys() - self._logged:
                self.ros.get_logger().warning(problems[name])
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
        if failed:
            raise WaveholdError("reading the link failed")


if __name__ == "__main__":
    ArdusubBridgeNode.main()
