"""Hold an underwater vehicle still in waves."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:  # but not the simulator's names: every layer imports this file
    from wavehold.control.registry import make_controller
    from wavehold.core.errors import WaveholdError
    from wavehold.core.state import Reference, State
    from wavehold.core.tracking import pose_error
    from wavehold.vehicle.parameters import load_vehicle

__all__ = [
    "Reference",
    "Scenario",
    "State",
    "WaveholdError",
    "load_sea",
    "load_vehicle",
    "make_controller",
    "pose_error",
    "simulate",
]
__version__ = "0.5.0"

# Loaded on first use, so that `wavehold --help` does not wait for numpy.
_HOMES = {
    "Reference": "core.state",
    "Scenario": "sim.scenario",
    "State": "core.state",
    "WaveholdError": "core.errors",
    "load_sea": "sim.sea",
    "load_vehicle": "vehicle.parameters",
    "make_controller": "control.registry",
    "pose_error": "core.tracking",
    "simulate": "sim.loop",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'wavehold' has no attribute {name!r}")
    return getattr(import_module(f"wavehold.{_HOMES[name]}"), name)
