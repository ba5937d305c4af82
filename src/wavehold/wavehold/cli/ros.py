"""`wavehold up`. The graphs belong to wavehold_ros, which the library never imports."""

import os
import sys
from importlib.util import find_spec

from wavehold.errors import WaveholdError


def why_no_ros() -> str | None:
    for package in ("rclpy", "wavehold_interfaces", "wavehold_ros"):
        if find_spec(package) is None:
            return (
                f"{package} is not available; in a checkout, use 'make up' or source .venv/env.sh"
            )
    return None


def start_graph(graph: str, arguments: list[str]) -> None:
    if problem := why_no_ros():
        raise WaveholdError(f"this needs ROS 2, and {problem}")
    os.execv(sys.executable, [sys.executable, "-Pm", "wavehold_ros.up", graph, *arguments])
