"""A pipe between two processes, on which neither ever waits for the other."""

import queue
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import Any, Protocol

# Of unsent messages: about a minute's worth, beyond which the other side is not coming back.
MAX_BACKLOG = 600
FLUSH_TIME = 5.0
_END = object()


class Pipe(Protocol):
    def send(self, message: Any, /) -> None: ...
    def recv(self) -> Any: ...


class Channel:
    def __init__(self, pipe: Pipe, on_message: Callable[[Any], object]) -> None:
        """`on_message` runs in a thread of the channel's. It gets None when the other side ends."""
        self._pipe, self._on_message = pipe, on_message
        self._unsent: queue.SimpleQueue[Any] = queue.SimpleQueue()
        self._writer = threading.Thread(target=self._write, daemon=True)
        self._writer.start()
        threading.Thread(target=self._read, daemon=True).start()

    def send(self, message: object) -> None:
        if self._unsent.qsize() < MAX_BACKLOG:
            self._unsent.put(message)

    def close(self) -> None:
        """Deliver what is waiting, and tell the other side that no more comes."""
        self._unsent.put(None)
        self._unsent.put(_END)
        self._writer.join(FLUSH_TIME)

    def _write(self) -> None:
        with suppress(OSError):
            while (message := self._unsent.get()) is not _END:
                self._pipe.send(message)

    def _read(self) -> None:
        with suppress(OSError, EOFError):
            while (message := self._pipe.recv()) is not None:
                self._on_message(message)
        self._on_message(None)
