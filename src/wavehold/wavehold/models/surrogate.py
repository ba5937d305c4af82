"""A model run as a plant.

Its one-step errors along a log hold the waves of that log. Played back, they bring the waves
back under any commands; without them, a model's motion dies away within a few periods.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from wavehold.core.state import Array
from wavehold.models.motion import Model
from wavehold.models.predictor import Predictor, predict_ahead

# In 1/s: the least fading, and how far inside the stable side it must bring the slow zeros.
LEAST_FADING, CLEARANCE = 0.25, 0.2
# A zero that is further than this from rest comes from the delay, and not from the waves.
SLOW_GROWTH, SLOW_HERTZ = 1.0, 2.0
_NO_UNKNOWNS = np.empty((1, 6, 0))


def _zeros(model: Model) -> Any:
    """Of the linear path, from the wrench to the velocity, in 1/s."""
    axes = np.flatnonzero(model.learned)
    effect, size = model.linear[axes][:, :, model.motions + axes], len(axes)
    companion = np.eye(size * (model.window - 1), k=size)
    companion[-size:] = -np.linalg.lstsq(effect[:, -1], effect[:, :-1].reshape(size, -1))[0]
    return np.log(np.linalg.eigvals(companion) + 1e-300j) * model.rate


def faded(model: Model) -> Model:
    """The model as a plant, whose whole response dies away over a few seconds.

    A fit cancels the waves' poles with zeros, which chance can make unstable, and the more so
    from a short log. No vehicle has those, and a good controller would run into them.
    """
    zeros = _zeros(model) if model.window > 1 else np.empty(0)
    slow = (zeros.real < SLOW_GROWTH) & (np.abs(zeros.imag) < 2 * np.pi * SLOW_HERTZ)
    fading = np.max(zeros.real[slow] + CLEARANCE, initial=LEAST_FADING)
    ages = np.arange(model.window, 0, -1) * model.period
    return replace(model, linear=model.linear * np.exp(-ages * fading)[:, None])


class Residuals:
    """A model's one-step prediction error at each sample of some stretches."""

    def __init__(self, model: Model, parts: Sequence[Array]) -> None:
        window = model.window
        self._parts = parts = [part for part in parts if len(part) > window]
        errors = [
            part[window:, : model.motions] - predict_ahead(model, part, 1)[:, 0] for part in parts
        ]
        self.errors, self._window = np.concatenate(errors), window
        self._starts = np.cumsum([0, *map(len, errors)])

    def past(self, row: int) -> Array:
        """The samples before that row of `errors`, and the sample that it belongs to."""
        part = int(np.searchsorted(self._starts, row, side="right")) - 1
        end = row - self._starts[part] + self._window + 1
        return self._parts[part][max(end - 4 * self._window - 1, 0) : end]


class Surrogate:
    """Starts in the logged motion at `row`, and goes round the log for as long as it runs."""

    def __init__(self, model: Model, residuals: Residuals, row: int = 0) -> None:
        self._predictor, self._errors, self._row = Predictor(model), residuals.errors, row
        *past, now = residuals.past(row)
        for sample in past:
            self._predictor.advance(sample[: model.motions], sample[model.motions :])
        self.motion: Array = now[: model.motions]

    def following(self, wrench: Array) -> Array:
        """The motion after a period under that wrench. Nothing moves yet."""
        predicted, _ = self._predictor.roll_out(self.motion, wrench[None], _NO_UNKNOWNS)
        return np.asarray(predicted[0] + self._errors[(self._row + 1) % len(self._errors)])

    def step(self, wrench: Array, following: Array | None = None) -> Array:
        """`following` stands if it is given, though the wrench may have changed since."""
        self._predictor.advance(self.motion, wrench)
        self._row = (self._row + 1) % len(self._errors)
        if following is None:
            following = self._predictor.expected() + self._errors[self._row]
        self.motion = following
        return following
