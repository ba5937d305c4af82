"""Training the foresight, the horizon policy and the Q-network, in torch."""

import copy
from collections.abc import Callable, Sequence
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor, nn

from wavehold.core.state import Array
from wavehold.cueing.history import BANDS, INPUTS, MIRROR, STATISTICS
from wavehold.cueing.horizons import FEATURES, Q_HORIZONS, Policy, QHorizons
from wavehold.cueing.prediction import LEAD_EDGES, LEADS, Foresight
from wavehold.util.train_loop import as_array, begin, descend, lstm_weights

UNITS, DENSE, DROPOUT, BATCH = (64, 32), 16, 0.3, 32
Q_UNITS, Q_BATCH, Q_UPDATES, DISCOUNT, LEAST_EXPLORATION = 32, 64, 150, 0.9, 0.1
FORESIGHT_UNITS, GATING_UNITS, FORESIGHT_BATCH = 128, 48, 256
Examples = tuple[Array, Array]  # sequences of features, and their labels
Layers = list[tuple[Array, Array]]


class ForesightNetwork(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        units = FORESIGHT_UNITS
        self.first, self.second, self.output, self.statistics, self.gains = (
            nn.Linear(*pair, bias=False)
            for pair in (
                *pairwise((INPUTS, units, units, 2 * LEADS)),
                *pairwise((STATISTICS, GATING_UNITS, 2 * units)),
            )
        )
        nn.init.zeros_(self.gains.weight)

    def forward(self, features: Tensor) -> Tensor:
        gains = (1 + self.gains(self.statistics(features[:, INPUTS:]).relu())).relu().chunk(2, 1)
        hidden = self.first(features[:, :INPUTS]).relu() * gains[0]
        guess: Tensor = self.output(self.second(hidden).relu() * gains[1])
        return guess


def train_foresight(
    features: Array,
    actual: Array,
    start: Foresight | None,
    updates: int,
    seed: int,
    advance: Callable[[], None],
) -> tuple[Foresight, float]:
    """Also gives the share of the last tenth's power that it misses; that tenth validates.

    A `start` is refined gently, and kept if nothing validates better.
    """
    device, centres = begin(seed), features.mean(axis=0, dtype=float).astype(np.float32)
    centres[:INPUTS] = centres[-1] = 0  # the last statistic is 1, and so carries the others' means
    sizes = np.sqrt(np.square(features - centres).mean(axis=0, dtype=float)).clip(0.03)
    sizes = sizes.astype(np.float32)
    inputs, wanted, weight, mirror, mirrored = (
        torch.tensor(each, dtype=torch.float32, device=device)
        for each in (
            (features - centres) / sizes,
            actual,
            np.tile(np.sqrt(np.diff(LEAD_EDGES)), 2),
            np.append(MIRROR, np.ones(STATISTICS)),
            np.repeat([1, -1], LEADS),
        )
    )
    network, cut = ForesightNetwork().to(device), round(0.9 * len(inputs))
    if start:
        statistics = start.statistics * sizes[INPUTS:, None]
        statistics[-1] += centres[INPUTS:] @ start.statistics
        first = np.vstack([start.first, start.context]) * sizes[:INPUTS, None]
        layers = first, start.second, start.output, statistics, start.gains
        for weights, layer in zip(network.parameters(), layers, strict=True):
            weights.data.copy_(torch.tensor(layer.T))

    def loss_of(guess: Tensor, truth: Tensor) -> Tensor:
        return ((guess - truth).square() * weight).mean()

    def batch_loss() -> Tensor:
        rows = torch.randint(cut, (FORESIGHT_BATCH,))
        given, truth = inputs[rows], wanted[rows]
        given[::2] *= mirror
        truth[::2] *= mirrored
        return loss_of(network(given), truth)

    def validation_loss() -> float:
        truth = wanted[cut:]
        return float(loss_of(network(inputs[cut:]), truth) / loss_of(0 * truth, truth))

    rate, checks = (2e-4, 100) if start else (5e-3, 10)
    missed = descend(network, batch_loss, validation_loss, updates, rate, 0.05, checks, advance)
    first, second, output, statistics, gains = (
        as_array(weights).T.copy() for weights in network.parameters()
    )
    first, statistics = first / sizes[:INPUTS, None], statistics / sizes[INPUTS:, None]
    statistics[-1] -= centres[INPUTS:] @ statistics
    bands, context = np.split(first, [2 * BANDS])
    return Foresight(bands, context, second, output, statistics, gains), missed


class PolicyNetwork(nn.Module):
    def __init__(self, features: Array) -> None:
        """Inputs are scaled by the median and the quartiles of these training `features`."""
        super().__init__()
        low, self._centre, high = np.percentile(features, [25, 50, 75], axis=0)
        self._spread = np.maximum(high - low, 1e-6)
        self.first = nn.LSTM(FEATURES, UNITS[0], batch_first=True)
        self.second = nn.LSTM(*UNITS, batch_first=True)
        self.dropout, self.norm = nn.Dropout(DROPOUT), nn.BatchNorm1d(UNITS[1])
        self.dense, self.output = nn.Linear(UNITS[1], DENSE), nn.Linear(DENSE, 1)

    def scaled(self, sequences: Array) -> Tensor:
        device = self.dense.weight.device
        return torch.tensor((sequences - self._centre) / self._spread).float().to(device)

    def forward(self, scaled: Tensor) -> Tensor:
        last = self.second(self.dropout(self.first(scaled)[0]))[0][:, -1]
        share: Tensor = self.output(self.dense(self.dropout(self.norm(last))).relu())
        return share[:, 0]

    def policy(self) -> Policy:
        gates, bias = lstm_weights(self.first)
        gates[:, :FEATURES] /= self._spread
        norm, dense = self.norm, as_array(self.dense.weight)
        assert norm.running_var is not None and norm.running_mean is not None
        gain = as_array(norm.weight / (norm.running_var + norm.eps).sqrt())
        shift = as_array(norm.bias) - gain * as_array(norm.running_mean)
        return Policy(
            gates,
            bias - gates[:, :FEATURES] @ self._centre,
            *lstm_weights(self.second),
            dense * gain,
            as_array(self.dense.bias) + dense @ shift,
            as_array(self.output.weight),
            as_array(self.output.bias),
        )


def train_policy(
    training: Examples, validation: Examples, updates: int, seed: int, advance: Callable[[], None]
) -> PolicyNetwork:
    device = begin(seed)
    network = PolicyNetwork(training[0][:, -1]).to(device)
    (inputs, labels), (held_out, answers) = (
        (network.scaled(sequences), torch.tensor(shares).float().to(device))
        for sequences, shares in (training, validation)
    )

    def batch_loss() -> Tensor:
        rows = torch.randint(len(inputs), (BATCH,))
        return nn.functional.mse_loss(network(inputs[rows]), labels[rows])

    def validation_loss() -> float:
        return float(nn.functional.mse_loss(network(held_out), answers))

    descend(network, batch_loss, validation_loss, updates, 3e-3, checks=25, advance=advance)
    return network


def _layers(network: nn.Sequential) -> Layers:
    linear = [layer for layer in network if isinstance(layer, nn.Linear)]
    return [(as_array(layer.weight), as_array(layer.bias)) for layer in linear]


def reward(metrics: Array) -> float:
    """Of the window that followed a choice: correlations up, and errors down."""
    return float(metrics @ [-1.0, -1.0, 0.5, 0.5])


def train_selector(
    episodes: Sequence[Callable[[QHorizons], object]], inputs: int, seed: int
) -> Layers:
    """Deep Q-learning with replay and a target network. An episode drives with the selector."""
    begin(seed)
    network = nn.Sequential(
        nn.Linear(inputs, Q_UNITS),
        nn.ReLU(),
        nn.Linear(Q_UNITS, Q_UNITS),
        nn.ReLU(),
        nn.Linear(Q_UNITS, len(Q_HORIZONS)),
    )
    optimiser, random = torch.optim.Adam(network.parameters(), 1e-3), np.random.default_rng(seed)
    replay: list[tuple[Array, int, float, Array]] = []
    for number, episode in enumerate(episodes):
        exploration = max(1 - 1.5 * number / len(episodes), LEAST_EXPLORATION)
        selector = QHorizons(_layers(network), random, exploration)
        episode(selector)
        replay += [
            (state, action, reward(metrics), after)
            for (state, action, _), (after, _, metrics) in pairwise(selector.decisions)
        ]
        states, actions, rewards, afters = (
            torch.tensor(np.array(column)).float() for column in zip(*replay, strict=True)
        )
        target = copy.deepcopy(network).requires_grad_(False)
        for _ in range(Q_UPDATES):
            rows = torch.randint(len(replay), (Q_BATCH,))
            goal = rewards[rows] + DISCOUNT * target(afters[rows]).amax(dim=1)
            values = network(states[rows])[torch.arange(Q_BATCH), actions[rows].long()]
            optimiser.zero_grad()
            torch.autograd.backward(nn.functional.smooth_l1_loss(values, goal))
            optimiser.step()
    return _layers(network)
