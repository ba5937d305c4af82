"""Keeps the leader within its room, and near the vehicle."""

import math

import numpy as np

from wavehold.core.frames import wrap
from wavehold.core.state import Array, State
from wavehold.guidance.settings import Room
from wavehold.guidance.smoothing import (
    DOWN,
    HEADING,
    PITCH,
    ROLL,
    TICK,
    Smoother,
    pose_of,
    pose_rates,
)

# Metres kept clear of each depth bound, for the motion that the waves leave.
DEPTH_MARGIN = 0.25
# A stick's speed towards a depth bound is at most the distance left over this many seconds.
# With less, the gentle PID overshoots in waves.
DEPTH_BRAKING = 3.0
# The leader slows for a vehicle that is this far behind, and waits for one that is that far.
# In metres and radians.
SLOWING_LEAD, MAX_LEAD = 0.12, 0.3
MAX_PITCH_ERROR = math.radians(32)
_GROUPS = (slice(0, 2), slice(2, 3), slice(3, 4), slice(4, 6))


def paces(smoother: Smoother, state: State, rates: Array, keep_track: bool) -> Array:
    """For each column, the share of `rates` with which the vehicle keeps up.

    With `keep_track`, a vehicle that has been swept aside counts as behind.
    """
    lead = smoother.pose - pose_of(state.position, state.attitude)
    lead[HEADING], pitch_error = wrap(lead[HEADING]), abs(lead[PITCH])
    # The reference coasts on after the leader stops, so judge the lead that it will have by then.
    lead += smoother.delay * (smoother.rates - pose_rates(smoother.pose, state.velocity.tolist()))
    shares = np.ones(6)
    for group in _GROUPS[0 if state.aided else 1 :]:
        if (size := math.hypot(*rates[group])) > 1e-9:
            behind = float(lead[group] @ rates[group]) / size
            if keep_track:
                whole, ahead = math.hypot(*lead[group]), min(behind, 0)
                behind = math.sqrt(max((whole - ahead) * (whole + ahead), 0))
            shares[group] = min(max((MAX_LEAD - behind) / (MAX_LEAD - SLOWING_LEAD), 0), 1)
    # Thrust pitches a hull that cannot hold its pitch, so the pace eases before the tilt's bound.
    shares[:2] *= min(max((MAX_PITCH_ERROR - pitch_error) / (MAX_PITCH_ERROR / 2), 0.1), 1)
    return shares


def braked(descent: float, depths: tuple[float, float], top: float, floor: float) -> float:
    above, below = max(min(depths) - top, 0.0), max(floor - max(depths), 0.0)
    return min(max(descent, -above / DEPTH_BRAKING), below / DEPTH_BRAKING)


def confine(plan: Array, leader: Array, top: float, floor: float, room: Room) -> Array:
    """A leader that is outside already may stay, or come back."""
    plan[:, DOWN] = plan[:, DOWN].clip(min(top, leader[DOWN]), max(floor, leader[DOWN]))
    steps = np.diff(plan, axis=0, prepend=leader[None])
    if steps[:, ROLL:].any():
        # The cosine of the tilt is the product of those of roll and pitch.
        least = min(math.cos(room.max_tilt), math.cos(leader[ROLL]) * math.cos(leader[PITCH]))
        for axis, other in ((ROLL, leader[PITCH]), (PITCH, plan[:, ROLL])):
            bound = np.arccos(np.minimum(least / np.cos(other), 1)) + 1e-12
            plan[:, axis] = plan[:, axis].clip(-bound, bound)
        steps = np.diff(plan, axis=0, prepend=leader[None])
    speeds = np.linalg.norm(steps[:, :3], axis=1) / (TICK * room.max_speed)
    # No body rate exceeds this sum, whatever the tilt.
    turns = np.hypot(np.abs(steps[:, HEADING]) + np.abs(steps[:, ROLL]), steps[:, PITCH])
    excess = np.stack([speeds, turns / (TICK * room.max_rate)], axis=1)
    if excess.max() > 1 + 1e-9:
        plan = leader + np.cumsum(steps / np.maximum(excess, 1).repeat(3, axis=1), axis=0)
    return plan
