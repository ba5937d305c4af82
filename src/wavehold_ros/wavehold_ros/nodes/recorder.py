"""Writes every topic of the graph to OUT/bag. Whatever happens to it, control goes on."""

import json
import os
from collections.abc import Callable
from functools import partial
from pathlib import Path

from wavehold.errors import WaveholdError
from wavehold.logs.bag import BagWriter
from wavehold.logs.messages import SETTINGS_TOPIC, TOPICS
from wavehold.vehicle.parameters import DEFAULT_VEHICLE
from wavehold_ros.arguments import SETTINGS_FILE
from wavehold_ros.node import ERROR, OK, Health, Node

# The most that a killed recorder loses, in seconds.
FLUSH_PERIOD = 0.5


class RecorderNode(Node):
    name = "recorder"

    def __init__(self) -> None:
        super().__init__()
        folder, settings = Path(self.arguments.out, "bag"), Path(self.arguments.out, SETTINGS_FILE)
        if folder.exists():
            raise WaveholdError(
                f"{folder} exists already; set the parameter 'out' to another folder"
            )
        description = json.loads(settings.read_text()) if settings.exists() else {}
        self._bag = BagWriter(folder, description, self.ros.get_namespace())
        self._count, self._failure = 0, ""
        os.nice(10)  # control comes first
        for topic in TOPICS.keys() - {SETTINGS_TOPIC, "clock"}:
            self.subscribe_raw(topic, partial(self._on_message, topic), depth=500)
        self.every(FLUSH_PERIOD, partial(self._attempt, self._bag.flush))

    def _attempt(self, write: Callable[[], None]) -> None:
        if self._failure:
            return
        try:
            write()
        except OSError as error:
            self._failure = f"recording stopped: {error.strerror}"
            self.ros.get_logger().error(self._failure)

    def _on_message(self, topic: str, message: bytes) -> None:
        if now := self.now():  # simulated time is 0 until it starts
            self._attempt(partial(self._bag.write, topic, now, message))
            self._count += not self._failure

    def health(self) -> Health:
        return (
            ERROR if self._failure else OK,
            self._failure or "recording",
            {"messages": self._count},
        )

    def close(self) -> None:
        self._attempt(self._bag.close)
        if self.arguments.link and not self.arguments.ardusub and not self._failure:
            self._report(Path(self.arguments.out))

    def _report(self, out: Path) -> None:
        """A real vehicle has no plant to write the run's table and report."""
        from wavehold.cli.logs import convert, inspect

        try:
            convert(out / "bag", out / "run.csv", None)
            inspect(out / "bag", None, DEFAULT_VEHICLE, False, out / "report.html")
        except WaveholdError as error:
            self.ros.get_logger().warning(f"no table or report: {error}")


main = RecorderNode.main

if __name__ == "__main__":
    main()
