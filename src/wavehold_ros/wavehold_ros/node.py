"""What every node shares: parameters, topics as bytes, diagnostics, and a clean end."""

import gc
import inspect
import math
import os
import select
import signal
import sys
import time
from collections import deque
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Any, ClassVar, Generic

import psutil
import rclpy.node
from rcl_interfaces.msg import ParameterDescriptor
from rclpy.clock import Clock, ClockType
from rclpy.experimental import EventsExecutor

from wavehold.core.errors import WaveholdError
from wavehold.core.settings import Kind, validate
from wavehold.messages.types import TOPICS, decode, encode_diagnostics
from wavehold.util.scheduling import wake_promptly
from wavehold_ros.arguments import Arguments
from wavehold_ros.context import (
    LAUNCHER_VARIABLE,
    STOP_SIGNALS,
    named_type,
    program,
    qos,
    service_type,
)
from wavehold_ros.interface import NODES

OK, WARN, ERROR = 0, 1, 2
TEARDOWN_SECONDS = 10
LONGEST_WAIT = 0.2  # before a signal, or the launcher's end, is noticed
Health = tuple[int, str, dict[str, Any]]


def message_type(topic: str) -> Any:
    return named_type(TOPICS[topic])


def _launcher_is_gone() -> bool:
    launcher = os.environ.get(LAUNCHER_VARIABLE)
    return bool(launcher) and all(str(each.pid) != launcher for each in psutil.Process().parents())


def _mute_lost_output() -> None:
    """Send output to /dev/null if its pipe or terminal has closed, or a print would raise."""
    watch = select.poll()
    for stream in (1, 2):
        watch.register(stream, select.POLLHUP)
    for stream, _ in watch.poll(0):
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream)


class Node(Generic[Kind]):
    name: ClassVar[str]
    kind: type[Kind]
    """Its parameters are some of these settings."""

    def __init__(self) -> None:
        self.ros: Any = rclpy.node.Node(self.name)
        self.finished = False
        self._fatal_error: Exception | None = None
        self._interface = NODES[self.name]
        self._cpu: deque[tuple[float, float]] = deque(maxlen=10)
        self.arguments = self._declare(self.kind)
        self._diagnostics = self.publisher("diagnostics")
        self.every(1.0, self._report_health)

    def _declare(self, kind: type[Kind]) -> Kind:
        values = {}
        for key in self._interface.parameters:
            field = kind.model_fields[key]
            described = ParameterDescriptor(
                description=field.description, read_only=True, dynamic_typing=True
            )
            value = self.ros.declare_parameter(key, field.default, described).value
            # ROS reads `out:=2026` as a number.
            if isinstance(field.default, str) and type(value) is int:
                value = str(value)
            values[key] = value
        return validate(kind, values, "parameters")

    def _guarded(self, callback: Callable[..., None]) -> Callable[..., None]:
        """Keep an error that the user can fix for `main`: the executor would log its traceback."""

        def run(*message: Any) -> None:
            try:
                if self._fatal_error is None:
                    callback(*message)
            except (WaveholdError, OSError) as error:
                self._fatal_error = error

        # rclpy counts a callback's parameters, to see if it also wants the message's details.
        return wraps(callback)(run)

    def every(self, period: float, callback: Callable[[], None]) -> None:
        """By the steady clock, since a paused or stepped one must not stop a watchdog."""
        clock = Clock(clock_type=ClockType.STEADY_TIME)
        self.ros.create_timer(period, self._guarded(callback), clock=clock)

    def now(self) -> float:
        """ROS time, which is simulated in a replay."""
        return float(self.ros.get_clock().now().nanoseconds / 1e9)

    @property
    def replaying(self) -> bool:
        return bool(self.ros.get_parameter("use_sim_time").value)

    def publisher(self, topic: str) -> Any:
        """It takes serialised messages."""
        assert topic in (*self._interface.writes, "diagnostics"), topic
        return self.ros.create_publisher(message_type(topic), topic, qos(topic, False, 10))

    def subscribe_raw(self, topic: str, callback: Callable[..., None], depth: int = 1) -> Any:
        assert topic in self._interface.reads, topic
        kind, profile = message_type(topic), qos(topic, True, depth)
        return self.ros.create_subscription(kind, topic, self._guarded(callback), profile, raw=True)

    def subscribe(self, topic: str, callback: Callable[[Any], None], depth: int = 1) -> Any:
        return self.subscribe_raw(topic, lambda data: callback(decode(topic, data)), depth)

    def subscribe_once_published(self, topic: str, callback: Callable[[Any], None]) -> None:
        """A subscription alone would put the topic on a graph that has no use for it."""
        subscription, name = None, self.ros.resolve_topic_name(topic)

        def look() -> None:
            nonlocal subscription
            if subscription is None and self.ros.count_publishers(name):
                subscription = self.subscribe(topic, callback)

        self.every(1.0, look)

    def serve(self, service: str, action: Callable[[Any], str]) -> None:
        """`action` takes the request and returns the reply's text, or raises `WaveholdError`."""

        def respond(request: Any, response: Any) -> Any:
            try:
                response.message, response.success = action(request), True
            except WaveholdError as error:
                response.message = str(error)
            return response

        self.serve_raw(service, respond)

    def serve_raw(self, service: str, callback: Callable[[Any, Any], Any]) -> None:
        assert service in self._interface.serves, service
        self.ros.create_service(service_type(service), service, callback)

    def between_callbacks(self) -> float:
        """Gives the seconds after which it is called again, if no callback comes first."""
        return math.inf

    def health(self) -> Health:
        return OK, "running", {}

    def close(self) -> None:
        """Called once at the end, while the node can still publish."""

    def _report_health(self) -> None:
        level, text, values = self.health()
        # Not getrusage: after a fork, that counts the parent's peak too.
        peak_kib = Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0]
        values["peak_memory_mb"] = round(int(peak_kib) * 1024 / 1e6, 1)
        spent, now = time.process_time(), time.monotonic()
        self._cpu.append((spent, now))
        if now > self._cpu[0][1]:
            values["cpu_share"] = round((spent - self._cpu[0][0]) / (now - self._cpu[0][1]), 4)
        name = self.ros.get_fully_qualified_name()
        self._diagnostics.publish(encode_diagnostics(self.now(), name, level, text, values))

    @classmethod
    def main(cls) -> None:
        """Run the node until it finishes, a signal comes or its launcher dies."""
        # A flag, not an exception: the terminal and the launcher each send an interrupt, and the
        # second must not cut the clean-up short.
        signals: list[int] = []
        for number in STOP_SIGNALS:
            signal.signal(number, lambda number, _: signals.append(number))
        # A node whose launcher was killed ends too, even if that was while it loaded.
        parent = os.getppid()
        if _launcher_is_gone():
            return
        wake_promptly()
        with program(f"{cls.name}: "):
            node, executor = cls(), EventsExecutor()
            executor.add_node(node.ros)
            # Fill inspect's caches now, or the first log call can take longer than a watchdog.
            inspect.stack()
            gc.freeze()  # a full collection over all the imports takes several control periods
            try:
                while not (signals or node.finished) and os.getppid() == parent:
                    executor.spin_once(timeout_sec=min(node.between_callbacks(), LONGEST_WAIT))
                    if node._fatal_error:
                        raise node._fatal_error
            finally:
                _mute_lost_output()
                node.close()
                # Fast DDS can hang in its teardown while holding the GIL, so only a signal ends it.
                sys.stdout.flush()
                signal.alarm(TEARDOWN_SECONDS)
                executor.shutdown()
                node.ros.destroy_node()


class VehicleNode(Node[Arguments]):
    kind = Arguments
