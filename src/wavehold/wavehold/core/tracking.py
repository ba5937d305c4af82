"""How far a pose is from the one that was asked for."""

import numpy as np

from wavehold.core.frames import conjugate, multiply, subtract, to_body, turn_between
from wavehold.core.state import Array, Reference, State


def pose_error(state: State, reference: Reference) -> Array:
    """The way to the reference in body axes: three metres, then three radians.

    What the reference leaves free has no error.
    """
    attitude, offset = state.attitude.tolist(), (0.0, 0.0, 0.0)
    turn = offset
    if reference.position is not None:
        offset = to_body(attitude, subtract(reference.position.tolist(), state.position.tolist()))
    if reference.attitude is not None:
        turn = turn_between(attitude, reference.attitude.tolist())
    return np.array((*offset, *turn))


def angles_between(first: Array, second: Array) -> Array:
    """For each row of two quaternions, the angle of the one turn from one to the other."""
    w, *axis = multiply(conjugate(first.T), second.T)
    return np.asarray(2 * np.arctan2(np.linalg.norm(axis, axis=0), np.abs(w)))
