"""Waiting for the rest of a graph, so that a run's first seconds are not lost."""

import time

from wavehold.errors import WaveholdError
from wavehold_ros.node import Node

# Generous: on its first start the estimator compiles its filter.
START_TIMEOUT = 180.0
# Nodes that this one has discovered may not yet have discovered each other.
DISCOVERY_GRACE = 1.0


class RollCall:
    def __init__(self, node: Node, published: list[str]) -> None:
        controller = node.arguments.controller_node
        self._ros = node.ros
        self._needed = [*published, *([f"{controller}/command"] if controller else [])]
        self._began = time.monotonic()
        self._ready_since: float | None = None

    def ready(self) -> bool:
        """Whether the graph is up, and is ours alone."""
        for topic in ("imu/data", "status"):
            if self._ros.count_publishers(topic) > 1:
                # It came up after the launcher looked. Engaging could reach a real supervisor.
                raise WaveholdError(
                    f"another graph publishes {topic} here; give this one a namespace:="
                )
        missing = [topic for topic in self._needed if not self._ros.count_publishers(topic)]
        if not self._ros.count_subscribers("ground_truth"):
            missing.append("the recorder")
        now = time.monotonic()
        if missing and now - self._began > START_TIMEOUT:
            raise WaveholdError(f"gave up waiting for {', '.join(missing)}")
        self._ready_since = None if missing else self._ready_since or now
        return self._ready_since is not None and now - self._ready_since > DISCOVERY_GRACE
