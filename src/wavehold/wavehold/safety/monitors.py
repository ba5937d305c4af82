"""What the supervisor watches the motion for."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence

import numpy as np

from wavehold.control.settings import ControlSettings, Excitation, Safety
from wavehold.core.events import Code, Event
from wavehold.core.frames import cross, tilt, to_body
from wavehold.core.state import GRAVITY, Array, Mode, Reference, State
from wavehold.vehicle.parameters import Vehicle
from wavehold.vehicle.thrust import ThrustMap

# The share of each bound that the operator may ask for.
SETPOINT_SHARE = 0.8
# An oscillation is this many swings of this size, in m/s and rad/s, each quicker than any wave.
SWINGS, SWING, SWING_TIME = 6, (0.04, 0.04, 0.04, 0.25, 0.25, 0.25), 0.45
MEAN_TIME = 0.3
# A swing below this share of the largest before it shows that the ringing is dying away.
DECAYED = 0.7
# An identification run swings on purpose, so its swings may be this many times larger.
SHAKING_TOLERANCE = 3.0
IMBALANCE_TIME = 1.0


class Monitor(ABC):
    ends_hold = True
    """Whether its event ends the hold and forbids a new one, or only hands over to the fallback."""

    def reset(self, mode: Mode) -> None:  # noqa: B027
        """The controller, or the fallback, is about to take over."""

    @abstractmethod
    def check(self, state: State, reference: Reference | None, command: Array) -> Event | None:
        """`command` has been in force since the last state."""

    def check_setpoint(self, reference: Reference, state: State) -> str:
        """Why the operator may not ask for that; empty if they may."""
        return ""


class Bounds(Monitor):
    def __init__(self, limits: Safety) -> None:
        self._limits, self._held_tilt = limits, 0.0

    def check(self, state: State, reference: Reference | None, command: Array) -> Event | None:
        limits, velocity, depth = self._limits, state.velocity.tolist(), float(state.position[2])
        angle, held = math.degrees(tilt(state.attitude.tolist())), 0.0
        if reference and reference.attitude is not None:
            held = math.degrees(tilt(reference.attitude.tolist()))
        # A tilt that was asked for is allowed on top, also on the way back from it.
        self._held_tilt = max(held, min(self._held_tilt, angle))
        if angle > limits.max_tilt + self._held_tilt:
            return Event(Code.TILT, f"{angle:.0f}")
        if (speed := math.hypot(*velocity[:3])) > limits.max_speed:
            return Event(Code.SPEED, f"{speed:.2f}")
        if (rate := math.degrees(math.hypot(*velocity[3:]))) > limits.max_rate:
            return Event(Code.TURN_RATE, f"{rate:.0f}")
        if not limits.min_depth <= depth <= limits.max_depth:
            return Event(Code.DEPTH, f"{depth:.2f}")
        return None


class Geofence(Monitor):
    """The box around the hold point in which an identification run must stay."""

    def __init__(self, box: Excitation) -> None:
        self._box = box

    def _outside(self, state: State, centre: Array) -> bool:
        north, east, down = (state.position - centre).tolist()
        return math.hypot(north, east) > self._box.distance or abs(down) > self._box.depth

    def check(self, state: State, reference: Reference | None, command: Array) -> Event | None:
        if not (state.aided or self._box.without_position):
            return Event(Code.NO_GEOFENCE)
        centre = reference.position if reference else None
        if centre is not None and self._outside(state, centre):
            return Event(Code.LEFT_GEOFENCE)
        return None

    def check_setpoint(self, reference: Reference, state: State) -> str:
        leaves = reference.position is None or self._outside(state, reference.position)
        return "an identification run stays in its box" if leaves else ""


class Oscillation(Monitor):
    """Counts each driven axis' quick swings to and fro about its recent mean."""

    ends_hold = False

    def __init__(self, axes: Sequence[bool], tolerance: float = 1.0) -> None:
        self._swing, self._tolerance = np.where(axes, SWING, math.inf), tolerance

    def reset(self, mode: Mode) -> None:
        self._least = (self._swing * (self._tolerance if mode == "engaged" else 1.0)).tolist()
        self._t, self._means, self._turned = -math.inf, [0.0] * 6, [-math.inf] * 6
        self._peaks: list[list[float]] = [[] for _ in range(6)]  # of the present run of swings

    def check(self, state: State, reference: Reference | None, command: Array) -> Event | None:
        share, self._t = min(abs(state.t - self._t) / MEAN_TIME, 1.0), state.t
        # A pilot who rocks a stick swings the vehicle on purpose.
        unasked = state.velocity - reference.velocity if reference else state.velocity
        for axis, value in enumerate(unasked.tolist()):
            self._means[axis] += share * (value - self._means[axis])
            swing, peaks = value - self._means[axis], self._peaks[axis]
            if abs(swing) <= self._least[axis]:
                continue
            if peaks and swing * peaks[-1] > 0:
                peaks[-1] = max(peaks[-1], swing, key=abs)
                continue
            slow = state.t - self._turned[axis] >= SWING_TIME
            if slow or abs(peaks[-1]) < DECAYED * max(map(abs, peaks)):
                peaks.clear()
            peaks.append(swing)
            self._turned[axis] = state.t
            if len(peaks) >= SWINGS:
                return Event(Code.OSCILLATION)
        return None


class Imbalance(Monitor):
    """The roll and yaw moment that is commanded but has no effect, as when a thruster is dead.

    Waves average out. Pitch is left out, since a hull at speed needs a moment to stay level.
    """

    ends_hold = False

    def __init__(self, vehicle: Vehicle, share: float) -> None:
        self._body, self._thrust = vehicle.body, ThrustMap(vehicle.thrusters)
        self._inertia = vehicle.body.total_inertia().tolist()
        largest = self._thrust.full_force * np.abs(self._thrust.allocation).max(axis=1)
        driven = (axis for axis in (3, 5) if vehicle.thrusters.axes[axis])
        self._limits = {axis: float(share * largest[axis]) for axis in driven}

    def reset(self, mode: Mode) -> None:
        # The fallback is the answer to a dead thruster, so it is not judged by this.
        self._active, self._unexplained = mode == "engaged", [0.0] * 6
        self._last: State | None = None

    def check(self, state: State, reference: Reference | None, command: Array) -> Event | None:
        last, self._last, body = self._last or state, state, self._body
        dt, wrench = state.t - last.t, self._thrust.wrench(command).tolist()
        lift = to_body(state.attitude.tolist(), (0.0, 0.0, -body.mass * GRAVITY))
        righting = cross(body.buoyancy_centre, lift)
        for axis, limit in self._limits.items():
            rate = float(state.velocity[axis])
            drag = (body.linear_damping[axis] + body.quadratic_damping[axis] * abs(rate)) * rate
            impulse = (wrench[axis] + righting[axis - 3] - drag - self._unexplained[axis]) * dt
            gained = self._inertia[axis] * (rate - float(last.velocity[axis]))
            self._unexplained[axis] += (impulse - gained) / IMBALANCE_TIME
            if self._active and abs(self._unexplained[axis]) > limit:
                return Event(Code.DEAD_THRUSTER)
        return None


def make_monitors(
    vehicle: Vehicle, settings: ControlSettings, shakes: bool = False, adapts: bool = False
) -> list[Monitor]:
    """The flags are those of the controller."""
    return [
        Bounds(settings.safety),
        *([Geofence(settings.identify)] if shakes else []),
        Oscillation(vehicle.thrusters.axes, SHAKING_TOLERANCE if shakes else 1.0),
        *([] if adapts else [Imbalance(vehicle, settings.safety.max_imbalance)]),
    ]
