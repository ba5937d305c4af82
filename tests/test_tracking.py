"""Following a reference that moves, and that is seen ahead."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose

from wavehold import Reference, State, make_controller
from wavehold.control.preview import coming_changes, turning
from wavehold.core.settings import changed
from wavehold.core.state import PREVIEW_STEP, PREVIEW_STEPS
from wavehold.guidance.orders import Orbit
from wavehold.sim import plant
from wavehold.sim.loop import simulate
from wavehold.sim.scenario import Scenario
from wavehold.sim.sea import load_sea
from wavehold.vehicle.parameters import load_vehicle
from wavehold.vehicle.thrust import ThrustMap

START, LEVEL = 12.0, (1, 0, 0, 0)
AHEAD = PREVIEW_STEP * np.arange(1, PREVIEW_STEPS + 1)[:, None]
CALM = changed(load_sea("coastal"), height=0, current=(0, 0), vehicle_heading=0)


def coastal(name, seconds):
    sea = changed(load_sea("coastal"), vehicle_heading=0)
    return Scenario(sea, load_vehicle(name), 12, START + seconds)


def fly(scenario, operate, controller=None, **options):
    """The run, and the estimate's distance from the reference at each step after `START`."""
    errors = []

    def on_step(step):
        if step.t >= START:
            reference = step.pipeline.supervisor.reference
            errors.append(np.linalg.norm(step.state.position - reference.position))
            operate(step.t - START, step)

    controller = controller or make_controller(vehicle=scenario.vehicle)
    run = simulate(scenario, controller, on_step=on_step, **options)
    assert not run.notices
    return run, np.sqrt(np.mean(np.square(errors)))


def to_and_fro(since, step):
    """At 0.3 m/s: ahead for 5 s, a rest of 3 s, and the same astern."""
    stroke, elapsed = divmod(since, 8)
    step.pipeline.supervisor.on_sticks(step.t, [0.6 * (-1) ** stroke * (elapsed < 5), *[0] * 5])


def blind(controller):
    step = controller.step
    controller.step = lambda state, given: step(
        state, Reference(given.velocity, given.position, given.attitude)
    )
    return controller


def test_the_preview_is_read_between_its_rows_and_stays_at_its_last():
    slope = np.arange(6.0)
    changes = coming_changes(Reference(np.ones(6), preview=1 + AHEAD * slope), 0.04, 30)
    assert_allclose(changes, np.minimum(0.04 * np.arange(1, 31), 1)[:, None] * slope, atol=1e-12)
    assert not coming_changes(Reference(np.ones(6)), 0.04, 3).any()


def test_a_right_turn_under_way_needs_a_push_to_the_right():
    assert_allclose(turning(np.array([0.5, 0, 0, 0, 0, 0.2])), [0, 0.1, 0, 0, 0, 0])


@pytest.mark.parametrize("name", ["bluerov2-heavy", "bluerov2"])
@pytest.mark.parametrize("leak", [0, 0.03])
def test_it_keeps_its_track_under_the_sticks_and_does_not_bounce_back(name, leak):
    """The `leak` is the share of the sticks that ArduSub obeys, unknown to the controller."""
    rng, extra = np.random.default_rng(0), np.zeros(6)

    def operate(since, step):
        if "command" not in vars(step.plant):
            send = step.plant.command
            step.plant.command = lambda axes, wait: send(axes + extra, wait)
        extra[1] = rng.uniform(0, 2 * leak) * (since < 10)
        step.pipeline.supervisor.on_sticks(step.t, [0, 0.6 * (since < 10), 0, 0, 0, 0])

    run, error = fly(coastal(name, 15), operate)
    north, east, down = run.truth[run.t > START, plant.POSITION : plant.ATTITUDE].T
    assert east[-1] - east[0] == pytest.approx(3, abs=0.1)
    assert error < 0.02 and north.std() < 0.02 and down.std() < 0.015
    assert (np.maximum.accumulate(east) - east)[50:].max() < 0.02


@pytest.mark.parametrize("name", ["bluerov2-heavy", "bluerov2"])
def test_it_keeps_to_an_orbit(name):
    def operate(since, step):
        if since < 0.04:
            assert not step.pipeline.supervisor.order(step.t, Orbit(radius=1, speed=0.2))

    run, error = fly(coastal(name, 12), operate)
    assert run.velocity[-50:, 5].mean() == pytest.approx(-0.2, abs=0.02)
    assert error < 0.02


def test_under_way_it_uses_the_thrust_that_a_hold_keeps_in_reserve(control):
    def operate(since, step):
        step.pipeline.supervisor.on_sticks(step.t, [0, 1, 0, 0, 0, 0])

    weak = changed(control, limits={"thrust": 0.4})
    scenario = replace(coastal("bluerov2-heavy", 6), sea=CALM)
    run, _ = fly(scenario, operate, make_controller(settings=weak))
    thrust = ThrustMap(scenario.vehicle.thrusters)
    assert 0.38 < max(map(thrust.load, thrust.wrench(run.command))) < 0.42


@pytest.mark.parametrize(
    ("name", "vehicle", "share"),
    [
        ("lstm-mpc", "bluerov2-heavy", 0.4),
        ("pid", "bluerov2-heavy", 0.8),
        ("lstm-mpc-fixed", "bluerov2-heavy-lab", 0.6),
    ],
)
def test_seeing_ahead_brings_it_closer(name, vehicle, share):
    scenario = replace(coastal(vehicle, 16), sea=CALM)
    sighted, other = (make_controller(name, vehicle=vehicle) for _ in range(2))
    assert (
        fly(scenario, to_and_fro, sighted)[1] < share * fly(scenario, to_and_fro, blind(other))[1]
    )


@pytest.mark.parametrize(("true", "drag"), [("bluerov2-heavy", 16.8), ("bluerov2-heavy-wu", 2.8)])
def test_it_learns_the_drag_under_way_and_its_fit_stays(true, drag):
    """`drag` is the true one at 0.3 m/s, in newtons."""
    scenario = replace(coastal("bluerov2-heavy", 32), sea=CALM, true_vehicle=load_vehicle(true))
    controller = make_controller()
    fly(scenario, to_and_fro, controller)
    linear, quadratic, _ = controller.manoeuvre.coefficients[0]
    fit = controller.tuner.identifier.fit
    mass = 1 / (fit.inverse_mass[0, 0] * fit.gains[:4].mean())
    assert mass * ((1 + linear) * 0.3 + quadratic * 0.3**2) == pytest.approx(drag, abs=3)
    assert controller.diagnostics()["delay_ms"] == pytest.approx(60, abs=12)


def test_a_sure_fit_waits_until_after_the_stop():
    controller, fits = make_controller(), []

    def operate(since, step):
        step.pipeline.supervisor.on_sticks(step.t, [0.3 * (2 < since < 8), 0, 0, 0, 0, 0])
        fits.append(controller.tuner.identifier.fit)

    fly(replace(coastal("bluerov2-heavy", 19), sea=CALM), operate, controller)
    assert fits[0] is not fits[125] is fits[300] is not fits[-1]


def test_jolts_under_way_leave_the_fitted_gain_as_it_was():
    controller, gains = make_controller(), []

    def operate(since, step):
        step.pipeline.supervisor.on_sticks(step.t, [0.5 * (since > 2), 0, 0, 0, 0, 0])
        if since > 3 and since % 3 < 0.08:  # as when a joystick's message replaces the command
            step.plant.command(np.array([-0.3, 0.3, 0.5, 0, 0, 0]))
        fit = controller.tuner.identifier.fit
        gains.append(fit.inverse_mass.diagonal() * fit.gains.mean())

    fly(coastal("bluerov2-heavy", 24), operate, controller)
    assert (np.array(gains[100:]) / gains[100]).min() > 0.85


def test_it_follows_a_jump_in_the_delay_under_way():
    def steer(t):
        return Reference([0.2, 0, 0, 0, 0, 0]) if t > 14 else scenario.hold_point()

    scenario, controller = coastal("bluerov2-heavy", 26), make_controller()
    late = changed(scenario.vehicle, thrusters={"command_delay": 0.11})
    run = simulate(replace(scenario, changes=((18, late),)), controller, setpoint=steer)
    assert run.final_mode == "engaged"
    assert controller.diagnostics()["delay_ms"] == pytest.approx(120, abs=12)
    assert np.abs(run.velocity[run.t > 30, :3] - (0.2, 0, 0)).mean() < 0.015


def test_a_rocked_stick_is_no_oscillation():
    def operate(since, step):
        step.pipeline.supervisor.on_sticks(step.t, [np.sign(np.sin(8.8 * since)), 0, 0, 0, 0, 0])

    run, _ = fly(replace(coastal("bluerov2-heavy", 6), sea=CALM), operate)
    assert np.ptp(run.velocity[-50:, 0]) > 0.12


@pytest.mark.parametrize("name", ["lstm-mpc", "pid", "lstm-mpc-fixed"])
@pytest.mark.parametrize("bad", [np.nan, np.inf, 1e200])
def test_a_preview_that_is_no_number_gives_a_safe_command_and_a_notice(name, bad):
    controller, preview = make_controller(name), np.zeros((PREVIEW_STEPS, 6))
    preview[1, 0] = bad
    for step in range(20):
        state = State(step / 25, (0, 0, 1), LEVEL, np.zeros(6))
        command = controller.step(state, Reference(preview=preview))
    assert not command.any()
    assert "not a usable number" in controller.notice
