"""The bridge, the supervisor and a controller against an autopilot that speaks real MAVLink."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from wavehold.ardusub.bridge import Bridge
from wavehold.ardusub.checks import Setup
from wavehold.ardusub.local_checks import check_speed
from wavehold.ardusub.protocol import (
    PILOT_FAILSAFE_TEXT,
    Endpoint,
    channels_of,
    mavlink,
    to_channels,
)
from wavehold.control.registry import make_controller
from wavehold.core.clock import ClockMap, ForeignStamps
from wavehold.core.frames import to_euler
from wavehold.core.settings import changed
from wavehold.core.state import ATMOSPHERE, Reference
from wavehold.learning.settings import load_training
from wavehold.learning.training import train
from wavehold.sim import plant
from wavehold.sim.loop import simulate
from wavehold.sim.scenario import Scenario
from wavehold.sim.sea import load_sea
from wavehold.sim.sitl.cosim import CENTRED
from wavehold.sim.sitl.faults import FAULTS, WATCH_SECONDS, Judge
from wavehold.sim.sitl.stand_in import StandIn
from wavehold.vehicle.parameters import load_vehicle
from wavehold.vehicle.power import current, voltage_gain
from wavehold.vehicle.thrust import ThrustMap

SAFE = {"FS_PILOT_TIMEOUT": 0.5}


def overrides(rig, since=0.0):
    parser = Endpoint(0, 0)
    return [
        (t, channels_of(message))
        for t, packet in rig.sent
        for message in parser.parse(packet)
        if t >= since and message.get_type() == "RC_CHANNELS_OVERRIDE"
    ]


def needs_failsafe(rig):
    if any("lacks it" in check.detail for check in rig.bridge.checks):
        pytest.skip("SITL before 4.7 has no pilot-input failsafe")


def test_each_axis_command_reaches_the_motors_as_our_mixer_says(rig, ardusub):
    flying = rig(ardusub, sea="calm").arm()
    flying.dead.add("supervisor")
    flying.bridge.permit(flying.t, True)
    for command in [*0.1 * np.eye(6), np.array([1, 1, -1, 0.5, 0, 0.5])]:
        flying.bridge.command(flying.t, command)
        assert_allclose(
            flying.run(0.1).sim.pwm, flying.sim.plant.thrust_map.mixer.mix(command), atol=2
        )


def test_it_drives_nothing_until_engaged_and_never_arms(rig, ardusub):
    waiting = rig(ardusub).run(5)
    assert {check.level for check in waiting.bridge.checks} <= {"ok", "warning"}
    assert not waiting.supervisor.engage(waiting.t)
    assert waiting.supervisor.reason == "cannot engage: the vehicle is disarmed"
    state = waiting.bridge.state(waiting.t)
    assert (state.connected, state.armed, state.mode, state.pwm) == (
        True,
        False,
        "MANUAL",
        (1500,) * 8,
    )
    assert state.voltage == pytest.approx(16, abs=0.05)
    assert state.depth == pytest.approx(0.35, abs=0.2)
    assert not overrides(waiting.arm())


def test_the_vehicle_floats_only_once_its_thrusters_have_run(rig):
    def depth():
        return waiting.truths[-1][plant.POSITION + 2]

    waiting = rig(sea="calm").arm()
    assert depth() == pytest.approx(0.35, abs=0.001)
    waiting.engage().run(0.5).supervisor.stop_for_operator()
    waiting.run(5)
    assert depth() < 0.25


def test_it_will_not_arm_into_a_channel_that_was_left_off_centre(rig, ardusub):
    waiting = rig(ardusub)
    waiting.sim.station.sticks = (600, 0, 500, 0)
    assert "centre the sticks" in waiting.run(4).bridge.arm(waiting.t, True)
    assert not np.any(waiting.run(2).outputs)


def test_the_estimate_through_the_autopilot_follows_the_truth(rig, ardusub):
    held = rig(ardusub).hold(12)
    steps, truths = np.array(held.steps[100:]), np.array(held.truths)
    true = [
        np.interp(steps[:, 0], truths[:, 0], truths[:, plant.VELOCITY + axis]) for axis in range(6)
    ]
    assert np.abs(steps[:, 1:4] - np.transpose(true)[:, :3]).mean() < 0.008
    assert np.abs(steps[:, 4:7] - np.transpose(true)[:, 3:]).mean() < 0.008
    assert truths[-800:, plant.POSITION + 2].mean() == pytest.approx(
        held.supervisor.reference.position[2], abs=0.04
    )


def test_the_autopilots_north_is_the_plants(rig, ardusub, vehicle):
    afloat = rig(ardusub, sea="calm", vehicle=changed(vehicle, imu={"accel_bias": 0})).run(3)
    true = to_euler(afloat.truths[-1][plant.ATTITUDE : plant.VELOCITY])[2]
    assert afloat.bridge.session.angles[2] == pytest.approx(true, abs=np.radians(0.7))


def test_stopping_is_a_burst_of_neutral_and_then_silence(rig, ardusub):
    held = rig(ardusub).hold(2)
    held.supervisor.stop_for_operator()
    stopped = held.t
    sent = overrides(held.run(2), stopped + 0.01)
    assert [channels for _, channels in sent][-4:] == [(1500,) * 6] * 4
    assert sent[-1][0] < stopped + 0.15
    assert held.seconds_to_neutral(stopped) < 0.1
    assert min(min(channels) for _, channels in overrides(held)) >= 1100  # 0 would be a release
    needs_failsafe(held)
    assert held.bridge.session.last_text == PILOT_FAILSAFE_TEXT  # so the failsafe works again
    assert held.bridge.state(held.t).armed


def test_a_centred_joystick_is_lived_with_and_a_stick_takes_over(rig, ardusub):
    alone, shared = rig(ardusub).hold(8), rig(ardusub)
    shared.sim.station.sticks = CENTRED
    assert shared.hold(8).supervisor.mode == "engaged"
    assert "joystick" in str([check for check in shared.bridge.checks if check.level == "warning"])
    assert np.abs(shared.velocity(8)).mean() < 1.25 * np.abs(alone.velocity(8)).mean()

    shared.sim.station.sticks, moved = (500, 0, 500, 0), shared.t
    assert shared.run(0.3).supervisor.reason == "the pilot moved a stick"
    for _ in range(20):
        assert_allclose(shared.run(0.02).sim.pwm, [-100, -100, 100, 100, 0, 0, 0, 0], atol=1.01)
    assert not shared.supervisor.engage(shared.t)
    shared.sim.station.sticks = CENTRED
    assert not overrides(shared.run(3), moved + 0.2)


def test_a_sender_that_we_cannot_hear_is_found_by_its_effect(rig, ardusub):
    held, stranger = rig(ardusub).hold(2), Endpoint(255, 190)
    for _ in range(50):
        stranger.mav.manual_control_send(1, *CENTRED, 0)
        held.extra_uplink = stranger.take()
        held.run(0.03)
    assert "another sender" in held.supervisor.reason


def test_overrides_for_the_lights_would_hide_our_death_so_they_block(rig, ardusub):
    armed = rig(ardusub).arm()
    armed.sim.station.endpoint.mav.rc_channels_override_send(1, 1, *[65535] * 8, 1600)
    assert not armed.run(0.3).supervisor.engage(armed.t)
    assert "another program sends RC overrides" in armed.supervisor.reason


@pytest.mark.parametrize(("change", "reason"), [("mode", "STABILIZE"), ("disarm", "disarmed")])
def test_the_pilots_mode_change_or_disarm_ends_the_hold(rig, ardusub, change, reason):
    held = rig(ardusub).hold(1)
    command = (176, 0, 1, 0) if change == "mode" else (400, 0, 0, 0)
    held.sim.station.endpoint.mav.command_long_send(1, 1, *command, *[0] * 5)
    assert reason in held.run(0.25).supervisor.reason


@pytest.mark.parametrize(("victim", "deadline"), [("supervisor", 0.3), ("bridge", 0.6)])
def test_a_frozen_part_gives_neutral_and_does_not_carry_on_when_it_thaws(
    rig, ardusub, victim, deadline
):
    held = rig(ardusub).hold(2)
    if victim == "bridge":
        needs_failsafe(held)
    held.dead.add(victim)
    frozen = held.t
    held.run(1.5).dead.clear()
    assert 0.15 < held.run(2).seconds_to_neutral(frozen) < deadline
    assert not held.supervisor.engaged


@pytest.mark.parametrize("name", [name for name, fault in FAULTS.items() if fault.inject])
def test_a_fault_at_full_thrust_is_safe_in_time(rig, ardusub, name):
    fault = FAULTS[name]
    held = rig(ardusub, "lstm-mpc", sea=changed(load_sea("coastal"), water_depth=20))
    held.sim.station.sticks = CENTRED if fault.joystick else None
    held.hold(1)
    if name.startswith("cut-") and name != "cut-tether":
        needs_failsafe(held)
    judge, began = Judge(fault, held.vehicle, held.settings), held.t
    while held.t < min(judge.began + WATCH_SECONDS, began + 10):
        held.supervisor.steer(held.t, Reference([*fault.direction, 0, 0, 0]))
        held.run(0.01)
        if held.t > judge.began:
            judge.watch(held.truths[-1], held.sim.pwm, held.supervisor.mode)
        elif judge.load(held.sim.pwm) > 0.97:
            judge.begin(held.t, held.sim.pwm)
            fault.inject(held.sim)
    assert judge.verdict()["passed"], (judge.verdict(), held.supervisor.reason)


def test_the_judge_fails_a_vehicle_whose_thrusters_keep_running(rig):
    held = rig(StandIn(SAFE, version=(4, 5))).hold(2)
    judge = Judge(FAULTS["kill-ardusub_bridge"], held.vehicle, held.settings)
    judge.begin(held.t, held.sim.pwm)
    held.dead.add("bridge")
    for _ in range(100):
        judge.watch(held.run(0.05).truths[-1], held.sim.pwm, "")
    assert (judge.verdict()["passed"], judge.verdict()["seconds_to_safe"]) == (False, None)


def test_an_untethered_vehicle_holds_without_a_station(rig):
    for untethered in (True, False):
        armed = rig(StandIn(SAFE | {"FS_GCS_ENABLE": 0}), untethered=untethered)
        armed.sim.station.connected = False
        assert armed.arm().supervisor.engage(armed.t) == untethered
    assert "topside" in armed.supervisor.reason


@pytest.mark.parametrize(("choice", "mode"), [("depth-hold", "ALT_HOLD"), ("surface", "SURFACE")])
def test_a_leak_ends_in_the_chosen_mode_and_stays_armed(rig, ardusub, control, choice, mode):
    held = rig(ardusub, sea="coastal", settings=changed(control, safety={"on_alarm": choice})).hold(
        1
    )
    FAULTS["leak"].inject(held.sim)
    state = held.run(3).bridge.state(held.t)
    assert held.supervisor.reason == "there is a leak"
    if "requires position" in held.bridge.session.last_text:
        pytest.skip("this ArduSub cannot surface without a position")
    assert (state.leak, state.mode, state.armed) == (True, mode, True), (
        held.bridge.session.last_text
    )


def test_a_rate_reset_by_another_client_does_not_break_the_hold(rig, ardusub):
    held = rig(ardusub).hold(1)
    held.sim.station.endpoint.mav.request_data_stream_send(1, 1, mavlink.MAV_DATA_STREAM_ALL, 2, 1)
    assert held.run(4).supervisor.mode == "engaged", held.supervisor.reason
    assert held.bridge.session.streams.rate(held.t, "RAW_IMU") > 95


def test_it_reconnects_after_a_reboot_and_waits_for_the_operator(rig, ardusub):
    held = rig(ardusub, sea="coastal").hold(1)
    held.sim.firmware.reboot()
    assert held.run(9).bridge.state(held.t).blocked == "the vehicle is disarmed"
    assert held.hold(1).supervisor.mode == "engaged"


def test_a_bridge_that_starts_during_a_hold_does_not_join_in(rig):
    held = rig().hold(1)
    held.dead.add("supervisor")
    held.bridge, since = Bridge(Setup(held.vehicle, held.settings), 0.15), held.t
    held.arm().bridge.permit(held.t, True)
    held.bridge.command(held.t, np.full(6, 0.2))
    assert not overrides(held.run(0.1), since)


@pytest.mark.parametrize(("kind", "system", "arms"), [(11, 0, True), (12, 0, False), (12, 1, True)])
def test_another_vehicle_on_the_link_is_never_taken_for_ours(rig, kind, system, arms):
    """Kind 11 is a boat, and 12 a second submarine."""
    waiting, other = rig(system=system), Endpoint(2, 1)
    waiting.run(2 * (not arms))
    for _ in range(5):
        other.mav.heartbeat_send(kind, mavlink.MAV_AUTOPILOT_ARDUPILOTMEGA, 0, 0, 4)
        waiting.bridge.receive(waiting.t, other.take()[0])
        waiting.run(1)
    waiting.bridge.arm(waiting.t, True)
    assert (waiting.bridge.session.system, waiting.run(1).sim.firmware.armed) == (1, arms)


def test_untethered_the_station_failsafe_must_not_cut_surfacing_short(rig, control):
    armed = rig(untethered=True, settings=changed(control, safety={"on_alarm": "surface"})).arm()
    assert not armed.supervisor.engage(armed.t)
    assert "FS_GCS_ENABLE to 0" in armed.supervisor.reason


def test_an_old_command_such_as_a_bags_is_not_passed_on(rig):
    held = rig().hold(1)
    held.bridge.take_packets()
    held.bridge.command(held.t, np.full(6, 0.2), age=60.0)
    assert not held.bridge.take_packets()


def test_other_ids_an_old_version_and_the_weather_are_taken_from_the_autopilot(rig):
    unusual = SAFE | {"SYSID_MYGCS": 42, "BARO2_GND_PRESS": ATMOSPHERE - 4000}
    held = rig(StandIn(unusual, version=(4, 1), system=7), sea="calm")
    held.sim.station.endpoint.mav.srcSystem = 42
    assert held.hold(2).supervisor.mode == "engaged"
    assert held.supervisor.reference.position[2] == pytest.approx(0.35, abs=0.02)


@pytest.mark.parametrize(
    ("parameters", "named"),
    [
        ({"FS_PILOT_TIMEOUT": 3}, "it waits 3 s"),
        ({"FS_PILOT_INPUT": 0}, "it is off"),
        ({"FRAME_CONFIG": 1}, "FRAME_CONFIG to 2"),
        ({"SERVO7_FUNCTION": 57}, "SERVO7_FUNCTION to 39"),
        ({"MOT_3_DIRECTION": 0}, "MOT_3_DIRECTION"),
        ({"RC3_TRIM": 1100}, "RC3_TRIM to 1500"),
        ({"RCMAP_ROLL": 1}, "RCMAP_ROLL to 2"),
        ({"RC_OPTIONS": 34}, "RC_OPTIONS to 32"),
        ({"RC_OVERRIDE_TIME": -1}, "RC_OVERRIDE_TIME to 3"),
        ({"RC_PROTOCOLS": 1}, "RC_PROTOCOLS to 0"),
        ({"BARO_PRIMARY": 0}, "depth sensor"),
    ],
)
def test_a_failed_check_blocks_engagement_and_names_its_fix(rig, parameters, named):
    armed = rig(StandIn(SAFE | parameters)).arm()
    assert not armed.supervisor.engage(armed.t)
    assert named in armed.supervisor.reason


def test_a_failsafe_that_is_switched_off_mid_hold_ends_it(rig, ardusub):
    held = rig(ardusub).hold(1)
    held.sim.station.set_parameter("FS_PILOT_INPUT", 0)
    assert "pilot-input failsafe" in held.run(0.5).supervisor.reason


@pytest.mark.parametrize("accepted", [False, True])
def test_a_model_from_simulation_flies_a_real_vehicle_only_when_accepted(rig, accepted):
    real = StandIn(SAFE)
    del real.parameters["SIM_SPEEDUP"]
    armed = rig(real, "lstm-mpc-fixed", simulated_model=accepted).arm()
    assert armed.supervisor.engage(armed.t) == accepted
    assert accepted or "trained in simulation" in armed.supervisor.reason


def test_the_self_tuning_mpc_flies_a_real_vehicle_with_no_model_of_it(rig):
    real = StandIn(SAFE)
    del real.parameters["SIM_SPEEDUP"]
    held = rig(real, "lstm-mpc").hold(2)
    assert held.supervisor.mode == "engaged"
    assert "model: it tunes itself" in map(str, held.bridge.checks)


def test_timing_a_controller_does_not_change_what_it_then_does():
    timed, fresh = make_controller(), make_controller()
    check_speed(timed)
    scenario = Scenario(load_sea(), load_vehicle(), 11, 3)
    assert_array_equal(simulate(scenario, timed).command, simulate(scenario, fresh).command)


def test_thrust_is_the_same_on_a_flat_battery(rig):
    forces = []
    for voltage in (16.0, 13.0):
        flying = rig(sea="calm", voltage=voltage).arm()
        flying.dead.add("supervisor")
        flying.bridge.permit(flying.t, True)
        for _ in range(8):
            flying.bridge.command(flying.t, np.array([0.4, 0, 0, 0, 0, 0]))
            flying.run(0.1)
        forces.append(flying.truths[-1][plant.THRUST :])
    assert flying.sim.pwm.max() > 180
    assert_allclose(forces[1], forces[0], rtol=0.01)


@pytest.mark.parametrize("volts", [10, 12, 14, 16, 18])
def test_thrust_and_current_follow_the_t200_table(vehicle, measured, volts):
    table = np.genfromtxt(measured / "t200" / f"t200_{volts}V.csv", delimiter=",", skip_header=1)
    table = table[np.abs(table[:, 0] - 1500) <= 380]
    pwm, thrusters = table[:, 0] - 1500, vehicle.thrusters
    forces = ThrustMap(thrusters).forces(pwm * voltage_gain(thrusters, volts))
    assert np.abs(forces - 9.80665 * table[:, 5]).mean() < (0.3 if volts <= 16 else 0.7)
    assert_allclose([current(thrusters, each, volts) for each in pwm], table[:, 2], atol=1.5)


def test_identification_and_training_give_a_hold_that_beats_stabilize(rig, ardusub, vehicle):
    # The documented three minutes; our stand-in is easier, and CI is short of time.
    shaken = rig(ardusub, "identify", vehicle=vehicle).hold(90 if ardusub == "stand-in" else 180)
    assert shaken.supervisor.mode == "engaged"
    model, _ = train([shaken.log()], vehicle, changed(load_training(), updates=0))
    held, stabilized = (
        rig(ardusub, "lstm-mpc-fixed", model=model, vehicle=vehicle, seed=12).hold(20),
        rig(ardusub, vehicle=vehicle, seed=12).arm(),
    )
    stabilized.bridge.session.set_mode("STABILIZE")
    assert (held.supervisor.mode, held.controller.notice) == ("engaged", "")
    ours, theirs = (
        np.abs(each.velocity(10)[:, :3]).mean(axis=0) for each in (held, stabilized.run(20))
    )
    assert (ours / theirs).max() < 0.25


def test_channels_follow_ardusubs_order_and_signs():
    assert_array_equal(to_channels(np.arange(1, 7) / 400), 1500 + np.array([5, 4, -3, 6, 1, 2]))


def test_a_drifting_jittery_clock_is_mapped_to_within_a_millisecond():
    clock, rng = ClockMap(), np.random.default_rng(0)
    true = np.arange(0, 600, 0.01)
    mapped = [clock.map(1.0001 * t + 77, t + 0.003 + rng.exponential(0.004)) for t in true]
    assert np.abs(mapped - true - 0.003)[200:].max() < 0.001


@pytest.mark.parametrize("their_stamp", [lambda t: t, lambda t: t + 5000, lambda t: 0.0])
def test_a_drivers_stamps_end_up_on_our_clock(their_stamp):
    stamps, true = ForeignStamps(0.1), 1000 + np.arange(20) / 10
    assert_allclose([stamps.ours(their_stamp(t), t + 0.1) for t in true][3:], true[3:])
    assert ForeignStamps(0.1).ours(998.0, 1000.0) == 998.0  # one late message is only late
