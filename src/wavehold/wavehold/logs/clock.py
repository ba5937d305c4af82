"""A table's time in seconds, checked against its usual step."""

from typing import Any

import numpy as np
import polars as pl

from wavehold.core.errors import WaveholdError
from wavehold.core.state import Array
from wavehold.logs.checks.finding import in_a_map
from wavehold.logs.dates import (
    AMBIGUOUS_DAY,
    DATE,
    MINUTES_SECONDS,
    TIME_FORMS,
    TIME_OF_DAY,
    TWO_FIELDS,
)
from wavehold.logs.headers import CALENDAR
from wavehold.logs.log import (
    DAY,
    EPOCH_SECONDS,
    LATEST_SECONDS,
    MAX_DISORDER,
    counted_on,
    runs_backwards,
    usual_step,
)
from wavehold.logs.mapping import ColumnMap
from wavehold.logs.table import Table
from wavehold.logs.track import COARSEST_TICK, spread
from wavehold.logs.units import PACKED_TIME

YEAR = 365 * DAY
# A step this many times the usual one, and longer than a year, is no pause between dives.
LEAP = 1000
# What a header may say about a time such as 22:13, and the unit of its last field.
_TWO_FIELD_UNITS = {"mm:ss": "s", "hh:mm": "min", "h:mm": "min"}


def _calendar(table: Table) -> Array:
    *day, hour, minute, second, millisecond = table.stacked(CALENDAR).T
    try:
        dates = pl.select(pl.date(*(pl.lit(each).fill_nan(None) for each in day)))
    except pl.exceptions.PolarsError:
        raise WaveholdError(f"{table.path}: its year, month and day are not all dates") from None
    midnight = dates.to_series().dt.epoch("s").to_numpy()
    return np.asarray(
        midnight + 3600 * hour + 60 * minute + second + np.nan_to_num(millisecond) / 1000
    )


def _written_times(table: Table, column_map: ColumnMap, stated: str) -> Array:
    form, t = table.units["t"], table["t"]
    if form == DATE:
        return t
    if form == AMBIGUOUS_DAY:
        table.warnings.append(
            f"the date in '{table.labels['t']}' could have the day or the month first, so the time "
            "counts from that day's midnight; to keep the date, write it as 2024-03-01T10:00:00"
        )
    if form == TIME_OF_DAY and "date" in table:
        t = t + np.fmax.accumulate(np.nan_to_num(table["date"]))
    if form != TWO_FIELDS:
        return counted_on(t, 3600 if form == MINUTES_SECONDS else DAY)
    unit = _TWO_FIELD_UNITS.get(stated.lower(), "")
    if not column_map.states_unit("t", unit):
        row = int(np.isfinite(t).argmax())
        raise WaveholdError(
            f"{table.path}, line {table.lines[row]}: {t[row] // 60:02.0f}:{t[row] % 60:02.0f} in "
            f"'{table.labels['t']}' could be hh:mm or mm:ss; for hh:mm, "
            f"{in_a_map({'time_unit': 'min'})}, and for mm:ss, `time_unit: s`"
        )
    factor = column_map.factor("t", unit)
    return counted_on(np.asarray(t * factor), DAY)


def seconds(table: Table, column_map: ColumnMap, stated: str) -> Array:
    """The time of each row. `stated` is the unit in the header."""
    if column_map.rate:
        # An empty row is a missing sample, unless the file has one after every row.
        rows = (table.lines - table.lines[0]) / np.diff(table.lines).min(initial=2)
        return np.asarray(rows / column_map.rate)
    if "interval" in table:
        return np.asarray(np.nan_to_num(table["interval"]).cumsum() / 1000)
    if "t" not in table:
        return _calendar(table)
    if table.units.get("t") in TIME_FORMS:
        return _written_times(table, column_map, stated)
    if column_map.units.get("t", stated).lower().startswith(PACKED_TIME):
        hours, minutes = np.divmod(table["t"] // 100, 100)
        return counted_on(np.asarray(3600 * hours + 60 * minutes + table["t"] % 100), DAY)
    # As in a bag, a message's own stamp is better than the recorder's.
    stamped = "stamp" in table and (table["stamp"] > 0).all()
    name = "stamp" if stamped and not runs_backwards(table["stamp"] / 1e9) else "t"
    t = np.asarray(table[name] * column_map.factor("t", stated))
    if stated and t[0] > LATEST_SECONDS and not column_map.states_unit("t", ""):
        raise WaveholdError(
            f"{table.path}: '{table.labels['t']}' starts at {table[name][0]:.3g}, too late for "
            f"{stated} since 1970; {in_a_map({'units': {'t': 'UNIT'}})}"
        )
    return t


def _repeats(table: Table, t: Array) -> Any:
    """Whether each row is an exact copy of an earlier one."""
    rows = pl.DataFrame(np.column_stack([t, table.values]))
    return ~rows.select(pl.struct(pl.all()).is_first_distinct()).to_series().to_numpy()


def _refuse_step(table: Table, t: Array, row: int, problem: str) -> WaveholdError:
    """`row` is the one before the step."""
    label, remedy = table.labels.get("t", "t"), "split the file there, or delete the row"
    if (step := usual_step(t)) > 0:
        remedy += f"; to count the rows instead, {in_a_map({'rate': float(f'{1 / step:.4g}')})}"
    return WaveholdError(
        f"{table.path}, line {table.lines[row + 1]}: {label} {problem}, "
        f"but goes from {t[row]:.15g} to {t[row + 1]:.15g} s; {remedy}"
    )


def _require_fine_ticks(table: Table, t: Array) -> float:
    """The clock's own step, in a table whose rows may share a stamp."""
    ticks = np.unique(t)
    tick = usual_step(ticks) or np.inf
    if tick > COARSEST_TICK and len(ticks) < 0.8 * len(t):
        raise WaveholdError(
            f"{table.path}: {len(t)} rows have only {len(ticks)} different times; if a spreadsheet "
            f"has rounded '{table.labels.get('t', 't')}', use the file as it was exported"
        )
    return min(tick, COARSEST_TICK)


def in_order(table: Table, t: Array, shared_stamps: bool) -> tuple[Table, Array]:
    """The rows that have a time, with that time rising. No row that says anything new is lost."""
    if not (known := np.isfinite(t)).all():
        if not known.any():
            raise WaveholdError(f"{table.path}: '{table.labels.get('t', 't')}' holds no time")
        table, t = table.only(known), t[known]
    steps, is_track = np.diff(t), "lat" in table and "lon" in table
    if len(steps) > 1 and t[-1] < t[0] and steps.max() < 0 and t[-1] > EPOCH_SECONDS[0]:
        table, t, steps = table.only(slice(None, None, -1)), t[::-1], -steps[::-1]  # newest first
    if len(steps) and steps.min() <= 0:
        if is_track and not shared_stamps and (repeats := _repeats(table, t)).any():
            table, t = table.only(~repeats), t[~repeats]  # an acoustic link resends its fixes
            table.warnings.append(f"left out {repeats.sum()} rows that repeat an earlier row")
            steps = np.diff(t)
        back = steps < -MAX_DISORDER if shared_stamps else steps < 0 if is_track else steps <= 0
        if back.any():
            raise _refuse_step(table, t, int(back.argmax()), "must rise from row to row")
        if shared_stamps:
            _require_fine_ticks(table, t)
            # The last of the rows that share a stamp is the newest, and a signal keeps the first.
            order = np.lexsort((-table.lines, t))
            table, t = table.only(order), t[order]
        elif not steps.all():
            t = spread(t, _require_fine_ticks(table, t))
            table.warnings.append(
                f"{(steps == 0).sum()} rows have the time of the row before, "
                "and are spaced evenly up to the next"
            )
    if t[-1] - t[0] > YEAR and (steps := np.diff(t)).max() > max(YEAR, LEAP * usual_step(t)):
        problem = f"usually steps by {usual_step(t):.3g} s"
        raise _refuse_step(table, t, int(steps.argmax()), problem)
    return table, t
