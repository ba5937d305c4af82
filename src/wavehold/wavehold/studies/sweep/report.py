"""A sweep's table, and its report with intervals over the seeds."""

import math
from collections import Counter
from collections.abc import Iterator, Mapping
from pathlib import Path
from statistics import fmean
from typing import Any, NamedTuple

import polars as pl

from wavehold import __version__
from wavehold.logs.table import write_csv
from wavehold.report.answers import against, centimetres, figure, in_words, listed
from wavehold.report.page import Chart
from wavehold.report.runs import dot_chart
from wavehold.report.scores import Grid
from wavehold.report.studies import write_study
from wavehold.studies.intervals import Interval, mean_interval, ratio_interval
from wavehold.studies.sweep.entries import shown
from wavehold.studies.sweep.plan import FACTORS, Plan

FAILED = "failed"
STILL = 1e-9  # a ratio to less than this means nothing
MAX_NAMED = 4  # other controllers in the opening sentence
Row = dict[str, Any]


class Metric(NamedTuple):
    label: str
    scale: float


DISTANCE = "position_rms"
METRICS = {
    DISTANCE: Metric("off station, cm", 100),
    "speed_mae": Metric("speed error, mm/s", 1000),
    "turn_rate_mae": Metric("turn rate error, °/s", 180 / math.pi),
    "thrust": Metric("thrust, N", 1),
}


class Results:
    """The runs that came to their end. A seed gives all controllers the same waves and noise."""

    def __init__(self, plan: Plan, rows: list[Row]) -> None:
        self.conditions = list(dict.fromkeys(case.condition for case in plan.cases))
        self.is_baseline = {row["controller"]: row["baseline"] for row in rows}
        self.all: dict[str, list[Row]] = {name: [] for name in self.is_baseline}
        self._done: dict[tuple[str, str], dict[int, Row]] = {}
        for case, row in zip(plan.cases, rows, strict=True):
            self.all[case.controller].append(row)
            if row["outcome"] != FAILED:
                self._done.setdefault((case.controller, case.condition), {})[row["seed"]] = row

    def _runs(self, name: str, conditions: list[str]) -> Iterator[tuple[str, int, Row]]:
        for condition in conditions:
            yield from (
                (condition, *each) for each in self._done.get((name, condition), {}).items()
            )

    def mean(self, name: str, metric: str, conditions: list[str]) -> Interval:
        by_seed: dict[int, list[float]] = {}
        for _, seed, row in self._runs(name, conditions):
            by_seed.setdefault(seed, []).append(row[metric])
        return mean_interval(list(map(fmean, by_seed.values())))

    def ratio(self, name: str, other: str, metric: str, conditions: list[str]) -> Interval:
        """Each run over the other's run of the same seed and condition."""
        by_seed: dict[int, list[float]] = {}
        for condition, seed, row in self._runs(name, conditions):
            twin = self._done.get((other, condition), {}).get(seed)
            if twin and min(row[metric], twin[metric]) > STILL:
                by_seed.setdefault(seed, []).append(math.log(row[metric] / twin[metric]))
        return ratio_interval(list(map(fmean, by_seed.values())))

    def pairs(self) -> list[tuple[str, str]]:
        """Each controller with each baseline. Without baselines, the first stands for one."""
        names = list(self.is_baseline)
        baselines = [name for name in names if self.is_baseline[name]] or names[:1]
        own = [name for name in names if name not in baselines] or names[:1]
        return [(name, other) for name in own for other in baselines if name != other]


def _cell(interval: Interval, scale: float = 1.0) -> str:
    mean, low, high = (scale * each for each in interval)
    if math.isnan(low):
        return "" if math.isnan(mean) else figure(mean)
    return f"{figure(mean)} ({figure(max(low, 0))} to {figure(high)})"


def _means(results: Results, name: str, conditions: list[str]) -> list[str]:
    return [_cell(results.mean(name, key, conditions), each.scale) for key, each in METRICS.items()]


def _overall_grid(results: Results) -> Grid:
    rows = [
        [name, *_means(results, name, results.conditions), f"{_held(own)} of {len(own)}"]
        for name, own in results.all.items()
    ]
    header = ["", *(each.label for each in METRICS.values()), "runs in control"]
    return Grid("Over all conditions", header, rows)


def _held(rows: list[Row]) -> int:
    return sum(row.get("in_control") == 1 for row in rows)


def _ratio_rows(results: Results, conditions: list[str]) -> list[list[str]]:
    return [
        [*pair, *(_cell(results.ratio(*pair, key, conditions)) for key in METRICS)]
        for pair in results.pairs()
    ]


def _grids(results: Results) -> tuple[list[Grid], list[Grid]]:
    """Those over all conditions, and those for each."""
    labels = [each.label for each in METRICS.values()]
    header = ["", "over", *(label.partition(",")[0] for label in labels)]
    title = "Ratios, paired by seed; under 1 is less"
    overall = [
        _overall_grid(results),
        Grid(title, header, _ratio_rows(results, results.conditions)),
    ]
    each = results.conditions if results.conditions[1:] else []
    means = [[at, name, *_means(results, name, [at])] for at in each for name in results.all]
    ratios = [[at, *row] for at in each for row in _ratio_rows(results, [at])]
    apart = [
        Grid("In each condition", ["", "", *labels], means),
        Grid("Ratios in each condition", ["", *header], ratios),
    ]
    return [grid for grid in overall if grid.rows], [grid for grid in apart if grid.rows]


def _chart(results: Results) -> Chart:
    panels: dict[str, list[dict[str, Any]]] = {each.label: [] for each in METRICS.values()}
    for name in results.all:
        for key, (label, scale) in METRICS.items():
            found = [results.mean(name, key, [each]) for each in results.conditions]
            means, highs = ([scale * each[part] for each in found] for part in (0, 2))
            lows = [scale * (each.mean / 10 if each.low <= 0 else each.low) for each in found]
            bars = {
                "array": [high - mean for high, mean in zip(highs, means, strict=True)],
                "arrayminus": [mean - low for low, mean in zip(lows, means, strict=True)],
                "thickness": 1.2,
            }
            points = {"name": name, "x": results.conditions, "y": means, "error_y": bars}
            panels[label].append(points)
    title = "Means on log scales; an interval that reaches zero is cut at a tenth of its mean"
    return dot_chart(title, panels, "")


def _narrow(grid: Grid) -> Grid:
    """For a terminal: without the last two metrics, which the page has."""
    dropped = {label.partition(",")[0] for label, _ in list(METRICS.values())[2:]}
    kept = [at for at, name in enumerate(grid.header) if name.partition(",")[0] not in dropped]
    header, *rows = ([row[at] for at in kept] for row in (grid.header, *grid.rows))
    return Grid(grid.title, header, rows)


def _answer(results: Results) -> list[str]:
    everywhere = results.conditions
    means = {name: results.mean(name, DISTANCE, everywhere).mean for name in results.all}
    own = [name for name in means if not results.is_baseline[name]] or list(means)[:1]
    # One that failed, or that the fallback held for, does not win by its figure.
    ranked = sorted(own, key=lambda name: (-_held(results.all[name]), means[name]))
    if not (ranked := [name for name in ranked if math.isfinite(means[name])]):
        return [f"Every run of {listed(own)} failed."]
    best, runs = ranked[0], results.all[ranked[0]]
    others = [other for name, other in results.pairs() if name == best] or ranked[1:]
    others = [each for each in others if math.isfinite(means[each])][:MAX_NAMED]
    subject = f"{best}, the best of {len(own)}," if own[1:] else best
    compared = against({other: centimetres(means[other]) for other in others})
    answer = [f"{subject} was {centimetres(means[best])} off station{compared}."]
    if (held := _held(runs)) < len(runs):
        answer[0] = f"{answer[0]} It stayed in control in only {held} of {len(runs)} runs."
    for other in others:
        distance, speed = (results.ratio(best, other, key, everywhere) for key in list(METRICS)[:2])
        if math.isfinite(distance.mean + speed.mean):
            answer.append(
                f"Against {in_words(other)}, seed by seed: {_cell(distance)} times the distance, "
                f"and {_cell(speed)} times the speed error."
            )
    return answer


def _warnings(results: Results) -> Iterator[str]:
    for name, rows in results.all.items():
        if failed := [row for row in rows if row["outcome"] == FAILED]:
            count = f"{len(failed)} of {len(rows)}"
            yield f"{name}: {count} runs failed, and are left out: {failed[0]['notices']}"
        if lost := [row for row in rows if row.get("in_control", 1) < 1]:
            count = f"{len(lost)} of {len(rows)}"
            yield f"{name}: it lost control in {count} runs, which count: {lost[0]['notices']}"
        contacts = Counter(
            what
            for row in rows
            for what in ("surface", "floor")
            if row.get(f"{what}_contact", 0) > 0
        )
        for what, times in contacts.items():
            yield f"{name}: the hull met the {what} in {times} of {len(rows)} runs"


def _table(rows: list[Row]) -> pl.DataFrame:
    """A column holds numbers, or else text."""
    first = ["controller", "baseline", *FACTORS.values(), "seed"]
    names = list(dict.fromkeys(name for row in rows for name in row if name != "notices"))
    ordered = dict.fromkeys([*first, *(name for name in names if "." in name), *names, "notices"])
    columns = {}
    for name in ordered:
        values = [row.get(name) for row in rows]
        kinds = {type(each) for each in values if each is not None}
        if kinds == {int, float}:
            values = [each if each is None else float(each) for each in values]
        elif kinds not in ({int}, {float}, {bool}):
            values = [None if each in (None, "") else shown(each) for each in values]
        columns[name] = values
    return pl.DataFrame(columns, strict=False)


def write_sweep(out: Path, name: str, plan: Plan, scores: Mapping[str, Row]) -> list[Grid | str]:
    """Gives what to show in the terminal."""
    rows = [case.columns | scores[case.job.key] for case in plan.cases]
    write_csv(out / "results.csv", table := _table(rows))
    results, file = Results(plan, rows), plan.file
    (overall, apart), answer, warnings = _grids(results), _answer(results), list(_warnings(results))
    since = max(row.get("since", 0) for row in rows)
    facts = [
        f"Simulated: {file.duration:g} s a run, scored from {since:g} s on. Conditions: "
        f"{len(results.conditions)}. Seeds: {len(file.seeds)}.",
        "Off station is the RMS distance from the hold point; errors and thrust are mean sizes. "
        + (
            "Brackets hold 95% confidence intervals over the seeds."
            if file.seeds[1:]
            else "One seed gives no intervals."
        ),
    ]
    if plan.has_record:
        facts.append("On a measured record, all seeds have the same waves.")
    ratios = [
        {"controller": own, "baseline": other, "metric": key}
        | results.ratio(own, other, key, results.conditions)._asdict()
        for own, other in results.pairs()
        for key in METRICS
    ]
    settings = {"wavehold": __version__, "simulated": True, **file.model_dump(mode="json")}
    stored = {"cases": table.to_dicts(), "ratios": ratios, "settings": settings}
    sections: list[Grid | Chart] = [*overall, _chart(results), *apart]
    write_study(out, f"Sweep {name}", facts, sections, stored, warnings, answer)
    return [*map(_narrow, overall), *(f"note: {each}" for each in warnings), *answer]
