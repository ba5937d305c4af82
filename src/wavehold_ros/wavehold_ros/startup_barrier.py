"""Waiting for the rest of a graph, so that a run's first seconds are not lost."""

import os
import time

from wavehold.core.errors import WaveholdError
from wavehold_ros.context import LAUNCHER_VARIABLE, require_alone
from wavehold_ros.node import VehicleNode
from wavehold_ros.siblings import find_sibling

# Generous: on its first start the estimator compiles its filter.
START_TIMEOUT = 180.0
# Nodes that this one has discovered may not yet have discovered each other.
DISCOVERY_GRACE = 1.0
SEARCH_PERIOD = 1.0  # reading the process table is slow


class StartupBarrier:
    def __init__(self, node: VehicleNode, published: list[str], others: list[str]) -> None:
        """It waits for the `published` topics. The `others` are the nodes that they need."""
        controller = node.arguments.spec.node
        self._ros = node.ros
        self._needed = [*published, *([f"{controller}/command"] if controller else [])]
        # Nodes that are started by hand are not siblings, and may come at any time.
        launched = LAUNCHER_VARIABLE in os.environ
        self._nodes = [*others, *filter(None, [controller]), "recorder"] if launched else []
        self._began = self._searched = time.monotonic()
        self._ready_since: float | None = None

    def _recorded(self, topic: str) -> bool:
        readers = self._ros.get_subscriptions_info_by_topic(topic)
        return any(each.node_name == "recorder" for each in readers)

    def ready(self) -> bool:
        """Whether every node is up. Raises if one has ended, or if another graph is here."""
        # Another graph may have started since the launcher checked, and `engage` could reach it.
        require_alone(self._ros, ("imu/data", "status"), ours=1)
        missing = [topic for topic in self._needed if not self._ros.count_publishers(topic)]
        if not missing and not all(map(self._recorded, self._needed)):
            missing.append("the recorder")
        now = time.monotonic()
        if missing and now - self._searched > SEARCH_PERIOD:
            self._searched = now
            if ended := [name for name in self._nodes if find_sibling(name) is None]:
                raise WaveholdError(f"{' and '.join(ended)} ended before the run began")
        if missing and now - self._began > START_TIMEOUT:
            raise WaveholdError(f"gave up waiting for {', '.join(missing)}")
        self._ready_since = None if missing else self._ready_since or now
        return self._ready_since is not None and now - self._ready_since > DISCOVERY_GRACE
