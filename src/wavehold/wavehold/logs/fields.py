"""Numeric fields of serialised ROS messages, read many messages at a time.

Messages of one topic nearly always share their layout, so it is worked out from one of them and
applied to all whose strings and sequences have the same lengths.
"""

import struct
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np
from rosbags.interfaces import Nodetype
from rosbags.typesys.store import Typestore

from wavehold.core.state import Array

_DTYPES = {"bool": "uint8", "byte": "uint8", "char": "uint8", "octet": "uint8"}


class Layout:
    """The offset of each numeric field in one serialised message."""

    def __init__(self, store: Typestore, msgtype: str, message: bytes, ros1: bool) -> None:
        self._store, self._message, self._ros1 = store, message, ros1
        self._order: Any = "<" if ros1 or message[1] & 1 else ">"
        self._at = 0 if ros1 else 4
        self._fields: dict[str, tuple[int, Any, int]] = {}  # each field's start, type and count
        # Messages that agree in these bytes (byte order and lengths) have the same layout.
        self.length_bytes = [] if ros1 else [1]
        self._walk("", (Nodetype.NAME, msgtype))

    def _advance(self, size: int, count: int = 1) -> int:
        if count and not self._ros1:  # CDR aligns each number, counting from after the header
            self._at += (4 - self._at) % size
        self._at += size * count
        if self._at > len(self._message):
            raise ValueError("the message is shorter than its type")
        return self._at - size * count

    def _length(self) -> int:
        start = self._advance(4)
        self.length_bytes += range(start, start + 4)
        length: int = struct.unpack_from(f"{self._order}I", self._message, start)[0]
        if length > len(self._message):
            raise ValueError("a length runs past the message's end")
        return length

    def _walk(self, path: str, node: Any, count: int | None = None) -> None:
        nodetype, detail = node
        if nodetype == Nodetype.BASE and detail[0] != "string":
            dtype = np.dtype(_DTYPES.get(detail[0], detail[0])).newbyteorder(self._order)
            count = 1 if count is None else count
            self._fields[path] = (self._advance(dtype.itemsize, count), dtype, count)
        elif count is not None:
            for index in range(count):
                self._walk(f"{path}[{index}]", node)
        elif nodetype == Nodetype.BASE:
            self._advance(1, self._length())
        elif nodetype == Nodetype.NAME:
            for name, inner in self._store.fielddefs[detail][1]:
                self._walk(f"{path}.{name}" if path else name, inner)
        else:
            self._walk(path, detail[0], detail[1] if nodetype == Nodetype.ARRAY else self._length())

    def column(self, block: Any, path: str) -> Any:
        """A view of a field such as `pose.covariance[0]`, in messages stacked as rows of bytes."""
        name, index = path, "0"
        if path.endswith("]"):
            name, _, index = path[:-1].rpartition("[")
        start, dtype, count = self._fields[name]
        if not index.isdecimal() or int(index) >= count:
            raise KeyError(path)
        start += int(index) * dtype.itemsize
        return block[:, start : start + dtype.itemsize].view(dtype)[:, 0]


def decode_fields(
    store: Typestore, msgtype: str, messages: Sequence[bytes], paths: Sequence[str], ros1: bool
) -> Array:
    """A row for each message. A field that is absent, or a damaged message, gives NaN."""
    values = np.full((len(messages), len(paths)), np.nan, order="F")
    lengths = np.fromiter(map(len, messages), int, len(messages))
    for length in np.unique(lengths[lengths > 0]):
        rows = np.flatnonzero(lengths == length)
        same_length = [messages[row] for row in rows.tolist()]
        block = np.frombuffer(b"".join(same_length), np.uint8).reshape(len(rows), length)
        while len(rows):
            try:
                layout = Layout(store, msgtype, block[0].tobytes(), ros1)
            except (ValueError, LookupError, TypeError, RecursionError):
                # This message, or the definition of its type, is damaged.
                rows, block = rows[1:], block[1:]
                continue
            same = (block[:, layout.length_bytes] == block[0, layout.length_bytes]).all(axis=1)
            for column, path in enumerate(paths):
                with suppress(KeyError):
                    values[rows[same], column] = layout.column(block, path)[same]
            rows, block = rows[~same], block[~same]
    return values
