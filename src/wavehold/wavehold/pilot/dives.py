"""Past dives: a folder for each, with its bag, and its report once that is asked for."""

import os
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import suppress
from pathlib import Path
from typing import IO, Any, Literal, NamedTuple

from wavehold.core.errors import WaveholdError

BAG, REPORT = "bag", "report.html"
MAX_LISTED = 200
MAX_REPORT_SECONDS = 900


class Progress(NamedTuple):
    state: Literal["none", "working", "ready", "failed"]
    message: str = ""


class _Job(NamedTuple):
    name: str
    process: "subprocess.Popen[bytes]"
    errors: IO[bytes]
    began: float


def recorded(dive: Path) -> tuple[float, int]:
    """When its bag was last written, and its size in bytes."""
    files = [each.stat() for each in (dive / BAG).iterdir()]
    return max((each.st_mtime for each in files), default=0), sum(each.st_size for each in files)


class Dives:
    def __init__(self, folder: Path) -> None:
        self._folder = folder.absolute()
        self._job: _Job | None = None
        self._failures: dict[str, str] = {}
        self._lock = threading.Lock()

    def _all(self) -> dict[str, Path]:
        try:
            return {
                each.name: each
                for each in self._folder.iterdir()
                if each.name.isprintable() and os.path.isdir(each / BAG)
            }
        except OSError:
            return {}

    def find(self, name: str) -> Path | None:
        """Looked up, never joined to a path, so no name leads out of the folder."""
        return self._all().get(name)

    def listing(self) -> list[dict[str, Any]]:
        """The newest first."""
        found: list[dict[str, Any]] = []
        for name, dive in self._all().items():
            with suppress(OSError):
                ended, size = recorded(dive)
                found.append({"name": name, "ended": ended, "bytes": size})
        return sorted(found, key=lambda each: -each["ended"])[:MAX_LISTED]

    def report(self, dive: Path, start: bool) -> Progress:
        """`start` makes it, unless it already covers the whole bag."""
        with self._lock:
            self._collect()
            if start:
                self._start(dive)
            if self._job and self._job.name == dive.name:
                return Progress("working")
            if dive.name in self._failures:
                return Progress("failed", self._failures[dive.name])
            return Progress("ready" if (dive / REPORT).is_file() else "none")

    def _start(self, dive: Path) -> None:
        self._failures.pop(dive.name, None)
        with suppress(OSError):
            if (dive / REPORT).stat().st_mtime >= recorded(dive)[0]:
                return
        if self._job:
            if self._job.name != dive.name:
                raise WaveholdError(f"the report of {self._job.name} is being made; wait for it")
            return
        try:
            errors = tempfile.TemporaryFile()  # noqa: SIM115 (closed when the job is collected)
            process = subprocess.Popen(
                [sys.executable, "-P", "-m", "wavehold.pilot.dive_report", dive],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=errors,
                env=os.environ | {"PYTHONIOENCODING": "utf-8"},
            )
        except OSError as error:
            raise WaveholdError(f"cannot start the report ({error.strerror})") from None
        self._job = _Job(dive.name, process, errors, time.monotonic())

    def _collect(self) -> None:
        if not (job := self._job):
            return
        if job.process.poll() is None:
            if time.monotonic() - job.began < MAX_REPORT_SECONDS:
                return
            self._failures[job.name] = "the report took too long"
        elif job.process.returncode:
            job.errors.seek(0)
            lines = job.errors.read().decode(errors="replace").splitlines()
            self._failures[job.name] = lines[-1][:300] if lines else "the report was killed"
        self.close()

    def close(self) -> None:
        if job := self._job:
            job.process.kill()
            job.process.wait()
            job.errors.close()
        self._job = None
