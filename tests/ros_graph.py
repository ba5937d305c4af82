"""Starting a graph, and watching it from outside."""

import os
import signal
import subprocess
import sys
import time
from collections import defaultdict
from contextlib import contextmanager, suppress
from pathlib import Path

NAMESPACE = f"/test_{os.getpid()}"
ROS_PARAMETERS = {"use_sim_time", "start_type_description_service"}
ROS_TYPES = ("rcl_interfaces/", "type_description_interfaces/")


@contextmanager
def graph(out, *arguments, name="sim"):
    # The generous timeout keeps a busy test machine from tripping the supervisor.
    command = [sys.executable, "-m", "wavehold", "up", name]
    command += [f"out:={out}", f"namespace:={NAMESPACE}", "timeout:=1"]
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    with subprocess.Popen([*command, *arguments], **options) as process:
        try:
            yield process
        finally:
            process.send_signal(signal.SIGINT)
            process.output = process.stdout.closed or process.communicate(timeout=120)[0]


def node_ids(process):
    children = Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text().split()
    names = (Path(f"/proc/{child}/cmdline").read_text().split("\0")[2] for child in children)
    return {
        name.rpartition(".")[2]: int(child) for name, child in zip(names, children, strict=True)
    }


def running(ids):
    """Those that have not ended. Nothing may be left to reap the others."""

    def state(each):
        with suppress(OSError):
            return Path(f"/proc/{each}/stat").read_text().rpartition(") ")[2][0]

    return [each for each in ids if state(each) not in ("Z", None)]


class Observer:
    """An ordinary rclpy node, which shares none of the product's message code."""

    def __init__(self, rclpy):
        from diagnostic_msgs.msg import DiagnosticArray, KeyValue
        from nav_msgs.msg import Odometry
        from rclpy.qos import DurabilityPolicy, QoSProfile
        from tf2_msgs.msg import TFMessage
        from wavehold_interfaces.msg import Autopilot, AxisCommand, Status

        self.rclpy, self.node = rclpy, rclpy.create_node("observer", namespace=NAMESPACE)
        self.heard = defaultdict(list)
        latched = QoSProfile(depth=10, durability=DurabilityPolicy.TRANSIENT_LOCAL)
        for kind, topic, qos in (
            (Odometry, "ground_truth", 10),
            (AxisCommand, "command", 10),
            (Autopilot, "autopilot", 10),
            (TFMessage, "tf", 10),
            (DiagnosticArray, "diagnostics", 20),
            (KeyValue, "controller/fault", 10),
            (Status, "status", latched),
        ):
            self.node.create_subscription(kind, topic, self.heard[topic].append, qos)

    def wait(self, condition, seconds=120):
        deadline = time.monotonic() + seconds
        while not condition():
            assert time.monotonic() < deadline
            self.rclpy.spin_once(self.node, timeout_sec=0.05)

    def more(self, topic, count):
        wanted = len(self.heard[topic]) + count
        self.wait(lambda: len(self.heard[topic]) >= wanted)
        return self.heard[topic][-count:]

    def state(self, state):
        self.wait(lambda: self.heard["status"] and self.heard["status"][-1].state == state)
        return self.heard["status"][-1]

    def assert_as_declared(self, node, unused=(), remapped=None):
        """That it has just the names which the reference page gives it, less the `unused`."""
        from rcl_interfaces.srv import ListParameters

        from wavehold.messages.types import TOPICS
        from wavehold_ros.interface import NODES, SERVICES

        declared, graph = NODES[node], self.node
        parameters = self.call(ListParameters, f"{node}/list_parameters").result.names
        assert set(parameters) - ROS_PARAMETERS == set(declared.parameters)
        types = TOPICS | {name: kind for name, (kind, _) in SERVICES.items()}
        for ask, names in (
            (graph.get_publisher_names_and_types_by_node, (*declared.writes, "diagnostics")),
            (graph.get_subscriber_names_and_types_by_node, declared.reads),
            (graph.get_service_names_and_types_by_node, declared.serves),
        ):
            found = {
                name.removeprefix(f"{NAMESPACE}/"): kind for name, kind in ask(node, NAMESPACE)
            }
            found = {(remapped or {}).get(name, name): kind for name, kind in found.items()}
            ours = {name: kind for name, kind in found.items() if not kind[0].startswith(ROS_TYPES)}
            assert ours == {name: [types[name]] for name in names if name not in unused}, node

    def call(self, kind, name, **fields):
        client = self.node.create_client(kind, name)
        assert client.wait_for_service(60)
        future = client.call_async(kind.Request(**fields))
        self.wait(future.done, 30)
        return future.result()


def axes(command):
    return [command.surge, command.sway, command.heave, command.roll, command.pitch, command.yaw]
