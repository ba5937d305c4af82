import warnings

import numpy as np
import pytest
from numpy.testing import assert_allclose

from wavehold import Scenario, WaveholdError, load_sea, load_vehicle, simulate
from wavehold.control.policy import Policy

gymnasium = pytest.importorskip("gymnasium")
NAME = "wavehold.sim.gym:wavehold/Hold-v0"


def episode(env, act, seed=3):
    observation, rewards = env.reset(seed=seed)[0], []
    while True:
        observation, reward, terminated, truncated, info = env.step(act(observation))
        rewards.append(reward)
        if terminated or truncated:
            return rewards, terminated, info


def damping(observation):
    return observation[6:12] * [0.2, 0.2, 0.2, 0.005, 0.005, 0.02]


@pytest.mark.parametrize("options", [{}, {"envelope": True, "history": 3}])
def test_gymnasiums_checker_has_nothing_to_say(options):
    from gymnasium.utils.env_checker import check_env

    from wavehold.sim.gym import HoldEnv

    with warnings.catch_warnings(action="error"):
        check_env(gymnasium.make(NAME, **options).unwrapped)
        check_env(HoldEnv(**options))


@pytest.mark.parametrize("period", [0.04, 0.025])
def test_a_policy_moves_the_vehicle_as_it_did_in_training(period):
    def act(observation):
        return damping(observation) + 0.3 * observation[30:36] + 0.02 * observation[:6]

    env = gymnasium.make(NAME, duration=4, history=2, period=period)
    episode(env, act)
    trained = env.unwrapped.simulation.run()

    class Late(Policy):
        """An episode's first action comes one step after engaging."""

        def step(self, state, reference):
            begun, self.begun = hasattr(self, "begun"), True
            return super().step(state, reference) if begun else np.zeros(6)

    run = simulate(Scenario(load_sea(), load_vehicle(), 3, 4), Late(act, period, history=2))
    assert np.abs(trained.command).max() > 0.05
    assert len(run.t) - len(trained.t) in (0, 1)
    assert_allclose(run.truth[: len(trained.t)], trained.truth, atol=1e-9)


def test_holding_earns_more_and_running_away_ends_the_episode():
    env = gymnasium.make(NAME, sea="coastal", duration=8)
    (held, ended, _), (free, _, _) = (episode(env, act) for act in (damping, lambda _: np.zeros(6)))
    assert not ended
    assert sum(held) > 1.2 * sum(free) > 0
    rewards, ended, info = episode(env, lambda _: np.eye(6)[3])
    assert ended
    assert len(rewards) < 50
    assert info["reason"] == env.unwrapped.simulation.pipeline.supervisor.reason
    unwatched = gymnasium.make(NAME, sea="coastal", duration=2, monitors=False)
    assert not episode(unwatched, lambda _: 0.3 * np.eye(6)[3])[1]


def test_a_wrong_action_is_refused():
    env = gymnasium.make(NAME).unwrapped
    env.reset(seed=0)
    for action in (np.zeros(8), np.full(6, np.nan)):
        with pytest.raises(WaveholdError, match="action"):
            env.step(action)
