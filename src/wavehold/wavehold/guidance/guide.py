"""Checks each order, stick, set point and velocity, and tells the leader. It has no I/O."""

import math
from collections.abc import Sequence

import numpy as np

from wavehold.core.errors import WaveholdError
from wavehold.core.frames import turn_between, wrap
from wavehold.core.state import Array, Reference, State
from wavehold.guidance.bottom import Bottom
from wavehold.guidance.bounds import DEPTH_MARGIN, MAX_LEAD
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
from wavehold.guidance.leader import Leader, Source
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
from wavehold.guidance.path import Kind, Path, circle, displacement
from wavehold.guidance.progress import intention_of, progress_of
from wavehold.guidance.settings import GuidanceSettings, Room
from wavehold.guidance.smoothing import DOWN, HEADING, ROLL, attitude_of, pose_of

# Seconds after which a silent stick, jog or velocity counts as centred.
LAPSE = 0.5


class Guide:
    """It lasts for one engagement. A refusal is a `WaveholdError`, and has changed nothing."""

    def __init__(
        self, settings: GuidanceSettings, room: Room, state: State, bottom: Bottom
    ) -> None:
        self._settings, self._room, self._bottom = settings, room, bottom
        self._turn_rate = min(math.radians(settings.turn_rate), room.max_rate)
        self._leader = Leader(settings, room, state, hold_at(state))

    def impose(self, reference: Reference) -> None:
        """Drop every order, and give this reference as it stands until the next."""
        self._leader = Leader(self._settings, self._room, self._leader.state, reference)

    @property
    def reference(self) -> Reference:
        return self._leader.reference

    @property
    def progress(self) -> Progress:
        return progress_of(self._leader)

    @property
    def intention(self) -> str:
        return intention_of(self._leader)

    def step(self, now: float, state: State, dt: float) -> None:
        self._refresh(now).step(state, dt)

    def _refresh(self, now: float) -> Leader:
        self._leader.refresh(now, self._bottom.depth(now))
        return self._leader

    def on_fallback(self) -> None:
        self._leader.interrupt(Cause.FALLBACK, moves=False)

    def order(self, now: float, order: Order) -> None:
        leader = self._refresh(now)
        if isinstance(order, Jog):
            self.deflect(now, (order.forward, order.right, order.down, 0, 0, order.turn), "jog")
            return
        if isinstance(order, Pause):
            leader.interrupt(Cause.OPERATOR, moves=True)
            leader.tilt = None
        elif order == HoldAt():
            leader.path = leader.paused = leader.tilt = None
            leader.doing = "moving"  # while it brakes, it is no longer on a route
            self._stop_following()
        else:
            self._require_free_sticks()
            self._carry_out(order)
        leader.inputs = {key: each for key, each in leader.inputs.items() if key == "sticks"}
        leader.margin = DEPTH_MARGIN

    def _carry_out(self, order: Order) -> None:
        leader, goal = self._leader, self._leader.goal
        match order:
            case HoldAt():
                self._hold(order)
            case Move():
                check_turn(order.turn)
                change = np.array(displacement(order, goal[HEADING]))
                self._check_move(change)
                self._move(change, order.speed)
            case GoTo():
                place = np.array([order.north, order.east, *goal[DOWN:]])
                check_distance(place, leader.state.position, self._room)
                self._set_off("moving", [place], order.speed)
            case Route():
                check_turn(max(abs(each.turn) for each in order.waypoints))
                places = goal + [displacement(each, goal[HEADING]) for each in order.waypoints]
                self._set_off("route", [goal, places], order.speed)
            case Orbit():
                check_turn(order.angle)
                around = circle(goal, order.radius, math.radians(order.angle))
                self._set_off("orbit", [around], order.speed)
            case Resume() if paused := leader.paused:
                rest = paused.rejoined_from(goal).places
                self._set_off(paused.kind, [rest], paused.speed, checked=True)
            case Resume() if not leader.path:
                raise WaveholdError("nothing is paused")

    def _hold(self, order: HoldAt) -> None:
        leader, room = self._leader, self._room
        goal, depth = leader.goal, leader.pose[DOWN]
        named = zip(leader.goal_tilt, (order.roll, order.pitch), strict=True)
        angles = np.array([old if new is None else math.radians(new) for old, new in named])
        if tilts := order.roll is not None or order.pitch is not None:
            check_tilt(angles, room)
        change = np.zeros(4)
        if order.altitude is not None:
            if order.depth is not None:
                raise WaveholdError("name a depth or an altitude, but not both")
            check_altitude(order.altitude, leader.bottom, self._settings)
            check_depths(leader.bottom - order.altitude, depth, room)
            change[DOWN] = depth - goal[DOWN]  # the altitude replaces a depth still to come
        if order.depth is not None:
            check_depths(order.depth, depth, room)
            change[DOWN] = order.depth - goal[DOWN]
        if order.heading is not None:
            change[HEADING] = wrap(math.radians(order.heading) - goal[HEADING])
        if (order.depth, order.altitude, order.heading) != (None, None, None):
            leader.interrupt(Cause.OPERATOR, moves=False)
            self._move(change, None)
        if order.altitude is not None:
            leader.ground = leader.goal[DOWN] + order.altitude
        elif order.depth is not None:
            leader.ground = None
        if tilts:
            leader.tilt, leader.doing = angles, leader.path.kind if leader.path else "moving"

    @property
    def _route(self) -> Path | None:
        """The route or orbit that is under way or paused."""
        paths = self._leader.path, self._leader.paused
        return next((each for each in paths if each and each.kind != "moving"), None)

    def _check_move(self, change: Array) -> None:
        goal = self._leader.goal
        check_distance(goal + change, self._leader.state.position, self._room)
        self._check_places(np.array([goal, goal + change]))
        if route := self._route:
            depths = route.rest()[:, DOWN]
            check_depths(depths + change[DOWN], depths, self._room)

    def _move(self, change: Array, speed: float | None) -> None:
        """What is left of a route, paused or not, moves by as much."""
        leader, route = self._leader, self._route
        if route and route is leader.path:
            self._set_off(route.kind, [route.rest() + change], speed or route.speed, checked=True)
            return
        place, floor = leader.goal + change, max(leader.depths()[1], leader.pose[DOWN])
        reachable = np.minimum(place, [np.inf, np.inf, floor, np.inf])
        self._set_off("moving", [reachable], speed, checked=True)
        leader.hindrance = Cause.BOTTOM if place[DOWN] > floor + 1e-6 else None
        leader.paused = route.through(route.rest() + change) if route else None

    def _set_off(
        self, kind: Kind, places: list[Array], speed: float | None, checked: bool = False
    ) -> None:
        leader = self._leader
        if speed is not None:
            check_speed(speed, self._room)
        everywhere = np.vstack([leader.pose[:ROLL], *places])
        if not checked:
            self._check_places(everywhere)
        speed = speed or min(self._settings.speed, self._room.max_speed)
        path = Path(kind, everywhere, speed, self._turn_rate)
        if path.travels and not leader.state.aided:
            raise WaveholdError("moving over ground needs a DVL with bottom lock")
        leader.path, leader.paused, leader.doing, leader.hindrance = path, None, kind, None

    def _check_places(self, places: Array) -> None:
        here, goal = self._leader.pose[:ROLL], self._leader.goal
        check_range(places, here, self._settings)
        check_depths(places[:, DOWN], np.array([here[DOWN], goal[DOWN]]), self._room)

    def _require_free_sticks(self) -> None:
        if "sticks" in self._leader.inputs:
            raise WaveholdError("the sticks are in use")

    def visit(self, now: float, places: Array) -> None:
        """Take a route in the estimator's frame. A heading that is NaN stays as it was."""
        leader = self._refresh(now)
        self._require_free_sticks()
        places = np.vstack([leader.pose[:ROLL], places])
        named = np.where(np.isnan(places[:, HEADING]), 0, np.arange(len(places)))
        places[:, HEADING] = np.unwrap(places[np.maximum.accumulate(named), HEADING])
        self._set_off("route", [places], None)
        leader.ground, leader.inputs, leader.margin = None, {}, DEPTH_MARGIN

    def go_to(self, now: float, position: Array | None, attitude: Array | None) -> None:
        """Take a set point, which may lie within the depth margin. What is None stays as it is."""
        leader = self._refresh(now)
        self._require_free_sticks()
        here, goal, angles = leader.pose, leader.goal, leader.tilt
        if attitude is not None:
            wanted = pose_of(goal[:3], attitude)
            check_tilt(angles := wanted[ROLL:], self._room)
            goal[HEADING] = here[HEADING] + wrap(wanted[HEADING] - here[HEADING])
        if position is not None:
            # Without a DVL, north and east mean nothing.
            goal[:3] = position if leader.state.aided else (*here[:2], position[DOWN])
            leader.ground = None
        self._set_off("moving", [goal], None, checked=True)
        leader.tilt, leader.inputs, leader.margin = angles, {}, 0.0

    def deflect(self, now: float, deflection: Sequence[float], source: Source = "sticks") -> None:
        """Six numbers from -1 to 1, which ask for speeds in level axes."""
        if not any(deflection):
            self._leader.inputs.pop(source, None)
            return
        settings = self._settings
        rates = np.radians([settings.tilt_rate, settings.tilt_rate, settings.stick_turn_rate])
        velocity = np.clip(deflection, -1, 1) * [*[settings.stick_speed] * 3, *rates]
        velocity[:2] /= max(math.hypot(*velocity[:2]) / settings.stick_speed, 1)
        if (velocity := velocity * self._room.axes).any():
            self._take(now, source, velocity)
        else:
            self._leader.inputs.pop(source, None)

    def follow(self, now: float, velocity: Array, attitude: Array | None = None) -> None:
        """A velocity in the body axes of the hold point, which also turns towards `attitude`."""
        leader = self._leader
        if not leader.started:  # an imposed point may be far away, where nothing has yet led
            leader.reference = _within_reach(leader.reference, leader.state)
        if attitude is not None:
            turn = np.array(turn_between(attitude_of(leader.pose), attitude))
            turn /= max(math.hypot(*turn) / self._turn_rate, 1)
            velocity = velocity + np.concatenate([np.zeros(3), turn])
        self._take(now, "velocity", velocity)

    def _take(self, now: float, source: Source, velocity: Array) -> None:
        leader = self._leader
        leader.interrupt(Cause.STICKS, moves=False)
        leader.path = leader.tilt = None
        if velocity[DOWN]:
            self._stop_following()
        leader.inputs[source] = now + LAPSE, velocity
        leader.margin, leader.doing = DEPTH_MARGIN, "steering"

    def _stop_following(self) -> None:
        """Keep the present altitude, if one is kept at all."""
        if (leader := self._leader).ground is not None:
            leader.ground = None if math.isnan(leader.bottom) else leader.bottom


def _within_reach(held: Reference, state: State) -> Reference:
    """The hold point, unless the vehicle is still on its way there."""
    here, position, attitude = hold_at(state), held.position, held.attitude
    if position is None or math.dist(position, state.position) > MAX_LEAD:
        position = here.position
    if attitude is None or math.hypot(*turn_between(state.attitude, attitude)) > MAX_LEAD:
        attitude = here.attitude
    return Reference(None, position, attitude)
