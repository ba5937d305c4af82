"""Files that travel with a job, since its worker may share no disk with us."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

Locate = Callable[[Path], Path]


class Parcel:
    def __init__(self, paths: Iterable[Path]) -> None:
        self.files = {path.resolve(): path.read_bytes() for path in paths}

    def _in_place(self) -> bool:
        with suppress(OSError):
            return all(path.read_bytes() == content for path, content in self.files.items())
        return False

    @contextmanager
    def opened(self) -> Iterator[Locate]:
        """Gives where to find each file, by its resolved path, as it was when it was packed."""
        if self._in_place():
            yield Path
            return
        with TemporaryDirectory(prefix="wavehold-", ignore_cleanup_errors=True) as root:

            def locate(path: Path) -> Path:
                return Path(root, *path.parts[1:])

            for path, content in self.files.items():
                locate(path).parent.mkdir(parents=True, exist_ok=True)
                locate(path).write_bytes(content)
            yield locate
