"""The small tables that come with a track, in SI units and degrees."""

from collections.abc import Callable, Mapping
from dataclasses import replace

import numpy as np

from wavehold.core.errors import WaveholdError
from wavehold.logs.dates import TIME_FORMS
from wavehold.logs.headers import is_plain
from wavehold.logs.table import Sheet, Table, find_header, read_columns
from wavehold.logs.text import Text
from wavehold.logs.units import is_packed, size_of, some_units, unpacked


def read_named(
    text: Text, name_of: Callable[[str], tuple[str, str] | None], kinds: Mapping[str, str]
) -> tuple[Sheet, Table]:
    """`name_of` gives a header's name and unit. `kinds` gives the log's column with those units."""
    sheet = find_header(
        text, lambda cells: len({found[0] for found in map(name_of, cells) if found})
    )
    indices, stated = dict[str, int](), {}
    for index, label in enumerate(sheet.header):
        if found := name_of(label):
            if (other := indices.setdefault(found[0], index)) != index:
                raise WaveholdError(
                    f"{text.path}: both '{sheet.header[other]}' and '{label}' give the "
                    f"{found[0]}; delete or rename one"
                )
            stated[found[0]] = found[1]
    if not indices:
        raise sheet.no_column(", ".join(kinds))
    table = read_columns(sheet, indices)
    values = table.values.copy()
    for place, name in enumerate(table.names):
        below, kind = table.units.get(name, ""), kinds[name]
        unit = stated[name] if is_plain(below, kind) else below
        if not unit or unit in TIME_FORMS:
            continue
        if not (size := size_of(unit, kind)):
            raise WaveholdError(
                f"{text.path}: '{unit}' in the column '{table.labels[name]}' is not one of "
                f"{some_units(kind)}"
            )
        values[:, place] = unpacked(values[:, place]) if is_packed(unit) else values[:, place]
        values[:, place] *= np.degrees(size) if kind == "yaw" else size
    return sheet, replace(table, values=values)
