"""The training loop that every torch network here shares."""

import copy
import math
from collections.abc import Callable, Sequence

import numpy as np
import torch
from torch import Tensor, nn

from wavehold.core.state import Array
from wavehold.util.optimisers import AdamW, Optimiser

CHECKS = 50  # validations in one training


def begin(seed: int) -> torch.device:
    """Seed torch, and give the device to train on: a GPU where there is one."""
    # A second thread gains little on networks so small, and on a busy computer it stalls both.
    torch.set_num_threads(1)
    torch.manual_seed(seed)
    return torch.accelerator.current_accelerator(check_available=True) or torch.device("cpu")


def as_array(tensor: Tensor) -> Array:
    return np.asarray(tensor.detach().cpu().double().numpy())


def lstm_weights(lstm: nn.LSTM, layer: str = "l0") -> tuple[Array, Array]:
    """The gates and bias of `models.lstm.Lstm`. A backward layer is "l0_reverse"."""
    ih, hh, *biases = (
        as_array(getattr(lstm, f"{name}_{layer}"))
        for name in ("weight_ih", "weight_hh", "bias_ih", "bias_hh")
    )
    return np.hstack([ih, hh]), biases[0] + biases[1]


def descend(
    network: nn.Module,
    batch_loss: Callable[[], Tensor],
    validation_loss: Callable[[], float],
    updates: int,
    learning_rate: float,
    weight_decay: float = 0.05,
    checks: int = CHECKS,
    advance: Callable[[], None] = lambda: None,
    optimisers: Sequence[Optimiser] = (),
) -> float:
    """On a cosine schedule, by AdamW unless `optimisers` are given.

    Keeps the weights that validate best, the first included.
    """

    def validate() -> float:
        network.eval()
        with torch.no_grad():
            loss = validation_loss()
        network.train()
        return loss

    weights = list(network.parameters())
    optimisers = optimisers or [AdamW(weights)]
    best_loss, best_weights = validate(), copy.deepcopy(network.state_dict())
    every = math.ceil(updates / checks)
    for remaining in reversed(range(updates)):
        network.zero_grad()
        torch.autograd.backward(batch_loss())
        nn.utils.clip_grad_norm_(weights, 1.0)
        rate = learning_rate * (1 - math.cos(math.pi * (remaining + 1) / updates)) / 2
        for optimiser in optimisers:
            optimiser.step(rate, weight_decay)
        if remaining % every == 0 and (loss := validate()) < best_loss:
            best_loss, best_weights = loss, copy.deepcopy(network.state_dict())
        advance()
    network.load_state_dict(best_weights)
    network.eval()
    return best_loss
