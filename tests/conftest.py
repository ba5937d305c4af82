import os

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

import subprocess
import sys
from functools import cache
from pathlib import Path

import pytest
from hypothesis import settings as hypothesis_settings

from browser import why_no_browser
from lab import LAB
from rig import Rig
from ros_graph import Observer
from wavehold import WaveholdError, make_controller
from wavehold.cli.ros import why_no_ros
from wavehold.control.settings import load_control
from wavehold.core.settings import changed
from wavehold.models.motion import SHIPPED_MODEL, load_model
from wavehold.sim.gazebo.process import why_no_gazebo

pytest_plugins = ["lanes"]
hypothesis_settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
hypothesis_settings.load_profile("seeded")


@cache
def why_no_acados():
    try:
        make_controller(settings=changed(load_control(), mpc={"solver": "acados"}))
    except WaveholdError as error:
        return str(error)
    return None


def why_no_sitl():
    return None if os.environ.get("ARDUSUB") else "ARDUSUB names no SITL binary"


def pytest_runtest_setup(item):
    needs = {
        "ros": why_no_ros,
        "acados": why_no_acados,
        "browser": why_no_browser,
        "gazebo": why_no_gazebo,
        "sitl": why_no_sitl,
    }
    for name, why_not in needs.items():
        if item.get_closest_marker(name) and (problem := why_not()):
            required = name in os.environ.get("WAVEHOLD_REQUIRE", "").split(",")
            (pytest.fail if required else pytest.skip)(f"needs {name}: {problem}")


@pytest.fixture(scope="session")
def vehicle():
    return LAB


@pytest.fixture(scope="session")
def model():
    return load_model(SHIPPED_MODEL)


@pytest.fixture(scope="session")
def control():
    return load_control()


@pytest.fixture(scope="session")
def measured():
    """Other people's data, which is not part of the project."""
    folder = Path(os.environ.get("WAVEHOLD_DATA", Path(__file__).parents[2] / "shared" / "data"))
    if not folder.is_dir():
        pytest.skip("needs the measured data sets; name their folder in WAVEHOLD_DATA")
    return folder


@pytest.fixture(params=["stand-in", pytest.param("sitl", marks=pytest.mark.sitl)])
def ardusub(request):
    """The same test against our stand-in and against the real thing."""
    return os.environ["ARDUSUB"] if request.param == "sitl" else request.param


@pytest.fixture
def rig():
    made = []
    yield lambda *arguments, **options: made.append(Rig(*arguments, **options)) or made[-1]
    for each in made:
        each.sim.close()


@pytest.fixture
def cli(tmp_path):
    def run(*arguments, **options):
        command = [sys.executable, "-m", "wavehold", *map(str, arguments)]
        return subprocess.run(
            command, cwd=tmp_path, capture_output=True, text=True, timeout=300, **options
        )

    return run


@pytest.fixture
def observer(monkeypatch):
    import rclpy

    monkeypatch.setenv("ROS_AUTOMATIC_DISCOVERY_RANGE", "LOCALHOST")
    rclpy.init(signal_handler_options=rclpy.SignalHandlerOptions.NO)
    watching = Observer(rclpy)
    yield watching
    watching.node.destroy_node()
    rclpy.shutdown()
