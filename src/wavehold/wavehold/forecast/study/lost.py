"""`wavehold study lost-vehicle`: the forecast on real tracks, and its areas on invented losses."""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import chain, groupby
from pathlib import Path
from typing import Any

import numpy as np

from wavehold.core.settings import changed
from wavehold.core.state import Array
from wavehold.forecast.baselines import fit_reckoning, reckon
from wavehold.forecast.blend import blend_at
from wavehold.forecast.cases import Future, Past
from wavehold.forecast.fit import format_number
from wavehold.forecast.model import ForecastModel
from wavehold.forecast.reach import Reach
from wavehold.forecast.settings import ForecastSettings, load_forecast
from wavehold.forecast.study.fleet import Group, fleet_from
from wavehold.forecast.study.losses import Result, drift_results, plan_results
from wavehold.forecast.training import (
    cases_of,
    errors_of,
    prepare,
    rms_over_cases,
    times_for,
    train,
)
from wavehold.report.running import running
from wavehold.report.scores import Grid
from wavehold.report.studies import write_study

FIRST_SEED = 7000
CASES_A_LEAD = 30  # at most, so that a track with many fixes counts no more than its time


def _score(errors: Sequence[Array], times: Sequence[float]) -> Iterator[dict[str, Any]]:
    """Each of `errors` is (baselines, ours and our radius; level and vertical; cases; times)."""
    joined = np.concatenate(errors, axis=2)
    *baselines, ours, _ = rms_over_cases(joined)
    best, known = np.min(baselines, axis=0).clip(1e-9), np.isfinite(joined[-2, 0]).sum(axis=0)
    for place in np.flatnonzero(known).tolist():
        yield {
            "ahead": times[place],
            "cases": int(known[place]),
            "rmse": float(ours[0, place]),
            "of_constant_velocity": float(ours[0, place] / max(baselines[1][0, place], 1e-9)),
            "of_best": float(ours[0, place] / best[0, place]),
            "depth_of_best": float(ours[1, place] / best[1, place]),
            "coverage": float((joined[-2] <= joined[-1])[0, :, place].sum() / known[place]),
        }


def track_scores(group: Group, settings: ForecastSettings) -> list[dict[str, Any]]:
    """Every third track is held out, as is a lone one. The baselines are tuned on all of them."""
    settings, times = changed(settings, horizon=group.horizon), np.array(group.times, dtype=float)
    lags, leads = times_for(group.tracks, settings)
    leads, needed = np.union1d(leads, times), [True, True]
    spacing, at = times[times > 1][0] / CASES_A_LEAD, np.searchsorted(leads, times)
    cases = {track: cases_of(track, lags, leads, needed, spacing) for track in group.tracks}
    _, pasts, futures = zip(*cases.values(), strict=True)
    reckoning = fit_reckoning(Past.joined(pasts), Future.joined(futures), leads)
    held = group.tracks[2::3] or group.tracks[-1:]
    others = [track for track in group.tracks if track not in held]
    runs: list[tuple[str, ForecastModel | None, Any]] = [("held out, no training", None, held)]
    if others:
        runs.append(("held out, trained", train(prepare(others, settings), settings), held))
        runs.append(("development, no training", None, others))
    found = []
    for name, model, tracks in runs:
        errors = {}
        for track in tracks:
            rows, past, truth = cases[track]
            reach = Reach.of(track.trail, rows)
            ours = reach.limit(blend_at(model, track, rows, times).outlook, times)
            # What lies out of reach is outside the area, even within its radius.
            radius = ours.radius * (np.abs(truth.offset[:, at]) <= reach.furthest(times))
            forecasts = [
                *(each[:, at] for each in reckon(reckoning, past, leads)),
                Future(*ours[:2]),
            ]
            missed = [errors_of(each, truth[:, at]) for each in forecasts]
            errors[track.name] = [np.array([*missed, radius + 0 * missed[0]])]
        pooled = {"all": [each for (each,) in errors.values()]} if len(errors) > 1 else {}
        for label, parts in (pooled | errors).items():
            found += [
                {"table": f"{group.name}: {name}", "track": label} | each
                for each in _score(parts, group.times)
            ]
    return found


def area_scores(results: Sequence[Result]) -> list[dict[str, Any]]:
    found = []
    for (case, ahead), rows in groupby(sorted(results), lambda row: row[:2]):
        outline, circle, radius = np.mean([row[2:] for row in rows], axis=0).tolist()
        found.append(
            {"case": case, "ahead": ahead, "outline": outline, "circle": circle, "radius": radius}
        )
    return found


def grids_of(tracks: list[dict[str, Any]], areas: list[dict[str, Any]], losses: int) -> list[Grid]:
    ratios = "of_constant_velocity", "of_best", "depth_of_best"
    header = [
        "",
        "s ahead",
        "RMSE m",
        "÷ const.\nvelocity",
        "÷ best\nbaseline",
        "depth ÷\nbest",
        "inside\narea",
    ]
    grids = [
        Grid(
            table,
            header,
            [
                [
                    row["track"][-24:],
                    f"{row['ahead']:g}",
                    format_number(row["rmse"]),
                    *(f"{row[name]:.2f}" for name in ratios),
                    f"{row['coverage']:.1%}",
                ]
                for row in rows
            ],
        )
        for table, rows in groupby(tracks, lambda row: row["table"])
    ]
    rows = [
        [
            row["case"],
            f"{row['ahead']:g}",
            f"{row['outline']:.1%}",
            f"{row['circle']:.1%}",
            format_number(row["radius"]),
        ]
        for row in areas
    ]
    header = ["", "s ahead", "inside\noutline", "inside\nradius", "radius m"]
    return [*grids, Grid(f"{losses} simulated losses of each kind", header, rows)]


def run_study(
    out: Path | None,
    tracks: Path | None,
    settings_file: Path | None,
    losses: int,
    cluster: str | None,
) -> None:
    fleet, settings = fleet_from(tracks), changed(load_forecast(settings_file), seed=FIRST_SEED)
    groups = filter(None, (fleet.first, fleet.second, fleet.unseen))
    seeds = range(FIRST_SEED, FIRST_SEED + losses)
    with running("lost-vehicle", out, cluster) as run:
        scored = chain(*run.map("tracks", partial(track_scores, settings=settings), groups))
        lost = run.map("drifts", drift_results, seeds) + run.map("plans", plan_results, seeds)
        results = {"tracks": [*scored], "areas": area_scores([*chain(*lost)])}
        run.shown += (grids := grids_of(results["tracks"], results["areas"], losses))
        write_study(run.folder, "Finding a lost vehicle", [fleet.source], grids, results)
