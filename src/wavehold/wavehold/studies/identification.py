"""Simulated identification runs, as a user would record them, and shipped models from them."""

from dataclasses import replace

from wavehold.control.identify import Identify
from wavehold.control.pid import Pid
from wavehold.control.settings import load_control
from wavehold.learning import paper_model
from wavehold.learning.model import Model
from wavehold.learning.settings import load_training
from wavehold.settings import changed
from wavehold.sim.loop import simulate
from wavehold.sim.run import Run
from wavehold.sim.scenario import Scenario
from wavehold.sim.sea import load_sea
from wavehold.studies.paper_training import train_paper_model
from wavehold.studies.training import train
from wavehold.vehicle.parameters import Vehicle

SEED, SECONDS = 1500, 600.0


def identify(scenario: Scenario, rate: float, known: Vehicle | None = None) -> Run:
    """`known` is the vehicle file that the user has, if that is not the true one."""
    control, vehicle = load_control(), known or scenario.vehicle
    hold = Pid(vehicle, control, 1 / rate, control.fallback)
    return simulate(scenario, Identify(hold, vehicle, control, scenario.seed))


def make_surrogate(vehicle: Vehicle, seconds: float = SECONDS, updates: int = 3000) -> Model:
    """From the true motion in irregular waves, so that sensor noise can be added afterwards."""
    options = changed(load_training(), noise_floor=[0] * 6, rollout=1, updates=updates)
    run = identify(Scenario(load_sea(), vehicle, SEED + 1, seconds), options.max_rate)
    model, _ = train([run.as_measured("simulated")], vehicle, options)
    return replace(model, provenance=model.provenance | {"source": "simulation"})


def make_paper_model(vehicle: Vehicle, seconds: float = SECONDS) -> paper_model.PaperModel:
    """In the sea that it will meet, and through the estimator: kinder than the paper."""
    run = identify(Scenario(load_sea(), vehicle, SEED, seconds), paper_model.RATE)
    return train_paper_model([run.as_logged("simulated")])
