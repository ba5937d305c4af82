import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.spatial.transform import Rotation

from wavehold import frames

angles = st.tuples(st.floats(-3.1, 3.1), st.floats(-1.5, 1.5), st.floats(-3.1, 3.1))
vectors = st.tuples(*[st.floats(-1.7, 1.7)] * 3)


@given(angles, vectors)
def test_rotation_agrees_with_scipy(euler, vector):
    q = frames.from_euler(*euler)
    assert_allclose(
        frames.to_world(q, vector), Rotation.from_euler("xyz", euler).apply(vector), atol=1e-12
    )
    assert_allclose(frames.to_body(q, frames.to_world(q, vector)), vector, atol=1e-12)
    assert_allclose(frames.to_euler(q), euler, atol=1e-9)


@given(angles, vectors)
def test_rep103_attitude_turns_converted_vectors_alike(euler, vector):
    q = frames.from_euler(*euler)
    converted = frames.to_world(frames.flip_attitude(q), frames.flip_body(vector))
    assert_allclose(converted, frames.flip_world(frames.to_world(q, vector)), atol=1e-12)
    assert_allclose(frames.flip_attitude(frames.flip_attitude(q)), q, atol=1e-12)


def test_facing_north_is_a_quarter_turn_from_east():
    assert frames.to_euler(frames.flip_attitude((1, 0, 0, 0))) == pytest.approx((0, 0, np.pi / 2))


@given(angles, vectors, st.sampled_from([1, -1]))
def test_turn_between_is_the_short_way_for_either_sign_of_the_goal(euler, turn, sign):
    start = frames.from_euler(*euler)
    goal = sign * np.array(frames.multiply(start, frames.from_rotation_vector(turn)))
    assert_allclose(frames.turn_between(start, goal), turn, atol=1e-8)
