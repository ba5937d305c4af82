"""The operator's commands. They reach a running `fly`, or else a ROS graph."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer
from typer import Argument, Option

from wavehold.cli import options
from wavehold.cli.ros import operate, stop_any_graph, why_no_ros
from wavehold.core.errors import WaveholdError, printable
from wavehold.core.status_text import status_lines

if TYPE_CHECKING:
    from wavehold.pilot.client import Client, Reply

commands = typer.Typer()
Namespace = Annotated[str, Option(metavar="NAME", help="A ROS graph's namespace:=.")]
Port = Annotated[
    int | None,
    Option(metavar="N", min=1, max=65535, help="The port of `fly`, where several are running."),
]
Speed = Annotated[float | None, Option(metavar="M/S", help="By default guidance.speed.")]


def _require_a_graph(port: int | None) -> None:
    if port:
        raise WaveholdError(f"no 'wavehold fly' of yours is running on port {port}")
    if problem := why_no_ros():
        raise WaveholdError(f"'wavehold fly' is not running; a graph needs ROS 2, and {problem}")


def _find_fly(namespace: str, port: int | None) -> "Client | None":
    """None if the command is for a ROS graph."""
    from wavehold.pilot.client import find

    if namespace and port:
        raise WaveholdError("--namespace is for a ROS graph and --port for fly; give only one")
    if (fly := None if namespace else find(port)) is None:
        _require_a_graph(port)
    return fly


def _show(reply: "Reply") -> None:
    if not reply.accepted:
        raise WaveholdError(reply.message)
    print(reply.message, flush=True)


def _act(action: str, namespace: str, port: int | None) -> None:
    _show((_find_fly(namespace, port) or operate(namespace, action)).ask(action))


def _order(kind: str, namespace: str, port: int | None, **given: Any) -> None:
    from wavehold.core.settings import validate
    from wavehold.guidance.orders import ORDERS

    named = {name: value for name, value in given.items() if value is not None}
    fields = validate(ORDERS[kind], named, kind).model_dump(mode="json", exclude_defaults=True)
    fly = _find_fly(namespace, port) or operate(namespace, "order", kind, fields)
    _show(fly.ask(kind, fields))


@commands.command()
def engage(namespace: Namespace = "", port: Port = None) -> None:
    """Hand the thrusters to the controller, which holds the present pose."""
    _act("engage", namespace, port)


@commands.command()
def stop(namespace: Namespace = "", port: Port = None) -> None:
    """End the hold: neutral, then the pilot or the autopilot's own mode has the thrusters.

    With no option it stops every `fly` and the graph. It is also the emergency stop of a motion
    platform in that graph.
    """
    from wavehold.pilot.client import find_all

    found, failures = [] if namespace else find_all(port), []
    for fly in found:
        try:
            _show(fly.ask("stop"))
        except WaveholdError as error:
            failures.append(error)
    if not found:
        _require_a_graph(port)
        operate(namespace, "stop")
    if not (port or why_no_ros()):
        stop_any_graph()
    if failures:
        raise failures[0]


@commands.command()
def status(as_json: options.AsJson = False, namespace: Namespace = "", port: Port = None) -> None:
    """Say what the hold is doing, and why."""
    fly = _find_fly(namespace, port) or operate(namespace, "status", as_json)
    now = fly.status()
    print(json.dumps(now) if as_json else "\n".join(map(printable, status_lines(now))))


@commands.command()
def hold(
    depth: Annotated[float | None, Option(metavar="M", help="Below the surface.")] = None,
    altitude: Annotated[float | None, Option(metavar="M", help="Above the bottom.")] = None,
    heading: Annotated[float | None, Option(metavar="DEG", help="East of north.")] = None,
    pitch: Annotated[float | None, Option(metavar="DEG", help="Nose up.")] = None,
    roll: Annotated[float | None, Option(metavar="DEG", help="Right side down.")] = None,
    namespace: Namespace = "",
    port: Port = None,
) -> None:
    """Change the hold point. What is not named stays as it is; with no option, brake and stay."""
    angles = {"heading": heading, "pitch": pitch, "roll": roll}
    _order("hold", namespace, port, depth=depth, altitude=altitude, **angles)


@commands.command()
def move(
    forward: Annotated[float, Option(metavar="M")] = 0.0,
    right: Annotated[float, Option(metavar="M")] = 0.0,
    down: Annotated[float, Option(metavar="M")] = 0.0,
    turn: Annotated[float, Option(metavar="DEG", help="To the right.")] = 0.0,
    speed: Speed = None,
    namespace: Namespace = "",
    port: Port = None,
) -> None:
    """Move from the present hold point. During a route, nudge the rest of it."""
    _order("move", namespace, port, forward=forward, right=right, down=down, turn=turn, speed=speed)


@commands.command()
def route(
    file: Annotated[Path, Argument(help="A CSV of forward, right, down and turn.")],
    speed: Speed = None,
    namespace: Namespace = "",
    port: Port = None,
) -> None:
    """Follow a route. Each row counts from the hold point at the start."""
    from wavehold.guidance.route_file import read_route

    _order("route", namespace, port, waypoints=read_route(file).waypoints, speed=speed)


@commands.command()
def orbit(
    radius: Annotated[float, Argument(help="Metres ahead to the middle of the piling.")],
    angle: Annotated[float, Option(metavar="DEG", help="Negative sets off to the left.")] = 360.0,
    speed: Speed = None,
    namespace: Namespace = "",
    port: Port = None,
) -> None:
    """Circle a point ahead, with the nose towards it."""
    _order("orbit", namespace, port, radius=radius, angle=angle, speed=speed)


@commands.command()
def pause(namespace: Namespace = "", port: Port = None) -> None:
    """Brake and stay, keeping what is left of a route or an orbit."""
    _order("pause", namespace, port)


@commands.command()
def resume(namespace: Namespace = "", port: Port = None) -> None:
    """Carry on with a paused route or orbit."""
    _order("resume", namespace, port)


@commands.command()
def arm(namespace: Namespace = "", port: Port = None) -> None:
    """Arm the autopilot. Keep clear of the thrusters."""
    _act("arm", namespace, port)


@commands.command()
def disarm(namespace: Namespace = "", port: Port = None) -> None:
    """End any hold, and disarm the autopilot."""
    _act("disarm", namespace, port)


@commands.command()
def mode(
    name: Annotated[str, Argument(help="MANUAL, STABILIZE, ALT_HOLD, SURFACE and so on.")],
    namespace: Namespace = "",
) -> None:
    """End any hold, and set the autopilot's mode, through a ROS graph."""
    operate(namespace, "set_mode", name)


@commands.command()
def platform(
    verb: Annotated[Literal["engage", "park", "stop", "reset"], Argument()],
    namespace: Namespace = "",
) -> None:
    """Enable a motion platform, ease it to the centre, stop it at once, or reset that stop."""
    operate(namespace, f"platform/{verb}")
