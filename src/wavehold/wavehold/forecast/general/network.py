"""The general network in torch, and its training. `model.forward` is the same in numpy."""

from collections.abc import Callable

import torch
from torch import Tensor, nn

from wavehold.core.state import Array
from wavehold.forecast.general.examples import Examples
from wavehold.forecast.general.model import LEAST_RADIUS, MIXING
from wavehold.util.train_loop import as_array, begin, descend

UNITS, BLOCKS, BATCH = 192, 3, 512
LEARNING_RATE, WEIGHT_DECAY, CHECKS = 3e-3, 0.1, 5
DEPTH_WEIGHT, RADIUS_WEIGHT = 0.15, 1.0
COVERAGE = 0.96  # a point over 95%, since real missions hold surprises that these do not
ROBUST = 3.0  # errors past this many of a baseline's count as their size, not its square


class Network(nn.Module):
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.first, self.head = nn.Linear(inputs, UNITS), nn.Linear(UNITS, outputs)
        self.blocks = nn.ModuleList(nn.Linear(UNITS, UNITS) for _ in range(BLOCKS))
        # Untrained, it forecasts constant velocity.
        nn.init.zeros_(self.head.weight)
        nn.init.zeros_(self.head.bias)

    def forward(self, inputs: Tensor) -> Tensor:
        state = nn.functional.silu(self.first(inputs))
        for block in self.blocks:
            state = state + nn.functional.silu(block(state))
        output: Tensor = self.head(state)
        return output


def _loss(network: Network, batch: list[Tensor]) -> Tensor:
    inputs, level, vertical, velocity, sink, weight, sink_weight = (each.float() for each in batch)
    sizes = [level.shape[1], vertical.shape[1], 1]
    with torch.autocast(inputs.device.type, torch.bfloat16):  # twice as fast, and as good
        output = network(inputs)
    mix, depth_mix, log_radius = output.float().split(sizes, dim=1)
    missed = (MIXING * (mix[..., None] * level).sum(1) - velocity).square().sum(1)
    depth_missed = (MIXING * (depth_mix * vertical).sum(1) - sink).square()
    level_loss, depth_loss = (
        2 * ROBUST * (each + ROBUST**2).sqrt().mean() - 2 * ROBUST**2
        for each in (missed * weight, depth_missed * sink_weight)
    )
    # The pinball loss, whose least lies at the quantile.
    over = (missed.detach().sqrt() + LEAST_RADIUS).log() - log_radius[:, 0]
    radius_loss = torch.maximum(COVERAGE * over, (COVERAGE - 1) * over).mean()
    total: Tensor = level_loss + DEPTH_WEIGHT * depth_loss + RADIUS_WEIGHT * radius_loss
    return total


def train_general(
    training: Examples, validation: Examples, updates: int, seed: int, advance: Callable[[], None]
) -> tuple[dict[str, Array], float]:
    """The weights, and their loss in validation."""
    device = begin(seed)
    given, held = (
        [torch.from_numpy(x).to(device) for x in each] for each in (training, validation)
    )
    outputs = training.level.shape[1] + training.vertical.shape[1] + 1
    network = Network(training.inputs.shape[1], outputs).to(device)

    def batch_loss() -> Tensor:
        rows = torch.randint(len(given[0]), (BATCH,), device=device)
        return _loss(network, [each.index_select(0, rows) for each in given])

    loss = descend(
        network,
        batch_loss,
        lambda: float(_loss(network, held)),
        updates,
        LEARNING_RATE,
        WEIGHT_DECAY,
        CHECKS,
        advance,
    )
    return {name: as_array(each) for name, each in network.state_dict().items()}, loss
