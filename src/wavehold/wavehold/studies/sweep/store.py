"""A sweep's folder, which keeps each run's result from the moment that it is known."""

import json
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from wavehold.core.errors import WaveholdError
from wavehold.util.digest import digest
from wavehold.util.files import require_unused, write_json

FINISHED = "finished-runs"


class Store:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._digest = cache(lambda name: digest(Path(name).read_bytes()))

    def get(self, key: str) -> dict[str, Any] | None:
        """A run's scores, unless they are missing, damaged, or from files that have changed."""
        with suppress(OSError, ValueError, LookupError, TypeError, AttributeError):
            stored = json.loads((self._folder / f"{key}.json").read_bytes())
            if all(self._digest(name) == each for name, each in stored["inputs"].items()):
                return dict(stored["scores"])
        return None

    def put(self, key: str, result: dict[str, Any]) -> None:
        write_json(self._folder / f"{key}.json", result)


def require_sweep_folder(out: Path) -> None:
    if not (out / FINISHED).is_dir():
        require_unused(out)


@contextmanager
def open_store(out: Path) -> Iterator[Store]:
    (folder := out / FINISHED).mkdir(parents=True, exist_ok=True)
    with ExitStack() as stack:
        try:
            stack.enter_context(FileLock(folder / "lock", blocking=False))
        except Timeout:
            raise WaveholdError(f"another sweep is writing to {out}") from None
        except OSError:  # some network disks have no locks
            pass
        yield Store(folder)
