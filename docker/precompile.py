"""Builds the acados solvers and the numba kernels into an image, by holding for a moment."""

from wavehold import make_controller
from wavehold.control.registry import DEFAULT_CONTROLLER, FIXED_MPC
from wavehold.control.settings import load_control
from wavehold.core.settings import changed
from wavehold.sim.kernels import LOADERS
from wavehold.sim.loop import simulate
from wavehold.sim.scenario import Scenario
from wavehold.sim.sea import load_sea
from wavehold.util import first_start
from wavehold.vehicle.parameters import DEFAULT_VEHICLE, LAB_VEHICLE, load_vehicle

first_start.load(*LOADERS)
# Naming the solver makes a failed build an error, where the default would fall back to DAQP.
settings = changed(load_control(), mpc={"solver": "acados"})
for name, vehicle in ((DEFAULT_CONTROLLER, DEFAULT_VEHICLE), (FIXED_MPC, LAB_VEHICLE)):
    scenario = Scenario(load_sea(), load_vehicle(vehicle), seed=0, duration=3.0)
    simulate(scenario, make_controller(name, settings=settings))
