import os
from functools import partial

import numpy as np
import pytest

from test_estimator import drift, each
from wavehold.control.registry import make_controller
from wavehold.core.events import Code, Event
from wavehold.core.frames import add, to_euler, wrap
from wavehold.core.readings import Altitude, Dvl, Heading, Magnetic, Pose, Pressure
from wavehold.core.settings import changed
from wavehold.core.state import Reference
from wavehold.estimation.consistency import VelocityCheck
from wavehold.estimation.estimator import Estimator
from wavehold.estimation.mounting import Verdict
from wavehold.estimation.observation import Observation, Quantity
from wavehold.messages.control import dropped_from, encode_dropped
from wavehold.messages.types import DROPPED_TOPIC, decode
from wavehold.sim.loop import simulate
from wavehold.sim.plant import state_of
from wavehold.sim.scenario import Scenario
from wavehold.sim.sea import load_sea
from wavehold.sim.sitl.faults import FAULTS, Judge
from wavehold.studies.sensor_faults import other_readings, run_faults, run_sound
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


@pytest.mark.parametrize(
    "name", ["dvl-zero-8mm-noise", "dvl-in-feet", "pose-frozen", "pressure-jump", "compass-slide"]
)
def test_a_fault_that_a_good_hold_hides_is_found_in_time(control, name):
    scenario = Scenario(changed(load_sea("coastal"), water_depth=20), load_vehicle(), 1, 60)
    (case,) = run_faults(control, [name], (scenario, "mid-hold"))
    assert case["passed"], case
    assert ("the compass turned" if "compass" in name else "is dropped") in case["reason"]


@pytest.mark.parametrize(
    ("name", "moment", "seed", "limit"),
    [("pose-frozen", "at engaging", 2005, 0.25), ("dvl-mirrored", "mid-hold", 2004, 0.45)],
)
def test_a_fault_is_undone_from_about_when_it_began(control, name, moment, seed, limit):
    scenario = Scenario(changed(load_sea("coastal"), water_depth=20), load_vehicle(), seed, 60)
    (case,) = run_faults(control, [name], (scenario, moment))
    assert case["distance"] < limit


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


def mounting_of(told, true, sea="coastal", spoil=lambda reading: reading):
    estimator = Estimator(told, 1025)
    for _, readings in drift(true, load_sea(sea), 1, 25):
        estimator.step(each(Dvl, spoil, readings))
    return estimator.dvl_mounting


@pytest.mark.parametrize(
    ("stated", "true"),
    [((0, 0, 0), (0, 0, 45)), ((0, 0, 90), (180, 0, -90)), ((0, 0, 45), (0, 0, 180))],
)
def test_waves_give_the_rotation_that_puts_a_dvl_right(stated, true):
    told, actual = (changed(load_vehicle(), dvl={"rotation": each}) for each in (stated, true))
    mounting = mounting_of(told, actual)
    assert (mounting.verdict, mounting.rotation) == (Verdict.WRONG, true)
    assert mounting_of(actual, actual).verdict == Verdict.AS_STATED


@pytest.mark.parametrize(
    ("name", "said"), [("dvl-mirrored", "mirrored"), ("dvl-in-feet", "3 times")]
)
def test_what_no_rotation_puts_right_is_said(vehicle, name, said):
    mounting = mounting_of(vehicle, vehicle, spoil=lambda dvl: CASES[name].fault(dvl, None))
    assert (mounting.verdict, mounting.rotation) == (Verdict.WRONG, None)
    assert said in mounting.sentence


def test_a_dvl_that_looks_forward_is_not_taken_for_a_mirrored_one():
    mounting = mounting_of(load_vehicle(), changed(load_vehicle(), dvl={"rotation": (0, 90, 0)}))
    assert mounting.verdict == Verdict.WRONG
    assert "dvl.rotation" in mounting.sentence


@pytest.mark.parametrize("noise", [0.001, 0.008])
def test_a_vehicle_at_rest_shows_no_mounting_and_no_fault(noise):
    vehicle = load_vehicle()
    true = changed(vehicle, dvl={"noise": noise}, body={"net_buoyancy": 0})
    estimator = Estimator(vehicle, 1000)
    for _, readings in drift(true, load_sea("calm"), 1, 200):
        estimator.step(readings)
        assert not estimator.dropped
    assert estimator.dvl_mounting.verdict == Verdict.UNKNOWN


@pytest.mark.parametrize("error", [-1.0, -0.7, -0.1, 0.1, 0.5, 0.9, 1.1])
def test_a_dvl_whose_stamps_are_off_is_still_used(error):
    def restamp(_, readings):
        return each(Dvl, lambda r: r._replace(t=r.t + error), readings)

    steps = adrift(load_vehicle(), restamp, 15, "basin-irregular")
    assert not any(dropped for _, _, dropped in steps)
    errors = [np.abs(state.velocity - truth.velocity)[:3].max() for truth, state, _ in steps]
    assert max(errors) < 0.4
    assert max(errors[80:]) < 0.025


def test_a_dvl_that_sinks_while_the_pressure_does_not_is_dropped(vehicle):
    steps = adrift(vehicle, wrong_dvl("dvl-sinking"), 25, "calm")
    assert [event.code for event in steps[-1][2]] == [Code.DVL_DROPPED]
    truth, state, _ = steps[-1]
    assert state.position[2] == pytest.approx(truth.position[2], abs=0.05)


def test_a_pressure_that_drifts_from_a_dvl_that_agreed_with_it_is_dropped(vehicle):
    def drifting(truth, readings):
        error = 2000 * max(truth.t - 25, 0)
        return each(Pressure, lambda r: Pressure(r.t, r.pascals + error), readings)

    _, state, dropped = adrift(vehicle, drifting, 33, "basin-irregular")[-1]
    assert (state, [event.code for event in dropped]) == (None, [Code.PRESSURE_DROPPED])


def heading_error(step):
    truth, state, _ = step
    return np.degrees(wrap(to_euler(state.attitude)[2] - to_euler(truth.attitude)[2]))


def test_an_idle_compass_that_jumps_is_followed_only_once_it_has_long_been_steady(vehicle):
    def jump(truth, readings):
        return each(Heading, lambda r: Heading(r.t, r.angle + 0.5 * (truth.t > 15)), readings)

    steps = adrift(vehicle, jump, 70)
    assert abs(heading_error(steps[400])) < 1
    assert steps[400][2] == (Event(Code.COMPASS_TURNED),)
    assert heading_error(steps[-1]) == pytest.approx(np.degrees(0.5), abs=1.5)
    assert not any(Code.DVL_DROPPED in dict(dropped) for _, _, dropped in steps)
    assert steps[-1][2] == ()


def test_a_magnetometer_keeps_north_while_the_autopilots_heading_slides(vehicle):
    estimator, rng, errors = Estimator(vehicle, 1025), np.random.default_rng(0), []
    estimator.step([Altitude(0.0, 2.0)])  # which is not its business
    for row, readings in drift(vehicle, load_sea("coastal"), 1, 70):
        field = [r for r in other_readings(row, vehicle, rng) if isinstance(r, Magnetic)]
        sliding = each(Heading, lambda r: Heading(r.t, r.angle + np.radians(0.35 * r.t)), readings)
        estimator.applied(np.full(6, 0.001))
        errors.append(heading_error((state_of(row), estimator.step(sliding + field), ())))
    assert np.ptp(errors[100:]) < 1.5


@pytest.mark.sitl
def test_a_held_heading_stays_put_while_ardusubs_own_slides(rig):
    held, errors = rig(os.environ["ARDUSUB"], sea="coastal", seed=2000).hold(10), []
    for _ in range(20):
        true = to_euler(state_of(held.run(2).truths[-1]).attitude)[2]
        ours = to_euler(held.pipeline.estimation.state.attitude)[2]
        errors.append(np.degrees(wrap(np.array([ours, held.bridge.session.angles[2]]) - true)))
    ours, ardusubs = np.ptp(errors, axis=0)
    assert ours < 1.5
    assert ardusubs > 5


@pytest.mark.parametrize(("steering", "outcome"), [("engaged", "carried on"), ("", "neutral")])
def test_a_hold_whose_thrust_passes_through_zero_has_not_ended(vehicle, control, steering, outcome):
    judge, idle = Judge(FAULTS["dead-thruster-5"], vehicle, control), np.zeros(8)
    judge.begin(0.0, idle)
    judge.watch(next(drift(vehicle, load_sea("calm"), 0, 1))[0], idle, steering)
    assert judge.verdict()["outcome"] == outcome


def test_a_frozen_position_is_dated_by_its_own_readings():
    rng, check = np.random.default_rng(0), VelocityCheck(load_vehicle())
    for t in np.arange(0, 8, 0.01):
        place = 0.005 * min(t, 5) + rng.normal(0, 0.0003, 3)
        seen = zip(place, np.eye(3).tolist(), strict=True)
        check.take(t, [Observation(Quantity.POSITION, x, 1e-6, way, (0, 0, 0)) for x, way in seen])
    assert 4.7 < check.onset(jumped=False) < 5
