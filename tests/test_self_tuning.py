"""The default controller, which is told nothing of the true vehicle, link or sea."""

import json
from collections import deque
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from wavehold import Reference, State, WaveholdError, make_controller
from wavehold.control.mpc.qp import SolveError
from wavehold.control.self_tuning import sea
from wavehold.control.self_tuning.model import SHIPPED_SELF_TUNING, load_self_tuning
from wavehold.control.self_tuning.response import PERIOD
from wavehold.core.frames import to_euler
from wavehold.core.readings import Imu
from wavehold.core.settings import changed
from wavehold.learning.correction.training import pretrain_correction
from wavehold.report.running import running
from wavehold.sim import plant
from wavehold.sim.envelope import RANGES, Conditions, random_conditions
from wavehold.sim.loop import simulate
from wavehold.sim.sensors import Sensors
from wavehold.studies.envelope import runs, study
from wavehold.vehicle.parameters import load_vehicle
from wavehold.vehicle.thrust import ThrustMap

WORST_LINK = {"delay": 0.12, "jitter": 0.03, "stall": 0.12}
LIGHT = {"wu": 1.0, "gain": 1.3}


def hold(conditions, seconds=30, controller=None, **changes):
    controller = controller or make_controller()
    scenario = replace(conditions.scenario(7, seconds), **changes)
    point = conditions.hold_point(scenario)
    return simulate(scenario, controller, setpoint=lambda _: point), controller


def motion(run, since=20, until=np.inf):
    return np.abs(run.velocity[(run.t > since) & (run.t < until), :3]).mean()


@pytest.fixture(scope="module")
def default():
    return hold(Conditions(), 40)


@pytest.mark.parametrize(
    ("conditions", "share"),
    [
        (Conditions(), 0.15),
        (Conditions(**WORST_LINK, **LIGHT, lag=0.04), 0.35),
        (Conditions(delay=0.015, jitter=0, start_time=0, lag=0.04, **LIGHT), 0.15),
        (Conditions(period=9, current=0.3, tether=30, payload=4, gain=0.65, buoyancy=6), 0.1),
        (random_conditions(3), 0.25),
    ],
)
def test_it_holds_with_no_training(control, conditions, share):
    run, _ = hold(conditions, 40)
    free = runs.run_case(control, 40, runs.Job("", conditions, 7, runs.FREE))
    # On the quickest vehicle, about one first fit in twenty has a wrong delay, and is made again.
    settled = 10 if conditions.delay < 0.02 else 0
    assert not [notice for notice in run.notices if notice[0] >= settled]
    assert motion(run) < share * free.motion


def test_it_finds_that_the_accelerometers_are_later_than_the_gyros(monkeypatch):
    forces, step = deque(maxlen=3), Sensors.step  # two samples, or 20 ms

    def late(reading):
        if not isinstance(reading, Imu):
            return reading
        forces.append(reading.specific_force)
        return reading._replace(specific_force=forces[0])

    monkeypatch.setattr(Sensors, "step", lambda self, rows: list(map(late, step(self, rows))))
    run, controller = hold(Conditions(wu=1.0), 40)
    translation, rotation = controller.tuner.identifier.fit.delays
    assert translation - rotation == pytest.approx(0.02, abs=0.006)
    assert not run.notices and motion(run) < 0.011


def test_it_is_still_within_ten_seconds_and_shakes_gently(default):
    run, _ = default
    assert motion(run, 8, 12) < 2 * motion(run)
    calm, _ = hold(Conditions(), 6, sea=changed(Conditions().scenario(0, 6).sea, height=0))
    assert np.abs(calm.velocity[:, :3]).max() < 0.15
    assert np.degrees(np.abs(calm.velocity[:, 3:]).max()) < 25
    assert calm.position_error.max() < 0.15


def test_it_finds_the_delay_the_start_time_and_a_weak_thruster():
    _, controller = hold(Conditions(delay=0.1, start_time=0.05, weak_gain=0.6, weak_motor=3), 40)
    found = controller.diagnostics()
    assert found["delay_ms"] == pytest.approx(110, abs=12)
    assert found["start_time_ms"] == pytest.approx(50, abs=10)
    horizontal = np.array(found["thruster_gains"][:4])
    assert horizontal[2] / np.delete(horizontal, 2).mean() == pytest.approx(0.6, abs=0.2)
    assert np.argmin(found["thruster_gains"]) == 2


def test_the_loop_keeps_its_stated_margin(default):
    _, controller = default
    loops = controller.tuner.dynamics.loops(controller.tuner.latency)
    lead = loops[0].first_move @ controller.tuner.sea.weights[:, :, ::-1]
    responses = np.repeat([loop.response for loop in loops], 3, axis=0)
    complementary = np.abs(responses * np.fft.rfft(lead, sea.POINTS))
    assert (complementary * controller.tuner.margin).max() < 1.5
    assert_allclose(complementary[:, 0], 1, atol=0.01)  # so there is no steady error
    assert 0.18 < controller.diagnostics()["margin"] < 0.4


def test_the_lstm_makes_it_stiller(default, control):
    linear = make_controller(settings=changed(control, self_tuning={"lstm_share": 0}))
    assert motion(default[0]) < 0.92 * motion(hold(Conditions(), 40, linear)[0])


def test_it_follows_a_jump_in_the_delay():
    late = Conditions(delay=0.11).vehicle()
    run, controller = hold(Conditions(), 35, changes=((15, late),))
    assert run.final_mode == "engaged"
    assert controller.diagnostics()["delay_ms"] == pytest.approx(120, abs=12)
    assert motion(run, 23) < 0.025


def test_a_dead_thruster_is_found_and_allowed_for():
    dead = Conditions(weak_gain=0, weak_motor=5).vehicle()
    run, controller = hold(Conditions(), 35, changes=((12, dead),))
    assert run.final_mode == "engaged"
    assert controller.diagnostics()["thruster_gains"][4] < 0.15
    assert motion(run, 25) < 0.02


def test_a_pitch_of_45_degrees_is_reached_and_held():
    run, _ = hold(Conditions(pitch=45, period=5))
    pitch = to_euler(run.truth[run.t > 20, plant.ATTITUDE : plant.VELOCITY].T)[1]
    assert not run.notices
    assert np.abs(np.degrees(pitch) - 45).max() < 3


@pytest.mark.parametrize("solver", ["daqp", pytest.param("acados", marks=pytest.mark.acados)])
def test_when_thrust_runs_out_attitude_and_depth_come_first(control, solver):
    weak = changed(control, limits={"thrust": 0.15}, mpc={"solver": solver})
    conditions = Conditions(period=5)
    run, controller = hold(conditions, 30, make_controller(settings=weak))
    thrust = ThrustMap(load_vehicle().thrusters)
    loads = [thrust.load(wrench) for wrench in thrust.wrench(run.command)]
    assert controller.solver.name == solver
    assert not run.notices
    assert np.percentile(loads, 90) > 0.12
    assert max(loads) < 0.18
    score = run.score(20)
    assert score.mae[2] < 0.02 < score.cvar[:2].max()
    assert np.degrees(score.attitude_peak) < 8


def test_after_a_failed_solve_the_fallback_holds_and_the_mpc_returns(monkeypatch):
    controller, modes = make_controller(), []

    def fail(*_):
        raise SolveError("on purpose")

    def on_step(step):
        modes.append(step.pipeline.supervisor.mode)
        if 10 < step.t < 10.05:
            monkeypatch.setattr(controller, "_plan", fail)
        elif modes[-1] == "fallback":
            monkeypatch.undo()

    run = simulate(Conditions().scenario(7, 30), controller, on_step=on_step)
    assert modes.count("fallback") * PERIOD == pytest.approx(3, abs=0.2)
    assert "on purpose" in run.notices[0][1]
    assert run.final_mode == "engaged"
    assert motion(run, 22) < 0.015


@pytest.mark.parametrize("lag", RANGES["lag"])
def test_the_fallback_is_stable_at_the_worst_corners(lag):
    corner = Conditions(**WORST_LINK, **LIGHT, lag=lag, start_time=0.06, period=6)
    calm = changed(corner.scenario(0, 30).sea, height=0)  # so that any motion is its own
    run, _ = hold(corner, 30, make_controller("pid", gentle=True), sea=calm)
    assert not run.notices
    assert np.degrees(run.score(20).mae[3:]).max() < 2  # seeds give 0.8 to 1.6


def test_what_it_learned_starts_the_next_hold(tmp_path):
    odd = Conditions(delay=0.11, **LIGHT)
    first, controller = hold(odd, 25)
    controller.save(tmp_path)
    second, _ = hold(odd, 6, make_controller(model=tmp_path / "learned.safetensors"))
    assert motion(second, 1, 6) < 0.92 * motion(first, 1, 6)
    assert load_self_tuning().fit is None


def test_a_damaged_model_is_refused(tmp_path):
    (tmp_path / "cut").write_bytes(SHIPPED_SELF_TUNING.read_bytes()[:-40])
    with pytest.raises(WaveholdError):
        make_controller(model=tmp_path / "cut")


def test_bare_steps_on_another_plant_need_only_states():
    """Six masses behind a delay and a lag, with missed steps and a long gap."""
    vehicle, controller, rng = load_vehicle(), make_controller(), np.random.default_rng(0)
    thrust, mass = ThrustMap(vehicle.thrusters), 0.7 * vehicle.body.total_inertia()
    velocity, force, sent, speeds = np.zeros(6), np.zeros(6), [np.zeros(6)] * 9, []
    for tick in range(3500):
        t = tick / 100
        sent.append(sent[-1])
        if tick % 4 == 0 and tick % 97 > 3:
            state = State(t + 5 * (t > 12), (0, 0, 1), (1, 0, 0, 0), rng.normal(velocity, 0.001))
            sent[-1] = thrust.wrench(controller.step(state, Reference()))
        force += 0.12 * (sent[-9] - force)
        velocity += 0.01 * (force / mass - 0.5 * velocity + 0.25 * np.sin(2.2 * t + np.arange(6)))
        speeds.append(np.abs(velocity))
    assert controller.notice == ""
    assert np.mean(speeds[-800:], axis=0).max() < 0.1 * 0.25 / 2.2


@pytest.mark.parametrize("bad", [np.nan, np.inf, 1e30])
def test_bad_input_gives_a_safe_command_and_a_notice(bad):
    controller = make_controller()
    for step in range(20):
        velocity = [bad if step > 5 else 0.0] * 6
        command = controller.step(State(step / 25, (0, 0, 1), (1, 0, 0, 0), velocity), Reference())
        assert np.abs(command).max() < 0.5
    assert_array_equal(command, 0)
    assert "not a usable number" in controller.notice


def test_a_clamped_vehicle_gets_bounded_thrust(control):
    controller, thrust = make_controller(), ThrustMap(load_vehicle().thrusters)
    for step in range(500):
        state = State(step / 25, (0, 0, 1), (1, 0, 0, 0), np.zeros(6))
        command = controller.step(state, Reference(position=(1, 0, 1)))
        assert thrust.load(thrust.wrench(command)) < 1.6 * control.limits.thrust
    assert command[0] > 0


def test_pretraining_gives_a_model_that_predicts(control):
    with ThreadPoolExecutor(1) as pool:
        model, left = pretrain_correction(control, pool, rounds=((5, 100),))
    assert left < 0.99
    assert make_controller(model=model).step(
        State(0, (0, 0, 1), (1, 0, 0, 0), [0] * 6), Reference()
    ).shape == (6,)


def test_the_study_reports_each_case_and_the_weakest(control, tmp_path, monkeypatch):
    monkeypatch.setattr("wavehold.report.running.workers", lambda _: ThreadPoolExecutor(1))
    monkeypatch.setattr(study, "range_ends", lambda: {"lag 0.2": Conditions(lag=0.2)})
    monkeypatch.setattr(runs, "CHANGES", runs.CHANGES[:1])
    monkeypatch.setattr(runs, "LAB_SETTLING_TIME", 10)
    monkeypatch.setattr(study.no_dvl, "SEEDS", (20,))
    monkeypatch.setattr(study.no_dvl, "SECONDS", 30)
    for name in ("RANDOM_SEED", "ENDS_SEED", "CHANGE_SEED", "LAB_SEED"):
        monkeypatch.setattr(study, name, 20)  # its own seeds are for the figures alone
    with running("envelope", tmp_path, None) as started:
        study.study_envelope(started, control, 1, 1, 23)
    results = json.loads((tmp_path / "results.json").read_text())
    assert [case["case"] for case in results["cases"]] == ["lag 0.2", "random 20"]
    assert all(0 < case["against_free"] < case["against_pid"] < 1 for case in results["cases"])
    assert results["seconds_to_settle"].keys() == {"engaging", runs.CHANGES[0]}
    assert [each["period"] for each in results["without_dvl"]] == [5, 9, 5, 9]
    assert "The weakest cases" in (tmp_path / "report.html").read_text()


def test_a_first_state_that_a_stall_held_up_does_not_spoil_the_tuning(default, tmp_path):
    default[1].save(tmp_path)
    controller = make_controller(model=tmp_path / "learned.safetensors")
    with np.errstate(divide="raise", invalid="raise"):
        for step in range(20):
            controller.step(
                State(step / 25, (0, 0, 1), (1, 0, 0, 0), [0] * 6, latency=0.9), Reference()
            )
    assert np.isfinite(controller.tuner.sea._margin_noise).all()


def test_each_part_that_the_study_takes_away_costs_stillness(control):
    motions = [
        runs.run_case(control, 45, runs.Job("default", Conditions(), 0, name)).motion
        for name in (runs.TESTED, runs.NO_LSTM, runs.NO_SPECTRUM)
    ]
    assert motions[0] < motions[1] < motions[2]
