"""Writing a rosbag2 folder: MCAP, with the message definitions inside."""

import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from rosbags.interfaces import Connection
from rosbags.rosbag2 import StoragePlugin, Writer

from wavehold.logs.messages import TOPICS, typestore


@contextmanager
def bag_writer(
    folder: Path, description: dict[str, Any], namespace: str = "/"
) -> Iterator[Callable[[str, float, bytes], None]]:
    """Yield `write(topic, seconds, message)`. The description goes into the bag's custom data."""
    connections: dict[str, Connection] = {}
    with Writer(folder, version=8, storage_plugin=StoragePlugin.MCAP) as writer:
        writer.set_custom_data("wavehold", json.dumps(description))

        def write(topic: str, t: float, message: bytes) -> None:
            if topic not in connections:
                name = f"{namespace.rstrip('/')}/{topic}"
                connections[topic] = writer.add_connection(
                    name, TOPICS[topic], typestore=typestore()
                )
            writer.write(connections[topic], round(t * 1e6) * 1000, message)

        yield write
