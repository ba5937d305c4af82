"""What every node shares: parameters, topics as bytes, diagnostics, and a clean end."""

import gc
import os
import signal
import sys
import time
from collections import deque
from collections.abc import Callable, Iterable
from importlib import import_module
from pathlib import Path
from typing import Any, ClassVar

import rclpy
from rcl_interfaces.msg import ParameterDescriptor
from rclpy.clock import Clock, ClockType
from rclpy.experimental import EventsExecutor
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy
from rclpy.signals import SignalHandlerOptions

from wavehold.errors import WaveholdError
from wavehold.logs.messages import TOPICS, decode, encode_diagnostics
from wavehold.settings import Kind, validate
from wavehold_ros.arguments import DISCOVERY_VARIABLE, PARAMETERS, Arguments
from wavehold_ros.discovery import limit_discovery

OK, WARN, ERROR = 0, 1, 2
TEARDOWN_SECONDS = 10
Health = tuple[int, str, dict[str, Any]]


def message_type(topic: str) -> Any:
    package, folder, name = TOPICS[topic].split("/")
    return getattr(import_module(f"{package}.{folder}"), name)


def qos(topic: str, reading: bool, depth: int) -> Any:
    """States are latched. The rest is read best-effort, which matches any publisher."""
    if topic in ("status", "model/weights", "platform/state"):
        return QoSProfile(
            depth=depth if reading else 1, durability=DurabilityPolicy.TRANSIENT_LOCAL
        )
    reliability = ReliabilityPolicy.BEST_EFFORT if reading else ReliabilityPolicy.RELIABLE
    return QoSProfile(depth=depth, reliability=reliability)


def _peak_memory_mb() -> float:
    # Not getrusage: after a fork, that counts the parent's peak too.
    peak = Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0]
    return round(int(peak) * 1024 / 1e6, 1)


class Node:
    name: ClassVar[str]

    def __init__(self) -> None:
        self.ros: Any = rclpy.create_node(self.name)
        self.finished = False
        self._cpu: deque[tuple[float, float]] = deque(maxlen=10)
        self.arguments = self.declare(Arguments, PARAMETERS.get(self.name, ()))
        self._diagnostics = self.publisher("diagnostics")
        self.every(1.0, self._report_health)

    def declare(self, kind: type[Kind], names: Iterable[str]) -> Kind:
        """Those settings of `kind` as read-only ROS parameters. The rest keep their defaults."""
        values = {}
        for key in names:
            field = kind.model_fields[key]
            described = ParameterDescriptor(
                description=field.description, read_only=True, dynamic_typing=True
            )
            values[key] = self.ros.declare_parameter(key, field.default, described).value
        return validate(kind, values, self.name)

    def every(self, period: float, callback: Callable[[], None]) -> None:
        """By the steady clock, since a paused or stepped one must not stop a watchdog."""
        self.ros.create_timer(period, callback, clock=Clock(clock_type=ClockType.STEADY_TIME))

    def now(self) -> float:
        """ROS time, which is simulated in a replay."""
        return float(self.ros.get_clock().now().nanoseconds / 1e9)

    def publisher(self, topic: str) -> Any:
        """It takes serialised messages."""
        return self.ros.create_publisher(message_type(topic), topic, qos(topic, False, 10))

    def subscribe_raw(self, topic: str, callback: Callable[[bytes], None], depth: int) -> Any:
        return self.ros.create_subscription(
            message_type(topic), topic, callback, qos(topic, True, depth), raw=True
        )

    def subscribe(self, topic: str, callback: Callable[[Any], None], depth: int = 1) -> Any:
        return self.subscribe_raw(topic, lambda data: callback(decode(topic, data)), depth)

    def health(self) -> Health:
        return OK, "running", {}

    def close(self) -> None:
        """Called once at the end, while the node can still publish."""

    def _report_health(self) -> None:
        level, text, values = self.health()
        values["peak_memory_mb"] = _peak_memory_mb()
        spent, now = time.process_time(), time.monotonic()
        self._cpu.append((spent, now))
        if now > self._cpu[0][1]:
            values["cpu_share"] = round((spent - self._cpu[0][0]) / (now - self._cpu[0][1]), 4)
        name = self.ros.get_fully_qualified_name()
        self._diagnostics.publish(encode_diagnostics(self.now(), name, level, text, values))

    @classmethod
    def main(cls) -> None:
        limit_discovery(os.environ.get(DISCOVERY_VARIABLE))
        # A flag, not an exception: the terminal and the launcher each send an interrupt, and
        # the second must not cut the clean-up short.
        signals: list[int] = []
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            signal.signal(number, lambda number, _: signals.append(number))
        parent = os.getppid()
        rclpy.init(signal_handler_options=SignalHandlerOptions.NO)
        try:
            node, executor = cls(), EventsExecutor()
            executor.add_node(node.ros)
            gc.freeze()  # a full collection over all the imports takes several control periods
            try:
                # A node whose launcher was killed ends too.
                while not (signals or node.finished) and os.getppid() == parent:
                    executor.spin_once(timeout_sec=0.2)
            finally:
                node.close()
                # Fast DDS now and then spins for ever in its teardown, and holds the GIL.
                sys.stdout.flush()
                signal.alarm(TEARDOWN_SECONDS)
                executor.shutdown()
                node.ros.destroy_node()
        except (WaveholdError, OSError) as error:
            sys.exit(f"error: {cls.name}: {error}")
        finally:
            rclpy.try_shutdown()
