"""One HTML page that needs no network."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from jinja2 import Template
from plotly.offline import get_plotlyjs

from wavehold.files import new_file
from wavehold.report.scores import (
    METRICS,
    TO_DISPLAY,
    UNITS,
    Grid,
    contact_warnings,
    error_grid,
    ratio_grid,
)
from wavehold.sim import plant
from wavehold.sim.run import Run, Score
from wavehold.state import AXES, VELOCITY_COLUMNS, Array

COLOURS = {
    "surface": "#1a9e8f",
    "lstm-mpc": "#0b63ce",
    "pid": "#e8871e",
    "stabilize": "#8d99a6",
    "none": "#cfd6dd",
}
# Charts of a longer run would make the page too slow to open. Tables cover all of it.
CHART_SECONDS = 600

# Only these buttons: plotly's own set includes one that uploads the chart.
_CONFIG = {
    "responsive": True,
    "displaylogo": False,
    "modeBarButtons": [["zoom2d", "pan2d", "resetScale2d", "toImage"]],
}

Trace = dict[str, Any]


@dataclass(frozen=True)
class Chart:
    title: str
    figure: dict[str, Any]


def _stacked(
    title: str, panels: Mapping[str, list[Trace]], x_title: str, height: int = 135
) -> Chart:
    """Panels above one another on one x axis, with a single legend."""
    layout: dict[str, Any] = {
        "grid": {"rows": len(panels), "columns": 1, "pattern": "coupled", "ygap": 0.12},
        "height": 90 + height * len(panels),
        "margin": {"t": 30, "b": 45, "l": 65, "r": 10},
        "legend": {"orientation": "h", "y": 1, "yanchor": "bottom"},
        "xaxis": {"title": {"text": x_title}},
    }
    data, named = [], set()
    for number, (label, traces) in enumerate(panels.items(), start=1):
        suffix = str(number) if number > 1 else ""
        layout[f"yaxis{suffix}"] = {"title": {"text": label}, "zeroline": False}
        for place, trace in reversed(list(enumerate(traces))):  # the first is drawn on top
            name, rank = trace["name"], 10 * number + place
            data.append(
                trace
                | {
                    "yaxis": f"y{suffix}",
                    "legendgroup": name,
                    "legendrank": rank,
                    "showlegend": name not in named,
                }
            )
            named.add(name)
    return Chart(
        title,
        {"data": data, "layout": layout, "config": _CONFIG},
    )


def _line(name: str, t: Array, values: Array) -> Trace:
    shown = t <= CHART_SECONDS
    style = {"width": 1.3} | ({"color": COLOURS[name]} if name in COLOURS else {})
    return {
        "name": name,
        "x": t[shown].round(3).tolist(),
        "y": values[shown].round(4).tolist(),
        "mode": "lines",
        "line": style,
    }


def _velocity_label(axis: int) -> str:
    return f"{AXES[axis]} {VELOCITY_COLUMNS[axis]}, {UNITS[axis]}"


def run_charts(runs: Mapping[str, Run]) -> list[Chart]:
    name, run = next(iter(runs.items()))

    def each(values: Any) -> list[Trace]:
        return [_line(label, other.t, values(other)) for label, other in runs.items()]

    motion = {
        _velocity_label(axis): each(
            lambda other, axis=axis: other.velocity[:, axis] * TO_DISPLAY[axis]
        )
        for axis in range(6)
    }
    place = {
        "waves, m": [_line("surface", run.t, run.truth[:, plant.ELEVATION])],
        "depth, m": each(lambda other: other.truth[:, plant.POSITION + 2]),
        "off station, m": each(
            lambda other: np.hypot(*other.truth[:, plant.POSITION : plant.POSITION + 2].T)
        ),
    }
    thrust = {
        label: [_line(f"motor {motor + 1}", run.t, run.thrust[:, motor]) for motor in motors]
        for label, motors in (("horizontal, N", range(4)), ("vertical, N", range(4, 8)))
    }
    middle, high, worst = np.percentile(run.step_ms, [50, 99, 100])
    times = (
        f"Step time: median {middle:.2f} ms, 99th percentile {high:.2f} ms, worst {worst:.2f} ms"
    )
    seconds = "seconds" if run.t[-1] <= CHART_SECONDS else f"the first {CHART_SECONDS} seconds"
    return [
        _stacked("True velocity, with the baselines in the same sea", motion, seconds),
        _stacked("Waves and position", place, seconds),
        _stacked(f"Thrust under {name}", thrust, seconds),
        _stacked(times, {"ms": [_line(name, run.t, run.step_ms)]}, seconds),
    ]


def seed_chart(errors: Mapping[str, Mapping[int, Array]]) -> Chart:
    """`errors` holds each controller's MAE for each seed."""
    panels = {
        _velocity_label(axis): [
            {
                "name": name,
                "type": "bar",
                "x": list(by_seed),
                "y": [float(error[axis] * TO_DISPLAY[axis]) for error in by_seed.values()],
                "marker": {"color": COLOURS[name]},
            }
            for name, by_seed in errors.items()
        ]
        for axis in range(6)
    }
    return _stacked("MAE for each seed", panels, "seed")


def write_page(
    path: Path,
    title: str,
    facts: str,
    scores: Mapping[str, Score],
    charts: Sequence[Chart],
    warnings: Sequence[str],
    settings: Mapping[str, Any],
) -> None:
    first, *rest = (error_grid(scores, metric) for metric in METRICS)
    sections: list[Grid | Chart] = [first, ratio_grid(scores), *charts, *rest]
    template = Template(Path(__file__).with_suffix(".html").read_text("utf-8"), autoescape=True)
    page = template.render(
        title=title,
        facts=facts + " Thrust is the mean size of one thruster's force.",
        warnings=[*warnings, *contact_warnings(scores)],
        sections=sections,
        settings=json.dumps(settings, indent=1),
        plotly=get_plotlyjs(),
    )
    with new_file(path) as partial:
        partial.write_text(page, "utf-8")
