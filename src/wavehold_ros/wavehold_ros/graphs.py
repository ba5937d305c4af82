"""The graphs as data. `ros2 launch` and `wavehold up` both start what is described here."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from wavehold.errors import WaveholdError
from wavehold.files import next_run_folder, require_unused
from wavehold.settings import changed, validate
from wavehold_ros.arguments import DISCOVERY_VARIABLE, PARAMETERS, Arguments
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


def _sim(arguments: Arguments) -> Graph:
    # Load everything here, so that a mistake gets one line and no node starts.
    arguments.experiment().controller(arguments.controller)
    out = Path(arguments.out or next_run_folder("ros"))
    require_unused(out)
    require_vacant(arguments.namespace, arguments.discovery)
    out.mkdir(parents=True, exist_ok=True)

    values = changed(arguments, out=str(out)).model_dump()
    controller = [arguments.controller_node] if arguments.controller_node else []
    names = ["plant", "estimator", "predictor", *controller, "supervisor", "recorder"]
    return Graph(
        {name: {key: values[key] for key in PARAMETERS[name]} for name in names},
        # The supervisor answers for a lost estimator or controller, and the run shows how.
        ("estimator", "predictor", "recorder", *controller),
        arguments.namespace,
        {DISCOVERY_VARIABLE: arguments.discovery},
    )


GRAPHS: dict[str, Callable[[Arguments], Graph]] = {"sim": _sim}


def make_graph(name: str, arguments: Mapping[str, str]) -> Graph:
    if name not in GRAPHS:
        raise WaveholdError(f"unknown graph '{name}'; choose from: {', '.join(GRAPHS)}")
    return GRAPHS[name](validate(Arguments, arguments, name))
