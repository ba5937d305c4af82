"""Routes from CSV files, as people type or save them."""

import csv
import math
import re
from pathlib import Path

import numpy as np

from wavehold.core.errors import WaveholdError
from wavehold.core.settings import validate
from wavehold.core.state import Array
from wavehold.guidance.orders import MAX_WAYPOINTS, Route
from wavehold.logs.table import SEPARATORS, Sheet, Table, find_header, read_columns, split_line
from wavehold.logs.text import Text
from wavehold.logs.units import size_of

COLUMNS = ("forward", "right", "down", "turn")
MAX_BYTES = 2_000_000
_LABEL = re.compile(rf"[\W_]*({'|'.join(COLUMNS)})[\s_,/]*(.*)", re.I)
_NUMBER = r"[-+\N{MINUS SIGN}]?[\d.,]*\d[\d.,]*([eE][-+]?\d+)?"
_ONLY_NUMBERS = re.compile(r"[-+\N{MINUS SIGN}\d\s.,;|\"eE]*\d[\s.,;|\"]*")
# A column of numbers under any other name is a mistake, such as "foward" or "depth".
_COUNTERS = re.compile(
    r"\W*(|n|no|nr|num|number|id|index|row|step|wp|point|waypoint|name)\W*", re.I
)
# A spreadsheet's error, such as #REF!, is no comment.
_COMMENT = re.compile(r"\s*(#(?![A-Z/0]+[!?]|N/A)|```|sep=)")
_HINT = f"a route's columns are {', '.join(COLUMNS)}"


def read_route(source: Path | str | bytes, name: str = "the route") -> Route:
    """From a file, or from the content of one, which messages then call `name`.

    A string is a file's name, unless it holds a line end or only numbers.
    """
    if isinstance(source, str) and (re.search("[\r\n]", source) or _ONLY_NUMBERS.fullmatch(source)):
        source = source.encode(errors="replace")
    if not isinstance(source, bytes):
        name = str(source)
        try:
            with Path(source).open("rb") as file:
                source = file.read(MAX_BYTES + 1)
        except (OSError, ValueError) as error:
            raise WaveholdError(f"{name}: {getattr(error, 'strerror', error)}") from None
    if len(source) > MAX_BYTES:
        raise WaveholdError(f"{name}: a route may hold {MAX_BYTES // 10**6} MB at most")
    try:
        sheet = _sheet(source, Path(name))
        table = read_columns(sheet, indices := _indices(sheet))
        if len(table.lines) > MAX_WAYPOINTS:
            raise WaveholdError(f"{name}: a route may have {MAX_WAYPOINTS} rows at most")
        _refuse_placeholders(sheet, indices)
    except csv.Error as error:
        raise WaveholdError(f"{name}: not CSV: {error}") from None
    rows = np.stack([_column(table, column) for column in table.names], axis=1).tolist()
    waypoints = [dict(zip(table.names, row, strict=True)) for row in rows]
    return validate(Route, {"waypoints": waypoints}, name)


def _score(cells: list[str]) -> int:
    return sum(_is_label(cell) for cell in cells)


def _is_label(cell: str) -> bool:
    match = _LABEL.fullmatch(cell.strip())
    return bool(match and (not match[2] or match[2][0] in "([" or _size(match[1], match[2])))


def _size(column: str, unit: str) -> float | None:
    if column.lower() != "turn":
        return size_of(unit, "x")
    radians = size_of(unit, "yaw")
    return radians and math.degrees(radians)


def _sheet(content: bytes, path: Path) -> Sheet:
    lines = content.decode("utf-8-sig", "replace").splitlines()
    # Comments become empty lines, so that a message can still name the right line.
    for number, line in enumerate(lines):
        words = re.split(r"[\s,;|]+", re.sub(r"[(\[].{0,20}?[)\]]", "", line[:200]).strip("# "))
        if _COMMENT.match(line) and _score(words) < max(len(words) - 1, 1):
            lines[number] = ""
    first = next((line for line in lines if line.strip(' \t,;|"')), "")
    if not _ONLY_NUMBERS.fullmatch(first[:200]):
        return find_header(_text(path, lines), _score)
    separator = next((each for each in SEPARATORS[1:] + "," if each in first.strip()), " ")
    if separator == " ":
        lines = [" ".join(line.split()) for line in lines]
    if len(split_line(lines[0].strip(" \t,;|")[:200], separator)) > len(COLUMNS):
        raise WaveholdError(f"{path}: it has more than four columns, so name them; {_HINT}")
    return Sheet(_text(path, lines), 0, separator, list(COLUMNS))


def _text(path: Path, lines: list[str]) -> Text:
    # With a last line end, a short last row is not taken for a log that was cut off.
    return Text(path, "\n".join([*lines, ""]).encode(), False)


def _indices(sheet: Sheet) -> dict[str, int]:
    indices: dict[str, int] = {}
    if not _score(sheet.header):
        hint = "; without a header, the first line must be numbers"
        raise sheet.no_column(" or ".join(map(repr, COLUMNS)), hint)
    for index, cell in enumerate(map(str.strip, sheet.header)):
        if _is_label(cell) and (match := _LABEL.fullmatch(cell)):
            if indices.setdefault(column := match[1].lower(), index) != index:
                raise WaveholdError(f"{sheet.text.path}: more than one column is called '{column}'")
        elif not _COUNTERS.fullmatch(cell) and any(
            re.fullmatch(_NUMBER, each[:40]) for each in sheet.sample(index)
        ):
            raise WaveholdError(f"{sheet.text.path}: unknown column '{cell[:40]}'; {_HINT}")
    return indices


def _refuse_placeholders(sheet: Sheet, indices: dict[str, int]) -> None:
    """In a log, NaN or n/a is a gap. Here it would pass for a zero, or lose a waypoint."""
    lines = bytes(sheet.text.content).decode().splitlines()[sheet.first_row :]
    for number, line in enumerate(lines, sheet.first_row + 1):
        cells = split_line(line, sheet.separator) if line else []
        for column, index in indices.items():
            cell = cells[index].strip() if index < len(cells) else ""
            if cell and not (re.search(r"\d", cell) or _size(column, cell)):
                raise WaveholdError(
                    f"{sheet.text.path}, line {number}: {cell[:40]!r} in '{column}' is not a number"
                )


def _column(table: Table, column: str) -> Array:
    label = _LABEL.fullmatch(table.labels[column])
    unit = table.units.get(column) or (label[2] if label else "")
    if (size := _size(column, unit) if unit else 1.0) is None:
        raise WaveholdError(f"{table.path}: '{column}' cannot be in {unit[:40]}")
    values = np.where(np.isnan(table[column]), 0.0, table[column] * size)
    # An empty cell could mean zero or no change, which differ after any other value.
    unclear = np.isnan(table[column]) & np.concatenate([[False], values[:-1] != 0])
    if (bad := unclear | np.isinf(values)).any():
        raise WaveholdError(
            f"{table.path}, line {table.lines[bad.argmax()]}: '{column}' needs a number; "
            "each row counts from the hold point at the start"
        )
    return values
