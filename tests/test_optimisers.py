"""The update rules of the training loop, and the moments that least squares starts from."""

import copy

import numpy as np
import pytest
import torch
from torch import nn

from wavehold.learning.linear import moments
from wavehold.util.optimisers import AdamW, Soap
from wavehold.util.train_loop import begin, descend


def skewed_regression():
    """A layer, and its loss on inputs that are nearly alike."""
    begin(0)
    layer, inputs = nn.Linear(8, 4), torch.randn(200, 1) + 0.05 * torch.randn(200, 8)
    targets = inputs @ torch.randn(8, 4)
    return layer, lambda each: (each(inputs) - targets).square().mean()


def test_adamw_takes_the_steps_of_torchs_own():
    layer, loss = skewed_regression()
    twin = copy.deepcopy(layer)
    ours = AdamW(layer.parameters())
    theirs = torch.optim.AdamW(twin.parameters(), 0.01, weight_decay=0.2)
    for _ in range(10):
        for each in (layer, twin):
            each.zero_grad()
            loss(each).backward()
        ours.step(0.01, 0.2)
        theirs.step()
    torch.testing.assert_close(layer.state_dict(), twin.state_dict())


def test_soap_gets_far_closer_than_adamw_where_the_inputs_are_alike():
    def left(rule):
        layer, loss = skewed_regression()
        rules = [rule([layer.weight, layer.bias])]
        return descend(
            layer, lambda: loss(layer), lambda: float(loss(layer)), 150, 0.1, 0, optimisers=rules
        )

    assert left(Soap) < left(AdamW) / 10


def test_soap_skips_a_gradient_that_is_not_finite():
    layer, _ = skewed_regression()
    before, layer.weight.grad = layer.weight.clone(), torch.full((4, 8), torch.nan)
    Soap([layer.weight]).step(0.1, 0.1)
    assert torch.equal(layer.weight, before)


@pytest.mark.parametrize("window", [0, 1, 5])
def test_moments_are_the_mean_products_of_every_window_within_a_stretch(window):
    parts = [np.random.default_rng(size).normal(1, 2, (size, 3)) for size in (50, 7, 6, 3, 20)]
    rows = np.array(
        [
            np.append(part[first : first + window + 1], 1)
            for part in parts
            for first in range(len(part) - window)
        ]
    )
    np.testing.assert_allclose(moments(parts, window), rows.T @ rows / len(rows), atol=1e-12)
