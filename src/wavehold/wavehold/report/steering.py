"""The tables and charts of the depth and heading studies, and of a trained ANFIS."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from wavehold.control.steering.sugeno import Sugeno
from wavehold.report.page import Chart, Trace, chart, line, stacked
from wavehold.report.scores import Grid
from wavehold.sim.mini_rov import TASKS, TEST
from wavehold.studies.steering import payload, steps
from wavehold.studies.steering.training import Trained

FINS = {"": "unlimited fins", "limited": "fins within 25°", "slow": "25° fins at 60°/s and 50 Hz"}
SHOWN = ("neuro-sliding", "smc", "bpnn")


def _cells(values: Iterable[float | None], digits: int = 3) -> list[str]:
    return ["never" if value is None else f"{value:.{digits}f}" for value in values]


def _about(case: str) -> str:
    axis, _, fins = case.partition("-")
    return f"{axis.capitalize()}, {FINS[fins]}"


def step_grid(found: steps.Steps, case: str) -> Grid:
    keys, paper = ("rise_time", "settling_time", "overshoot_percent"), steps.PAPER.get(case, {})
    header = ["", "rise s", "settle s", "overshoot %", "peak fin rad"]
    rows = []
    for each in found.responses:
        if (each.case, each.trial) == (case, "step"):
            ours = _cells(each.figures[key] for key in (*keys, "peak_fin"))
            theirs = _cells(paper[each.controller]) if each.controller in paper else [""] * 3
            rows.append([each.controller, *ours, *theirs * bool(paper)])
    title = _about(case)
    if paper:
        header += [f"paper: {name}" for name in header[1:4]]
        title += f", beside the paper's Table {5 if case == 'heading' else 6}"
    else:
        title += f"; no fin history settles before {found.fastest[case]:.2f} s"
    return Grid(title, header, rows)


def _trial_grid(case: str, responses: Sequence[steps.Response]) -> Grid:
    controllers = list(dict.fromkeys(each.controller for each in responses))
    rows: dict[str, list[str]] = {}
    for each in responses:
        keys = ("rms_error_percent", "final_error_percent", "overshoot_percent")
        cell = " / ".join(_cells((each.figures[key] for key in keys if key in each.figures), 1))
        rows.setdefault(each.trial, [each.trial]).append(cell)
    title = f"{_about(case)}: RMS error / final error / overshoot, in percent of the step"
    return Grid(title, ["", *controllers], list(rows.values()))


def _response_chart(title: str, responses: Sequence[steps.Response]) -> Chart:
    panels: dict[str, list[Trace]] = {}
    for each in responses:
        t, label = each.columns["t"], each.trial
        every = slice(None, None, max(len(t) // 1500, 1))
        for column in ("output", "fin") if label == "step" else ("output",):
            reference = [line("reference", t[every], each.columns["reference"][every])]
            name = column if label == "step" else label
            panels.setdefault(name, reference * (column == "output")).append(
                line(each.controller, t[every], each.columns[column][every])
            )
    return stacked(f"{title}, in metres and radians", panels, "seconds")


def _set_lines(system: Sugeno, label: str, index: int) -> Iterator[Trace]:
    x = np.linspace(-1.2, 1.2, 121)
    for centre, width in zip(system.centres[index], system.widths[index], strict=True):
        yield line(label, x, np.exp(-(((x - centre) / width) ** 2) / 2))


def anfis_charts(title: str, trained: Trained) -> list[Chart]:
    system = trained.system
    sets = {
        f"{name} / {system.scale[index]:.3g}": [
            *_set_lines(system, "trained", index),
            *_set_lines(trained.first, "untrained", index),
        ]
        for index, name in enumerate(("error", "rate"))
    }
    errors, rates = np.linspace(-1, 1, 41) * system.scale[:2, None]
    effort = system(np.stack(np.meshgrid(errors, rates), axis=-1))
    surface = {"type": "contour", "x": errors.tolist(), "y": rates.tolist(), "z": effort.tolist()}
    axes = {"xaxis": {"title": {"text": "error"}}, "yaxis": {"title": {"text": "rate of error"}}}
    curves = {
        name: [line("trained", np.arange(1.0, len(values) + 1), np.array(values))]
        for name, values in (("miss of the teacher", trained.taught), ("loop cost", trained.costs))
    }
    return [
        stacked(f"{title}: the sets before and after training", sets, "scaled input"),
        chart(f"{title}: the control surface", [surface | {"colorscale": "RdBu"}], axes, 380),
        stacked(f"{title}: training", curves, "epoch, then iteration"),
    ]


def steps_sections(found: steps.Steps) -> Iterator[Grid | Chart]:
    yield from (step_grid(found, case) for case in found.trained)
    for case, trained in found.trained.items():
        own = [each for each in found.responses if each.case == case]
        yield _response_chart(_about(case), [each for each in own if each.trial == "step"])
        if others := [each for each in own if each.trial != "step"]:
            yield _trial_grid(case, others)
            yield _response_chart(f"{_about(case)}: the trials", others)
        yield from anfis_charts(_about(case), trained)


def _display(task: str) -> tuple[float, str]:
    return (180 / np.pi, "°") if TASKS[task].vane else (100.0, "cm")


def payload_grid(outcomes: Sequence[payload.Outcome], task: str) -> Grid:
    (factor, unit), paper = _display(task), payload.PAPER.get(task, {})
    own = {each.controller: each.figures for each in outcomes if each.task == task}
    header = ["", f"1: {unit}", "1: N", f"5: {unit}", "5: N", "5: of smc", f"1 from rest: {unit}"]
    rows = []
    for name, figures in own.items():
        first, last = figures["test_1"], figures["test_5"]
        values = (
            *(factor * first["rms_error"], first["rms_thrust"]),
            *(factor * last["rms_error"], last["rms_thrust"]),
            last["rms_error"] / own["smc"]["test_5"]["rms_error"],
            factor * figures["with_dive"]["rms_error"],
        )
        theirs = _cells(paper[name], 2) if name in paper else [""] * 4
        rows.append([name, *_cells(values, 2), *theirs * bool(paper)])
    header += [f"paper {test}: {each}" for test in (1, 5) for each in ("cm", "V")] * bool(paper)
    return Grid(f"{task.capitalize()}: RMS error and thrust in tests 1 and 5", header, rows)


def payload_sections(outcomes: Sequence[payload.Outcome]) -> Iterator[Grid | Chart]:
    yield from (payload_grid(outcomes, task) for task in TASKS)
    for task in TASKS:
        (factor, unit), panels = _display(task), {}
        dives = {each.controller: each.first for each in outcomes if each.task == task}
        for test in (1, 5):
            start, end = payload.SPANS[f"test_{test}"]
            parts = {name: dives[name].between(start, end) for name in SHOWN}
            panels[f"test {test}, {unit}"] = [
                line(name, part.t % TEST, factor * (part.output - part.reference))
                for name, part in parts.items()
            ]
        panels["test 5, N"] = [
            line(name, part.t % TEST, part.thrust) for name, part in parts.items()
        ]
        yield stacked(f"{task.capitalize()}: error and thrust", panels, "seconds into the test")
