"""Writes every topic of the graph to OUT/bag. Control does not depend on this node."""

import json
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

from wavehold.core.errors import WaveholdError
from wavehold.logs.bag import BagWriter
from wavehold_ros.arguments import SETTINGS_FILE
from wavehold_ros.interface import NODES
from wavehold_ros.node import ERROR, OK, Health, VehicleNode

# The most that a killed recorder loses, in seconds.
FLUSH_PERIOD = 0.5
SEARCH_PERIOD = 0.25
# At low priority this node can lag the graph, so before closing it takes messages until none has
# come for QUIET_SECONDS.
QUIET_SECONDS, MAX_DRAIN_SECONDS = 0.3, 10.0


class RecorderNode(VehicleNode):
    name = "recorder"

    def __init__(self) -> None:
        super().__init__()
        folder, settings = Path(self.arguments.out, "bag"), Path(self.arguments.out, SETTINGS_FILE)
        if folder.exists():
            raise WaveholdError(f"{folder} exists already; set 'out' to another folder")
        description = json.loads(settings.read_text()) if settings.exists() else {}
        self._bag = BagWriter(folder, description, self.ros.get_namespace())
        self._count, self._failure = 0, ""
        self.lower_priority(10)
        self._unused = {each: self.ros.resolve_topic_name(each) for each in NODES[self.name].reads}
        self._subscribe_to_new()
        self.every(SEARCH_PERIOD, self._subscribe_to_new)
        self.every(FLUSH_PERIOD, lambda: self._attempt(self._bag.flush))

    def _subscribe_to_new(self) -> None:
        """Only to topics that exist, since a subscription alone would put one on the graph."""
        existing = dict(self.ros.get_topic_names_and_types())
        for topic in [each for each, name in self._unused.items() if name in existing]:
            self.subscribe_raw(topic, partial(self._record, topic), depth=2000)
            del self._unused[topic]

    def _attempt(self, write: Callable[[], None]) -> None:
        if self._failure:
            return
        try:
            write()
        except OSError as error:
            self._failure = f"recording stopped: {error.strerror}"
            self.ros.get_logger().error(self._failure)

    def _record(self, topic: str, data: bytes) -> None:
        t = self.now()  # not DDS's arrival time, which EventsExecutor fails to pass on
        if t and not self._failure:  # simulated time is 0 until the replay starts
            self._attempt(partial(self._bag.write, topic, t, data))
            self._count += 1

    def health(self) -> Health:
        level = ERROR if self._failure else OK
        return level, self._failure or "recording", {"messages": self._count}

    def close(self) -> None:
        began = last_message = time.monotonic()
        while time.monotonic() < min(last_message + QUIET_SECONDS, began + MAX_DRAIN_SECONDS):
            count = self._count
            self.ros.executor.spin_once(timeout_sec=0.05)
            if self._count > count:
                last_message = time.monotonic()
        self._attempt(self._bag.close)
        if self.arguments.link and not self.arguments.ardusub and not self._failure:
            self._report(Path(self.arguments.out))

    def _report(self, out: Path) -> None:
        """A real vehicle has no plant to write the run's table and report."""
        from wavehold.logs.export import as_columns
        from wavehold.logs.reading import read_with_warnings
        from wavehold.logs.table import write_table
        from wavehold.report.recorded import write_dive_report

        try:
            log = read_with_warnings(out / "bag", None)
            write_table(out / "run.csv", as_columns(log))
            write_dive_report(out / "report.html", log)
            print(f"Report: {out / 'report.html'}", flush=True)
        except WaveholdError as error:
            self.ros.get_logger().warning(f"no table or report: {error}")


if __name__ == "__main__":
    RecorderNode.main()
