"""The platform's limits, and the guard through which every command passes.

A pose is x, y, z, roll, pitch and yaw from the centre, forward-right-down. One step is
`velocity += PERIOD * acceleration; pose += PERIOD * velocity`, so the differences of the commanded
poses are exactly the speeds and accelerations that were checked.
"""

import math
from collections.abc import Sequence

import numpy as np

from wavehold.core.errors import WaveholdError
from wavehold.core.frames import from_euler, to_world
from wavehold.core.state import Array
from wavehold.cueing.settings import PERIOD, Platform
from wavehold.util.compiled import helper, kernel

# Rows of the table that the kernels take. The joints fill three rows each: x, y and z.
POSE, SPEED, ACCELERATION, SHORTEST, LONGEST, LEG_SPEED, LOWER, UPPER = 0, 1, 2, 3, 4, 5, 6, 9
# Kept clear of every limit, so that rounding in a file or a message cannot cross one.
MARGIN = 1e-4
MAX_STOP_SECONDS = 2.0
BISECTIONS = 10
NEWTON_STEPS = 12


@helper
def _leg(table: Array, pose: Array, attitude: tuple[float, ...], leg: int) -> float:
    x, y, z = to_world(attitude, (table[UPPER, leg], table[UPPER + 1, leg], table[UPPER + 2, leg]))
    x += pose[0] - table[LOWER, leg]
    y += pose[1] - table[LOWER + 1, leg]
    z += pose[2] - table[LOWER + 2, leg]
    return math.sqrt(x * x + y * y + z * z)


@kernel
def _legs(table: Array, poses: Array) -> Array:
    lengths = np.empty(poses.shape)
    for row in range(len(poses)):
        pose = poses[row]
        attitude = from_euler(pose[3], pose[4], pose[5])
        for leg in range(6):
            lengths[row, leg] = _leg(table, pose, attitude, leg)
    return lengths


@helper
def _braking(table: Array, speed: float, axis: int) -> float:
    most = float(table[ACCELERATION, axis])
    return min(max(-speed / PERIOD, -most), most)


@helper
def _can_stop(table: Array, state: Array, command: Array, trial: Array) -> bool:
    """Whether this command, and full braking after it, keep every limit at every step.

    Braking can speed a leg up, where two axes cancelled in it and one stops first.
    """
    pose, velocity, lengths = trial[0], trial[1], trial[2]
    for axis in range(6):
        pose[axis], velocity[axis] = state[0, axis], state[1, axis] + PERIOD * command[axis]
        if abs(velocity[axis]) > table[SPEED, axis]:
            return False
    attitude = from_euler(pose[3], pose[4], pose[5])
    for leg in range(6):
        lengths[leg] = _leg(table, pose, attitude, leg)
    moving = True
    while moving:
        moving = False
        for axis in range(6):
            pose[axis] += PERIOD * velocity[axis]
            if abs(pose[axis]) > table[POSE, axis]:
                return False
            velocity[axis] += PERIOD * _braking(table, velocity[axis], axis)
            moving = moving or abs(velocity[axis]) > 1e-14
        attitude = from_euler(pose[3], pose[4], pose[5])
        for leg in range(6):
            length = _leg(table, pose, attitude, leg)
            if not table[SHORTEST, leg] <= length <= table[LONGEST, leg]:
                return False
            if abs(length - lengths[leg]) > PERIOD * table[LEG_SPEED, leg]:
                return False
            lengths[leg] = length
    return True


@kernel
def advance(table: Array, state: Array, wanted: Array) -> None:
    """Move `state` (pose, velocity, acceleration) one step, as near to `wanted` as is safe.

    Full braking is always safe: the step before checked that it stops within the limits.
    """
    command, scratch = state[2], np.empty((4, 6))
    goal = scratch[3]
    for axis in range(6):
        most = table[ACCELERATION, axis]
        goal[axis] = min(max(wanted[axis], -most), most)
        if math.isnan(wanted[axis]):
            goal[axis] = _braking(table, state[1, axis], axis)
        command[axis] = goal[axis]
    if not _can_stop(table, state, command, scratch):
        for axis in range(6):
            command[axis] = _braking(table, state[1, axis], axis)
        # Axis by axis, so that one at its limit does not hold up the others.
        for axis in (4, 3, 0, 1, 2, 5):
            safe, unsafe = command[axis], goal[axis]
            command[axis] = unsafe
            if _can_stop(table, state, command, scratch):
                continue
            for _ in range(BISECTIONS):
                command[axis] = (safe + unsafe) / 2
                if _can_stop(table, state, command, scratch):
                    safe = command[axis]
                else:
                    unsafe = command[axis]
            command[axis] = safe
    for axis in range(6):
        state[1, axis] += PERIOD * command[axis]
        state[0, axis] += PERIOD * state[1, axis]


@kernel
def free_travel(table: Array, pose: Array) -> Array:
    """The lowest and highest that each axis could go alone, to first order in the legs."""
    nudge, moved, room = 1e-4, pose.copy(), np.empty((2, 6))
    attitude = from_euler(pose[3], pose[4], pose[5])
    for axis in range(6):
        low, high = -table[POSE, axis], table[POSE, axis]
        moved[axis] += nudge
        turned = from_euler(moved[3], moved[4], moved[5])
        for leg in range(6):
            length = _leg(table, pose, attitude, leg)
            slope = (_leg(table, moved, turned, leg) - length) / nudge
            if abs(slope) > 1e-6:
                inward = pose[axis] + (table[SHORTEST, leg] - length) / slope
                outward = pose[axis] + (table[LONGEST, leg] - length) / slope
                low, high = max(low, min(inward, outward)), min(high, max(inward, outward))
        moved[axis] = pose[axis]
        room[0, axis], room[1, axis] = low, high
    return room


def states_along(poses: Array, restarts: Sequence[int] = ()) -> Array:
    """Pose, velocity and acceleration at each step, from the poses alone.

    A run starts from rest, and so does each of the `restarts`, from a measured pose.
    """
    states = np.zeros((len(poses), 3, 6))
    states[:, 0] = poses
    states[1:, 1] = np.diff(poses, axis=0) / PERIOD
    states[list(restarts), 1] = 0.0
    states[1:, 2] = np.diff(states[:, 1], axis=0) / PERIOD
    return states


def false_rate(given: Array, wanted: Array) -> Array:
    """A rate between zero and the vehicle's is a weak cue. This is how far outside that it lies."""
    return np.asarray(np.abs(given - np.clip(given, np.minimum(wanted, 0), np.maximum(wanted, 0))))


def _joints(radius: float, degrees: Array, down: float) -> list[Array]:
    angles = np.radians(degrees)
    return [radius * np.cos(angles), radius * np.sin(angles), np.full(6, down)]


class Workspace:
    """The limits in SI units. Legs count clockwise from above, from the front left lower joint."""

    def __init__(self, platform: Platform) -> None:
        legs, pairs, sides = platform.legs, np.repeat([0, 120, 240], 2), np.tile([-1, 1], 3)
        self.platform, self.tilt_rate = platform, math.radians(platform.tilt_rate) * (1 - MARGIN)
        self.limits = np.array(
            [
                [*platform.travel, *np.radians(platform.rotation)],
                [*platform.speed, *np.radians(platform.rotation_speed)],
                [*platform.acceleration, *np.radians(platform.rotation_acceleration)],
            ]
        )
        self.table = np.array(
            [
                *self.limits * (1 - MARGIN),
                np.full(6, legs.shortest * (1 + MARGIN)),
                np.full(6, legs.longest * (1 - MARGIN)),
                np.full(6, legs.speed * (1 - MARGIN)),
                *_joints(legs.base_radius, pairs + sides * legs.base_gap / 2, legs.height),
                *_joints(legs.top_radius, pairs + sides * (60 - legs.top_gap / 2), 0.0),
            ]
        )
        if not self.holds(np.zeros(6)):
            raise WaveholdError(
                f"at the centre the legs are {self.legs(np.zeros(6))[0]:.3f} m long, which is not "
                f"between legs.shortest and legs.longest ({legs.shortest:g} and {legs.longest:g})"
            )
        if (self.limits[SPEED] / self.limits[ACCELERATION]).max() > MAX_STOP_SECONDS:
            raise WaveholdError(
                f"the platform must be able to stop from full speed in {MAX_STOP_SECONDS:g} s; "
                "lower its speed limits"
            )
        if platform.tilt_rate > min(platform.rotation_speed):
            raise WaveholdError("the platform's tilt_rate is above its rotation_speed")

    def legs(self, poses: Array) -> Array:
        """The six lengths for a pose, or for each row of poses."""
        return _legs(self.table, np.ascontiguousarray(poses).reshape(-1, 6)).reshape(poses.shape)

    def pose_of(self, lengths: Array) -> Array:
        """The pose at which the legs have these lengths, by Newton's method from the centre."""
        pose, nudges = np.zeros(6), 1e-6 * np.eye(7, 6, -1)
        for _ in range(NEWTON_STEPS):
            here, *nudged = self.legs(pose + nudges)
            if not (error := np.abs(lengths - here).max()) < self.platform.legs.longest:
                break
            if error < 1e-9:
                return pose
            pose = pose + np.linalg.lstsq((nudged - here).T / 1e-6, lengths - here)[0]
        raise WaveholdError("no pose of this platform has those leg lengths")

    def holds(self, pose: Array) -> bool:
        lengths = self.legs(pose)
        inside = (self.table[SHORTEST] <= lengths) & (lengths <= self.table[LONGEST])
        return bool(inside.all() and (np.abs(pose) <= self.table[POSE]).all())

    def usage(self, states: Array, vehicle: Array) -> dict[str, Array]:
        """The largest share of each kind of limit at each step, beside the vehicle's motion."""
        legs, shares = self.platform.legs, (np.abs(states) / self.limits).max(axis=2)
        lengths, before = self.legs(states[:, 0]), self.legs(states[:, 0] - PERIOD * states[:, 1])
        off_centre = np.abs(2 * lengths - legs.shortest - legs.longest).max(axis=1)
        # When the vehicle's rotation ends abruptly, the platform's takes a few steps to brake.
        rates = states[:, 1, 3:5]
        tilting = false_rate(rates, vehicle[:, 3:5])
        tilting[rates * states[:, 2, 3:5] < 0] = 0.0
        return dict(zip(("pose", "speed", "acceleration"), shares.T, strict=True)) | {
            "stroke": off_centre / (legs.longest - legs.shortest),
            "leg_speed": np.abs(lengths - before).max(axis=1) / (PERIOD * legs.speed),
            "tilt": tilting.max(axis=1) / math.radians(self.platform.tilt_rate),
        }
