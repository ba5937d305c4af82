"""The LSTM's training. This is the only module that needs torch."""

import copy
import math
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor, nn

from wavehold.learning.model import Model
from wavehold.learning.settings import TrainingSettings
from wavehold.state import Array

BATCH = 32
CHECKS = 50  # validations in one training
# Samples scored in a training chunk, and the spacing of the rollouts that start among them.
CHUNK = 48
STRIDE = 4
# Validation chunks are long, to catch a memory that drifts when it is never restarted.
VALIDATION_CHUNK = 400


class Residual(nn.Module):
    """The whole model in torch, with the linear path fixed."""

    def __init__(self, model: Model, spread: Array) -> None:
        super().__init__()
        self.motions, self.window = model.motions, model.window
        self.linear = torch.tensor(model.linear, dtype=torch.float32).flatten(1)
        self.bias = torch.tensor(model.bias, dtype=torch.float32)
        # The LSTM works in units of the linear path's error, whatever the size of that is.
        self.spread = torch.tensor(spread, dtype=torch.float32)
        self.lstm = nn.LSTM(model.motions + 6, model.units, batch_first=True)
        self.head = nn.Linear(model.units, model.motions)
        nn.init.zeros_(self.head.weight)
        nn.init.zeros_(self.head.bias)

    def _next(self, windows: Tensor, hidden: Tensor) -> Tensor:
        correction: Tensor = self.head(hidden) * self.spread
        return windows.flatten(-2) @ self.linear.T + self.bias + correction

    def forward(self, clean: Tensor, noise: Tensor, steps: int) -> Tensor:
        """Errors (cases, steps, motions) from origins within chunks of (batch, time, sample)."""
        window, motions = self.window, self.motions
        chunks = clean + noise
        spans = chunks.unfold(1, window + steps, 1).transpose(2, 3)
        actual = clean[:, window:, :motions].unfold(1, steps, 1).transpose(2, 3)
        if steps == 1:
            hidden = self.lstm(chunks[:, :-1])[0][:, window - 1 :]
            errors = self._next(spans[:, :, :-1], hidden) - actual[:, :, 0]
            return errors.reshape(-1, 1, motions)

        # torch returns the cell only at a sequence's end, so run from one origin to the next.
        memories, memory, done = [], None, 0
        for end in range(window, window + spans.shape[1], STRIDE):
            memory, done = self.lstm(chunks[:, done:end], memory)[1], end
            memories.append(memory)
        memory = tuple(torch.cat(part, dim=1) for part in zip(*memories, strict=True))
        spans = spans[:, ::STRIDE].transpose(0, 1).flatten(0, 1)
        past, future = spans[:, :window], []
        for step in range(steps):
            future.append(self._next(past, memory[0][0]))
            if step + 1 < steps:
                sample = torch.cat([future[-1], spans[:, window + step, motions:]], dim=1)[:, None]
                past, memory = torch.cat([past[:, 1:], sample], dim=1), self.lstm(sample, memory)[1]
        return torch.stack(future, dim=1) - actual[:, ::STRIDE].transpose(0, 1).flatten(0, 1)

    def export(self, model: Model) -> Model:
        weights = {name: value.double().numpy() for name, value in self.state_dict().items()}
        spread = self.spread.double().numpy()
        return replace(
            model,
            gates=np.hstack([weights["lstm.weight_ih_l0"], weights["lstm.weight_hh_l0"]]),
            gate_bias=weights["lstm.bias_ih_l0"] + weights["lstm.bias_hh_l0"],
            output=weights["head.weight"] * spread[:, None],
            output_bias=weights["head.bias"] * spread,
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
    """Train the LSTM on what the linear path leaves, and keep the weights that validate best."""
    # A second thread gains little on so small a network, and on a busy computer it stalls both.
    torch.set_num_threads(1)
    torch.manual_seed(settings.seed)
    steps = settings.rollout
    network = Residual(model, model.error / model.scale[: model.motions])
    seen = _Chunks(training, model.window + steps, CHUNK)
    unseen = _Chunks(validation, model.window + steps, VALIDATION_CHUNK)
    # Without the noise floor, it would learn back the gain that the linear path gave up.
    floor = torch.tensor(noise_floor, dtype=torch.float32)

    def noisy_errors(chunks: Tensor, generator: torch.Generator | None = None) -> Tensor:
        noise = torch.zeros_like(chunks)
        shape = (*chunks.shape[:2], model.motions)
        noise[..., : model.motions] = floor[: model.motions] * torch.randn(
            shape, generator=generator
        )
        errors: Tensor = network(chunks, noise, steps)
        return errors

    with torch.no_grad():
        unit = noisy_errors(seen.at(seen.tiling[:2000])).square().mean(dim=0).sqrt() + 1e-6

    def loss(chunks: Tensor, generator: torch.Generator | None = None) -> Tensor:
        errors = noisy_errors(chunks, generator) / unit
        return nn.functional.huber_loss(errors, torch.zeros_like(errors))

    def validate() -> float:
        same = torch.Generator().manual_seed(settings.seed)
        with torch.no_grad():
            return sum(
                float(loss(unseen.at(each), same)) for each in torch.split(unseen.tiling, BATCH)
            )

    optimiser = torch.optim.AdamW(network.parameters(), settings.learning_rate, weight_decay=0.05)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, settings.updates)
    # The untrained network adds nothing, so the result never validates worse than the linear path.
    best, best_weights = validate(), copy.deepcopy(network.state_dict())
    every = math.ceil(settings.updates / CHECKS)
    for remaining in reversed(range(settings.updates)):
        optimiser.zero_grad()
        starts = seen.starts[torch.randint(len(seen.starts), (BATCH,))]
        torch.autograd.backward(loss(seen.at(starts)))
        nn.utils.clip_grad_norm_(network.parameters(), 1.0)
        optimiser.step()
        schedule.step()
        if remaining % every == 0 and (score := validate()) < best:
            best, best_weights = score, copy.deepcopy(network.state_dict())
        advance()
    network.load_state_dict(best_weights)
    return network.export(model)
