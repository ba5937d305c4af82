"""A graph as actions for `ros2 launch`."""

from typing import Any

from launch.actions import DeclareLaunchArgument, OpaqueFunction, Shutdown
from launch_ros.actions import Node
from launch_ros.parameter_descriptions import ParameterValue

from launch import LaunchDescription
from wavehold_ros.graphs import SHUTDOWN_SECONDS, arguments_of, make_graph


def _actions(context: Any, name: str) -> list[Any]:
    given = {key: context.launch_configurations[key] for key in arguments_of(name).model_fields}
    graph = make_graph(name, given)
    return [
        Node(
            package="wavehold_ros",
            executable=node,
            namespace=graph.namespace_of(node) or None,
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
            on_exit=None if node in graph.expendable else Shutdown(reason=f"{node} ended"),
        )
        for node, parameters in graph.nodes.items()
    ]


def describe(name: str) -> Any:
    declared = [
        DeclareLaunchArgument(key, default_value=str(field.default), description=field.description)
        for key, field in arguments_of(name).model_fields.items()
    ]
    return LaunchDescription([*declared, OpaqueFunction(function=_actions, args=[name])])
