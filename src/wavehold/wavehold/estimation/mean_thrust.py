"""The force that the commands give, from which the filter finds the slip through the water."""

import math

import numpy as np

from wavehold.core.frames import Vector, add, scale, subtract
from wavehold.core.state import Array
from wavehold.vehicle.parameters import Thrusters
from wavehold.vehicle.thrust import ThrustMap

PERIOD = 0.1
MAX_GAP = 1.0
# Seconds over which the present thrust, the usual one and its swings are averaged.
PRESENT, USUAL, SWING_MEMORY = 1.0, 60.0, 10.0
_ZERO = (0.0, 0.0, 0.0)


class MeanThrust:
    def __init__(self, thrusters: Thrusters) -> None:
        self._map, self._lag = ThrustMap(thrusters), thrusters.lag + thrusters.command_delay
        self._command: list[float] = []
        self._wanted: Vector = _ZERO
        self._force: Vector = _ZERO
        self._impulse: Vector = _ZERO
        self._present: Vector = _ZERO
        self._usual: Vector = _ZERO
        self._memory, self._swing = PRESENT, 0.0
        self._t = self._reported = -math.inf

    @property
    def change(self) -> float:
        """Newtons by which it lastingly differs from what held the vehicle against the current."""
        return math.dist(self._present, self._usual)

    @property
    def swing(self) -> float:
        """The RMS of its quick changes, as against waves."""
        return math.sqrt(self._swing)

    def applied(self, command: Array) -> None:
        axes = np.asarray(command).tolist()
        if axes != self._command and math.isfinite(sum(axes)):
            forward, right, down, *_ = self._map.wrench(command).tolist()
            self._command, self._wanted = axes, (forward, right, down)

    def step(self, t: float) -> Vector | None:
        """Advance to `t`. Once in each period, gives its mean force in the body frame."""
        dt, self._t = t - self._t, t
        if not 0 <= dt < MAX_GAP:
            self._force, self._impulse, self._reported = self._wanted, _ZERO, t
            return None
        change = scale(subtract(self._wanted, self._force), dt / (self._lag + dt))
        self._force = add(self._force, change)
        self._impulse = add(self._impulse, scale(self._force, dt))
        if t - self._reported < 0.95 * PERIOD:
            return None
        mean = scale(self._impulse, 1 / (t - self._reported))
        self._impulse, self._reported = _ZERO, t
        self._present = add(self._present, scale(subtract(mean, self._present), PERIOD / PRESENT))
        self._swing += PERIOD / SWING_MEMORY * (math.dist(mean, self._present) ** 2 - self._swing)
        # A new hold starts with no usual thrust, so that is soon replaced.
        self._memory = min(self._memory + PERIOD / 3, USUAL) if any(self._command) else PRESENT
        self._usual = add(self._usual, scale(subtract(mean, self._usual), PERIOD / self._memory))
        return mean
