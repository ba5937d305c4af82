"""The page of a simulated run or study."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from wavehold.core.frames import to_euler
from wavehold.core.state import AXES, VELOCITY_COLUMNS
from wavehold.report.answers import run_answer
from wavehold.report.page import Chart, Trace, colours_for, line, stacked, write_page
from wavehold.report.scores import TO_DISPLAY, UNITS, Grid, error_grid, main_grids, run_warnings
from wavehold.sim import plant
from wavehold.sim.run import IN_CONTROL, Run, Score

# A baseline that moves more than this many times as much starts out hidden.
MAX_SCALE = 3.0
_VELOCITY_LABELS = list(map("{} {}, {}".format, AXES, VELOCITY_COLUMNS, UNITS))
_WHO = {"disengaged": "nobody", "engaged": "controller", "fallback": "fallback"}


def _distance_chart(runs: Mapping[str, Run]) -> Chart:
    panels = {name: [line(name, run.t, 100 * run.position_error)] for name, run in runs.items()}
    chart = stacked("Distance from the hold point, each on its own scale", panels, "seconds", 110)
    for name, axis in chart.figure["layout"].items():
        if name.startswith("yaxis"):
            axis |= {"title": {"text": "cm"}, "rangemode": "tozero"}
    return chart


def _velocity_chart(runs: Mapping[str, Run], since: float) -> Chart:
    """From the settling time on, since the start would set the scale."""
    panels: dict[str, list[Trace]] = {label: [] for label in _VELOCITY_LABELS}
    errors = {name: run.velocity_error[run.t > since] * TO_DISPLAY for name, run in runs.items()}
    peaks = {name: np.abs(error).max(axis=0) for name, error in errors.items()}
    own, hidden = next(iter(peaks.values())), False
    for name, run in runs.items():
        larger = bool((peaks[name] > MAX_SCALE * own).any())
        hidden |= larger
        for traces, column in zip(panels.values(), errors[name].T, strict=True):
            visible = {"visible": "legendonly"} if larger else {}
            traces.append(line(name, run.t[run.t > since], column) | visible)
    hint = "; click a grey name to add a baseline that moves far more" if hidden else ""
    return stacked(f"True velocity less the reference{hint}", panels, "seconds")


def _path_chart(name: str, run: Run, colours: Mapping[str, str]) -> Chart:
    every = slice(None, None, len(run.t) // 5000 + 1)
    paths = {name: run.truth[every, plant.POSITION :], "reference": run.reference[every]}
    traces = [
        {"name": label, "x": path[:, 1], "y": path[:, 0], "mode": "lines"}
        for label, path in paths.items()
    ]
    chart = stacked("The path from above", {"north, m": traces}, "east, m", 380, colours)
    chart.figure["layout"]["yaxis"]["scaleanchor"] = "x"
    return chart


def _pose_chart(name: str, run: Run, colours: Mapping[str, str]) -> Chart:
    rows = {name: run.truth[:, plant.POSITION :], "estimate": run.estimate}
    rows["reference"] = run.reference
    panels: dict[str, list[Trace]] = {}
    for label, poses in rows.items():
        if (known := np.isfinite(poses[:, 0])).any():
            heading = np.degrees(np.unwrap(to_euler(poses[known, 3:7].T)[2]))
            if panels:  # the same way round as the truth
                heading -= 360 * np.round((heading[0] - panels["heading, °"][0]["y"][0]) / 360)
            names, columns = ("north, m", "east, m", "depth, m"), poses[known, :3].T
            for axis, column in (*zip(names, columns, strict=True), ("heading, °", heading)):
                panels.setdefault(axis, []).append(line(label, run.t[known], column))
    chosen = {**colours, "estimate": "#5fb0f0"}
    return stacked("The true pose, its estimate and the reference", panels, "seconds", 120, chosen)


def _context_chart(name: str, run: Run, colours: Mapping[str, str]) -> Chart:
    middle, high, worst = np.percentile(run.step_ms, [50, 99, 100])
    panels = {
        "waves, m": [line("surface", run.t, run.truth[:, plant.ELEVATION])],
        "step, ms": [line(name, run.t, run.step_ms)],
        "in control": [line(name, run.t, run.in_control, steps=True)],
    }
    title = (
        f"Waves, who was in control, and the step time: median {middle:.2f} ms, "
        f"99th percentile {high:.2f} ms, worst {worst:.2f} ms"
    )
    chart = stacked(title, panels, "seconds", 110, {**colours, "surface": "#5fb0f0"})
    ticks = {"tickvals": list(IN_CONTROL.values()), "ticktext": list(map(_WHO.get, IN_CONTROL))}
    chart.figure["layout"]["yaxis3"] |= ticks | {"range": [-0.3, 2.3], "title": {"text": ""}}
    return chart


def run_charts(runs: Mapping[str, Run]) -> list[Chart]:
    """For the first run, beside the rest."""
    (name, run), colours = next(iter(runs.items())), colours_for(runs)
    labels = [f"motors {group[0] + 1} to {group[-1] + 1}, N" for group in run.mixer.groups]
    thrust = {
        label: [line(f"motor {motor + 1}", run.t, run.thrust[:, motor]) for motor in motors]
        for label, motors in zip(labels, run.mixer.groups, strict=True)
    }
    return [
        *([_path_chart(name, run, colours)] if run.moving else []),
        _distance_chart(runs),
        _velocity_chart(runs, run.score().since),
        _pose_chart(name, run, colours),
        stacked(f"Thrust under {name}", thrust, "seconds"),
        _context_chart(name, run, colours),
    ]


def dot_chart(title: str, panels: Mapping[str, list[Trace]], x_title: str) -> Chart:
    """Points side by side, on log scales so that none vanishes beside a larger one."""
    dots = {
        label: [each | {"mode": "markers", "offsetgroup": each["name"]} for each in traces]
        for label, traces in panels.items()
    }
    layout = (chart := stacked(title, dots, x_title, 170)).figure["layout"]
    for name in (name for name in layout if name.startswith("yaxis")):
        layout[name] |= {"type": "log", "minorloglabels": "complete", "exponentformat": "none"}
    layout["scattermode"] = "group"
    layout["xaxis"] |= {"type": "category", "automargin": True}
    return chart


def seed_chart(scores: Mapping[str, Mapping[int, Score]]) -> Chart:
    """`scores` holds each controller's score for each seed."""
    panels: dict[str, list[Trace]] = {label: [] for label in ("off station, cm", *_VELOCITY_LABELS)}
    for name, by_seed in scores.items():
        errors = [[100 * each.position_rms, *each.mae * TO_DISPLAY] for each in by_seed.values()]
        for traces, column in zip(panels.values(), np.transpose(errors).tolist(), strict=True):
            traces.append({"name": name, "x": list(by_seed), "y": column})
    return dot_chart("RMS distance and MAE for each seed, on log scales", panels, "seed")


def write_scores(
    path: Path,
    title: str,
    facts: str,
    scores: Mapping[str, Score],
    charts: Sequence[Chart],
    warnings: Sequence[str],
    settings: Mapping[str, Any],
    moving: bool = False,
) -> None:
    lines = [f"{facts} Thrust is the mean size of one thruster's force."]
    tails = (error_grid(scores, metric) for metric in ("rmse", "cvar"))
    sections: list[Grid | Chart] = [*main_grids(scores), *charts, *tails]
    warnings = run_warnings(scores, warnings)
    write_page(path, title, lines, sections, warnings, settings, run_answer(scores, moving))
