"""Scores as rows of text, for the terminal and for the page alike."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from itertools import zip_longest
from typing import TYPE_CHECKING, Literal

import numpy as np

from wavehold.core.state import VELOCITY_COLUMNS, Array

if TYPE_CHECKING:  # these are slow to load
    from wavehold.learning.evaluation import Evaluation
    from wavehold.models.motion import Model
    from wavehold.sim.run import Score

TO_DISPLAY = np.repeat([1000.0, 180 / np.pi], 3)
STILL = 1e-4  # m/s or rad/s: a ratio to less than this means nothing
UNITS = ("mm/s",) * 3 + ("°/s",) * 3
_AXES = [f"{name} {unit}" for name, unit in zip(VELOCITY_COLUMNS, UNITS, strict=True)]
_FIGURE = re.compile(r"[-+<>]?\d")
METRICS = {
    "mae": "Mean absolute velocity error (MAE)",
    "rmse": "Root mean square velocity error (RMSE)",
    "cvar": "Mean of the worst 5% (CVaR)",
}


@dataclass(frozen=True)
class Grid:
    title: str
    header: list[str]
    rows: list[list[str]]

    @property
    def sides(self) -> list[Literal["left", "right"]]:
        """Each column's alignment: right for numbers and left for text."""
        return [
            "right" if place and any(map(_FIGURE.match, column)) else "left"
            for place, (_, *column) in enumerate(zip_longest(self.header, *self.rows, fillvalue=""))
        ]


def _shown(error: Array) -> list[str]:
    return [f"{value:.{1 if axis < 3 else 2}f}" for axis, value in enumerate(error * TO_DISPLAY)]


def _after(scores: Mapping[str, Score]) -> str:
    since = next(iter(scores.values())).since
    return f", after {since:g} s" if since else ""


def error_grid(scores: Mapping[str, Score], metric: str = "mae") -> Grid:
    rows = [
        [name, *_shown(getattr(score, metric)), f"{score.thrust:.2f}"]
        for name, score in scores.items()
    ]
    return Grid(METRICS[metric] + _after(scores), ["", *_AXES, "thrust N"], rows)


def pose_grid(scores: Mapping[str, Score]) -> Grid:
    rows = [
        [
            name,
            *(f"{100 * each:.2f}" for each in (score.position_rms, score.position_peak)),
            *(f"{np.degrees(each):.2f}" for each in (score.attitude_rms, score.attitude_peak)),
            f"{np.floor(100 * score.in_control):.0f}",
        ]
        for name, score in scores.items()
    ]
    header = ["", "position RMS cm", "peak cm", "attitude RMS °", "peak °", "in control %"]
    return Grid("Error against the hold point" + _after(scores), header, rows)


def ratios(scores: Mapping[str, Score]) -> dict[str, Array]:
    """The first controller's MAE over each other's, unless that other never moves an axis."""
    first, *others = scores
    return {
        name: scores[first].mae / scores[name].mae
        for name in others
        if scores[name].mae.min() > STILL
    }


def ratio_grid(scores: Mapping[str, Score]) -> Grid:
    rows = [
        [name, *(f"{value:.2f}" for value in (*ratio, ratio.mean()))]
        for name, ratio in ratios(scores).items()
    ]
    title = f"Share of each baseline's MAE that {next(iter(scores))} leaves"
    return Grid(title, ["", *VELOCITY_COLUMNS, "mean"], rows)


def main_grids(scores: Mapping[str, Score]) -> list[Grid]:
    grids = pose_grid(scores), error_grid(scores), ratio_grid(scores)
    return [each for each in grids if each.rows]


def run_warnings(scores: Mapping[str, Score], notices: Iterable[str]) -> list[str]:
    """The notices, then each contact with the surface or the floor."""
    return list(notices) + [
        f"{name}: the hull {what} for {seconds:.2f} s"
        for name, score in scores.items()
        for what, seconds in (
            ("broke the surface", score.surface_contact),
            ("touched the floor", score.floor_contact),
        )
        if seconds > 0
    ]


def prediction_grid(evaluation: Evaluation, title: str) -> Grid:
    rows = [
        [f"{step + 1} ahead", name, *_shown(getattr(evaluation, name)[step])]
        for step in sorted({0, len(evaluation.model) - 1})
        for name in ("model", "linear", "persistence")
    ]
    return Grid(f"{title}, in steps of {evaluation.period:g} s", ["", "", *_AXES], rows)


def check_grid(model: Model) -> Grid:
    labels = {"mpc": model.controller, "at_margins": "at the margins", "pid": "fallback pid"}
    check = model.provenance["check"]
    rows = [[label, *_shown(np.array(check[key]))] for key, label in labels.items()]
    return Grid("Closed-loop check: RMS velocity in the logs' waves", ["", *_AXES], rows)
