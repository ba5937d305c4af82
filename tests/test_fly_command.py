"""`wavehold fly --sim` as a pilot runs it, with the operator's commands from a second terminal."""

import json
import os
import signal
import socket
import subprocess
import sys
import time

import psutil
import pytest

from wavehold.ardusub.link import free_port
from wavehold.ardusub.protocol import Endpoint
from wavehold.logs.reading import read_log

# Nothing that a pilot's laptop lacks may be imported.
LAPTOP = "import sys; sys.modules.update(dict.fromkeys(['rclpy', 'torch', 'acados']))"


class Terminal:
    def __init__(self, folder):
        (folder / "sitecustomize.py").write_text(LAPTOP)
        paths = os.pathsep.join([str(folder), os.environ.get("PYTHONPATH", "")])
        self.folder, self.fly = folder, None
        self.environment = os.environ | {"XDG_STATE_HOME": str(folder), "PYTHONPATH": paths}
        self.environment.pop("ARDUSUB", None)

    def start(self, *words):
        command = [sys.executable, "-m", "wavehold", *map(str, words)]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
        return psutil.Popen(
            command, cwd=self.folder, env=self.environment, start_new_session=True, **pipes
        )

    def run(self, *words):
        process = self.start(*words)
        return process.communicate(timeout=60)[0], process.returncode

    def until(self, wanted):
        deadline = time.monotonic() + 120
        while time.monotonic() < deadline and self.fly.poll() is None:
            output, failed = self.run("status", "--json")
            if not failed and wanted(status := json.loads(output)):
                return status
            time.sleep(0.3)  # asking without a pause takes a core from what it waits for
        raise AssertionError(output)

    def hold(self, *options):
        self.fly = self.start("fly", "--sim", "--port", free_port(), "--out", "dives", *options)
        self.until(lambda status: not status["refusal"])
        assert self.run("engage") == ("engaged by the operator\n", 0)
        self.children = self.fly.children()

    def bag(self):
        (folder,) = self.folder.glob("dives/*/bag")
        return read_log(folder, None)


@pytest.fixture
def terminal(tmp_path):
    yield (terminal := Terminal(tmp_path))
    if terminal.fly and terminal.fly.poll() is None:
        os.killpg(terminal.fly.pid, signal.SIGKILL)


@pytest.mark.realtime
def test_a_pilot_holds_moves_stops_and_leaves_with_ctrl_c(terminal):
    terminal.hold()
    start = terminal.until(lambda status: status["error"])["reference"]
    (terminal.folder / "wall.csv").write_text("forward,right,down,turn\n0.3,0,0.2,10\n")
    assert terminal.run("hold", "--pitch", 5)[1] == 0
    assert terminal.run("route", "wall.csv", "--speed", 0.3)[1] == 0
    end = terminal.until(lambda status: status["task"]["kind"] == "holding")
    moved = [end["reference"][name] - start[name] for name in ("depth", "heading", "pitch")]
    assert moved == pytest.approx([0.2, 10, 5], abs=0.11)
    assert (end["state"], len(end["axes_held"])) == ("engaged", 6)
    assert terminal.run("stop") == ("stopped by the operator\n", 0)
    assert terminal.run("move", "--down", 1) == ("error: the hold is not engaged\n", 1)
    os.killpg(terminal.fly.pid, signal.SIGINT)
    output = terminal.fly.communicate(timeout=30)[0]
    assert (terminal.fly.returncode, "Traceback" in output) == (0, False)
    assert "Finishing the recording" in output
    assert terminal.bag().signals["command"].values.any()
    assert "is not running" in terminal.run("status")[0]


@pytest.mark.realtime
def test_a_kill_leaves_no_process_and_a_whole_bag(terminal):
    terminal.hold()
    terminal.until(lambda status: status["error"])
    terminal.fly.kill()
    terminal.fly.communicate(timeout=30)  # its children hold the pipe open
    assert "/status" in terminal.bag().counts
    assert list(terminal.folder.glob("dives/*/bag/metadata.yaml"))


@pytest.mark.realtime
def test_a_ground_station_cannot_take_the_practice_vehicle_for_a_real_one(terminal):
    with socket.socket(type=socket.SOCK_DGRAM) as station:
        station.bind(("127.0.0.1", 0))
        station.settimeout(30)
        terminal.hold("--station", station.getsockname()[1])
        parser, beats = Endpoint(255, 1), []
        while not beats:
            heard = parser.parse(station.recv(65535))
            beats = [
                each for each in heard if each.get_type() == "HEARTBEAT" and each.autopilot == 3
            ]
    assert beats[0].get_srcSystem() == 200


@pytest.mark.realtime
def test_it_does_not_fly_on_without_its_stop_button(terminal):
    terminal.hold()
    (server,) = (each for each in terminal.children if each.net_connections("tcp"))
    server.kill()
    assert "there is no Stop" in terminal.fly.communicate(timeout=30)[0]
    assert terminal.fly.returncode == 1


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["fly", "--sim", "atlantis"], "atlantis"),
        (["fly", "--sim", "--link", "tcp:127.0.0.1:9"], "takes no --link"),
        (["fly", "--link", "127.0.0.1"], "is none of"),
        (["fly", "--sim", "--dvl", "sonar"], "dvl 'sonar'"),
        (["fly", "--sim", "--out", "sitecustomize.py"], "cannot record there"),
        (["move", "--forward", "nan"], "finite"),
        (["engage"], "is running on port"),
    ],
)
def test_a_mistake_is_one_line(terminal, words, cause):
    output, failed = terminal.run(*words, "--port", free_port())
    assert (failed, output.count("\n")) == (1, 1)
    assert cause in output
