"""Every cueing method on traces that none was tuned on, beside the washout and the optimum."""

import re
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from wavehold.core.errors import WaveholdError
from wavehold.core.settings import changed
from wavehold.core.state import Array
from wavehold.cueing.factory import Setup
from wavehold.cueing.horizons import SHIPPED_POLICY, LstmHorizons, Policy, QHorizons, load_policy
from wavehold.cueing.report import COLOURS, DEGREES, notice_lines, run_charts, score_grid
from wavehold.cueing.run import Run, Score, play_trace
from wavehold.cueing.settings import Safety
from wavehold.cueing.study.optimum import optimum
from wavehold.cueing.traces import Trace, from_log, manoeuvres
from wavehold.cueing.training.policy import TRAINING_SEEDS, fit_selector
from wavehold.cueing.training.tuning import tune_washout
from wavehold.logs.mapping import load_map
from wavehold.logs.reading import read_log
from wavehold.logs.table import write_table
from wavehold.report.page import Chart
from wavehold.report.running import running
from wavehold.report.scores import Grid
from wavehold.report.studies import write_study

TEST_SEEDS = range(7000, 7002)
OWN_WASHOUT, OWN_TRIALS = "washout tuned on it", 40
MPCS = ("fixed", "adaptive", "dqn")
# A smaller gain in force RMSE than this does not count as one.
WORTHWHILE = 0.01
RACE_CAR = "race_car_simulated.csv"
TRIP_FORCE, TRIP_RATE = "trip17_aceleracaoLinear_terra.csv", "trip17_giroscopio_terra.csv"
CREDITS = (
    "The race car is from TUMFTM/NeuralNetwork_for_VehicleDynamicsModeling, and the real car from "
    "jair-jr/driverBehaviorDataset; its axes are the Earth's, taken as forward, left and up."
)
_RATIOS = {
    **{method: (method, "washout") for method in MPCS},
    "fixed / own washout": ("fixed", OWN_WASHOUT),
    "preview / optimum": ("preview", "optimum"),
}
# Points in a plotted line, so that a page of many traces stays quick to open.
POINTS = 1500


@dataclass(frozen=True, eq=False)
class Case:
    trace: str
    runs: dict[str, Run]
    scores: dict[str, Score]

    def ratio(self, method: str, baseline: str) -> float:
        return self.scores[method].force_rmse / max(self.scores[baseline].force_rmse, 1e-12)

    def as_json(self) -> list[dict[str, Any]]:
        baselines = {"washout": "washout", "own_washout": OWN_WASHOUT, "optimum": "optimum"}
        return [
            {"trace": self.trace, "method": method, **asdict(score)}
            | {f"force_ratio_to_{name}": self.ratio(method, to) for name, to in baselines.items()}
            for method, score in self.scores.items()
        ]


def recorded_drives(folder: Path, safety: Safety) -> list[Trace]:
    """The two public drives, under their own file names."""
    for name in (RACE_CAR, TRIP_FORCE, TRIP_RATE):
        if not (folder / name).is_file():
            raise WaveholdError(f"{folder}: holds no {name}")
    layout = load_map("driver-behavior")
    trip = read_log(folder / TRIP_FORCE, layout)
    gyro = layout.model_copy(update={"columns": {"t": "uptimeNanos", "p": "x", "q": "y", "r": "z"}})
    trip.signals |= read_log(folder / TRIP_RATE, gyro).signals
    race = read_log(folder / RACE_CAR, load_map("tum-race-car"))
    logs = {"race car": race, "real car": trip}
    return [replace(from_log(log, safety), name=name) for name, log in logs.items()]


def run_case(
    setup: Setup,
    policy: Policy,
    selector: Sequence[tuple[Array, Array]],
    preview: float,
    trace: Trace,
) -> Case:
    runs = {
        "fixed": play_trace(setup.controller("fixed"), trace),
        "adaptive": play_trace(setup.controller(horizons=LstmHorizons(policy)), trace),
        "dqn": play_trace(setup.controller(horizons=QHorizons(selector)), trace),
        "washout": play_trace(setup.controller("washout"), trace),
    }
    felt = runs["washout"].vehicle  # scaled, and without spikes or gaps
    # It is tuned for force alone, so that no weight on rotation holds the baseline back.
    own = tune_washout(setup.workspace, setup.settings.washout, [felt], OWN_TRIALS, rate_share=0)
    tuned = Setup(setup.workspace, changed(setup.settings, washout=own.model_dump()))
    runs[OWN_WASHOUT] = play_trace(tuned.controller("washout"), trace)
    runs["preview"] = play_trace(setup.controller("fixed", preview), trace)
    runs["optimum"] = optimum(setup.workspace, felt, trace.start)
    return Case(trace.name, runs, {method: each.score() for method, each in runs.items()})


def verdict(cases: Sequence[Case]) -> str:
    ratios = {
        method: np.mean([case.ratio(method, "fixed") for case in cases]) for method in MPCS[1:]
    }
    measured = " and ".join(f"{method} {ratio:.3f}" for method, ratio in ratios.items())
    times = ", ".join(
        f"{method} {np.mean([case.scores[method].step_ms for case in cases]):.2f} ms"
        for method in MPCS
    )
    gained = min(ratios.values()) < 1 - WORTHWHILE
    return (
        f"Adapting the horizon {'lowers the force error' if gained else 'brings nothing'}. "
        f"Force RMSE against the fixed horizon's: {measured}. Mean step: {times}."
    )


def _ratio_grid(cases: Sequence[Case]) -> Grid:
    values = [
        [case.ratio(*pair) for pair in _RATIOS.values()]
        + [case.scores["fixed"].rate_rmse / max(case.scores["washout"].rate_rmse, 1e-12)]
        + [DEGREES * case.scores[method].false_rotation for method in ("fixed", "washout")]
        for case in cases
    ]
    names = [*(case.trace for case in cases), "mean"]
    labelled = zip(names, [*values, np.mean(values, axis=0)], strict=True)
    return Grid(
        "Force RMSE as a share of the washout's unless stated, and false rotation",
        ["", *_RATIOS, "rate RMSE, fixed", "false °/s fixed", "false °/s washout"],
        [[name, *(f"{value:.3f}" for value in row)] for name, row in labelled],
    )


def _report(
    folder: Path, cases: Sequence[Case], facts: list[str], notes: list[str], settings: Any
) -> list[Grid | str]:
    ratios = _ratio_grid(cases)
    for number, case in enumerate(cases, start=1):
        for method, run in case.runs.items():
            stem = re.sub(r"\W+", "-", f"{number} {case.trace[:80]} {method}")
            write_table(folder / f"{stem}.csv", run.columns())
            notes += [f"{case.trace}, {method}, {notice}" for notice in notice_lines(run)]
    sections: list[Grid | Chart] = [ratios]
    sections += [score_grid(case.trace, case.scores) for case in cases]
    # Of a manoeuvre's several seeds, only the first is plotted.
    kinds = {case.trace.rstrip("0123456789"): case for case in reversed(cases)}
    for case in (case for case in cases if case in kinds.values()):
        runs = {method: run for method, run in case.runs.items() if method in COLOURS}
        every = -(-len(runs["fixed"].t) // POINTS)
        sections += run_charts(runs, f"{case.trace}: ", every)
    rows = [row for case in cases for row in case.as_json()]
    results = {"cases": rows, "verdict": facts[0], "settings": settings}
    write_study(folder, "Motion cueing", facts, sections, results, notes)
    return [ratios, *facts, *(f"note: {note}" for note in notes)]


def run_study(
    setup: Setup,
    traces: Sequence[Trace],
    data: Path | None,
    preview: float,
    policy_file: Path | None,
    out: Path | None,
    cluster: str | None,
) -> None:
    recorded = recorded_drives(data, setup.settings.safety) if data else []
    traces = [*(traces or manoeuvres(TEST_SEEDS)), *recorded]
    setup.controller("adaptive", preview, policy_file)  # refuse bad options before the long work
    with running("cueing", out, cluster) as study:
        selector = fit_selector(setup, manoeuvres(TRAINING_SEEDS))
        stored = load_policy(policy_file or SHIPPED_POLICY)
        found = study.pool.map(partial(run_case, setup, stored, selector, preview), traces)
        cases = list(study.bars.track(found, len(traces), description="traces"))
        facts = [verdict(cases), f"The preview is {preview:g} s."]
        if recorded:
            facts.append(CREDITS)
        notes = [f"{trace.name}: {note}" for trace in traces for note in trace.notes]
        settings = setup.description() | {"preview": preview}
        study.shown += _report(study.folder, cases, facts, notes, settings)
