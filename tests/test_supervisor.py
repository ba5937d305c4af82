import math
from dataclasses import replace
from functools import partial

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from wavehold import Reference, State, make_controller
from wavehold.control.settings import load_control
from wavehold.core.events import Code, Event
from wavehold.core.frames import from_euler
from wavehold.core.settings import changed
from wavehold.core.state import Autopilot, Command
from wavehold.safety.limits import OutputLimits
from wavehold.safety.monitors import make_monitors
from wavehold.safety.supervisor import Supervisor
from wavehold.sim.loop import simulate
from wavehold.sim.scenario import Scenario
from wavehold.sim.sea import load_sea
from wavehold.vehicle.mixer import Mixer
from wavehold.vehicle.parameters import load_vehicle
from wavehold.vehicle.power import current, voltage_gain

WISH = np.array([0.2, 0, -0.1, 0, 0, 0])
READY = Autopilot(True, True, "MANUAL", False, 3.0, 16.0, (1500,) * 8, "")
VEHICLE, CONTROL, STEP = load_vehicle(), load_control(), 0.04


class Flight:
    """Feeds a supervisor; an input that is None stays silent."""

    def __init__(self, shakes=False, adapts=False, **safety):
        control = changed(CONTROL, safety=safety)
        monitors = make_monitors(VEHICLE, control, shakes, adapts)
        self.supervisor = Supervisor(VEHICLE, control, STEP, monitors, bridged=True, retries=adapts)
        self.t, self.commands = 0.0, []
        self.run(0.2)

    def run(self, seconds, wish=WISH, autopilot=READY, estimate=True, skew=0.0, lag=0.0, **state):
        for _ in range(round(seconds / STEP)):
            self.t += STEP
            now, supervisor = self.t, self.supervisor
            if autopilot:
                supervisor.on_autopilot(now, autopilot)
            values = {
                "t": now + skew,
                "position": (1, 2, 3),
                "attitude": from_euler(0.1, -0.1, 1.0),
                "velocity": np.zeros(6),
            }
            values |= {
                key: value(now) if callable(value) else value for key, value in state.items()
            }
            answers = [supervisor.on_state(now, State(**values))] if estimate else []
            if wish is not None:
                answers.append(supervisor.on_request(now, Command(now + skew - lag, wish)))
            supervisor.step(now)
            self.commands += [each.axes for each in answers if each is not None]
        return supervisor

    def engaged(self):
        assert self.supervisor.engage(self.t), self.supervisor.reason
        self.run(0.2)
        return self

    def in_fallback(self):
        assert self.engaged().run(0.4, wish=None).mode == "fallback"
        return self


def swinging(period, size=0.1):
    return lambda t: np.eye(6)[0] * size * math.sin(2 * math.pi * t / period)


def test_it_starts_disengaged_and_stays_so():
    flight = Flight()
    assert flight.run(5).mode == "disengaged"
    assert not flight.commands
    assert not any(flight.supervisor.axes_held)
    assert "not engaged" in flight.supervisor.steer(flight.t, Reference())


def test_engaging_holds_the_present_pose_level_and_passes_the_wish():
    flight = Flight().engaged()
    assert_array_equal(flight.commands[-1], WISH)
    assert_array_equal(flight.supervisor.reference.position, [1, 2, 3])
    assert_allclose(flight.supervisor.reference.attitude, from_euler(0, 0, 1.0))
    assert flight.supervisor.engage(flight.t)
    assert flight.supervisor.engagements == 1


ENDINGS = {
    "estimate is stale": [
        {"estimate": False},
        {"position": (np.nan, 0, 0)},
        {"attitude": (0, 0, 0, 0)},
    ],
    "max_tilt": [{"attitude": lambda t: from_euler(min(t / 2, 1), 0, 1)}],
    "max_speed": [{"velocity": (0.8, 0, 0.8, 0, 0, 0)}],
    "max_rate": [{"velocity": (0, 0, 0, 0, 0, 3)}],
    "min_depth": [{"position": lambda t: (1, 2, max(3.4 - t, -0.1))}],
    "leak": [{"autopilot": replace(READY, leak=True)}],
    "battery is low": [{"autopilot": replace(READY, voltage=12.0)}],
    "bridge is silent": [{"autopilot": None}],
    "a stick": [{"autopilot": replace(READY, blocked="the pilot moved a stick")}],
}
CASES = [(reason, inputs) for reason, each in ENDINGS.items() for inputs in each]
JUMPS = [
    ("jumped", inputs)
    for inputs in (
        {"skew": 5},
        {"skew": -5},
        {"position": (3, 2, 3)},
        {"attitude": from_euler(0, 0, 2)},
    )
]


@pytest.mark.parametrize("start", [Flight.engaged, Flight.in_fallback])
@pytest.mark.parametrize(("reason", "inputs"), CASES + JUMPS)
def test_a_fault_ends_the_hold_until_the_operator_engages_again(start, reason, inputs):
    flight = start(Flight())
    assert flight.run(4, **inputs).mode == "disengaged"
    assert reason in flight.supervisor.reason
    flight.commands.clear()
    assert flight.run(2).mode == "disengaged"
    assert not flight.commands
    assert flight.engaged().supervisor.mode == "engaged"
    assert flight.supervisor.engagements == 2


@pytest.mark.parametrize(("reason", "inputs"), CASES)
def test_the_same_faults_refuse_engagement(reason, inputs):
    flight = Flight()
    assert not flight.run(4, **inputs).engage(flight.t)
    assert reason.replace("estimate is stale", "no fresh estimate") in flight.supervisor.reason


def test_an_estimate_whose_stamp_stands_still_is_stale():
    flight = Flight().engaged()
    assert flight.run(1.2, t=flight.t).reason == "the estimate is stale"


@pytest.mark.parametrize("start", [Flight.engaged, Flight.in_fallback])
@pytest.mark.parametrize("seconds", [0.2, 0.6, 0.92])
def test_a_late_estimate_is_ridden_out_on_neutral(start, seconds):
    flight = start(Flight())
    mode, silent = flight.supervisor.mode, {"estimate": False, "wish": None}
    assert flight.run(0.12, **silent).idle_command(flight.t) is None
    waiting = flight.run(seconds - 0.12, **silent).idle_command(flight.t)
    assert_array_equal(waiting.axes, 0)
    assert "no fresh estimate" in waiting.notice
    flight.commands.clear()
    assert flight.run(0.4).mode == mode
    assert flight.commands
    assert flight.supervisor.idle_command(flight.t) is None


def test_an_estimate_that_is_later_than_a_second_ends_the_hold():
    flight = Flight().engaged()
    assert flight.run(1.04, estimate=False, wish=None).reason == "the estimate is stale"
    assert flight.run(1).mode == "disengaged"


def test_a_controller_that_tunes_itself_is_tried_again_after_ever_longer_waits():
    flight = Flight(adapts=True).engaged()
    for wait in (3, 6, 12, 24, 48, 60, 60):
        flight.supervisor.fall_back(Event(Code.SOLVER_FAILED))
        assert flight.run(wait - 0.2).mode == "fallback"
        assert flight.run(0.4).reason == "the controller is back in charge"
        assert_array_equal(flight.commands[-1], WISH)
    assert flight.supervisor.engagements == 1
    flight.supervisor.stop_for_operator()
    flight.engaged().supervisor.fall_back(Event(Code.SOLVER_FAILED))
    assert flight.run(3.2).mode == "engaged"


@pytest.mark.parametrize("inputs", [{"wish": None}, {"wish": WISH * np.nan}, {"lag": 1}])
def test_a_controller_that_is_silent_or_senseless_is_not_tried_again(inputs):
    flight = Flight(adapts=True).engaged()
    assert flight.run(0.4, **inputs).mode == "fallback"
    assert flight.run(70).mode == "fallback"


@pytest.mark.parametrize(
    ("inputs", "mode"),
    [({"wish": None}, "engaged"), ({"lag": 1}, "engaged"), ({"wish": WISH * np.nan}, "fallback")],
)
def test_a_controller_that_was_only_held_up_is_tried_again_once_it_reports(inputs, mode):
    flight = Flight(adapts=True).engaged()
    assert flight.run(10, **inputs).mode == "fallback"
    for _ in range(7):
        flight.supervisor.on_fault(Event(Code.FALLBACK))
        assert flight.run(0.4).mode == "fallback"
    assert flight.run(0.4).mode == mode


def test_word_of_an_earlier_fallback_does_not_start_another():
    flight = Flight().engaged()
    flight.supervisor.on_fault(Event(Code.FALLBACK))
    assert flight.run(0.2).mode == "engaged"


def test_in_one_process_the_controller_returns_after_a_hiccup():
    modes = {}

    def hiccup(step):
        if 4 < step.t < 4.1:
            step.pipeline.supervisor.fall_back(Event(Code.COMMAND_STALE))
        modes[round(step.t)] = step.pipeline.supervisor.mode

    simulate(Scenario(load_sea("coastal"), VEHICLE, 0, 9), make_controller(), on_step=hiccup)
    assert (modes[3], modes[5], modes[8]) == ("engaged", "fallback", "engaged")


def test_a_fixed_controller_is_not_tried_again():
    flight = Flight().engaged()
    flight.supervisor.fall_back(Event(Code.SOLVER_FAILED))
    assert flight.run(70).mode == "fallback"


def test_a_tilt_that_was_asked_for_is_allowed_on_top_and_on_the_way_back():
    flight = Flight().engaged()

    def pitch(start, end):
        began = flight.t
        angle = partial(np.interp, xp=(began, began + 2), fp=np.radians([start, end]))
        return flight.run(2, attitude=lambda t: from_euler(0, angle(t), 1)).mode

    def ask(angle):
        pose = Reference(None, (1, 2, 3), from_euler(0, math.radians(angle), 1))
        return flight.supervisor.impose(pose)

    assert "max_setpoint_tilt" in ask(46)
    assert (ask(45), pitch(0, 80), pitch(80, 45)) == ("", "engaged", "engaged")
    assert (ask(0), pitch(45, 0)) == ("", "engaged")
    assert pitch(0, 45) == "disengaged"
    assert (flight.run(0.2).engage(flight.t), ask(45), pitch(0, 88)) == (True, "", "disengaged")


@pytest.mark.parametrize("start", [Flight.engaged, Flight.in_fallback])
def test_the_operator_stops_it(start):
    flight = start(Flight())
    flight.supervisor.stop_for_operator()
    assert flight.run(1).mode == "disengaged"


@pytest.mark.parametrize(
    ("reason", "inputs"),
    [
        ("is stale", {"wish": None}),
        ("not finite", {"wish": WISH * np.nan}),
        ("stale estimate", {"lag": 1}),
    ],
)
def test_a_failed_controller_gives_way_to_the_pid_without_a_jump_and_for_good(reason, inputs):
    flight = Flight().engaged()
    flight.commands.clear()
    assert flight.run(0.4, **inputs).mode == "fallback"
    assert reason in flight.supervisor.reason
    assert_allclose(flight.commands[0], WISH)
    assert np.abs(np.diff(flight.commands, axis=0)).max() < 0.1
    assert flight.run(3, velocity=(0.1, 0, 0, 0, 0, 0)).mode == "fallback"
    assert flight.commands[-1][0] < -0.1


@pytest.mark.parametrize("axis", [3, 5])
def test_a_moment_that_has_no_effect_steps_down_to_the_pid(axis):
    flight = Flight().engaged()
    assert flight.run(3, wish=0.1 * np.eye(6)[axis]).mode == "engaged"
    assert flight.run(2, wish=0.3 * np.eye(6)[axis]).mode == "fallback"
    assert "thruster seems dead" in flight.supervisor.reason


def test_a_controller_that_tunes_itself_is_left_to_allow_for_a_dead_thruster():
    assert Flight(adapts=True).engaged().run(3, wish=0.3 * np.eye(6)[5]).mode == "engaged"


def test_oscillation_steps_down_to_the_pid_and_then_to_neutral():
    flight = Flight().engaged()
    assert flight.run(1.4, velocity=swinging(0.4)).mode == "fallback"
    assert flight.run(1.4, velocity=swinging(0.4)).mode == "disengaged"
    assert "oscillates" in flight.supervisor.reason


def test_ringing_that_dies_away_is_not_oscillation():
    flight = Flight().engaged()
    start, ring = flight.t, swinging(0.5, 0.3)
    assert flight.run(4, velocity=lambda t: ring(t) * math.exp(start - t)).mode == "engaged"


@pytest.mark.parametrize(("period", "size"), [(1.2, 0.5), (2, 0.5), (0.4, 0.02)])
def test_waves_and_small_ripples_are_not_oscillation(period, size):
    assert Flight().engaged().run(20, velocity=swinging(period, size)).mode == "engaged"


@pytest.mark.parametrize(
    ("choice", "mode"), [("neutral", None), ("depth-hold", "ALT_HOLD"), ("surface", "SURFACE")]
)
@pytest.mark.parametrize("alarm", [{"leak": True}, {"voltage": 11.0}])
def test_an_alarm_ends_in_the_users_choice(choice, mode, alarm):
    assert (
        Flight(on_alarm=choice).engaged().run(2.2, autopilot=replace(READY, **alarm)).wanted_mode
        == mode
    )


def test_an_alarm_leaves_a_mode_that_the_autopilot_chose():
    surfacing = replace(READY, leak=True, blocked="the mode is SURFACE, not MANUAL")
    supervisor = Flight(on_alarm="depth-hold").engaged().run(0.1, autopilot=surfacing)
    assert (supervisor.mode, supervisor.wanted_mode) == ("disengaged", None)


def test_a_stop_says_when_the_autopilot_still_drives():
    supervisor = Flight().run(0.1, autopilot=replace(READY, mode="SURFACE", blocked="the mode"))
    supervisor.stop_for_operator()
    assert "still drives the thrusters in SURFACE" in supervisor.reason


def test_a_vehicle_on_deck_does_not_engage():
    flight = Flight()
    assert not flight.run(1, position=(0, 0, 0.04)).engage(flight.t)


def test_an_identification_run_needs_a_position_for_its_box():
    flight = Flight(shakes=True).engaged()
    assert "no DVL" in flight.run(6, aided=False).reason
    assert not flight.supervisor.engage(flight.t)


def test_a_brief_sag_or_an_unknown_voltage_is_no_alarm():
    flight = Flight().engaged()
    for voltage in (11.0, 15.0, 11.0, math.nan, math.nan):
        assert flight.run(1.6, autopilot=replace(READY, voltage=voltage)).mode == "engaged"


def test_it_says_which_axes_are_held_and_does_not_chase_what_drifted():
    flight = Flight().engaged()
    assert flight.supervisor.axes_held == (True,) * 6
    assert flight.run(1, aided=False, headed=False).axes_held == (
        False,
        False,
        True,
        True,
        True,
        False,
    )
    assert flight.run(1, position=(4, 2, 3.1)).mode == "engaged"
    assert_array_equal(flight.supervisor.reference.position, [4, 2, 3])


def test_an_estimate_without_a_dvl_must_settle_first():
    flight = Flight()
    assert not flight.run(2, aided=False).engage(flight.t)
    assert flight.run(4, aided=False).engage(flight.t)


def test_a_velocity_is_capped_and_a_silent_one_stops_just_ahead_of_the_vehicle():
    flight = Flight().engaged()
    supervisor = flight.supervisor
    for _ in range(50):
        assert supervisor.steer(flight.t, Reference([3, 0, 0, 0, 0, 0.2])) == ""
        held = supervisor.reference
        flight.run(STEP, position=held.position, attitude=held.attitude, velocity=held.velocity)
    asked = supervisor.reference.velocity.reshape(2, 3)
    assert_allclose(np.linalg.norm(asked, axis=1), [0.8, 0.2], atol=0.005)

    flight = Flight().engaged()
    assert flight.supervisor.steer(flight.t, Reference([3, 0, 0, 0, 0, 0.2])) == ""
    reference = flight.run(2.4).reference
    assert not reference.velocity.any()
    assert math.dist(reference.position, (1, 2, 3)) == pytest.approx(0.33, abs=0.07)
    assert flight.run(1).reference is reference


@pytest.mark.parametrize(
    "bad",
    [
        Reference([np.nan] * 6),
        Reference(position=(np.inf, 0, 0)),
        Reference(attitude=(0, 0, 0, 0)),
        Reference(position=(1, 2, -0.5)),
        Reference(position=(30, 2, 3)),
        Reference(position=(1, 2, 3), attitude=from_euler(0.8, 0, 0)),
    ],
)
def test_a_senseless_or_unsafe_setpoint_changes_nothing(bad):
    flight = Flight().engaged()
    before = flight.supervisor.reference
    assert flight.supervisor.steer(flight.t, bad)
    assert flight.supervisor.reference is before


@pytest.mark.parametrize("way", [(1, 0, 0), (0, 0, 1), (0, 0, -1)])
def test_an_identification_run_ends_at_its_box(way):
    flight = Flight(shakes=True).engaged()
    assert "box" in flight.supervisor.steer(flight.t, Reference([0.1, 0, 0, 0, 0, 0]))
    start = flight.t
    assert flight.run(
        0.4, position=lambda t: np.add((1, 2, 3), np.multiply(way, (t - start) / 2))
    ).engaged
    assert (
        "box"
        in flight.run(
            2, position=lambda t: np.add((1, 2, 3), np.multiply(way, (t - start) / 2))
        ).reason
    )


@given(st.lists(st.floats(-3, 3), min_size=6, max_size=6), st.sampled_from([12, 16, 20, math.nan]))
def test_any_wish_stays_within_the_output_and_current_limits(wish, voltage):
    wish = np.array(wish)
    command = OutputLimits(CONTROL.safety, VEHICLE.thrusters).apply(wish, voltage)
    pwm = Mixer(VEHICLE.thrusters.frame).mix(command / voltage_gain(VEHICLE.thrusters, voltage))
    assert np.abs(pwm).max() <= 380
    assert current(VEHICLE.thrusters, pwm, voltage) <= 60
    assert command @ wish >= 0.1 * wish.clip(-1, 1) @ wish


def test_an_answer_that_overtakes_a_stalls_estimates_is_dropped_without_blame():
    flight = Flight().engaged()
    flight.commands.clear()
    assert flight.run(STEP, lag=-0.4).mode == "engaged"
    assert not flight.commands
    assert flight.run(0.4, lag=-0.4).mode == "fallback"  # one that stays ahead is of no use
