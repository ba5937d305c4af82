"""A graph as actions for `ros2 launch`."""

import sys
from itertools import pairwise
from pathlib import Path
from typing import Any

from launch.actions import DeclareLaunchArgument, OpaqueFunction, Shutdown
from launch_ros.actions import Node
from launch_ros.parameter_descriptions import ParameterValue

from launch import LaunchDescription
from wavehold_ros.graphs import GRAPHS, SHUTDOWN_SECONDS, given_to
from wavehold_ros.preparation import make_graph


def _names_to_check(context: Any) -> list[str]:
    """The argument names to check for typos: none if a user's own launch file includes ours."""
    ours = Path(context.locals.current_launch_file_path)
    named = ("wavehold_ros", ours.name) in pairwise(sys.argv) or ours.resolve() in {
        Path(word).resolve() for word in sys.argv if word.endswith(".py")
    }
    return [word.partition(":=")[0] for word in context.argv] if named else []


def _actions(context: Any, name: str) -> list[Any]:
    given = given_to(name, context.launch_configurations, _names_to_check(context))
    graph = make_graph(name, given)
    return [
        Node(
            package="wavehold_ros",
            executable=node,
            namespace=graph.namespace_of(node),
            parameters=[{k: ParameterValue(v, value_type=type(v)) for k, v in values.items()}],
            remappings=list(graph.remaps.get(node, {}).items()),
            additional_env=graph.environment,
            output="screen",
            sigterm_timeout=str(SHUTDOWN_SECONDS),
            on_exit=Shutdown(reason=f"{node} ended") if node in graph.vital else None,
        )
        for node, values in graph.nodes.items()
    ]


def describe(name: str) -> Any:
    declared = [
        DeclareLaunchArgument(key, default_value=str(field.default), description=field.description)
        for key, field in GRAPHS[name].fields.items()
    ]
    return LaunchDescription([*declared, OpaqueFunction(function=_actions, args=[name])])
