"""Loads the simulator's kernels, so that they can be compiled beside the estimator's."""

from wavehold.estimation import kernels
from wavehold.sim.plant import Plant
from wavehold.sim.sea import load_sea
from wavehold.sim.sensors import Sensors
from wavehold.vehicle.parameters import load_vehicle


def load_simulator() -> None:
    vehicle, sea = load_vehicle(), load_sea()
    Sensors(vehicle, sea.density, seed=0).step(Plant(vehicle, sea, seed=0, duration=1.0).step())


LOADERS = *kernels.LOADERS, load_simulator
"""All that a simulated hold needs."""
