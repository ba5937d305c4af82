"""The signals that ask a program to end."""

import signal
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager


def ending_signals(*more: str) -> list[signal.Signals]:
    """Those that this system has. Windows has no SIGHUP, and only Windows has SIGBREAK."""
    names = ("SIGINT", "SIGTERM", "SIGHUP", "SIGBREAK", *more)
    return [getattr(signal, name) for name in names if hasattr(signal, name)]


@contextmanager
def on_ending_signals(handler: Callable[[int], object], *more: str) -> Iterator[None]:
    """A signal that is ignored, as under nohup, stays so."""
    with ExitStack() as stack:
        for number in ending_signals(*more):
            if signal.getsignal(number) is not signal.SIG_IGN:
                before = signal.signal(number, lambda received, _: handler(received))
                stack.callback(signal.signal, number, before)
        yield
