"""One HTML page that needs no network."""

import base64
import html
import json
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from importlib.resources import files
from itertools import cycle
from pathlib import Path
from typing import Any

import numpy as np

from wavehold.core.errors import printable
from wavehold.core.state import Array
from wavehold.report.scores import Grid
from wavehold.util.files import new_file

COLOURS = {
    "surface": "#1a9e8f",
    "logged": "#8d99a6",
    "lstm-mpc": "#0b63ce",
    "lstm-mpc-fixed": "#123a6b",
    "lstm-mpc-paper": "#b8336a",
    "identify": "#7a4fbf",
    "pid": "#e8871e",
    "stabilize": "#8d99a6",
    "none": "#cdbb9b",
    "anfis": "#0b63ce",
    "anfis-7": "#5fb0f0",
    "anfis-adapting": "#123a6b",
    "fuzzy": "#2e9e4f",
    "fuzzy-pid": "#a3a020",
    "smc": "#d1453b",
    "bpnn": "#c86bb5",
    "neuro-sliding": "#4b3aa8",
    "reference": "#8d99a6",
    "error": "#1d2733",
    "trained": "#0b63ce",
    "untrained": "#cdbb9b",
}
# For any other name. One for each motor.
PALETTE = ("#0b63ce", "#e8871e", "#1a9e8f", "#d1495b", "#7b5ea7", "#8c6d31", "#e377c2", "#5c6670")
# More points in a line would make the page slow to open.
MAX_POINTS = 12_000

# Only these buttons: plotly's own set includes one that uploads the chart.
_CONFIG = {
    "responsive": True,
    "displaylogo": False,
    "modeBarButtons": [["zoom2d", "pan2d", "resetScale2d", "toImage"]],
    "toImageButtonOptions": {"format": "svg"},
}

Trace = dict[str, Any]


@dataclass(frozen=True)
class Chart:
    title: str
    figure: dict[str, Any]


def chart(title: str, data: list[Trace], layout: Mapping[str, Any], height: int) -> Chart:
    frame = {"height": height, "margin": {"t": 30, "b": 45, "l": 65, "r": 10}}
    return Chart(title, {"data": data, "layout": frame | dict(layout), "config": _CONFIG})


def colours_for(names: Collection[str]) -> dict[str, str]:
    spare = cycle([each for each in PALETTE if each not in map(COLOURS.get, names)] or PALETTE)
    return {name: COLOURS.get(name) or next(spare) for name in names}


def _is_marks(trace: Trace) -> bool:
    return trace.get("type") == "bar" or (trace.get("mode") == "markers" and "line" not in trace)


def stacked(
    title: str,
    panels: Mapping[str, list[Trace]],
    x_title: str,
    height: int = 135,
    chosen: Mapping[str, str] | None = None,
) -> Chart:
    """Panels above one another on one x axis, with a single legend. Colours may be `chosen`."""
    layout: dict[str, Any] = {
        "grid": {"rows": len(panels), "columns": 1, "pattern": "coupled", "ygap": 0.12},
        "legend": {"orientation": "h", "y": 1, "yanchor": "bottom"},
        "xaxis": {"title": {"text": x_title}},
    }
    names = dict.fromkeys(trace["name"] for traces in panels.values() for trace in traces)
    colours = colours_for(names) | dict(chosen or {})
    data, named = [], set()
    for number, (label, traces) in enumerate(panels.items(), start=1):
        suffix = str(number) if number > 1 else ""
        layout[f"yaxis{suffix}"] = {"title": {"text": label}, "zeroline": False, "automargin": True}
        # The first line is drawn on top, and the first bar or point on the left.
        for trace in traces if traces and _is_marks(traces[0]) else reversed(traces):
            name, styled = trace["name"], "marker" if _is_marks(trace) else "line"
            placed = {
                "yaxis": f"y{suffix}",
                "legendgroup": name,
                "legendrank": 1 + list(names).index(name),
                "showlegend": name not in named,
                styled: {"color": colours[name]} | trace.get(styled, {}),
            }
            data.append(trace | placed)
            named.add(name)
    return chart(title, data, layout, 90 + height * len(panels))


def line(name: str, t: Array, values: Array, steps: bool = False) -> Trace:
    if len(t) > MAX_POINTS:
        # The lowest and highest of each bin, so that thinning hides no peak.
        bins = np.arange(0, len(t), -(-2 * len(t) // MAX_POINTS))
        extremes = [pick.reduceat(values, bins) for pick in (np.minimum, np.maximum)]
        t, values = t[bins].repeat(2), np.column_stack(extremes).ravel()
    style = {"width": 1.3, "shape": "hv" if steps else "linear"} | (
        {"color": COLOURS[name]} if name in COLOURS else {}
    )
    mode = "lines" if len(t) > 1 else "markers"
    return {"name": name, "x": t.round(3), "y": values.round(6), "mode": mode, "line": style}


def _for_plotly(value: Any) -> Any:
    """Plotly reads tags in any label, so text is escaped. Arrays go as bytes, which is quicker."""
    if isinstance(value, np.ndarray) and value.ndim == 1 and value.dtype.kind in "fiu":
        return {"dtype": "f8", "bdata": base64.b64encode(value.astype("<f8").tobytes()).decode()}
    if isinstance(value, Mapping):
        return {key: _for_plotly(each) for key, each in value.items()}
    if isinstance(value, list | tuple | np.ndarray):
        return [each if isinstance(each, float) else _for_plotly(each) for each in value]
    return html.escape(printable(value), quote=False) if isinstance(value, str) else value


def write_page(
    path: Path,
    title: str,
    facts: Sequence[str],
    sections: Sequence[Grid | Chart],
    warnings: Sequence[str],
    settings: Mapping[str, Any],
    answer: Sequence[str] = (),
) -> None:
    """The `answer` comes before all else, and its first sentence is the largest on the page."""
    from jinja2 import Environment  # slow to load, and most commands write no page

    environment = Environment(autoescape=True)
    environment.filters |= {"text": lambda value: printable(str(value)), "figure": _for_plotly}
    script = files("plotly") / "package_data" / "plotly.min.js"
    page = environment.from_string(Path(__file__).with_suffix(".html").read_text("utf-8")).render(
        title=title,
        answer=answer,
        facts=facts,
        warnings=warnings,
        sections=sections,
        settings=json.dumps(settings, indent=1) if settings else "",
        plotly=any(isinstance(each, Chart) for each in sections) and script.read_text("utf-8"),
    )
    with new_file(path) as partial:
        partial.write_text(page, "utf-8")
