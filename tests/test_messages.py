from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from wavehold import Reference, State
from wavehold.core.frames import from_euler
from wavehold.core.readings import Dvl, Heading, Imu, Pose, Pressure
from wavehold.core.state import Status
from wavehold.messages.control import (
    command_from,
    decode_command,
    encode_command,
    encode_status,
    status_from,
)
from wavehold.messages.odometry import decode_state, encode_odometry, encode_transform
from wavehold.messages.sensors import decode_readings, encode_readings
from wavehold.messages.types import decode, typestore

STATE = State(1800000000.25, (1, 2, 3), from_euler(0.1, 0.2, 0.3), (1, 2, 3, 4, 5, 6))


def xyz(vector):
    return vector.x, vector.y, vector.z


def test_odometry_follows_rep103_and_round_trips():
    facing_east = State(5.0, (1, 2, 3), from_euler(0, 0, np.pi / 2), (1, 2, 3, 4, 5, 6))
    message = decode("odometry", encode_odometry(facing_east, np.diag(np.arange(1.0, 10))))
    assert (message.header.frame_id, message.child_frame_id) == ("odom", "base_link")
    assert xyz(message.pose.pose.position) == (2, 1, -3)
    assert message.pose.pose.orientation.w == pytest.approx(1)
    assert (xyz(message.twist.twist.linear), xyz(message.twist.twist.angular)) == (
        (1, -2, -3),
        (4, -5, -6),
    )
    assert_allclose(message.pose.covariance[::7], [2, 1, 3, 8, 7, 9])
    assert_allclose(message.twist.covariance[:15:7], [5, 4, 6])

    back = decode_state(encode_odometry(STATE))
    for name in ("t", "position", "attitude", "velocity"):
        assert_allclose(getattr(back, name), getattr(STATE, name), rtol=1e-15, atol=1e-12)
    assert back.variance is None
    sure = State(5.0, (1, 2, 3), (1, 0, 0, 0), np.zeros(6), variance=np.arange(1, 7) / 100)
    assert_allclose(decode_state(encode_odometry(sure, np.eye(9))).variance, sure.variance)


def test_the_transform_is_the_odometrys_pose():
    state = State(12.5, (1, 2, 3), from_euler(0.1, -0.2, 2.0), [0] * 6)
    (placed,) = decode("tf", encode_transform(state)).transforms
    odometry = decode("odometry", encode_odometry(state))
    assert (placed.header, placed.child_frame_id) == (odometry.header, "base_link")
    moved, pose = placed.transform, odometry.pose.pose
    assert (moved.translation.x, moved.translation.y, moved.translation.z) == (2, 1, -3)
    assert moved.rotation == pose.orientation


def test_readings_round_trip_and_an_imu_at_rest_points_up():
    readings = [
        Imu(1.0, (0.1, 0.2, 0.3), (0, 0, -9.8)),
        Heading(1.0, -2.5),
        Pressure(1.0, 104000),
        Dvl(0.9, (1, 2, 3), (0.1, 0.2, 0.3)),
        Pose(1.0, (1, 2, 3), (0.1, 0.2, 0.3)),
        Imu(1.01, (0.1, 0.2, 0.3), (0, 0, -9.8)),
    ]
    sent = [(topic, data) for topic, _, data in encode_readings(readings)]
    imu, _, dvl, pose, later = (decode(*each) for each in sent)
    assert (xyz(imu.angular_velocity), imu.linear_acceleration.z) == ((0.1, -0.2, -0.3), 9.8)
    assert (imu.orientation_covariance[0] > 0, later.orientation_covariance[0]) == (True, -1)
    assert (xyz(dvl.twist.twist.linear), dvl.twist.covariance[14]) == ((1, -2, -3), 0.3)
    assert xyz(pose.pose.pose.position) == (2, 1, -3)
    back = [reading for each in sent for reading in decode_readings(*each)]
    for ours, theirs in zip(readings, back, strict=True):
        assert type(theirs) is type(ours)
        assert_allclose(np.hstack(theirs), np.hstack(ours), atol=1e-12)


@given(st.text(st.characters(min_codepoint=1, codec="utf-8"), max_size=20), st.booleans())
def test_any_frame_name_text_and_byte_order_is_read_as_rosbags_writes_it(text, little):
    def rewritten(topic, data, **fields):
        message, store = decode(topic, data), typestore()
        assert bytes(store.serialize_cdr(message, message.__msgtype__)) == data
        message = replace(message, header=replace(message.header, frame_id=text), **fields)
        data = bytes(store.serialize_cdr(message, message.__msgtype__, little_endian=little))
        return data + bytes(-len(data) % 4)  # as DDS pads it

    odometry = rewritten("odometry", encode_odometry(STATE), child_frame_id=text[3:])
    state = decode_state(odometry)
    assert (state.t, state.aided, state.velocity.tolist()) == (STATE.t, True, [1, 2, 3, 4, 5, 6])
    sent = encode_command(2.5, STATE.velocity, 0.7, text)
    t, axes, solve_ms, notice = decode_command(rewritten("command", sent))
    assert (t, axes.tolist(), solve_ms, notice) == (2.5, [1, 2, 3, 4, 5, 6], 0.7, text)


def test_commands_and_status_round_trip():
    command = np.array([0.1, 0.2, 0.3, 0.4, 0.5, 0.6])
    message = decode("command", encode_command(1.0, command))
    assert message.heave == -0.3
    assert_allclose(command_from(message), command)

    def sent(reference):
        status = Status("engaged" if reference else "disengaged", "", 1, reference)
        return status_from(decode("status", encode_status(0, "pid", status))).reference

    assert sent(None) is None
    assert sent(Reference(command)).position is None
    assert_allclose(sent(Reference(command)).velocity, command)
    assert_allclose(sent(Reference(None, STATE.position, STATE.attitude)).attitude, STATE.attitude)
