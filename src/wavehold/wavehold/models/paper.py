"""The paper's predictor: an LSTM alone, on raw commands, restarted over each window."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from wavehold.core.state import Array
from wavehold.models.lstm import Lstm
from wavehold.models.motion import Sampling
from wavehold.models.unrolled import Unrolled
from wavehold.models.weights import Stored, kind_of, read_weights, write_weights
from wavehold.vehicle.parameters import LAB_VEHICLE, Vehicle, load_vehicle, stored_vehicle

KIND, FORMAT_VERSION = "paper model", 1
SHIPPED_PAPER_MODEL = Path(__file__).parent / "bluerov2-heavy-paper.safetensors"
RATE, UNITS, WINDOW, EPOCHS = 10, 64, 10, 50
_TENSORS = ("mean", "scale", "gates", "gate_bias", "output")


@dataclass(frozen=True, eq=False)
class PaperModel:
    mean: Array  # of a sample: six velocities, then six commands
    scale: Array
    gates: Array
    gate_bias: Array
    output: Array  # (6, units + 1): the last column is its bias
    sha256: str = ""  # of the file that it came from
    trained_on: Vehicle | None = None  # not every file records it
    controller = "lstm-mpc-paper"
    rate, period, sampling = RATE, 1 / RATE, Sampling(RATE)

    @property
    def vehicle(self) -> Vehicle:
        return self.trained_on or load_vehicle(LAB_VEHICLE)


def is_paper_model(path: Path | str) -> bool:
    return kind_of(path) == KIND


def save_paper_model(model: PaperModel, path: Path) -> None:
    header = {"vehicle": model.trained_on.model_dump(mode="json")} if model.trained_on else {}
    tensors = {name: getattr(model, name) for name in _TENSORS}
    write_weights(path, KIND, FORMAT_VERSION, header, tensors)


def load_paper_model(path: Path | str) -> PaperModel:
    def build(stored: Stored) -> PaperModel:
        tensors, recorded = {name: stored.tensors[name] for name in _TENSORS}, stored.header
        vehicle = stored_vehicle(dict(recorded["vehicle"]), path) if "vehicle" in recorded else None
        model = PaperModel(**tensors, sha256=stored.sha256, trained_on=vehicle)
        units = len(model.gate_bias) // 4
        shapes = [(12,), (12,), (4 * units, 12 + units), (4 * units,), (6, units + 1)]
        if [each.shape for each in tensors.values()] != shapes or model.scale.min() <= 0:
            raise ValueError("its numbers do not fit together")
        return model

    return read_weights(path, KIND, FORMAT_VERSION, build)


class WindowedRollout:
    """The predictions that follow one past, for any plan. Everything here is z-scored."""

    def __init__(self, lstm: Lstm, past: Array, steps: int) -> None:
        """`past` is the WINDOW - 1 samples before the present one."""
        self._lstm = lstm
        # Prediction k starts its LSTM at sample k, and no plan changes how far these get.
        hidden: Array = np.zeros((lstm.units, steps))
        cell = hidden
        for place, sample in enumerate(past):
            hidden, cell = lstm.remember(sample[:, None].repeat(steps, axis=1), hidden, cell)
            hidden[:, place + 1 :] = cell[:, place + 1 :] = 0
        self._hidden, self._cell = hidden, cell

    def __call__(
        self, output: Array, velocity: Array, plan: Array, basis: Array
    ) -> tuple[Array, Array, Array]:
        """The velocities, their derivatives, and what the output layer saw for the first."""
        steps, unknowns = len(plan), basis.shape[2]
        samples, slopes = np.zeros((steps + 1, 12, 1)), np.zeros((steps + 1, unknowns, 12))
        samples[0, :6, 0], samples[:steps, 6:, 0] = velocity, plan
        slopes[:steps, :, 6:] = basis.swapaxes(1, 2)
        lstm, seen = Unrolled(self._lstm, unknowns, [np.empty((0, 12))] * min(steps, WINDOW)), []
        for step in range(steps):
            lstm.start(self._hidden[:, step, None], self._cell[:, step, None])
            window = slice(max(step + 1 - WINDOW, 0), step + 1)
            for place, sample in enumerate(samples[window]):
                hidden = lstm.advance(place, sample)
            seen.append(np.append(hidden, 1.0))
            samples[step + 1, :6, 0] = output @ seen[-1]
            lstm.linearise()
            for place, slope in enumerate(slopes[window]):
                last = lstm.differentiate(place, slope)
            slopes[step + 1, :, :6] = last @ output[:, :-1].T
        return samples[1:, :6, 0], slopes[1:, :, :6].swapaxes(1, 2), seen[0]
