import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from wavehold import WaveholdError
from wavehold.core.settings import changed
from wavehold.vehicle.parameters import load_vehicle, vehicle_for_frame
from wavehold.vehicle.thrust import ThrustMap


@pytest.fixture(scope="module")
def thrust(vehicle):
    return ThrustMap(vehicle.thrusters)


# Motor outputs seen in ArduSub SITL for inputs in microseconds; our heave is positive down.
@pytest.mark.parametrize(
    ("inputs", "motors"),
    [
        ([100, 0, 0, 0, 0, 0], [-100, -100, 100, 100, 0, 0, 0, 0]),
        ([0, 100, 0, 0, 0, 0], [100, -100, 100, -100, 0, 0, 0, 0]),
        ([0, 0, -100, 0, 0, 0], [0, 0, 0, 0, -100, -100, -100, -100]),
        ([0, 0, 0, 100, 0, 0], [0, 0, 0, 0, 100, -100, 100, -100]),
        ([0, 0, 0, 0, 100, 0], [0, 0, 0, 0, -100, -100, 100, 100]),
        ([0, 0, 0, 0, 0, 100], [100, -100, -100, 100, 0, 0, 0, 0]),
        ([400, 400, 0, 0, 0, 200], [80, -400, 240, 80, 0, 0, 0, 0]),
        ([50, 0, -400, 200, 0, 0], [-50, -50, 50, 50, -133, -400, -133, -400]),
    ],
)
def test_mixer_matches_ardusub(thrust, inputs, motors):
    assert_array_equal(thrust.mixer.mix(np.array(inputs) / 400), motors)


def test_dead_band_gives_no_force(thrust):
    assert_allclose(thrust.forces(np.arange(-28.0, 29)), 0, atol=1e-8)
    assert thrust.forces(np.array([29.0]))[0] > 0.2


def test_curve_follows_the_makers_table(thrust, measured):
    table = np.loadtxt(measured / "t200" / "t200_16V.csv", delimiter=",", skiprows=1)
    assert_allclose(thrust.forces(table[:, 0] - 1500), table[:, 5] * 9.80665, rtol=0.03, atol=0.2)


@given(st.lists(st.integers(-130, 130), min_size=6, max_size=6))
def test_any_reachable_wrench_is_inverted(thrust, microseconds):
    wrench = thrust.wrench(np.array(microseconds) / 400)
    command, given_wrench = thrust.invert(wrench)
    assert_allclose(thrust.wrench(command), given_wrench)
    assert_allclose(given_wrench, wrench, atol=1e-6)


@given(st.lists(st.floats(-0.2, 0.2), min_size=6, max_size=6))
def test_other_wrenches_miss_by_no_more_than_rounding(thrust, shares):
    wrench = np.array(shares) * thrust.axis_unit
    command, given_wrench = thrust.invert(wrench)
    assert_allclose(command * 400, np.rint(command * 400), atol=1e-9)
    assert np.abs(thrust.share @ (given_wrench - wrench)).max() < 0.3


def test_an_impossible_wrench_saturates_in_its_direction(thrust):
    command, wrench = thrust.invert(np.array([1e4, 0, 0, 0, 0, 0]))
    assert command[0] == 1
    assert wrench[0] > 100


def test_a_thruster_mounted_against_the_mixer_is_refused(vehicle):
    directions = [*vehicle.thrusters.directions[:7], (0, 0, -1)]
    with pytest.raises(WaveholdError, match="motor 8 works against"):
        changed(vehicle, thrusters={"directions": directions})


@given(st.lists(st.floats(-3, 3), min_size=6, max_size=6))
def test_the_mixer_gives_whole_pwm_in_range_and_keeps_each_groups_direction(thrust, command):
    motors = thrust.mixer.mix(np.array(command))
    assert_array_equal(motors, np.rint(motors).clip(-400, 400))
    assert_array_equal(thrust.mixer.mix(-np.array(command)), -motors)
    for group, asked in zip(
        *(each.reshape(2, 4) for each in (motors, thrust.mixer.factors @ np.clip(command, -1, 1))),
        strict=True,
    ):
        assert_allclose(group, 400 * asked / max(np.abs(asked).max(), 1), atol=3.5)


@given(st.lists(st.floats(-1e6, 1e6) | st.floats(-150, 150), min_size=6, max_size=6))
def test_any_wrench_gives_a_legal_command_and_the_wrench_that_it_really_makes(thrust, wrench):
    command, given_wrench = thrust.invert(np.array(wrench))
    assert np.abs(command).max() <= 1
    assert_allclose(thrust.wrench(command), given_wrench, atol=1e-9)
    wanted, forces = thrust.share @ wrench, thrust.share @ given_wrench
    assert wanted @ forces >= -0.01


@given(
    st.integers(0, 60), st.floats(0.5, 2), st.lists(st.integers(-130, 130), min_size=6, max_size=6)
)
def test_the_inverse_holds_for_other_thrusters(vehicle, dead_band, reverse, microseconds):
    curve = {"curve_pwm": [100, 400], "curve_forward": [4, 50], "curve_reverse": [4 * reverse, 45]}
    thrust = ThrustMap(changed(vehicle.thrusters, dead_band=dead_band, **curve))
    wrench = thrust.wrench(np.array(microseconds) / 400)
    assert_allclose(thrust.invert(wrench)[1], wrench, atol=1e-6)


@pytest.fixture(scope="module")
def six():
    return ThrustMap(load_vehicle("bluerov2").thrusters)


@pytest.mark.parametrize(
    ("inputs", "motors"),
    [
        ([0, 0, 100, 50, 0, 0], [0, 0, 0, 0, 150, 50]),
        ([0, 0, 0, 0, 400, 0], [0, 0, 0, 0, 0, 0]),
        ([400, 400, 0, 0, 0, 200], [200, -400, 400, 200, 0, 0]),  # each motor clips alone
        ([200, 0, 200, 0, 0, 0], [-200, -200, 200, 200, 200, 200]),
        ([300, 0, -200, 0, 0, 0], [-300, -300, 200, 200, -200, -200]),  # heave caps the rear pair
        ([-300, 20, 250, 0, 0, 0], [170, 130, -280, -320, 250, 250]),  # astern, the front pair
    ],
)
def test_the_standard_frames_mixer_matches_ardusub(six, inputs, motors):
    command = np.array(inputs) / 400
    assert_array_equal(six.mixer.mix(command), motors)
    assert_array_equal(six.mixer.mix(np.array([command] * 2)), [motors] * 2)


@given(st.lists(st.integers(-130, 130), min_size=6, max_size=6))
def test_six_thrusters_are_inverted_with_no_pitch_command(six, microseconds):
    wrench = six.wrench(np.array(microseconds) / 400)
    command, given_wrench = six.invert(wrench + np.array([0, 0, 0, 0, 3, 0]))
    assert command[4] == 0
    assert_allclose(given_wrench, wrench, atol=1e-6)


@given(st.lists(st.floats(-120, 120), min_size=3, max_size=3))
def test_the_inverse_tells_what_the_cap_on_surge_leaves(six, force):
    command, given_wrench = six.invert(np.array([*force, 0, 0, 0]))
    assert_allclose(six.wrench(command), given_wrench, atol=1e-9)


def test_an_autopilots_frame_names_its_vehicle():
    assert [vehicle_for_frame(each) for each in range(4)] == [
        None,
        "bluerov2",
        "bluerov2-heavy",
        None,
    ]
    assert load_vehicle("bluerov2").thrusters.axes == (True, True, True, True, False, True)
    assert all(load_vehicle().thrusters.axes)


def test_one_maps_forces_are_never_anothers(vehicle):
    weaker = changed(vehicle, thrusters={"dead_band": vehicle.thrusters.dead_band - 10})
    maps, command = [ThrustMap(each.thrusters) for each in (vehicle, weaker)], np.full(6, 0.06)
    for _ in range(2):
        found = [each.command_forces(command) for each in maps]
        for each, forces in zip(maps, found, strict=True):
            assert (forces == each.forces(each.mixer.mix(command))).all()
        assert (found[0] != found[1]).any()
        command[0] = 0.2
