"""Independent runs, spread over this computer's cores or over a Dask cluster."""

import gc
import multiprocessing
import os
import signal
import sys
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent import futures
from concurrent.futures import BrokenExecutor, Executor, Future, ProcessPoolExecutor
from contextlib import contextmanager
from multiprocessing.connection import wait
from typing import Any, TypeVar

from wavehold.core.errors import WaveholdError, require_extra

CONNECT_SECONDS = 10
CLUSTER_JOBS = 2000  # that a scheduler holds at a time
Job = TypeVar("Job")
Result = TypeVar("Result")


def core_count() -> int:
    """Those that this process may use."""
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return min(os.cpu_count() or 1, 61)  # Windows can wait for no more


def has_spare_core() -> bool:
    """A worker has none, since its pool has taken them."""
    return core_count() > 1 and multiprocessing.parent_process() is None


def _start_worker(pipe: Any) -> None:
    """Exit, even in mid-job, once the parent closes its end of the pipe or is killed."""

    def watch() -> None:
        wait([pipe])
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)  # only the parent answers Ctrl-C
    threading.Thread(target=watch, daemon=True).start()
    gc.set_threshold(100_000)  # a run makes many objects, and next to no cycles


class _Pool(ProcessPoolExecutor):
    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        # Or Debian 12's Python waits for ever to hand a large job to a worker that has died.
        self._call_queue.cancel_join_thread()  # type: ignore[attr-defined]

    def submit(self, job: Callable[..., Any], /, *arguments: Any, **options: Any) -> Future[Any]:
        if sys.platform == "win32":
            return super().submit(job, *arguments, **options)
        # Workers start here and inherit the mask, so Ctrl-C during their imports prints nothing.
        before = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
        try:
            return super().submit(job, *arguments, **options)
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, before)


@contextmanager
def _local_workers(count: int | None = None) -> Iterator[Executor]:
    worker_end, parent_end = multiprocessing.Pipe(duplex=False)
    # A forked child would inherit the locks of torch's and the progress bar's threads.
    pool = _Pool(
        count or core_count(), multiprocessing.get_context("spawn"), _start_worker, (worker_end,)
    )
    with worker_end, parent_end:
        try:
            yield pool
            pool.shutdown(cancel_futures=True)
        except BrokenExecutor:
            raise WaveholdError("a worker process was killed; is memory short?") from None
        finally:
            pool.shutdown(wait=False, cancel_futures=True)


@contextmanager
def workers(cluster: str | None = None) -> Iterator[Executor]:
    """A job gets all that it needs as arguments and returns its result: workers share no disk."""
    if cluster is None:
        with _local_workers() as pool:
            yield pool
        return
    require_extra("distributed", "cluster", "--cluster")
    from distributed import Client

    try:
        client = Client(cluster, timeout=CONNECT_SECONDS)
    except (OSError, ValueError) as error:
        raise WaveholdError(f"no Dask scheduler answers at {cluster} ({error})") from None
    with client:
        yield client.get_executor(pure=False)


def _until_broken(
    pool: Executor, work: Callable[[Job], Result], waiting: deque[Job], most: int, lost: list[Job]
) -> Iterator[tuple[Job, Result | BaseException]]:
    """If a worker dies, the jobs that were under way go to `lost`, and the rest stay `waiting`."""
    running: dict[Future[Result], Job] = {}
    broken = False
    while running or (waiting and not broken):
        try:
            while waiting and not broken and len(running) < most:
                future = pool.submit(work, waiting[0])
                running[future] = waiting.popleft()
        except BrokenExecutor:
            broken = True
        for future in futures.wait(running, return_when=futures.FIRST_COMPLETED).done:
            job, error = running.pop(future), future.exception()
            if isinstance(error, BrokenExecutor):
                broken = True
                lost.append(job)
            else:
                yield job, error or future.result()


def outcomes(
    work: Callable[[Job], Result],
    jobs: Iterable[Job],
    count: int | None = None,
    cluster: str | None = None,
) -> Generator[tuple[Job, Result | BaseException], None, None]:
    """Each job with its result or its error, as they come. No job can take another with it."""
    waiting, count = deque(jobs), count or core_count()
    if cluster:  # Dask replaces a dead worker, and blames the job that keeps killing them
        with workers(cluster) as pool:
            yield from _until_broken(pool, work, waiting, CLUSTER_JOBS, [])
        return
    while waiting:
        lost: list[Job] = []
        with _local_workers(count) as pool:
            yield from _until_broken(pool, work, waiting, 2 * count, lost)
        suspects = deque(lost)
        while suspects:  # one at a time, to find the culprit
            culprits: list[Job] = []
            with _local_workers(1) as pool:
                yield from _until_broken(pool, work, suspects, 1, culprits)
            for job in culprits:
                yield job, WaveholdError("its process crashed or was killed; is memory short?")
