from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import minimize

from lab import lab_controller
from wavehold import Reference, State, WaveholdError
from wavehold.control.mpc import gauss_newton as mpc
from wavehold.control.mpc.acados import AcadosSolver
from wavehold.control.mpc.qp import Constraints, DaqpSolver, SolveError
from wavehold.control.registry import FIXED_MPC
from wavehold.core.events import Code
from wavehold.core.frames import from_euler
from wavehold.core.settings import changed
from wavehold.sim.loop import simulate
from wavehold.sim.scenario import Scenario
from wavehold.sim.sea import load_sea
from wavehold.vehicle.thrust import ThrustMap

STILL = Reference(velocity=np.zeros(6))


def at(t, velocity=(0,) * 6, yaw=0.0):
    return State(t=t, position=(0, 0, 1), attitude=from_euler(0, 0, yaw), velocity=velocity)


def warmed(control, **changes):
    controller = lab_controller(settings=changed(control, **changes))
    # Just until the MPC takes over: a vehicle that ignores its thrust for long is a misfit.
    for step in range(100 - controller.model.window, 100):
        controller.step(at(step * controller.period), STILL)
    assert controller.notice == ""
    return controller, 100 * controller.period


def random_problem(seed, size=24, rows=32):
    rng = np.random.default_rng(seed)
    root = rng.normal(size=(40, size)) / 6
    constraints = Constraints(rng.normal(size=(rows, size)) * 0.1, 0.8, 0.68, 100.0, 40)
    return constraints, (root.T @ root, rng.normal(size=size) * 1.5, rng.uniform(-0.75, 0.75, rows))


def test_daqp_solves_the_stated_problem():
    constraints, (hessian, gradient, offset) = random_problem(0, 8, 10)

    def cost(z):
        excess = np.maximum(np.abs(constraints.loads @ z + offset) - 0.68, 0)
        return z @ hessian @ z / 2 + gradient @ z + 100 * excess @ excess / 2

    hard = {"type": "ineq", "fun": lambda z: 0.8 - np.abs(constraints.loads @ z + offset)}
    expected = minimize(cost, np.zeros(8), bounds=[(-1, 1)] * 8, constraints=hard, tol=1e-12).x
    assert np.abs(constraints.loads @ expected + offset).max() > 0.68
    assert_allclose(DaqpSolver(constraints).solve(hessian, gradient, offset), expected, atol=1e-4)


@pytest.mark.acados
@pytest.mark.parametrize("seed", range(5))
def test_acados_agrees_with_daqp_where_limits_bind(seed):
    constraints, problem = random_problem(seed)
    solution = AcadosSolver(constraints).solve(*problem)
    assert np.abs(constraints.loads @ solution + problem[2]).max() > 0.68
    assert_allclose(solution, DaqpSolver(constraints).solve(*problem), atol=1e-4)


@pytest.mark.acados
def test_acados_reports_nan_and_then_works_again():
    constraints, (hessian, gradient, offset) = random_problem(0)
    solver = AcadosSolver(constraints)
    before = solver.solve(hessian, gradient, offset)
    with pytest.raises(SolveError):
        solver.solve(hessian, gradient * np.nan, offset)
    assert_allclose(solver.solve(hessian, gradient, offset), before, atol=1e-5)


@pytest.mark.acados
def test_both_solvers_fly_the_same_run(vehicle, control):
    assert lab_controller().solver.name == "acados"
    scenario = Scenario(load_sea(), vehicle, 5, 30)
    scores = [
        simulate(scenario, lab_controller(settings=changed(control, mpc={"solver": name}))).score()
        for name in ("acados", "daqp")
    ]
    assert_allclose(scores[0].mae, scores[1].mae, rtol=0.15)


def test_without_acados_it_uses_daqp_and_says_so(monkeypatch, caplog, control):
    def refuse(_):
        raise WaveholdError("acados needs make and a C compiler")

    monkeypatch.setattr(mpc, "AcadosSolver", refuse)
    assert lab_controller().solver.name == "daqp"
    assert "C compiler; solving with DAQP" in caplog.text
    with pytest.raises(WaveholdError, match="compiler"):
        lab_controller(settings=changed(control, mpc={"solver": "acados"}))


@pytest.mark.parametrize("name", [FIXED_MPC, "pid"])
@pytest.mark.parametrize("axis", range(6))
def test_commands_oppose_motion(control, name, axis):
    def answer(speed):
        controller, t = warmed(control) if name == FIXED_MPC else (lab_controller(name), 0)
        return controller.step(at(t, speed * np.eye(6)[axis]), STILL)[axis]

    assert answer(0.01) < answer(0) < answer(-0.01)


@pytest.mark.parametrize("name", ["pid", "stabilize"])
def test_heading_takes_the_short_way_round(name):
    goal = Reference(attitude=from_euler(0, 0, np.radians(-150)))
    assert lab_controller(name).step(at(0, yaw=np.radians(150)), goal)[5] > 0


def test_stabilize_leaves_translation_alone():
    command = lab_controller("stabilize").step(at(0, [0.3] * 6), Reference(position=(5, 5, 5)))
    assert_array_equal(command[:3], 0)
    assert (command[3:] < 0).all()


@pytest.mark.parametrize("name", [FIXED_MPC, "pid"])
def test_thrust_and_slew_limits_hold(vehicle, control, name):
    limits = {"thrust": 0.3, "slew": 1.0}
    controller = (
        warmed(control, limits=limits)[0]
        if name == FIXED_MPC
        else lab_controller(name, settings=changed(control, limits=limits))
    )
    thrust, period = ThrustMap(vehicle.thrusters), controller.period
    commands = np.array(
        [
            controller.step(at(step * period), Reference([2, 1, 1, 0, 0, 0]))
            for step in range(100, 130)
        ]
    )
    wrenches = thrust.wrench(commands)
    assert controller.notice == ""
    assert 0.25 < max(map(thrust.load, wrenches)) < 0.31
    assert (np.abs(np.diff(wrenches, axis=0)) / thrust.axis_unit).max() < period + 0.012


def test_the_soft_limit_holds_the_mpc_back_before_the_hard_one(vehicle, control):
    def peak(share):
        settings = changed(control, limits={"thrust": 0.3, "soft_share": share})
        run = simulate(Scenario(load_sea(), vehicle, 5, 30), lab_controller(settings=settings))
        thrust = ThrustMap(vehicle.thrusters)
        return np.percentile([thrust.load(wrench) for wrench in thrust.wrench(run.command)], 95)

    assert peak(0.85) < peak(1.0) - 0.02


def test_pid_does_not_wind_up(control):
    pid = lab_controller("pid")
    for step in range(2000):
        pid.step(at(step * pid.period), Reference([3, 0, 0, 0, 0, 0]))
    after = [
        pid.step(at(step * pid.period), Reference([-0.1, 0, 0, 0, 0, 0]))
        for step in range(2000, 2010)
    ]
    assert after[-1][0] < 0


def test_pid_does_not_wind_up_against_a_limit_that_comes_after_it():
    def integral(share):
        pid = lab_controller("pid", gentle=True)
        for step in range(250):
            pid.applied(share * pid.step(at(step * pid.period), Reference([0.1, 0, 0, 0, 0, 0])))
        for step in range(250, 260):
            command = pid.step(at(step * pid.period), STILL)
        return command[0]

    assert integral(1.0) > 0.2
    assert abs(integral(0.5)) < 0.1


def test_each_identification_run_shakes_differently_unless_it_is_seeded():
    def shakes(seed):
        controller = lab_controller("identify", seed=seed)
        return np.array([controller.step(at(step / 25), STILL) for step in range(10)])

    assert_array_equal(shakes(1), shakes(1))
    assert np.abs(shakes(1) - shakes(2)).max() > 0.05
    assert np.abs(shakes(None) - shakes(None)).max() > 0.05


def test_a_failed_solve_hands_over_without_a_jump_and_says_why(control, monkeypatch):
    controller, t = warmed(control)
    moving = [0.02, -0.01, 0.01, 0, 0, 0]
    before = controller.step(at(t, moving), STILL)
    assert np.abs(before).max() > 0.1

    def fail(*_):
        raise SolveError("acados failed with status 4")

    monkeypatch.setattr(controller.solver, "solve", fail)
    assert_array_equal(controller.step(at(t + controller.period, moving), STILL), before)
    monkeypatch.undo()
    assert_allclose(
        controller.step(at(t + 2 * controller.period, moving), STILL), before, atol=0.06
    )
    assert "status 4; pid took over" in controller.notice
    controller.reset()
    controller.step(at(0), STILL)
    assert controller.event.code is Code.WARMING_UP


@pytest.mark.parametrize(
    "spoil",
    [
        lambda t: at(t, [np.nan] * 6),
        lambda t: at(t, [np.inf, 0, 0, 0, 0, 0]),
        lambda t: at(t, [1e30] * 6),
        lambda t: at(np.nan),
        lambda t: State(t, (np.nan, 0, 0), (1, 0, 0, 0), np.zeros(6)),
        lambda t: State(t, (0, 0, 1), (0, 0, 0, 0), np.zeros(6)),
        lambda t: State(t, (0, 0, 1), (np.nan,) * 4, np.zeros(6)),
    ],
)
def test_unusable_input_is_ridden_out_then_gives_neutral(control, spoil):
    controller, t = warmed(control)
    hold = Reference(position=(0, 0, 1), attitude=(1, 0, 0, 0))
    before = controller.step(at(t, [0.02, 0, 0, 0, 0, 0]), hold)
    commands = [controller.step(spoil(t + step * controller.period), hold) for step in range(1, 12)]
    assert_array_equal(commands[0], before)
    assert_array_equal(commands[-1], 0)
    assert "not a usable number; pid took over" in controller.notice
    assert controller.step(at(t + 1, [0.1, 0, 0, 0, 0, 0]), hold)[0] < 0


def test_a_model_that_overflows_hands_over(model, control):
    controller, t = warmed(control)
    controller._predictor._window[:] = np.nan
    assert np.isfinite(controller.step(at(t), STILL)).all()
    assert "prediction is not finite" in controller.notice
    with pytest.raises(WaveholdError, match="does not respond"):
        lab_controller(model=replace(model.linear_part(), linear=0 * model.linear))


@pytest.mark.parametrize(
    ("rate", "jitter"), [(25, 0), (25, 0.003), (100, 0), (100, 0.002), (60, 0)]
)
def test_it_keeps_its_own_rate_however_it_is_called(rate, jitter):
    pid, steps = lab_controller("pid"), 0
    for t in np.arange(20 * rate) / rate + np.random.default_rng(0).uniform(
        -jitter, jitter, 20 * rate
    ):
        steps += pid.due(t)
        pid.step(at(t), STILL)
    assert steps == pytest.approx(20 / pid.period, abs=2)


def test_a_missed_step_is_bridged_and_a_long_gap_restarts_the_history(control):
    controller, t = warmed(control)
    controller.step(at(t + controller.period), STILL)
    assert controller.notice == ""
    controller.step(at(t + 5), STILL)
    assert controller.event.code is Code.WARMING_UP


def test_wrong_shapes_and_names_are_refused():
    with pytest.raises(WaveholdError, match="velocity needs 6 numbers"):
        at(0, [0, 0, 0])
    with pytest.raises(WaveholdError, match=r"unknown controller 'mpc'; .* one of: lstm-mpc"):
        lab_controller("mpc")


@pytest.mark.parametrize("drift", [-1e-3, 1e-3])
def test_steps_stay_even_on_a_clock_that_drifts(drift):
    controller, steps = lab_controller("none"), []
    for t in np.arange(5000) * 0.02 * (1 + drift):
        steps += [t] * controller.due(t)
        controller.step(State(t, (0, 0, 1), (1, 0, 0, 0), np.zeros(6)), Reference())
    assert_allclose(np.diff(steps), 0.04 * (1 + drift))
