"""Update rules for the training loop. Those of torch.optim take a second to load its compiler."""

from collections.abc import Iterable, Sequence
from typing import Protocol

import torch
from torch import Tensor
from torch.optim.adamw import adamw

EPSILON = 1e-8


class Optimiser(Protocol):
    def step(self, learning_rate: float, weight_decay: float) -> None:
        """Move the weights by the gradients that they hold."""


class AdamW:
    def __init__(self, weights: Iterable[Tensor]) -> None:
        self._state = [
            (each, torch.zeros_like(each), torch.zeros_like(each), each.new_zeros(()).float())
            for each in weights
        ]

    @torch.no_grad()
    def step(self, learning_rate: float, weight_decay: float) -> None:
        used = [(*state, state[0].grad) for state in self._state if state[0].grad is not None]
        weights, means, squares, counts, gradients = map(list, zip(*used, strict=True))
        adamw(
            weights,
            gradients,
            means,
            squares,
            [],
            counts,
            fused=True,
            amsgrad=False,
            beta1=0.9,
            beta2=0.999,
            lr=learning_rate,
            weight_decay=weight_decay,
            eps=EPSILON,
            maximize=False,
        )


class Soap:
    """Adam on one layer, along the principal directions of its gradient's rows and columns.

    That is the method known as SOAP. The layer's `weights` stand side by side as one matrix, whose
    rows fall into `blocks` with directions of their own. `pace` scales its steps.
    """

    MEAN_DECAY, SQUARE_DECAY = 0.9, 0.99
    WARM_UP, REFRESH = 20, 10  # steps

    def __init__(self, weights: Sequence[Tensor], blocks: int = 1, pace: float = 1.0) -> None:
        self._weights, self._pace, self._steps = weights, pace, 0
        self._widths = [each[0].numel() for each in weights]
        rows, columns = len(weights[0]) // blocks, sum(self._widths)
        self._mean, self._square = weights[0].new_zeros((2, blocks, rows, columns))
        self._moments = [self._mean.new_zeros((blocks, size, size)) for size in (rows, columns)]
        self._bases: list[Tensor] = []

    @torch.no_grad()
    def step(self, learning_rate: float, weight_decay: float) -> None:
        gradients = [each.grad for each in self._weights if each.grad is not None]
        gradient = torch.column_stack(gradients).view_as(self._mean)
        if not gradient.sum().isfinite():  # it would have no principal directions
            return
        self._steps += 1
        for moment, side in zip(self._moments, (gradient, gradient.mT), strict=True):
            moment.baddbmm_(side, side.mT, beta=self.SQUARE_DECAY)
        if self._steps <= 3 or self._steps % self.REFRESH == 0:
            self._bases = list(map(_principal_directions, self._moments))
        left, right = self._bases
        self._mean.lerp_(gradient, 1 - self.MEAN_DECAY)
        self._square.lerp_((left.mT @ gradient @ right).square_(), 1 - self.SQUARE_DECAY)
        size = (self._square / (1 - self.SQUARE_DECAY**self._steps)).sqrt_().add_(EPSILON)
        change = left @ (left.mT @ self._mean @ right).div_(size) @ right.mT

        rate = learning_rate * min(self._steps / self.WARM_UP, 1)
        length = self._pace * rate / (1 - self.MEAN_DECAY**self._steps)
        parts = change.flatten(0, 1).split(self._widths, dim=1)
        for each, part in zip(self._weights, parts, strict=True):
            each.mul_(1 - rate * weight_decay).sub_(part.view_as(each), alpha=length)


def _principal_directions(moments: Tensor) -> Tensor:
    """On the CPU and in double precision, since the solver can fail on a singular matrix else."""
    directions: Tensor = torch.linalg.eigh(moments.cpu().double())[1]
    return directions.to(moments)
