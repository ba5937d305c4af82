"""Set points, commands and the supervisor's status as ROS 2 messages."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from wavehold.core.events import Code, Event
from wavehold.core.state import AXES, Array, Command, Reference, Status
from wavehold.messages.flat import pack, pack_text, unpack
from wavehold.messages.geometry import (
    flip_twist,
    pose_message,
    reference_from,
    ros_pose,
    velocity_from,
)
from wavehold.messages.types import (
    BODY_FRAME,
    DROPPED_TOPIC,
    FAULT_TOPIC,
    KEY_VALUE,
    WORLD_FRAME,
    encode,
    geometry_message,
    header_at,
    new_message,
)


def encode_setpoint(t: float, position: Array, attitude: Array) -> bytes:
    return pack(t, (WORLD_FRAME,), ros_pose(position, attitude))


def encode_command(t: float, command: Array, solve_ms: float = 0.0, notice: str = "") -> bytes:
    return pack(t, (BODY_FRAME,), (*flip_twist(command.tolist()), solve_ms)) + pack_text(notice)


def decode_command(data: bytes) -> Command:
    t, numbers, notice = unpack(data, 1, 7)
    return Command(t, np.array(flip_twist(numbers)), numbers[6], notice)


def decode_applied(data: bytes) -> Array | None:
    """A command's axes, unless one is not finite."""
    numbers = unpack(data, 1, 7)[1][:6]
    return np.array(flip_twist(numbers)) if math.isfinite(sum(numbers)) else None


def command_from(message: Any) -> Array:
    return np.array(flip_twist([getattr(message, axis) for axis in AXES]))


def encode_status(t: float, controller: str, status: Status) -> bytes:
    wanted = status.reference or Reference()
    position = np.zeros(3) if wanted.position is None else wanted.position
    attitude = np.array([1.0, 0, 0, 0]) if wanted.attitude is None else wanted.attitude
    twist = flip_twist(wanted.velocity.tolist())
    parts = geometry_message("Vector3", *twist[:3]), geometry_message("Vector3", *twist[3:])
    return encode(
        "status",
        header_at(t, WORLD_FRAME),
        status.mode,
        status.reason,
        controller,
        np.array(status.axes_held) & (status.reference is not None),
        status.engagement,
        wanted.position is not None,
        pose_message(position, attitude),
        geometry_message("Twist", *parts),
    )


def status_from(message: Any) -> Status:
    reference = None
    if message.state != "disengaged":
        reference = reference_from(message.pose) if message.holds_pose else Reference()
        reference.velocity = velocity_from(message.velocity)
    held = tuple(map(bool, message.axes_held))
    return Status(message.state, message.reason, message.engagement, reference, held)


def encode_fault(fault: Event) -> bytes:
    return encode(FAULT_TOPIC, fault.code.name, fault.detail)


def fault_from(message: Any) -> Event:
    """An unknown code counts as a failed solve, so that it still causes a fallback."""
    return Event(Code.__members__.get(message.key, Code.SOLVER_FAILED), message.value)


def encode_dropped(events: Sequence[Event]) -> bytes:
    pairs = [new_message(KEY_VALUE, each.code.name, each.detail) for each in events]
    text = "; ".join(map(str, events))
    return encode(DROPPED_TOPIC, int(bool(events)), "estimator", text, "wavehold", pairs)


def dropped_from(message: Any) -> tuple[Event, ...]:
    return tuple(map(fault_from, message.values))


def encode_velocity(t: float, velocity: Sequence[float]) -> bytes:
    return pack(t, (BODY_FRAME,), flip_twist(velocity))
