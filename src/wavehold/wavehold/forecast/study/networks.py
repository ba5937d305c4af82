"""The lost-vehicle paper's Tables 1 and 2, each track left out in turn, and the four searches."""

from collections.abc import Callable, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
from optuna.distributions import FloatDistribution
from rich.progress import Progress

from wavehold.core.settings import changed
from wavehold.core.state import Array
from wavehold.forecast.settings import ForecastSettings, load_forecast
from wavehold.forecast.study.fleet import Fleet, Group, fleet_from
from wavehold.forecast.study.report import report_networks
from wavehold.forecast.study.scoring import Columns, errors_on, pooled, scores
from wavehold.forecast.track import Track
from wavehold.forecast.training import prepare, train
from wavehold.forecast.tuning import SAMPLERS, SPACE, tune
from wavehold.report.running import advancing, running
from wavehold.util.search import Values, best, search

SEED, FUNCTION_SEEDS, FUNCTION_TRIALS_EACH = 100, range(100, 110), 5


@dataclass(frozen=True)
class Job:
    network: str
    settings: ForecastSettings
    training: list[Track]
    tests: list[tuple[Track, tuple[float, ...], str]]  # with its times ahead and its table


def _run(job: Job) -> list[Columns]:
    model = train(prepare(job.training, job.settings), job.settings)
    return [errors_on(model, track, np.array(times, dtype=float)) for track, times, _ in job.tests]


def _in_turn(group: Group, network: str, settings: ForecastSettings) -> list[Job]:
    table, settings = f"{group.name}, each left out", changed(settings, horizon=group.horizon)
    jobs = []
    for track in group.tracks:
        others = [other for other in group.tracks if other is not track]
        jobs.append(Job(network, settings, others, [(track, group.times, table)]))
    return jobs


FUNCTIONS: dict[str, Callable[[Array], float]] = {
    "sphere": lambda x: float(x @ x),
    "Rastrigin": lambda x: float(np.sum(x**2 + 10 * (1 - np.cos(2 * np.pi * x)))),
}


def _search_function(trials: int, case: tuple[str, bool, str]) -> dict[str, Any]:
    """The median over seeds. WOA is biased to the centre, so the optimum is also shifted off it."""
    name, shifted, sampler = case
    space = {f"x{axis}": FloatDistribution(-5, 5) for axis in range(len(SPACE))}

    def cost(optimum: Array | float, values: Values) -> float:
        return FUNCTIONS[name](np.array([values[axis] for axis in space]) - optimum)

    found = []
    for seed in FUNCTION_SEEDS:
        optimum = np.random.default_rng(seed).uniform(-4, 4, len(space)) if shifted else 0.0
        chosen = SAMPLERS[sampler](trials, seed)
        found.append(best(search(partial(cost, optimum), space, trials, sampler=chosen)).cost)
    described = {"function": name, "shifted": shifted, "sampler": sampler, "trials": trials}
    return described | {"cost": float(np.median(found))}


def _jobs(fleet: Fleet, training: list[Track], plain: ForecastSettings, tuned: Values) -> list[Job]:
    first = fleet.first
    networks = {
        "BiLSTM": changed(plain, network="bilstm"),
        "DBiLSTM": plain,
        "AWOA-DBiLSTM": changed(plain, **tuned),
    }
    table = f"{first.name}, every third left out"
    tests = [(track, first.times, table) for track in first.tracks if track not in training]
    if unseen := fleet.unseen:
        carried = f"{unseen.name}, by the {first.name} model"
        tests += [(track, unseen.times, carried) for track in unseen.tracks]
    return [
        *(Job(name, each, training, tests) for name, each in networks.items()),
        *_in_turn(first, "DBiLSTM", plain),
        *(job for name, each in networks.items() for job in _in_turn(fleet.second, name, each)),
    ]


def _cases(jobs: Sequence[Job], errors: Sequence[list[Columns]]) -> tuple[Any, dict[str, Columns]]:
    gathered: dict[tuple[str, str], dict[str, Columns]] = {}
    for job, found in zip(jobs, errors, strict=True):
        for (track, _, table), columns in zip(job.tests, found, strict=True):
            gathered.setdefault((table, job.network), {})[track.name] = columns
    cases: list[dict[str, Any]] = []
    tables = {}
    for (table, network), by_track in gathered.items():
        name = "-".join(f"{table} {network}".lower().replace(",", "").split())
        tables[name] = pooled(
            [{"track": 0 * each["t"] + at} | each for at, each in enumerate(by_track.values())]
        )
        each_track = {track: scores(each) for track, each in by_track.items()}
        case: dict[str, Any] = {"name": name, "table": table, "network": network}
        cases.append(case | {"scores": scores(tables[name]), "tracks": each_track})
    return cases, tables


def study_forecast(
    fleet: Fleet, settings: ForecastSettings, trials: int, pool: Executor, bars: Progress
) -> tuple[dict[str, Any], dict[str, Columns]]:
    """The results, and each case's errors."""
    training = [track for place, track in enumerate(fleet.first.tracks) if place % 3 != 2]
    plain = changed(settings, horizon=fleet.first.horizon, network="dbilstm")
    dataset, step = prepare(training, plain), advancing(bars, "searches", len(SAMPLERS) * trials)
    searches = {name: tune(dataset, plain, name, trials, pool, advance=step) for name in SAMPLERS}
    jobs = _jobs(fleet, training, plain, best(searches["awoa"]).values)
    errors = list(bars.track(pool.map(_run, jobs), len(jobs), description="models"))
    cases, tables = _cases(jobs, errors)
    functions = list(product(FUNCTIONS, (False, True), SAMPLERS))
    reached = pool.map(partial(_search_function, FUNCTION_TRIALS_EACH * trials), functions)
    return {
        "source": fleet.source,
        "cases": cases,
        "searches": {
            name: {"costs": [trial.cost for trial in found], "best": best(found).values}
            for name, found in searches.items()
        },
        "test_functions": list(bars.track(reached, len(functions), description="test functions")),
        "settings": settings.model_dump(),
    }, tables


def run_study(
    out: Path | None,
    tracks: Path | None,
    settings_file: Path | None,
    trials: int,
    cluster: str | None,
) -> None:
    fleet = fleet_from(tracks)
    settings = changed(load_forecast(settings_file), seed=SEED)
    with running("forecast", out, cluster) as run:
        found = study_forecast(fleet, settings, trials, run.pool, run.bars)
        run.shown += report_networks(run.folder, *found)
