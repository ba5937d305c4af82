"""Six PID loops on body velocity, acting through the thrust linearisation."""

import math

import numpy as np

from wavehold.control.base import Controller, usable
from wavehold.control.preview import coming_changes, turning
from wavehold.control.settings import ControlSettings, PidGains
from wavehold.core.events import Code, Event
from wavehold.core.state import GRAVITY, Array, Reference, State
from wavehold.guidance.hold import wanted_velocity
from wavehold.vehicle.parameters import Body, Vehicle
from wavehold.vehicle.thrust import ThrustMap

# Seconds over which a command that was taken over fades. It may be one swing of an
# oscillation, so it must not stay behind in the integral.
HANDOVER_TIME = 0.15
# The share of the vehicle file's drag that is fed forward. A real hull may have far less.
DRAG_SHARE = 0.35
# The square of a hull's natural frequency in roll or pitch, in 1/s², above which the gains fall.
BRISK = 9.0


def _share_of_gain(body: Body) -> Array:
    """A hull that rights itself briskly swings too fast for a late loop, which would feed that."""
    stiffness = body.mass * GRAVITY * -body.buoyancy_centre[2] * np.array([0, 0, 0, 1, 1, 0])
    return np.asarray(1 / np.maximum(stiffness / body.total_inertia() / BRISK, 1.0))


class Pid(Controller):
    def __init__(
        self,
        vehicle: Vehicle,
        settings: ControlSettings,
        period: float,
        gains: PidGains | None = None,
    ) -> None:
        super().__init__(period)
        body, dead_time = vehicle.body, vehicle.thrusters.command_delay + period
        # Gains that were tuned on the lab vehicle leave no margin, so they serve only a vehicle
        # as steady as that, and only up to the dead time that they are for.
        tuned = (settings.pid, settings.slow_pid) if vehicle.steady else ()
        suited = (each for each in tuned if dead_time < each.dead_time + 1e-3)
        gains = gains or next(suited, settings.support_pid if tuned else settings.envelope_pid)
        self._hold, self._limit = settings.hold, settings.limits.thrust
        self._thrust, self.frame = ThrustMap(vehicle.thrusters), vehicle.thrusters.frame
        self._max_change = settings.limits.slew * period * self._thrust.axis_unit
        mass = body.total_inertia() * self._thrust.mixer.actuated
        # The gain that a loop can bear falls with its dead time.
        relax = min(gains.dead_time / dead_time, 1.0)
        gentler = relax * _share_of_gain(body)
        self._proportional = mass * gains.proportional * gentler
        self._integral_gain = mass * gains.integral * relax**2
        self._derivative = mass * gains.derivative * gentler
        self._mass, self._lead = mass, dead_time + vehicle.thrusters.lag
        self._drag = DRAG_SHARE * np.array([body.linear_damping, body.quadratic_damping])
        self._drag *= self._thrust.mixer.actuated
        self._filter = np.array(gains.derivative_filter)
        self._carry = np.array(gains.carry)
        self._handover_time = np.full(6, HANDOVER_TIME)
        self.reset()

    def reset(self, command: Array | None = None) -> None:
        super().reset(command)
        self._taking_over = command is not None
        self._wrench = self._thrust.wrench(self._command)
        self._integral: Array = np.zeros(6)
        self._last_step: tuple[Array, Array] | None = None  # its integral's growth, and its request
        self._given = self._wrench  # what the limits left of that request
        self._inherited: Array | None = None
        self._acceleration: Array = np.zeros(6)
        self._shortfall: Array = np.zeros(6)
        self._last_velocity: Array | None = None
        self._blind_for = 0.0

    def _control(self, state: State, reference: Reference, elapsed: float) -> Array:
        error = wanted_velocity(state, reference, self._hold) - state.velocity
        ahead = self._feed_forward(reference)
        if not (usable(error) and math.isfinite(sum(ahead.tolist())) and math.isfinite(state.t)):
            return self._coast(elapsed)
        if not 0 < elapsed < 5 * self.period:
            elapsed, self._last_velocity = self.period, None
        self.event, self._blind_for = None, 0.0
        if self._last_step:
            self._integrate(*self._last_step, self._given)

        if self._last_velocity is not None:
            change = state.velocity - self._last_velocity - elapsed * self._acceleration
            self._acceleration += change / (elapsed + self._filter)
        self._last_velocity = state.velocity.copy()
        direct = self._proportional * error - self._derivative * self._acceleration + ahead
        self._replace_loops(direct, state, reference, elapsed)
        if self._taking_over:
            self._inherited, self._taking_over = self._wrench - direct, False
            return self._command

        growth = self._integral_gain * error * elapsed
        requested = direct + self._integral + growth
        if self._inherited is not None:
            self._inherited *= np.exp(-elapsed / self._handover_time)
            requested += self._inherited
        lowest, highest = self._wrench - self._max_change, self._wrench + self._max_change
        wrench = np.minimum(np.maximum(requested, lowest), highest)
        if (load := self._thrust.load(wrench)) > self._limit:
            wrench *= self._limit / load
        self._wrench = self._given = wrench
        self._last_step = growth, requested

        asked = wrench + self._carry * self._shortfall
        command, given = self._thrust.invert(asked)
        step = self._thrust.resolution
        self._shortfall = np.minimum(np.maximum(asked - given, -step), step)
        return command

    def _feed_forward(self, reference: Reference) -> Array:
        """The wrench that a previewed reference will need by the time that it takes effect."""
        if reference.preview is None:
            return np.zeros(6)
        half, later, end = coming_changes(reference, self._lead / 2, 3)
        velocity, (linear, quadratic) = reference.velocity + later, self._drag
        inertia = self._mass * ((end - half) / self._lead + turning(velocity))
        # The derivative would otherwise resist the acceleration that is asked for.
        allowance = self._derivative * half / (self._lead / 2)
        return np.asarray(inertia + allowance + (linear + quadratic * np.abs(velocity)) * velocity)

    def _replace_loops(
        self, direct: Array, state: State, reference: Reference, elapsed: float
    ) -> None:
        """A subclass may put its own request in place of some axes' loops."""

    def applied(self, command: Array) -> None:
        """A command that was scaled down counts as a limit, like its own."""
        given, own = command.tolist(), self._command.tolist()
        if given != own and all(abs(a) <= abs(b) for a, b in zip(given, own, strict=True)):
            self._given = self._thrust.wrench(command)

    def _integrate(self, growth: Array, requested: Array, given: Array) -> None:
        """Anti-windup: an axis that was held back does not integrate further into its limit."""
        self._integral += growth * ((requested - given) * growth <= 0)

    def _coast(self, elapsed: float) -> Array:
        """Ride out a brief loss of input on the last command, then go neutral."""
        blind_for = self._blind_for + (elapsed if elapsed > 0 else self.period)
        if blind_for >= self._hold.input_timeout:
            self.reset()
        self.event = Event(Code.BAD_INPUT)
        self._blind_for, self._last_velocity = blind_for, None
        return self._command


def make_fallback(vehicle: Vehicle, settings: ControlSettings, period: float) -> Pid:
    """The gentle PID that holds when a controller cannot."""
    return Pid(vehicle, settings, period, settings.fallback)


def support_gains(vehicle: Vehicle, settings: ControlSettings) -> PidGains:
    return settings.support_pid if vehicle.steady else settings.fallback


def make_support(vehicle: Vehicle, settings: ControlSettings, period: float) -> Pid:
    """The PID within another controller: under its shaking, or on the axes that it leaves."""
    return Pid(vehicle, settings, period, support_gains(vehicle, settings))
