"""A ride as the bag that the `mca` node would have left."""

from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import Any

import numpy as np

from wavehold.cueing.ride import Ride
from wavehold.frames import flip_body, from_euler
from wavehold.logs.bag import BagWriter
from wavehold.logs.messages import encode_platform
from wavehold.state import Array

STAMP, BATCH = slice(4, 12), 10_000
# Where the numbers that change begin, in bytes from the end of each message.
POSE, LEGS, RATE, FORCE = -56, -56, -192, -96


def platform_messages(
    t: Array, poses: Array, legs: Array, wanted: Array, sensed: Array
) -> Iterator[tuple[str, float, bytes]]:
    """`encode_platform` for each row, at a twentieth of its cost: only the numbers differ."""
    w, *axis = from_euler(*poses.T[3:])
    numbers: list[dict[int, Any]] = [
        {POSE: [*flip_body(poses.T[:3]), *flip_body(axis), w]},
        {LEGS: legs.T},
        *({RATE: flip_body(cues.T[3:]), FORCE: flip_body(cues.T[:3])} for cues in (wanted, sensed)),
    ]
    first, tables = encode_platform(t[0], poses[0], legs[0], wanted[0], sensed[0]), {}
    seconds, microseconds = np.divmod(np.rint(t * 1e6).astype(np.int64), 10**6)
    for (topic, message), places in zip(first.items(), numbers, strict=True):
        tables[topic] = table = np.tile(np.frombuffer(message, np.uint8), (len(t), 1))
        table[:, STAMP].view(np.int32)[:] = np.column_stack([seconds, 1000 * microseconds])
        for start, columns in places.items():
            table[:, start:].view(float)[:, : len(columns)] = np.transpose(columns)
    for row, when in enumerate(t.tolist()):
        for topic, table in tables.items():
            yield topic, when, table[row].tobytes()


def write_ride_bag(folder: Path, ride: Ride, settings: dict[str, Any]) -> None:
    times = ride.t - min(ride.start, 0.0)  # ROS time cannot be negative
    columns = times, ride.poses, ride.workspace.legs(ride.poses), ride.wanted, ride.sensed
    with closing(BagWriter(folder, settings)) as bag:
        for start in range(0, len(times), BATCH):
            for message in platform_messages(*(each[start : start + BATCH] for each in columns)):
                bag.write(*message)
