"""The vehicle and sitl graphs as real processes, with the operator's own commands."""

import json
import os
import signal
import threading
from contextlib import contextmanager

import numpy as np
import pytest

from bench_autopilot import on_the_bench, over_udp
from ros_graph import NAMESPACE, graph, node_ids
from wavehold.ardusub.link import free_port
from wavehold.ardusub.protocol import Endpoint
from wavehold.logs.reading import read_log
from wavehold.messages.types import time_from
from wavehold.sim.sitl.stand_in import StandIn

pytestmark = pytest.mark.ros
SAFE = {"FS_PILOT_TIMEOUT": 0.5}


@pytest.fixture
def say(cli):
    def run(*words):
        done = cli(*words, "--namespace", NAMESPACE)
        assert done.returncode == bool(done.stderr)
        return (done.stdout + done.stderr).strip()

    return run


def checked(observer):
    heard = observer.heard["autopilot"]
    observer.wait(lambda: heard and heard[-1].blocked == "the vehicle is disarmed")
    observer.state("disengaged")
    observer.more("autopilot", 20)  # by now the supervisor has heard it too


def settled(observer):
    """An estimate without a DVL needs 5 s."""
    heard = observer.heard["tf"]

    def stamp(row):
        return time_from(heard[row].transforms[0])

    observer.wait(lambda: heard and stamp(-1) - stamp(0) > 5.5)


def test_an_owner_without_a_dvl_arms_engages_steers_and_stops(tmp_path, observer, say):
    from sensor_msgs.msg import BatteryState

    autopilot, port, volts = StandIn(SAFE), free_port(), []
    observer.node.create_subscription(
        BatteryState, "battery", lambda each: volts.append(each.voltage), 1
    )
    arguments = (f"link:=udpin:127.0.0.1:{port}", "controller:=pid", "timeout:=0.5")
    with over_udp(autopilot, port), graph(tmp_path / "out", *arguments, name="vehicle") as process:
        checked(observer)
        observer.assert_as_declared("ardusub_bridge", unused=("sticks",))
        observer.wait(lambda: observer.node.count_subscribers("link/delay") == 2)  # and recorded
        assert say("engage") == "error: cannot engage: the vehicle is disarmed"
        assert "not engaged" in say("hold", "--depth", 2)
        assert "refused" in say("mode", "auto")
        assert not autopilot.armed
        assert say("arm") == "armed"
        settled(observer)
        assert "free to drift, in surge, sway" in say("engage")
        assert list(observer.state("engaged").axes_held) == [False, False, True, True, True, True]
        assert (
            say("hold", "--depth", 1.5, "--heading", -90)
            == "holding 1.50 m deep, heading 270 degrees"
        )
        observer.wait(lambda: min(autopilot.outputs[4:]) > 1530 and autopilot.outputs[0] < 1470)
        assert "a depth of 500 m is outside" in say("hold", "--depth", 500)
        assert say("stop") == "stopped by the operator"
        observer.wait(lambda: autopilot.outputs == [1500] * 8 and not autopilot.armed, 10)
    assert process.returncode == 0, process.output
    assert process.output.index("Writing its table and report") < process.output.index("Report:")
    assert volts[-1] == pytest.approx(16)
    assert {path.name for path in (tmp_path / "out").iterdir()} >= {"bag", "run.csv", "report.html"}
    log = read_log(tmp_path / "out" / "bag")
    assert log.signals["simulated"].values[-1] == 1  # so it cannot pass for a real vehicle's
    assert not log.signals["aided"].values.any()


@contextmanager
def behind_mavros(rclpy, autopilot):
    """Copies mavros' router from its source. It shares no conversion code with the product."""
    from mavros_msgs.msg import Mavlink
    from rclpy.executors import SingleThreadedExecutor
    from rclpy.qos import QoSProfile, ReliabilityPolicy

    node, qos = (
        rclpy.create_node("router", namespace=NAMESPACE),
        QoSProfile(depth=1000, reliability=ReliabilityPolicy.BEST_EFFORT),
    )
    source, heard, parser = (
        node.create_publisher(Mavlink, "uas1/mavlink_source", qos),
        [],
        Endpoint(0, 0),
    )

    def from_ros(m):
        payload = np.array(m.payload64, "<u8").tobytes()[: m.len]
        head = [m.magic, m.len, m.incompat_flags, m.compat_flags, m.seq, m.sysid, m.compid]
        assert m.framing_status == 1
        heard.append(
            bytes(head) + m.msgid.to_bytes(3, "little") + payload + m.checksum.to_bytes(2, "little")
        )

    def to_ros(data):
        for message in parser.parse(data):
            payload = bytes(message.get_msgbuf()[10:-2])
            words = np.frombuffer(payload.ljust(-(-len(payload) // 8) * 8, b"\xaa"), "<u8").tolist()
            ids = {
                "sysid": message.get_srcSystem(),
                "compid": message.get_srcComponent(),
                "msgid": message.get_msgId(),
            }
            source.publish(
                Mavlink(
                    framing_status=1,
                    magic=253,
                    len=len(payload),
                    seq=message.get_seq(),
                    checksum=message.get_crc(),
                    payload64=words,
                    **ids,
                )
            )

    node.create_subscription(Mavlink, "uas1/mavlink_sink", from_ros, qos)
    (executor := SingleThreadedExecutor()).add_node(node)
    (spinner := threading.Thread(target=executor.spin)).start()
    try:
        with on_the_bench(
            autopilot, lambda: b"".join(heard.pop(0) for _ in range(len(heard))), to_ros
        ):
            yield
    finally:
        executor.shutdown()
        spinner.join()
        node.destroy_node()


def test_the_same_through_mavros_and_an_interrupt_leaves_neutral(tmp_path, observer, say, cli):
    pytest.importorskip("mavros_msgs")
    (settings := tmp_path / "blind.yaml").write_text("identify: {without_position: true}")
    autopilot, link = StandIn(SAFE | {"FS_PILOT_INPUT": 1}), f"mavros:{NAMESPACE}/uas1"
    with behind_mavros(observer.rclpy, autopilot):
        assert cli("doctor", "--link", link).returncode == 0
        with graph(
            tmp_path / "out",
            f"link:={link}",
            "controller:=identify",
            f"settings:={settings}",
            "timeout:=0.5",
            name="vehicle",
        ) as process:
            checked(observer)
            assert say("arm") == "armed"
            settled(observer)
            assert say("engage").startswith("engaged")
            observer.wait(lambda: max(autopilot.outputs) > 1540)
            # With no failsafe left, only the bridge's burst of neutral can stop the thrusters.
            autopilot.parameters |= {"FS_PILOT_INPUT": 0, "FS_GCS_ENABLE": 0}
            os.kill(node_ids(process)["ardusub_bridge"], signal.SIGINT)
            process.wait(60)
        assert (process.returncode, autopilot.outputs, autopilot.armed) == (0, [1500] * 8, True)


def test_the_fault_study_runs_a_case_and_reports_it(tmp_path, cli):
    cli("study", "faults", "--case", "kill-supervisor", "--ardusub", "stand-in", "--out", "study")
    (case,) = json.loads((tmp_path / "study" / "results.json").read_text())["cases"]
    # Whether it was in time depends on the machine, so that is for the study and not for a test.
    assert (case["name"], case["outcome"]) == ("kill-supervisor", "neutral")
    assert case["passed"] == (case["seconds_to_safe"] <= 0.3)
    assert case["load_at_fault"] > 0.95
    assert (tmp_path / "study" / "report.html").exists()


@pytest.mark.parametrize(
    ("words", "named"),
    [
        ("up sim sead:=calm", "did you mean 'sea'"),
        ("study faults --case nothing", "nothing"),
        ("stop --namespace nobody", "is the graph up"),
        ("hold --depth nan", "finite"),
    ],
)
@pytest.mark.waiting
def test_a_wrong_command_starts_nothing(cli, tmp_path, words, named):
    done = cli(*words.split())
    assert (done.returncode, len(done.stderr.splitlines())) == (1, 1)
    assert named in done.stderr
    assert not any(tmp_path.iterdir())
