"""What every study leaves in its folder."""

import math
from collections.abc import Iterable, Mapping, Sequence
from itertools import count
from pathlib import Path
from typing import Any

import polars as pl

from wavehold.logs.table import write_csv
from wavehold.report.page import Chart, write_page
from wavehold.report.scores import Grid
from wavehold.util.files import file_stem, write_json


def free_table(folder: Path, name: str) -> Path:
    """Names that give the same file name, or none, are told apart by a number."""
    stem = file_stem(name) or "case"
    paths = (
        folder / (f"{stem}-{number}.csv" if number > 1 else f"{stem}.csv") for number in count(1)
    )
    return next(path for path in paths if not path.exists())


def write_case(folder: Path, name: str, rows: Iterable[Mapping[str, Any]]) -> None:
    write_csv(free_table(folder, name), pl.DataFrame(list(rows), infer_schema_length=None))


def _without_nan(value: Any) -> Any:
    """JSON cannot hold NaN or infinity, so they become null."""
    if isinstance(value, Mapping):
        return {key: _without_nan(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [_without_nan(each) for each in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def write_study(
    folder: Path,
    title: str,
    facts: Sequence[str],
    sections: Sequence[Grid | Chart],
    results: Mapping[str, Any],
    warnings: Sequence[str] = (),
    answer: Sequence[str] = (),
) -> None:
    write_json(folder / "results.json", _without_nan(results))
    write_page(
        folder / "report.html",
        title,
        facts,
        sections,
        warnings,
        results.get("settings", {}),
        answer,
    )
