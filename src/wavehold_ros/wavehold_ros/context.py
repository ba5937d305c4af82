"""Joining the ROS graph: starting and ending rclpy, and each name's type and quality of service."""

import os
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib import import_module
from pathlib import Path
from typing import Any

import rclpy
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy
from rclpy.signals import SignalHandlerOptions
from rclpy.utilities import get_rmw_implementation_identifier

from wavehold.core.errors import WaveholdError
from wavehold_ros.interface import LATCHED, SERVICES
from wavehold_ros.transport import dds_environment

DISCOVERY_VARIABLE, LAUNCHER_VARIABLE = "WAVEHOLD_DISCOVERY", "WAVEHOLD_LAUNCHER"
STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
# Long enough for every participant on this host to answer a newcomer.
LISTENING_TIME = 1.5


def _can_write_logs() -> bool:
    home = Path(os.environ.get("ROS_HOME") or "~/.ros")
    folder = os.path.expanduser(os.environ.get("ROS_LOG_DIR") or home / "log")
    with suppress(OSError):
        os.makedirs(folder, exist_ok=True)
    return os.access(folder, os.W_OK)


@contextmanager
def program(prefix: str = "", arguments: list[str] | None = None) -> Iterator[None]:
    """Initialise and shut down rclpy. An error that the user can fix exits with one line."""
    reach, middleware = os.environ.get(DISCOVERY_VARIABLE), get_rmw_implementation_identifier()
    try:
        os.environ.update(dds_environment(reach, middleware, os.environ))
    except WaveholdError as error:
        sys.exit(f"error: {prefix}{error}")
    if not _can_write_logs():  # ROS would refuse to start. The terminal still gets each line.
        given = sys.argv if arguments is None else arguments
        arguments = [*given, "--ros-args", "--disable-external-lib-logs"]
    try:
        rclpy.init(args=arguments, signal_handler_options=SignalHandlerOptions.NO)
    except RuntimeError as error:  # a mistake after --ros-args
        sys.exit(f"error: {prefix}{str(error).partition('. Error')[0]}")
    try:
        yield
    except (WaveholdError, OSError, rclpy.exceptions.InvalidNamespaceException) as error:
        sys.exit(f"error: {prefix}{str(error).splitlines()[0]}")
    except KeyboardInterrupt:
        sys.exit(130)
    finally:
        rclpy.try_shutdown()


def named_type(name: str) -> Any:
    package, folder, kind = name.split("/")
    return getattr(import_module(f"{package}.{folder}"), kind)


def service_type(name: str) -> Any:
    return named_type(SERVICES[name][0])


def make_client(ros: Any, service: str) -> Any:
    return ros.create_client(service_type(service), service)


def call(client: Any, fields: dict[str, str] | None = None) -> Any:
    """The future of a service's answer."""
    return client.call_async(client.srv_type.Request(**fields or {}))


def qos(topic: str, reading: bool, depth: int) -> Any:
    """States are latched. The rest is read best-effort, which matches any publisher."""
    if topic in LATCHED:
        depth = depth if reading else 1
        return QoSProfile(depth=depth, durability=DurabilityPolicy.TRANSIENT_LOCAL)
    # A route is sent once, and in many packets.
    lossy = reading and topic != "route"
    reliability = ReliabilityPolicy.BEST_EFFORT if lossy else ReliabilityPolicy.RELIABLE
    return QoSProfile(depth=depth, reliability=reliability)


def require_alone(ros: Any, topics: tuple[str, ...], ours: int = 0) -> None:
    """A second publisher of one of these would upset a running hold, simulated or real."""
    for topic in topics:
        if ros.count_publishers(topic) > ours:
            raise WaveholdError(f"another graph publishes {topic}; give this one a namespace:=")
