"""Work in copies of this process, which need no time to import or load anything."""

import os
import pickle
import select
import signal
import sys
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from typing import BinaryIO, TypeVar

from wavehold.util.parallel import has_spare_core

Key = TypeVar("Key")
Result = TypeVar("Result")


def can_fork() -> bool:
    """A copy would keep for ever any lock that another thread holds. Only Linux shows them all."""
    with suppress(OSError):
        return has_spare_core() and len(os.listdir("/proc/self/task")) == 1
    return False


def shares(items: Sequence[Key], count: int) -> list[Sequence[Key]]:
    """For that many processes or fewer. The last takes the most, so put the longest first."""
    count = min(count, len(items))
    ends = [len(items) * share // count for share in range(1, count + 1)]
    return [items[start:end] for start, end in zip([0, *ends], ends, strict=False)]


def _exit_unless_read(pipe: int) -> None:
    (watch := select.poll()).register(pipe, select.POLLERR)
    watch.poll()
    os._exit(1)


def _end(child: int) -> None:
    with suppress(ProcessLookupError, ChildProcessError):  # SIGCHLD may be ignored
        os.kill(child, signal.SIGKILL)
        os.waitpid(child, 0)


def _fork(jobs: Mapping[Key, Callable[[], object]], stack: ExitStack) -> BinaryIO:
    """The child never returns, and so runs none of the parent's clean-up."""
    assert sys.platform != "win32"
    reading, writing = os.pipe()
    answer = stack.enter_context(os.fdopen(reading, "rb"))
    # The child keeps this mask: only the parent answers a signal.
    before = signal.pthread_sigmask(
        signal.SIG_BLOCK, {signal.SIGINT, signal.SIGTERM, signal.SIGHUP}
    )
    try:
        if (child := os.fork()) == 0:
            try:
                answer.close()
                threading.Thread(target=_exit_unless_read, args=(writing,)).start()
                with os.fdopen(writing, "wb", closefd=False) as file:
                    pickle.dump({key: job() for key, job in jobs.items()}, file)
            finally:
                os._exit(0)
        stack.callback(_end, child)
    finally:
        os.close(writing)
        signal.pthread_sigmask(signal.SIG_SETMASK, before)
    return answer


@contextmanager
def meanwhile(
    jobs: Mapping[Key, Callable[[], Result]], processes: int
) -> Iterator[Callable[[], dict[Key, Result]]]:
    """Starts the jobs if this process can fork, and gives a function that waits for their results.

    Any result may be missing. The caller does that job itself, which shows any error.
    """
    answers: list[BinaryIO] = []
    done: dict[Key, Result] = {}

    def results() -> dict[Key, Result]:
        while answers:
            with suppress(EOFError, pickle.UnpicklingError):
                done.update(pickle.load(answers.pop()))
        return done

    with ExitStack() as stack:
        with suppress(OSError):  # memory may be short
            for keys in shares(list(jobs), processes) if can_fork() else ():
                answers.append(_fork({key: jobs[key] for key in keys}, stack))
        yield results
