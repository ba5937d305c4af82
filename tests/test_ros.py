"""Real nodes as separate processes over DDS, on this host only."""

import json
import os
import resource
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from own_network import own_network
from ros_graph import NAMESPACE, axes, graph, node_ids, running
from wavehold.logs.reading import read_log

pytestmark = pytest.mark.ros
NODES = {"plant", "estimator", "predictor", "mpc", "supervisor", "recorder"}


def test_an_operator_engages_steers_asks_and_stops(tmp_path, observer, model):
    from geometry_msgs.msg import Twist, TwistStamped
    from std_srvs.srv import Trigger
    from wavehold_interfaces.msg import AxisCommand
    from wavehold_interfaces.srv import Predict

    from wavehold_ros.interface import REQUESTS

    with graph(tmp_path / "out", "engage:=false", "sea:=coastal", "lockstep:=true") as process:
        transform = observer.more("tf", 50)[-1].transforms[0]
        assert (transform.header.frame_id, transform.child_frame_id) == ("odom", "base_link")
        assert transform.transform.translation.z == pytest.approx(-2.5, abs=0.6)
        assert observer.state("disengaged").reason == "not engaged yet"
        assert not observer.heard["command"]
        assert observer.call(Trigger, "engage").success
        assert all(observer.state("engaged").axes_held)

        publisher, left = observer.node.create_publisher(TwistStamped, "cmd_vel", 1), TwistStamped()
        left.twist.linear.y = 0.15
        speeds = []
        observer.more("ground_truth", 75)  # while it shakes the vehicle to measure it
        # At every step, since on a slow machine a few of them outlast cmd_vel's timeout.
        for _ in range(150):
            publisher.publish(left)
            speeds.append(observer.more("ground_truth", 1)[-1].twist.twist.linear.y)
        assert np.mean(speeds[-50:]) == pytest.approx(0.15, abs=0.03)
        observer.wait(lambda: not observer.heard["status"][-1].velocity.linear.y)

        refused = observer.call(Predict, "predict")
        assert (refused.success, refused.window, refused.period) == (
            False,
            model.window,
            model.period,
        )
        answer = observer.call(
            Predict,
            "predict",
            past_velocities=[Twist()] * model.window,
            past_commands=[AxisCommand()] * (model.window - 1),
            planned_commands=[AxisCommand(heave=0.3)] * 8,
        )
        assert answer.success
        assert answer.velocities[-1].linear.z > 0.05

        assert observer.call(Trigger, "stop").success
        assert not np.any([axes(command) for command in observer.more("command", 20)[-5:]])
        assert {each.status[0].name for each in observer.heard["diagnostics"]} == {
            f"{NAMESPACE}/{n}" for n in NODES
        }
        for node, unused in {
            "plant": ("odometry", "cmd_vel", "mpc/command", "autopilot"),
            "estimator": (),
            "mpc": ("model/weights", "link/delay"),
            "supervisor": {*REQUESTS, "sticks", "autopilot"} - {"mpc/command"},
            "predictor": ("status", "odometry", "command", "model/weights"),
        }.items():
            observer.assert_as_declared(node, unused)
        assert not observer.node.count_subscribers("fix")  # not even the recorder
        ids = node_ids(process)
    assert process.returncode == 0
    assert not any(Path(f"/proc/{each}").exists() for each in ids.values())
    assert {path.name for path in (tmp_path / "out").iterdir()} >= {"bag", "report.html", "run.csv"}


def test_a_hold_outlasts_a_second_graph_and_a_full_disk_and_then_steps_down(
    tmp_path, observer, cli
):
    with graph(tmp_path / "out", "controller:=pid") as process:
        observer.state("engaged")
        second = cli("up", "sim", f"namespace:={NAMESPACE}", "out:=second")
        assert second.stderr.startswith("error: another graph publishes")
        assert len(second.stderr.splitlines()) == 1
        assert not (tmp_path / "second").exists()
        observer.assert_as_declared("pid", ("link/delay",))

        observer.more("command", 40)
        size = (tmp_path / "out" / "bag" / "bag.mcap").stat().st_size + 100_000
        resource.prlimit(node_ids(process)["recorder"], resource.RLIMIT_FSIZE, (size, size))
        reports = observer.heard["diagnostics"]
        observer.wait(lambda: any("recording stopped" in one.status[0].message for one in reports))
        assert np.any([axes(command) for command in observer.more("command", 50)[-10:]])
        assert observer.heard["status"][-1].state == "engaged"

        controller = node_ids(process)["pid"]
        os.kill(controller, signal.SIGSTOP)
        assert "the controller's command is stale" in observer.state("fallback").reason
        os.kill(controller, signal.SIGCONT)
        observer.wait(lambda: observer.heard["controller/fault"])  # its sign of life
        assert observer.heard["controller/fault"][0].key == "FALLBACK"
        assert np.any([axes(command) for command in observer.more("command", 25)[-10:]])
        os.kill(estimator := node_ids(process)["estimator"], signal.SIGSTOP)
        assert observer.state("disengaged").reason == "the estimate is stale"
        os.kill(estimator, signal.SIGCONT)
        assert not np.any([axes(command) for command in observer.more("command", 75)[-60:]])
    assert "Traceback" not in process.output
    assert len(read_log(tmp_path / "out" / "bag").signals["imu"].t) > 100


def test_a_controllers_fault_puts_the_supervisor_into_fallback(tmp_path, observer):
    from diagnostic_msgs.msg import KeyValue

    from wavehold.core.events import Code
    from wavehold.messages.types import FAULT_TOPIC

    with graph(tmp_path / "out", "sea:=calm", "lockstep:=true", "timeout:=2"):
        observer.state("engaged")
        publisher = observer.node.create_publisher(KeyValue, FAULT_TOPIC, 1)

        def fell_back():
            publisher.publish(KeyValue(key=Code.SOLVER_FAILED.name, value="sent by the test"))
            return observer.heard["status"][-1].state == "fallback"

        observer.wait(fell_back)
        assert "the solver gave no plan: sent by the test" in observer.heard["status"][-1].reason


@pytest.mark.waiting
def test_the_predictor_refuses_a_model_of_another_kind():
    from wavehold.models.paper import SHIPPED_PAPER_MODEL

    command = [sys.executable, "-m", "wavehold_ros.nodes.predictor", "--ros-args"]
    command += ["-p", f"model:={SHIPPED_PAPER_MODEL}"]
    done = subprocess.run(command, capture_output=True, text=True, timeout=60)
    assert done.returncode == 1
    assert done.stderr.startswith("error: predictor: ")
    assert SHIPPED_PAPER_MODEL.name in done.stderr


@pytest.mark.parametrize(("peers", "address"), [("", "127.0.0.1"), ("127.0.0.2", "0.0.0.0")])
def test_a_node_shares_no_memory_and_listens_on_this_host_only_unless_it_has_peers(peers, address):
    probe = (
        "import psutil; from wavehold_ros.nodes.predictor import PredictorNode as N\n"
        "def health(self):\n"
        "    self.finished, us = True, psutil.Process()\n"
        "    print(*{each.laddr.ip for each in us.net_connections()})\n"
        "    print(any('/dev/shm/fast' in each.path for each in us.memory_maps()))\n"
        "    return 0, '', {}\n"
        "N.health = health; N.main()"
    )
    environment = os.environ | {
        "ROS_AUTOMATIC_DISCOVERY_RANGE": "SUBNET",
        "ROS_STATIC_PEERS": peers,
    }
    if (prefix := own_network() if peers else []) is None:
        pytest.skip("needs a network namespace, since it listens on every interface")
    command = [*prefix, sys.executable, "-c", probe]
    done = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=60)
    *addresses, shares_memory = done.stdout.split()
    assert shares_memory == "False"
    assert address in addresses
    # With peers it may also send from each interface.
    assert peers or addresses == [address]


def test_the_launch_file_the_layouts_and_the_nodes_are_installed():
    from ament_index_python import get_package_prefix

    prefix = Path(get_package_prefix("wavehold_ros"))
    assert (prefix / "share" / "wavehold_ros" / "launch" / "sim.launch.py").is_file()
    assert (prefix / "share" / "wavehold_ros" / "layouts" / "hold.rviz").is_file()
    assert {path.name for path in (prefix / "lib" / "wavehold_ros").iterdir()} >= NODES


def test_a_killed_recorder_loses_under_a_second_and_a_killed_launcher_leaves_nothing_running(
    tmp_path, observer
):
    """On the surrogate, with the paper's noise in place of the estimator."""
    given = "plant:=surrogate", "sensing:=direct", "controller:=pid"
    with graph(out := tmp_path / "out", *given) as process:
        observer.state("engaged")
        last, ids = observer.more("command", 60)[-1].header.stamp, node_ids(process)
        os.kill(ids["recorder"], signal.SIGKILL)
        assert np.any([axes(command) for command in observer.more("command", 40)[-10:]])
        process.stdout.close()  # as when the launcher held the nodes' output
        process.kill()
        observer.state("disengaged")
        observer.wait(lambda: not running(ids.values()))
    assert not any(axes(observer.heard["command"][-1]))
    assert "pid" in json.loads((out / "summary.json").read_text())["scores"]
    log = read_log(out / "bag")
    assert last.sec + last.nanosec / 1e9 - log.signals["command"].t[-1] < 1
    assert len(log.signals["imu"].gaps) == 0
    assert log.counts[f"{NAMESPACE}/odometry"] > 40
    assert log.settings["controller"] == "pid"
    assert any("cut short or not closed" in warning for warning in log.warnings)


@pytest.mark.waiting
def test_a_node_whose_launcher_died_while_it_loaded_does_not_start():
    with subprocess.Popen(["true"]) as launcher:
        environment = os.environ | {"WAVEHOLD_LAUNCHER": str(launcher.pid)}
    command = [sys.executable, "-m", "wavehold_ros.nodes.supervisor"]
    assert subprocess.run(command, env=environment, timeout=60).returncode == 0


def test_the_predictor_learns_and_the_mpc_takes_its_weights(observer, monkeypatch):
    """Fed from a finished run, so that a busy machine cannot change what is learned."""
    from wavehold import Reference, State, make_controller
    from wavehold.core.state import Status
    from wavehold.messages.control import encode_command, encode_status
    from wavehold.messages.odometry import encode_odometry
    from wavehold.messages.types import decode
    from wavehold.sim.loop import simulate
    from wavehold.studies.adaptation import CHANGES, scenario_after
    from wavehold_ros.node import Node
    from wavehold_ros.nodes.mpc import MpcNode
    from wavehold_ros.nodes.predictor import PredictorNode

    monkeypatch.setattr(
        Node, "_declare", lambda self, kind: kind(controller="lstm-mpc-fixed", learn=True)
    )
    monkeypatch.setattr("wavehold_ros.nodes.predictor.give_way", lambda _: None)
    run = simulate(scenario_after(CHANGES[2], 11, 20), make_controller("lstm-mpc-fixed"))
    predictor, mpc = PredictorNode(), MpcNode()
    predictor._on_status(
        decode("status", encode_status(0.0, "", Status("engaged", "", 1, Reference())))
    )
    for t, row, command in zip(run.t[50:], run.estimate[50:], run.command[50:], strict=True):
        predictor._on_command(encode_command(t, command))
        predictor._on_odometry(encode_odometry(State(t, row[:3], row[3:7], row[7:])))
    learned = predictor._model.linear.reshape(6, -1)
    assert np.abs(learned - mpc._controller.model.linear.reshape(6, -1)).max() > 1e-3

    def taken():
        observer.rclpy.spin_once(mpc.ros, timeout_sec=0.01)
        return np.allclose(mpc._controller._predictor._network.linear, learned, atol=1e-5)

    observer.wait(taken, 30)
    for node in (predictor, mpc):
        node.ros.destroy_node()


def test_every_node_takes_what_a_run_learned_as_its_model(tmp_path, observer):
    from dataclasses import replace

    from wavehold import make_controller
    from wavehold.control.self_tuning.model import save_self_tuning

    controller, learned = make_controller(), tmp_path / "learned.safetensors"
    save_self_tuning(replace(controller.model, fit=controller.tuner.identifier.fit), learned)
    given = f"model:={learned}", "sea:=calm", "lockstep:=true", "learn:=true", "timeout:=2"
    with graph(tmp_path / "out", *given) as process:
        observer.state("engaged")
        reports, names = observer.heard["diagnostics"], {f"{NAMESPACE}/{node}" for node in NODES}
        observer.wait(lambda: {each.status[0].name for each in reports} == names)
    assert process.returncode == 0, process.output


def test_the_status_names_a_sensor_that_the_estimator_drops(tmp_path, observer):
    from geometry_msgs.msg import TwistWithCovarianceStamped

    (vehicle := tmp_path / "vehicle.yaml").write_text("dvl: {loss: 1}")
    publisher = observer.node.create_publisher(TwistWithCovarianceStamped, "dvl/twist", 10)
    unlocked = TwistWithCovarianceStamped()
    unlocked.twist.covariance[0] = 7.0

    def named():
        publisher.publish(unlocked)
        return "the DVL is dropped: it has no bottom lock" in observer.heard["status"][-1].reason

    with graph(tmp_path / "run", f"vehicle:={vehicle}", "controller:=pid", "engage:=false"):
        observer.state("disengaged")
        observer.wait(named)
        assert observer.heard["status"][-1].state == "disengaged"
