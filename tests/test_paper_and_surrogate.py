"""The paper's controller, the surrogate plant, and the MPCs that ours is measured by."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose

from lab import lab_controller
from wavehold import WaveholdError
from wavehold.control.base import NoControl
from wavehold.control.registry import FIXED_MPC
from wavehold.control.settings import load_control
from wavehold.core.settings import CONFIG
from wavehold.learning.paper_network import PaperNetwork
from wavehold.models.lstm import Lstm
from wavehold.models.motion import SHIPPED_MODEL
from wavehold.models.paper import (
    SHIPPED_PAPER_MODEL,
    WINDOW,
    WindowedRollout,
    load_paper_model,
)
from wavehold.sim.experiment import Experiment
from wavehold.sim.loop import simulate
from wavehold.sim.scenario import Scenario
from wavehold.sim.sea import load_sea
from wavehold.sim.sensing import DirectSensing
from wavehold.sim.surrogate import load_surrogate
from wavehold.studies.baselines import ObserverMpc, OracleMpc, load_observer


@pytest.fixture(scope="module")
def basin(vehicle):
    return Scenario(load_sea(), vehicle, 11, 25)


@pytest.fixture(scope="module")
def surrogate(basin):
    return replace(basin, plant="surrogate", surrogate=load_surrogate())


def test_the_papers_network_has_its_size_and_its_rollout_matches_torch():
    torch.manual_seed(0)
    rng = np.random.default_rng(0)
    samples = rng.normal(size=(WINDOW + 6, 12))
    network = PaperNetwork([samples], "lstm", 64)
    assert network.size() == 20102
    model = network.export()
    scaled, basis = (samples - model.mean) / model.scale, rng.normal(size=(6, 6, 3))
    roll_out = WindowedRollout(Lstm(model.gates, model.gate_bias), scaled[: WINDOW - 1], 6)
    now, plan = scaled[WINDOW - 1, :6], scaled[WINDOW - 1 : -1, 6:]
    predicted, response, _ = roll_out(model.output, now, plan, basis)
    errors = (predicted - scaled[WINDOW:, :6]) * model.scale[:6]
    assert_allclose(errors, network.errors([samples], 6)[0], atol=1e-5)
    nudged = roll_out(model.output, now, plan + 1e-6 * basis[..., 1], basis)[0]
    assert_allclose(response[..., 1], (nudged - predicted) / 1e-6, atol=1e-6)


def test_the_tuned_paper_controller_beats_no_control_and_loses_to_ours(basin):
    tuned = load_control(CONFIG / "studies" / "paper-tuned.yaml")
    paper, free, ours = (
        simulate(basin, lab_controller(name, settings=tuned)).score().mae
        for name in ("lstm-mpc-paper", "none", FIXED_MPC)
    )
    assert (paper / free)[:3].mean() < 0.6
    assert (ours / paper).mean() < 0.5


def test_a_run_records_the_model_that_its_controller_used():
    experiment = Experiment.load(
        "calm", "bluerov2-heavy", None, None, 0, 5, controller="lstm-mpc-paper"
    )
    assert experiment.description()["model_sha256"] == load_paper_model(SHIPPED_PAPER_MODEL).sha256
    assert experiment.controller("pid").period == experiment.controller("lstm-mpc-paper").period


def test_a_model_goes_only_to_its_own_controller():
    assert lab_controller("lstm-mpc-paper", SHIPPED_PAPER_MODEL).period == 0.1
    with pytest.raises(WaveholdError, match="for the lstm-mpc-paper controller"):
        lab_controller(FIXED_MPC, SHIPPED_PAPER_MODEL)
    with pytest.raises(
        WaveholdError, match="for the lstm-mpc-fixed controller, not lstm-mpc-paper"
    ):
        lab_controller("lstm-mpc-paper", SHIPPED_MODEL)


def test_ours_lies_between_the_observer_and_the_oracle(basin, vehicle, control):
    observer, oracle = (
        kind(vehicle, control, 25, load_observer()) for kind in (ObserverMpc, OracleMpc)
    )
    limit = simulate(replace(basin, sensing="exact"), oracle, on_step=oracle.on_step).score().mae
    ours, practice, pid = (
        simulate(basin, each).score().mae
        for each in (lab_controller(), observer, lab_controller("pid"))
    )
    assert (limit / ours).max() < 0.5
    assert (ours / practice).mean() < 0.5
    assert (practice / pid).mean() < 1


def test_the_surrogate_keeps_its_waves_long_after_its_logs_end(surrogate, basin):
    run = simulate(replace(surrogate, duration=720, sensing="exact"), NoControl(0.2), monitors=[])
    real = simulate(replace(basin, duration=120, sensing="exact"), NoControl(0.2))
    first, last, physical = (
        np.linalg.norm(each[:, :3].std(axis=0))
        for each in (run.velocity[:600], run.velocity[-600:], real.velocity)
    )
    assert_allclose([first, last], physical, rtol=0.35)
    assert not run.notices


def test_the_surrogate_answers_a_controller_as_the_physical_plant_does(surrogate, basin):
    for name in ("pid", "lstm-mpc"):
        learned, real = (
            simulate(each, lab_controller(name)).score().mae for each in (surrogate, basin)
        )
        assert_allclose(learned[:3], real[:3], rtol=0.7)


def test_the_surrogate_flags_a_command_outside_its_data(surrogate):
    class Shove(NoControl):
        def _control(self, state, reference, elapsed):
            return np.array([0, 0, 0, 0, 0, 0.9]) * (1 < state.t < 1.1)

    (when, what), *_ = simulate(replace(surrogate, duration=2), Shove(0.04)).notices
    assert (what, round(when)) == ("the yaw thrust is outside the surrogate's data", 1)
    with pytest.raises(WaveholdError, match="keeps its samples"):
        load_surrogate(SHIPPED_MODEL)


def test_direct_sensing_has_the_papers_noise():
    truth, errors = np.zeros((1, 38)), []
    for seed in range(300):
        sensing, truth[0, 0] = DirectSensing(seed, noisy=True), 0.1
        early = sensing.measure(truth[-1]).velocity
        truth[0, 0] = 750.0  # by when the bias has walked to sqrt(3) times the white noise
        errors.append([early, sensing.measure(truth[-1]).velocity])
    early, late = np.std(errors, axis=0) / np.repeat([0.005, np.radians(0.05)], 3)
    assert_allclose([early, late], [[1] * 6, [2] * 6], rtol=0.15)
