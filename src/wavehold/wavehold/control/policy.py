"""What a learned policy observes, in training and in a hold alike."""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from wavehold.core.state import Array, Reference, State
from wavehold.core.tracking import pose_error

PERIOD = 0.04
# Errors are given in tenths of their SI units, which makes them about 1 in waves.
ERROR_UNIT = 0.1
LIMIT, FRAME = 20.0, 18


def scaled_error(state: State, reference: Reference) -> Array:
    """Of position, attitude, speed and turn rate."""
    errors = pose_error(state, reference), reference.velocity - state.velocity
    return np.concatenate(errors) / ERROR_UNIT


class Observer:
    """Gives the last `history` frames, newest first. Each is the error and the action before."""

    def __init__(self, history: int) -> None:
        self._frames = np.zeros((history, FRAME), dtype=np.float32)
        self._action: Array = np.zeros(6)

    def observe(self, state: State, reference: Reference) -> Array:
        self._frames[1:] = self._frames[:-1]
        self._frames[0] = *scaled_error(state, reference).clip(-LIMIT, LIMIT), *self._action
        return self._frames.flatten()

    def acted(self, action: ArrayLike) -> None:
        self._action = np.clip(np.ravel(action), -1.0, 1.0)


class Policy:
    """A controller made of a function from the environment's observation to its action."""

    def __init__(
        self, act: Callable[[Array], ArrayLike], period: float = PERIOD, history: int = 1
    ) -> None:
        self._act, self.period, self._history = act, period, history
        self.reset()

    def reset(self) -> None:
        self._observer = Observer(self._history)

    def step(self, state: State, reference: Reference) -> ArrayLike:
        self._observer.acted(action := self._act(self._observer.observe(state, reference)))
        return action
