"""Runs one controller while the supervisor leaves it in charge."""

import time
from pathlib import Path
from typing import Any

from wavehold.control.registry import CONTROLLERS, make_controller
from wavehold.control.settings import ControlSettings
from wavehold.core.errors import WaveholdError
from wavehold.messages.control import decode_applied, encode_command, encode_fault, status_from
from wavehold.messages.flat import stamp_of
from wavehold.messages.guidance import decode_preview
from wavehold.messages.odometry import decode_state
from wavehold.messages.types import DELAY_TOPIC, FAULT_TOPIC, PREVIEW_TOPIC
from wavehold.runtime.stages import ControllerStage
from wavehold_ros.node import OK, WARN, Health, VehicleNode


class ControllerNode(VehicleNode):
    def __init__(self) -> None:
        super().__init__()
        given = self.arguments
        model, vehicle, settings = given.parts()
        self._controller = make_controller(
            self._choose(), model, vehicle, self._adjust(settings), gentle=bool(given.link)
        )
        self._stage, self._notice, self._step_ms = ControllerStage(self._controller), "", 0.0
        self.subscribe("status", self._on_status)
        self.subscribe_raw(PREVIEW_TOPIC, lambda data: self._stage.on_preview(decode_preview(data)))
        self.subscribe_raw("odometry", self._on_odometry)
        self.subscribe_raw("command", self._on_applied)
        self.subscribe_once_published(DELAY_TOPIC, self._on_link_delay)
        self._requests = self.publisher(f"{self.name}/command")
        self._faults = self.publisher(FAULT_TOPIC)

    def _choose(self) -> str:
        """Started by hand, a node runs the controller that it is named after."""
        own = [name for name, spec in CONTROLLERS.items() if spec.node == self.name]
        names = self.arguments.controller, self.name.replace("_", "-"), own[0]
        return next(each for each in names if each in own)

    def _adjust(self, settings: ControlSettings) -> ControlSettings:
        return settings

    def _on_status(self, message: Any) -> None:
        if (status := status_from(message)).mode == "disengaged":
            self._save()
        sound = not self._stage.fault
        self._stage.on_status(status)
        if sound and (fault := self._stage.fault):  # tells the supervisor that it is still alive
            self._faults.publish(encode_fault(fault))

    def _on_applied(self, data: bytes) -> None:
        if (axes := decode_applied(data)) is not None:
            self._stage.applied(axes)
            self._stage.prepare()

    def _on_link_delay(self, message: Any) -> None:
        self._stage.link_delay = message.data

    def _on_odometry(self, odometry: bytes) -> None:
        stage = self._stage
        if not stage.wants(stamp_of(odometry)):
            return
        stage.time_latency(time.time(), state := decode_state(odometry))
        if (request := stage.step(state)) is None:
            return
        if fault := stage.fault:
            self._faults.publish(encode_fault(fault))
        self._requests.publish(encode_command(*request))
        if request.notice not in ("", self._notice):
            self.ros.get_logger().warning(request.notice)
        self._notice, self._step_ms = request.notice, request.solve_ms

    def _save(self) -> None:
        # In a replay the vehicle did not respond to these commands, so nothing valid was learned.
        if self.arguments.out and not self.replaying:
            try:
                self._stage.save(Path(self.arguments.out))
            except (WaveholdError, OSError) as error:
                self.ros.get_logger().warning(f"what it learned is not saved: {error}")

    def health(self) -> Health:
        values = self._controller.diagnostics() | {"step_ms": round(self._step_ms, 3)}
        if self._controller.notice:
            return WARN, self._controller.notice, values
        return OK, "controlling" if self._stage.reference else "standing by", values

    def close(self) -> None:
        self._save()
