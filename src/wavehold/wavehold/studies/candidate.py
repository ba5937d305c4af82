"""A controller under test, in a form that any worker can build."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from wavehold.control.registry import find_controller
from wavehold.core.errors import WaveholdError
from wavehold.studies.inputs import watching
from wavehold.util.digest import digest, folder_digest
from wavehold.util.parcel import Parcel

Options = Mapping[str, Any]
Build = Callable[[str, Options], object]


def _installed_digest(module: str) -> str:
    spec = find_spec(module.partition(".")[0])
    assert spec  # it has been imported
    if folders := spec.submodule_search_locations:
        return digest([folder_digest(Path(each)) for each in folders])
    return digest(Path(spec.origin).read_bytes()) if spec.has_location and spec.origin else ""


@dataclass(frozen=True)
class Candidate:
    name: str
    options: Options = field(default_factory=dict)  # a Path among them travels too
    parcel: Parcel = field(default_factory=lambda: Parcel(()))
    code: str = ""  # a fingerprint of all three; empty for one of ours

    @classmethod
    def pack(
        cls, name: str, build: Build, options: Options | None = None, files: Iterable[Path] = ()
    ) -> "Candidate":
        """It is built once, which shows any mistake at once, and the files that it needs."""
        target, options = find_controller(name).target, options or {}
        if target is None:
            build(name, options)
            return cls(name)
        paths = {key: each.resolve() for key, each in options.items() if isinstance(each, Path)}
        source = target.file and target.file.resolve()
        name = f"{source}:{target.attribute}" if source else name
        with watching() as read:
            build(name, _with_paths(options, str))
        parcel = Parcel({*read, *paths.values(), *files, *filter(None, [source])})
        # Names count from the controller's folder, so that moving the whole changes nothing.
        folder = source.parent if source else Path.cwd()

        def relative(path: Path) -> str:
            return os.path.relpath(path, folder) if path.anchor == folder.anchor else str(path)

        code = [
            relative(source) if source else _installed_digest(target.module),
            (target.module, target.attribute),
            _with_paths({**options, **paths}, relative),
            {relative(path): digest(content) for path, content in parcel.files.items()},
        ]
        return cls(name, {**options, **paths}, parcel, digest(code))

    @contextmanager
    def unpacked(self) -> Iterator[tuple[str, Options]]:
        """The name and the options to build it from, on this computer."""
        target = find_controller(self.name).target
        with self.parcel.opened() as locate:
            options = _with_paths(self.options, lambda path: str(locate(path)))
            if not (target and target.file):
                yield self.name, options
                return
            try:
                yield f"{locate(target.file)}:{target.attribute}", options
            except WaveholdError as error:  # it must name the user's file, and not the copy
                folder = target.file.parent
                raise WaveholdError(str(error).replace(str(locate(folder)), str(folder))) from None


def _with_paths(options: Options, change: Callable[[Path], str]) -> Options:
    return {key: change(each) if isinstance(each, Path) else each for key, each in options.items()}
