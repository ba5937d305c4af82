"""The reference page and the viewers' layouts name what the nodes declare.

The ROS tests hold the running nodes to the same declarations.
"""

import json
import re
import runpy
import sys
from pathlib import Path

import pytest
from rosbags.interfaces import Nodetype
from ruamel.yaml import YAML

from wavehold.messages.types import BODY_FRAME, SETTINGS_TOPIC, TOPICS, WORLD_FRAME, typestore

ROOT = Path(__file__).parent.parent
PACKAGE = ROOT / "src" / "wavehold_ros"
DISPLAYED = {
    "Odometry": "nav_msgs/msg/Odometry",
    "Pose": "geometry_msgs/msg/PoseStamped",
    "Path": "nav_msgs/msg/Path",
}


@pytest.fixture
def interface(monkeypatch):
    monkeypatch.syspath_prepend(PACKAGE)
    from wavehold_ros import interface

    return interface


@pytest.fixture
def published(interface):
    """By the sim and vehicle graphs."""
    nodes = ("plant", "ardusub_bridge", "estimator", "supervisor")
    return {"diagnostics"}.union(*(interface.NODES[node].writes for node in nodes))


def test_the_page_is_current(capsys, monkeypatch):
    monkeypatch.setattr(sys, "path", sys.path.copy())
    runpy.run_path(ROOT / "tools" / "reference.py")
    page = (ROOT / "docs" / "reference.md").read_text()
    assert capsys.readouterr().out.splitlines() == page.splitlines(), "run 'make reference'"


def test_every_node_and_topic_is_declared(interface):
    files = {path.stem for path in PACKAGE.glob("wavehold_ros/nodes/[a-z]*.py")}
    assert interface.NODES.keys() == files
    assert interface.TOPIC_ROLES.keys() == TOPICS.keys() - {SETTINGS_TOPIC, "replayed_command"}
    nodes = [node for name, node in interface.NODES.items() if name != "recorder"]
    used = {topic for node in nodes for topic in node.reads + node.writes}
    assert used == interface.TOPIC_ROLES.keys()
    assert {name for node in nodes for name in node.serves} == interface.SERVICES.keys()


def test_rviz_shows_topics_of_the_right_type_in_our_frames(published):
    text = (PACKAGE / "layouts" / "hold.rviz").read_text()
    displays = YAML(typ="safe").load(text)["Visualization Manager"]["Displays"]
    shown = {each["Topic"]["Value"]: each["Class"] for each in displays if "Topic" in each}
    assert {"odometry"} <= shown.keys() <= published
    for topic, display in shown.items():
        assert TOPICS[topic] == DISPLAYED[display.removeprefix("rviz_default_plugins/")]
    assert set(re.findall(r" Frame: (\w+)", text)) == {WORLD_FRAME, BODY_FRAME}


def test_foxglove_shows_each_panel_and_fields_that_exist(published):
    text = (PACKAGE / "layouts" / "hold.foxglove.json").read_text()
    layout, paths = json.loads(text), re.findall(r'"/([\w./]+)"', text)
    assert set(re.findall(r"\w+!\w+", str(layout["layout"]))) == layout["configById"].keys()
    assert "odometry.twist.twist.linear.x" in paths
    for topic, *fields in (path.split(".") for path in paths):
        assert topic in published
        node, kind = Nodetype.NAME, TOPICS[topic]
        for field in fields:
            node, kind = dict(typestore().fielddefs[kind][1])[field]
        assert not fields or node == Nodetype.BASE
