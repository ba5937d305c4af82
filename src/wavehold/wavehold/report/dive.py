"""The holds in a recorded dive: how long each lasted, how well it held, and why it ended."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby

import numpy as np

from wavehold.core.state import Array
from wavehold.core.tracking import angles_between
from wavehold.logs.log import Log, LoggedStatus
from wavehold.report.answers import centimetres, figure, lasting
from wavehold.report.page import Chart, line, stacked
from wavehold.report.scores import Grid
from wavehold.util.metrics import rmse

MAX_NAMED = 3  # holds whose ends the opening names one by one


@dataclass(frozen=True, eq=False)
class Hold:
    start: float
    end: float
    ended: str  # why
    fallback: float  # seconds
    fallback_reasons: list[str]
    t: Array
    offset: Array  # from the reference, north, east and down; NaN on an axis that was not held
    turn: Array
    moved: bool  # whether the reference did

    @property
    def distance(self) -> Array:
        return np.asarray(np.sqrt(np.nansum(self.offset**2, axis=1)))

    @property
    def depth_only(self) -> Array:
        return np.isnan(self.offset[:, 0])


def _hold(log: Log, own: list[LoggedStatus], after: LoggedStatus | None, last: float) -> Hold:
    start, end = own[0].t, after.t if after else max(last, own[-1].t)
    if after is None:
        ended = "still holding when the recording ends"
    else:
        ended = after.reason if after.mode == "disengaged" else "engaged again"
    spans = np.diff([*(each.t for each in own), end]).tolist()
    fallen = {each: span for each, span in zip(own, spans, strict=True) if each.mode == "fallback"}

    position = log.signals["position"]
    t = position.t[(position.t >= start) & (position.t < end)]
    asked, attitude = log.signals["hold"].at(t), log.signals["attitude"].at(t)
    kept = (asked[:, 1] == 1) & np.isfinite(attitude).all(axis=1)  # it held a pose
    t, asked, attitude = t[kept], asked[kept], attitude[kept]
    offset = position.at(t) - asked[:, 2:5]
    newest = np.searchsorted([each.t for each in own], t, side="right") - 1
    offset[~np.array([each.holds_position for each in own])[newest], :2] = np.nan
    return Hold(
        start,
        end,
        ended,
        sum(fallen.values()),
        list(dict.fromkeys(each.reason for each in fallen)),
        t,
        offset,
        angles_between(asked[:, 5:9], attitude),
        bool(asked[:, 9:].any()),
    )


def holds_in(log: Log) -> Iterator[Hold]:
    if not log.has("position", "attitude", "hold"):
        return
    parts = groupby(log.statuses, lambda each: each.mode != "disengaged" and each.engagement)
    groups, last = [list(group) for _, group in parts], float(log.signals["position"].t[-1])
    for own, following in zip(groups, [*groups[1:], None], strict=False):
        if own[0].mode != "disengaged":
            yield _hold(log, own, following[0] if following else None, last)


def _endings(holds: list[Hold]) -> str:
    if len(holds) == 1:
        return f"How it ended: {holds[0].ended}."
    numbers: dict[str, list[str]] = {}
    for number, hold in enumerate(holds, start=1):
        numbers.setdefault(hold.ended, []).append(str(number))
    parts = [
        f"{why} ({len(each)} holds)" if each[MAX_NAMED:] else f"{why} (hold {', '.join(each)})"
        for why, each in numbers.items()
    ]
    return f"How they ended: {'; '.join(parts)}."


def dive_answer(log: Log, holds: list[Hold]) -> list[str]:
    if not holds:
        never = log.statuses and all(each.mode == "disengaged" for each in log.statuses)
        return [f"Nothing was held: {log.statuses[-1].reason}."] if never else []
    held = lasting(sum(each.end - each.start for each in holds))
    opening = f"Held for {held}" + (f" in {len(holds)} holds" if holds[1:] else "")
    distance = np.concatenate([each.distance for each in holds])
    if not len(distance):
        return [f"{opening}.", _endings(holds)]
    depth_only = float(np.concatenate([each.depth_only for each in holds]).mean())
    where = "the hold point" if any(each.moved for each in holds) else "station"
    answer = [
        f"{opening}, {centimetres(float(rmse(distance)))} off "
        f"{'its depth' if depth_only == 1 else where}.",
        _endings(holds),
        f"The distance is an RMS, by the vehicle's own estimate; at worst it was "
        f"{centimetres(distance.max())}.",
    ]
    if depth_only:
        part = "" if depth_only == 1 else f" for {max(depth_only, 0.01):.0%} of that time"
        answer[-1] += f" Nothing measured its position{part}, so only depth counts there."
    if fallback := sum(each.fallback for each in holds):
        answer[-1] += f" The fallback PID held for {lasting(fallback)} of it."
    return answer


def hold_grid(holds: list[Hold], origin: float) -> Grid:
    def errors(hold: Hold) -> list[str]:
        if not len(hold.t):
            return [""] * 4
        lengths = rmse(hold.distance), hold.distance.max(), rmse(hold.offset[:, 2])
        turn = np.degrees(rmse(hold.turn))
        return [figure(float(each)) for each in (*np.multiply(lengths, 100), turn)]

    rows = [
        [
            str(number),
            f"{hold.start - origin:.1f}",
            lasting(hold.end - hold.start),
            *errors(hold),
            hold.ended,
            f"for {lasting(hold.fallback)}: {'; '.join(hold.fallback_reasons)}"
            if hold.fallback_reasons
            else "",
        ]
        for number, hold in enumerate(holds, start=1)
    ]
    header = ["", "from, s", "lasted", "RMS cm", "worst cm", "depth cm", "attitude °"]
    return Grid("Each hold", [*header, "why it ended", "fallback"], rows)


def hold_chart(holds: list[Hold], origin: float, x_title: str) -> Chart:
    def joined(parts: Iterator[Array]) -> Array:
        return np.concatenate([np.append(each, np.nan) for each in parts])  # broken between holds

    t = np.concatenate([np.append(each.t, each.end) for each in holds]) - origin
    offsets = [
        line(name, t, 100 * joined(each.offset[:, axis] for each in holds))
        for axis, name in enumerate(("north", "east", "down"))
    ]
    panels = {
        "distance, cm": [line("error", t, 100 * joined(each.distance for each in holds))],
        "offset, cm": offsets,
        "attitude, °": [line("error", t, np.degrees(joined(each.turn for each in holds)))],
    }
    return stacked("How far off the hold point", panels, x_title)
