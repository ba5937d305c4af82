"""Finds how a DVL is mounted, from how its motion correlates with the IMU's."""

import math
from enum import Enum
from functools import cache
from itertools import product
from typing import NamedTuple

import numpy as np

from wavehold.core.frames import Quaternion, from_euler, multiply, to_euler, to_world
from wavehold.core.state import Array
from wavehold.estimation.observation import AXES

# A right mounting is within so many degrees, and this factor in scale.
MAX_TURN, MAX_SCALE = 20.0, 1.5
# The sigmas of correlation that show anything, and the log-likelihood that rules a mounting out.
SIGNIFICANT, RULED_OUT = 5.0, 8.0
# What a rarer mounting must make up: one off the hull's diagonals, and one that does not look down.
ODD_ANGLE, SIDEWAYS = 6.0, 6.0
# What is left unexplained is not white, so it takes so many readings to count as one.
REPEATS = 3.0
# The IMU's mean square motion, in the DVL's sigmas, at which it can tell a scale.
CLEAR_MOTION = 6.0
# The share of the DVL's power that a mounting must explain, to be named.
GOOD_FIT = 0.6
# A stuck sensor seems to read a little, since the hull's turning is taken out of its readings.
LEAST_GAIN, LEAST_TURNED_GAIN = 0.05, 0.3


class Verdict(Enum):
    UNKNOWN = "unknown"
    AS_STATED = "as stated"
    WRONG = "wrong"


class Mounting(NamedTuple):
    verdict: Verdict = Verdict.UNKNOWN
    sentence: str = "the vehicle has not yet moved enough to show how the DVL is mounted"
    rotation: tuple[int, ...] | None = None
    """The `dvl.rotation` that would put it right, where one would."""

    def __str__(self) -> str:
        return self.sentence


AS_STATED = Mounting(Verdict.AS_STATED, "the DVL is mounted as the vehicle file says")
MISPLACED = Mounting(
    Verdict.WRONG, "the DVL is turned or mirrored; check dvl.rotation and its driver"
)
MIRRORED = Mounting(
    Verdict.WRONG, "the DVL is mirrored or of the wrong sign; check the axes that its driver sends"
)


class Moments(NamedTuple):
    """Sums over recent readings, in sigmas and body axes."""

    products: Array  # of the IMU's motion, by rows, and the sensor's
    inertial: float  # of the squares of each
    own: float
    readings: float
    chance: float  # the variance of the products' trace, if the two were unrelated


class _Candidates(NamedTuple):
    matrices: Array  # each turns the sensor's motion into the IMU's
    turns: list[Quaternion | None]  # None for a mirror
    rarity: Array
    right: Array


@cache
def _candidates() -> _Candidates:
    matrices, turns, rarity, right = [], list[Quaternion | None](), [], []
    tilts = (0, 0), (180, 0), (90, 0), (-90, 0), (0, 90), (0, -90)
    for (roll, pitch), yaw, side in product(tilts, range(-165, 181, 15), (1, -1)):
        sideways = 90 in (abs(roll), abs(pitch))
        if yaw % 90 and (side < 0 or sideways):
            continue
        turn = from_euler(*np.radians([roll, pitch, yaw]))
        matrices.append(np.array([to_world(turn, axis) for axis in AXES]).T * (1, side, 1))
        turns.append(turn if side > 0 else None)
        rarity.append(ODD_ANGLE * bool(yaw % 45) + SIDEWAYS * sideways)
        right.append((roll, pitch, side) == (0, 0, 1) and abs(yaw) < MAX_TURN)
    return _Candidates(np.array(matrices), turns, np.array(rarity), np.array(right))


def _is_misscaled(moments: Moments, agreed: float) -> bool:
    """Noise in the IMU makes the gain too small, and noise in the sensor its power too large."""
    if agreed - 3 * math.sqrt(moments.chance) > MAX_SCALE * moments.inertial:
        return True
    clear = moments.inertial > CLEAR_MOTION * moments.readings
    return clear and MAX_SCALE**2 * moments.own < moments.inertial


def _plausible(moments: Moments) -> tuple[list[int], float]:
    """The candidates that the motion allows, likeliest first, and how well the first agrees."""
    candidates = _candidates()
    agreed = np.tensordot(candidates.matrices, moments.products)
    if (most := float(agreed.max())) <= SIGNIFICANT * math.sqrt(moments.chance):
        return [], 0.0
    gain = most / moments.inertial
    residual = max((moments.own - gain * most) / (3 * moments.readings), gain**2 / 3)
    likelihood = gain * agreed / (REPEATS * residual) - candidates.rarity
    order = np.argsort(-likelihood)
    return order[likelihood[order] > likelihood.max() - RULED_OUT].tolist(), most


def may_be_right(moments: Moments) -> bool:
    """Whether the sensor follows the IMU, in whatever directions the vehicle has moved."""
    plausible, agreed = _plausible(moments)
    fits = _candidates().right[plausible].any()
    return bool(fits and not _is_misscaled(moments, agreed))


def find_mounting(moments: Moments, stated: Quaternion) -> Mounting:
    """`stated` is the rotation that has already been applied to its readings."""
    (plausible, agreed), candidates = _plausible(moments), _candidates()
    if not plausible:
        return Mounting()
    right, gain = candidates.right[plausible], agreed / moments.inertial
    if gain < (LEAST_GAIN if right.all() else LEAST_TURNED_GAIN):
        return Mounting()
    if not right.any():
        fits = gain * agreed > GOOD_FIT * moments.own
        return (
            _misplaced([candidates.turns[each] for each in plausible], stated)
            if fits
            else MISPLACED
        )
    if _is_misscaled(moments, agreed):
        return Mounting(
            Verdict.WRONG, f"the DVL reads about {gain:.1g} times the motion; it must be m/s"
        )
    return AS_STATED if right.all() else Mounting()


def _misplaced(turns: list[Quaternion | None], stated: Quaternion) -> Mounting:
    if not (proper := [each for each in turns if each]):
        return MIRRORED
    # The angle is good to about 15 degrees, and brackets are made in steps of 45.
    nearest = np.radians([45 * round(each / 45) for each in _degrees(proper[0])])
    rotation = _degrees(multiply(from_euler(*nearest), stated))
    # Waves from one direction cannot tell a turn from a mirror.
    alike = math.cos(math.radians(MAX_TURN) / 2)
    if all(each and abs(np.dot(each, proper[0])) > alike for each in turns):
        return Mounting(
            Verdict.WRONG, f"the DVL is turned; set dvl.rotation to {list(rotation)}", rotation
        )
    return MISPLACED


def _degrees(turn: Quaternion) -> tuple[int, ...]:
    roll, pitch, yaw = np.degrees(to_euler(turn))
    if abs(pitch) > 89.5:  # roll and yaw are then the same turn
        right = to_world(turn, AXES[1])
        roll, yaw = 0.0, math.degrees(math.atan2(-right[0], right[1]))
    return tuple(180 - (180 - round(each)) % 360 for each in (roll, pitch, yaw))
