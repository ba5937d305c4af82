"""Starting a graph, and watching it from outside."""

import os
import signal
import subprocess
import sys
import time
from collections import defaultdict
from contextlib import contextmanager
from pathlib import Path

NAMESPACE = f"/test_{os.getpid()}"


@contextmanager
def graph(out, *arguments, name="sim"):
    # The generous timeout keeps a busy test machine from tripping the supervisor.
    command = [
        sys.executable,
        "-m",
        "wavehold",
        "up",
        name,
        f"out:={out}",
        f"namespace:={NAMESPACE}",
        "timeout:=1",
    ]
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    with subprocess.Popen([*command, *arguments], **options) as process:
        try:
            yield process
        finally:
            process.send_signal(signal.SIGINT)
            process.output = process.communicate(timeout=120)[0]


def node_ids(process):
    children = Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text().split()
    names = (Path(f"/proc/{child}/cmdline").read_text().split("\0")[2] for child in children)
    return {
        name.rpartition(".")[2]: int(child) for name, child in zip(names, children, strict=True)
    }


class Observer:
    """An ordinary rclpy node, which shares none of the product's message code."""

    def __init__(self, rclpy):
        from diagnostic_msgs.msg import DiagnosticArray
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

    def call(self, kind, name, **fields):
        client = self.node.create_client(kind, name)
        assert client.wait_for_service(60)
        future = client.call_async(kind.Request(**fields))
        self.wait(future.done, 30)
        return future.result()


def axes(command):
    return [command.surge, command.sway, command.heave, command.roll, command.pitch, command.yaw]
