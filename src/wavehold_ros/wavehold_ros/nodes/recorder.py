"""Writes every topic of the graph to OUT/bag. Control does not depend on this node."""

import json
import math
import sys
import time
from collections.abc import Callable
from functools import partial, wraps
from pathlib import Path
from typing import Any

from rclpy.task import Future

from wavehold.core.errors import WaveholdError
from wavehold.logs.bag import BagWriter
from wavehold.util.scheduling import give_way
from wavehold_ros.arguments import SETTINGS_FILE
from wavehold_ros.interface import NODES
from wavehold_ros.node import ERROR, OK, Health, VehicleNode

# A killed recorder loses at most the sum of these, in seconds.
FLUSH_PERIOD, REST = 0.4, 0.1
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
        self._count, self._failure, self._may_rest = 0, "", False
        give_way(10)
        self._replaying, self._never = self.replaying, Future()
        self._unused = {each: self.ros.resolve_topic_name(each) for each in NODES[self.name].reads}
        self._subscribe_to_new()
        self.every(SEARCH_PERIOD, self._subscribe_to_new)
        self.every(FLUSH_PERIOD, lambda: self._attempt(self._bag.flush))

    def _subscribe_to_new(self) -> None:
        """Only to topics that exist, since a subscription alone would put one on the graph."""
        existing = dict(self.ros.get_topic_names_and_types())
        for topic in [each for each, name in self._unused.items() if name in existing]:
            self.subscribe_raw(topic, self._recorder_of(topic), depth=2000)
            del self._unused[topic]

    def _attempt(self, write: Callable[[], None]) -> None:
        if self._failure:
            return
        try:
            write()
        except OSError as error:
            self._failure = f"recording stopped: {error.strerror}"
            self.ros.get_logger().error(self._failure)

    def _recorder_of(self, topic: str) -> Callable[..., None]:
        """rclpy reads this signature as asking for the details, but passes both as one pair."""

        @wraps(lambda data, details: None)
        def record(*given: Any) -> None:
            self._record(topic, *(given if len(given) == 2 else given[0]))

        return record

    def _record(self, topic: str, data: bytes, details: dict[str, Any]) -> None:
        # DDS stamps an arrival by the wall clock, and some middleware does not at all.
        arrival = 0 if self._replaying else details["received_timestamp"]
        t = arrival / 1e9 if arrival > 0 else self.now()
        if t and not self._failure:  # simulated time is 0 until the replay starts
            self._attempt(partial(self._bag.write, topic, t, data))
            self._count += 1
            self._may_rest = arrival > 0

    def between_callbacks(self) -> float:
        """Waking for each message would cost several times as much as writing it."""
        if self._may_rest:
            time.sleep(REST)
            self.ros.executor.spin_until_future_complete(self._never, timeout_sec=0)
        return 0.0 if self._may_rest else math.inf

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
            print("The bag is saved. Writing its table and report", file=sys.stderr)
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
