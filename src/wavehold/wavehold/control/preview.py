"""What a controller needs of a moving reference: the velocity and acceleration to come."""

from functools import cache

import numpy as np

from wavehold.control.base import IMPLAUSIBLE, usable
from wavehold.core.state import PREVIEW_STEP, PREVIEW_STEPS, Array, Reference
from wavehold.guidance.hold import Hold

MAX_GAIN = 1.5  # 1/s, which the slowest link and thrusters still bear
_TIMES = PREVIEW_STEP * np.arange(PREVIEW_STEPS + 1)


@cache
def _weights(period: float, steps: int) -> Array:
    times = period * np.arange(1, steps + 1)
    return np.transpose([np.interp(times, _TIMES, row) for row in np.eye(len(_TIMES))[1:]])


def coming_changes(reference: Reference, period: float, steps: int) -> Array:
    """How far its velocity will be from the present one, after each of so many periods.

    NaN throughout for a preview that is not usable.
    """
    if reference.preview is None:
        return np.zeros((steps, 6))
    if np.shape(reference.preview) != (PREVIEW_STEPS, 6) or not (
        np.abs(reference.preview).max() < IMPLAUSIBLE and usable(reference.velocity)
    ):
        return np.full((steps, 6), np.nan)
    return np.asarray(_weights(period, steps) @ (reference.preview - reference.velocity))


def stiffened(hold: Hold, factor: float) -> Hold:
    """A stiff pull passes the estimate's noise on, which matters only to a vehicle at rest."""
    gains = {name: factor * getattr(hold, name) for name in ("position_gain", "attitude_gain")}
    capped = {name: max(min(gain, MAX_GAIN), gain / factor) for name, gain in gains.items()}
    return hold.model_copy(update=capped)


def turning(velocity: Array) -> Array:
    """The acceleration that keeps a body velocity (..., 6) steady while the body turns."""
    acceleration, (u, v, w, p, q, r) = np.zeros_like(velocity), velocity.T
    acceleration.T[:3] = q * w - r * v, r * u - p * w, p * v - q * u
    return acceleration
