"""The only node that commands the thrusters."""

import time
from typing import Any

from std_srvs.srv import Trigger

from wavehold.logs.messages import (
    BODY_FRAME,
    WORLD_FRAME,
    command_from,
    encode_command,
    encode_status,
    reference_from,
    state_from,
    time_from,
    velocity_from,
)
from wavehold.safety.supervisor import NEUTRAL, Supervisor
from wavehold.state import Reference
from wavehold_ros.node import OK, WARN, Health, Node

WATCHDOG_PERIOD = 0.04


class SupervisorNode(Node):
    name = "supervisor"

    def __init__(self) -> None:
        super().__init__()
        self._supervisor = Supervisor(self.arguments.timeout)
        self._commands, self._status = self.publisher("command"), self.publisher("status")
        self._stamp, self._notice = 0.0, ""
        self._announced: tuple[str, Reference | None] | None = None
        node = self.arguments.controller_node
        self._wishes = self.subscribe(f"{node}/command", self._on_wish) if node else None
        self.subscribe("odometry", self._on_odometry)
        self.subscribe("setpoint", self._on_setpoint)
        self.subscribe("cmd_vel", self._on_velocity)
        self.ros.create_service(Trigger, "engage", self._on_engage)
        self.ros.create_service(Trigger, "stop", self._on_stop)
        self.every(WATCHDOG_PERIOD, self._watch)
        self._announce()

    def _on_odometry(self, odometry: Any) -> None:
        state = state_from(odometry)
        self._supervisor.observe(time.monotonic(), state)
        self._stamp = state.t

    def _on_wish(self, wish: Any) -> None:
        if self._supervisor.engaged:
            stamp, self._notice = time_from(wish), wish.notice
            command = self._supervisor.decide(time.monotonic(), command_from(wish), stamp)
            self._commands.publish(encode_command(stamp, command, wish.solve_ms, wish.notice))
            self._announce()

    def _on_setpoint(self, message: Any) -> None:
        self._steer("setpoint", message, WORLD_FRAME, reference_from(message.pose))

    def _on_velocity(self, message: Any) -> None:
        self._steer("cmd_vel", message, BODY_FRAME, Reference(velocity_from(message.twist)))

    def _steer(self, topic: str, message: Any, frame: str, reference: Reference) -> None:
        if message.header.frame_id in ("", frame) and self._supervisor.steer(
            time.monotonic(), reference
        ):
            self._announce()
        else:
            text = f"ignoring {topic}: it needs an engaged hold, finite numbers and frame {frame}"
            self.ros.get_logger().warning(text, throttle_duration_sec=5.0)

    def _on_engage(self, _: Any, response: Any) -> Any:
        if self._wishes is None or not self._wishes.get_publisher_count():
            response.message = "no controller is running"
            return response
        response.success = self._supervisor.engage(time.monotonic())
        response.message = self._supervisor.reason
        self._announce()
        return response

    def _on_stop(self, _: Any, response: Any) -> Any:
        self._supervisor.stop()
        self._watch()
        response.success, response.message = True, self._supervisor.reason
        return response

    def _watch(self) -> None:
        self._supervisor.step(time.monotonic())
        # Until it has been given the thrusters, it leaves them alone.
        if self._supervisor.engagements and not self._supervisor.engaged:
            self._commands.publish(
                encode_command(self._stamp, NEUTRAL, 0.0, self._supervisor.reason)
            )
        self._announce()

    def _announce(self) -> None:
        supervisor, last = self._supervisor, self._announced
        self._announced = (supervisor.reason, supervisor.reference)
        if self._announced == last:
            return
        controller, count = self.arguments.controller, supervisor.engagements
        self._status.publish(
            encode_status(self._stamp, controller, supervisor.reason, count, supervisor.reference)
        )
        if last and last[0] != supervisor.reason:
            self.ros.get_logger().info(supervisor.reason)

    def health(self) -> Health:
        supervisor = self._supervisor
        text = self._notice if supervisor.engaged and self._notice else supervisor.reason
        return (
            OK if supervisor.engaged and not self._notice else WARN,
            text,
            {"engaged": supervisor.engaged},
        )

    def close(self) -> None:
        if self._supervisor.engaged:
            self._supervisor.stop("the supervisor is shutting down")
            self._watch()


main = SupervisorNode.main

if __name__ == "__main__":
    main()
