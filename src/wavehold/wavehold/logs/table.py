"""Numeric CSV files, plain or gzipped, as people save them."""

import csv
import mmap
import re
import zlib
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache, partial
from pathlib import Path

import numpy as np
import polars as pl
from numpy.typing import NDArray

from wavehold.errors import WaveholdError
from wavehold.files import new_file
from wavehold.state import Array

MAX_BYTES = 1_000_000_000
HEADER_LINES = 50
PEEK_BYTES = 100_000
SEPARATORS = ",;\t| "
_SI_UNITS = ("s", "m", "m/s", "rad", "rad/s", "us", "μs", "-")
_UNIT_SUFFIX = re.compile(rf"\s*[(\[]({'|'.join(_SI_UNITS)})[)\]]$")
_NUMBERS_ONLY = re.compile(r"[-+\d.eE,;|\s]*")
_BLANKS = ["", "na", "n/a", "#n/a", "null", "none", "nan"]
_TRUTH = {"true": "1", "false": "0"}
_TIME_OF_DAY = r"^(?:(\d\d?):)?([0-5]?\d):([0-5]\d(?:\.\d*)?)$"
GZIP_MAGIC = b"\x1f\x8b"
# Given a header, the places of wanted columns that stand there under other names.
Aliases = Callable[[Sequence[str]], Mapping[str, int]]


@dataclass(frozen=True)
class Table:
    """The columns that were asked for and found. An empty cell is NaN."""

    path: Path
    numbers: pl.DataFrame
    lines: NDArray[np.int64]  # each row's line in the file
    warnings: list[str]
    labels: dict[str, str] = field(default_factory=dict)  # as in the file, with any unit below

    def __getitem__(self, name: str) -> Array:
        return self.numbers[name].to_numpy()

    def stacked(self, names: Sequence[str]) -> Array:
        """These columns side by side. One that the file lacks is NaN."""
        columns = {
            str(place): self.numbers.get_column(name, default=np.nan)
            for place, name in enumerate(names)
        }
        return pl.DataFrame(columns).to_numpy()

    def without_repeats(self, name: str) -> "Table":
        """Without the rows whose value in that column an earlier row has too."""
        first = self.numbers[name].is_first_distinct() | self.numbers[name].is_null()
        if first.all():
            return self
        note = f"left out {(~first).sum()} rows that repeat an earlier row's time"
        numbers, lines = self.numbers.filter(first), self.lines[first.to_numpy()]
        return Table(self.path, numbers, lines, [*self.warnings, note], self.labels)

    def require_rising(self, name: str) -> None:
        values = self[name]
        if (values[1:] > values[:-1]).all():
            return
        known = np.isfinite(values)
        for row in np.flatnonzero(np.diff(values[known]) <= 0):
            raise WaveholdError(
                f"{self.path}, line {self.lines[known][row + 1]}: {name} must rise from row to row"
            )


@cache
def column_key(name: str) -> str:
    return _UNIT_SUFFIX.sub("", name.strip().lstrip("#").strip().casefold()).replace(" ", "_")


def _content(path: Path) -> tuple[bytes | mmap.mmap, bool]:
    """The text, and whether it is known to be cut short. A plain file is mapped, not copied."""
    content: bytes | mmap.mmap = b""
    cut = False
    try:
        if 0 < (size := path.stat().st_size) <= MAX_BYTES:
            with path.open("rb") as file:
                content = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
        if content[:2] == GZIP_MAGIC:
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
    if content[-2:] == b"\0\0":  # what a power cut leaves
        content, cut = content[:].rstrip(b"\0"), True
    if b"\0" in content[:4096]:
        raise WaveholdError(
            f"{path}: not UTF-8 text; unpack a packed log, or save a table as 'CSV UTF-8'"
        )
    return content if content.find(b"\n", 0) >= 0 else content[:].replace(b"\r", b"\n"), cut


def _ends_in_mid_row(tail: bytes, separator: str) -> bool:
    """A last line with no line end may be whole, so it takes a sign that it is not."""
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


def _header(start: bytes, keys: set[str], aliases: Aliases) -> tuple[int, str, list[str]]:
    """The line, separator and names of the row that holds most of the wanted columns."""
    lines = start.decode("utf-8-sig", errors="replace").split("\n", HEADER_LINES)[:HEADER_LINES]
    candidates = [
        (number, separator, next(csv.reader([line.replace("\r", "")], delimiter=separator)))
        for number, line in enumerate(lines)
        if not number or not _NUMBERS_ONLY.fullmatch(line)
        for separator in SEPARATORS
    ]
    return max(
        candidates,
        key=lambda row: (
            len(keys & {*map(column_key, row[2]), *aliases(row[2])}),
            row[1] != " ",
            bool(row[2]),
        ),
    )


def read_table(
    path: Path,
    required: Sequence[str],
    optional: Sequence[str] = (),
    aliases: Aliases = lambda header: {},
) -> Table:
    """Names match in any letter case, and may carry an SI unit in brackets."""
    (content, cut), wanted = _content(path), [*required, *optional]
    line, separator, header = _header(content[:PEEK_BYTES], set(map(column_key, wanted)), aliases)
    keys, asked = [column_key(name) for name in header], set(map(column_key, wanted))
    for name, place in aliases(header).items():
        if name not in keys and keys[place] not in asked:
            keys[place] = name
    if missing := [name for name in required if column_key(name) not in keys]:
        found = ", ".join(name.strip() for name in header if name.strip())[:150] or "nothing"
        raise WaveholdError(f"{path}: no column {', '.join(map(repr, missing))}; found {found}")
    places = {name: keys.index(column_key(name)) for name in wanted if column_key(name) in keys}
    if not places:
        raise WaveholdError(f"{path}: none of its columns is one of ours; name them with --map")
    if cut := cut or _ends_in_mid_row(content[-PEEK_BYTES:], separator):
        content = content[: content.rfind(b"\n", 0) + 1]
    for name in places:
        if keys.count(column_key(name)) > 1:
            raise WaveholdError(f"{path}: more than one column is called '{name}'")
    read = partial(
        pl.read_csv,
        content if isinstance(content, bytes) else path.absolute(),
        has_header=False,
        separator=separator,
        encoding="utf8-lossy",
        glob=False,
    )
    kinds = {
        str(place): pl.Float64 if place in places.values() else pl.String
        for place in range(len(header))
    }

    def chosen(frame: pl.DataFrame) -> pl.DataFrame:
        return pl.DataFrame({name: frame.to_series(place) for name, place in places.items()})

    first, labels = line + 2, {name: header[place] for name, place in places.items()}
    try:
        numbers = chosen(read(skip_lines=line + 1, schema=kinds))
    except pl.exceptions.PolarsError:
        # Not plain numbers throughout. As text it is several times slower, but can say why.
        try:
            text = chosen(read(skip_lines=line, infer_schema=False)[1:])
        except pl.exceptions.PolarsError as error:
            raise WaveholdError(
                f"{path}: the rows do not fit the header ({str(error).splitlines()[0]})"
            ) from None
        text = text.select(pl.all().str.strip_chars())
        units = [(cell or "-").strip("()[]").casefold() for row in text[:1].rows() for cell in row]
        labelled = [f"{label} {unit}" for label, unit in zip(labels.values(), units, strict=False)]
        known = aliases(labelled).values()
        if units and all(
            unit in _SI_UNITS or (unit.isalpha() and place in known)
            for place, unit in enumerate(units)
        ):
            labels = dict(zip(labels, labelled, strict=True))
            text, first = text[1:], first + 1
        numbers = _numbers(text, path, first)
    lines = np.arange(first, first + numbers.height, dtype=np.int64)
    if all(column.has_nulls() for column in numbers):
        filled = numbers.select(pl.any_horizontal(pl.all().is_not_null())).to_series()
        numbers, lines = numbers.filter(filled), lines[filled.to_numpy()]
    if not len(lines):
        raise WaveholdError(f"{path}: no rows of numbers under the header")
    warnings = ["cut short; its last, partial row was left out"] * cut
    return Table(path, numbers, lines, warnings, labels)


def _elapsed(text: pl.Series) -> pl.Series:
    """Seconds from h:mm:ss, counted on past midnight, or from mm:ss, counted on past the hour."""
    parts = text.str.extract_groups(_TIME_OF_DAY).struct.unnest().cast(pl.Float64)
    hours, minutes, seconds = parts.get_columns()
    period = 86400 if hours.count() else 3600
    clock = (hours if hours.count() else 0) * 3600 + minutes * 60 + seconds
    return clock + period * (clock.forward_fill().diff() < -period / 2).fill_null(False).cum_sum()


def _column(text: pl.Series) -> pl.Series:
    """Numbers, true and false, or ISO 8601 and clock times as seconds. Any other cell is null."""
    numbers = text.str.replace("\N{MINUS SIGN}", "-", literal=True).cast(pl.Float64, strict=False)
    if numbers.count() or not text.count():
        return numbers
    if text.str.contains(r"^\d{4}-\d\d-\d\d[T ]\d").any():
        with suppress(pl.exceptions.PolarsError):
            times = text.str.to_datetime(time_unit="us", time_zone="UTC", strict=False)
            return times.dt.epoch("us") / 1e6
    if text.str.contains(_TIME_OF_DAY).any():
        return _elapsed(text).alias(text.name)
    return text.str.to_lowercase().replace(_TRUTH).cast(pl.Float64, strict=False)


def _numbers(text: pl.DataFrame, path: Path, first_line: int) -> pl.DataFrame:
    # A comma is a decimal mark only in a file that never uses a point as one.
    if not any(column.str.contains(".", literal=True).any() for column in text):
        text = text.select(pl.all().str.replace(",", ".", literal=True))
    numbers = pl.DataFrame([_column(column) for column in text])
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
