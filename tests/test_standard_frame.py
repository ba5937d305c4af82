"""The standard BlueROV2, whose six thrusters cannot pitch it."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from wavehold import Reference, State, WaveholdError, make_controller
from wavehold.control.self_tuning.fit import first_guess
from wavehold.core.frames import from_euler, to_euler
from wavehold.core.settings import changed
from wavehold.learning.identification import identify
from wavehold.learning.inspection import inspect_log
from wavehold.learning.physical_fit import physical_fit
from wavehold.learning.settings import load_training
from wavehold.learning.training import train
from wavehold.models.paper import SHIPPED_PAPER_MODEL, load_paper_model, save_paper_model
from wavehold.safety.limits import OutputLimits
from wavehold.safety.monitors import Oscillation
from wavehold.sim import plant
from wavehold.sim.envelope import RANGES, Conditions, random_conditions
from wavehold.sim.loop import simulate
from wavehold.sim.scenario import Scenario
from wavehold.sim.sea import load_sea
from wavehold.vehicle.parameters import in_the_lab, load_vehicle
from wavehold.vehicle.thrust import ThrustMap

SIX, PITCH = load_vehicle("bluerov2"), 4
COASTAL = Scenario(load_sea("coastal"), SIX, 13, 35)


def angles(run):
    return np.degrees(to_euler(run.truth[:, plant.ATTITUDE : plant.VELOCITY].T))


def motion(run):
    return run.score(20).mae[:3].mean()


def free_motion(scenario):
    adrift = replace(scenario.trimmed(), sensing="exact")
    return motion(simulate(adrift, make_controller("none"), monitors=[]))


@pytest.mark.parametrize(("name", "share"), [("lstm-mpc", 0.08), ("pid", 0.3), ("smc", 0.7)])
def test_it_holds_in_waves_and_leaves_pitch_to_the_hull(name, share):
    run = simulate(COASTAL, make_controller(name, vehicle=SIX))
    assert not run.notices
    assert motion(run) < share * free_motion(COASTAL)
    assert np.abs(angles(run)[1]).max() < 10


@pytest.mark.parametrize("seed", [3, 4])
def test_it_holds_across_the_envelope(seed):
    scenario = random_conditions(seed, "bluerov2").scenario(seed, 35)
    run = simulate(scenario, make_controller(vehicle=SIX))
    assert not run.notices
    assert motion(run) < 0.3 * free_motion(scenario)


@pytest.mark.parametrize("name", ["lstm-mpc", "pid", "identify", "neuro-sliding"])
def test_a_pitch_that_stays_winds_nothing_up(name, control):
    still = changed(control, self_tuning={"shake": [0, 0, 0, 0, 5, 0]}, identify={"thrust": 1e-6})
    controller = make_controller(name, vehicle=SIX, settings=still, seed=0)
    level, thrust = Reference(None, (0, 0, 1), (1, 0, 0, 0)), ThrustMap(SIX.thrusters)
    for step in range(200):
        state = State(step / 25, (0, 0, 1), from_euler(0, 0.3, 0), np.zeros(6))
        assert np.abs(thrust.wrench(controller.step(state, level))).max() < 1e-6


@pytest.mark.parametrize("lag", RANGES["lag"])
def test_the_fallback_does_not_rock_the_hull_at_the_worst_corners(lag):
    worst = {"delay": 0.12, "jitter": 0.03, "stall": 0.12, "start_time": 0.06, "wu": 1, "gain": 1.3}
    scenario = Conditions(**worst, lag=lag, period=6, base="bluerov2").scenario(0, 30)
    calm = replace(scenario, sea=changed(scenario.sea, height=0))
    run = simulate(calm, make_controller("pid", vehicle=SIX, gentle=True))
    assert not run.notices
    assert np.degrees(run.score(20).mae[3:]).max() < 1.5


def test_the_mpc_fits_nothing_in_pitch():
    controller = make_controller(vehicle=SIX)
    simulate(replace(COASTAL, duration=15), controller)
    fit, guess = controller.tuner.identifier.fit, first_guess(SIX.body.total_inertia(), 6)
    changes = fit.inverse_mass != guess.inverse_mass
    assert_array_equal(changes, np.outer(SIX.thrusters.axes, SIX.thrusters.axes))
    assert not fit.drag[PITCH].any()


def test_it_stays_upright_under_way():
    def steer(t):
        return Reference([0.3, 0, 0, 0, 0, 0]) if t > 8 else COASTAL.hold_point()

    run = simulate(COASTAL, make_controller(vehicle=SIX), setpoint=steer)
    assert not run.notices
    assert np.abs(angles(run)[1]).max() < 20
    assert run.truth[run.t > 8, plant.POSITION + 2].std() < 0.02


def test_a_pitch_is_refused_and_a_roll_is_no_dead_thruster():
    def held(roll, pitch):
        point = COASTAL.hold_point()
        point.attitude = np.array(from_euler(*np.radians([roll, pitch, 30])))
        controller = make_controller("pid", vehicle=SIX)
        return simulate(replace(COASTAL, duration=20), controller, setpoint=lambda _: point)

    assert "cannot hold a pitch" in held(0, 10).notices[0][1]
    assert not (rolled := held(30, 0)).notices
    assert angles(rolled)[0, -100:].mean() > 15  # enough to need more than max_imbalance


@pytest.mark.parametrize("axis", [3, PITCH])
def test_only_a_driven_axis_can_oscillate(axis):
    monitor = Oscillation(SIX.thrusters.axes)
    monitor.reset("engaged")
    states = (
        State(t, (0, 0, 1), (1, 0, 0, 0), np.eye(6)[axis] * np.sin(12 * t))
        for t in np.arange(0, 4, 0.04)
    )
    assert any(monitor.check(each, None, np.zeros(6)) for each in states) == (axis != PITCH)


def test_no_pitch_command_is_passed_on(control):
    command = OutputLimits(control.safety, SIX.thrusters).apply(np.array([0.1] * 4 + [5, 0]), 16)
    assert_array_equal(command, [0.1] * 4 + [0, 0])


@pytest.mark.parametrize("name", ["lstm-mpc-fixed", "lstm-mpc-paper"])
def test_a_fixed_model_of_the_heavy_is_refused(name):
    with pytest.raises(WaveholdError, match="for the vectored_6dof frame, not this vectored one"):
        make_controller(name, vehicle=SIX)


@pytest.mark.parametrize("trained_on", [SIX, None])
def test_a_paper_model_of_this_frame_or_of_an_unknown_one_is_taken(tmp_path, trained_on):
    model = replace(load_paper_model(SHIPPED_PAPER_MODEL), trained_on=trained_on)
    save_paper_model(model, path := tmp_path / "paper.safetensors")
    assert load_paper_model(path).trained_on == trained_on
    assert make_controller("lstm-mpc-paper", path, SIX).period == 0.1


def test_its_logs_train_a_model_and_a_starting_fit():
    scenario = Scenario(load_sea(), lab := in_the_lab(SIX), 14, 120)
    log = identify(scenario, 25).as_logged("six")
    assert inspect_log(log, lab)["training"]["left_to_pid"] == {}
    assert physical_fit([log], lab).delay == pytest.approx(0.05, abs=0.015)
    model, _ = train([log], lab, changed(load_training(), updates=0))
    assert model.axes == lab.thrusters.axes
    assert model.provenance["left_to_pid"] == {}
    scenario = replace(scenario, seed=15, duration=35)
    run = simulate(scenario, make_controller("lstm-mpc-fixed", model))
    assert not run.notices
    assert motion(run) < 0.15 * free_motion(scenario)
