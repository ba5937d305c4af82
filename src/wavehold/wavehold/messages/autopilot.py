"""What the bridge reports of the autopilot, as ROS 2 messages."""

import math
from collections.abc import Sequence
from dataclasses import fields
from typing import Any

import numpy as np

from wavehold.core.frames import from_euler
from wavehold.core.state import Autopilot
from wavehold.messages.flat import pack
from wavehold.messages.geometry import ros_quaternion
from wavehold.messages.types import WORLD_FRAME, encode, header_at

_FIELDS = [each.name for each in fields(Autopilot)]


def encode_autopilot(t: float, state: Autopilot) -> bytes:
    """The message has the fields of `Autopilot`, in the same order."""
    typed = {"leak": bool(state.leak), "pwm": np.array(state.pwm, dtype=np.uint16)}
    return encode("autopilot", header_at(t, ""), *(vars(state) | typed).values())


def autopilot_from(message: Any) -> Autopilot:
    values = {name: getattr(message, name) for name in _FIELDS}
    values["pwm"] = tuple(message.pwm)
    return Autopilot(**values)


def encode_attitude(t: float, angles: Sequence[float]) -> bytes:
    return pack(t, (WORLD_FRAME,), ros_quaternion(from_euler(*angles)))


def encode_battery(t: float, volts: float, amperes: float) -> bytes:
    """ROS counts a discharge as negative."""
    cells, unknown = np.empty(0, dtype=np.float32), [math.nan] * 4
    measured = (volts, math.nan, -amperes, *unknown, 0, 0, 0, not math.isnan(volts))
    return encode("battery", header_at(t, ""), *measured, cells, cells, "", "")
