import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

from wavehold import __version__

ROOT = Path(__file__).parent.parent
WITHOUT_ROS_OR_TORCH = """
import sys
sys.modules.update(torch=None, rclpy=None, wavehold_ros=None, wavehold_interfaces=None)
import wavehold.cli.app
assert "unpacked" in wavehold.__file__
wavehold.cli.app.main()
"""


def test_a_built_wheel_runs_the_demo_without_ros_or_torch(tmp_path):
    source = tmp_path / "source"
    for name in ("src", "config", "launch"):
        shutil.copytree(
            ROOT / name,
            source / name,
            symlinks=True,
            ignore=shutil.ignore_patterns("__pycache__", "*.egg-info"),
        )
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, source)
    build = "from setuptools import build_meta; build_meta.build_wheel('..')"
    subprocess.run([sys.executable, "-c", build], cwd=source, check=True, capture_output=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(tmp_path / "unpacked")
    shutil.rmtree(source)

    environment = os.environ | {"PYTHONPATH": str(tmp_path / "unpacked")}
    command = [sys.executable, "-c", WITHOUT_ROS_OR_TORCH, "demo", "--out", "out"]
    done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert "lstm-mpc" in done.stdout
    assert (tmp_path / "out" / "bag" / "bag.mcap").exists()


def test_every_package_has_the_same_version():
    for path in [*ROOT.glob("src/*/package.xml"), *ROOT.glob("src/*/setup.py")]:
        assert any(
            form.format(__version__) in path.read_text()
            for form in ("<version>{}<", 'version="{}"')
        )
