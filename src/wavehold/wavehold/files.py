"""Output that appears whole or not at all."""

import json
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from wavehold.errors import WaveholdError


@contextmanager
def _scratch_beside(target: Path) -> Iterator[Path]:
    """A folder on the target's file system, made without creating the target's parents."""
    parent = next(folder for folder in target.absolute().parents if folder.exists())
    try:
        scratch = Path(tempfile.mkdtemp(prefix=".wavehold-partial-", dir=parent))
    except OSError as error:
        raise WaveholdError(f"{target}: cannot write there ({error.strerror})") from None
    try:
        yield scratch
    finally:
        shutil.rmtree(scratch, ignore_errors=True)


@contextmanager
def new_file(target: Path) -> Iterator[Path]:
    """Yield a path to write, which replaces `target` once the block has succeeded."""
    if target.is_dir():
        raise WaveholdError(f"{target} is a folder; name a file to write")
    with _scratch_beside(target) as scratch:
        yield scratch / target.name
        target.parent.mkdir(parents=True, exist_ok=True)
        os.replace(scratch / target.name, target)


def write_json(path: Path, content: dict[str, Any]) -> None:
    with new_file(path) as partial:
        partial.write_text(json.dumps(content, indent=1) + "\n")


def require_unused(target: Path) -> None:
    """Refuse a folder that holds anything, so that an earlier run is never overwritten."""
    if target.exists() and (not target.is_dir() or any(target.iterdir())):
        raise WaveholdError(f"{target} exists and is not an empty folder; choose another")


@contextmanager
def new_folder(target: Path) -> Iterator[Path]:
    """Yield a folder to fill, whose content moves to `target` once the block has succeeded."""
    require_unused(target)
    with _scratch_beside(target / "content") as scratch:
        yield scratch
        target.mkdir(parents=True, exist_ok=True)
        for entry in scratch.iterdir():
            os.rename(entry, target / entry.name)


def next_run_folder(stem: str) -> Path:
    """The first of runs/STEM-1, runs/STEM-2, ... that does not exist."""
    number = 1
    while (folder := Path("runs", f"{stem}-{number}")).exists():
        number += 1
    return folder
