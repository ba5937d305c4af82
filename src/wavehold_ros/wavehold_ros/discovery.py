"""How far DDS looks for peers, and whether a namespace is free."""

import os
import time
from collections.abc import Iterable

import rclpy

from wavehold.errors import WaveholdError

# Long enough for every participant on this host to answer a newcomer.
LISTENING_TIME = 1.5
# A second publisher of any of these would upset a running hold, simulated or real.
GUARDED_TOPICS = ("imu/data", "odometry", "status", "command")


def limit_discovery(reach: str | None) -> None:
    # A sourced ROS 2 sets this to SUBNET, so its value cannot tell us the user's wish.
    os.environ["ROS_AUTOMATIC_DISCOVERY_RANGE"] = "SUBNET" if reach == "subnet" else "LOCALHOST"


def require_vacant(namespace: str, reach: str, topics: Iterable[str] = GUARDED_TOPICS) -> None:
    """Listen, without publishing, for a graph that is already there."""
    limit_discovery(reach)
    context = rclpy.Context()
    context.init(args=[], initialize_logging=False)
    probe = rclpy.create_node("_probe", namespace=namespace, context=context, enable_rosout=False)
    try:
        time.sleep(LISTENING_TIME)
        for topic in filter(probe.count_publishers, topics):
            raise WaveholdError(
                f"another graph publishes {topic} here; give this one a namespace:="
            )
    finally:
        probe.destroy_node()
        context.shutdown()
