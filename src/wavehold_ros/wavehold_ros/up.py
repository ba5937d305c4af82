"""Starts a graph as separate processes, where `ros2 launch` is not installed."""

import json
import os
import signal
import subprocess
import sys
import threading
import time

from wavehold.core.errors import WaveholdError
from wavehold_ros.context import STOP_SIGNALS
from wavehold_ros.graphs import SHUTDOWN_SECONDS, Graph
from wavehold_ros.preparation import make_graph


def ros_arguments(node: str, graph: Graph) -> list[str]:
    command = ["--ros-args"]
    for key, value in graph.nodes[node].items():
        command += ["-p", f"{key}:={json.dumps(value, ensure_ascii=False)}"]
    for name, target in graph.remaps.get(node, {}).items():
        command += ["-r", f"{name}:={target}"]
    return [*command, "-r", f"__ns:={graph.namespace_of(node)}"]


def run(graph: Graph) -> int:
    """Run until a vital node ends or a signal comes. Gives 0 if every node ended cleanly."""
    stopping = threading.Event()
    for number in STOP_SIGNALS:
        signal.signal(number, lambda *_: stopping.set())
    environment = os.environ | graph.environment
    running = {
        node: subprocess.Popen(
            [sys.executable, "-Pm", f"wavehold_ros.nodes.{node}", *ros_arguments(node, graph)],
            env=environment,
        )
        for node in graph.nodes
    }
    failed, deadline = False, None
    while running:
        time.sleep(0.05)
        for node, process in list(running.items()):
            if (status := process.poll()) is None:
                continue
            del running[node]
            # A node that is still loading when the signal comes has no handler for it yet,
            # and SIGALRM ends one that has finished its work but hangs in DDS teardown.
            interrupted = stopping.is_set() and -status in STOP_SIGNALS
            if status not in (0, -signal.SIGALRM) and not interrupted:
                print(f"error: {node} ended with status {status}", file=sys.stderr)
                failed = True
            if node in graph.vital:
                stopping.set()
        if stopping.is_set() and deadline is None:
            deadline = time.monotonic() + SHUTDOWN_SECONDS
            for process in running.values():
                process.terminate()
                process.send_signal(signal.SIGCONT)  # a stopped process cannot handle SIGTERM
        elif deadline is not None and time.monotonic() > deadline:
            for process in running.values():
                process.kill()
    return int(failed)


def main(name: str, *words: str) -> int | str:
    try:
        for word in words:
            if ":=" not in word:
                raise WaveholdError(f"'{word}' is not of the form name:=value")
        graph = make_graph(name, dict(word.split(":=", 1) for word in words))
    except (WaveholdError, OSError) as error:
        return f"error: {error}"
    except KeyboardInterrupt:
        return 130
    print(f"Starting ROS 2 nodes: {', '.join(graph.nodes)}", file=sys.stderr)
    return run(graph)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
