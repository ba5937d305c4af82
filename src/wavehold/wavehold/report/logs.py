"""A log's inspection and its replay, as text and as pages."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from wavehold.core.state import AXES, Array
from wavehold.logs.log import COLUMNS, Log, Signal
from wavehold.report.answers import figure
from wavehold.report.dive import dive_answer, hold_chart, hold_grid, holds_in
from wavehold.report.page import PALETTE, Chart, Trace, line, stacked, write_page
from wavehold.report.scores import Grid
from wavehold.util.metrics import rmse

if TYPE_CHECKING:  # replay loads the estimator, which inspect has no use for
    from wavehold.runtime.replay import About, Replay

PANELS = {
    "velocity": "velocity, m/s",
    "rates": "rates, rad/s",
    "command": "commands",
    "pwm": "PWM, µs",
    "angles": "attitude, rad",
    "position": "position, m",
    "depth": "depth, m",
    "acceleration": "acceleration, m/s²",
    "location": "{}, °",  # on one axis, both would look still
    "pressure": "pressure, Pa",
    "armed": "armed",
    "aided": "u, v measured",
}
# A clock that starts later than this is a date, and too long to read on an axis.
MAX_CLOCK = 1e6


def _time_axis(start: float) -> tuple[float, str]:
    """Its origin and title. On the log's own clock, a time in a note can be looked up."""
    return (start, f"seconds after {start:.2f}") if start > MAX_CLOCK else (0.0, "log time, s")


def _with_own_legends(title: str, panels: dict[str, list[Trace]], x_title: str) -> Chart:
    """Stacked panels of unlike signals, whose names would swamp a single legend."""
    chart, gap = stacked(title, panels, x_title, height=150), 0.22
    layout = chart.figure["layout"]
    layout["grid"]["ygap"] = gap
    for row, traces in enumerate(panels.values()):
        suffix, names = str(row + 1) if row else "", [trace["name"] for trace in traces]
        layout[f"legend{suffix}"] = layout["legend"] | {"x": 0, "y": 1 - row / (len(panels) - gap)}
        for trace in chart.figure["data"]:
            if trace["yaxis"] == f"y{suffix}":
                trace |= {"legend": f"legend{suffix}", "showlegend": len(names) > 1}
                trace["line"]["color"] = PALETTE[names.index(trace["name"])]
    return chart


def _drawn(signal: Signal, first: float, last: float) -> tuple[Array, Array]:
    """A state spans the chart, and any other signal is broken at its gaps."""
    if signal.lasting:
        t = np.append(signal.t, last).clip(first, last)
        return t, np.vstack([signal.values, signal.values[-1]])
    after = signal.gaps + 1
    t = np.insert(signal.t, after, signal.t[signal.gaps])
    return t, np.insert(signal.values, after, np.nan, axis=0)


def inspection_grids(found: dict[str, Any]) -> list[Grid]:
    counts = Grid(
        "Messages", ["", "count"], [[name, str(n)] for name, n in found["counts"].items()]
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
    signals = Grid("Signals", ["", "source", "Hz", "samples", "gaps (longest)"], rows)
    return [counts, signals] if rows else [counts]


def delay_line(delay: float | None) -> str:
    if delay is None:
        return "Delay from command to motion: not found"
    hint = " (the commands seem stamped late; see command_lag in a map)" if delay < -0.035 else ""
    return f"Delay from command to motion: {delay:.2f} s{hint}"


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
    left = training.get("left_to_pid", {})
    if len(left) == len(AXES):
        verdict = "only one that predicts. For control, record an identification run"
    for why in dict.fromkeys(left.values()):
        axes = ", ".join(axis for axis in left if left[axis] == why)
        verdict += f"; the PID keeps each axis where {why}: {axes}"
    return [
        f"{found['name']}: {found['format']}, "
        f"{found['messages']} messages over {found['duration']:.1f} s",
        f"Axes excited: {', '.join(excited) or 'none'}",
        f"Velocities measured: {', '.join(measured) or 'none'}",
        delay_line(delay),
        f"Can train a model: {verdict}",
        *([] if found["signals"] else ["Nothing in it is recognised; name its fields with --map"]),
    ]


def write_inspection(path: Path, log: Log, found: dict[str, Any]) -> None:
    shown = {name: log.signals[name] for name in PANELS if name in log.signals}
    ends = [signal.t[[0, -1]] for signal in shown.values() if not signal.lasting]
    ends = ends or [signal.t[[0, -1]] for signal in shown.values()] or [np.zeros(2)]
    first, last = float(np.min(ends)), float(np.max(ends))
    origin, seconds = _time_axis(first)
    panels: dict[str, list[Trace]] = {}
    for name, signal in shown.items():
        t, values = _drawn(signal, first, last)
        for label, column in zip(COLUMNS.get(name, [name]), values.T, strict=True):
            if np.isfinite(column[0]):
                trace = line(label, t - origin, column, steps=signal.lasting)
                panels.setdefault(PANELS[name].format(label), []).append(trace)
    counts, *signals = inspection_grids(found)
    charts = [_with_own_legends("Signals over time", panels, seconds)] if panels else []
    title, *facts = inspection_lines(found)
    sections: list[Grid | Chart] = [*signals, *charts, counts]
    if holds := list(holds_in(log)):  # a pilot has no use for what training needs to know
        rest = Grid("For training", [""], [[each] for each in facts])
        drawn = [hold_chart(holds, origin, seconds)] if any(len(each.t) for each in holds) else []
        sections, facts = [hold_grid(holds, origin), *drawn, *sections, rest], []
        if log.settings.get("simulated") is True:
            facts.append("This dive was simulated.")
    write_page(path, title, facts, sections, log.warnings, log.settings, dive_answer(log, holds))


def _comparable(result: "Replay") -> Any:
    return np.isfinite(result.logged).all(axis=1) & np.isfinite(result.estimate).all(axis=1)


def _replay_answer(result: "Replay") -> list[str]:
    def size(commands: Array) -> str:
        return f"{figure(100 * float(rmse(commands.ravel())))}%"

    if not (both := _comparable(result)).any():
        return [f"It would have used {size(result.command)} of full command (RMS)."]
    own, logged = result.command[both], result.logged[both]
    return [
        f"It would have used {size(own)} of full command, against {size(logged)} in the log.",
        f"Those are the RMS over all six axes. The two differ by {size(own - logged)}.",
    ]


def replay_grid(result: "Replay") -> Grid:
    both = _comparable(result)
    rows = {"replayed": result.command[both] if both.any() else result.command}
    if both.any():
        rows["logged"] = result.logged[both]
        rows["difference"] = (result.command - result.logged)[both]
    cells = [[name, *(f"{value:.4f}" for value in rmse(each))] for name, each in rows.items()]
    return Grid("RMS of the axis commands", ["", *AXES], cells)


def write_replay(path: Path, about: "About", result: "Replay", warnings: list[str]) -> None:
    origin, seconds = _time_axis(result.t[0])
    t = result.t - origin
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
        _with_own_legends("The motion that it saw", motion, seconds),
    ]
    facts = [
        f"The state comes from {about.source}. "
        "The vehicle moved under the logged commands, not these."
    ]
    title = f"{about.controller} replayed on {about.log}"
    write_page(path, title, facts, sections, warnings, about.settings, _replay_answer(result))
