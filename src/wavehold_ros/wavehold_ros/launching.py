"""A graph as actions for `ros2 launch`."""

import sys
from pathlib import Path
from typing import Any

from launch.actions import DeclareLaunchArgument, OpaqueFunction, Shutdown
from launch_ros.actions import Node
from launch_ros.parameter_descriptions import ParameterValue

from launch import LaunchDescription
from wavehold_ros.graphs import GRAPHS, SHUTDOWN_SECONDS, make_graph


def _given(context: Any, name: str) -> dict[str, str]:
    """Under a launch file of the user's own, names that we do not know may be that file's."""
    known = set(GRAPHS[name].kind.model_fields)
    if any(Path(word).name == f"{name}.launch.py" for word in sys.argv):
        known |= {word.partition(":=")[0] for word in context.argv}
    return {key: value for key, value in context.launch_configurations.items() if key in known}


def _actions(context: Any, name: str) -> list[Any]:
    graph = make_graph(name, _given(context, name))
    return [
        Node(
            package="wavehold_ros",
            executable=node,
            namespace=graph.namespace_of(node),
            parameters=[
                {
                    key: ParameterValue(value, value_type=type(value))
                    for key, value in parameters.items()
                }
            ],
            remappings=list(graph.remaps.get(node, {}).items()),
            additional_env=graph.environment,
            output="screen",
            sigterm_timeout=str(SHUTDOWN_SECONDS),
            on_exit=Shutdown(reason=f"{node} ended") if node in graph.vital else None,
        )
        for node, parameters in graph.nodes.items()
    ]


def describe(name: str) -> Any:
    declared = [
        DeclareLaunchArgument(key, default_value=str(field.default), description=field.description)
        for key, field in GRAPHS[name].fields.items()
    ]
    return LaunchDescription([*declared, OpaqueFunction(function=_actions, args=[name])])
