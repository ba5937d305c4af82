"""The operator's commands to a running graph: python -m wavehold_ros.operate NAMESPACE VERB ..."""

import json
import math
import os
import sys
import time
from collections.abc import Callable, Iterator
from typing import Any

import rclpy
from std_srvs.srv import Trigger
from wavehold_interfaces.srv import SetMode

from wavehold.errors import WaveholdError
from wavehold.frames import from_euler, to_euler, turn_between
from wavehold.logs.messages import decode, encode_setpoint, reference_from, state_from
from wavehold.state import Reference
from wavehold_ros.arguments import DISCOVERY_VARIABLE
from wavehold_ros.discovery import LISTENING_TIME, limit_discovery
from wavehold_ros.node import message_type, qos

PATIENCE, REFUSAL_TIME = 5.0, 1.5


def _wait(node: Any, done: Callable[[], Any], problem: str, seconds: float = PATIENCE) -> None:
    deadline = time.monotonic() + seconds
    while not done():
        if time.monotonic() > deadline:
            raise WaveholdError(problem)
        rclpy.spin_once(node, timeout_sec=0.01)


def _absent(node: Any, name: str) -> str:
    return f"nothing offers '{name}' in {node.get_namespace()}; is the graph up, in that namespace?"


def _call(node: Any, name: str, mode: str | None = None) -> str:
    kind, request = (
        (SetMode, SetMode.Request(mode=mode)) if mode is not None else (Trigger, Trigger.Request())
    )
    client = node.create_client(kind, name)
    _wait(node, client.service_is_ready, _absent(node, name))
    call = client.call_async(request)
    _wait(node, call.done, f"'{name}' did not answer")
    if not call.result().success:
        raise WaveholdError(call.result().message)
    return str(call.result().message)


def _offered(node: Any, verb: str) -> Iterator[str]:
    """The vehicle's service and the motion platform's, each as soon as it is found."""
    clients = {name: node.create_client(Trigger, name) for name in (verb, f"platform/{verb}")}

    def found() -> list[str]:
        return [name for name, client in clients.items() if client.service_is_ready()]

    _wait(node, found, _absent(node, verb))
    deadline = time.monotonic() + LISTENING_TIME
    while clients and (found() or time.monotonic() < deadline):
        for name in found():
            del clients[name]
            yield name
        rclpy.spin_once(node, timeout_sec=0.01)


def _stop(node: Any) -> str:
    """Stops all that it finds, even if one of them fails to answer."""
    answers, failure = [], None
    for name in _offered(node, "stop"):
        try:
            answers.append(_call(node, name))
        except WaveholdError as error:
            failure = error
    if failure:
        raise failure
    return "\n".join(answers)


def _hold(node: Any, depth: float | None, heading: float | None) -> str:
    heard: dict[str, Any] = {}
    for topic in ("status", "odometry"):

        def keep(data: bytes, topic: str = topic) -> None:
            heard[topic] = decode(topic, data)

        node.create_subscription(message_type(topic), topic, keep, qos(topic, True, 1), raw=True)
    publisher = node.create_publisher(message_type("setpoint"), "setpoint", 1)
    _wait(node, lambda: "status" in heard, _absent(node, "status"))
    if heard["status"].state == "disengaged":
        raise WaveholdError(f"the hold is not engaged ({heard['status'].reason})")
    _wait(node, lambda: "odometry" in heard, "there is no estimate")
    # What is not given stays as it is held. With nothing given, it holds where it is now.
    stay = heard["status"].holds_pose and (depth, heading) != (None, None)
    base: Any = reference_from(heard["status"].pose) if stay else state_from(heard["odometry"])
    position, yaw = (
        base.position,
        to_euler(base.attitude)[2] if heading is None else math.radians(heading),
    )
    position[2] = position[2] if depth is None else depth
    wanted = Reference(None, position, from_euler(0.0, 0.0, yaw))
    assert wanted.attitude is not None
    message = encode_setpoint(time.time(), position, wanted.attitude)

    def taken() -> bool:
        publisher.publish(message)
        held: Any = reference_from(heard["status"].pose)
        return (
            math.dist(held.position, position)
            + math.hypot(*turn_between(held.attitude, wanted.attitude))
            < 1e-6
        )

    _wait(node, taken, "the supervisor refused that hold point; its log says why", REFUSAL_TIME)
    return f"holding {position[2]:.2f} m deep, heading {round(math.degrees(yaw)) % 360} degrees"


def main(namespace: str, verb: str, values: str) -> int | str:
    limit_discovery(os.environ.get(DISCOVERY_VARIABLE))
    rclpy.init(args=[])
    try:
        node = rclpy.create_node(
            f"_operator_{os.getpid()}", namespace=namespace, start_parameter_services=False
        )
        arguments = json.loads(values)
        own: dict[str, Callable[..., str]] = {"hold": _hold, "stop": _stop}
        print(own[verb](node, *arguments) if verb in own else _call(node, verb, *arguments))
    except (WaveholdError, rclpy.exceptions.InvalidNamespaceException) as error:
        return f"error: {str(error).splitlines()[0]}"
    finally:
        rclpy.try_shutdown()
    return 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
