"""Numeric CSV files as people save them."""

import csv
import re
import signal
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from wavehold.core.errors import WaveholdError
from wavehold.core.state import Array
from wavehold.logs.cells import as_numbers
from wavehold.logs.text import Text
from wavehold.logs.units import is_unit
from wavehold.util.files import new_file

# Importing polars makes Ctrl-C wait for blocking calls, such as a wait for a worker. Undo that.
if hasattr(signal, "siginterrupt"):
    signal.siginterrupt(signal.SIGINT, True)
# polars panics on a signal during its first conversion to numpy, so make that one now.
pl.Series([0.0]).to_numpy()

SEPARATORS = ",;\t|"
TAIL_BYTES = 50_000
SAMPLE_ROWS = 10
_MARKUP = re.compile(r"\s*(?:(<[?\w])|\{|\[\s*[{[])")
_DATA_ROW = re.compile(r"""[\s,;|"]*[-+]?\.?\d[^,;\t| ]*[,;\t| ]""")
_FORMULA = r"^(\s*[-+=@]|[\t\r])"
_ODD_QUOTES = re.compile(rb'^(?>(?:[^"\n]*+"[^"\n]*+")*)[^"\n]*+"', re.MULTILINE)
_SPARE = "beyond the header"


@dataclass(frozen=True)
class Sheet:
    """A table whose header has been found."""

    text: Text
    first_row: int  # the number of lines above it
    separator: str
    header: list[str]

    @cached_property
    def _first_rows(self) -> list[list[str]]:
        lines = self.text.opening[self.first_row :][:SAMPLE_ROWS]
        return [split_line(line, self.separator) for line in lines]

    def sample(self, column: int) -> set[str]:
        """What the first rows hold in that column, in lower case."""
        return {row[column].strip().lower() for row in self._first_rows if column < len(row)} - {""}

    def no_column(self, missing: str, hint: str = "") -> WaveholdError:
        if "\0" in "".join(self.header):
            return WaveholdError(
                f"{self.text.path}: not UTF-8 text; unpack a compressed log, "
                "or save a table or a spreadsheet as 'CSV UTF-8'"
            )
        if markup := _MARKUP.match("".join(self.text.opening[:2])):
            return WaveholdError(
                f"{self.text.path}: this kind of {'XML' if markup[1] else 'JSON'} cannot be read; "
                "export it as CSV, or a track as GPX"
            )
        found = ", ".join(name.strip() for name in self.header if name.strip())[:150] or "nothing"
        return WaveholdError(f"{self.text.path}: no column {missing}; found {found}{hint}")


@dataclass(frozen=True)
class Table:
    """The columns that were asked for. An empty cell is NaN."""

    path: Path
    names: list[str]
    values: Array  # a column for each name
    lines: NDArray[np.int64]  # each row's line in the file
    warnings: list[str]
    labels: dict[str, str]  # each name as in the file
    units: dict[str, str]  # those under the header or in the cells, and the form of a time

    def __contains__(self, name: str) -> bool:
        return name in self.names

    def __getitem__(self, name: str) -> Array:
        return self.values[:, self.names.index(name)]

    def stacked(self, names: Sequence[str]) -> Array:
        """These columns side by side. One that the file lacks is NaN."""
        if names[0] in self:
            start = self.names.index(names[0])
            run = slice(start, start + len(names))
            if self.names[run] == list(names):
                return self.values[:, run]  # the usual case, with no copy
        missing = np.full(len(self.lines), np.nan)
        return np.stack([self[name] if name in self.names else missing for name in names]).T

    def only(self, rows: Any) -> "Table":
        return replace(self, values=self.values[rows], lines=self.lines[rows])


def split_line(line: str, separator: str) -> list[str]:
    return next(csv.reader([line], delimiter=separator))


def find_header(text: Text, score: Callable[[list[str]], int]) -> Sheet:
    """Take the line and the separator whose cells score highest, as a header."""
    best, sheet = (-1, False, False), Sheet(text, 1, ",", [])
    # Names and titles hold spaces too, so a space parts only rows that have no other separator.
    last = next(filter(str.strip, reversed(text.opening)), "")
    separators = SEPARATORS if any(each in last for each in SEPARATORS) else SEPARATORS + " "
    for number, line in enumerate(text.opening):
        if number and _DATA_ROW.match(line):
            if best[0] > 1:
                break
            continue
        for separator in (each for each in separators if each == "," or each in line):
            cells = split_line(line, separator)
            # On a tie, prefer any separator to a space, and any line to an empty one.
            if (rank := (score(cells), separator != " ", bool(cells))) > best:
                best, sheet = rank, Sheet(text, number + 1, separator, cells)
    if sheet.separator == " " and {"", "#"} & set(sheet.header):  # lined up, or from numpy
        content = re.sub(rb"(?m)^[# ]+| +(?= |\r?$)", b"", text.content)
        if len(content) < len(text.content):
            return find_header(replace(text, content=content), score)
    return sheet


def _ends_in_mid_row(tail: bytes, separator: str) -> bool:
    """Whether a last line without a line end lacks cells, or ends in part of a number."""
    lines = tail.rsplit(b"\n", 11)[-11:]
    *above, last = (line.strip(b"\r").split(separator.encode()) for line in lines)
    if not above or not any(cell.strip() for cell in last):
        return False
    # Whole numbers of one width, such as PWM, show when digits are missing.
    widths = {len(row[-1]) if row[-1].isdigit() else 0 for row in above}
    return (
        len(last) < len(above[-1])
        or bool(re.fullmatch(rb"[-+]|[-+]?[\d.,]+[eE][-+]?", last[-1]))
        or (len(widths) == 1 and 0 < len(last[-1]) < widths.pop())
    )


def _units_row(text: pl.DataFrame) -> dict[str, str]:
    """The first row, if it holds units and no numbers."""
    cells = [(cell or "").strip("()[]") for row in text[:1].rows() for cell in row]
    if any(map(is_unit, cells)) and not any(re.match(r"[-+.]?\d[^/]*$", cell) for cell in cells):
        return dict(zip(text.columns, cells, strict=True))
    return {}


def read_columns(sheet: Sheet, indices: Mapping[str, int]) -> Table:
    path, content, warnings = sheet.text.path, sheet.text.content, []
    if sheet.text.cut or _ends_in_mid_row(content[-TAIL_BYTES:], sheet.separator):
        warnings.append("cut short; its last, partial row was left out")
        content = content[: content.rfind(b"\n", 0) + 1]

    def read(types: list[Any], columns: Mapping[str, int], **options: Any) -> pl.DataFrame:
        frame = pl.read_csv(
            content if isinstance(content, bytes) else path.absolute(),
            has_header=False,
            separator=sheet.separator,
            glob=False,
            skip_lines=sheet.first_row,
            schema={str(at): each for at, each in enumerate(types)},
            **options,
        )
        return pl.DataFrame([frame.to_series(at).alias(name) for name, at in columns.items()])

    first, width, used = sheet.first_row + 1, len(sheet.header), set(indices.values())
    labels = {name: sheet.header[index].strip() for name, index in indices.items()}
    units: dict[str, str] = {}
    try:
        numbers = read([pl.Float64 if at in used else pl.String for at in range(width)], indices)
    except pl.exceptions.PolarsError:
        # Some cells are not plain numbers. Reading text is slower, but handles or names them.
        try:
            text = read(
                [pl.String] * (width + 1),
                {**indices, _SPARE: width},
                missing_columns="insert",
                encoding="utf8-lossy",
                raise_if_empty=False,
            ).select(pl.all().str.strip_chars())
        except pl.exceptions.PolarsError:
            problem = "some have more cells than it"
            if stray := _ODD_QUOTES.search(content):
                number = 1 + content[: stray.start()].count(b"\n")
                problem = f"line {number} has a quotation mark without its pair"
            raise WaveholdError(f"{path}: the rows do not fit the header ({problem})") from None
        # A logger may end its rows with a one-letter flag that has no name.
        if (extra := text.drop_in_place(_SPARE).str.contains(r"\d|..")).any():
            raise WaveholdError(
                f"{path}: the rows do not fit the header "
                f"(line {first + extra.arg_true()[0]} has more cells than it)"
            ) from None
        if units := _units_row(text):
            text, first = text[1:], first + 1
        numbers, in_cells = as_numbers(text, labels, path, first)
        units = {name: unit for name, unit in (*units.items(), *in_cells.items()) if unit}
    lines = np.arange(first, first + numbers.height, dtype=np.int64)
    if all(column.has_nulls() for column in numbers):
        filled = numbers.select(pl.any_horizontal(pl.all().is_not_null())).to_series()
        numbers, lines = numbers.filter(filled), lines[filled.to_numpy()]
    if not len(lines):
        raise WaveholdError(f"{path}: no rows of numbers under the header")
    return Table(path, list(indices), numbers.to_numpy(), lines, warnings, labels, units)


def write_csv(path: Path, frame: pl.DataFrame) -> None:
    """An apostrophe goes before any text that a spreadsheet would run as a formula."""
    frame = frame.with_columns(pl.col(pl.String).str.replace(_FORMULA, "'${1}"))
    with new_file(path) as target:
        frame.rename(partial(re.sub, _FORMULA, r"'\1")).write_csv(target)


def write_table(path: Path, columns: Mapping[str, Array]) -> None:
    # Rounding drops the last-digit noise of sums such as 3 * 0.04, and adding 0 drops "-0.0".
    rounded = {name: column.round(9) + 0 for name, column in columns.items()}
    write_csv(path, pl.DataFrame(rounded, nan_to_null=True))
