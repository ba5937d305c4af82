"""The graphs as data. `ros2 launch` and `wavehold up` both start what is described here."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from wavehold.errors import WaveholdError
from wavehold.files import next_run_folder, require_unused, write_json
from wavehold.settings import changed, validate
from wavehold.vehicle.parameters import DEFAULT_VEHICLE
from wavehold_ros.arguments import DISCOVERY_VARIABLE, PARAMETERS, SETTINGS_FILE, Arguments
from wavehold_ros.discovery import require_vacant

# The plant runs the baselines and writes its report after an interrupt, which takes a while.
SHUTDOWN_SECONDS = 900


@dataclass(frozen=True)
class Graph:
    """When any of its nodes ends, the rest are shut down, unless that node is `expendable`."""

    nodes: dict[str, dict[str, Any]]  # each node's parameters
    expendable: tuple[str, ...]
    namespace: str
    environment: dict[str, str]
    remaps: dict[str, dict[str, str]] = field(default_factory=dict)  # for each node


def _claim_folder(arguments: Arguments, stem: str, settings: dict[str, Any]) -> Arguments:
    """The last step, after everything has loaded: a mistake gets one line and leaves nothing."""
    out = Path(arguments.out or next_run_folder(stem))
    require_unused(out)
    require_vacant(arguments.namespace, arguments.discovery)
    write_json(out / SETTINGS_FILE, settings | {"controller": arguments.controller})
    return changed(arguments, out=str(out))


def _parameters(arguments: Arguments, names: list[str], **extra: Any) -> dict[str, dict[str, Any]]:
    values = arguments.model_dump()
    return {name: {key: values[key] for key in PARAMETERS[name]} | extra for name in names}


def _sim(arguments: Arguments) -> Graph:
    if arguments.log:
        raise WaveholdError("log:= belongs to the replay graph")
    experiment = arguments.experiment()
    experiment.controller(arguments.controller)
    arguments = changed(arguments, vehicle=arguments.vehicle or DEFAULT_VEHICLE)
    arguments = _claim_folder(arguments, "ros", experiment.description())
    controller = [arguments.controller_node] if arguments.controller_node else []
    return Graph(
        _parameters(
            arguments, ["plant", "estimator", "predictor", *controller, "supervisor", "recorder"]
        ),
        # The supervisor answers for a lost estimator or controller, and the run shows how.
        ("estimator", "predictor", "recorder", *controller),
        arguments.namespace,
        {DISCOVERY_VARIABLE: arguments.discovery},
    )


def _replay(arguments: Arguments) -> Graph:
    """No supervisor, nothing that publishes `command`, and a namespace of its own."""
    if (controller := arguments.controller_node) is None:
        raise WaveholdError("a replay needs a controller: lstm-mpc or pid")
    outer = f"/{arguments.namespace.strip('/')}".rstrip("/")
    arguments = changed(arguments, namespace=f"{outer}/replay")
    names, remaps = (
        ["player", "estimator", controller, "recorder"],
        {controller: {"command": "logged_command"}},
    )
    if not arguments.log:
        # The bag's topics are only listened to, where `ros2 bag play` puts them.
        experiment = changed(arguments, duration=0).experiment()
        experiment.controller(arguments.controller)
        arguments = _claim_folder(arguments, "replay", {"model_sha256": experiment.model.sha256})
        remaps = {
            "estimator": {
                topic: f"{outer}/{topic}" for topic in ("imu/data", "pressure", "dvl/twist")
            },
            controller: {"command": f"{outer}/command"},
            "player": {"logged_command": f"{outer}/command"},
        }
        nodes = _parameters(arguments, names, use_sim_time=True)
    else:
        playback = arguments.playback()
        if playback.clock.t[0] < 0:
            raise WaveholdError(
                f"{arguments.log}: ROS time cannot be negative; use wavehold replay"
            )
        arguments = _claim_folder(arguments, "replay", playback.about().settings)
        names = [name for name in names if name != "estimator" or playback.readings is not None]
        nodes = _parameters(arguments, names, use_sim_time=True)
        # The nodes get the settings that the log was read under. JSON is YAML too.
        files = {
            "vehicle": playback.vehicle.model_dump(mode="json"),
            "settings": playback.settings.model_dump(mode="json"),
            "sea": {"density": playback.density},
        }
        for key, content in files.items():
            write_json(path := Path(arguments.out, "inputs", f"{key}.yaml"), content)
            for name in {"estimator", controller} & nodes.keys():
                nodes[name] |= {key: str(path)} if key in nodes[name] else {}
        # Its own clock, so that a live system's simulated time is left alone.
        remaps = {name: remaps.get(name, {}) | {"/clock": "clock"} for name in names}
    return Graph(
        nodes, ("recorder",), arguments.namespace, {DISCOVERY_VARIABLE: arguments.discovery}, remaps
    )


GRAPHS: dict[str, Callable[[Arguments], Graph]] = {"sim": _sim, "replay": _replay}


def make_graph(name: str, arguments: Mapping[str, str]) -> Graph:
    if name not in GRAPHS:
        raise WaveholdError(f"unknown graph '{name}'; choose from: {', '.join(GRAPHS)}")
    return GRAPHS[name](validate(Arguments, arguments, name))
