"""Finds the files that a user's controller depends on, by watching what it opens."""

import ast
import os
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from importlib.util import source_from_cache
from pathlib import Path
from typing import Any

from wavehold.control.user_code import is_users

_SYSTEM = tuple(map(Path, ("/etc", "/proc", "/sys", "/usr/lib", "/usr/share")))
_CACHES = (".nbi", ".nbc")
_WRITING = os.O_WRONLY | os.O_RDWR
_watch = threading.local()


def _on_event(event: str, arguments: tuple[Any, ...]) -> None:
    if event == "open" and (opened := getattr(_watch, "opened", None)) is not None:
        path, _, flags = arguments
        if not isinstance(path, int):
            opened.append((os.fsdecode(path), bool(flags & _WRITING)))


@cache
def _start_watching() -> frozenset[str]:
    """Gives the modules from before any controller. Python cannot take the hook off again."""
    sys.addaudithook(_on_event)
    return frozenset(sys.modules)


def _is_input(path: Path) -> bool:
    system = any(map(path.is_relative_to, _SYSTEM)) or ".cache" in path.parts
    return is_users(path) and not system and path.suffix not in _CACHES and os.path.isfile(path)


def _source(name: str) -> Path:
    with suppress(ValueError):
        name = source_from_cache(name)
    return Path(name).resolve()


def _named_in(source: Path) -> Iterator[Path]:
    """Compiled libraries open files unseen, but their names usually stand in the source."""
    with suppress(SyntaxError, ValueError):
        for node in ast.walk(ast.parse(source.read_bytes())):
            text = node.value if isinstance(node, ast.Constant) else None
            if isinstance(text, str) and "." in text and text.isprintable():
                yield from ((folder / text).resolve() for folder in (source.parent, Path()))


@contextmanager
def watching() -> Iterator[set[Path]]:
    """Once the block has ended, the set holds the user's files that it read and did not write."""
    before, found = _start_watching(), set[Path]()
    _watch.opened = opened = list[tuple[str, bool]]()
    try:
        yield found
    finally:
        _watch.opened = None
    # A module that an earlier controller imported is not opened again.
    modules = (sys.modules.get(name) for name in sys.modules.copy().keys() - before)
    files = (getattr(each, "__dict__", {}).get("__file__") for each in modules)
    names = [*(name for name, _ in opened), *(each for each in files if isinstance(each, str))]
    read = set(filter(_is_input, map(_source, filter(is_users, names))))
    named = {path for each in read if each.suffix == ".py" for path in _named_in(each)}
    written = {Path(name).resolve() for name, writing in opened if writing}
    found |= {*read, *filter(_is_input, named)} - written
