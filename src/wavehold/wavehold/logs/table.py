"""Numeric CSV files, plain or gzipped, as people save them."""

import csv
import re
import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl
from numpy.typing import NDArray

from wavehold.errors import WaveholdError
from wavehold.files import new_file
from wavehold.state import Array

MAX_BYTES = 1_000_000_000
HEADER_LINES = 50
SEPARATORS = ",;\t| "
_SI_UNITS = ("s", "m", "m/s", "rad", "rad/s", "us", "μs", "-")
_UNIT_SUFFIX = re.compile(rf"\s*[(\[]({'|'.join(_SI_UNITS)})[)\]]$")
_BLANKS = ["", "na", "n/a", "#n/a", "null", "none", "nan"]


@dataclass(frozen=True)
class Table:
    """The columns that were asked for and found. An empty cell is NaN."""

    path: Path
    numbers: pl.DataFrame
    lines: NDArray[np.int64]  # each row's line in the file
    warnings: list[str]

    def __getitem__(self, name: str) -> Array:
        return self.numbers[name].to_numpy()

    def stacked(self, names: Sequence[str]) -> Array:
        """These columns side by side. One that the file lacks is NaN."""
        known = self.numbers.columns
        columns = (pl.col(name) if name in known else pl.lit(np.nan) for name in names)
        return self.numbers.select(
            each.alias(str(place)) for place, each in enumerate(columns)
        ).to_numpy()

    def require_rising(self, name: str) -> None:
        values = self[name]
        known = np.isfinite(values)
        for row in np.flatnonzero(np.diff(values[known]) <= 0):
            raise WaveholdError(
                f"{self.path}, line {self.lines[known][row + 1]}: {name} must rise from row to row"
            )


def _key(name: str) -> str:
    return _UNIT_SUFFIX.sub("", name.strip().lstrip("#").strip().casefold()).replace(" ", "_")


def _content(path: Path) -> tuple[bytes, bool]:
    """The text, and whether a packed file was cut short."""
    content, cut = b"", False
    try:
        if (size := path.stat().st_size) <= MAX_BYTES:
            content = path.read_bytes()
        if content and path.suffix.lower() == ".gz":
            packed, blocks = content, []
            while packed and size <= MAX_BYTES:  # a file may be several, joined
                stream = zlib.decompressobj(wbits=31)
                blocks.append(stream.decompress(packed, MAX_BYTES + 1))
                packed, size, cut = stream.unused_data, sum(map(len, blocks)), not stream.eof
            content = b"".join(blocks)
    except (OSError, zlib.error) as error:
        raise WaveholdError(f"{path}: {getattr(error, 'strerror', None) or error}") from None
    if size > MAX_BYTES:
        raise WaveholdError(f"{path}: a table may hold {MAX_BYTES // 10**6} MB; split it")
    if b"\0" in content[:4096]:
        raise WaveholdError(f"{path}: not UTF-8 text; save it as 'CSV UTF-8'")
    return content if b"\n" in content else content.replace(b"\r", b"\n"), cut


def _header(content: bytes, keys: set[str]) -> tuple[int, str, list[str]]:
    """The line, separator and names of the row that holds most of the wanted columns."""
    lines = content[:100_000].decode("utf-8-sig", errors="replace").split("\n")[:HEADER_LINES]
    candidates = [
        (number, separator, next(csv.reader([line.replace("\r", "")], delimiter=separator)))
        for number, line in enumerate(lines)
        for separator in SEPARATORS
    ]
    return max(
        candidates,
        key=lambda row: (len(keys & set(map(_key, row[2]))), row[1] != " ", bool(row[2])),
    )


def read_table(path: Path, required: Sequence[str], optional: Sequence[str] = ()) -> Table:
    """Names match in any letter case, and may carry an SI unit in brackets."""
    (content, cut), wanted = _content(path), [*required, *optional]
    line, separator, header = _header(content, set(map(_key, wanted)))
    keys = [_key(name) for name in header]
    if missing := [name for name in required if _key(name) not in keys]:
        found = ", ".join(name.strip() for name in header if name.strip())[:150] or "nothing"
        raise WaveholdError(f"{path}: no column {', '.join(map(repr, missing))}; found {found}")
    places = {name: keys.index(_key(name)) for name in wanted if _key(name) in keys}
    if not places:
        raise WaveholdError(f"{path}: none of its columns is one of ours; name them with --map")
    end = content.rfind(b"\n") + 1
    last, before = content[end:], content[content.rfind(b"\n", 0, end - 1) + 1 : end]
    if cut := cut or (
        bool(last.strip()) and last.count(separator.encode()) < before.count(separator.encode())
    ):
        content = content[:end]
    for name in places:
        if keys.count(_key(name)) > 1:
            raise WaveholdError(f"{path}: more than one column is called '{name}'")
    read = partial(
        pl.read_csv, content, has_header=False, separator=separator, encoding="utf8-lossy"
    )
    kinds = {
        str(place): pl.Float64 if place in places.values() else pl.String
        for place in range(len(header))
    }
    chosen = [pl.nth(place).alias(name) for name, place in places.items()]
    first = line + 2
    try:
        numbers = read(skip_lines=line + 1, schema=kinds).select(chosen)
    except pl.exceptions.PolarsError:
        # Not plain numbers throughout. As text it is several times slower, but can say why.
        try:
            text = read(skip_lines=line, infer_schema=False)[1:].select(
                each.str.strip_chars() for each in chosen
            )
        except pl.exceptions.PolarsError as error:
            raise WaveholdError(
                f"{path}: the rows do not fit the header ({str(error).splitlines()[0]})"
            ) from None
        if text.height and all(
            (cell or "-").strip("()[]").casefold() in _SI_UNITS for cell in text.row(0)
        ):
            text, first = text[1:], first + 1
        numbers = _numbers(text, path, first)
    lines = np.arange(numbers.height, dtype=np.int64) + first
    if all(column.has_nulls() for column in numbers):
        filled = numbers.select(pl.any_horizontal(pl.all().is_not_null())).to_series()
        numbers, lines = numbers.filter(filled), lines[filled.to_numpy()]
    if not len(lines):
        raise WaveholdError(f"{path}: no rows of numbers under the header")
    return Table(path, numbers, lines, ["cut short; its last, partial row was left out"] * cut)


def _numbers(text: pl.DataFrame, path: Path, first_line: int) -> pl.DataFrame:
    # A comma is a decimal mark only in a file that never uses a point as one.
    if not any(column.str.contains(".", literal=True).any() for column in text):
        text = text.select(pl.all().str.replace(",", ".", literal=True))
    numbers = text.select(
        pl.all().str.replace("\N{MINUS SIGN}", "-", literal=True).cast(pl.Float64, strict=False)
    )
    for name in text.columns:
        for row in (numbers[name].is_null() & text[name].is_not_null()).arg_true():
            if (cell := text[name][row]).casefold() not in _BLANKS:
                problem = (
                    "has a comma, but others have a point" if "," in cell else "is not a number"
                )
                raise WaveholdError(
                    f"{path}, line {first_line + row}: {cell[:40]!r} in '{name}' {problem}"
                )
    return numbers


def write_table(path: Path, columns: Mapping[str, Array]) -> None:
    # Rounding drops the last-digit noise of sums such as 3 * 0.04, and adding 0 drops "-0.0".
    frame = pl.DataFrame({name: column.round(9) + 0 for name, column in columns.items()})
    with new_file(path) as target:
        frame.fill_nan(None).write_csv(target)
