"""The model in numpy: stepped along with the vehicle, and rolled out with its sensitivities."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import DTypeLike

from wavehold.core.frames import normalise, to_body
from wavehold.core.state import Array
from wavehold.models.motion import Model
from wavehold.models.one_step import Network
from wavehold.models.rollout import Rollout

# A vehicle that the model fits stays below about 6 even in rough water; one that the MPC has
# set oscillating goes past 30.
MISFIT_TIME, MISFIT_LIMIT = 2.0, 10.0
FLOOR_RATE = 25.0


def motion_features(velocity: Array, attitude: Array, motions: int) -> Array:
    """What a model with that many motion inputs sees of one state, or of rows of states."""
    if motions == 6:
        return velocity.copy()
    with np.errstate(invalid="ignore"):
        down = np.array(to_body(normalise(attitude.T), (0.0, 0.0, 1.0)))
    return np.concatenate([velocity, down.T], axis=-1)


def floor_share(rate: float) -> float:
    """A change of delay is a smaller share of a slower model's step, so that needs less margin."""
    return min(rate / FLOOR_RATE, 1) ** 2


def scaled_floor(model: Model, noise_floor: Sequence[float] | Array) -> Array:
    """The noise that each z-scored input is taken to carry."""
    noise = np.array(noise_floor) * floor_share(model.rate)
    # Gravity's direction needs one too, or its changes would serve as noise-free rates.
    tilt = np.full(model.motions - 6, 2 * noise[3:5].mean() / model.rate)
    return np.concatenate([noise, tilt, np.zeros(6)]) / model.scale


class Predictor:
    """Follows one vehicle: `observe` its motion, `roll_out` any plans, then `advance`.

    A slow average of the one-step error is added to every prediction, which keeps a current
    or a buoyancy error from leaving a steady offset.
    """

    def __init__(
        self, model: Model, offset_time: float = math.inf, precision: DTypeLike = np.float64
    ) -> None:
        """`precision` is that of the derivatives. Predictions are always in double precision."""
        self._precision = precision
        self._model, self._network = model, Network(model)
        self._judged = np.array(model.axes) / model.error[:6]
        self._misfit_gain = model.period / MISFIT_TIME
        self._mean, self._wrench_mean = np.split(model.mean, [model.motions])
        self._scale, self._wrench_scale = np.split(model.scale, [model.motions])
        self._offset_gain = model.period / offset_time / self._scale
        self._rollout: tuple[Array, Rollout] | None = None  # and the basis that it is for
        self.reset()

    def take(self, model: Model) -> None:
        """Carry on with other weights for the same inputs."""
        self._network, self._rollout = Network(model), None

    def reset(self) -> None:
        model = self._model
        self._window: Array = np.zeros((model.window, model.motions + 6, 1))
        self._hidden: Array = np.zeros((model.units, 1))
        self._cell: Array = np.zeros((model.units, 1))
        self._offset: Array = np.zeros(model.motions)
        self._seen = 0
        self.misfit = 0.0
        """The recent one-step error, as a multiple of the model's error in validation."""

    @property
    def ready(self) -> bool:
        """Whether the present sample completes a window."""
        return self._seen + 1 >= len(self._window)

    def expected(self) -> Array:
        """The motion that should follow the last sample."""
        scaled = self._network.predict(self._window, self._hidden)[:, 0]
        return (scaled + self._offset) * self._scale + self._mean

    def observe(self, motion: Array) -> None:
        if self._seen >= len(self._window):
            error = motion - self.expected()
            self._offset += self._offset_gain * error
            worst = max(map(abs, (error[:6] * self._judged).tolist()))
            # Capped, so that one knock is not taken for a lasting misfit.
            self.misfit += (min(worst, 8 * MISFIT_LIMIT) - self.misfit) * self._misfit_gain

    def advance(self, motion: Array, wrench: Array) -> None:
        sample = (np.concatenate([motion, wrench]) - self._model.mean) / self._model.scale
        self._window[:-1] = self._window[1:]
        self._window[-1, :, 0] = sample
        self._hidden, self._cell = self._network.remember(sample[:, None], self._hidden, self._cell)
        self._seen += 1

    def roll_out(self, motion: Array, plan: Array, basis: Array) -> tuple[Array, Array]:
        """The motion after each wrench of `plan`, and its derivatives.

        `basis` (steps, 6, unknowns) is the plan's derivative. It is read only when another array
        is given than the last time.
        """
        if self._rollout is None or self._rollout[0] is not basis:
            scaled = (basis / self._wrench_scale[:, None]).astype(self._precision)
            self._rollout = basis, Rollout(self._network, scaled)
        future, slopes = self._rollout[1](
            self._window[1:],
            self._hidden,
            self._cell,
            self._offset[:, None],
            (motion - self._mean) / self._scale,
            (plan - self._wrench_mean) / self._wrench_scale,
        )
        return future * self._scale + self._mean, slopes * self._scale[:, None]


def predict_ahead(model: Model, samples: Array, steps: int) -> Array:
    """Predictions (origins, steps, motions) from every full window of one unbroken stretch.

    Origin 0 is the sample that completes the first window. Of the future, only wrenches are read.
    """
    network, motions, window = Network(model), model.motions, model.window
    scaled = ((samples - model.mean) / model.scale).T
    origins = len(samples) - window - steps + 1
    hiddens, cells = np.zeros((2, model.units, len(samples)))
    hidden: Array = np.zeros((model.units, 1))
    cell = hidden
    for row in range(len(samples) if network.has_lstm else 0):
        hidden, cell = network.remember(scaled[:, row : row + 1], hidden, cell)
        hiddens[:, row : row + 1], cells[:, row : row + 1] = hidden, cell

    future = np.empty((steps, motions, origins))
    for first in range(0, origins, 2048):  # in batches, since windows repeat the data
        last = min(first + 2048, origins)
        lagged = np.stack([scaled[:, first + lag : last + lag] for lag in range(window + steps)])
        hidden, cell = (
            past[:, first + window - 1 : last + window - 1] for past in (hiddens, cells)
        )
        for step in range(steps):
            lagged[window + step, :motions] = network.predict(lagged[step : window + step], hidden)
            hidden, cell = network.remember(lagged[window + step], hidden, cell)
        future[:, :, first:last] = lagged[window:, :motions]
    return future.transpose(2, 0, 1) * model.scale[:motions] + model.mean[:motions]
