"""Thrust linearisation: from axis commands to the wrench they give, and exactly back."""

import copy
import sys
from itertools import product, zip_longest
from typing import Any, ClassVar, NamedTuple

import numpy as np

from wavehold.core.state import Array
from wavehold.vehicle.mixer import FULL_SCALE, Mixer
from wavehold.vehicle.parameters import Thrusters

# Passes over a group's spare motors. The inverse is exact for one spare, and close for more.
SWEEPS = 8
_AXES = np.arange(6)


class _Spares(NamedTuple):
    """A row for each of some spare motors."""

    idle: Array  # a pattern of forces that gives no wrench
    motors: Any  # those that take part in it
    own_idle: Array  # that pattern, over those motors
    own_unreachable: Array  # a pattern of their PWM that no command gives


def _spares(patterns: list[tuple[Array, Array]]) -> _Spares:
    idle, unreachable = map(np.array, zip(*patterns, strict=True))
    taking_part = np.abs(idle) + np.abs(unreachable) > 1e-9
    motors = np.argsort(~taking_part, axis=1, kind="stable")[:, : taking_part.sum(axis=1).max()]
    own_idle, own_unreachable = (
        np.take_along_axis(each, motors, 1) for each in (idle, unreachable)
    )
    own_idle[np.abs(own_idle) < 1e-12] = 1e-12
    return _Spares(idle, motors, own_idle[:, :, None], own_unreachable[:, None, :])


class ThrustMap:
    """The thrusters behind ArduSub's mixer. Forces are those of their curve, before any gain."""

    _last: ClassVar[tuple[object, Array]] = None, np.zeros(0)

    def __init__(self, thrusters: Thrusters) -> None:
        self.mixer = mixer = Mixer(thrusters.frame)
        self.full_force = min(thrusters.curve_forward[-1], thrusters.curve_reverse[-1])
        self._allocate(thrusters.allocation())
        busiest = np.where(mixer.actuated, np.abs(self.share).max(axis=0), 1.0)
        self.axis_unit = self.full_force / busiest
        """For each axis alone, the wrench that takes its busiest thruster to full force."""
        self.resolution = self.axis_unit / self.full_force * thrusters.curve_forward[0]
        """The same for the weakest thrust beyond the dead band."""

        side = np.array([thrusters.dead_band, *thrusters.curve_pwm])
        self._knot_pwm = np.concatenate([-side[::-1], side])
        # A tiny slope across the dead band makes the curve invertible.
        forward, reverse = [1e-9, *thrusters.curve_forward], [1e-9, *thrusters.curve_reverse]
        self._knot_force = np.concatenate([-np.array(reverse)[::-1], forward])
        curve = self._knot_pwm.tolist(), self._knot_force.tolist()
        self._identity = sys.intern(repr((thrusters.frame, curve)))

        count, groups = len(mixer.factors), mixer.groups
        self._membership = np.zeros((count, len(groups)))
        self._group_of_axis = np.zeros(6, dtype=int)
        self._neighbours = np.zeros((3 ** max(map(len, mixer.group_axes)), 6))
        for index, (group, own) in enumerate(zip(groups, mixer.group_axes, strict=True)):
            self._membership[group, index], self._group_of_axis[own] = 1.0, index
            steps = list(product((0.0, -1.0, 1.0), repeat=len(own)))
            self._neighbours[: len(steps), own] = steps
        self._group_of_motor, self._motors = self._membership.argmax(axis=1), np.arange(count)

    def _allocate(self, allocation: Array) -> None:
        mixer, identity = self.mixer, np.eye(allocation.shape[1])
        self.allocation = allocation
        self.driven_allocation = allocation * mixer.actuated[:, None]
        """Without what the thrust does by the way to an axis that the frame lacks."""
        self.share = np.linalg.pinv(self.driven_allocation)
        """The matrix from a wrench to the smallest thruster forces that give it."""
        self._effective = identity.copy()  # removes forces that give no wrench
        spare: list[list[tuple[Array, Array]]] = []
        for group, own, unreachable in zip(
            mixer.groups, mixer.group_axes, mixer.unreachable, strict=True
        ):
            idle = np.linalg.svd(allocation[own][:, group])[2][len(own) :]
            place = identity[group]
            self._effective -= place.T @ idle.T @ idle @ place
            idle = np.linalg.solve(idle @ unreachable.T, idle)
            # Other groups make up for what the pattern does to their axes.
            idle = idle @ place @ (identity - self.share @ allocation)
            spare.append(list(zip(idle, unreachable @ place, strict=True)))
        # Groups are independent, so one spare motor of each is settled at a time.
        rounds = [_spares([each for each in row if each]) for row in zip_longest(*spare)]
        self._rounds = rounds * SWEEPS if len(rounds) > 1 else rounds

    def with_gains(self, gains: Array) -> "ThrustMap":
        """The same thrusters, of which each gives that share of its curve."""
        weakened = copy.copy(self)
        weakened._allocate(self.allocation * gains)
        return weakened

    def forces(self, pwm: Array) -> Array:
        """Thrust in newtons for motor outputs in microseconds from neutral."""
        return np.asarray(np.interp(pwm, self._knot_pwm, self._knot_force))

    def command_forces(self, command: Array) -> Array:
        """The plant, a monitor and the estimator each ask for the same command's, so it is kept."""
        if command.ndim > 1:
            return self.forces(self.mixer.mix(command))
        asked, (last, forces) = (self._identity, command.tolist()), ThrustMap._last
        if asked != last:
            (forces := self.forces(self.mixer.mix(command))).flags.writeable = False
            ThrustMap._last = asked, forces
        return forces

    def wrench(self, command: Array) -> Array:
        return np.asarray(self.command_forces(command).dot(self.allocation.T))

    def load(self, wrench: Array) -> float:
        """The busiest thruster's part of `wrench`, as a share of its full force."""
        return float(max(map(abs, self.share.dot(wrench).tolist()))) / self.full_force

    def invert(self, wrench: Array) -> tuple[Array, Array]:
        """The whole-microsecond axis commands nearest to `wrench`, and the wrench they give."""
        wanted = self.share.dot(wrench)
        # Rounding can push a motor across the dead band's edge, so try the neighbours too.
        channels = np.rint(self.mixer.inverse.dot(self._reachable_pwm(wanted))) + self._neighbours
        pwm = np.rint(channels.dot(self.mixer.factors.T))
        forces = self.forces(pwm)
        error = (forces - wanted).dot(self._effective)
        best = (error * error).dot(self._membership).argmin(axis=0)
        command = channels[best[self._group_of_axis], _AXES] / FULL_SCALE
        chosen = best[self._group_of_motor], self._motors
        if max(map(abs, pwm[chosen].tolist())) < self.mixer.unsaturated:
            return command, self.allocation.dot(forces[chosen])
        command = command.clip(-1.0, 1.0)
        return command, self.wrench(command)

    def _reachable_pwm(self, wanted: Array) -> Array:
        """Add the amount of each idle force pattern that brings the PWM within the mixer's reach.

        The unreachable part of the PWM rises with the amount added, linearly between the
        amounts at which a motor meets a knot of the curve, so interpolation finds its zero.
        """
        forces, knots = wanted, self._knot_force
        for idle, motors, own_idle, unreachable in self._rounds:
            own = forces.take(motors)[:, :, None]
            amounts = ((knots - own) / own_idle).reshape(len(own), 1, -1)
            amounts.sort()
            excess = unreachable @ np.interp(own + own_idle * amounts, knots, self._knot_pwm)
            zeros = [np.interp(0.0, excess[row, 0], amounts[row, 0]) for row in range(len(own))]
            forces = forces + np.array(zeros).dot(idle)
        return np.asarray(np.interp(forces, knots, self._knot_pwm))
