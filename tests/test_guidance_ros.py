"""Orders, sticks and DVLs through real nodes, with messages made by rclpy alone."""

import json
import math
import subprocess
import sys
import time

import pytest

from bench_autopilot import over_udp
from ros_graph import NAMESPACE, graph
from wavehold.ardusub.joystick import Function
from wavehold.ardusub.link import free_port
from wavehold.logs.reading import read_log
from wavehold.sim.sitl.stand_in import StandIn
from wavehold.sim.sitl.station import CENTRED

pytestmark = pytest.mark.ros


def operate(*words):
    command = [sys.executable, "-Pm", "wavehold_ros.operate", NAMESPACE, *words]
    done = subprocess.run(command, capture_output=True, text=True, timeout=60)
    assert done.returncode == bool(done.stderr)
    return (done.stdout + done.stderr).strip()


def listen(observer, kind, topic):
    observer.node.create_subscription(kind, topic, observer.heard[topic].append, 10)
    return observer.heard[topic]


@pytest.mark.waiting
def test_a_stop_that_only_looks_for_a_graph_is_silent_without_one():
    assert operate("stop", "[true]") == ""


def test_a_route_is_followed_paused_and_resumed(tmp_path, observer):
    from geometry_msgs.msg import PoseStamped
    from nav_msgs.msg import Path
    from std_srvs.srv import Trigger
    from trajectory_msgs.msg import MultiDOFJointTrajectory
    from wavehold_interfaces.srv import SetMode

    previews = listen(observer, MultiDOFJointTrajectory, "preview")
    paths, routes = listen(observer, Path, "path"), observer.node.create_publisher(Path, "route", 1)
    with graph(tmp_path / "out", "controller:=pid", "sea:=coastal", "engage:=false") as process:
        observer.more("tf", 25)
        assert operate("order", "move", '{"right": 1}') == "error: the hold is not engaged"
        assert observer.call(Trigger, "engage").success
        start = observer.state("engaged").pose
        refusal = observer.call(SetMode, "order", mode='move {"foward": 1}')
        assert not refusal.success and "did you mean 'forward'" in refusal.message

        # East and then up, with its nose to the north at the end.
        route = Path(poses=[PoseStamped(), PoseStamped()])
        for pose, up in zip(route.poses, (0.0, 0.3), strict=True):
            place, facing = pose.pose.position, pose.pose.orientation
            place.x, place.y, place.z = start.position.x + 0.8, start.position.y, start.position.z
            place.z, facing.z, facing.w = place.z + up, up, up
        observer.wait(routes.get_subscription_count)
        routes.publish(route)
        observer.wait(lambda: len(previews) > 50, 20)
        assert observer.call(Trigger, "pause").success
        status = json.loads(operate("status"))
        assert (status["state"], len(status["axes_held"])) == ("engaged", 6)
        assert (status["task"]["kind"], status["task"]["paused"]) == ("route", True)
        observer.wait(lambda: paths and paths[-1].poses, 20)
        assert paths[-1].poses[-1].pose.position == route.poses[-1].pose.position
        assert observer.call(Trigger, "resume").message.startswith("on the route")
        observer.wait(lambda: not paths[-1].poses, 60)
        held = observer.heard["status"][-1].pose
        assert held.position.z == pytest.approx(start.position.z + 0.3)
        assert abs(held.orientation.z) == pytest.approx(math.sqrt(0.5))
        truth = observer.more("ground_truth", 1)[-1].pose.pose.position
        assert (truth.x, truth.z) == pytest.approx((held.position.x, held.position.z), abs=0.2)
        climbs = [each.points[-1].velocities[0].linear.z for each in previews]
        assert min(climbs) > -0.05 and max(climbs) > 0.1

        names = {name for name, _ in observer.node.get_topic_names_and_types()}
        assert not names & {f"{NAMESPACE}/{each}" for each in ("fix", "platform/pose", "battery")}
    assert process.returncode == 0 and "Running the baselines" in process.output


def test_a_pilot_with_six_thrusters_and_a_ros_dvl_presses_the_button_and_steers(tmp_path, observer):
    from geometry_msgs.msg import TwistWithCovarianceStamped
    from nav_msgs.msg import Odometry
    from sensor_msgs.msg import Joy, Range
    from wavehold_interfaces.srv import SetMode

    parameters = {"FS_PILOT_TIMEOUT": 0.5, "FRAME_CONFIG": 1, "BTN0_FUNCTION": Function.HOLD}
    autopilot, port, told = StandIn(parameters), free_port(), []
    on_message = autopilot._on_message
    autopilot._on_message = lambda each: (told.append(getattr(each, "text", "")), on_message(each))
    twists = listen(observer, TwistWithCovarianceStamped, "dvl/twist")
    sticks, heard = listen(observer, Joy, "sticks"), observer.heard["autopilot"]
    driver, report = (
        observer.node.create_publisher(Odometry, "waterlinked_dvl_driver/odom", 1),
        Odometry(),
    )

    ranges = observer.node.create_publisher(Range, "dvl/altitude", 1)

    def measure():
        report.twist.twist.linear.y = 0.002 + 0.001 * math.sin(time.monotonic())
        driver.publish(report)
        ranges.publish(Range(range=3.0, max_range=50.0))

    observer.node.create_timer(0.1, measure)
    arguments = f"link:=udpin:127.0.0.1:{port}", "controller:=pid", "timeout:=0.5", "sticks:=true"
    (own := tmp_path / "my-rov.yaml").write_text("dvl: {delay: 0.12}")  # it names no frame
    arguments += (f"vehicle:={own}",)
    with over_udp(autopilot, port) as station, graph(tmp_path / "out", *arguments, name="vehicle"):
        station.sticks = CENTRED
        observer.wait(lambda: heard and heard[-1].blocked == "the vehicle is disarmed")
        observer.state("disengaged")
        observer.more("autopilot", 20)
        assert twists[-1].twist.twist.linear.y < 0  # the driver's y points right
        station.press()
        observer.wait(lambda: "cannot engage: the vehicle is disarmed" in "".join(told), 30)
        assert operate("arm") == "armed"
        observer.more("autopilot", 5)
        station.press()
        assert list(observer.state("engaged").axes_held) == [True, True, True, True, False, True]
        station.sticks = (0, 500, 500, 0)
        observer.wait(lambda: observer.heard["status"][-1].velocity.linear.y < -0.05, 10)
        assert sticks[-1].axes[1] < 0 and observer.heard["status"][-1].state == "engaged"
        station.sticks = CENTRED
        observer.more("autopilot", 5)
        answer = observer.call(SetMode, "order", mode='hold {"altitude": 2}')
        assert answer.message.startswith("holding 2.00 m above the bottom")
        station.press()
        assert observer.state("disengaged").reason.startswith("stopped by the operator")
    settings = read_log(tmp_path / "out" / "bag").settings
    assert settings["vehicle"]["thrusters"]["frame"]["frame_config"] == 1
    assert (settings["vehicle"]["dvl"]["delay"], settings["vehicle"]["body"]["mass"]) == (0.12, 10)
