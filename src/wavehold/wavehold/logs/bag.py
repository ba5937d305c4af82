"""Writing a rosbag2 folder: MCAP, with the message definitions and the run's settings inside."""

import json
from collections.abc import Iterator
from io import BytesIO
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any, cast

import numpy as np
from rosbags.interfaces import Connection
from rosbags.rosbag2 import StoragePlugin, Writer
from rosbags.rosbag2.storage_mcap import McapWriter

from wavehold.core.state import Array
from wavehold.logs.fields import Layout
from wavehold.messages.types import SETTINGS_TOPIC, TOPICS, encode, typestore

# Rows encoded at once, which bounds the memory.
BATCH = 5000


def stamped_copies(
    topic: str, template: bytes, t: Array, paths: list[str], values: Array
) -> Iterator[bytes]:
    """A copy of `template` for each row, with its stamp and the fields in `paths` replaced."""
    layout = Layout(typestore(), TOPICS[topic], template, ros1=False)
    for start in range(0, len(t), BATCH):
        rows = slice(start, start + BATCH)
        seconds, micros = np.divmod(np.rint(t[rows] * 1e6), 10**6)
        columns = {"header.stamp.sec": seconds, "header.stamp.nanosec": 1000 * micros}
        columns |= dict(zip(paths, values[rows].T, strict=True))
        block = np.tile(np.frombuffer(template, np.uint8), (len(seconds), 1))
        for path, column in columns.items():
            layout.column(block, path)[:] = column
        yield from map(np.ndarray.tobytes, block)


class ChunkIndex:
    """On disk until the bag closes. In memory, it would grow by a megabyte in each hour."""

    def __init__(self) -> None:
        self.file, self._count = TemporaryFile(), 0  # noqa: SIM115

    def append(self, record: BytesIO) -> None:
        self.file.write(record.tell().to_bytes(4) + record.getvalue())
        self._count += 1

    def __len__(self) -> int:
        return self._count

    def __iter__(self) -> Iterator[BytesIO]:
        self.file.seek(0)
        while size := int.from_bytes(self.file.read(4)):
            record = BytesIO()
            record.write(self.file.read(size))
            yield record


class BagWriter:
    def __init__(self, folder: Path, settings: dict[str, Any], namespace: str = "/") -> None:
        self._writer = Writer(folder, version=8, storage_plugin=StoragePlugin.MCAP)
        self._writer.open()
        self._storage, self._index = cast(McapWriter, self._writer.storage), ChunkIndex()
        self._storage.chunks = cast(list[BytesIO], self._index)
        self._prefix, self._settings = namespace.rstrip("/"), json.dumps(settings)
        self._connections: dict[str, Connection] = {}

    def write(self, topic: str, t: float, message: bytes) -> None:
        if topic not in self._connections:
            name, first = f"{self._prefix}/{topic}", not self._connections
            self._connections[topic] = self._writer.add_connection(
                name, TOPICS[topic], typestore=typestore()
            )
            if first:
                # The settings go in a message, because a killed recorder writes no metadata.
                self.write(SETTINGS_TOPIC, t, encode(SETTINGS_TOPIC, self._settings))
        self._writer.write(self._connections[topic], round(t * 1e6) * 1000, message)

    def flush(self) -> None:
        """Write out the pending chunk, which rosbags would hold until it reaches a megabyte."""
        if self._storage.chunk.msgs:
            self._storage.close_chunk()
        self._storage.bio.flush()

    def close(self) -> None:
        with self._index.file:
            self._writer.close()
