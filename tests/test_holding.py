"""The closed loop, on seeds that nothing was trained or tuned on."""

from copy import deepcopy
from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from lab import LAB_WU, lab_controller
from wavehold import Reference, State
from wavehold.control.registry import FIXED_MPC
from wavehold.core.frames import from_euler, to_euler
from wavehold.core.settings import changed
from wavehold.learning.pretrain import collect
from wavehold.learning.settings import load_training
from wavehold.learning.training import train
from wavehold.models.motion import Sampling
from wavehold.sim import plant
from wavehold.sim.loop import simulate
from wavehold.sim.scenario import Scenario
from wavehold.sim.sea import load_sea
from wavehold.util.metrics import mae, wave_band


def error(name, sea, vehicle, /, seeds=(11, 12), duration=60, **options):
    runs = [
        simulate(Scenario(sea, vehicle, seed, duration), lab_controller(name, **options))
        for seed in seeds
    ]
    assert {text for run in runs for _, text in run.notices} <= {""}
    return np.mean([run.score().mae for run in runs], axis=0)


def test_the_standard_scenario_meets_its_targets(vehicle):
    ours, pid, stabilize = (
        error(name, load_sea(), vehicle) for name in (FIXED_MPC, "pid", "stabilize")
    )
    assert (ours / pid).mean() < 0.35
    assert (ours / pid).max() < 0.6
    assert (ours / stabilize < [0.1, 0.1, 0.1, 0.16, 0.44, 0.34]).all()
    assert (pid / stabilize < 0.5).all()


@pytest.mark.parametrize("sea", ["basin-regular", "coastal"])
def test_other_seas_beat_the_pid(vehicle, sea):
    ours, pid = (error(name, load_sea(sea), vehicle, [11]) for name in (FIXED_MPC, "pid"))
    assert (ours / pid).mean() < 0.7


def test_a_measured_sea(vehicle, measured):
    sea = load_sea(measured / "waves" / "marin_irregular.csv")
    ours, pid = (error(name, sea, vehicle, [11]) for name in (FIXED_MPC, "pid"))
    assert (ours / pid).mean() < 0.5


def test_calm_water_stays_calm(vehicle):
    run = simulate(Scenario(load_sea("calm"), vehicle, 11, 40), lab_controller())
    assert run.score().mae.max() < 0.005
    assert run.score().thrust < 1.5


@pytest.mark.parametrize("sea", ["basin-irregular", "coastal"])
@pytest.mark.parametrize("misfit", ["light", "late"])
def test_a_vehicle_that_the_model_does_not_fit_goes_to_the_pid_and_stays_upright(
    vehicle, sea, misfit
):
    late = changed(vehicle, thrusters={"command_delay": 0.1})
    other = late if misfit == "late" else LAB_WU
    scenario = Scenario(load_sea(sea), other, 0, 30)
    run, free = (
        simulate(scenario, lab_controller(name, vehicle=other)) for name in (FIXED_MPC, "none")
    )
    when, why = run.notices[-1]
    assert "does not predict this vehicle" in why
    assert (when < 5, run.final_mode) == (True, "fallback")
    assert np.linalg.norm(run.score().mae[:3]) < np.linalg.norm(free.score().mae[:3])
    assert (
        np.degrees(np.abs(to_euler(run.truth[:, plant.ATTITUDE : plant.VELOCITY].T)[:2])).max() < 25
    )


@pytest.mark.parametrize("sea", ["basin-irregular", "coastal"])
def test_without_a_dvl_waves_are_cancelled_and_drift_is_not_chased(vehicle, sea):
    blind = changed(vehicle, dvl={"loss": 1})
    held, free = (
        simulate(Scenario(load_sea(sea), blind, 11, 150), lab_controller(name))
        for name in (FIXED_MPC, "stabilize")
    )
    ours, theirs = (
        mae(wave_band(run.velocity, 1 / run.t[0], load_sea(sea).period)[run.t > 10, :2])
        for run in (held, free)
    )
    assert (ours / theirs).max() < 0.45
    assert {text for _, text in held.notices} <= {""}
    assert np.abs(held.command[held.t > 30, :2].mean(axis=0)).max() < 0.03
    assert np.linalg.norm(held.truth[-1, 1:3] - free.truth[-1, 1:3]) < 4


def test_an_identification_run_shakes_every_axis_inside_its_box(vehicle):
    run = simulate(Scenario(load_sea(), vehicle, 11, 60), lab_controller("identify"))
    assert np.diff(run.command, axis=0).std(axis=0).min() > 0.02
    assert np.abs(run.command).max() < 0.7
    assert np.abs(run.truth[:, 1:4] - [0, 0, 0.35]).max() < 0.2


def model_from_three_minutes(vehicle, logged):
    run = simulate(Scenario(load_sea(), logged, 20, 180), lab_controller("identify"))
    return train([run.as_logged("log")], vehicle, changed(load_training(), updates=0))[0]


@pytest.fixture(scope="module")
def logged_at_70_ms(vehicle):
    return model_from_three_minutes(vehicle, changed(vehicle, thrusters={"command_delay": 0.07}))


@pytest.mark.parametrize(
    ("name", "delay"),
    [(FIXED_MPC, 0.06), (FIXED_MPC, 0.07), ("lstm-mpc", 0.08), ("lstm-mpc", 0.11)],
)
def test_a_model_from_three_minutes_bears_a_change_of_delay(vehicle, logged_at_70_ms, name, delay):
    """Whether the fixed MPC bears 10 ms more depends on the log's random thrust."""
    flown, model = changed(vehicle, thrusters={"command_delay": delay}), deepcopy(logged_at_70_ms)
    assert error(name, load_sea(), flown, [11], 30, model=model)[:3].max() < 0.016


@pytest.mark.parametrize(("delay", "share"), [(0.05, 0.3), (0.08, 0.5), (0.13, 1.1), (0.25, 1.6)])
def test_the_pid_stays_stable_at_other_delays(vehicle, delay, share):
    """With these two longer delays, its thrust comes too late to help against 2 s waves."""
    slow = changed(vehicle, thrusters={"command_delay": delay})
    pid, free = (
        error(name, load_sea(), slow, [11], 30, vehicle=slow) for name in ("pid", "stabilize")
    )
    assert (pid / free)[:3].max() < share


@pytest.mark.parametrize("name", [FIXED_MPC, "pid"])
def test_a_pose_is_held_against_current_and_buoyancy(vehicle, name):
    buoyant = changed(vehicle, body={"volume": 0.0136}, tether={"length": 10})
    run = simulate(Scenario(load_sea("coastal"), buoyant, 11, 200), lab_controller(name))
    last = run.estimate[run.t > 140]
    assert_allclose(last[:, :3].mean(axis=0), [0, 0, 2.5], atol=0.01)
    assert_allclose(np.degrees(to_euler(last[:, 3:7].T)).mean(axis=1), [0, 0, 30], atol=0.5)
    # Nothing measures north and east, so the truth wanders with the DVL's noise.
    assert np.abs(run.truth[-1, plant.POSITION : plant.ATTITUDE] - [0, 0, 2.5]).max() < 0.15


@pytest.mark.parametrize("name", [FIXED_MPC, "pid"])
def test_a_velocity_is_tracked(vehicle, name):
    wanted = Reference([0.25, -0.1, 0.03, 0, 0, 0.15])
    run = simulate(
        Scenario(load_sea("coastal"), vehicle, 11, 40),
        lab_controller(name),
        setpoint=lambda t: wanted,
    )
    assert_allclose(
        run.velocity[run.t > 20].mean(axis=0),
        wanted.velocity,
        atol=0.01 if name == FIXED_MPC else 0.02,
    )


def test_a_new_pose_is_reached_gently(vehicle):
    goal = Reference(position=(2, -1, 3.5), attitude=from_euler(0, 0, np.radians(-170)))
    run = simulate(
        Scenario(load_sea("coastal"), vehicle, 11, 50), lab_controller(), setpoint=lambda t: goal
    )
    assert_allclose(run.estimate[-1, :3], goal.position, atol=0.03)
    assert np.degrees(to_euler(run.estimate[-1, 3:7])[2]) == pytest.approx(-170, abs=1)
    assert np.linalg.norm(run.velocity[run.t > 4, :3], axis=1).max() < 0.26


def test_extra_delay_is_allowed_for(vehicle, control):
    model = model_from_three_minutes(vehicle, vehicle)
    slow, settings = (
        changed(vehicle, thrusters={"command_delay": 0.13}),
        changed(control, mpc={"extra_delay": 2}),
    )
    told = error(FIXED_MPC, load_sea(), slow, [11], model=model, settings=settings)
    assert (told / error("pid", load_sea(), slow, [11], vehicle=slow)).max() < 0.5


def test_a_model_from_slow_logs_beats_the_tuned_pid_in_translation(vehicle, control):
    logs = [collect(vehicle, control, 10, None, seed) for seed in range(20, 34)]
    model, _ = train(logs, vehicle, changed(load_training(), updates=0))
    assert model.rate == 10
    ours, pid = (error(name, load_sea(), vehicle, model=model) for name in (FIXED_MPC, "pid"))
    assert (ours / pid)[:3].mean() < 0.8


def test_a_seed_gives_one_run_and_the_controller_sees_no_truth(vehicle):
    seen, controller = [], lab_controller("pid")
    step = controller.step
    controller.step = lambda state, reference: (
        seen.append(state.velocity),
        step(state, reference),
    )[1]
    first, second = (simulate(Scenario(load_sea(), vehicle, 11, 5), controller) for _ in range(2))
    assert_array_equal(first.truth, second.truth)
    assert 1e-3 < np.abs(np.array(seen[-50:]) - second.velocity[-50:])[:, :3].mean() < 1e-2


def test_a_model_from_fast_logs_gets_the_same_averaging_live(vehicle, model):
    controller = lab_controller(model=replace(model, sampling=Sampling(25, False, True, 4)))
    assert controller.input_period == pytest.approx(0.01)
    for tick in range(9):
        controller.step(
            State(tick / 100, (0, 0, 1), (1, 0, 0, 0), np.full(6, tick / 100)), Reference()
        )
    assert_allclose(controller._last_motion, [0.08] * 3 + [0.065] * 3)
    run = simulate(Scenario(load_sea("calm"), vehicle, 0, 2), controller)
    assert_allclose(np.diff(run.t), 0.04)
