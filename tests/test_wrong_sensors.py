from functools import partial

import numpy as np
import pytest

from test_estimator import drift, each
from wavehold.control.registry import make_controller
from wavehold.core.events import Code, Event
from wavehold.core.frames import add, to_euler, wrap
from wavehold.core.readings import Dvl, Heading, Pose, Pressure
from wavehold.core.settings import changed
from wavehold.core.state import Reference
from wavehold.estimation.estimator import Estimator
from wavehold.messages.control import dropped_from, encode_dropped
from wavehold.messages.types import DROPPED_TOPIC, decode
from wavehold.sim.loop import simulate
from wavehold.sim.plant import state_of
from wavehold.sim.scenario import Scenario
from wavehold.sim.sea import load_sea
from wavehold.studies.sensor_faults import run_faults, run_sound
from wavehold.studies.wrong_sensors import CASES, Spoiling
from wavehold.vehicle.parameters import load_vehicle


def adrift(vehicle, spoil, seconds, sea="coastal"):
    """The truth, the estimate and what is dropped, ten times a second."""
    sea = load_sea(sea)
    estimator, steps = Estimator(vehicle, sea.density), []
    for row, readings in drift(vehicle, sea, 2000, seconds):
        truth = state_of(row)
        steps.append((truth, estimator.step(spoil(truth, readings)), estimator.dropped))
    return steps


def wrong_dvl(name, until=np.inf):
    fault = partial(
        lambda s, dvl: CASES[name].fault(dvl, s), Spoiling(None, 0, np.random.default_rng(0))
    )
    return lambda truth, readings: each(Dvl, fault, readings) if truth.t < until else readings


@pytest.mark.parametrize(
    ("name", "said"),
    [
        ("dvl-turned-90", "turned"),
        ("dvl-forward-right-down", "set dvl.rotation to [180, 0, 0]"),
        ("dvl-zero-8mm-noise", "far less motion"),
        ("dvl-no-lock", "no bottom lock"),
    ],
)
def test_waves_show_what_is_wrong_with_a_dvl_before_any_thrust(vehicle, name, said):
    steps = adrift(vehicle, wrong_dvl(name), 30)
    assert not any(state.aided for _, state, _ in steps[80:])
    (event,) = steps[-1][2]
    assert event.code == Code.DVL_DROPPED
    assert said in event.detail


def test_a_dvl_that_is_right_again_is_taken_back(vehicle):
    steps = adrift(vehicle, wrong_dvl("dvl-turned-180", until=10), 45)
    truth, state, dropped = steps[-1]
    assert steps[99][2]
    assert (state.aided, dropped) == (True, ())
    assert np.abs(state.velocity - truth.velocity)[:3].max() < 0.02


def test_a_dvl_that_keeps_being_rejected_is_not_believed(vehicle):
    def jump(truth, readings):
        shifted = partial(each, Dvl, lambda r: Dvl(r.t, add(r.velocity, (0.5, 0, 0))))
        return shifted(readings) if truth.t > 15 else readings

    steps = adrift(vehicle, jump, 30, "calm")
    assert max(abs(state.velocity[0]) for _, state, _ in steps[100:]) < 0.1
    assert [event.code for event in steps[-1][2]] == [Code.DVL_DROPPED]


@pytest.mark.parametrize("moment", ["at engaging", "mid-hold"])
def test_a_hold_carries_on_as_without_a_wrong_dvl_and_names_it(control, moment):
    scenario = Scenario(changed(load_sea("coastal"), water_depth=20), load_vehicle(), 2000, 60)
    names = ["dvl-turned-180", "dvl-forward-right-down", "dvl-tenth"]
    for case in run_faults(control, names, (scenario, moment)):
        assert case["passed"], case
        assert "the DVL is dropped" in case["reason"]


@pytest.mark.parametrize("seed", [2000, 2003])
def test_sound_sensors_raise_no_alarm(control, seed):
    assert run_sound(control, 60, seed) == {"seed": seed, "lost": False, "alarms": ""}


def test_a_pressure_of_zero_gives_no_estimate_and_is_named(vehicle):
    steps = adrift(vehicle, lambda _, all_: each(Pressure, lambda r: Pressure(r.t, 0), all_), 2)
    assert all(state is None for _, state, _ in steps)
    assert [event.code for event in steps[-1][2]] == [Code.PRESSURE_DROPPED]


def test_a_stray_pose_changes_nothing(vehicle):
    def stray(truth, readings):
        return readings + [Pose(truth.t, (9, 9, 9), (0, 0, 2))] * (round(truth.t * 10) == 30)

    plain, spoiled = (adrift(vehicle, spoil, 6)[-1][1] for spoil in (lambda _, r: r, stray))
    assert (plain.as_row() == spoiled.as_row()).all()


def test_the_compass_returns_in_the_frame_that_motion_capture_left(vehicle):
    def tracked(truth, readings):
        angles = add(to_euler(truth.attitude), (0, 0, 2))
        return readings + [Pose(truth.t, turned(truth), angles)] * (truth.t < 10)

    def turned(truth):
        level = complex(*truth.position[:2]) * np.exp(2j)
        return level.real, level.imag, truth.position[2]

    truth, state, dropped = adrift(vehicle, tracked, 30)[-1]
    assert (state.headed, dropped) == (True, ())
    assert wrap(to_euler(state.attitude)[2] - to_euler(truth.attitude)[2]) == pytest.approx(
        2, abs=0.03
    )


@pytest.mark.parametrize("seconds", [0.1, 3])
def test_a_held_heading_stays_put_when_steel_turns_the_compass(seconds):
    def steel(t, reading):
        error = np.radians(30) * np.clip((t - 20) / seconds, 0, 1)
        return (
            Heading(reading.t, reading.angle + error) if isinstance(reading, Heading) else reading
        )

    headings = []

    def watch(step):
        headings.append(np.degrees(to_euler(state_of(step.plant.truth).attitude)[2]))

    scenario = Scenario(load_sea(), load_vehicle(), 2000, 50)
    run = simulate(scenario, make_controller(), on_step=watch, spoil=steel)
    assert np.abs(np.array(headings[len(headings) // 3 :]) - 30).max() < 6
    assert run.notices[-1][1] == str(Event(Code.COMPASS_TURNED))


@pytest.mark.parametrize(
    "events", [(), (Event(Code.DVL_DROPPED, "why"), Event(Code.COMPASS_TURNED))]
)
def test_what_is_dropped_survives_its_message(events):
    assert dropped_from(decode(DROPPED_TOPIC, encode_dropped(events))) == events


@pytest.mark.parametrize("dive", [0.0, 0.15])
def test_a_pressure_that_stands_still_is_frozen_only_if_the_depth_changes(dive):
    scenario, last = Scenario(load_sea("calm"), load_vehicle(), 2000, 30), []
    hold = scenario.hold_point()
    deeper = Reference(None, add(hold.position, (0, 0, dive)), hold.attitude)

    def freeze(t, reading):
        if not isinstance(reading, Pressure):
            return reading
        if t < 10:
            last[:] = [reading.pascals]
        return Pressure(reading.t, *last)

    run = simulate(
        scenario, make_controller(), setpoint=lambda t: hold if t < 14 else deeper, spoil=freeze
    )
    assert run.final_mode == ("disengaged" if dive else "engaged")
    assert any("pressure sensor is dropped" in text for _, text in run.notices) == bool(dive)
