"""Compiles the kernels that the cache lacks, side by side in processes of their own.

A loader is a module's function that calls some kernels once, with the types that they will get.
"""

import gc
import os
import subprocess
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from pkgutil import resolve_name
from typing import Any

from numba.core import event

from wavehold.util import compiled
from wavehold.util.forking import can_fork, meanwhile, shares
from wavehold.util.parallel import core_count, has_spare_core

Loader = Callable[[], object]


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


def _fill_cache(loader: Loader) -> None:
    """In a child. Collecting the compiler's garbage would add a sixth to the time."""
    gc.disable()
    loader()


def _start(loaders: Sequence[Loader], stack: ExitStack) -> Callable[[], object]:
    """In a new interpreter. Gives the function that waits for it."""
    names = [f"{loader.__module__}:{loader.__name__}" for loader in loaders]
    command, quiet = [sys.executable, "-Pm", __name__, *names], subprocess.DEVNULL
    env = {**os.environ, "PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))}
    child = subprocess.Popen(command, env=env, stdin=quiet, stdout=quiet, stderr=quiet)
    stack.callback(stack.enter_context(child).kill)
    return child.wait


@contextmanager
def compiling(*loaders: Loader) -> Iterator[None]:
    """The block runs meanwhile, and after it the kernels are loaded. Name the slowest first.

    The children only fill the cache. Whatever they fail at is compiled here, which shows any error.
    """
    missing = [loader for loader in loaders if not is_compiled(loader)]
    with ExitStack() as stack:
        waits: list[Callable[[], object]] = []
        if missing and compiled.has_cache() and has_spare_core():
            if can_fork():
                jobs = dict(enumerate(partial(_fill_cache, loader) for loader in missing))
                waits.append(stack.enter_context(meanwhile(jobs, core_count())))
            else:
                with suppress(OSError):
                    waits += (_start(share, stack) for share in shares(missing, core_count()))
        yield
        for wait in waits:
            wait()
    for loader in missing:
        loader()


def load(*loaders: Loader) -> None:
    with compiling(*loaders):
        pass


if __name__ == "__main__":
    for _name in sys.argv[1:]:
        _fill_cache(resolve_name(_name))
    os._exit(0)  # without collecting the garbage
