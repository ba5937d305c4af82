"""A pilot's joystick beside a hold that it steers: sticks, buttons, takeovers and status text."""

import os

import numpy as np
import pytest
from numpy.testing import assert_allclose

from wavehold.ardusub.joystick import Function, Joystick
from wavehold.ardusub.protocol import MODE_NUMBERS, Endpoint, mavlink
from wavehold.ardusub.status_text import StatusTexts
from wavehold.core.settings import changed
from wavehold.sim.sitl.cosim import make_firmware
from wavehold.sim.sitl.stand_in import StandIn
from wavehold.sim.sitl.station import CENTRED, HOLD_BUTTON

MANUAL, DEPTH_HOLD, DISARM, SHIFT, TILT_UP, MORE_GAIN, BRIGHTER = 1, 2, 4, 5, 10, 11, 14
AHEAD = (600, 0, 500, 0)
READY = {"FS_PILOT_TIMEOUT": 0.5, "FS_PILOT_INPUT": 1}


def manual_control(sticks=CENTRED, buttons=0, component=190, tilt=(0, 0)):
    station = Endpoint(255, component)
    station.mav.manual_control_send(1, *sticks, buttons & 0xFFFF, buttons >> 16, 3, *tilt)
    return station.parse(station.take()[0])[0]


def piloted(rig, ardusub="stand-in", **options):
    flying = rig(ardusub, sea="calm", sticks_steer=True, **options)
    flying.sim.station.sticks = CENTRED
    return flying


def driven(flying, command, seconds):
    """The motors' outputs at each tick, while the bridge is given `command` at 20 Hz."""
    flying.dead.add("supervisor")
    flying.bridge.permit(flying.t, True)
    first = len(flying.outputs)
    for _ in range(round(seconds / 0.05)):
        flying.bridge.command(flying.t, np.array(command, dtype=float))
        flying.run(0.05)
    return np.array(flying.outputs[first:])


def choose(flying, mode):
    command = mavlink.MAV_CMD_DO_SET_MODE, 0, 1, MODE_NUMBERS[mode], *[0] * 5
    flying.sim.station.endpoint.mav.command_long_send(1, 1, *command)
    return flying.run(0.4)


@pytest.mark.parametrize(
    ("sticks", "tilt", "expected"),
    [
        ((1000, -540, 500, 0), (0, 0), (1, -0.5, 0, 0, 0, 0)),
        ((0, 0, 0, -1000), (540, 0), (0, 0, 1, 0, 0.5, -1)),
        ((0, 0, 770, 0), (0, 3000), (0, 0, -0.5, 1, 0, 0)),
        ((38, -80, 530, 81), (32767, 0), (0, 0, 0, 0, 0, 1 / 920)),
    ],
)
def test_sticks_come_in_our_axes_with_no_step_at_the_dead_zone(sticks, tilt, expected):
    joystick = Joystick({})
    assert joystick.sticks(0.0) is None
    joystick.on_message(1.0, manual_control(sticks, tilt=tilt))
    assert_allclose(joystick.sticks(1.49), expected)
    assert joystick.sticks(1.51) is None


def presses(parameters, *steps):
    """Each step is a station's buttons, and seconds for which they stay so."""
    joystick, t, count = Joystick(parameters), 0.0, 0
    for buttons, seconds in steps:
        for _ in range(round(seconds / 0.04)):
            t += 0.04
            if buttons is not None:
                count += Function.HOLD in joystick.on_message(t, manual_control(buttons=buttons))
    return count


def test_a_press_is_counted_once_and_only_when_it_is_seen_to_happen():
    plain = {"BTN20_FUNCTION": 91}
    down = 1 << 20
    assert presses(plain, (0, 0.2), (down, 2), (0, 0.4), (down, 0.04)) == 2
    assert presses(plain, (0, 0.2), (down, 0.08), (0, 0.04), (down, 0.08)) == 1  # a bounce
    assert presses(plain, (down, 1), (0, 1)) == 0
    assert presses(plain, (0, 0.2), (None, 1), (down, 1)) == 0
    assert presses(plain, (0, 0.2), (1, 1)) == 0


def test_the_shift_button_chooses_a_buttons_function():
    shifted = {"BTN5_FUNCTION": 1, "BTN0_SFUNCTION": 91, "BTN1_FUNCTION": 91}
    assert presses(shifted, (0, 0.2), (1, 0.4), (0, 0.4)) == 0
    assert presses(shifted, (0, 0.2), (32, 0.4), (33, 0.4)) == 1
    assert presses(shifted, (0, 0.2), (34, 0.4), (2, 0.4)) == 0


def test_a_second_ground_station_does_not_repeat_a_held_button():
    joystick = Joystick({"BTN0_FUNCTION": 91})
    both = [manual_control(component=190), manual_control(buttons=1, component=240)]
    assert not any(joystick.on_message(0.2 * n, both[n % 2]) for n in range(20))


def test_the_hold_button_does_nothing_in_ardusub_and_the_check_says_how_to_get_one(rig, ardusub):
    flying = piloted(rig, ardusub).arm()
    before = flying.bridge.state(flying.t)
    flying.sim.station.press(HOLD_BUTTON, 1.0)
    assert flying.run(1.5).bridge.take_presses() == 1
    assert flying.bridge.take_presses() == 0
    after = flying.bridge.state(flying.t)
    assert (after.mode, after.armed, after.pwm) == (before.mode, before.armed, before.pwm)

    flying.sim.station.set_parameter("BTN0_FUNCTION", 0)
    flying.run(0.5).sim.station.press()
    assert flying.run(0.5).bridge.take_presses() == 0
    (check,) = (each for each in flying.bridge.checks if each.name == "hold button")
    assert (check.level, "custom_1" in check.fix) == ("warning", True)


@pytest.mark.parametrize("delay", [0.01, 0.05])
def test_little_of_a_deflected_stick_reaches_the_thrusters(rig, ardusub, vehicle, delay):
    link = changed(vehicle, thrusters={"command_delay": delay}, link={"jitter": 0.004})
    flying = piloted(rig, ardusub, vehicle=link).arm()
    flying.sim.station.sticks = (900, -700, 100, 500, 200, -200)
    outputs = driven(flying, [0] * 6, 5)[100:]
    assert flying.bridge.driver.driving, flying.bridge.driver.fault
    assert outputs.any(axis=1).mean() < 0.1  # a few seconds may catch the worst phase
    assert_allclose(flying.bridge.sticks(flying.t)[:3], np.array([820, -620, 720]) / 920)


def test_a_sender_that_we_cannot_hear_is_still_found_among_the_sticks(rig, ardusub):
    flying, stranger = piloted(rig, ardusub).hold(1), Endpoint(255, 191)
    flying.sim.station.sticks = AHEAD
    real_step = flying.sim.firmware.step

    def step(dt, frame, uplink):
        if round(flying.t / dt) % 7 == 0:
            stranger.mav.rc_channels_override_send(1, 1, 1500, 1500, 1500, 1560, 1500, 1500, 0, 0)
        return real_step(dt, frame, uplink + stranger.take())

    flying.sim.firmware.step = step
    assert "another sender" in flying.run(5).supervisor.reason


@pytest.mark.parametrize("gain", [0.1, 0.25, 1.0])
def test_channels_are_the_joysticks_at_any_gain_but_not_in_another_direction(gain):
    joystick = Joystick({})
    joystick.on_message(0.0, manual_control((800, -400, 250, 0)))
    up, forward, right = (int(1500 + 0.4 * gain * each) for each in (-500, 800, -400))
    assert joystick.explains(0.1, (1500, 1510, up, 1500, forward, right))
    assert not joystick.explains(0.1, (1500, 1500, up, 1500, forward, 3000 - right))
    assert not joystick.explains(0.1, (1500, 1500, up, 1520, forward, right))
    assert not joystick.explains(0.1, (1500,) * 6)
    assert not joystick.explains(2.0, (1500, 1500, up, 1500, forward, right))


def test_lights_camera_and_gain_work_during_a_hold(rig):
    flying = piloted(rig).hold(0.5)
    station, joystick = flying.sim.station, flying.sim.firmware.joystick
    station.sticks, station.buttons = AHEAD, 1 << TILT_UP | 1 << MORE_GAIN | 1 << BRIGHTER
    assert flying.run(3).supervisor.mode == "engaged"
    assert (joystick.lights, joystick.camera_tilt, joystick.gain) == (0.125, 1900, 0.75)
    sent = Endpoint(0, 0).parse(b"".join(packet for _, packet in flying.sent))
    overrides = [each for each in sent if each.get_type() == "RC_CHANNELS_OVERRIDE"]
    # Those values leave a channel alone: in 4.1, 7 to 11 are the camera's and the lights'.
    others = {tuple(getattr(each, f"chan{n}_raw") for n in range(7, 19)) for each in overrides}
    assert others == {(65535,) * 2 + (0,) * 10}


@pytest.mark.sitl
def test_real_ardusub_works_its_lights_camera_and_gripper_during_a_hold(rig):

    outputs = {"SERVO9_FUNCTION": 181, "SERVO10_FUNCTION": 184, "BTN15_FUNCTION": 77}
    flying = piloted(rig, make_firmware(os.environ["ARDUSUB"], 16, extra=outputs)).hold(0.5)
    seen = {}
    for kind in ("SERVO_OUTPUT_RAW", "RC_CHANNELS"):
        flying.sim.tampering[kind] = lambda message: seen.update(message.to_dict())
    flying.sim.station.sticks = AHEAD
    before = dict(flying.run(0.5) and seen)
    flying.sim.station.buttons = 1 << TILT_UP | 1 << MORE_GAIN | 1 << BRIGHTER | 1 << 15
    assert flying.run(2).supervisor.mode == "engaged", flying.supervisor.reason
    assert (before["chan8_raw"], seen["chan8_raw"]) == (1500, 1900)
    assert seen["servo9_raw"] > before["servo9_raw"]
    assert seen["servo10_raw"] > before["servo10_raw"] + 200
    assert "Gain is 75" in flying.bridge.session.last_text


@pytest.mark.parametrize(
    ("button", "reason", "left"),
    [
        (MANUAL, "the pilot chose MANUAL", ("MANUAL", True)),
        (DEPTH_HOLD, "the mode was changed to ALT_HOLD", ("ALT_HOLD", True)),
        (DISARM, "the vehicle is disarmed", ("MANUAL", False)),
    ],
)
def test_a_mode_or_disarm_button_takes_over(rig, ardusub, button, reason, left):
    flying = choose(piloted(rig, ardusub).arm(), "STABILIZE").engage().run(1)
    flying.sim.station.sticks = AHEAD
    flying.run(0.3).sim.station.press(button)
    assert flying.run(0.4).supervisor.reason == reason
    state = flying.run(0.5).bridge.state(flying.t)
    assert (state.mode, state.armed) == left


def test_choosing_manual_on_the_screen_takes_over_too(rig):
    assert choose(piloted(rig).hold(0.5), "MANUAL").supervisor.reason == "the pilot chose MANUAL"


@pytest.mark.parametrize("ending", ["stop", "death"])
def test_a_deflected_stick_is_the_pilots_again_at_once(rig, ardusub, ending):
    flying = piloted(rig, ardusub).hold(1)
    flying.sim.station.sticks = AHEAD
    flying.run(0.5)
    if ending == "stop":
        flying.supervisor.stop_for_operator()
    else:
        flying.dead.add("bridge")
    outputs = flying.run(0.25 if ending == "stop" else 0.125).outputs
    first = len(outputs)
    assert np.abs(np.array(flying.run(1).outputs[first:])[:, :4] - [-120, -120, 120, 120]).max() < 2


def test_the_repeats_end_when_the_supervisors_commands_do(rig):
    flying = piloted(rig).hold(1)
    flying.dead.add("supervisor")
    flying.run(0.4).sent.clear()
    sent = Endpoint(0, 0).parse(b"".join(packet for _, packet in flying.run(0.5).sent))
    assert "RC_CHANNELS_OVERRIDE" not in {each.get_type() for each in sent}


@pytest.mark.parametrize("mode", ["SURFACE", "GUIDED", "CIRCLE"])
def test_a_pilot_may_engage_from_one_of_ardusubs_errands(rig, mode):
    flying = choose(piloted(rig).arm(), mode)
    assert flying.engage().run(1).supervisor.mode == "engaged"
    assert flying.sim.firmware.mode == "MANUAL"
    flying.supervisor.stop_for_operator()
    assert flying.run(0.5).sim.firmware.mode == "ALT_HOLD"


def test_a_mode_that_a_failsafe_chose_stands(rig):
    flying = piloted(rig, StandIn(READY | {"FS_LEAK_ENABLE": 2})).arm()
    flying.sim.firmware.parameters["LEAK1_LOGIC"] = 1
    blocked = flying.run(1).bridge.state(flying.t).blocked
    assert blocked.startswith("a failsafe may have chosen the mode, SURFACE")


@pytest.mark.sitl
def test_input_hold_ends_a_hold_and_says_why(rig):

    flying = piloted(rig, os.environ["ARDUSUB"]).hold(0.5)
    flying.sim.station.sticks = AHEAD
    flying.run(0.2).sim.station.press(8)
    assert "input hold" in flying.run(0.6).supervisor.reason


def told(*texts, seconds=10):
    """When each message was sent, and the message."""
    us, sent = Endpoint(1, 193), []
    queue = StatusTexts(us)
    for text in texts:
        queue.add(0.0, text, True)
    for t in np.arange(0, seconds, 0.25):
        queue.step(t)
        sent += [(t, each) for each in Endpoint(0, 0).parse(b"".join(us.take()))]
    return sent


@pytest.mark.parametrize(("length", "chunks"), [(40, 1), (41, 2), (90, 3), (5000, 4)])
def test_a_long_text_goes_in_chunks_whose_last_is_short(length, chunks):
    messages = [each for _, each in told("x" * length)]
    assert [each.chunk_seq for each in messages] == list(range(chunks))
    assert "".join(each.text for each in messages) == ("wavehold: " + "x" * length)[:199]
    assert chunks == 1 or (
        len({each.id for each in messages} - {0}),
        len(messages[-1].text) < 50,
    ) == (1, True)


def test_texts_are_spaced_not_repeated_and_the_newest_are_kept():
    sent = told("a", "a", "b", "c", "d", "é\n\0f")
    assert [t for t, _ in sent] == [0, 1, 2, 3]
    assert [each.text[10:] for _, each in sent] == ["b", "c", "d", "? f"]


def test_a_text_never_bears_the_autopilots_own_ids(rig):
    flying = rig().run(2)
    flying.bridge.tell(flying.t, "the DVL is dropped")
    sent = Endpoint(0, 0).parse(b"".join(packet for _, packet in flying.run(0.1).sent))
    (text,) = (each for each in sent if each.get_type() == "STATUSTEXT")
    assert (text.get_srcSystem(), text.get_srcComponent(), text.severity) == (1, 193, 4)
