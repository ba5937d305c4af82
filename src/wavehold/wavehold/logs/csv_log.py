"""A table, ours or anyone's, as a log or as a record of waves."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from wavehold.core.errors import WaveholdError
from wavehold.core.state import Array
from wavehold.logs import qualisys
from wavehold.logs.checks.finding import in_a_map
from wavehold.logs.clock import in_order, seconds
from wavehold.logs.dates import TIME_FORMS
from wavehold.logs.headers import CALENDAR, OUR_NAMES, is_plain, parse_header
from wavehold.logs.layout import USE_A_MAP, Layout, header_score, mapped_columns, plain_layout
from wavehold.logs.log import COLUMNS, Log
from wavehold.logs.mapping import ColumnMap, from_rep103, to_our_units
from wavehold.logs.table import Sheet, Table, find_header, read_columns
from wavehold.logs.text import Text
from wavehold.logs.track import add_depth_from_altitude
from wavehold.logs.units import size_of, some_units
from wavehold.logs.vendor_tables import export_layout

_OF_A_LOG = {*OUR_NAMES, "altitude"} - {"elevation"}
# No sea is this warm in °C, so the ground station was set to US units.
WARMEST_WATER = 40.0


@dataclass(frozen=True)
class Rows:
    """A table's columns under our names, in order of time."""

    layout: Layout
    table: Table
    t: Array
    units: dict[str, str]  # as the file states them; else empty
    column_map: ColumnMap  # the user's, with what the format implies

    def converted(self, name: str, column: str = "") -> Array:
        """In our unit for `column`, which is the one of that name unless given."""
        return self.table[name] * self.column_map.factor(column or name, self.units[name])


def _find_layout(
    text: Text, column_map: ColumnMap, wanted: Collection[str]
) -> tuple[Sheet, Layout]:
    if found := qualisys.qualisys_layout(text, column_map):
        return found

    def score(cells: list[str]) -> int:
        export = export_layout(cells, column_map)
        return header_score(cells, column_map) + (len(export.columns) + 1 if export else 0)

    sheet = find_header(text, score)
    if (layout := export_layout(sheet.header, column_map)) is None:
        return sheet, plain_layout(sheet, column_map, wanted)
    for name, column in mapped_columns(sheet, column_map).items():
        if name not in layout.columns or layout.columns[name].at != column.at:
            layout.columns[name] = column
    return sheet, layout


def _stated_units(table: Table, layout: Layout, column_map: ColumnMap) -> dict[str, str]:
    units = {}
    for name, column in layout.columns.items():
        below = table.units.get(name, "")
        unit = column.unit if below in TIME_FORMS or is_plain(below, name) else below
        known = name not in _OF_A_LOG | {"elevation"} or below in TIME_FORMS
        if unit and not (known or size_of(unit, name)):
            problem = f"'{unit}' in the column '{table.labels[name]}' is no unit of {name}"
            if "\N{REPLACEMENT CHARACTER}" in unit:
                raise WaveholdError(f"{table.path}: {problem}; save the file as 'CSV UTF-8'")
            if name in column_map.units or name in column_map.scale:
                pass
            elif name in column_map.columns:
                table.warnings.append(f"{problem}, so the map's unit is used")
            else:
                raise WaveholdError(
                    f"{table.path}: {problem} that is known. If it is one of {some_units(name)}, "
                    f"{in_a_map({'units': {name: 'UNIT'}})}; to read it times a factor, "
                    f"`scale: {{{name}: FACTOR}}`; to leave it out, `ignore: [{name}]`"
                )
            unit = ""
        units[name] = unit
    return units


def read_rows(text: Text, column_map: ColumnMap, wanted: Collection[str]) -> Rows:
    sheet, layout = _find_layout(text, column_map, wanted)
    column_map = column_map.with_defaults(layout.settings)
    for name in (*column_map.ignore, *(("t", "interval", *CALENDAR) if column_map.rate else ())):
        layout.columns.pop(name, None)
    names = layout.columns.keys()
    if not (column_map.rate or names & {"t", "interval", "year"}):
        raise sheet.no_column("'t'", USE_A_MAP)
    if "elevation" in wanted and "elevation" not in names:
        raise sheet.no_column("'elevation'", USE_A_MAP)
    if not names & {*wanted, "height"} - {"t"}:
        if not any(parse_header(label)[0] == "elevation" for label in sheet.header):
            raise sheet.no_column("of ours but the time", USE_A_MAP)
        layout.warnings.append("it is a record of waves, for `wavehold sim --sea`")
    # In our order, each signal's columns lie side by side and need no copy.
    ordered = dict.fromkeys([*(name for name in OUR_NAMES if name in names), *names])
    table = read_columns(sheet, {name: layout.columns[name].at for name in ordered})
    table.warnings.extend(layout.warnings)
    units = _stated_units(table, layout, column_map)
    t = seconds(table, column_map, units.get("t", ""))
    return Rows(layout, *in_order(table, t, layout.shared_stamps), units, column_map)


def _with_minutes(rows: Rows, name: str, degrees: Array) -> Array:
    """Minutes and seconds may carry the sign of their degrees, or none."""
    table, size, negative = rows.table, np.abs(degrees), np.signbit(degrees)
    for part in (f"{name}_minutes", f"{name}_seconds"):
        # Beside decimal degrees, they only say the same again.
        if part in table and not np.nan_to_num(degrees % 1).any():
            size = size + np.abs(table[part]) * (size_of(rows.units[part], "arc") or np.nan)
            negative |= table[part] < 0
    if f"{name}_hemisphere" in table:
        negative |= table[f"{name}_hemisphere"] < 0
    return np.where(negative, -size, size)


def _raw(rows: Rows, signal: str) -> Array:
    """A signal's columns in the file's units, and NaN where the file marks them as not valid."""
    table, names = rows.table, COLUMNS[signal]
    raw = table.stacked(names)
    signs = [rows.layout.columns[name].sign if name in table else 1.0 for name in names]
    if min(signs) < 0:
        raw = raw * signs
    if signal == "velocity" and "valid" in table:
        raw = np.where(table["valid"][:, None] > 0, raw, np.nan)
    if signal == "location":
        raw = np.column_stack([*map(partial(_with_minutes, rows), names, raw.T)])
        if rows.layout.format != "CSV":  # until there is a fix, these programs write 0, 0
            raw[~raw.any(axis=1)] = np.nan
        if "fix" in table:
            raw[table["fix"] < 0] = np.nan
    return raw


def _describe_cell(table: Table, signal: str, row: int, column: int) -> str:
    name = COLUMNS[signal][column]
    cell = f"{table[name][row]:g} in column '{table.labels[name]}'"
    return f"{table.path}, line {table.lines[row]}: {cell}"


def _require_metric(rows: Rows, log: Log) -> None:
    """QGroundControl writes lengths in the units that it shows, and does not say which."""
    table, lengths = rows.table, {"height": "depth", "x": "x", "y": "y", "z": "z"}
    feet = {ours: "ft" for name, ours in lengths.items() if name in table}
    if not feet or rows.column_map.units:
        return
    feet |= {name: "ft/s" for name in COLUMNS["world_velocity"] if name in table}
    remedy = f"if it was set to feet, {in_a_map({'units': feet})}"
    if "water_temperature" in table and (table["water_temperature"] > WARMEST_WATER).mean() > 0.5:
        raise WaveholdError(
            f"{table.path}: its water temperature is in °F, and QGroundControl does not say what "
            f"its lengths are in; {remedy}, and if to metres, `units: {{depth: m}}`"
        )
    log.warn(f"QGroundControl does not state its lengths' unit, so metres are assumed; {remedy}")


def read_csv(text: Text, column_map: ColumnMap) -> Log:
    rows = read_rows(text, column_map, _OF_A_LOG)
    if rows.layout.format.startswith("Qualisys"):
        rows = replace(rows, table=qualisys.without_lost_frames(rows.table))
    table, t, column_map = rows.table, rows.t, rows.column_map
    log = Log(text.path.name, rows.layout.format, counts={"rows": len(t)}, warnings=table.warnings)
    log.duration = float(t[-1] - t[0])
    if log.format.startswith("QGroundControl"):
        _require_metric(rows, log)
    for name in OUR_NAMES:
        if name in table:
            stated = table.units.get(name) or rows.units[name]
            log.origins[name] = column_map.origin(name, table.labels[name], stated)
    for signal, names in COLUMNS.items():
        if found := [table.labels[name] for name in names if name in table]:
            describe_cell = partial(_describe_cell, table, signal)
            values = to_our_units(signal, _raw(rows, signal), column_map, describe_cell, rows.units)
            log.add(signal, t, values, " ".join(found))
            # A ground station exports columns for what the vehicle never sent.
            if signal not in log.signals and not log.format.startswith(("QGround", "Cockpit")):
                log.warn(f"no row has a valid {' '.join(found)}, so that is left out")
    if set(qualisys.MATRIX) <= set(table.names):
        angles = qualisys.angles_from(table.stacked(qualisys.MATRIX))
        turned = from_rep103("angles", angles) if column_map.frame == "flu" else angles
        log.add("angles", t, turned, "Rot[0] to Rot[8]")
    if "height" in table and "depth" not in column_map.ignore:
        log.add("depth", t, -rows.converted("height", "depth"), f"-{table.labels['height']}")
    if "altitude" in table and "depth" not in column_map.ignore:
        add_depth_from_altitude(
            log, t, rows.converted("altitude", "depth"), table.labels["altitude"]
        )
    return log
