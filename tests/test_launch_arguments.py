"""Whatever is typed after `wavehold up` gives a graph that ROS takes, or one line."""

import os
import random

import pytest

from wavehold import WaveholdError

pytestmark = pytest.mark.ros
ROUNDS = int(os.environ.get("WAVEHOLD_FUZZ", 1))
ODD = [
    *("", " ", "0", "-1", "1.5", "1e-9", "1e400", "nan", "inf", "9" * 30, "true", "No", "null"),
    *(
        "x",
        "ä",
        "😀",
        "a b",
        "a/b",
        "/",
        "//a",
        "a/",
        "_a",
        "a__b",
        "1a",
        "~",
        ".",
        "a\n",
        "\udcff",
    ),
    *("'", '"', "\\", "$(x)", "a: b", "[1]", "#", "%s", "{0}", "a:=b", "x" * 300, "x" * 5000),
    *("pid", "none", "identify", "anfis", "sim", "accel", "slalom", "coastal", "stand-in"),
    *("empty.txt", "empty.txt/x", "binary", "folder", "mavros", "udpin:127.0.0.1:0"),
]


@pytest.mark.parametrize(
    ("words", "named"),
    [
        ("sim sea:=nowhere", "nowhere"),
        ("sim seed:=x", "seed"),
        ("sim controller:=stabilize", "controller"),
        ("sim calm", "name:=value"),
        ("sim log:=run.csv", "does not belong"),
        ("vehicle link:=14550", "udpin"),
        ("vehicle ardusub:=x", "ardusub"),
        ("vehicle timeout:=1", "timeout"),
        ("sitl ardusub:=nowhere", "nowhere"),
        ("sitl link:=/dev/ttyACM0", "link"),
        ("boat", "choose from"),
    ],
)
def test_a_wrong_argument_starts_nothing(tmp_path, monkeypatch, words, named):
    from wavehold_ros.up import main

    monkeypatch.chdir(tmp_path)
    assert named in (error := main(*words.split()))
    assert len(error.splitlines()) == 1
    assert not any(tmp_path.iterdir())


def test_any_argument_is_refused_in_a_line_or_reaches_its_node_unchanged(tmp_path, monkeypatch):
    import rclpy

    from wavehold_ros.graphs import GRAPHS, plan_graph
    from wavehold_ros.up import ros_arguments

    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("ROS_AUTOMATIC_DISCOVERY_RANGE", "LOCALHOST")
    (tmp_path / "empty.txt").touch()
    (tmp_path / "folder").mkdir()
    (tmp_path / "binary").write_bytes(bytes(range(256)))
    (context := rclpy.Context()).init(args=[], initialize_logging=False)
    draw, planned = random.Random(0), 0
    for _ in range(100 * ROUNDS):
        name = draw.choice(list(GRAPHS))
        given = {} if name == "cueing" else {"controller": "pid"}
        given |= {draw.choice(list(GRAPHS[name].fields)): draw.choice(ODD)}
        try:
            graph = plan_graph(name, given)
        except WaveholdError as error:
            assert len(str(error).splitlines()) == 1, given
            continue
        planned += 1
        for node, parameters in graph.nodes.items():
            if given.keys() - {"controller"} <= {*parameters, "namespace", "topic", "rate_topic"}:
                made = rclpy.create_node(
                    node,
                    context=context,
                    cli_args=ros_arguments(node, graph),
                    start_parameter_services=False,
                    automatically_declare_parameters_from_overrides=True,
                )
                assert {key: made.get_parameter(key).value for key in parameters} == parameters
                made.destroy_node()
                break
    context.shutdown()
    assert planned > 5
    assert len(list(tmp_path.iterdir())) == 3


@pytest.mark.parametrize(
    ("own", "namespace"), [("", "/fleet"), ("rov1", "/fleet/rov1"), ("/rov1", "/rov1")]
)
def test_a_pushed_namespace_keeps_two_vehicles_apart(own, namespace, tmp_path):
    from wavehold_ros.graphs import given_to, plan_graph

    held = {"ros_namespace": "/fleet", "namespace": own, "camera": "true", "map": "site.yaml"}
    given = given_to("vehicle", held | {"controller": "pid", "out": str(tmp_path)}, [])
    graph = plan_graph("vehicle", given)
    assert set(map(graph.namespace_of, graph.nodes)) == {namespace}
    assert f"{namespace}/command" in graph.guarded
    assert "camera" in given_to("vehicle", held, ["camera"])
