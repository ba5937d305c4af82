"""The commands that need ROS belong to wavehold_ros, which the library never imports."""

import json
import os
import sys
from importlib.util import find_spec
from typing import NoReturn

from wavehold.core.errors import WaveholdError

MAX_WORD = 100_000  # Linux takes 128 kB in one argument, and a route may be longer


def why_no_ros() -> str | None:
    for package in ("rclpy", "wavehold_interfaces", "wavehold_ros"):
        if find_spec(package) is None:
            return (
                f"{package} is not available; in a checkout, use 'make up' or source .venv/env.sh"
            )
    return None


def require_ros() -> None:
    if problem := why_no_ros():
        raise WaveholdError(f"this needs ROS 2, and {problem}")


def _program(module: str, *arguments: str) -> list[str]:
    return [sys.executable, "-Pm", f"wavehold_ros.{module}", *arguments]


def hand_over(module: str, *arguments: str) -> NoReturn:
    require_ros()
    os.execv(sys.executable, _program(module, *arguments))


def operate(namespace: str, verb: str, *values: object) -> NoReturn:
    text = json.dumps(values)
    words = (text[start : start + MAX_WORD] for start in range(0, len(text), MAX_WORD))
    hand_over("operate", namespace, verb, *words)


def stop_any_graph() -> None:
    """Finding none is no error."""
    import subprocess

    if subprocess.run(_program("operate", "", "stop", "[true]")).returncode:
        raise WaveholdError("a ROS graph may not have stopped")
