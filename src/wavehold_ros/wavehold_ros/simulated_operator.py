"""The simulated operator, who engages once and stops at the end."""

from typing import Any

from std_srvs.srv import Trigger

from wavehold.logs.messages import encode_setpoint
from wavehold.state import Reference
from wavehold_ros.node import Node


class Operator:
    def __init__(self, node: Node, hold_point: Reference) -> None:
        self._hold_point = hold_point
        self._engage = node.ros.create_client(Trigger, "engage")
        self._stop = node.ros.create_client(Trigger, "stop")
        self._setpoints = node.publisher("setpoint")
        controller = node.arguments.controller_node
        self._wants_hold = node.arguments.engage and controller is not None
        self._call: Any = None

    def step(self, t: float) -> None:
        """Ask to engage until the supervisor agrees, then send the hold point."""
        if not self._wants_hold or (self._call and not self._call.done()):
            return
        if self._call and self._call.result().success:
            hold, self._wants_hold = self._hold_point, False
            assert hold.position is not None and hold.attitude is not None
            self._setpoints.publish(encode_setpoint(t, hold.position, hold.attitude))
        elif self._engage.service_is_ready():
            self._call = self._engage.call_async(Trigger.Request())

    def stop(self) -> None:
        if self._call:
            self._stop.call_async(Trigger.Request())
