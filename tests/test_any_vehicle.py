"""Training with the defaults on vehicles and logs that nothing was tuned for."""

import json
from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from safetensors import safe_open
from safetensors.numpy import load_file, save_file

from lab import LAB, LAB_WU, lab_controller
from wavehold import WaveholdError
from wavehold.control import identify as shaking
from wavehold.control.pid import Pid, make_support
from wavehold.control.settings import load_control
from wavehold.core.settings import changed
from wavehold.learning.evaluation import evaluate
from wavehold.learning.fitting import Fitter
from wavehold.learning.identification import identify
from wavehold.learning.inspection import inspect_log
from wavehold.learning.preparation import prepare
from wavehold.learning.settings import load_training
from wavehold.learning.training import UNSTEADY, _unsteady, train
from wavehold.learning.validation import Check
from wavehold.logs.log import motion_log
from wavehold.models.motion import (
    NEVER_VARIED,
    ONLY_FEEDBACK,
    SHIPPED_MODEL,
    load_model,
    save_model,
)
from wavehold.models.plausibility import misfit
from wavehold.models.surrogate import _zeros, faded
from wavehold.report.logs import inspection_lines
from wavehold.sim.loop import simulate
from wavehold.sim.scenario import Scenario
from wavehold.sim.sea import load_sea

LINEAR = changed(load_training(), updates=0, window=1.5)
QUICK = changed(LINEAR, noise_floor=[0.002] * 3 + [0.004] * 3)
GAINS = (1.12, 0.9, 1.0, 0.86, 0.95, 1.1, 0.88, 1.05)
OTHER = Scenario(load_sea(), LAB_WU, 20, 240, "physics", "direct", GAINS)


@pytest.fixture(scope="module")
def log(vehicle):
    return identify(OTHER, 25, vehicle).as_logged("other")


def support():
    return make_support(LAB, load_control(), 0.04)


def fly(controller):
    return simulate(replace(OTHER, seed=11, duration=30), controller)


def test_another_vehicle_is_held_with_the_defaults(vehicle, log):
    model, _ = train([log], vehicle, LINEAR)
    ours, pid = (
        fly(lab_controller(model=model)),
        fly(lab_controller("pid", vehicle=OTHER.vehicle)),
    )
    assert not ours.notices
    assert (ours.score().mae / pid.score().mae).mean() < 0.4
    # The check saw only the log, yet it foretells the hold, but for the sensor's 5 mm/s.
    assert_allclose(
        model.provenance["check"]["mpc"][:3], np.hypot(ours.score().rmse[:3], 0.005), rtol=0.6
    )


def test_a_zero_that_chance_made_unstable_does_not_fail_the_check(vehicle):
    log = identify(Scenario(load_sea(), vehicle, 1002, 180), 25).as_logged("short")
    exact = Fitter(prepare([log], vehicle, LINEAR), vehicle).linear(np.zeros(6))
    growth = [each.real[np.abs(each) < 10].max() for each in map(_zeros, (exact, faded(exact)))]
    assert growth[0] > 0.3
    assert growth[1] == pytest.approx(-0.2)
    assert max(train([log], vehicle, QUICK)[0].provenance["check"]["mpc"][:3]) < 0.01


def test_an_axis_that_the_lstm_spoils_goes_back_to_least_squares(vehicle, log, monkeypatch):
    def spoil_heave(_, model, *__):
        linear = model.linear.copy()
        linear[2, :, 8] *= 0.1
        return replace(model, linear=linear, output_bias=np.full(6, 1e-3))

    monkeypatch.setattr(Fitter, "with_network", spoil_heave)
    # A short log would lose the whole LSTM, and not one axis of it.
    monkeypatch.setattr("wavehold.learning.training.SHORT_LOG", 0)
    model, _ = train([log], vehicle, changed(QUICK, updates=1))
    assert all(model.axes)
    assert model.output_bias[2] == 0 < model.output_bias[0]


def test_inspect_says_that_a_plain_hold_teaches_no_control(vehicle):
    held = simulate(Scenario(load_sea("coastal"), vehicle, 0, 60), lab_controller("pid"))
    verdict = inspection_lines(inspect_log(held.as_logged("held"), vehicle))[4]
    assert verdict.startswith("Can train a model: only one that predicts")
    assert f"{ONLY_FEEDBACK}: surge, sway, heave" in verdict


def test_an_axis_that_only_echoes_feedback_is_left_to_the_pid(vehicle, monkeypatch):
    monkeypatch.setattr(shaking, "SHARES", shaking.SHARES * [1, 0, 1, 1, 1, 1])
    model, _ = train([identify(OTHER, 25, vehicle).as_logged("log")], vehicle, QUICK)
    assert model.provenance["left_to_pid"] == {"sway": ONLY_FEEDBACK}
    assert misfit(model, vehicle) == ""
    ours, pid = fly(lab_controller(model=model)), fly(support())
    assert ours.notices[-1][1] == "training left sway to the pid"
    shares = ours.score().mae / pid.score().mae
    assert shares[1] == pytest.approx(1, abs=0.25)
    assert shares[[0, 2]].max() < 0.3


def test_an_axis_that_was_never_commanded_is_hidden_from_the_model(vehicle, control, monkeypatch):
    monkeypatch.setattr(shaking, "SHARES", shaking.SHARES * [0, 1, 1, 1, 1, 1])
    terms = ("proportional", "integral", "derivative")
    adrift = {term: [0, *getattr(control.support_pid, term)[1:]] for term in terms}
    settings = changed(control, support_pid=adrift, identify={"distance": 100})
    log = simulate(OTHER, lab_controller("identify", settings=settings), settings).as_logged("log")
    model, _ = train([log], vehicle, QUICK)
    assert model.provenance["left_to_pid"] == {"surge": NEVER_VARIED}
    assert model.learned.tolist() == [False] + [True] * 5
    ours, pid = fly(lab_controller(model=model)), fly(support())
    shares = ours.score().mae / pid.score().mae
    assert shares.max() < 1.3
    assert shares[1:3].max() < 0.5
    assert np.abs(ours.command[100:, 0]).mean() > 0.03


def test_a_plain_hold_teaches_no_axis_and_the_pid_flies(vehicle):
    hold = simulate(replace(OTHER, duration=60), support()).as_logged("hold")
    assert set(prepare([hold], vehicle, QUICK).unlearnable) == {ONLY_FEEDBACK}
    model, _ = train([hold], vehicle, QUICK)
    ours, pid = fly(lab_controller(model=model)), fly(support())
    assert_allclose(ours.score().mae, pid.score().mae, rtol=0.1)
    assert "every axis" in misfit(model, vehicle)
    again = simulate(replace(OTHER, seed=21, duration=60), support())
    assert set(prepare([again.as_logged("again")], vehicle, QUICK, model).unlearnable) == {
        ONLY_FEEDBACK
    }


def test_the_support_pid_stays_stable_at_10_hz_on_a_vehicle_lighter_than_its_file(vehicle, control):
    assert fly(Pid(vehicle, control, 0.1, control.support_pid)).score().mae[3:].max() < 0.12


def test_an_axis_does_not_pass_because_the_pid_swings_too():
    wild, calm = np.array([100, 0.6, 0.1, 0.1, 0.1, 0.1]), np.full(6, 0.01)
    assert _unsteady(Check(calm, wild, 2 * wild)).tolist() == [True, True] + [False] * 4


def test_the_check_withholds_a_model_that_cannot_bear_its_margins(vehicle):
    log = identify(Scenario(load_sea(), vehicle, 20, 180), 25).as_logged("log")
    model, _ = train([log], vehicle, changed(LINEAR, noise_floor=[0] * 6, delay_margin=0.04))
    assert UNSTEADY in model.provenance["left_to_pid"].values()
    assert not all(model.axes)


def test_more_logs_improve_a_model_and_its_file_keeps_what_that_takes(vehicle, log, tmp_path):
    signals = log.signals
    arrays = (
        signals["command"].t,
        np.hstack([signals["velocity"].values, signals["rates"].values]),
        signals["command"].values,
    )
    first, more, unseen = (
        motion_log(f"part-{start}", *(each[start:stop] for each in arrays))
        for start, stop in ((0, 700), (700, 4500), (4500, None))
    )
    save_model(train([first], vehicle, QUICK)[0], tmp_path / "first")
    base = load_model(tmp_path / "first")
    better, _ = train([more], vehicle, QUICK, base=base)
    together, _ = train([first, more], vehicle, QUICK)
    before, after, both = (evaluate(each, [unseen]).model[-1] for each in (base, better, together))
    assert (after < before).all()
    assert_allclose(after, both, rtol=0.02)
    assert [each["name"] for each in better.provenance["logs"]] == ["part-0", "part-700"]
    with pytest.raises(WaveholdError, match="already learned from this log"):
        train([first], vehicle, QUICK, base=base)
    with pytest.raises(WaveholdError, match="keeps no samples"):
        train([more], vehicle, QUICK, base=load_model(SHIPPED_MODEL))


def test_a_model_of_format_1_opens_whole(model, tmp_path):
    with safe_open(SHIPPED_MODEL, "numpy") as file:
        header = json.loads(file.metadata()["wavehold"])
    kept = {key: header[key] for key in ("rate", "vehicle", "provenance")} | {"version": 1}
    save_file(load_file(SHIPPED_MODEL), tmp_path / "old", metadata={"wavehold": json.dumps(kept)})
    old = load_model(tmp_path / "old")
    assert (old.axes, old.history) == ((True,) * 6, ([], [], []))
    assert_array_equal(old.linear, model.linear)
