"""Whether a log's commands can teach what a command does."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from wavehold.core.state import Array
from wavehold.learning.linear import moments
from wavehold.vehicle.thrust import ThrustMap

LAGS = 10
# Samples for each unknown, below which the regressions here would explain anything.
SAMPLES_AN_UNKNOWN = 3
# An axis counts as excited when its thrust varies by this share of full force.
MIN_EXCITATION = 0.002
# Under feedback alone, only the rounding to whole microseconds is new in a command: about 0.0006
# of full force. An identification run leaves 0.008 or more, and the motion explains under half.
MIN_OWN_THRUST, MAX_FEEDBACK = 0.002, 0.9


def excited_axes(commands: Array, thrust: ThrustMap) -> Any:
    """Axes whose own command varies, and by enough to leave the dead band."""
    pushes = thrust.wrench(commands).std(axis=0) > MIN_EXCITATION * thrust.axis_unit
    return thrust.mixer.actuated & pushes & (commands.std(axis=0) > MIN_EXCITATION)


def independent_axes(parts: Sequence[Array], thrust: ThrustMap) -> Any:
    """Axes whose thrust does more than echo feedback.

    Each wrench is regressed on the wrenches before it, and then on the motion up to it as well.
    """
    parts = [np.hstack([part[:, :6], part[:, -6:] / thrust.axis_unit]) for part in parts]
    lags = min(
        LAGS, max(sum(map(len, parts)) // (12 * SAMPLES_AN_UNKNOWN), 1), min(map(len, parts)) - 1
    )
    square = moments(parts, lags)
    place = np.arange(12 * (lags + 1))
    targets, past = place[-6:], place[:-6]

    def unexplained(inputs: Any) -> Array:
        inputs = np.append(inputs, -1)
        gram, cross = square[np.ix_(inputs, inputs)], square[np.ix_(inputs, targets)]
        weights = np.linalg.solve(gram + np.diag(1e-9 * gram.diagonal() + 1e-18), cross)
        return np.asarray(np.maximum(square[targets, targets] - (weights * cross).sum(0), 1e-18))

    left = unexplained(past)
    feedback = 1 - left / unexplained(past[past % 12 >= 6])
    return (np.sqrt(left) > MIN_OWN_THRUST) & (feedback < MAX_FEEDBACK)
