"""One smooth reference from orders, sticks, set points and velocities. It has no I/O.

Whatever is asked moves a leader, ten times a second and within the bounds. The reference is that
leader, smoothed. A `Guide` lasts for one engagement.
"""

import math
from collections.abc import Sequence
from typing import Literal

import numpy as np

from wavehold.core.errors import WaveholdError
from wavehold.core.frames import normalise, turn_between, wrap
from wavehold.core.state import AXES, Array, Reference, State
from wavehold.guidance.bottom import Bottom
from wavehold.guidance.bounds import DEPTH_MARGIN, MAX_LEAD, braked, confine, paces
from wavehold.guidance.checks import (
    check_altitude,
    check_depths,
    check_distance,
    check_range,
    check_speed,
    check_tilt,
    check_turn,
)
from wavehold.guidance.hold import hold_at
from wavehold.guidance.orders import (
    Cause,
    GoTo,
    HoldAt,
    Jog,
    Move,
    Orbit,
    Order,
    Pause,
    Progress,
    Resume,
    Route,
)
from wavehold.guidance.path import Kind, Path, circle, displacement, length
from wavehold.guidance.settings import GuidanceSettings, Room
from wavehold.guidance.smoothing import (
    AHEAD,
    DOWN,
    HEADING,
    ROLL,
    TICK,
    Smoother,
    attitude_of,
    pose_of,
    pose_rates,
)

# Seconds after which a silent stick, jog or velocity counts as centred.
LAPSE = 0.5
SHOWN_PLACES = 200
# The bottom is followed with this time constant, once it is that many metres off, until it is
# within a tenth of that. The range's noise then leaves the vehicle at rest.
FOLLOW_TIME, FOLLOW_BAND = 0.7, 0.02
WAITING_PACE = 0.2
Source = Literal["sticks", "jog", "velocity"]
_PRECEDENCE: tuple[Source, ...] = ("sticks", "jog", "velocity")


class Guide:
    """A method that refuses raises `WaveholdError`, and has changed nothing."""

    def __init__(
        self, settings: GuidanceSettings, room: Room, state: State, bottom: Bottom
    ) -> None:
        self._settings, self._room, self._state = settings, room, state
        self._turn_rate = min(math.radians(settings.turn_rate), room.max_rate)
        self._seabed, self._bottom = bottom, math.nan  # the second is its depth just now
        self.impose(hold_at(state))

    def impose(self, reference: Reference) -> None:
        """Drop every order, and give this reference as it stands until the next."""
        self.reference = reference
        self._smoother: Smoother | None = None
        self._inputs: dict[Source, tuple[float, Array]] = {}  # when each lapses, and its velocity
        self._path: Path | None = None
        self._paused: Path | None = None
        self._tilt: Array | None = None  # the roll and pitch that the leader is on its way to
        # While an altitude is kept: the depth of the bottom that the leader has allowed for.
        self._ground: float | None = None
        self._following, self._margin, self._share = False, DEPTH_MARGIN, 1.0
        self._doing: Kind | Literal["steering"] = "moving"
        self._cause: Cause | None = None
        self._hindrance: Cause | None = None

    @property
    def _smooth(self) -> Smoother:
        if self._smoother is None:
            held, state = self.reference, self._state
            position = state.position if held.position is None else held.position
            attitude = hold_at(state).attitude if held.attitude is None else held.attitude
            assert attitude is not None
            self._smoother = Smoother(pose_of(position, attitude), self._settings.ramp_time)
        return self._smoother

    @property
    def _goal(self) -> Array:
        """The place that an order starts from, so that moves in quick succession add up."""
        if self._path and self._path.kind == "moving":
            return np.array(self._path.places[-1])
        return self._smooth.leader[:ROLL]

    @property
    def progress(self) -> Progress:
        path, smoother = self._path or self._paused, self._smoother
        if smoother is None:
            return Progress()
        altitude = None if self._ground is None else float(self._ground - self._goal[DOWN])
        cause = self._cause if self._paused else self._hindrance
        if altitude is not None and math.isnan(self._bottom):
            cause = cause or Cause.NO_RANGE
        if path is None and smoother.at_rest and not (self._inputs or self._busy):
            return Progress(altitude=altitude, cause=cause)
        parts = [smoother.pose[:ROLL], smoother.leader[:ROLL]]
        parts += [each.rest() for each in (self._path, self._paused) if each]
        places = np.vstack(parts)
        shown = np.linspace(0, len(places) - 1, min(len(places), SHOWN_PLACES)).round().astype(int)
        task = self._paused.kind if self._paused else self._doing
        outline = () if task == "steering" else tuple(map(tuple, places[shown, :3].tolist()))
        remaining = length(places) if outline else 0.0
        return Progress(task, self._paused is not None, remaining, outline, altitude, cause)

    @property
    def intention(self) -> str:
        """What it has been told to do, for people."""
        progress, goal = self.progress, self._goal
        if progress.paused or progress.task in ("route", "orbit"):
            return (
                f"{progress.cause or f'on the {progress.task}'}; {progress.remaining:.1f} m to go"
            )
        height = f"{goal[DOWN]:.2f} m deep"
        if progress.altitude is not None:
            height = f"{progress.altitude:.2f} m above the bottom"
        angles = self._smooth.leader[ROLL:] if self._tilt is None else self._tilt
        tilts = zip(AXES[3:5], np.degrees(angles).round(), strict=True)
        parts = [f"holding {height}", f"heading {round(math.degrees(goal[HEADING])) % 360} degrees"]
        parts += [f"{axis} {angle:g} degrees" for axis, angle in tilts if angle]
        return "; ".join(filter(None, (", ".join(parts), progress.cause)))

    def order(self, now: float, order: Order) -> None:
        self._refresh(now)
        if isinstance(order, Jog):
            self.deflect(now, (order.forward, order.right, order.down, 0, 0, order.turn), "jog")
            return
        if isinstance(order, Pause):
            self._pause(Cause.OPERATOR)
        elif order == HoldAt():
            self._path = self._paused = self._tilt = None
            self._stop_following()
        else:
            self._require_free_sticks()
            self._carry_out(order)
        self._inputs = {key: each for key, each in self._inputs.items() if key == "sticks"}
        self._margin = DEPTH_MARGIN

    def _carry_out(self, order: Order) -> None:
        goal = self._goal
        places: Array
        match order:
            case HoldAt():
                self._hold(order)
            case Move():
                check_turn(order.turn)
                self._move(np.array(displacement(order, goal[HEADING])), order.speed)
            case GoTo():
                place = np.array([order.north, order.east, *goal[DOWN:]])
                check_distance(place, self._state.position, self._room)
                self._set_off("moving", [place], order.speed)
            case Route():
                check_turn(max(abs(each.turn) for each in order.waypoints))
                places = goal + [displacement(each, goal[HEADING]) for each in order.waypoints]
                self._set_off("route", [goal, places], order.speed)
            case Orbit():
                check_turn(order.angle)
                places = circle(goal, order.radius, math.radians(order.angle))
                self._set_off("orbit", [places], order.speed)
            case Resume() if self._paused:
                places = self._paused.rejoined_from(goal).places
                self._set_off(self._paused.kind, [places], self._paused.speed, checked=True)
            case Resume() if not self._path:
                raise WaveholdError("nothing is paused")

    def _hold(self, order: HoldAt) -> None:
        goal, leader = self._goal, self._smooth.leader
        held = leader[ROLL:] if self._tilt is None else self._tilt
        named = zip(held, (order.roll, order.pitch), strict=True)
        angles = np.array([old if new is None else math.radians(new) for old, new in named])
        if tilts := order.roll is not None or order.pitch is not None:
            check_tilt(angles, self._room)
        change = np.zeros(4)
        if order.altitude is not None:
            if order.depth is not None:
                raise WaveholdError("name a depth or an altitude, but not both")
            check_altitude(order.altitude, self._bottom, self._settings)
            check_depths(self._bottom - order.altitude, leader[DOWN], self._room)
        if order.depth is not None:
            change[DOWN] = order.depth - goal[DOWN]
            check_depths(order.depth, leader[DOWN], self._room)
        if order.heading is not None:
            change[HEADING] = wrap(math.radians(order.heading) - goal[HEADING])
        if order.altitude is not None and self._path and self._path.kind == "moving":
            change[DOWN] = leader[DOWN] - goal[DOWN]  # the altitude replaces a depth still to come
        if (order.depth, order.altitude, order.heading) != (None, None, None):
            self._interrupt(Cause.OPERATOR, moves=False)
            self._move(change, None, checked=True)
        if order.altitude is not None:
            self._ground = self._goal[DOWN] + order.altitude
        elif order.depth is not None:
            self._ground = None
        if tilts:
            self._tilt = angles
            self._doing = self._path.kind if self._path else "moving"

    def _move(self, change: Array, speed: float | None, checked: bool = False) -> None:
        """What is left of a route, paused or not, moves by as much."""
        goal, path = self._goal, self._path
        route = path if path and path.kind != "moving" else self._paused
        if route and route.kind == "moving":
            route = None
        if not checked:
            check_distance(goal + change, self._state.position, self._room)
            self._check_places(np.array([goal, goal + change]))
            if route:
                depths = route.rest()[:, DOWN]
                check_depths(depths + change[DOWN], depths, self._room)
        if route and route is path:
            self._set_off(route.kind, [route.rest() + change], speed or route.speed, checked=True)
            return
        place = goal + change
        floor = max(self._depths()[1], self._smooth.leader[DOWN])
        self._set_off("moving", [np.minimum(place, [np.inf, np.inf, floor, np.inf])], speed, True)
        self._hindrance = Cause.BOTTOM if place[DOWN] > floor + 1e-6 else None
        self._paused = route.through(route.rest() + change) if route else None

    def _set_off(
        self, kind: Kind, places: list[Array], speed: float | None, checked: bool = False
    ) -> None:
        room = self._room
        if speed is not None:
            check_speed(speed, room)
        everywhere = np.vstack([self._smooth.leader[:ROLL], *places])
        if not checked:
            self._check_places(everywhere)
        speed = speed or min(self._settings.speed, room.max_speed)
        path = Path(kind, everywhere, speed, self._turn_rate)
        if path.travels and not self._state.aided:
            raise WaveholdError("moving over ground needs a DVL with bottom lock")
        self._path, self._paused, self._doing, self._hindrance = path, None, kind, None

    def _check_places(self, places: Array) -> None:
        leader = self._smooth.leader[:ROLL]
        check_range(places, leader, self._settings)
        check_depths(places[:, DOWN], np.array([leader[DOWN], self._goal[DOWN]]), self._room)

    def visit(self, now: float, places: Array) -> None:
        """Take a route in the estimator's frame. A heading that is NaN stays as it was."""
        self._refresh(now)
        self._require_free_sticks()
        places = np.vstack([self._smooth.leader[:ROLL], places])
        named = np.where(np.isnan(places[:, HEADING]), 0, np.arange(len(places)))
        places[:, HEADING] = np.unwrap(places[np.maximum.accumulate(named), HEADING])
        self._set_off("route", [places], None)
        self._ground, self._inputs, self._margin = None, {}, DEPTH_MARGIN

    def _require_free_sticks(self) -> None:
        if "sticks" in self._inputs:
            raise WaveholdError("the sticks are in use")

    def go_to(self, now: float, position: Array | None, attitude: Array | None) -> None:
        """Take a set point, which may lie within the depth margin. What is None stays as it is."""
        self._refresh(now)
        self._require_free_sticks()
        leader, goal = self._smooth.leader, self._goal
        angles = self._tilt
        if attitude is not None:
            wanted = pose_of(goal[:3], attitude)
            check_tilt(angles := wanted[ROLL:], self._room)
            goal[HEADING] = leader[HEADING] + wrap(wanted[HEADING] - leader[HEADING])
        if position is not None:
            # Without a DVL, north and east mean nothing.
            goal[:3] = position if self._state.aided else (*leader[:2], position[DOWN])
            self._ground = None
        self._set_off("moving", [goal], None, checked=True)
        self._tilt, self._inputs, self._margin = angles, {}, 0.0

    def deflect(self, now: float, deflection: Sequence[float], source: Source = "sticks") -> None:
        """Six numbers from -1 to 1, which ask for speeds in level axes."""
        if not any(deflection):
            self._inputs.pop(source, None)
            return
        settings = self._settings
        rates = np.radians([settings.tilt_rate, settings.tilt_rate, settings.stick_turn_rate])
        velocity = np.clip(deflection, -1, 1) * [*[settings.stick_speed] * 3, *rates]
        velocity[:2] /= max(math.hypot(*velocity[:2]) / settings.stick_speed, 1)
        if (velocity := velocity * self._room.axes).any():
            self._take(now, source, velocity)
        else:
            self._inputs.pop(source, None)

    def follow(self, now: float, velocity: Array, attitude: Array | None = None) -> None:
        """A velocity in the body axes of the hold point, which also turns towards `attitude`."""
        if self._smoother is None:  # an imposed point may be far away, where nothing has yet led
            self.reference = _within_reach(self.reference, self._state)
        if attitude is not None:
            turn = np.array(turn_between(attitude_of(self._smooth.leader), attitude))
            turn /= max(math.hypot(*turn) / self._turn_rate, 1)
            velocity = velocity + np.concatenate([np.zeros(3), turn])
        self._take(now, "velocity", velocity)

    def _take(self, now: float, source: Source, velocity: Array) -> None:
        if self._path or self._tilt is not None:
            self._interrupt(Cause.STICKS, moves=False)
            self._path = self._tilt = None
        if velocity[DOWN]:
            self._stop_following()
        self._inputs[source], self._margin = (now + LAPSE, velocity), DEPTH_MARGIN
        self._doing = "steering"

    def _refresh(self, now: float) -> None:
        self._bottom = self._seabed.depth(now)
        if self._inputs:
            self._inputs = {key: each for key, each in self._inputs.items() if now <= each[0]}

    def _stop_following(self) -> None:
        """Keep the present altitude, if one is kept at all."""
        if self._ground is not None:
            self._ground = None if math.isnan(self._bottom) else self._bottom

    def _pause(self, cause: Cause) -> None:
        self._interrupt(cause, moves=True)
        self._tilt = None

    def _interrupt(self, cause: Cause, moves: bool) -> None:
        if (path := self._path) and (moves or path.kind != "moving"):
            self._path, self._paused, self._cause = None, self._paused or path, cause

    def on_fallback(self) -> None:
        self._interrupt(Cause.FALLBACK, moves=False)

    def step(self, now: float, state: State, dt: float) -> None:
        """Bring `reference` on by `dt` seconds."""
        last, self._state = self._state, state
        if state.aided != last.aided:
            if self._path and self._path.travels:
                self._interrupt(Cause.NO_DVL, moves=True)
            # How far it drifted meanwhile is unknown, so it holds where it is now.
            self._shift_to(state.position)
        self._refresh(now)
        if self._ground is not None:
            band = FOLLOW_BAND / 10 if self._following else FOLLOW_BAND
            self._following = abs(self._bottom - self._ground) > band
        if not (self._inputs or self._busy or (self._smoother and not self._smoother.at_rest)):
            self._share = 1.0  # so that the next order takes effect at once
            return
        smoother, held = self._smooth, self.reference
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

    @property
    def _busy(self) -> bool:
        follows = self._ground is not None and self._following
        return follows or self._path is not None or self._tilt is not None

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
        if self._path:
            self._path.places += offset[:ROLL]

    def _depths(self) -> tuple[float, float]:
        """The least and the greatest that the leader may go to."""
        floor = self._room.max_depth - self._margin
        if not math.isnan(self._bottom):
            floor = min(floor, self._bottom - self._settings.min_altitude)
        return self._room.min_depth + self._margin, floor

    def _plan(self) -> Array:
        """Where the leader will be at each time in `AHEAD`. It takes the first step."""
        leader, (top, floor) = self._smooth.leader, self._depths()
        plan = np.tile(leader, (len(AHEAD), 1))
        if source := next((each for each in _PRECEDENCE if each in self._inputs), None):
            plan += np.outer(AHEAD, self._steered(source, leader, top, floor))
        if path := self._path:
            plan[:, :ROLL] = self._along(path)
        if self._tilt is not None:
            plan[:, ROLL:] = self._tilted(self._tilt, leader)
        if self._ground is not None and self._following:
            plan[:, DOWN] += (rise := self._over_ground(self._ground, leader, top, floor))
            self._ground += rise[0]
            for each in filter(None, (self._path, self._paused)):
                each.places[:, DOWN] += rise[0]
        if path:  # one that the bottom has held up goes down no faster than it would have
            deepest = leader[DOWN] + (path.speed + self._settings.speed) * AHEAD
            plan[:, DOWN] = np.minimum(plan[:, DOWN], deepest)
            if plan[0, DOWN] > max(floor, leader[DOWN]) + 1e-6 and not math.isnan(self._bottom):
                self._hindrance = Cause.BOTTOM
        plan = confine(plan, leader, top, floor, self._room)
        if path and path.done and np.allclose(plan[0, :ROLL], leader[:ROLL], 0, 1e-9):
            self._path = None
        if self._tilt is not None and np.allclose(plan[0, ROLL:], self._tilt, 0, 1e-7):
            self._tilt = None
        return plan

    def _steered(self, source: Source, leader: Array, top: float, floor: float) -> Array:
        velocity = self._inputs[source][1].tolist()
        if source == "velocity":
            rates = pose_rates(leader, velocity)
            rates[ROLL:] *= self._room.axes[3:5]
        else:
            level = np.array([*leader[:ROLL], 0.0, 0.0])
            rates = pose_rates(level, velocity)
        depths = leader[DOWN], self._state.position[DOWN]
        blocked = rates[DOWN] > 0 and self._bottom - max(depths) < 1.1 * self._settings.min_altitude
        self._hindrance = Cause.BOTTOM if blocked else None
        rates[DOWN] = braked(rates[DOWN], depths, top, floor)
        return rates * paces(self._smooth, self._state, rates, keep_track=False)

    def _along(self, path: Path) -> Array:
        rates = np.zeros(6)
        rates[:ROLL] = np.diff(path.ahead(np.array([0, TICK])), axis=0)
        pace = float(paces(self._smooth, self._state, rates, keep_track=True).min())
        if pace < WAITING_PACE or self._hindrance is Cause.WAITING:
            self._hindrance = Cause.WAITING if pace < WAITING_PACE else None
        places = path.ahead(pace * AHEAD)
        path.time += pace * TICK
        return places

    def _tilted(self, goal: Array, leader: Array) -> Array:
        rates = np.concatenate([np.zeros(4), goal - leader[ROLL:]])
        pace = paces(self._smooth, self._state, rates, keep_track=False)[ROLL]
        turned = pace * math.radians(self._settings.tilt_rate) * AHEAD
        shares = np.minimum(turned / max(math.hypot(*rates), 1e-12), 1)
        return np.asarray(leader[ROLL:] + np.outer(shares, rates[ROLL:]))

    def _over_ground(self, ground: float, leader: Array, top: float, floor: float) -> Array:
        """The changes in depth that bring the leader back to its altitude."""
        rates = np.eye(6)[DOWN] * (self._bottom - ground)
        pace = paces(self._smooth, self._state, rates, keep_track=False)[DOWN]
        fastest = pace * self._settings.speed * AHEAD
        changes = (rates[DOWN] * -np.expm1(-AHEAD / FOLLOW_TIME)).clip(-fastest, fastest)
        return np.asarray(changes.clip(min(top - leader[DOWN], 0), max(floor - leader[DOWN], 0)))


def _within_reach(held: Reference, state: State) -> Reference:
    """The hold point, unless the vehicle is still on its way there."""
    here, position, attitude = hold_at(state), held.position, held.attitude
    if position is None or math.dist(position, state.position) > MAX_LEAD:
        position = here.position
    if attitude is None or math.hypot(*turn_between(state.attitude, attitude)) > MAX_LEAD:
        attitude = here.attitude
    return Reference(None, position, attitude)
