"""The LSTM's training, in torch."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor, nn

from wavehold.core.state import Array
from wavehold.learning.linear import moments
from wavehold.learning.settings import TrainingSettings
from wavehold.models.motion import Model
from wavehold.util.optimisers import AdamW, Optimiser, Soap
from wavehold.util.train_loop import as_array, begin, descend, lstm_weights

BATCH = 24
# Samples scored in a training chunk, and the spacing of the rollouts that start among them.
CHUNK = 32
STRIDE = 4
# Validation chunks are long, to catch a memory that drifts when it is never restarted.
VALIDATION_CHUNK = 400
CHECKS = 20
# How fast the linear path moves, against the LSTM. For one step, least squares is nearly right.
ONE_STEP_PACE, ROLLOUT_PACE = 0.02, 0.5
# Under SOAP, the same for the output layer, which starts from nothing.
HEAD_PACE = 4.0
# Directions of the inputs with less variance than this are not stretched to make up for it.
LEAST_VARIANCE = 0.1
# The signs of velocity (and of wrench), and of gravity's direction, in a vehicle that is
# mirrored from port to starboard, and from bow to stern.
MIRRORS = np.array([[1, -1, 1, -1, 1, -1, 1, -1, 1], [-1, 1, 1, 1, -1, -1, -1, 1, 1]])
MIRROR_FLAG = 0.3
# A unit that only holds a value keeps it small, where tanh is straight, behind saturated gates.
HOLD_SCALE, GATE_BIAS = 1e-4, 40.0


def _whitening(moment: Array) -> Array:
    """Samples in a window are nearly alike, which makes gradient descent ill-conditioned."""
    variances, directions = np.linalg.eigh(moment)
    return np.asarray(directions / np.sqrt(variances + LEAST_VARIANCE))


class Residual(nn.Module):
    """The whole model in torch.

    A hull is nearly symmetric, so the LSTM also learns from mirror images of the logs. Two extra
    inputs say which image it sees, so it can still learn any asymmetry. They are 0 in use.
    """

    linear: Tensor
    bias: Tensor
    spread: Tensor
    mirrors: Tensor
    centre: Tensor
    window_basis: Tensor
    sample_basis: Tensor

    def __init__(
        self, model: Model, settings: TrainingSettings, spread: Array, moment: Array
    ) -> None:
        """`moment` is the mean outer product of a window of samples, and one more."""
        super().__init__()
        motions = self.motions = model.motions
        self.window, self.lags, width = model.window, 1 + settings.look_back, motions + 6
        self.pace = ROLLOUT_PACE if settings.rollout > 1 else ONE_STEP_PACE
        mirrors = np.hstack([MIRRORS[:, :motions], MIRRORS[:, :6]])
        # Mirroring cancels the correlation of two inputs where it turns only one of them.
        alike = np.tile((mirrors[:, :, None] == mirrors[:, None]).all(axis=0), (self.lags,) * 2)
        constants = {
            "linear": model.linear.reshape(motions, -1),
            "bias": model.bias,
            # What is learned here is in units of the linear path's error, whatever that is.
            "spread": spread,
            "mirrors": mirrors,
            "centre": model.mean / model.scale * (mirrors < 0).any(axis=0),
            "window_basis": _whitening(moment[:-width, :-width]),
            "sample_basis": _whitening(alike * moment[: len(alike), : len(alike)]),
        }
        for name, values in constants.items():
            self.register_buffer(name, torch.tensor(values, dtype=torch.float32))
        self.change = nn.Parameter(torch.zeros_like(self.linear))
        self.lstm = nn.LSTM(len(alike) + len(MIRRORS), settings.units, batch_first=True)
        self.head = nn.Linear(settings.units, motions)
        nn.init.zeros_(self.head.weight)
        nn.init.zeros_(self.head.bias)

    def _linear(self) -> Tensor:
        return self.linear + self.pace * self.spread[:, None] * self.change @ self.window_basis.T

    def _seen(self, samples: Tensor, flips: Tensor) -> Tensor:
        """What the LSTM gets for each sample that has its predecessors here."""
        mirrored = ((samples + self.centre) * self._signs(flips)).unfold(1, self.lags, 1)
        flags = (MIRROR_FLAG * flips)[:, None].expand(-1, mirrored.shape[1], -1)
        return torch.cat([mirrored.transpose(2, 3).flatten(2) @ self.sample_basis, flags], dim=2)

    def _signs(self, flips: Tensor) -> Tensor:
        return torch.where(flips[:, :, None], self.mirrors, 1.0).prod(dim=1, keepdim=True)

    def _correction(self, hidden: Tensor, flips: Tensor) -> Tensor:
        signed: Tensor = self.head(hidden) * self._signs(flips)[..., : self.motions]
        return signed * self.spread + self.bias

    def forward(self, clean: Tensor, noise: Tensor, steps: int, flips: Tensor, skip: int) -> Tensor:
        """Errors (cases, steps, motions) from origins within chunks of (batch, time, sample).

        `flips` picks each chunk's mirror image. The LSTM starts after `skip` samples.
        """
        window, motions, linear = self.window, self.motions, self._linear()
        chunks = clean + noise
        actual = clean[:, window:, :motions].unfold(1, steps, 1).transpose(2, 3)
        seen = self._seen(nn.functional.pad(chunks, (0, 0, self.lags - 1, 0)), flips)
        if steps == 1:
            hidden = self.lstm(seen[:, skip:-1])[0][:, window - 1 - skip :]
            kernel = linear.view(motions, window, -1).transpose(1, 2)
            path = nn.functional.conv1d(chunks[:, :-1].transpose(1, 2), kernel).transpose(1, 2)
            return (path + self._correction(hidden, flips) - actual[:, :, 0]).reshape(
                -1, 1, motions
            )

        # torch returns the cell only at a sequence's end, so run from one origin to the next.
        spans = chunks.unfold(1, window + steps, STRIDE).transpose(2, 3)
        memories, memory, done = [], None, skip
        for end in range(window, window + STRIDE * spans.shape[1], STRIDE):
            memory, done = self.lstm(seen[:, done:end], memory)[1], end
            memories.append(memory)
        memory = tuple(torch.cat(part, dim=1) for part in zip(*memories, strict=True))
        spans, flips = spans.transpose(0, 1).flatten(0, 1), flips.repeat(spans.shape[1], 1)
        past, future = spans[:, :window], []
        for step in range(steps):
            correction = self._correction(memory[0].transpose(0, 1), flips)[:, 0]
            future.append(past.flatten(1) @ linear.T + correction)
            if step + 1 < steps:
                sample = torch.cat([future[-1], spans[:, window + step, motions:]], dim=1)[:, None]
                past = torch.cat([past, sample], dim=1)
                memory = self.lstm(self._seen(past[:, -self.lags :], flips), memory)[1]
                past = past[:, 1:]
        return torch.stack(future, dim=1) - actual[:, ::STRIDE].transpose(0, 1).flatten(0, 1)

    def soap(self) -> list[Optimiser]:
        """Each gate has its own directions. The linear path's are whitened already."""
        gates = self.lstm.get_parameter
        return [
            Soap(list(map(gates, ("weight_ih_l0", "weight_hh_l0", "bias_ih_l0"))), blocks=4),
            Soap([self.head.weight, self.head.bias], pace=HEAD_PACE),
            AdamW([self.change]),
        ]

    def export(self, model: Model) -> Model:
        (gates, bias), spread = lstm_weights(self.lstm), as_array(self.spread)
        inputs, _, recurrent = np.split(
            gates, len(self.sample_basis) + np.array([0, len(MIRRORS)]), 1
        )
        inputs = inputs @ as_array(self.sample_basis).T
        earlier, present = np.split(inputs, [-len(self.centre)], axis=1)
        trained = replace(
            model,
            least_squares=np.column_stack([model.linear.reshape(self.motions, -1), model.bias]),
            linear=as_array(self._linear()).reshape(model.linear.shape),
            gates=np.hstack([present, recurrent]),
            gate_bias=bias + inputs @ np.tile(as_array(self.centre), self.lags),
            output=as_array(self.head.weight) * spread[:, None],
            output_bias=as_array(self.head.bias) * spread,
        )
        return _with_last_sample(trained, earlier) if earlier.size else trained


def _with_last_sample(model: Model, weights: Array) -> Model:
    """The gates also see the sample before, through more units that do nothing but hold it."""
    units, width = model.units, weights.shape[1]
    learned = np.hstack([model.gates, weights / HOLD_SCALE]).reshape(4, units, -1)
    holding = np.zeros((4, width, learned.shape[2]))
    holding[2, :, :width] = HOLD_SCALE * np.eye(width)
    biases = (
        model.gate_bias.reshape(4, units),
        np.outer([GATE_BIAS, -GATE_BIAS, 0, GATE_BIAS], np.ones(width)),
    )
    return replace(
        model,
        gates=np.hstack([learned, holding]).reshape(-1, learned.shape[2]),
        gate_bias=np.hstack(biases).ravel(),
        output=np.pad(model.output, ((0, 0), (0, width))),
    )


class _Chunks:
    """Equal runs of samples that never cross from one stretch into another."""

    def __init__(self, parts: Sequence[Array], context: int, scored: int) -> None:
        self.scored = min(scored, int(np.median([len(part) for part in parts])) - context + 1)
        self._offsets = torch.arange(context + self.scored - 1)
        self._samples = torch.tensor(np.concatenate(parts), dtype=torch.float32)
        ends = np.cumsum([len(part) for part in parts])
        starts = [
            np.arange(end - len(part), end - len(self._offsets) + 1)
            for part, end in zip(parts, ends, strict=True)
        ]
        self.starts = torch.tensor(np.concatenate(starts))
        self.tiling = torch.tensor(np.concatenate([each[:: self.scored] for each in starts]))

    def at(self, starts: Tensor) -> Tensor:
        return self._samples[starts[:, None] + self._offsets]


def fit_network(
    model: Model,
    training: Sequence[Array],
    validation: Sequence[Array],
    noise_floor: Array,
    settings: TrainingSettings,
    advance: Callable[[], None],
) -> Model:
    """Train the LSTM on what the linear path leaves, and keep the weights that validate best.

    The untrained network adds nothing, so the result never validates worse than the linear path.
    """
    device, steps = begin(settings.seed), settings.rollout
    spread, moment = model.error / model.scale[: model.motions], moments(training, model.window)
    network = Residual(model, settings, spread, moment[:-1, :-1]).to(device)
    seen = _Chunks(training, model.window + steps, CHUNK)
    unseen = _Chunks(validation, model.window + steps, VALIDATION_CHUNK)
    # Without the noise floor, it would learn back the gain that the linear path gave up.
    floor = torch.tensor(noise_floor, dtype=torch.float32)
    skip = max(model.window - settings.run_up, 0)

    def errors(chunks: Tensor, generator: torch.Generator | None = None) -> Tensor:
        noise = floor * torch.randn(chunks.shape, generator=generator)
        flips = torch.rand(len(chunks), len(MIRRORS)) < (0.0 if generator else 0.5)
        found: Tensor = network(chunks.to(device), noise.to(device), steps, flips.to(device), skip)
        return found

    with torch.no_grad():
        unit = errors(seen.at(seen.tiling[:2000])).square().mean(dim=0).sqrt() + 1e-6

    def loss(chunks: Tensor, generator: torch.Generator | None = None) -> Tensor:
        scaled = errors(chunks, generator) / unit
        return nn.functional.huber_loss(scaled, torch.zeros_like(scaled))

    def batch_loss() -> Tensor:
        return loss(seen.at(seen.starts[torch.randint(len(seen.starts), (BATCH,))]))

    def validate() -> float:
        same = torch.Generator().manual_seed(settings.seed)
        return sum(float(loss(unseen.at(each), same)) for each in torch.split(unseen.tiling, BATCH))

    pace = settings.learning_rate, settings.weight_decay
    optimisers = network.soap() if settings.optimiser == "soap" else ()
    descend(network, batch_loss, validate, settings.updates, *pace, CHECKS, advance, optimisers)
    return network.export(model)
