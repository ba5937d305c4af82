from pathlib import Path

from setuptools import find_packages, setup

NODES = [path.stem for path in sorted(Path("wavehold_ros/nodes").glob("[a-z]*.py"))]
# nodes/neuro_sliding.py holds NeuroSlidingNode, and so on.
SCRIPTS = [f"{n} = wavehold_ros.nodes.{n}:{n.title().replace('_', '')}Node.main" for n in NODES]

setup(
    name="wavehold_ros",
    version="0.5.0",
    packages=find_packages(include=["wavehold_ros*"]),
    package_data={"wavehold_ros": ["*.xml"]},
    data_files=[
        ("share/ament_index/resource_index/packages", ["resource/wavehold_ros"]),
        ("share/wavehold_ros", ["package.xml"]),
        ("share/wavehold_ros/launch", [str(path) for path in Path("launch").glob("*.launch.py")]),
        ("share/wavehold_ros/layouts", [str(path) for path in Path("layouts").iterdir()]),
    ],
    entry_points={"console_scripts": SCRIPTS},
)
