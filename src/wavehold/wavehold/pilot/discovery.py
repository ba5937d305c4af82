"""How a running `fly` tells its user's other commands where it listens."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

DEFAULT_HOST, DEFAULT_PORT = "127.0.0.1", 8642


class Address(NamedTuple):
    host: str
    port: int
    # It lasts for one run, so a file that a kill leaves behind gives the port's next owner nothing.
    secret: str = ""


def state_folder() -> Path:
    named = os.environ.get("XDG_STATE_HOME") or os.environ.get("LOCALAPPDATA")
    return Path(named or os.path.expanduser("~/.local/state"), "wavehold")


def write_private(path: Path, text: str) -> None:
    """Only this user can read it, and it appears whole."""
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    partial = path.with_name(f"partial-{os.getpid()}")
    with open(partial, "w", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
        file.write(text)
        file.flush()
        os.fsync(file)
    os.replace(partial, path)


def _announcements() -> list[Path]:
    try:
        return sorted(state_folder().glob("fly-*-*.json"))
    except OSError:
        return []


@contextmanager
def announce(address: Address) -> Iterator[None]:
    import psutil

    for old in _announcements():
        with suppress(OSError, ValueError):
            if not psutil.pid_exists(int(old.stem.rpartition("-")[2])):
                old.unlink()
    path = state_folder() / f"fly-{address.port}-{os.getpid()}.json"
    with suppress(OSError):  # with no home to write to, it is still found by its port
        write_private(path, json.dumps(address._asdict()))
    try:
        yield
    finally:
        with suppress(OSError):
            path.unlink()


def announced() -> list[Address]:
    """Some of these may have been killed since."""
    found = []
    for path in _announcements():
        with suppress(OSError, ValueError, TypeError, KeyError):
            fields = json.loads(path.read_bytes())
            found.append(Address(str(fields["host"]), int(fields["port"]), str(fields["secret"])))
    return found
