"""Loads the object that a user names, and says on which of their lines something went wrong."""

import ast
import copy
import inspect
import re
import sys
import sysconfig
import threading
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import lru_cache
from importlib import import_module, invalidate_caches
from pathlib import Path, PureWindowsPath
from types import ModuleType
from typing import Any

from wavehold.core.errors import WaveholdError

ENTRY_POINTS = "wavehold.controllers"
MAX_MESSAGE = 200  # characters of an exception's text
# A call of sys.exit() must not end a hold.
MISTAKES = (Exception, SystemExit)
# The file is all before the last ".py", so that a Windows drive's colon stays in it.
_FILE = re.compile(r"(.*\.py)(?::+([^:/\\]*))?", re.IGNORECASE)
_MODULE = re.compile(r"([A-Za-z_][\w.]*):([A-Za-z_][\w.]*)")
_PACKAGE = Path(__file__).parents[1]
_LIBRARIES = (
    _PACKAGE,
    *(Path(sysconfig.get_path(name)) for name in ("stdlib", "purelib", "platlib")),
)
_loading = threading.RLock()


def _is_installed(file: Path | str) -> bool:
    return bool({"site-packages", "dist-packages"} & set(Path(file).parts))


def is_users(file: Path | str) -> bool:
    """Whether the file is part of neither wavehold, Python nor an installed package."""
    library = _is_installed(file) or any(map(Path(file).is_relative_to, _LIBRARIES))
    return not (library or str(file).startswith("<"))


def _place(file: str, line: int | None) -> str:
    path = Path(file)
    with suppress(ValueError, OSError):
        path = path.relative_to(Path.cwd())
    return f"{path}, line {line}" if line else str(path)


def explain(error: BaseException, otherwise: str) -> str:
    """The exception, after the deepest line of the user's that led to it."""
    kind = type(error).__name__
    if isinstance(error, SyntaxError) and error.filename:
        return f"{_place(error.filename, error.lineno)}: {kind}: {error.msg}"
    frames = traceback.extract_tb(error.__traceback__)
    # An installed controller has no file of the user's, so its own first line stands in.
    foreign = [each for each in frames if not Path(each.filename).is_relative_to(_PACKAGE)]
    packaged = [each for each in foreign if _is_installed(each.filename)]
    own = [each for each in frames if is_users(each.filename)] or packaged[:1]
    where = _place(own[-1].filename, own[-1].lineno) if own else otherwise
    return f"{where}: {kind}: {str(error)[:MAX_MESSAGE]}".removesuffix(": ")


def line_of(code: Any, kind: type[ast.AST] | str) -> str:
    """Where a class or function has its one node of that kind, or assigns that name.

    Failing that, where it starts. Empty if it has no source, or is ours.
    """

    def matches(node: ast.AST) -> bool:
        if not isinstance(kind, str):
            return isinstance(node, kind)
        stored = isinstance(getattr(node, "ctx", None), ast.Store)
        return stored and kind in (getattr(node, "id", None), getattr(node, "attr", None))

    try:
        (lines, start), file = inspect.getsourcelines(code), inspect.getfile(code)
        if Path(file).is_relative_to(_PACKAGE):
            return ""
        indented = lines[0][0].isspace()
        tree = ast.parse("if 1:\n" * indented + "".join(lines))
    except (OSError, TypeError, SyntaxError):
        return ""
    found = [vars(node)["lineno"] - indented for node in ast.walk(tree) if matches(node)]
    return _place(file, start + (found[0] - 1 if len(found) == 1 else 0))


class _Neighbours:
    """Lets a file import the files beside it, until the next is loaded."""

    def __init__(self, file: Path) -> None:
        self._file, self._folder, self._before = file, (folder := file.parent), set(sys.modules)
        self._added = str(folder) not in sys.path
        if self._added:
            sys.path.append(str(folder))  # last, so that a neighbour shadows no library
        invalidate_caches()

    def forget(self) -> None:
        """They may be edited, and the next file may have others of the same names."""
        for name in sys.modules.keys() - self._before:
            file = getattr(sys.modules[name], "__file__", None) or ""
            top = self._folder / name.partition(".")[0]
            beside = Path(file).is_relative_to(top) or file == f"{top}.py"
            if file == str(self._file) or (beside and is_users(file)):
                del sys.modules[name]
        if self._added and str(self._folder) in sys.path:
            sys.path.remove(str(self._folder))


_neighbours: list[_Neighbours] = []


@contextmanager
def _no_bytecode() -> Iterator[None]:
    """Cached bytecode hides an edit that keeps a file's size and comes within a second."""
    before, sys.dont_write_bytecode = sys.dont_write_bytecode, True
    try:
        yield
    finally:
        sys.dont_write_bytecode = before


def _run_file(path: Path) -> ModuleType:
    """Afresh each time, so that no run inherits another's globals."""
    module = ModuleType(f"wavehold_user_{re.sub(r'[^A-Za-z0-9]', '_', path.stem)}")
    module.__file__, source = str(path), path.read_bytes()
    if source.startswith((b"\xff\xfe", b"\xfe\xff")):
        raise SyntaxError("save it as UTF-8", (str(path), 1, 0, ""))
    with _loading, _no_bytecode():
        while _neighbours:
            _neighbours.pop().forget()
        _neighbours.append(_Neighbours(path))
        sys.modules[module.__name__] = module  # dataclasses and pickle look it up
        exec(compile(source, path, "exec", dont_inherit=True), vars(module))
    return module


@dataclass(frozen=True)
class Target:
    """A name within a file, or within an installed module. Nothing is imported until `load`."""

    label: str
    attribute: str
    file: Path | None = None
    module: str = ""

    def load(self) -> Callable[..., Any]:
        """What makes the controller: the class or function itself, or a copier of an object."""
        if self.file and not self.file.is_file():
            raise WaveholdError(f"{self.file}: no such file")
        try:
            module = _run_file(self.file.absolute()) if self.file else import_module(self.module)
        except MISTAKES as error:
            raise WaveholdError(explain(error, self.label)) from error
        found: Any = module
        for name in self.attribute.split("."):
            if not hasattr(found, name):
                raise WaveholdError(self._missing(module))
            found = getattr(found, name)
        if inspect.isclass(found) or (callable(found) and not hasattr(found, "step")):
            return found  # type: ignore[no-any-return]
        return (lambda: found) if self.file else (lambda: copy.deepcopy(found))

    def _missing(self, module: ModuleType) -> str:
        place = self.file or self.module
        own = (each for each in vars(module).items() if hasattr(each[1], "step"))
        names = [name for name, each in own if getattr(each, "__module__", "") == module.__name__]
        problem = f"has no '{self.attribute}'" if self.attribute else "needs the name of a class"
        choices = " or ".join(f"{place}:{name}" for name in names)
        return f"{place} {problem}; " + (f"try {choices}" if names else "none in it has a step")


def installed() -> dict[str, Target]:
    return _installed_on(tuple(sys.path))


@lru_cache(4)  # a search reads every package's metadata, and a sweep asks for each run
def _installed_on(_path: tuple[str, ...]) -> dict[str, Target]:
    from importlib.metadata import entry_points  # slow to load

    return {
        each.name: Target(each.name, each.attr or "", module=each.module)
        for each in entry_points(group=ENTRY_POINTS)
    }


def find_target(name: str) -> Target | None:
    """For FILE.py:NAME, MODULE:NAME or an entry point's name."""
    if match := _FILE.fullmatch(name):
        label = f"{PureWindowsPath(match[1]).name}:{match[2] or ''}"
        return Target(label, match[2] or "", Path(match[1]).expanduser())
    if match := _MODULE.fullmatch(name):
        return Target(name, match[2], module=match[1])
    return installed().get(name)
