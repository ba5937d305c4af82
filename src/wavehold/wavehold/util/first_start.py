"""Compiles the kernels that the cache lacks, side by side in processes of their own.

A loader is a module's function that calls some kernels once, with the types that they will get.
"""

import multiprocessing
import os
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

from numba.core import event

from wavehold.util import compiled
from wavehold.util.parallel import core_count

Loader = Callable[[], object]
# Collecting the compiler's garbage, on the way or at the end, would add a sixth to the time.
_SCRIPT = "import gc, os; gc.disable(); from {} import {} as load; load(); os._exit(0)"


class _NotCompiled(BaseException):
    """Numba would wrap an Exception in one of its own."""


class _Refusal(event.Listener):  # type: ignore[misc]
    def on_start(self, _: Any) -> None:
        raise _NotCompiled

    def on_end(self, _: Any) -> None:
        pass


def is_compiled(loader: Loader) -> bool:
    """Loads its kernels if the cache has them, and compiles none."""
    try:
        with event.install_listener("numba:compile", _Refusal()):
            loader()
    except _NotCompiled:
        return False
    return True


def _start(loader: Loader) -> "subprocess.Popen[bytes]":
    command = [sys.executable, "-P", "-c", _SCRIPT.format(loader.__module__, loader.__name__)]
    env = {**os.environ, "PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))}
    quiet = subprocess.DEVNULL
    return subprocess.Popen(command, env=env, stdin=quiet, stdout=quiet, stderr=quiet)


@contextmanager
def compiling(*loaders: Loader) -> Iterator[None]:
    """The block runs meanwhile, and after it the kernels are loaded.

    The children only fill the cache. Whatever they fail at is compiled here, which shows any error.
    """
    missing = [loader for loader in loaders if not is_compiled(loader)]
    is_worker = multiprocessing.parent_process() is not None  # whose pool has taken the cores
    with ExitStack() as stack:
        children = []
        if missing and compiled.has_cache() and core_count() > 1 and not is_worker:
            with suppress(OSError):
                for loader in missing:
                    children.append(child := stack.enter_context(_start(loader)))
                    stack.callback(child.kill)
        yield
        for child in children:
            child.wait()
    for loader in missing:
        loader()


def load(*loaders: Loader) -> None:
    with compiling(*loaders):
        pass
