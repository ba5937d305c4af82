"""A log's inspection and its replay, as text and as pages."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from wavehold.logs.log import COLUMNS, Log
from wavehold.report.page import Chart, line, stacked, write_page
from wavehold.report.scores import Grid
from wavehold.state import AXES

if TYPE_CHECKING:  # replay loads the estimator, which inspect has no use for
    from wavehold.studies.replay import About, Replay

PANELS = {
    "velocity": "velocity, m/s",
    "rates": "rates, rad/s",
    "command": "commands",
    "pwm": "PWM, µs",
    "angles": "attitude, rad",
    "position": "position, m",
    "depth": "depth, m",
    "acceleration": "acceleration, m/s²",
    "location": "location, °",
    "pressure": "pressure, Pa",
    "armed": "armed",
    "aided": "u, v measured",
}


def inspection_grids(found: dict[str, Any]) -> list[Grid]:
    counts = Grid(
        "Messages", ["", "count"], [[name, str(count)] for name, count in found["counts"].items()]
    )
    rows = [
        [
            name,
            each["source"],
            f"{each['rate']:.4g}" if each["rate"] else "",
            str(each["samples"]),
            f"{each['gaps']} ({each['longest_gap']:.2f} s)" if each["gaps"] else "0",
        ]
        for name, each in found["signals"].items()
    ]
    return [
        counts,
        *([Grid("Signals", ["", "", "Hz", "samples", "gaps (longest)"], rows)] if rows else []),
    ]


def delay_line(delay: float | None) -> str:
    text = f"Delay from command to motion: {'not found' if delay is None else f'{delay:.2f} s'}"
    late = delay is not None and delay < -0.02
    return text + " (the commands seem stamped late; see command_lag in a map)" * late


def inspection_lines(found: dict[str, Any]) -> list[str]:
    measured = [
        name if share == 1 else f"{name} ({share:.0%} of the time)"
        for name, share in found["measured"].items()
        if share
    ]
    excited = [axis for axis, moved in found["excited"].items() if moved]
    training, delay = found["training"], found["delay"]
    verdict = (
        f"yes, on {training['seconds']:.0f} s at {training['rate']:g} Hz"
        if training["possible"]
        else f"no: {training['reason']}"
    )
    return [
        f"{found['name']}: {found['format']}, "
        f"{found['messages']} messages over {found['duration']:.1f} s",
        f"Axes excited: {', '.join(excited) or 'none'}",
        f"Velocities measured: {', '.join(measured) or 'none'}",
        delay_line(delay),
        f"Can train a model: {verdict}",
    ]


def write_inspection(path: Path, log: Log, found: dict[str, Any]) -> None:
    shown = {name: log.signals[name] for name in PANELS if name in log.signals}
    start = min((signal.t[0] for signal in shown.values() if not signal.lasting), default=0.0)
    panels = {
        PANELS[name]: [
            line(
                label,
                np.insert(
                    (signal.t - start).clip(0), signal.gaps + 1, signal.t[signal.gaps] - start
                ),
                np.insert(column, signal.gaps + 1, np.nan),
                steps=signal.lasting,
            )
            for label, column in zip(COLUMNS.get(name, [name]), signal.values.T, strict=True)
            if np.isfinite(column[0])
        ]
        for name, signal in shown.items()
    }
    counts, *signals = inspection_grids(found)
    charts = [stacked("Signals over time", panels, f"seconds after {start:.2f}")] if panels else []
    title, *facts = inspection_lines(found)
    write_page(path, title, facts, [*signals, *charts, counts], log.warnings, log.settings)


def replay_grid(result: "Replay") -> Grid:
    both = np.isfinite(result.logged).all(axis=1) & np.isfinite(result.estimate).all(axis=1)
    rows = {"replayed": result.command[both] if both.any() else result.command}
    if both.any():
        rows |= {
            "logged": result.logged[both],
            "difference": (result.command - result.logged)[both],
        }
    cells = [
        [name, *(f"{value:.4f}" for value in np.sqrt(np.square(each).mean(axis=0)))]
        for name, each in rows.items()
    ]
    return Grid("RMS of the axis commands", ["", *AXES], cells)


def write_replay(path: Path, about: "About", result: "Replay", warnings: list[str]) -> None:
    t, seconds = result.t - result.t[0], f"seconds after {result.t[0]:.2f}"
    commands = {
        axis: [
            line(about.controller, t, result.command[:, place]),
            line("logged", t, result.logged[:, place]),
        ]
        for place, axis in enumerate(AXES)
    }
    motion = {
        PANELS[name]: [
            line(label, t, result.estimate[:, first + place])
            for place, label in enumerate(COLUMNS[name])
        ]
        for name, first in (("velocity", 7), ("rates", 10))
    }
    sections: list[Grid | Chart] = [
        replay_grid(result),
        stacked("What it would have commanded, beside what was commanded", commands, seconds),
        stacked("The motion that it saw", motion, seconds),
    ]
    facts = [
        f"The state comes from {about.source}. "
        "The vehicle moved under the logged commands, not these."
    ]
    write_page(
        path,
        f"{about.controller} replayed on {about.log}",
        facts,
        sections,
        warnings,
        about.settings,
    )
