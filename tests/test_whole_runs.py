"""Graphs that run to their end unattended. They mostly wait, so they run in pairs."""

import json
import time
from pathlib import Path

import numpy as np
import pytest
from rosbags.highlevel import AnyReader

from ros_graph import NAMESPACE, graph
from wavehold.logs.reading import read_log
from wavehold.models.motion import load_model

pytestmark = pytest.mark.ros


def identifying(out, *arguments):
    own = "controller:=identify", "duration:=25", f"namespace:={NAMESPACE}_sitl"
    return graph(out, *own, *arguments, name="sitl")


@pytest.fixture(scope="module")
def pair(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pair")
    with (
        graph(folder / "run 1", "duration:=25", "seed:=11", "lockstep:=true") as held,
        identifying(folder / "shaken", "ardusub:=stand-in") as shaken,
    ):
        held.wait(300)
        shaken.wait(300)
    return {"held": (held, folder / "run 1"), "shaken": (shaken, folder / "shaken")}


@pytest.mark.acados
def test_the_graph_holds_the_vehicle_and_ends_cleanly(pair):
    process, out = pair["held"]
    assert process.returncode == 0, process.output
    assert "Traceback" not in process.output
    summary = json.loads((out / "summary.json").read_text())
    ours, pid = (np.array(summary["scores"][name]["mae"]) for name in ("lstm-mpc", "pid"))
    assert (ours / pid).mean() < 0.6
    assert 0 < summary["latency_ms"]["p50"] < 40  # within a period; lockstep would hide more
    assert set(summary["peak_memory_mb"]) == {
        "plant",
        "estimator",
        "predictor",
        "mpc",
        "supervisor",
        "recorder",
    }
    assert len((out / "run.csv").read_text().splitlines()) == 1 + 25 * 25
    with AnyReader([out / "bag"]) as bag:
        counts = {
            name.removeprefix(f"{NAMESPACE}/"): topic.msgcount for name, topic in bag.topics.items()
        }
        reports = bag.messages(bag.topics[f"{NAMESPACE}/diagnostics"].connections)
        values = {
            pair.value
            for c, _, data in reports
            for pair in bag.deserialize(data, c.msgtype).status[0].values
        }
    assert counts["imu/data"] > 2400
    assert counts.keys() >= {
        "pressure",
        "dvl/twist",
        "odometry",
        "mpc/command",
        "command",
        "status",
        "tf",
    }
    assert "acados" in values


def assert_trains(process, out, cli, tmp_path):
    assert process.returncode == 0, process.output
    found = json.loads(cli("inspect", out / "bag", "--json").stdout)
    assert all(found["excited"].values()), process.output
    assert 15 < found["training"]["seconds"] < 24, process.output
    (tmp_path / "quick.yaml").write_text("updates: 0")
    trained = cli("train", out / "bag", "--out", "m.safetensors", "--settings", "quick.yaml")
    assert trained.returncode == 0, trained.stderr
    assert load_model(tmp_path / "m.safetensors").provenance["source"] == "simulation"


def test_an_identification_run_in_sitl_leaves_a_bag_that_trains(pair, cli, tmp_path):
    assert_trains(*pair["shaken"], cli, tmp_path)


@pytest.mark.parametrize(
    "arguments",
    [
        pytest.param([], marks=pytest.mark.sitl),
        pytest.param(["plant:=gazebo", "ardusub:=stand-in"], marks=pytest.mark.gazebo),
        pytest.param(["plant:=gazebo"], marks=[pytest.mark.sitl, pytest.mark.gazebo]),
    ],
)
def test_the_same_with_the_real_ardusub_or_gazebo(arguments, cli, tmp_path):
    with identifying(tmp_path / "out", *arguments) as process:
        process.wait(200)
    assert_trains(process, tmp_path / "out", cli, tmp_path)


def test_a_replay_over_dds_follows_the_log_and_commands_nothing(tmp_path, observer, cli):
    def replaying(source, log):
        own = f"log:={tmp_path / 'run' / log}", f"namespace:={NAMESPACE}/{source}"
        return graph(tmp_path / source, *own, "controller:=pid", "speed:=2", name="replay")

    assert cli("sim", "--controller", "pid", "--duration", 8, "--out", "run").returncode == 0
    published, node = set(), observer.node
    with replaying("bag", "bag") as of_bag, replaying("csv", "run.csv") as of_csv:
        while None in (of_bag.poll(), of_csv.poll()):
            names = [name for name, _ in node.get_topic_names_and_types() if NAMESPACE in name]
            published |= {name for name in names if node.count_publishers(name)}
            time.sleep(0.1)
    outside = {name.removeprefix(NAMESPACE) for name in published if "/replay/" not in name}
    assert outside <= {"/rosout", "/parameter_events"}
    logged = np.genfromtxt(tmp_path / "run" / "run.csv", delimiter=",", names=True)
    for source, process in (("bag", of_bag), ("csv", of_csv)):
        assert process.returncode == 0, process.output
        assert f"{NAMESPACE}/{source}/replay/pid/command" in published
        assert f"{NAMESPACE}/{source}/replay/command" not in published
        run = np.genfromtxt(tmp_path / source / "run.csv", delimiter=",", names=True)[25:]
        assert run["t"][-1] == pytest.approx(8, abs=0.1)
        # Not the same commands: its steps may fall between the logged ones, and a CSV is the truth.
        # From one step to the next, the logged ones change mostly with the estimate's noise.
        commands = np.array([run["cmd_surge"], run["logged_cmd_surge"]])
        assert np.corrcoef(commands[:, 3:] - commands[:, :-3])[0, 1] > 0.6
        assert np.abs(run["u"] - np.interp(run["t"], logged["t"], logged["u"])).mean() < 0.006
        assert read_log(tmp_path / source / "bag").duration == pytest.approx(8, abs=0.5)


def test_a_bag_that_is_played_twice_gives_two_replays(tmp_path, observer):
    from wavehold_ros.node import message_type

    node, topics = observer.node, ("imu/data", "pressure", "dvl/twist")
    publishers = {topic: node.create_publisher(message_type(topic), topic, 100) for topic in topics}
    with AnyReader([Path(__file__).parents[1] / "bags" / "simulated-basin"]) as bag:
        sensors = [each for each in bag.connections if each.topic[1:] in topics]
        messages = list(bag.messages(sensors, stop=bag.start_time + 4 * 10**9))
    with graph(tmp_path / "out", "controller:=pid", name="replay") as process:
        for publisher in publishers.values():
            observer.wait(publisher.get_subscription_count)
        # The player, the controller and the recorder.
        observer.wait(lambda: node.count_subscribers("replay/odometry") == 3)
        for connection, _, data in messages * 2:
            publishers[connection.topic[1:]].publish(bytes(data))
            time.sleep(4 / len(messages))
    for folder in ("out", "out/pass-2"):
        t = np.genfromtxt(tmp_path / folder / "run.csv", delimiter=",", names=True)["t"]
        assert len(t) > 10, process.output
        assert (np.diff(t) > 0).all()
