"""The operator's keys and the status line, each on a thread, since a terminal can block."""

import os
import sys
import threading
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from enum import StrEnum
from queue import SimpleQueue
from shutil import get_terminal_size

from wavehold.util.signals import on_ending_signals


class Order(StrEnum):
    ENGAGE = "engage"
    PARK = "park"
    STOP = "stop"
    RESET = "reset"
    QUIT = "quit"  # park, and then end


KEYS = {order[0]: order for order in Order} | {" ": Order.STOP}
KEY_HELP = "Keys: e then Enter engages, p parks, Space stops, r resets a stop, q parks and ends."
LINE_HELP = f"Orders on standard input, one a line: {', '.join(Order)}."


def orders_of_keys(keys: Iterable[str]) -> Iterator[Order]:
    """Engaging takes two keys, so that a stray one starts no motion."""
    last = None
    for key in keys:
        order = KEYS.get(key.lower())
        if key in "\r\n" and last is Order.ENGAGE:
            yield last
        elif order and order is not Order.ENGAGE:
            yield order
        last = order


def orders_of_lines(characters: Iterable[str]) -> Iterator[Order]:
    """A line that is no order may be a mistyped stop, and so it counts as one."""
    line = ""
    for character in characters:
        if character not in "\r\n":
            line = (line + character)[:20]
            continue
        if word := line.strip().lower():
            yield next((order for order in Order if word in (order, order[0])), Order.STOP)
        line = ""


def _typed() -> Iterator[str]:
    """Unbuffered, since a thread that waits inside `sys.stdin` would hold up the exit."""
    with suppress(OSError):
        while byte := os.read(0, 1):
            yield byte.decode("latin-1")


def _console_keys() -> Iterator[str]:
    if sys.platform == "win32":
        import msvcrt
        import time

        while True:
            # Polled, because Ctrl-C is no signal while getwch waits.
            while not msvcrt.kbhit():
                time.sleep(0.005)
            if (key := msvcrt.getwch()) in "\0\xe0":  # an arrow or the like, then a letter
                msvcrt.getwch()
            else:
                yield key
    yield from _typed()


@contextmanager
def operator() -> Iterator[tuple[SimpleQueue[Order], str]]:
    """The orders from the keys and from signals, and a line of help."""
    orders, console = SimpleQueue[Order](), os.isatty(0)

    def read() -> None:
        for order in orders_of_keys(_console_keys()) if console else orders_of_lines(_typed()):
            orders.put(order)

    with ExitStack() as stack:
        # Ctrl-Z would freeze the poses in mid-motion, so it ends the run like the others.
        quitting = on_ending_signals(lambda _: orders.put(Order.QUIT), "SIGTSTP", "SIGQUIT")
        stack.enter_context(quitting)
        if console and sys.platform != "win32":
            import termios
            import tty

            stack.enter_context(suppress(termios.error))  # a closed terminal needs no restoring
            stack.callback(termios.tcsetattr, 0, termios.TCSAFLUSH, termios.tcgetattr(0))
            tty.setcbreak(0)
        threading.Thread(target=read, daemon=True).start()
        yield orders, KEY_HELP if console else LINE_HELP


class Display:
    """Lines that stay, above one that is overwritten where the output is a terminal."""

    def __init__(self) -> None:
        self._texts, self._live = SimpleQueue[str | None](), sys.stdout.isatty()
        self._writer = threading.Thread(target=self._write, daemon=True)
        self._writer.start()

    def _write(self) -> None:
        while (text := self._texts.get()) is not None:
            with suppress(OSError, ValueError):  # the platform must still park with no terminal
                print(text, end="", flush=True)

    def _over_the_last(self, text: str) -> str:
        return f"\r{text:{get_terminal_size().columns - 1}}" if self._live else text

    def say(self, line: str) -> None:
        self._texts.put(self._over_the_last(line) + "\n")

    def show(self, line: str) -> None:
        if self._live and self._texts.empty():
            self._texts.put(self._over_the_last(line[: get_terminal_size().columns - 1]))

    def close(self) -> None:
        if self._live:
            self._texts.put(self._over_the_last("") + "\r")
        self._texts.put(None)
        self._writer.join()
