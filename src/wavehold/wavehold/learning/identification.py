"""Simulated identification runs, as a user would record them, and shipped models from them."""

from dataclasses import replace
from itertools import cycle

import numpy as np

from wavehold.control.identify import Identify
from wavehold.control.pid import make_support
from wavehold.control.registry import FIXED_MPC, make_controller
from wavehold.control.settings import load_control
from wavehold.core.settings import changed
from wavehold.learning.evaluation import Evaluation
from wavehold.learning.paper_training import train_paper_model
from wavehold.learning.settings import TrainingSettings
from wavehold.learning.training import train
from wavehold.models import paper
from wavehold.models.motion import Model
from wavehold.sim.loop import simulate
from wavehold.sim.run import Run
from wavehold.sim.scenario import Scenario
from wavehold.sim.sea import load_sea
from wavehold.vehicle.parameters import Vehicle

SEED, SECONDS = 1500, 600.0
PAPER_SHAKES = (0.02, 0.04, 0.07, 0.1, 0.15)
# One vehicle's thruster errors, for logs and runs that must all be of the same one.
GAINS = tuple(1 + 0.05 * np.random.default_rng(SEED).uniform(-1, 1, 8))


def identify(
    scenario: Scenario, rate: float, known: Vehicle | None = None, shake: float = 0
) -> Run:
    """`known` is the vehicle file that the user has, if that is not the true one.

    `shake` replaces the default random thrust.
    """
    control, vehicle = load_control(), known or scenario.vehicle
    if shake:
        control = changed(control, identify={"thrust": shake})
    hold = make_support(vehicle, control, 1 / rate)
    # Without monitors: the stronger shaking that some models need would leave the geofence.
    return simulate(scenario, Identify(hold, vehicle, control, scenario.seed), monitors=[])


def make_surrogate(vehicle: Vehicle, training: TrainingSettings) -> tuple[Model, Evaluation]:
    """From the true motion in irregular waves, so that sensor noise can be added afterwards.

    One log is of a loose hold and one of a tight one. A single feedback law would leave it open
    how much of the motion at the waves' own frequency is the thrust's.
    """
    options = changed(training, noise_floor=[0] * 6, delay_margin=0, gain_margin=0)
    scenario = Scenario(load_sea(), vehicle, SEED + 1, SECONDS / 2, thruster_gains=GAINS)
    loose = identify(scenario, options.max_rate)
    first, _ = train([loose.as_logged("loose")], vehicle, changed(training, updates=0))
    holding = Identify(make_controller(FIXED_MPC, model=first), vehicle, load_control(), SEED)
    tight = simulate(replace(scenario, seed=SEED + 2), holding, monitors=[])
    model, evaluation = train(
        [loose.as_measured("loose"), tight.as_measured("tight")], vehicle, options
    )
    return replace(model, provenance=model.provenance | {"source": "simulation"}), evaluation


def simulated_paper_model(
    first: Scenario, runs: int = 15, epochs: int = paper.EPOCHS
) -> paper.PaperModel:
    """From runs on consecutive seeds.

    An LSTM alone goes wrong wherever its logs have not been, so they shake harder in turn.
    """
    shakes = zip(range(first.seed, first.seed + runs), cycle(PAPER_SHAKES))
    done = (identify(replace(first, seed=seed), paper.RATE, shake=shake) for seed, shake in shakes)
    return train_paper_model([run.as_logged("simulated") for run in done], epochs, first.vehicle)


def make_paper_model(vehicle: Vehicle) -> paper.PaperModel:
    """From half an hour in the sea that it will meet, an easier test than the paper's."""
    return simulated_paper_model(Scenario(load_sea(), vehicle, SEED + 10, 120))
