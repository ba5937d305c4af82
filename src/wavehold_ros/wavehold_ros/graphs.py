"""The graphs as data. `ros2 launch` and `wavehold up` both start what is described here."""

import os
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from wavehold.control.registry import make_controller, open_model
from wavehold.control.self_tuning.model import SelfTuningModel
from wavehold.core.errors import WaveholdError
from wavehold.core.settings import Settings, changed, validate
from wavehold.messages.sensors import SENSOR_TOPICS
from wavehold.messages.types import TOPICS
from wavehold.models.motion import Model
from wavehold.runtime.description import describe_run
from wavehold.util.files import next_run_folder, require_unused
from wavehold.vehicle.parameters import DEFAULT_VEHICLE
from wavehold_ros.arguments import SETTINGS_FILE, SIMULATED_SECONDS, VEHICLE_LINK, Arguments
from wavehold_ros.context import (
    DISCOVERY_VARIABLE,
    LAUNCHER_VARIABLE,
)
from wavehold_ros.cueing_arguments import SIMULATED, CueingArguments
from wavehold_ros.interface import NODES

# The plant runs the baselines and writes its report after an interrupt, which takes a while.
SHUTDOWN_SECONDS = 900
MAX_VEHICLE_TIMEOUT = 0.5
HOLD_TOPICS = ("imu/data", "odometry", "status", "command")


@dataclass(frozen=True)
class Graph:
    nodes: dict[str, dict[str, Any]]  # each node's parameters
    vital: tuple[str, ...]  # when one of these ends, so does the graph
    arguments: Arguments | CueingArguments
    files: dict[Path, dict[str, Any]]  # written before it starts
    guarded: tuple[str, ...]  # topics that nothing may be publishing yet
    remaps: dict[str, dict[str, str]] = field(default_factory=dict)  # for each node
    namespaces: dict[str, str] = field(default_factory=dict)  # of nodes that have their own

    def namespace_of(self, node: str) -> str:
        return _absolute(self.namespaces.get(node, self.arguments.namespace))

    @property
    def environment(self) -> dict[str, str]:
        return {DISCOVERY_VARIABLE: self.arguments.discovery, LAUNCHER_VARIABLE: str(os.getpid())}


def _absolute(*names: str) -> str:
    return "/" + "/".join(filter(None, (name.strip("/") for name in names)))


def _parameters(arguments: Settings, names: list[str]) -> dict[str, dict[str, Any]]:
    values = arguments.model_dump()
    return {name: {key: values[key] for key in NODES[name].parameters} for name in names}


def _graph(
    arguments: Arguments, names: list[str], vital: tuple[str, ...], settings: dict[str, Any]
) -> Graph:
    """Few nodes are vital, since the supervisor and the bridge handle the loss of the others."""
    files = {Path(arguments.out, SETTINGS_FILE): settings | {"controller": arguments.controller}}
    guarded = tuple(_absolute(arguments.namespace, topic) for topic in HOLD_TOPICS)
    return Graph(_parameters(arguments, names), vital, arguments, files, guarded)


def _holding_nodes(arguments: Arguments) -> list[str]:
    names = ["estimator", *filter(None, [arguments.spec.node]), "supervisor", "recorder"]
    wanted = arguments.spec.model_type in (Model, SelfTuningModel) or not arguments.link
    # It serves a motion model, which also opens as a self-tuning one, and no other kind.
    if wanted and isinstance(open_model(arguments.model), SelfTuningModel):
        names.append("predictor")
    return names


def _check_period(arguments: Arguments, period: float) -> None:
    """The other nodes never load a user's controller, so they cannot suit themselves to it."""
    if not arguments.spec.target:
        return
    if arguments.timeout < 1.4 * period:
        raise WaveholdError(f"a period of {period:g} s needs timeout:={1.5 * period:.2f}")
    if arguments.link and period < (gap := arguments.parts()[0].period / 2):
        raise WaveholdError(
            f"with an autopilot, estimates come each {gap:g} s; lengthen the period"
        )


def _simulated(arguments: Arguments, names: list[str], *vital: str, **settings: Any) -> Graph:
    experiment = arguments.experiment()
    _check_period(arguments, experiment.controller(arguments.controller).period)
    arguments = changed(arguments, vehicle=arguments.vehicle or DEFAULT_VEHICLE)
    return _graph(arguments, ["plant", *names], vital, experiment.description() | settings)


def _sim(arguments: Arguments) -> Graph:
    if arguments.spec.autopilot_mode:
        name = arguments.controller
        raise WaveholdError(f"controller:={name} needs an autopilot; use the sitl graph")
    names = _holding_nodes(arguments)
    if arguments.sensing != "estimator":
        names.remove("estimator")
    return _simulated(arguments, names, "plant", "supervisor")


def _sitl(arguments: Arguments) -> Graph:
    from wavehold.ardusub.dvl import check_dvl
    from wavehold.ardusub.link import MAVROS, check_address, free_port, listening_port
    from wavehold.sim.sitl.cosim import check_mode, choose_firmware
    from wavehold.sim.sitl.routines import LONG_HOLD, STUDY_CASES

    if arguments.plant == "surrogate":
        raise WaveholdError("a surrogate has its logs' autopilot inside it; use the sim graph")
    if arguments.fault and arguments.fault not in (cases := (*STUDY_CASES, LONG_HOLD)):
        raise WaveholdError(f"unknown fault '{arguments.fault}'; choose from: {', '.join(cases)}")
    if check_dvl(arguments.dvl):
        raise WaveholdError("for sitl, dvl:= is auto, mavlink or none")
    link = arguments.link or f"udpin:127.0.0.1:{free_port()}"
    check_address(link)
    port = listening_port(link)
    if not (MAVROS.fullmatch(link) or (port and port[0] in ("127.0.0.1", "localhost"))):
        raise WaveholdError("for sitl, link:= is mavros or udpin:127.0.0.1:PORT")
    arguments = changed(arguments, link=link, ardusub=choose_firmware(arguments.ardusub))
    check_mode(arguments.ardusub, arguments.spec.autopilot_mode)
    names = ["ardusub_bridge", *_holding_nodes(arguments)]
    graph = _simulated(arguments, names, "plant", autopilot=Path(arguments.ardusub).name)
    graph.nodes["ardusub_bridge"]["duration"] = 0.0
    return graph


def _vehicle(arguments: Arguments) -> Graph:
    """Nothing in it arms or engages."""
    from wavehold.ardusub.dvl import check_dvl
    from wavehold.ardusub.link import check_address
    from wavehold.ardusub.local_checks import check_speed
    from wavehold.sim.sea import load_sea

    if refusal := arguments.spec.not_for_vehicles:
        raise WaveholdError(refusal)
    if arguments.timeout > MAX_VEHICLE_TIMEOUT:
        raise WaveholdError(f"on a vehicle, timeout:= is at most {MAX_VEHICLE_TIMEOUT} s")
    arguments = changed(arguments, link=arguments.link or VEHICLE_LINK)
    check_address(arguments.link)
    check_dvl(arguments.dvl)
    model, vehicle, settings = arguments.parts()
    if arguments.timeout < 1.4 * model.period:
        raise WaveholdError(f"a {model.rate:g} Hz model needs timeout:={1.5 * model.period:.2f}")
    controller = make_controller(arguments.controller, model, vehicle, settings, gentle=True)
    _check_period(arguments, controller.period)
    if (speed := check_speed(controller)).level == "failed":
        raise WaveholdError(str(speed))
    sea = {"density": load_sea(arguments.sea).density}
    description = describe_run(
        model, vehicle, settings, simulated=False, sea=sea, autopilot=arguments.link
    )
    names = ["ardusub_bridge", *_holding_nodes(arguments)]
    return _graph(arguments, names, ("ardusub_bridge", "estimator", "supervisor"), description)


def _replay(arguments: Arguments) -> Graph:
    """No supervisor, nothing that publishes `command`, and a namespace of its own."""
    if (controller := arguments.spec.node) is None:
        raise WaveholdError("a replay needs a controller that has a node, such as lstm-mpc or pid")
    inner = changed(arguments, namespace=_absolute(arguments.namespace, "replay"))
    names = ["player", "estimator", controller, "recorder"]
    outer = arguments.namespace
    graph = _playing(inner, names) if arguments.log else _listening(inner, names, outer)
    for parameters in graph.nodes.values():
        parameters["use_sim_time"] = True
    return graph


def _listening(arguments: Arguments, names: list[str], outer: str) -> Graph:
    """Subscribe to the bag's topics where `ros2 bag play` publishes them."""
    experiment = changed(arguments, duration=0).experiment()
    experiment.controller(arguments.controller)
    graph = _graph(arguments, names, tuple(names[:-1]), {"model_sha256": experiment.model.sha256})
    command = _absolute(outer, "command")
    played = (*SENSOR_TOPICS, "command")
    graph.remaps["estimator"] = {topic: _absolute(outer, topic) for topic in played}
    graph.remaps[str(arguments.spec.node)] = {"command": command}
    graph.remaps["player"] = {"logged_command": command}
    return graph


def _playing(arguments: Arguments, names: list[str]) -> Graph:
    playback = arguments.playback()
    if playback.clock.t[0] < 0:
        raise WaveholdError(f"{arguments.log}: ROS time cannot be negative; use wavehold replay")
    names = [name for name in names if name != "estimator" or playback.readings is not None]
    graph = _graph(arguments, names, tuple(names[:-1]), playback.about().settings)
    # The nodes get the settings that the log was read under. JSON is YAML too.
    inputs = {
        "vehicle": playback.vehicle.model_dump(mode="json"),
        "settings": playback.settings.model_dump(mode="json"),
        "sea": {"density": playback.density},
    }
    paths = {key: Path(arguments.out, "inputs", f"{key}.yaml") for key in inputs}
    graph.files.update({paths[key]: content for key, content in inputs.items()})
    for name, parameters in graph.nodes.items():
        # Its own clock, so that a live system's simulated time is left alone.
        graph.remaps[name] = {"/clock": "clock"}
        if name not in ("player", "recorder"):
            graph.remaps[name]["command"] = "logged_command"
            parameters |= {key: str(path) for key, path in paths.items() if key in parameters}
    return graph


def _cueing(arguments: CueingArguments) -> Graph:
    """A simulated vehicle has a namespace and a folder of its own, inside the platform's."""
    rig, _, _ = arguments.parts()
    own = _parameters(arguments, ["mca"])
    own["recorder"] = {"out": arguments.out}
    file, settings = Path(arguments.out, SETTINGS_FILE), rig.description()
    guarded = (_absolute(arguments.namespace, "platform/pose"),)
    if arguments.source != "sim":
        remaps = dict.fromkeys(own, arguments.remaps())
        return Graph(own, ("mca",), arguments, {file: settings}, guarded, remaps)
    out, namespace = Path(arguments.out, "vehicle"), _absolute(arguments.namespace, "vehicle")
    # The platform ends the run, and must not find its source gone before it has parked.
    own["mca"]["duration"] = seconds = arguments.duration or SIMULATED_SECONDS
    given = arguments.model_dump(include={*SIMULATED, "discovery"})
    given |= {"out": str(out), "namespace": namespace, "duration": seconds + 1}
    vehicle = _sim(validate(Arguments, given, "cueing"))
    ours = ("platform/", "diagnostics")
    moved = {topic: f"vehicle/{topic}" for topic in TOPICS if not topic.startswith(ours)}
    return Graph(
        vehicle.nodes | own,
        ("mca",),
        arguments,
        vehicle.files | {file: vehicle.files[out / SETTINGS_FILE] | settings},
        guarded + vehicle.guarded,
        dict.fromkeys(own, moved),
        dict.fromkeys(vehicle.nodes.keys() - own.keys(), namespace),
    )


class Recipe(NamedTuple):
    plan: Callable[[Any], Graph]
    kind: type[Arguments | CueingArguments]
    stem: str  # of its folder under runs/
    foreign: tuple[str, ...] = ()  # arguments of its kind that only other graphs take
    unused: tuple[str, ...] = ()  # arguments that it accepts but ignores

    @property
    def fields(self) -> dict[str, Any]:
        hidden = self.foreign + self.unused
        return {key: each for key, each in self.kind.model_fields.items() if key not in hidden}


_SITL = ("ardusub", "station", "battery", "factory", "fault")
_SIM, _PLAYER = ("surrogate", "sensing", "lockstep"), ("map", "speed")
_BRIDGE, _OPERATOR = ("system", "untethered", "simulated_model", "dvl"), ("seed", "engage")
GRAPHS = {
    "sim": Recipe(_sim, Arguments, "ros", ("link", "log", *_SITL), (*_BRIDGE, *_PLAYER)),
    "sitl": Recipe(_sitl, Arguments, "sitl", ("log", *_SIM), _PLAYER),
    "vehicle": Recipe(
        _vehicle, Arguments, "vehicle", ("plant", "log", *_SIM, *_SITL), (*_OPERATOR, *_PLAYER)
    ),
    "replay": Recipe(
        _replay,
        Arguments,
        "replay",
        ("link", "plant", "learn", *_SIM, *_SITL),
        (*_BRIDGE, *_OPERATOR, "timeout", "sticks"),
    ),
    "cueing": Recipe(_cueing, CueingArguments, "cueing"),
}


def given_to(
    name: str, configurations: Mapping[str, str], typed: Collection[str]
) -> dict[str, str]:
    """The launch configurations that are ours or were `typed`, with any pushed namespace."""
    known = {*GRAPHS[name].kind.model_fields, *typed}
    given = {key: value for key, value in configurations.items() if key in known}
    pushed, own = configurations.get("ros_namespace"), given.get("namespace", "")
    if pushed and not own.startswith("/"):
        given["namespace"] = _absolute(pushed, own)
    return given


def graph_arguments(name: str, given: Mapping[str, Any]) -> Arguments | CueingArguments:
    if name not in GRAPHS:
        raise WaveholdError(f"unknown graph {name!r}; choose from: {', '.join(GRAPHS)}")
    for key, value in given.items():
        if not f"{key}{value}".isprintable():
            raise WaveholdError(f"{key!r}: {value!r} has a character that cannot be printed")
    arguments = validate(GRAPHS[name].kind, given, name)
    if foreign := arguments.model_dump(exclude_defaults=True, include=set(GRAPHS[name].foreign)):
        raise WaveholdError(f"{next(iter(foreign))}:= does not belong to the {name} graph")
    return arguments


def plan_graph(name: str, given: Mapping[str, Any]) -> Graph:
    """Load and check all that its nodes will. Nothing is started or written."""
    arguments = graph_arguments(name, given)
    try:
        out = Path(arguments.out or next_run_folder(GRAPHS[name].stem))
        require_unused(out)
        return GRAPHS[name].plan(changed(arguments, out=str(out)))
    except OSError as error:
        raise WaveholdError(str(error)) from None
