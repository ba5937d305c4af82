"""The recent velocities and thruster forces, on the controller's grid of steps."""

import numpy as np

from wavehold.control.self_tuning.response import PERIOD
from wavehold.core.state import Array

PAST, AHEAD, TRIM = 1100, 14, 250  # steps


def start_shares(start_time: float) -> Array:
    """What each layer of `History.forces` counts for, if a motor takes that long to start."""
    steps = start_time / PERIOD
    return np.array([1.0, -min(steps, 1.0), -max(steps - 1.0, 0.0)])


class History:
    """A force stands in the steps in which it took effect, as far as its latency was measured."""

    def __init__(self, velocity: Array, forces: Array) -> None:
        """`velocity` and `forces` are taken to have lasted for ever."""
        self.steps = -1
        """Changes of velocity that have been measured."""
        self.velocities: Array = np.tile(velocity, (PAST, 1))
        """Less what our own manoeuvre accounts for. The last row is the present."""
        self.forces: Array = np.zeros((PAST + AHEAD, 3, len(forces)))
        """Row `PAST` - 1 is the present. Later rows hold what is on its way, and then stay.

        Layer 0 is each motor's force. Layers 1 and 2 repeat it in the first and the second step
        after the motor started or reversed.
        """
        self.forces[:, 0] = forces
        self._ends = np.arange(AHEAD + 2.0)[:, None]
        self._directions, self._running = np.sign(forces.round(6)), np.full(len(forces), 2)

    def trim(self) -> Array:
        """The recent mean of the forces, which balances the current and the buoyancy."""
        return np.asarray(self.forces[PAST - min(max(self.steps, 1), TRIM) : PAST, 0].mean(axis=0))

    def advance(self, velocity: Array) -> None:
        self.velocities[:-1], self.velocities[-1] = self.velocities[1:], velocity
        self.forces[:-1] = self.forces[1:]
        self.steps += 1

    def command(self, forces: Array, latency: float) -> None:
        """Enter the answer to the present state."""
        directions = np.sign(forces.round(6))
        self._running = np.where(directions == self._directions, self._running + 1, 0)
        self._directions, coming = directions, self.forces[PAST - 1 :]
        share = (self._ends - min(latency / PERIOD, AHEAD - 1)).clip(0.0, 1.0)
        coming[:, 0] += share[1:] * (forces - coming[-1, 0])
        coming[:, 1:] += np.diff(share, axis=0)[:, None] * (forces * (self._running == [[0], [1]]))
