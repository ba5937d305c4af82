"""The tables and the page of the cueing studies."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from wavehold.report.cueing import COLOURS, DEGREES, ride_charts, score_grid
from wavehold.report.page import Chart, write_page
from wavehold.report.scores import Grid
from wavehold.studies.cueing import MPCS, OWN_WASHOUT, Case

_RATIOS = {
    **{method: (method, "washout") for method in MPCS},
    "fixed / own washout": ("fixed", OWN_WASHOUT),
    "preview / optimum": ("preview", "optimum"),
}
# Points in a plotted line, so that a page of many traces stays quick to open.
POINTS = 1500


def ratio_grid(cases: Sequence[Case]) -> Grid:
    values = np.array(
        [
            [case.ratio(*pair) for pair in _RATIOS.values()]
            + [DEGREES * case.scores[method].false_rotation for method in ("fixed", "washout")]
            for case in cases
        ]
    )
    labelled = zip(
        [*(case.trace for case in cases), "mean"], [*values, values.mean(axis=0)], strict=True
    )
    return Grid(
        "Force RMSE as a share of the washout's unless stated, and false rotation",
        ["", *_RATIOS, "false °/s fixed", "false °/s washout"],
        [[name, *(f"{value:.3f}" for value in row)] for name, row in labelled],
    )


def limit_grid(cases: Sequence[Mapping[str, Any]]) -> Grid:
    rows = [
        [
            case["method"],
            *(f"{share:.5f}" for share in case["most_used"].values()),
            f"{case['steps_spent'].get('cueing', 0):,}",
            "kept" if case["kept"] else "BROKEN",
        ]
        for case in cases
    ]
    header = ["", *cases[0]["most_used"], "steps cueing", "limits"]
    return Grid("The most that was used of each limit", header, rows)


def write_study(
    path: Path,
    cases: Sequence[Case],
    facts: Sequence[str],
    warnings: Sequence[str],
    settings: Mapping[str, Any],
) -> None:
    sections: list[Grid | Chart] = [ratio_grid(cases)]
    sections += [score_grid(case.trace, case.scores) for case in cases]
    # Of a manoeuvre's several seeds, only the first is plotted.
    kinds = {case.trace.rstrip("0123456789"): case for case in reversed(cases)}
    for case in (case for case in cases if case in kinds.values()):
        rides = {method: ride for method, ride in case.rides.items() if method in COLOURS}
        every = -(-len(rides["fixed"].t) // POINTS)
        sections += ride_charts(rides, f"{case.trace}: ", every)
    write_page(path, "Motion cueing", facts, sections, warnings, settings)
