"""Writes every topic of the graph to OUT/bag."""

import os
import time
from contextlib import ExitStack
from functools import partial
from pathlib import Path

from wavehold.errors import WaveholdError
from wavehold.logs.bag import bag_writer
from wavehold.logs.messages import TOPICS
from wavehold_ros.node import OK, Health, Node


class RecorderNode(Node):
    name = "recorder"

    def __init__(self) -> None:
        super().__init__()
        folder = Path(self.arguments.out, "bag")
        if folder.exists():
            raise WaveholdError(
                f"{folder} exists already; set the parameter 'out' to another folder"
            )
        description = self.arguments.experiment().description() | {
            "controller": self.arguments.controller
        }
        self._open, self._count = ExitStack(), 0
        self._write = self._open.enter_context(
            bag_writer(folder, description, self.ros.get_namespace())
        )
        os.nice(10)  # control comes first
        for topic in TOPICS:
            self.subscribe_raw(topic, partial(self._on_message, topic), depth=500)

    def _on_message(self, topic: str, message: bytes) -> None:
        self._write(topic, time.time(), message)
        self._count += 1

    def health(self) -> Health:
        return OK, "recording", {"messages": self._count}

    def close(self) -> None:
        self._open.close()


main = RecorderNode.main

if __name__ == "__main__":
    main()
