"""The search for a network's settings, scored on validation data."""

import hashlib
from collections.abc import Callable
from concurrent.futures import Executor
from functools import partial
from pathlib import Path

import numpy as np
from optuna.distributions import FloatDistribution, IntDistribution
from optuna.samplers import BaseSampler

from wavehold.core.errors import WaveholdError
from wavehold.core.settings import changed
from wavehold.forecast.cases import Future
from wavehold.forecast.model import TURN
from wavehold.forecast.settings import ForecastSettings
from wavehold.forecast.training import FLOOR, Dataset, errors_of, rms_over_cases, train_member
from wavehold.forecast.whales import AdaptiveWhaleSampler, WhaleSampler
from wavehold.util.files import write_json
from wavehold.util.search import BATCH, Trial, Values, at_random, bayesian, nearest_within, search

# A trial trains a network on each half of the cases, for half the updates, and scores the other.
FOLDS = 2
SPACE = {
    "units": IntDistribution(8, 64, log=True),
    "learning_rate": FloatDistribution(1e-3, 5e-2, log=True),
    "weight_decay": FloatDistribution(1e-2, 2.0, log=True),
    "dropout": FloatDistribution(0.0, 0.5),
    "noise": FloatDistribution(0.0, 0.5),
    "mirrored": FloatDistribution(0.0, 0.5),
}
SAMPLERS: dict[str, Callable[[int, int], BaseSampler]] = {
    "awoa": lambda trials, seed: AdaptiveWhaleSampler(trials, BATCH, seed),
    "woa": lambda trials, seed: WhaleSampler(trials, BATCH, seed),
    "bayesian": lambda _, seed: bayesian(seed),
    "random": lambda _, seed: at_random(seed),
}


def cost_of(dataset: Dataset, settings: ForecastSettings, values: Values) -> float:
    """Horizontal RMSE as a share of the decaying turn's, averaged over the leads."""
    tried = changed(settings, **values, members=FOLDS, updates=-(-settings.updates // FOLDS))
    forecasts = [train_member(dataset, tried, number)[1] for number in range(FOLDS)]
    ours = rms_over_cases(errors_of(Future.joined(forecasts), dataset.future))[0]
    baseline = rms_over_cases(errors_of(dataset.baselines[TURN], dataset.future))[0]
    return float((ours / baseline.clip(FLOOR)).mean())


def _check_journal(journal: Path, dataset: Dataset, settings: ForecastSettings) -> None:
    """A trial's cost holds only for the cases and the settings that it was found with."""
    cases = np.nan_to_num(dataset.future.offset).round(3).tobytes()
    digest = hashlib.sha256(cases + settings.model_dump_json().encode()).hexdigest()
    mark = journal / f"for-{digest[:16]}.json"
    if not mark.exists():
        if any(journal.glob("for-*.json")):
            raise WaveholdError(
                f"{journal} is from other tracks or settings; choose another folder"
            )
        write_json(mark, {"tracks": dataset.names, "settings": settings.model_dump()})


def tune(
    dataset: Dataset,
    settings: ForecastSettings,
    sampler: str,
    trials: int,
    pool: Executor | None = None,
    journal: Path | None = None,
    advance: Callable[[], None] = lambda: None,
) -> list[Trial]:
    """Every search begins with the settings as they stand, so it cannot end on worse ones."""
    if sampler not in SAMPLERS:
        raise WaveholdError(f"'{sampler}' is not a search; choose from {', '.join(SAMPLERS)}")
    if journal:
        _check_journal(journal, dataset, settings)
    first = nearest_within(SPACE, settings)
    return search(
        partial(cost_of, dataset, settings),
        SPACE,
        trials,
        sampler=SAMPLERS[sampler](trials, settings.seed),
        first=[first],
        pool=pool,
        journal=journal,
        advance=advance,
    )
