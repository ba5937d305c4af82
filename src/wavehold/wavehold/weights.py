"""Files of learned numbers: safetensors with a JSON header, which cannot run code."""

import hashlib
import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from wavehold.errors import WaveholdError
from wavehold.files import new_file
from wavehold.state import Array

MAX_FILE_BYTES = 100_000_000
MOTION_MODEL = "motion model"  # the kind of a file that names none
Built = TypeVar("Built")


@dataclass(frozen=True)
class Stored:
    header: dict[str, Any]
    tensors: dict[str, Array]
    sha256: str


def write_weights(
    path: Path, kind: str, version: int, header: Mapping[str, Any], tensors: Mapping[str, Array]
) -> None:
    text = json.dumps({"kind": kind, "version": version, **header})
    flat = {name: np.ascontiguousarray(tensor) for name, tensor in tensors.items()}
    with new_file(path) as partial:
        partial.write_bytes(save(flat, metadata={"wavehold": text}))


def read_weights(
    path: Path | str, kind: str, version: int, build: Callable[[Stored], Built]
) -> Built:
    """`build` checks the shapes: its LookupError, TypeError or ValueError becomes a message."""
    path = Path(path)
    if not path.is_file():
        raise WaveholdError(f"{path}: no such model file")
    if path.stat().st_size > MAX_FILE_BYTES:
        raise WaveholdError(f"{path}: a model file may hold {MAX_FILE_BYTES // 10**6} MB")
    try:
        with safe_open(path, framework="numpy") as file:
            header = dict(json.loads((file.metadata() or {})["wavehold"]))
            if (found := header.get("kind", MOTION_MODEL)) != kind:
                raise WaveholdError(f"{path}: its kind is '{found}', not '{kind}'")
            if header["version"] not in range(1, version + 1):
                raise WaveholdError(
                    f"{path}: model format {header['version']} is not format {version}, "
                    "which this wavehold reads; upgrade wavehold"
                )
            names = file.keys()
            tensors = {name: file.get_tensor(name).astype(float) for name in names}
        if not all(np.isfinite(tensor).all() for tensor in tensors.values()):
            raise ValueError("its numbers are damaged")
        return build(Stored(header, tensors, hashlib.sha256(path.read_bytes()).hexdigest()))
    except WaveholdError:
        raise
    except (SafetensorError, OSError, LookupError, TypeError, ValueError, OverflowError) as error:
        raise WaveholdError(f"{path}: not a whole wavehold model file ({error})") from None


def kind_of(path: Path | str) -> str:
    """Empty for a file that is not ours; reading it then says why."""
    try:
        with safe_open(path, framework="numpy") as file:
            return str(json.loads(file.metadata()["wavehold"]).get("kind", MOTION_MODEL))
    except (SafetensorError, OSError, LookupError, TypeError, ValueError, AttributeError):
        return ""


def require_replaceable(out: Path) -> None:
    """A slip such as `--out run.csv` must not cost the user a log."""
    if out.is_file() and out.stat().st_size and out.suffix != ".safetensors":
        try:
            safe_open(out, framework="numpy")
        except SafetensorError:
            raise WaveholdError(f"{out} exists and is not a model; choose another name") from None
