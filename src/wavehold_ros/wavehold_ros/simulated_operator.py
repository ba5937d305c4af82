"""The simulated operator, who waits for the graph, engages once, and stops at the end."""

import time
from typing import Any

from std_srvs.srv import Trigger

from wavehold.errors import WaveholdError
from wavehold.logs.messages import encode_setpoint
from wavehold.state import Reference
from wavehold_ros.node import Node

# Generous: on its first start the estimator compiles its filter.
START_TIMEOUT = 180.0
# Nodes that this one has discovered may not yet have discovered each other.
DISCOVERY_GRACE = 1.0


class Operator:
    def __init__(self, node: Node, hold_point: Reference) -> None:
        self._ros, self._hold_point = node.ros, hold_point
        self._engage = node.ros.create_client(Trigger, "engage")
        self._stop = node.ros.create_client(Trigger, "stop")
        self._setpoints = node.publisher("setpoint")
        controller = node.arguments.controller_node
        self._needed = ["odometry", "status", *([f"{controller}/command"] if controller else [])]
        self._wants_hold = node.arguments.engage and controller is not None
        self._call: Any = None
        self._began = time.monotonic()
        self._ready_since: float | None = None

    def ready(self) -> bool:
        """Whether the graph is up, and is ours alone."""
        for topic in ("imu/data", "status"):
            if self._ros.count_publishers(topic) > 1:
                # It came up after the launcher looked. Engaging could reach a real supervisor.
                raise WaveholdError(
                    f"another graph publishes {topic} here; give this one a namespace:="
                )
        missing = [topic for topic in self._needed if not self._ros.count_publishers(topic)]
        if not self._ros.count_subscribers("ground_truth"):
            missing.append("the recorder")
        now = time.monotonic()
        if missing and now - self._began > START_TIMEOUT:
            raise WaveholdError(f"gave up waiting for {', '.join(missing)}")
        self._ready_since = None if missing else self._ready_since or now
        return self._ready_since is not None and now - self._ready_since > DISCOVERY_GRACE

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
