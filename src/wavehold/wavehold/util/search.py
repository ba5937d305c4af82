"""Search for the settings that minimise a cost, with Optuna.

Trials are asked for and told in batches of a fixed size, so the result depends on neither the
number of workers nor a restart: a resumed search proposes the same trials and reads their costs.
"""

import json
import math
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import optuna
from optuna.distributions import BaseDistribution
from optuna.samplers import BaseSampler, RandomSampler, TPESampler

from wavehold.core.errors import WaveholdError
from wavehold.util.files import write_json

BATCH = 4
Values = dict[str, Any]


@dataclass(frozen=True)
class Trial:
    values: Values
    cost: float  # infinite where the objective gave no finite number


def bayesian(seed: int = 0) -> BaseSampler:
    return TPESampler(seed=seed, multivariate=True, constant_liar=True, n_startup_trials=2 * BATCH)


def at_random(seed: int = 0) -> BaseSampler:
    return RandomSampler(seed=seed)


def best(trials: Sequence[Trial]) -> Trial:
    return min(trials, key=lambda trial: trial.cost)


def nearest_within(space: Mapping[str, Any], settings: object) -> Values:
    """The present settings as a first trial. Each distribution has a `low` and a `high`."""
    return {
        name: min(max(getattr(settings, name), span.low), span.high) for name, span in space.items()
    }


def _stored_cost(path: Path | None, values: Values) -> float | None:
    if path is None or not path.is_file():
        return None
    try:
        stored = json.loads(path.read_text())
        same = stored["values"] == values
        cost = math.inf if stored["cost"] is None else float(stored["cost"])
    except (ValueError, LookupError, TypeError):
        raise WaveholdError(f"{path}: not a trial of a search") from None
    if not same:
        raise WaveholdError(f"{path} is from another search; choose another folder")
    return cost


def search(
    objective: Callable[[Values], float],
    space: Mapping[str, BaseDistribution],
    trials: int,
    *,
    sampler: BaseSampler | None = None,
    first: Sequence[Values] = (),
    batch: int = BATCH,
    pool: Executor | None = None,
    journal: Path | None = None,
    advance: Callable[[], None] = lambda: None,
) -> list[Trial]:
    """Every trial, in order. `first` are tried before the sampler's own.

    With a `pool` the objective must pickle. The `journal` folder keeps each finished trial.
    """
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    study = optuna.create_study(sampler=sampler or bayesian())
    for values in first:
        study.enqueue_trial(values)
    done: list[Trial] = []
    while len(done) < trials:
        asked = [study.ask(dict(space)) for _ in range(min(batch, trials - len(done)))]
        paths = [journal / f"trial-{each.number:04}.json" if journal else None for each in asked]
        known = [_stored_cost(path, each.params) for path, each in zip(paths, asked, strict=True)]
        unknown = [each.params for each, cost in zip(asked, known, strict=True) if cost is None]
        costs = (pool.map if pool else map)(objective, unknown)
        for each, path, cost in zip(asked, paths, known, strict=True):
            if cost is None:
                cost = float(next(costs))
                if path:
                    stored = cost if math.isfinite(cost) else None  # JSON has no infinity
                    write_json(path, {"values": each.params, "cost": stored})
            done.append(Trial(each.params, cost if math.isfinite(cost) else math.inf))
            study.tell(each, done[-1].cost)
            advance()
    return done
