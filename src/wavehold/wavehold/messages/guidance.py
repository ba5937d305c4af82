"""Sticks, routes and the reference's preview as ROS 2 messages."""

import math
from collections.abc import Iterator, Sequence
from functools import cache
from typing import Any

import numpy as np

from wavehold.core.frames import flip_world, to_euler
from wavehold.core.state import AXES, PREVIEW_STEP, PREVIEW_STEPS, Array, Status
from wavehold.messages.control import encode_status
from wavehold.messages.flat import pack, split_time
from wavehold.messages.geometry import attitude_from_ros, flip_twist, xyz
from wavehold.messages.types import (
    BODY_FRAME,
    KEY_VALUE,
    PATH_TOPIC,
    PREVIEW_TOPIC,
    PROGRESS_TOPIC,
    STICKS_TOPIC,
    TOPICS,
    WORLD_FRAME,
    decode,
    encode,
    geometry_message,
    header_at,
    new_message,
)

_SIGNS = np.array(flip_twist([1.0] * 6))
_STAMP = slice(4, 12)


def encode_sticks(t: float, deflection: Array) -> bytes:
    axes = (deflection * _SIGNS).astype(np.float32)
    return encode(STICKS_TOPIC, header_at(t, BODY_FRAME), axes, np.empty(0, np.int32))


def sticks_from(message: Any) -> Array | None:
    """None for any other number of axes, as from a gamepad's own driver."""
    return np.array(message.axes) * _SIGNS if len(message.axes) == len(AXES) else None


@cache
def _preview_layout() -> tuple[bytes, Any]:
    """A message, and where the bytes of its velocities are. It goes out with each estimate."""
    marks = 1 / np.arange(3.0, 3 + 6 * PREVIEW_STEPS).reshape(-1, 6) + math.pi
    points = []
    for step, row in enumerate(marks.tolist(), 1):
        parts = geometry_message("Vector3", *row[:3]), geometry_message("Vector3", *row[3:])
        ahead = new_message("builtin_interfaces/msg/Duration", *split_time(step * PREVIEW_STEP))
        fields: tuple[Any, ...] = [], [geometry_message("Twist", *parts)], [], ahead
        points.append(new_message(f"{TOPICS[PREVIEW_TOPIC]}Point", *fields))
    template = encode(PREVIEW_TOPIC, header_at(0, BODY_FRAME), [BODY_FRAME], points)
    starts = np.array([template.index(row.tobytes()) for row in marks])
    return template, (starts[:, None] + np.arange(marks[0].nbytes)).ravel()


def encode_preview(t: float, preview: Array) -> bytes:
    template, places = _preview_layout()
    message = bytearray(template)
    message[_STAMP] = pack(t, (), ())[_STAMP]
    np.frombuffer(message, np.uint8)[places] = (preview * _SIGNS).ravel().view(np.uint8)
    return bytes(message)


def encode_supervision(t: float, controller: str, status: Status) -> Iterator[tuple[str, bytes]]:
    """The topic and message of any preview, and then of the status that it belongs to."""
    if status.reference and (preview := status.reference.preview) is not None:
        yield PREVIEW_TOPIC, encode_preview(t, preview)
    yield "status", encode_status(t, controller, status)


def decode_preview(data: bytes) -> Array | None:
    """None for a trajectory of another shape."""
    template, places = _preview_layout()
    if len(data) < len(template):
        return None
    rows = np.frombuffer(data, np.uint8)[places].view(float).reshape(-1, 6) * _SIGNS
    return rows if np.isfinite(rows).all() else None


def places_from(path: Any) -> Array:
    """North, east, down and heading of each pose. A quaternion of zeros gives a NaN heading."""
    poses = (each.pose for each in path.poses)
    rows = [(*xyz(each.position), *xyz(each.orientation), each.orientation.w) for each in poses]
    columns = np.array(rows, dtype=float).reshape(-1, 7).T
    headings = to_euler(attitude_from_ros(list(columns[3:])))[2]
    headings[~columns[3:].any(axis=0)] = np.nan
    return np.column_stack([*flip_world(columns), headings])


def encode_path(t: float, positions: Sequence[Sequence[float]]) -> bytes:
    header, unturned = header_at(t, WORLD_FRAME), geometry_message("Quaternion", 0.0, 0.0, 0.0, 1.0)
    points = (geometry_message("Point", *flip_world(each)) for each in positions)
    poses = (geometry_message("Pose", each, unturned) for each in points)
    return encode(
        PATH_TOPIC, header, [geometry_message("PoseStamped", header, each) for each in poses]
    )


def encode_progress(
    task: str, paused: bool, remaining: float, altitude: float | None, cause: str
) -> bytes:
    values = {"task": task, "paused": str(paused).lower(), "remaining": f"{remaining:.2f}"}
    values["altitude"] = "" if altitude is None else f"{altitude:.2f}"
    pairs = [new_message(KEY_VALUE, *each) for each in values.items()]
    return encode(PROGRESS_TOPIC, int(bool(cause)), "guidance", cause, "wavehold", pairs)


def decode_progress(data: bytes) -> dict[str, Any]:
    message = decode(PROGRESS_TOPIC, data)
    values = {each.key: each.value for each in message.values}
    return {
        "kind": values["task"],
        "paused": values["paused"] == "true",
        "remaining": float(values["remaining"]),
        "altitude": float(values["altitude"]) if values["altitude"] else None,
        "cause": message.message,
    }
