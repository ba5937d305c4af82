"""The fast paths of the control step, each against the plain way to the same result."""

import copy
from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from wavehold import Reference, State, make_controller
from wavehold.control.mpc.qp import Constraints, DaqpSolver, SolveError
from wavehold.control.self_tuning.filtering import filtered
from wavehold.control.self_tuning.history import PAST, History, Tape
from wavehold.control.self_tuning.response import PERIOD
from wavehold.models.predictor import Predictor
from wavehold.sim.envelope import Conditions
from wavehold.sim.loop import simulate


@pytest.mark.parametrize(("length", "taps"), [(25, 4), (26, 5), (36, 36), (1000, 13), (1035, 36)])
def test_filtering_by_blocks_is_a_correlation(length, taps):
    rng = np.random.default_rng(0)
    signals, kernel = rng.normal(size=(length, 3)).T, rng.normal(size=taps)
    expected = [np.correlate(row, kernel) for row in signals]
    assert_allclose(filtered(signals, kernel), expected, atol=1e-12)


def test_a_tape_keeps_the_last_rows_when_its_room_runs_out():
    tape = Tape(np.arange(300.0)[:, None])
    for value in range(300, 1200):
        tape.append(np.array([value]))
        assert_array_equal(tape.rows[:, 0], np.arange(value - 299, value + 1))


def test_a_force_stands_in_the_steps_in_which_it_took_effect():
    history = History(np.zeros(6), np.array([2.0, 2.0]))
    for _ in range(2):
        history.command(np.array([6.0, -4.0]), 1.25 * PERIOD)
        history.advance(np.zeros(6))
    steady, reversing = history.forces[PAST - 3 : PAST + 2].T
    assert_allclose(steady, [[2, 5, 6, 6, 6], [0] * 5, [0] * 5])
    assert_allclose(reversing, [[2, -2.5, -4, -4, -4], [0, -3, -1, 0, 0], [0, 0, -3, -1, 0]])


@pytest.mark.parametrize(
    ("gradient", "offset", "expected"),
    [(-0.5, 0.0, 0.5), (-1.5, -0.5, 1.0), (-0.5, 0.3, 0.3 + 0.2 / 101), (0.5, 0.3, -0.5)],
)
def test_the_optimum_without_limits_is_used_only_within_them(gradient, offset, expected):
    solver = DaqpSolver(Constraints(np.zeros((1, 1)), 0.8, 0.6, 100.0, 40))
    solver.set_loads(np.ones((1, 1)))
    assert_allclose(solver.solve(np.eye(1), np.array([gradient]), np.array([offset])), [expected])
    with pytest.raises(SolveError):
        solver.solve(np.eye(1), np.array([np.nan]), np.array([offset]))


@pytest.fixture
def case(model):
    rng = np.random.default_rng(0)
    samples = model.mean + model.scale * rng.normal(size=(6, 12))
    basis = np.kron(np.tri(5), np.diag(model.scale[6:])).reshape(5, 6, -1)
    return samples[0, :6], samples[1:, 6:], basis


def test_single_precision_changes_only_the_last_digits_of_the_derivatives(model, case):
    exact, slopes = Predictor(model).roll_out(*case)
    same, close = Predictor(model, precision=np.float32).roll_out(*case)
    assert_array_equal(same, exact)
    assert_allclose(close, slopes, atol=1e-5 * np.abs(slopes).max())


def test_a_roll_out_owes_nothing_to_the_last_one(model, case):
    predictor, (motion, plan, basis) = Predictor(model), case
    predictor.roll_out(motion * np.nan, plan, basis)
    for each in (predictor, copy.deepcopy(predictor)):
        kept = each._rollout[0]
        expected = Predictor(model).roll_out(*case)
        for ours, fresh in zip(each.roll_out(motion, plan, kept), expected, strict=True):
            assert_array_equal(ours, fresh)
    predictor.take(other := replace(model, linear=model.linear / 2))
    assert_array_equal(predictor.roll_out(*case)[1], Predictor(other).roll_out(*case)[1])


def test_tuning_between_steps_changes_no_result():
    def velocity(prepares):
        controller = make_controller()
        on_step = (lambda _: controller.prepare()) if prepares else None
        run = simulate(Conditions().scenario(7, 30), controller, on_step=on_step)
        assert not run.notices
        return run.velocity

    assert_array_equal(velocity(True), velocity(False))


@pytest.mark.parametrize("calls", [0, 1, 3])
def test_each_step_gets_one_slice_of_tuning_however_often_it_is_prepared(calls):
    controller, slices = make_controller(), iter(range(100))
    controller.prepare()  # before any state, there is nothing to do
    controller.tuner.slices = slices
    for step in range(10):
        for _ in range(calls):
            controller.prepare()
        controller.step(State(step * PERIOD, (0, 0, 1), (1, 0, 0, 0), [0] * 6), Reference())
    assert next(slices) == 9  # the first step has no history to tune on
