"""The simulator as a Gymnasium environment, with the estimator and supervisor of a real hold."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from wavehold.control.external import External
from wavehold.control.policy import FRAME, LIMIT, PERIOD, Observer, scaled_error
from wavehold.control.settings import ControlSettings, load_control
from wavehold.core.errors import WaveholdError, require_extra
from wavehold.core.state import Array, Reference, State, vector
from wavehold.sim.envelope import random_conditions
from wavehold.sim.loop import Simulation
from wavehold.sim.plant import state_of
from wavehold.sim.scenario import Scenario
from wavehold.sim.sea import DEFAULT_SEA, Sea, load_sea
from wavehold.vehicle.parameters import DEFAULT_VEHICLE, Vehicle, load_vehicle

require_extra("gymnasium", "gym", "the environment")
import gymnasium  # noqa: E402

ID = "wavehold/Hold-v0"
EFFORT_WEIGHT = 1.0
# Episodes without a seed of their own stay clear of any that a user would score on.
DRAWN_SEEDS = (10**6, 2**62)
MAX_HISTORY = 1000


class _Agent:
    """Stands in the controller's place, and answers with the action that the environment got."""

    def __init__(self, period: float) -> None:
        self.period, self.action = period, np.zeros(6)

    def step(self, state: State, reference: Reference) -> Array:
        return self.action


def _vehicle(given: Vehicle | Path | str) -> Vehicle:
    return given if isinstance(given, Vehicle) else load_vehicle(given)


class HoldEnv(gymnasium.Env[Array, Array]):
    """An episode starts once the hold is engaged, and terminates if the supervisor ends it."""

    def __init__(
        self,
        sea: Sea | Path | str = DEFAULT_SEA,
        vehicle: Vehicle | Path | str = DEFAULT_VEHICLE,
        true_vehicle: Vehicle | Path | str | None = None,
        settings: ControlSettings | Path | str | None = None,
        duration: float = 30.0,
        period: float = PERIOD,
        history: int = 1,
        sensing: str = "estimator",
        envelope: bool = False,
        monitors: bool = True,
        render_mode: None = None,
    ) -> None:
        """With `envelope`, each episode draws its own sea and true vehicle from the envelope."""
        given = {name: each for name, each in locals().items() if name != "self"}
        self.spec = replace(gymnasium.spec(ID), kwargs=given)
        if not 1 <= history <= MAX_HISTORY:
            raise WaveholdError(f"history must be 1 to {MAX_HISTORY} frames, got {history}")
        if envelope and (true_vehicle or (sea, vehicle) != (DEFAULT_SEA, DEFAULT_VEHICLE)):
            raise WaveholdError("the envelope has its own seas and vehicles")
        self._scenario = Scenario(
            sea if isinstance(sea, Sea) else load_sea(sea),
            _vehicle(vehicle),
            0,
            duration,
            sensing=sensing,
            true_vehicle=_vehicle(true_vehicle) if true_vehicle else None,
        )
        self._settings = (
            settings if isinstance(settings, ControlSettings) else load_control(settings)
        )
        self._agent, self._history, self._envelope = _Agent(period), history, envelope
        self._monitors, self._observer = monitors, Observer(history)
        self._controller = External(self._agent, self._scenario.actual.imu.rate, "HoldEnv")
        self.simulation: Simulation | None = None
        """The present episode's. Its `run()` gives the record and the score."""
        self.action_space = gymnasium.spaces.Box(-1.0, 1.0, (6,), np.float32)
        self.observation_space = gymnasium.spaces.Box(-LIMIT, LIMIT, (history * FRAME,), np.float32)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Array, dict[str, Any]]:
        """A seed gives the waves and noise of `wavehold sim --seed`."""
        super().reset(seed=seed)
        self.close()
        seed = int(self.np_random.integers(*DRAWN_SEEDS)) if seed is None else seed
        scenario, hold = replace(self._scenario, seed=seed), None
        if self._envelope:
            conditions = random_conditions(seed)
            scenario = replace(
                conditions.scenario(seed, scenario.duration), sensing=scenario.sensing
            )
            hold = conditions.hold_point(scenario)
        self._agent.action, self._observer = np.zeros(6), Observer(self._history)
        self.simulation = sim = Simulation(
            scenario,
            self._controller,
            self._settings,
            (lambda _: hold) if hold else None,
            None if self._monitors else [],
        )
        sim.sense()
        while not sim.pipeline.supervisor.engaged:
            if sim.finished:
                raise WaveholdError(f"the episode never began: {sim.pipeline.supervisor.reason}")
            self._advance(sim)
        return self._observe(sim), {"seed": seed, "t": sim.t}

    def _advance(self, sim: Simulation) -> None:
        """To the next state that the controller is asked to answer."""
        while True:
            sim.act()
            if sim.finished:
                return
            sim.sense()
            if not sim.state or self._controller.due(sim.state.t):
                return

    def _observe(self, sim: Simulation) -> Array:
        self._seen: State = sim.state or self._seen
        return self._observer.observe(self._seen, sim.reference)

    def step(self, action: Array) -> tuple[Array, float, bool, bool, dict[str, Any]]:
        if (sim := self.simulation) is None:
            raise gymnasium.error.ResetNeeded("call reset before step")
        action = vector("action", np.ravel(action), 6)
        if not np.isfinite(action).all():
            raise WaveholdError(f"the action is not finite: {action}")
        self._agent.action = action = action.clip(-1.0, 1.0)
        self._observer.acted(action)
        self._advance(sim)
        error, status = scaled_error(state_of(sim.plant.truth), sim.reference), sim.pipeline.status
        # It is never negative, so that no policy gains by ending an episode.
        reward = 1 / (1 + float(error @ error + EFFORT_WEIGHT * action @ action))
        terminated, truncated = status.mode != "engaged", sim.finished
        info = {"t": sim.t, "true_error": error, "reason": status.reason if terminated else ""}
        return self._observe(sim), reward, terminated, truncated, info

    def close(self) -> None:
        if self.simulation:
            self.simulation.close()


gymnasium.register(ID, f"{__name__}:HoldEnv")
