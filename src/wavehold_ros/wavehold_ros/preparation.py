"""What both launchers do before any node starts: look for a running graph, and ask the frame."""

import os
import sys
import time
from collections.abc import Mapping
from contextlib import closing
from pathlib import Path
from typing import Any

import rclpy

from wavehold.core.settings import changed
from wavehold.util.files import write_json
from wavehold.vehicle.parameters import Vehicle, vehicle_on_frame
from wavehold_ros.arguments import Arguments
from wavehold_ros.context import LISTENING_TIME, require_alone
from wavehold_ros.graphs import GRAPHS, Graph, graph_arguments, plan_graph
from wavehold_ros.transport import discovery_range

FRAME_TIME = 2.0  # to hear the autopilot's heartbeat, and as long again for its frame


def _vehicle_by_frame(arguments: Arguments) -> Vehicle | None:
    """Asks the autopilot. If that does not answer, the bridge checks the default's frame later."""
    from wavehold.ardusub.bridge import Bridge
    from wavehold.ardusub.checks import Setup
    from wavehold.ardusub.link import MAVROS, DirectLink

    if arguments.model or MAVROS.fullmatch(arguments.link):
        return None
    _, vehicle, settings = arguments.parts()
    bridge = Bridge(Setup(vehicle, settings, system=arguments.system), arguments.timeout)
    began = time.monotonic()
    with closing(DirectLink(arguments.link)) as link:
        while (now := time.monotonic()) - began < FRAME_TIME * (2 if bridge.session else 1):
            bridge.receive(now, link.read(0.01))
            bridge.step(now)
            link.write(bridge.take_packets())
            if bridge.session and (config := bridge.session.frame_config) is not None:
                same = config == vehicle.thrusters.frame.frame_config
                return None if same else vehicle_on_frame(config, arguments.vehicle or None)
    return None


def make_graph(name: str, given: Mapping[str, Any]) -> Graph:
    """Plan the graph, and write its files last, so that a mistake leaves nothing on disk."""
    # While the graph's parts load, discover any graph that is already running, without publishing.
    # Only the range is set, since a user's own launch file passes this environment to its nodes.
    os.environ.update(discovery_range(graph_arguments(name, given).discovery))
    context = rclpy.Context()
    context.init(args=[], initialize_logging=False)
    probe = rclpy.create_node("_probe", context=context, enable_rosout=False)
    began = time.monotonic()
    try:
        graph = plan_graph(name, given)
        time.sleep(max(began + LISTENING_TIME - time.monotonic(), 0))
        require_alone(probe, graph.guarded)
    finally:
        probe.destroy_node()
        context.shutdown()
    arguments = graph.arguments
    if (
        name == "vehicle"
        and isinstance(arguments, Arguments)
        and (found := _vehicle_by_frame(arguments))
    ):
        print(f"The autopilot's frame is {found.thrusters.frame.name}", file=sys.stderr)
        file = Path(arguments.out, "inputs", "vehicle.yaml")
        write_json(file, found.model_dump(mode="json"))  # JSON is YAML too
        graph = GRAPHS[name].plan(changed(arguments, vehicle=str(file)))
    for path, content in graph.files.items():
        write_json(path, content)
    return graph
