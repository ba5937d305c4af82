"""The forecast node as a process of its own, and its topics in a bag."""

import signal
import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose

from forecast_rig import forecast_from, small_model
from ros_graph import NAMESPACE
from wavehold.core.frames import flip_attitude, from_euler
from wavehold.forecast.geodesy import centred, offset_between
from wavehold.forecast.messages import encode_fix
from wavehold.forecast.model import save_forecast
from wavehold.forecast.prediction import predict
from wavehold.forecast.simulated import survey
from wavehold.forecast.track import track_from
from wavehold.logs.bag import BagWriter
from wavehold.logs.reading import read_log
from wavehold.messages.autopilot import encode_attitude
from wavehold.messages.types import decode, encode

WITHOUT_TORCH = (
    "import sys; sys.modules['torch'] = None\n"
    "from wavehold_ros.nodes.forecast import ForecastNode; ForecastNode.main()"
)


@pytest.mark.parametrize("topic", ["fix", "forecast/fix"])
def test_a_bag_gives_its_fixes_and_never_a_forecast_as_a_track(tmp_path, topic):
    bag, forecast = BagWriter(tmp_path / "bag", {}), forecast_from(survey(41, 20))
    for t, status in ((1.0, 0), (2.0, -1), (3.0, 2)):
        fix = decode("fix", encode_fix(t, forecast))
        fix.status.status = status
        bag.write(topic, t, encode(topic, *list(vars(fix).values())[:7]))
        bag.write("attitude", t, encode_attitude(t, (0.1, 0.2, 0.3)))
    bag.close()
    log = read_log(tmp_path / "bag")
    assert log.has("location") == (topic == "fix")
    if topic == "fix":
        assert log.signals["location"].t.tolist() == [1, 3]
        track = track_from(log)
        assert_allclose(track.location, [[forecast.lat[-1], forecast.lon[-1]]])
        assert_allclose(track.depth.values, [forecast.depth[-1:]])
        assert_allclose(track.attitude.values, [[0.1, 0.2, 0.3]])


@pytest.mark.ros
@pytest.mark.waiting
def test_the_node_follows_odometry_then_fixes_and_goes_on_when_they_stop(tmp_path, observer):
    from geometry_msgs.msg import PolygonStamped
    from nav_msgs.msg import Odometry, Path
    from sensor_msgs.msg import NavSatFix

    save_forecast(small_model(), tmp_path / "model")
    for kind, topic in ((NavSatFix, "fix"), (Path, "path"), (PolygonStamped, "area")):
        observer.node.create_subscription(
            kind, f"forecast/{topic}", observer.heard[topic].append, 10
        )
    fixes, poses = (
        observer.node.create_publisher(*each, 50)
        for each in ((NavSatFix, "fix"), (Odometry, "odometry"))
    )
    log = survey(40, 12)
    track = track_from(log)
    local = offset_between((44.0, 9.0), track.fixes.values)

    def send(publisher, message, row):
        message.header.stamp.sec = 1000 + row
        publisher.publish(message)

    def seconds(message):
        return message.header.stamp.sec + message.header.stamp.nanosec * 1e-9

    def follows(frame):
        observer.wait(
            lambda: observer.heard["area"] and observer.heard["area"][-1].header.frame_id == frame
        )
        observer.wait(lambda: seconds(observer.heard["fix"][-1]) > 1011.2)

    parameters = [f"model:={tmp_path / 'model'}", "rate:=10", "origin:=44,9"]
    arguments = [
        "-r",
        f"__ns:={NAMESPACE}",
        *(part for each in parameters for part in ("-p", each)),
    ]
    with subprocess.Popen([sys.executable, "-c", WITHOUT_TORCH, "--ros-args", *arguments]) as node:
        try:
            observer.wait(lambda: fixes.get_subscription_count() and poses.get_subscription_count())
            # Once the node speaks, it has finished its own discovery too.
            observer.more("diagnostics", 1)
            observer.assert_as_declared("forecast")
            for row, (at, angles) in enumerate(zip(local, track.attitude.values, strict=True)):
                pose = (message := Odometry()).pose.pose
                pose.position.x, pose.position.y = at.imag, at.real
                pose.position.z = -track.depth.values[row, 0]
                turn = pose.orientation
                turn.w, turn.x, turn.y, turn.z = flip_attitude(from_euler(*angles))
                send(poses, message, row)
            follows("odom")
            first, *_, later = observer.more("fix", 4)
            expected = predict(small_model(), track, np.array([seconds(later) - 1000]))
            assert_allclose(
                [later.latitude, later.longitude], [*expected.lat, *expected.lon], atol=1e-8, rtol=0
            )
            assert later.altitude == pytest.approx(-expected.depth[0], abs=1e-3)
            assert later.position_covariance[0] > first.position_covariance[0]
            assert later.status.status == -1

            for row in range(12):
                fix = NavSatFix(latitude=44.001, longitude=9 + row * 2e-5, altitude=-5.0)
                fix.status.status = 0
                send(fixes, fix, row)
            send(fixes, NavSatFix(latitude=10.0, longitude=10.0), 12)  # its status is "unknown"
            follows("map")
            area, path = observer.more("area", 3)[-1], observer.heard["path"][-1]
            ring = np.array([(corner.x, corner.y, corner.z) for corner in area.polygon.points])
            lost = offset_between((44.0, 9.0), centred(44.001, 9 + 22e-5))
            east = lost.imag + 1.604 * (seconds(area) - 1011)
            assert_allclose(ring.mean(axis=0)[1:], [lost.real, -5], atol=0.1)
            assert ring[:, 0].min() < east < ring[:, 0].max() < east + 3
            assert path.poses[-1].pose.position.x > east + 30
        finally:
            node.send_signal(signal.SIGINT)
    assert node.returncode == 0
