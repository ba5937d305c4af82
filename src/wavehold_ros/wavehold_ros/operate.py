"""The operator's commands to a running graph: python -m wavehold_ros.operate NAMESPACE VERB ..."""

import json
import os
import sys
import time
from collections.abc import Callable, Iterator
from typing import Any

import rclpy

from wavehold.core.errors import WaveholdError, printable
from wavehold.core.status_text import status_lines
from wavehold_ros.context import LISTENING_TIME, call, make_client, named_type, program, qos

TIMEOUT = 5.0


def _wait(node: Any, done: Callable[[], Any], problem: str, seconds: float = TIMEOUT) -> None:
    deadline = time.monotonic() + seconds
    while not done():
        if time.monotonic() > deadline:
            raise WaveholdError(problem)
        rclpy.spin_once(node, timeout_sec=0.01)


def _not_found(node: Any, name: str) -> str:
    return f"nothing offers '{name}' in {node.get_namespace()}; is the graph up, in that namespace?"


def _call(node: Any, name: str, mode: str | None = None) -> str:
    client = make_client(node, name)
    _wait(node, client.service_is_ready, _not_found(node, name))
    answer = call(client, None if mode is None else {"mode": mode})
    _wait(node, answer.done, f"'{name}' did not answer")
    if not answer.result().success:
        raise WaveholdError(answer.result().message)
    return str(answer.result().message)


def _find_services(node: Any, verb: str, optional: bool) -> Iterator[str]:
    """The vehicle's service and the motion platform's, each as soon as it is found."""
    clients = {name: make_client(node, name) for name in (verb, f"platform/{verb}")}

    def found() -> list[str]:
        return [name for name, client in clients.items() if client.service_is_ready()]

    if not optional:
        _wait(node, found, _not_found(node, verb))
    deadline = time.monotonic() + LISTENING_TIME
    while clients and (found() or time.monotonic() < deadline):
        for name in found():
            del clients[name]
            yield name
        rclpy.spin_once(node, timeout_sec=0.01)


def _stop(node: Any, optional: bool = False) -> str:
    """Stops all that it finds, even if one of them fails to answer. If `optional`, maybe none."""
    answers, failure = [], None
    for name in _find_services(node, "stop", optional):
        try:
            answers.append(_call(node, name))
        except WaveholdError as error:
            failure = error
    if failure:
        raise failure
    return "\n".join(answers)


def _order(node: Any, kind: str, fields: object = None) -> str:
    return _call(node, "order", f"{kind} {json.dumps(fields or {})}")


def _status(node: Any, as_json: bool = True) -> str:
    # Imported here, so that `stop` does not wait for numpy.
    from wavehold.core.state import AXES
    from wavehold.messages.guidance import decode_progress
    from wavehold.messages.types import PROGRESS_TOPIC, TOPICS, decode

    latest: dict[str, bytes] = {}

    def listen(topic: str) -> None:
        kind, latched = named_type(TOPICS[topic]), qos(topic, True, 1)
        node.create_subscription(
            kind, topic, lambda data: latest.update({topic: data}), latched, raw=True
        )

    for topic in ("status", PROGRESS_TOPIC):
        listen(topic)
    _wait(node, lambda: len(latest) == 2, _not_found(node, "status"))
    status, task = decode("status", latest["status"]), decode_progress(latest[PROGRESS_TOPIC])
    held = [axis for axis, is_held in zip(AXES, status.axes_held, strict=True) if is_held]
    fields = {"state": status.state, "axes_held": held, "reason": status.reason, "task": task}
    return json.dumps(fields) if as_json else "\n".join(map(printable, status_lines(fields)))


def _arguments(words: tuple[str, ...]) -> list[Any]:
    """Words as typed, or a JSON list. That may come in parts, since one word holds 128 kB."""
    try:
        if words and words[0].startswith("["):
            return list(json.loads("".join(words)))
        return [*words[:1], *map(json.loads, words[1:])]
    except ValueError as error:
        raise WaveholdError(f"that is not JSON: {error}") from None


def main(namespace: str, verb: str, *words: str) -> None:
    with program(arguments=[]):
        name = f"_operator_{os.getpid()}"
        node = rclpy.create_node(name, namespace=namespace, start_parameter_services=False)
        arguments = _arguments(words)
        if verb == "order":
            print(_order(node, *arguments))
        elif verb == "status":
            print(_status(node, *arguments))
        elif verb == "stop":
            if answers := _stop(node, *arguments):
                print(answers)
        else:
            print(_call(node, verb, *arguments))


if __name__ == "__main__":
    main(*sys.argv[1:])
