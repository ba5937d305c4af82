"""The cueing graph, driven and watched by an ordinary rclpy node."""

import json

import numpy as np
import pytest

from ros_graph import NAMESPACE, graph
from wavehold import WaveholdError

pytestmark = pytest.mark.ros


def test_the_platform_waits_for_its_operator_follows_an_imu_and_stops(observer, tmp_path, cli):
    from geometry_msgs.msg import PoseStamped
    from rclpy.qos import DurabilityPolicy, QoSProfile
    from sensor_msgs.msg import Imu
    from std_msgs.msg import String
    from std_srvs.srv import Trigger

    node, poses, states = observer.node, observer.heard["pose"], observer.heard["state"]
    latched = QoSProfile(depth=10, durability=DurabilityPolicy.TRANSIENT_LOCAL)
    node.create_subscription(PoseStamped, "platform/pose", poses.append, 1000)
    node.create_subscription(String, "platform/state", states.append, latched)
    imu, measured = Imu(), PoseStamped()
    imu.linear_acceleration.y, imu.linear_acceleration.z = 2.0, 9.80665  # a left turn
    measured.pose.position.z = -0.004
    for topic, message in (("car/imu", imu), ("platform/measured", measured)):
        publisher = node.create_publisher(type(message), topic, 10)
        node.create_timer(0.02, lambda publisher=publisher, sent=message: publisher.publish(sent))
    # Generous, so that a busy test machine is not taken for a silent source.
    (settings := tmp_path / "patient.yaml").write_text("safety: {silence: 2, resume_after: 0}")

    out = tmp_path / "run"
    with graph(out, "topic:=car/imu", f"settings:={settings}", name="cueing") as process:
        observer.wait(lambda: states)
        assert (states[0].data, poses) == ("idle: not enabled", [])
        observer.wait(lambda: observer.call(Trigger, "platform/engage").success)  # once measured
        observer.wait(lambda: poses and poses[-1].pose.orientation.x > 0.01)
        observer.assert_as_declared("mca", ("accel", "twist"), {"car/imu": "imu/data"})
        assert poses[0].pose.position.z == -0.004
        assert max(pose.pose.position.y for pose in poses) > 0.02

        assert "emergency stop" in cli("stop", "--namespace", NAMESPACE).stdout
        observer.wait(lambda: states[-1].data == "stopped: emergency stop")
        assert "reset it first" in observer.call(Trigger, "platform/engage").message
        observer.wait(lambda: len(poses) > 2 and poses[-1].pose == poses[-2].pose)
    assert process.returncode == 0, process.output
    summary = json.loads((out / "summary.json").read_text())
    assert summary["scores"]["fixed"]["limit_share"] <= 1
    stamps = [pose.header.stamp.sec + 1e-9 * pose.header.stamp.nanosec for pose in poses]
    assert np.diff(stamps).min() == pytest.approx(0.01, abs=1e-5)
    assert (out / "bag" / "metadata.yaml").is_file()


def test_a_simulated_vehicle_gets_a_namespace_of_its_own(tmp_path):
    from wavehold_ros.graphs import plan_graph

    given = {"source": "sim", "controller": "pid", "out": str(tmp_path)}
    made = plan_graph("cueing", given)
    assert made.nodes["mca"]["engage"] is False
    assert (made.namespace_of("mca"), made.namespace_of("supervisor")) == ("/", "/vehicle")
    assert made.remaps["mca"]["imu/data"] == "vehicle/imu/data"


@pytest.mark.parametrize(
    ("arguments", "problem"),
    [
        ({"preview": "2"}, "preview:= does not go with source:=imu"),
        ({"trace": "slalom", "source": "sim"}, "source:= does not go with trace:="),
        ({"trace": "slalom", "method": "washout", "preview": "2"}, "cannot use a preview"),
        ({"trace": "absent.csv"}, "neither a log nor"),
    ],
)
def test_a_mistaken_graph_is_refused_and_leaves_nothing(tmp_path, arguments, problem):
    from wavehold_ros.preparation import make_graph

    with pytest.raises(WaveholdError, match=problem):
        make_graph("cueing", arguments | {"out": str(tmp_path / "run")})
    assert not any(tmp_path.iterdir())
