"""The general model: its simulated missions, its training, and the weights that ship."""

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose

from wavehold.forecast.commands import fit_general
from wavehold.forecast.general.gliders import glider_mission
from wavehold.forecast.general.missions import powered_missions
from wavehold.forecast.general.model import KIND, VERSION, forward, general_outlook, shipped_weights
from wavehold.forecast.general.network import Network
from wavehold.forecast.trail import Trail, trail_from
from wavehold.models.weights import read_weights


def test_numpy_gives_what_torch_gives():
    weights = shipped_weights()
    network = Network(weights["first.weight"].shape[1], len(weights["head.bias"])).double()
    network.load_state_dict({name: torch.tensor(each) for name, each in weights.items()})
    inputs = np.random.default_rng(0).normal(size=(5, network.first.in_features))
    assert_allclose(forward(weights, inputs), network(torch.tensor(inputs)).detach(), atol=1e-9)


def test_the_command_makes_a_model_of_the_shipped_shape(tmp_path):
    fit_general(tmp_path / "model", missions=20, updates=5)
    made = read_weights(tmp_path / "model", KIND, VERSION, lambda stored: stored.tensors)
    shapes = [
        {name: each.shape for name, each in model.items()} for model in (made, shipped_weights())
    ]
    assert shapes[0] == shapes[1]


@pytest.mark.parametrize(("kind", "lead"), [("powered", 20.0), ("gliders", 3600.0)])
def test_on_new_missions_it_beats_constant_velocity_and_its_radius_holds(kind, lead):
    random, ratios, inside = np.random.default_rng(0), [], []
    gliders = (glider_mission(random) for _ in range(30))
    for trail in gliders if kind == "gliders" else powered_missions(random, 40):
        rows = np.flatnonzero((trail.t > trail.t[0] + lead) & (trail.t < trail.t[-1] - lead))
        rows = random.choice(rows, 12)
        went, came = (
            np.interp(trail.t[rows] + each, trail.t, trail.position) - trail.position[rows]
            for each in (lead, -lead / 5)
        )
        offset, _, radius = general_outlook(trail, rows, np.array([lead]))
        ratios.append(np.linalg.norm(offset[:, 0] - went) / np.linalg.norm(-5 * came - went))
        inside.extend(np.abs(offset[:, 0] - went) <= radius[:, 0])
    assert np.median(ratios) < 0.85
    assert 0.92 < np.mean(inside) < 0.99


def test_a_circle_is_followed_round_either_way():
    t = np.arange(200.0)
    for side in (1, -1):
        path = 60 * np.exp(side * 0.03j * np.append(t, 229))
        trail = trail_from(t, path.real[:-1], path.imag[:-1])
        offset = general_outlook(trail, np.array([199]), np.array([30.0])).offset
        assert abs(offset - (path[-1] - path[-2])) < 5  # constant velocity misses by 24


def test_a_corrected_position_keeps_the_history_but_a_ride_on_a_boat_does_not():
    t = 30 * np.arange(200.0)
    corrected = trail_from(t, 0.3 * t, 900.0 * (t >= 3000))
    assert_allclose(corrected.position, 0.3 * corrected.t + 900j, atol=1e-9)
    assert not corrected.since.any()
    carried = trail_from(t, 0.3 * t.clip(max=3000), 6 * (t - 3000).clip(0))
    offset = general_outlook(carried, np.array([len(carried.t) - 1]), np.array([600.0])).offset
    assert carried.since[-1] > 3000 and abs(offset - 3600j) < 100


def test_a_glider_that_is_set_back_at_each_surfacing_is_not_taken_at_its_reckoned_speed():
    t = 30 * np.arange(2400.0)
    north = 30 * np.where(t % 7200 < 6000, 0.4, -0.8).cumsum()
    trail, rows = trail_from(t, north, 0 * t), np.arange(1200, 2000, 10)
    offset, _, radius = general_outlook(trail, rows, np.array([10800.0]))
    missed = np.abs(offset[:, 0] - (north[rows + 360] - north[rows]))
    # At the reckoned speed it would be 2160 m too far on average, and more when it is set back.
    assert missed.mean() < 1400
    assert (missed < radius[:, 0]).mean() > 0.9


@pytest.mark.parametrize("kind", ["powered", "glider"])
def test_a_forecast_depends_neither_on_the_horizon_nor_on_later_fixes(kind):
    random = np.random.default_rng(1)
    trail = glider_mission(random) if kind == "glider" else next(powered_missions(random, 1))
    lead = (trail.t[-1] - trail.t[0]) / 40
    rows = (len(trail.t) * np.array([0.03, 0.1, 0.2, 0.5, 0.9])).astype(int)
    further = general_outlook(trail, rows, np.array([lead, 100 * lead]))
    for place, row in enumerate(rows):
        so_far = Trail(
            *(x[: row + 1] for x in (trail.t, trail.position, trail.depth, trail.heading))
        )
        alone = general_outlook(so_far, np.array([row]), np.array([lead]))
        for one, other in zip(alone, further, strict=True):
            assert_allclose(one[0, 0], other[place, 0], rtol=1e-4, atol=1e-3)
