"""The washout's filters and the MPC's weights, searched for against one objective."""

from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Executor
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from optuna.distributions import FloatDistribution
from scipy.optimize import Bounds, minimize

from wavehold.core.settings import changed
from wavehold.core.state import Array
from wavehold.cueing.condensed import CHANNELS
from wavehold.cueing.factory import Setup
from wavehold.cueing.run import Run, play_trace
from wavehold.cueing.settings import Washout
from wavehold.cueing.traces import Trace, manoeuvres
from wavehold.cueing.vestibular import tracking_metrics
from wavehold.cueing.washout import ClassicalWashout
from wavehold.cueing.workspace import Workspace
from wavehold.util.metrics import rmse
from wavehold.util.search import Values, best, nearest_within, search

TUNING_SEEDS, GENTLE = range(2000, 2004), 0.4
# Of the rate's error in the objective, beside 1 for the force's.
RATE_SHARE = 0.05
WASHOUT_TRIALS, MPC_TRIALS = 80, 36
SIMPLEX_STEPS = 3  # simplex steps for each trial of the washout
Advance = Callable[[], None]


def _log(low: float, high: float) -> FloatDistribution:
    return FloatDistribution(low, high, log=True)


WASHOUT_SPACE = {
    "gain": FloatDistribution(0, 1.5),
    "frequency": _log(0.2, 15),
    "damping": _log(0.2, 3),
    "return_frequency": _log(0.001, 5),
    "tilt_gain": FloatDistribution(0, 1.5),
    "tilt_frequency": _log(0.2, 30),
    "rotation_gain": FloatDistribution(0, 1),
    "rotation_frequency": _log(0.01, 10),
}
# A second starting point: the sampler tends to a local minimum that hardly uses translation.
TEXTBOOK = dict(zip(WASHOUT_SPACE, (0.3, 0.9, 1.2, 0.01, 0.5, 8.0, 0.9, 0.3), strict=True))
MPC_SPACE = {
    "rate": _log(2, 40),
    "position": _log(0.03, 3),
    "velocity": _log(0.05, 5),
    "tilt": _log(3, 40),
    "yaw": _log(0.05, 10),
    "persistence": _log(0.7, 10),
    "caution": _log(0.3, 20),
}


def tuning_traces() -> list[Trace]:
    """Every other seed is scaled down, since most driving is gentler than these manoeuvres."""
    gentle = manoeuvres(TUNING_SEEDS[1::2])
    return manoeuvres(TUNING_SEEDS[::2]) + [
        replace(trace, motion=GENTLE * trace.motion) for trace in gentle
    ]


def cost(runs: Sequence[Run], rate_share: float = RATE_SHARE) -> float:
    """The mean error, as a share of what a platform standing still would leave."""
    shares = []
    for run in runs:
        still = np.linalg.norm(rmse(run.wanted).reshape(2, 3), axis=1)
        errors = tracking_metrics(run.wanted, run.sensed)[:2]
        # Against a trace with no rates, any tilt would otherwise outweigh all of the force.
        least = 1e-3, run.workspace.tilt_rate
        shares.append(errors / np.maximum(still, least) @ [1, rate_share])
    return float(np.mean(shares))


def _with(washout: Washout, channel: tuple[int, int, float], values: Values) -> Washout:
    rows: dict[str, Any] = {name: list(row) for name, row in washout.model_dump().items()}
    for name, value in values.items():
        rows[name][_place(name, channel)] = value
    return changed(washout, **rows)


def _place(name: str, channel: tuple[int, int, float]) -> int:
    return channel[1] - 3 if name.startswith("rotation") else channel[0]


def _refined(
    objective: Callable[[Values], float],
    space: Mapping[str, FloatDistribution],
    found: Values,
    evaluations: int,
) -> Values:
    """Nelder-Mead from `found`, over the space mapped to a unit cube."""
    logarithmic = np.array([span.log for span in space.values()])

    def warped(values: Sequence[float]) -> Array:
        return np.log(values, out=np.array(values, dtype=float), where=logarithmic)

    low, high = (warped([getattr(span, end) for span in space.values()]) for end in ("low", "high"))

    def values_at(shares: Array) -> Values:
        point = low + shares * (high - low)
        values = np.where(logarithmic, np.exp(point), point)
        return {name: float(f"{value:.3g}") for name, value in zip(space, values, strict=True)}

    start = ((warped([found[name] for name in space]) - low) / (high - low)).clip(0, 1).tolist()
    simplex = np.vstack([start, start + np.diag([-0.15 if at > 0.5 else 0.15 for at in start])])
    options: Any = {"initial_simplex": simplex, "maxfev": evaluations, "adaptive": True}
    result = minimize(  # type: ignore[call-overload]
        lambda shares: objective(values_at(shares)),
        start,
        method="Nelder-Mead",
        bounds=Bounds(0.0, 1.0),
        options=options,
    )
    return values_at(result.x)


def tune_washout(
    workspace: Workspace,
    washout: Washout,
    motions: Sequence[Array],
    trials: int,
    advance: Advance = lambda: None,
    rate_share: float = RATE_SHARE,
) -> Washout:
    """One channel at a time, with that many trials each, since they barely interact."""

    def objective(start: Washout, channel: tuple[int, int, float], values: Values) -> float:
        filters = ClassicalWashout(workspace, _with(start, channel, values))
        runs = [Run.along(workspace, each, filters.poses_along(each)) for each in motions]
        return cost(runs, rate_share)

    for channel in CHANNELS:
        space = {
            name: span
            for name, span in WASHOUT_SPACE.items()
            if channel[2] or not name.startswith("tilt")
        }
        first = {name: getattr(washout, name)[_place(name, channel)] for name in space}
        scored = partial(objective, washout, channel)
        found = best(search(scored, space, trials, first=[first], advance=advance)).values
        refined = partial(_refined, scored, space, evaluations=SIMPLEX_STEPS * trials)
        # A simplex collapses early in so many dimensions, so the better one starts afresh.
        found = refined(min(refined(found), refined(TEXTBOOK), key=scored))
        washout = _with(washout, channel, found)
    return washout


def _mpc_cost(setup: Setup, traces: Sequence[Trace], values: Values) -> float:
    tried = Setup(setup.workspace, changed(setup.settings, mpc=values))
    return cost([play_trace(tried.controller("fixed"), trace) for trace in traces])


def tune(setup: Setup, traces: Sequence[Trace], pool: Executor, advance: Advance) -> dict[str, Any]:
    """What a settings file needs, to hold both methods as tuned for this platform."""
    # `poses_along` does not screen its input, so take the motion after scaling and spike removal.
    felt = [play_trace(setup.controller("washout"), trace).vehicle for trace in traces]
    washout = tune_washout(setup.workspace, setup.settings.washout, felt, WASHOUT_TRIALS, advance)
    first = nearest_within(MPC_SPACE, setup.settings.mpc)
    objective = partial(_mpc_cost, setup, traces)
    found = search(objective, MPC_SPACE, MPC_TRIALS, first=[first], pool=pool, advance=advance)
    return {
        "mpc": {name: float(f"{value:.3g}") for name, value in best(found).values.items()},
        "washout": washout.model_dump(mode="json"),
    }
