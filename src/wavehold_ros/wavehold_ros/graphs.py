"""The graphs as data. `ros2 launch` and `wavehold up` both start what is described here."""

import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from wavehold import __version__
from wavehold.ardusub.checks import check_speed
from wavehold.ardusub.link import MAVROS, check_address, free_port, listening_port
from wavehold.control.factory import make_controller
from wavehold.errors import WaveholdError
from wavehold.files import next_run_folder, require_unused, write_json
from wavehold.logs.messages import SENSOR_TOPICS, TOPICS
from wavehold.settings import Settings, changed, validate
from wavehold.sim.sea import load_sea
from wavehold.vehicle.parameters import DEFAULT_VEHICLE
from wavehold_ros.arguments import (
    DISCOVERY_VARIABLE,
    PARAMETERS,
    SETTINGS_FILE,
    VEHICLE_LINK,
    Arguments,
)
from wavehold_ros.cueing_arguments import MCA_PARAMETERS, SIMULATED, CueingArguments
from wavehold_ros.discovery import require_vacant

# The plant runs the baselines and writes its report after an interrupt, which takes a while.
SHUTDOWN_SECONDS = 900
SITL_ONLY = ("ardusub", "station", "battery", "factory", "fault")
SIM_ONLY = ("surrogate", "sensing")
MAX_VEHICLE_TIMEOUT = 0.5
SIMULATED_SECONDS = 120.0


@dataclass(frozen=True)
class Graph:
    """When any of its nodes ends, the rest are shut down, unless that node is `expendable`."""

    nodes: dict[str, dict[str, Any]]  # each node's parameters
    expendable: tuple[str, ...]
    namespace: str
    environment: dict[str, str]
    remaps: dict[str, dict[str, str]] = field(default_factory=dict)  # for each node
    namespaces: dict[str, str] = field(default_factory=dict)  # of nodes that have their own

    def namespace_of(self, node: str) -> str:
        return self.namespaces.get(node, self.namespace)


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


def _refuse(arguments: Arguments, graph: str, *names: str) -> None:
    for name in names:
        if getattr(arguments, name) != Arguments.model_fields[name].default:
            raise WaveholdError(f"{name}:= does not belong to the {graph} graph")


def _holding_nodes(arguments: Arguments) -> list[str]:
    names = ["estimator", *filter(None, [arguments.controller_node]), "supervisor", "recorder"]
    return names + ["predictor"] * (arguments.controller == "lstm-mpc" or not arguments.link)


def _graph(arguments: Arguments, nodes: dict[str, dict[str, Any]], *vital: str) -> Graph:
    """The supervisor and the bridge answer for a lost node, and the bag shows how."""
    expendable = tuple(name for name in nodes if name not in vital)
    return Graph(nodes, expendable, arguments.namespace, {DISCOVERY_VARIABLE: arguments.discovery})


def _simulated(arguments: Arguments, stem: str, **description: Any) -> Arguments:
    experiment = arguments.experiment()
    experiment.controller(arguments.controller)
    arguments = changed(arguments, vehicle=arguments.vehicle or DEFAULT_VEHICLE)
    return _claim_folder(arguments, stem, experiment.description() | description)


def _sim(arguments: Arguments) -> Graph:
    _refuse(arguments, "sim", "log", "link", *SITL_ONLY)
    if arguments.controller == "stabilize":
        raise WaveholdError("controller:=stabilize needs an autopilot; use the sitl graph")
    arguments = _simulated(arguments, "ros")
    nodes = _parameters(arguments, ["plant", *_holding_nodes(arguments)])
    if arguments.sensing != "estimator":
        del nodes["estimator"]
    return _graph(arguments, nodes, "plant", "supervisor")


def _sitl(arguments: Arguments) -> Graph:
    from wavehold.sim.cosim import choose_firmware
    from wavehold.sim.faults import FAULTS

    _refuse(arguments, "sitl", "log", *SIM_ONLY)
    if arguments.plant == "surrogate":
        raise WaveholdError("a surrogate has its logs' autopilot inside it; use the sim graph")
    if arguments.fault and arguments.fault not in FAULTS:
        raise WaveholdError(f"unknown fault '{arguments.fault}'; choose from: {', '.join(FAULTS)}")
    link = arguments.link or f"udpin:127.0.0.1:{free_port()}"
    check_address(link)
    if not (
        MAVROS.fullmatch(link) or (listening_port(link) or ("",))[0] in ("127.0.0.1", "localhost")
    ):
        raise WaveholdError("for sitl, link:= is mavros or udpin:127.0.0.1:PORT")
    arguments = changed(arguments, link=link, ardusub=choose_firmware(arguments.ardusub))
    arguments = _simulated(arguments, "sitl", autopilot=Path(arguments.ardusub).name)
    nodes = _parameters(arguments, ["plant", "ardusub_bridge", *_holding_nodes(arguments)])
    nodes["ardusub_bridge"]["duration"] = 0.0
    return _graph(arguments, nodes, "plant")


def _vehicle(arguments: Arguments) -> Graph:
    """Nothing in it arms or engages."""
    _refuse(arguments, "vehicle", "log", "plant", *SIM_ONLY, *SITL_ONLY)
    if arguments.controller == "lstm-mpc-paper":
        raise WaveholdError("lstm-mpc-paper is a baseline for simulation, and often unstable")
    if arguments.controller == "stabilize":
        raise WaveholdError("controller:=stabilize is the autopilot's mode; use controller:=none")
    if arguments.timeout > MAX_VEHICLE_TIMEOUT:
        raise WaveholdError(f"on a vehicle, timeout:= is at most {MAX_VEHICLE_TIMEOUT} s")
    arguments = changed(arguments, link=arguments.link or VEHICLE_LINK)
    check_address(arguments.link)
    model, vehicle, settings = arguments.parts()
    if arguments.timeout < 1.4 * model.period:
        raise WaveholdError(f"a {model.rate:g} Hz model needs timeout:={1.5 * model.period:.2f}")
    controller = make_controller(arguments.controller, model, vehicle, settings, gentle=True)
    if (speed := check_speed(controller)).level == "failed":
        raise WaveholdError(str(speed))
    description = {
        "wavehold": __version__,
        "simulated": False,
        "model_sha256": model.sha256,
        "sea": {"density": load_sea(arguments.sea).density},
        "vehicle": vehicle.model_dump(mode="json"),
        "control": settings.model_dump(mode="json"),
        "autopilot": arguments.link,
    }
    arguments = _claim_folder(arguments, "vehicle", description)
    nodes = _parameters(arguments, ["ardusub_bridge", *_holding_nodes(arguments)])
    return _graph(arguments, nodes, "ardusub_bridge", "estimator", "supervisor")


def _replay(arguments: Arguments) -> Graph:
    """No supervisor, nothing that publishes `command`, and a namespace of its own."""
    _refuse(arguments, "replay", "link", "plant", "learn", *SIM_ONLY, *SITL_ONLY)
    if (controller := arguments.controller_node) is None:
        raise WaveholdError("a replay needs a controller that has a node, such as lstm-mpc or pid")
    outer = f"/{arguments.namespace.strip('/')}".rstrip("/")
    arguments = changed(arguments, namespace=f"{outer}/replay")
    names, remaps = (
        ["player", "estimator", controller, "recorder"],
        {name: {"command": "logged_command"} for name in (controller, "estimator")},
    )
    if not arguments.log:
        # The bag's topics are only listened to, where `ros2 bag play` puts them.
        experiment = changed(arguments, duration=0).experiment()
        experiment.controller(arguments.controller)
        arguments = _claim_folder(arguments, "replay", {"model_sha256": experiment.model.sha256})
        remaps = {
            "estimator": {topic: f"{outer}/{topic}" for topic in (*SENSOR_TOPICS, "command")},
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


def _cueing(arguments: CueingArguments) -> Graph:
    """A simulated vehicle has a namespace and a folder of its own, inside the platform's."""
    rig, _, _ = arguments.parts()
    out = Path(arguments.out or next_run_folder("cueing"))
    require_unused(out)
    require_vacant(arguments.namespace, arguments.discovery, ["platform/pose"])
    values = arguments.model_dump() | {"out": str(out)}
    own = {"mca": {key: values[key] for key in MCA_PARAMETERS}, "recorder": {"out": str(out)}}
    remaps, settings = arguments.remaps(), rig.description()
    vehicle = Graph({}, (), "", {})
    if arguments.source == "sim":
        inner = {"out": str(out / "vehicle"), "namespace": f"{arguments.namespace}/vehicle"}
        # The platform ends the run, and must not find its source gone before it has parked.
        own["mca"]["duration"] = seconds = arguments.duration or SIMULATED_SECONDS
        given = {key: values[key] for key in (*SIMULATED, "discovery")}
        vehicle = make_graph("sim", given | inner | {"duration": seconds + 1})
        settings = json.loads((out / "vehicle" / SETTINGS_FILE).read_text()) | settings
        ours = ("platform/", "diagnostics")
        remaps = {topic: f"vehicle/{topic}" for topic in TOPICS if not topic.startswith(ours)}
    write_json(out / SETTINGS_FILE, settings)
    return Graph(
        vehicle.nodes | own,
        (*vehicle.nodes, "recorder"),
        arguments.namespace,
        {DISCOVERY_VARIABLE: arguments.discovery},
        dict.fromkeys(own, remaps),
        dict.fromkeys(vehicle.nodes.keys() - own.keys(), vehicle.namespace),
    )


GRAPHS: dict[str, Callable[[Any], Graph]] = {
    "sim": _sim,
    "sitl": _sitl,
    "vehicle": _vehicle,
    "replay": _replay,
    "cueing": _cueing,
}


def arguments_of(name: str) -> type[Settings]:
    return CueingArguments if name == "cueing" else Arguments


def make_graph(name: str, arguments: Mapping[str, Any]) -> Graph:
    if name not in GRAPHS:
        raise WaveholdError(f"unknown graph '{name}'; choose from: {', '.join(GRAPHS)}")
    return GRAPHS[name](validate(arguments_of(name), arguments, name))
