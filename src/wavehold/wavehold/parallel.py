"""Independent runs, spread over this computer's cores or over a Dask cluster."""

import multiprocessing
from collections.abc import Iterator
from concurrent.futures import Executor, ProcessPoolExecutor
from contextlib import contextmanager

from wavehold.errors import WaveholdError, require_extra

CONNECT_SECONDS = 10


@contextmanager
def workers(cluster: str | None = None) -> Iterator[Executor]:
    """A job gets all that it needs as arguments and returns its result: workers share no disk."""
    if cluster is None:
        # A forked child would inherit the locks of torch's and the progress bar's threads.
        pool = ProcessPoolExecutor(mp_context=multiprocessing.get_context("spawn"))
        try:
            yield pool
        finally:
            pool.shutdown(cancel_futures=True)
        return
    require_extra("distributed", "cluster", "--cluster")
    from distributed import Client

    try:
        client = Client(cluster, timeout=CONNECT_SECONDS)
    except (OSError, ValueError) as error:
        raise WaveholdError(f"no Dask scheduler answers at {cluster} ({error})") from None
    with client:
        yield client.get_executor(pure=False)
