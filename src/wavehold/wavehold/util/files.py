"""Atomic output: a file or folder appears complete or not at all."""

import filecmp
import json
import os
import re
import shutil
import socket
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from wavehold.core.errors import WaveholdError

PARTIAL = ".wavehold-partial-"
# Locks may not work between computers on a shared disk, so each clears only its own folders.
_HOST_PREFIX = f"{PARTIAL}{socket.gethostname()}@"
# These are moved in last, since readers take them to mean that the result is complete.
_LAST = ("summary.json", "results.json", "report.html")


@contextmanager
def _scratch_for(target: Path) -> Iterator[Path]:
    """An empty folder on the target's file system, made without creating the target's parents."""
    from filelock import FileLock  # 5 MB, which a node that only reads models does not need

    path = target.absolute()
    parent = path if path.is_dir() else next(each for each in path.parents if each.exists())
    try:
        # A writer takes its lock before it makes `unfinished`, so a free lock means that it died.
        for unfinished in parent.glob(f"{_HOST_PREFIX}*/unfinished"):
            with suppress(OSError):  # which includes a lock that is held
                lock = FileLock(unfinished.parent / "lock")
                lock.acquire(blocking=False)
                lock.release()  # Windows cannot delete an open file
                shutil.rmtree(unfinished.parent)
        scratch = TemporaryDirectory(prefix=_HOST_PREFIX, dir=parent, ignore_cleanup_errors=True)
    except OSError as error:
        raise WaveholdError(f"{target}: cannot write there ({error.strerror})") from None
    with scratch as folder, ExitStack() as stack:
        with suppress(OSError):  # some network disks have no locks
            stack.enter_context(FileLock(Path(folder, "lock")))
        (unfinished := Path(folder, "unfinished")).mkdir()
        yield unfinished


@contextmanager
def new_file(target: Path) -> Iterator[Path]:
    """Yield a path to write, which replaces `target` once the block has succeeded."""
    if target.exists() and not target.is_file():
        raise WaveholdError(f"{target} is a folder or a device; name a file to write")
    with _scratch_for(target) as scratch:
        yield (written := scratch / target.name)
        if target.exists():  # a power cut must leave the old file or the new
            with written.open("rb+") as file:
                os.fsync(file)
        target.parent.mkdir(parents=True, exist_ok=True)
        os.replace(written, target)


@contextmanager
def new_result(target: Path) -> Iterator[Path]:
    """Like `new_file`, for a name that the user gave: what was there is kept beside it."""
    with new_file(target) as written:
        yield written
        if target.is_file() and target.stat().st_size and not filecmp.cmp(written, target, False):
            with new_file(kept := _first_free(Path(f"{target}.old"))) as copy:
                shutil.copy2(target, copy)
            print(f"note: the earlier {target.name} is kept as {kept}", file=sys.stderr)


def write_json(path: Path, content: dict[str, Any]) -> None:
    with new_file(path) as partial:
        partial.write_text(json.dumps(content, indent=1) + "\n")


def _is_used(target: Path) -> bool:
    if not target.is_dir():
        return os.path.lexists(target)
    return any(not entry.name.startswith(PARTIAL) for entry in target.iterdir())


def require_unused(target: Path) -> None:
    """Refuse a folder that holds anything, so that an earlier run is never overwritten."""
    if _is_used(target):
        raise WaveholdError(f"{target} exists and is not an empty folder; choose another")


@contextmanager
def new_folder(target: Path) -> Iterator[Path]:
    """Yield a folder to fill, which becomes `target` once the block has succeeded."""
    require_unused(target)
    with _scratch_for(target) as scratch:
        yield scratch
        # Only another result is a conflict; a stray file such as .DS_Store is not.
        names = {*_LAST, *(entry.name for entry in scratch.iterdir())}
        if any((target / name).exists() for name in names) if target.is_dir() else _is_used(target):
            spare = _first_free(target / "other" if target.is_dir() else target)
            scratch.rename(spare)
            raise WaveholdError(f"{target} was filled meanwhile, so this result is in {spare}")
        if target.is_dir():  # it may be a mount, a link or the working folder, so it must stay
            for entry in sorted(scratch.iterdir(), key=lambda entry: entry.name in _LAST):
                entry.rename(target / entry.name)
        else:
            target.parent.mkdir(parents=True, exist_ok=True)
            scratch.rename(target)


def _first_free(stem: Path) -> Path:
    number = 1
    while os.path.lexists(folder := Path(f"{stem}-{number}")):
        number += 1
    return folder


def file_stem(name: str) -> str:
    """What any file system takes of a name; empty if that is nothing."""
    return re.sub(r"[^a-z0-9.]+", "-", name.lower()).strip("-.")[:100]


def next_run_folder(stem: str) -> Path:
    """The first of runs/STEM-1, runs/STEM-2, ... that does not exist."""
    return _first_free(Path("runs", stem))
