"""One line of a sweep file's lists, and the variants that it stands for."""

import json
import math
from collections.abc import Iterator, Mapping
from itertools import product
from pathlib import Path, PureWindowsPath
from typing import Any, NamedTuple

from wavehold.core.errors import WaveholdError
from wavehold.core.settings import overlay

MAX_VARIANTS = 2000
DEFAULT = "default"


class Variant(NamedTuple):
    label: str
    use: str  # a name or a file; empty for the default
    changes: dict[str, Any]  # by dotted name

    def nested(self) -> dict[str, Any]:
        merged: dict[str, Any] = {}
        for name, value in self.changes.items():
            for part in reversed(name.split(".")):
                value = {part: value}
            merged = overlay(merged, value)
        return merged


def shown(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, default=str)


def _dotted(values: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for name, value in values.items():
        nested = isinstance(value, Mapping) and value
        flat |= _dotted(value, f"{prefix}{name}.") if nested else {prefix + name: value}
    return flat


def _variants(entry: Any) -> Iterator[Variant]:
    if isinstance(entry, str):
        entry = {"use": entry}
    if not isinstance(entry, dict):
        raise WaveholdError(f"{shown(entry)[:60]} should be a name, or lines of 'name: value'")
    fixed = dict(entry)
    name, use, varied = fixed.pop("name", None), fixed.pop("use", ""), fixed.pop("vary", None) or {}
    if not isinstance(use, str):
        raise WaveholdError("use should be one name or file")
    lists: Any = _dotted(varied).values() if isinstance(varied, dict) else [None]
    if not all(isinstance(each, list) and each for each in lists):
        raise WaveholdError("vary should give a list for each setting, as in {gain: [1, 2]}")
    if math.prod(map(len, lists)) > MAX_VARIANTS:
        raise WaveholdError(f"vary makes more than {MAX_VARIANTS} variants")
    use, fixed = "" if (use := use.strip()) == DEFAULT else use, _dotted(fixed)
    for values in product(*lists):
        chosen = dict(zip(_dotted(varied), values, strict=True))
        told = chosen if name is not None else fixed | chosen
        start = PureWindowsPath(use).name if name is None else str(name)
        words = [start, *(f"{key}={shown(each)}" for key, each in told.items() if key != "files")]
        yield Variant(" ".join(filter(None, words)) or DEFAULT, use, fixed | chosen)


def variants(entries: Any) -> list[Variant]:
    """Of a list of entries, or of a single one. With none, there is the default."""
    if isinstance(entries, str):
        entries = [each for each in entries.split(",") if each.strip()]
    found: dict[str, Variant] = {}
    for entry in (entries if isinstance(entries, list) else [entries]) if entries else [DEFAULT]:
        for variant in _variants(entry):
            if variant.label in found:
                raise WaveholdError(f"'{variant.label}' stands twice; give one a name")
            found[variant.label] = variant
        if len(found) > MAX_VARIANTS:
            raise WaveholdError(f"there are more than {MAX_VARIANTS}")
    return list(found.values())


def beside(folder: Path, name: str) -> Path:
    """A file that the sweep file names, whichever system it was written on."""
    return folder / Path(name.replace("\\", "/")).expanduser()
