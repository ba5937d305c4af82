"""A CSV, ours or anyone's, as a log."""

from pathlib import Path

import numpy as np

from wavehold.errors import WaveholdError
from wavehold.logs.log import COLUMNS, Log
from wavehold.logs.mapping import SECONDS, ColumnMap, to_our_units
from wavehold.logs.table import column_key, read_table
from wavehold.state import Array


def read_csv(path: Path, layout: ColumnMap) -> Log:
    clock = layout.columns.get("t", "t")
    required = list(dict.fromkeys([*([] if layout.rate else [clock]), *layout.columns.values()]))
    # A column that the map gives a meaning loses that of its name: with `p: roll`, it is no angle.
    claimed = {column_key(name) for name in layout.columns.values()}
    sources = {
        name: name for names in COLUMNS.values() for name in names if name not in claimed
    } | layout.columns
    theirs = {
        signal: [sources.get(name, "") for name in names] for signal, names in COLUMNS.items()
    }
    table = read_table(path, required, [name for name in sources.values() if name not in required])
    t: Array
    if layout.rate:
        # An empty row is a missing sample, unless the file has one after every row.
        t = (table.lines - table.lines[0]) / np.diff(table.lines).min(initial=2) / layout.rate
    else:
        table.require_rising(clock)
        t = table[clock] * (SECONDS[layout.time_unit] * layout.scale.get("t", 1.0))

    known = t if np.isfinite(t[[0, -1]]).all() else t[np.isfinite(t)]
    if not len(known):
        raise WaveholdError(f"{path}: the column '{clock}' holds no time")
    log = Log(path.name, "CSV", counts={"rows": len(t)}, warnings=table.warnings)
    log.duration = float(known[-1] - known[0])
    for signal, names in theirs.items():
        if found := [name for name in names if name in table.numbers]:
            raw = table.stacked(names)

            def where(row: int, column: int, names: list[str] = names) -> str:
                value = table[names[column]][row]
                return f"{path}, line {table.lines[row]}: {value:g} in column '{names[column]}'"

            log.add(signal, t, to_our_units(signal, raw, layout, where), " ".join(found))
    return log
