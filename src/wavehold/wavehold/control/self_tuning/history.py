"""The recent velocities and thruster forces, on the controller's grid of steps."""

import numpy as np

from wavehold.control.self_tuning.response import PERIOD
from wavehold.core.state import Array

PAST, AHEAD, TRIM = 1100, 14, 250  # steps
_SPARE = 256  # rows
_IDLE = 5e-7  # newtons, below which a motor stands still


def start_shares(start_time: float) -> Array:
    """What each layer of `History.forces` counts for, if a motor takes that long to start."""
    steps = start_time / PERIOD
    return np.array([1.0, -min(steps, 1.0), -max(steps - 1.0, 0.0)])


class Tape:
    """The last so many rows of a series. They move in memory only when its spare room runs out."""

    def __init__(self, rows: Array) -> None:
        self._buffer = np.concatenate((rows, np.zeros((_SPARE, *rows.shape[1:]))))
        self._start, self._length = 0, len(rows)

    @property
    def rows(self) -> Array:
        return self._buffer[self._start : self._start + self._length]

    def append(self, row: Array) -> None:
        self._buffer[self._start + self._length] = row
        self._start += 1
        if self._start == _SPARE:
            self._buffer[: self._length], self._start = self.rows, 0


def _directions(forces: list[float]) -> list[int]:
    return [(force > _IDLE) - (force < -_IDLE) for force in forces]


class History:
    """A force stands in the steps in which it took effect, as far as its latency was measured."""

    def __init__(self, velocity: Array, forces: Array) -> None:
        """`velocity` and `forces` are taken to have lasted for ever."""
        self.steps = -1
        """Changes of velocity that have been measured."""
        self._velocities = Tape(np.tile(velocity, (PAST, 1)))
        self._forces = Tape(np.zeros((PAST + AHEAD, 3, len(forces))))
        self.forces[:, 0] = forces
        self._directions = [_directions(forces.tolist())] * 2  # of the last command, and before

    @property
    def velocities(self) -> Array:
        """Less what our own manoeuvre accounts for. The last row is the present."""
        return self._velocities.rows

    @property
    def forces(self) -> Array:
        """Row `PAST` - 1 is the present. Later rows hold what is on its way, and then stay.

        Layer 0 is each motor's force. Layers 1 and 2 repeat it in the first and the second step
        after the motor started or reversed.
        """
        return self._forces.rows

    def trim(self) -> Array:
        """The recent mean of the forces, which balances the current and the buoyancy."""
        return np.asarray(self.forces[PAST - min(max(self.steps, 1), TRIM) : PAST, 0].mean(axis=0))

    def advance(self, velocity: Array) -> None:
        self._velocities.append(velocity)
        self._forces.append(self.forces[-1])
        self.steps += 1

    def command(self, forces: Array, latency: float) -> None:
        """Enter the answer to the present state."""
        whole, part = divmod(min(latency / PERIOD, AHEAD - 1), 1)
        coming, values = self.forces[PAST - 1 + int(whole) :], forces.tolist()
        directions = _directions(values)
        entries: list[float] = []
        for force, held, now, last, earlier in zip(
            values, coming[-1, 0].tolist(), directions, *self._directions, strict=True
        ):
            entries += force - held, force * (now != last), force * (now == last != earlier)
        self._directions = [directions, self._directions[0]]
        entry = np.array(entries).reshape(-1, 3).T
        coming[0] += (1 - part) * entry
        coming[1:, 0] += entry[0]
        coming[1, 1:] += part * entry[1:]
