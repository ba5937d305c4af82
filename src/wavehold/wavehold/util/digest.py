"""Fingerprints, which tell whether a stored result still answers the same question."""

import hashlib
import json
import os
from functools import cache
from pathlib import Path

_PACKAGE = Path(__file__).parents[1]
_CONTENT = (".py", ".yaml", ".safetensors")


def digest(content: object) -> str:
    """Of bytes, or of anything that JSON can hold."""
    if not isinstance(content, bytes):
        content = json.dumps(content, sort_keys=True, default=str).encode()
    return hashlib.sha256(content).hexdigest()[:32]


def folder_digest(folder: Path) -> str:
    """Of the code, settings and models in a package, whichever line ends it was saved with."""
    found = {}
    for parent, _, names in os.walk(folder, followlinks=True):
        for path in (Path(parent, name) for name in names if name.endswith(_CONTENT)):
            content = path.read_bytes().replace(b"\r\n", b"\n")
            found[path.relative_to(folder).as_posix()] = digest(content)
    return digest(found)


@cache
def code_digest() -> str:
    """Of wavehold itself, since a researcher may edit it and leave its version alone."""
    return folder_digest(_PACKAGE)
