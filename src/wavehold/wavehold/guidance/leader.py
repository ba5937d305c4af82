"""The leader: a point that moves as it is told, ten times a second and within the bounds.

The reference is that point, smoothed.
"""

import math
from typing import Literal

import numpy as np

from wavehold.core.frames import normalise
from wavehold.core.state import Array, Reference, State
from wavehold.guidance.bounds import DEPTH_MARGIN, braked, confine, paces
from wavehold.guidance.hold import hold_at
from wavehold.guidance.orders import Cause
from wavehold.guidance.path import Kind, Path
from wavehold.guidance.settings import GuidanceSettings, Room
from wavehold.guidance.smoothing import AHEAD, DOWN, ROLL, TICK, Smoother, pose_of, pose_rates

# The bottom is followed with this time constant, once it is that many metres off, until it is
# within a tenth of that. The range's noise then leaves the vehicle at rest.
FOLLOW_TIME, FOLLOW_BAND = 0.7, 0.02
WAITING_PACE = 0.2
Source = Literal["sticks", "jog", "velocity"]
_PRECEDENCE: tuple[Source, ...] = ("sticks", "jog", "velocity")


class Leader:
    """It gives `reference` as it stands, until it is told to move."""

    def __init__(
        self, settings: GuidanceSettings, room: Room, state: State, reference: Reference
    ) -> None:
        self._settings, self._room, self.state, self.reference = settings, room, state, reference
        self.bottom = math.nan  # its depth just now
        self.inputs: dict[Source, tuple[float, Array]] = {}  # when each lapses, and its velocity
        self.path: Path | None = None
        self.paused: Path | None = None
        self.tilt: Array | None = None  # the roll and pitch that it is on its way to
        # While an altitude is kept: the depth of the bottom that it has allowed for.
        self.ground: float | None = None
        self.margin = DEPTH_MARGIN
        self.doing: Kind | Literal["steering"] = "moving"
        self.pause_cause: Cause | None = None
        self.hindrance: Cause | None = None
        self._smoother: Smoother | None = None
        self._following, self._share = False, 1.0

    @property
    def started(self) -> bool:
        return self._smoother is not None

    @property
    def smoother(self) -> Smoother:
        if self._smoother is None:
            held, here = self.reference, hold_at(self.state)
            position = here.position if held.position is None else held.position
            attitude = here.attitude if held.attitude is None else held.attitude
            assert position is not None and attitude is not None
            self._smoother = Smoother(pose_of(position, attitude), self._settings.ramp_time)
        return self._smoother

    @property
    def pose(self) -> Array:
        return self.smoother.leader

    @property
    def goal(self) -> Array:
        """The place that an order starts from, so that moves in quick succession add up."""
        if self.path and self.path.kind == "moving":
            return np.array(self.path.places[-1])
        return self.pose[:ROLL]

    @property
    def goal_tilt(self) -> Array:
        return self.pose[ROLL:] if self.tilt is None else self.tilt

    @property
    def at_rest(self) -> bool:
        follows = self.ground is not None and self._following
        told = self.inputs or follows or self.path is not None or self.tilt is not None
        return not told and (self._smoother is None or self._smoother.at_rest)

    def interrupt(self, cause: Cause, moves: bool) -> None:
        """Pause a route or an orbit; with `moves`, a plain move too."""
        if (path := self.path) and (moves or path.kind != "moving"):
            self.path, self.paused, self.pause_cause = None, self.paused or path, cause

    def refresh(self, now: float, bottom: float) -> None:
        self.bottom = bottom
        if self.inputs:
            self.inputs = {key: each for key, each in self.inputs.items() if now <= each[0]}

    def step(self, state: State, dt: float) -> None:
        """Bring `reference` on by `dt` seconds."""
        last, self.state = self.state, state
        if state.aided != last.aided:
            if self.path and self.path.travels:
                self.interrupt(Cause.NO_DVL, moves=True)
            # How far it drifted meanwhile is unknown, so it holds where it is now.
            self._shift_to(state.position)
        if self.ground is not None:
            band = FOLLOW_BAND / 10 if self._following else FOLLOW_BAND
            self._following = abs(self.bottom - self.ground) > band
        if self.at_rest:
            self._share = 1.0  # so that the next order takes effect at once
            return
        smoother, held = self.smoother, self.reference
        self._share += dt / TICK
        while self._share >= 1:
            self._share -= 1
            smoother.tick(self._plan())
        if smoother.at_rest and held.preview is None and not held.velocity.any():
            return
        self.reference = smoother.sample(self._share, normalise(state.attitude.tolist()))
        if not state.aided and held.position is not None:
            # The estimate does not show the way made, so the point could only run off.
            self._shift_to(held.position)

    def _shift_to(self, position: Array) -> None:
        held = self.reference
        if held.position is None:
            return
        offset = np.zeros(6)
        offset[:2] = position[:2] - held.position[:2]
        moved = (*position[:2], held.position[DOWN])
        self.reference = Reference(held.velocity, moved, held.attitude, held.preview)
        if self._smoother:
            self._smoother.shift(offset)
        if self.path:
            self.path.places += offset[:ROLL]

    def depths(self) -> tuple[float, float]:
        """The least and the greatest that the leader may go to."""
        floor = self._room.max_depth - self.margin
        if not math.isnan(self.bottom):
            floor = min(floor, self.bottom - self._settings.min_altitude)
        return self._room.min_depth + self.margin, floor

    def _plan(self) -> Array:
        """Where the leader will be at each time in `AHEAD`. It takes the first step."""
        leader, (top, floor) = self.pose, self.depths()
        plan = np.tile(leader, (len(AHEAD), 1))
        if source := next((each for each in _PRECEDENCE if each in self.inputs), None):
            plan += np.outer(AHEAD, self._steered(source, leader, top, floor))
        if path := self.path:
            plan[:, :ROLL] = self._along(path)
        if self.tilt is not None:
            plan[:, ROLL:] = self._tilted(self.tilt, leader)
        if self.ground is not None and self._following:
            plan[:, DOWN] += (rise := self._over_ground(self.ground, leader, top, floor))
            self.ground += rise[0]
            for each in filter(None, (self.path, self.paused)):
                each.places[:, DOWN] += rise[0]
        if path:  # one that the bottom has held up goes down no faster than it would have
            deepest = leader[DOWN] + (path.speed + self._settings.speed) * AHEAD
            plan[:, DOWN] = np.minimum(plan[:, DOWN], deepest)
            if plan[0, DOWN] > max(floor, leader[DOWN]) + 1e-6 and not math.isnan(self.bottom):
                self.hindrance = Cause.BOTTOM
        plan = confine(plan, leader, top, floor, self._room)
        if path and path.done and np.allclose(plan[0, :ROLL], leader[:ROLL], 0, 1e-9):
            self.path = None
        if self.tilt is not None and np.allclose(plan[0, ROLL:], self.tilt, 0, 1e-7):
            self.tilt = None
        return plan

    def _steered(self, source: Source, leader: Array, top: float, floor: float) -> Array:
        velocity = self.inputs[source][1].tolist()
        if source == "velocity":
            rates = pose_rates(leader, velocity)
            rates[ROLL:] *= self._room.axes[3:5]
        else:
            level = np.array([*leader[:ROLL], 0.0, 0.0])
            rates = pose_rates(level, velocity)
        depths = leader[DOWN], self.state.position[DOWN]
        blocked = rates[DOWN] > 0 and self.bottom - max(depths) < 1.1 * self._settings.min_altitude
        self.hindrance = Cause.BOTTOM if blocked else None
        rates[DOWN] = braked(rates[DOWN], depths, top, floor)
        return rates * paces(self.smoother, self.state, rates, keep_track=False)

    def _along(self, path: Path) -> Array:
        rates = np.zeros(6)
        rates[:ROLL] = np.diff(path.ahead(np.array([0, TICK])), axis=0)
        pace = float(paces(self.smoother, self.state, rates, keep_track=True).min())
        if pace < WAITING_PACE or self.hindrance is Cause.WAITING:
            self.hindrance = Cause.WAITING if pace < WAITING_PACE else None
        places = path.ahead(pace * AHEAD)
        path.time += pace * TICK
        return places

    def _tilted(self, goal: Array, leader: Array) -> Array:
        rates = np.concatenate([np.zeros(4), goal - leader[ROLL:]])
        pace = paces(self.smoother, self.state, rates, keep_track=False)[ROLL]
        turned = pace * math.radians(self._settings.tilt_rate) * AHEAD
        shares = np.minimum(turned / max(math.hypot(*rates), 1e-12), 1)
        return np.asarray(leader[ROLL:] + np.outer(shares, rates[ROLL:]))

    def _over_ground(self, ground: float, leader: Array, top: float, floor: float) -> Array:
        """The changes in depth that bring the leader back to its altitude."""
        rates = np.eye(6)[DOWN] * (self.bottom - ground)
        pace = paces(self.smoother, self.state, rates, keep_track=False)[DOWN]
        fastest = pace * self._settings.speed * AHEAD
        changes = (rates[DOWN] * -np.expm1(-AHEAD / FOLLOW_TIME)).clip(-fastest, fastest)
        return np.asarray(changes.clip(min(top - leader[DOWN], 0), max(floor - leader[DOWN], 0)))
