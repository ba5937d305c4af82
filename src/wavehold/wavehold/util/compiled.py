"""Numba kernels for the inner loops of the simulator, the estimator and cueing.

Controllers stay in numpy: importing numba would double the memory of their nodes.
"""

import inspect
import logging
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.extending import register_jitable

from wavehold.core import frames
from wavehold.core.state import Array
from wavehold.util.linking import HELPER_PIPELINE, PIPELINE

Function = TypeVar("Function", bound=Callable[..., Any])
_QUICK = {"no_cfunc_wrapper": True, "pipeline_class": HELPER_PIPELINE}
_HELPER = _QUICK | {"error_model": "numpy"}
_OPTIONS = _HELPER | {"pipeline_class": PIPELINE}
_NO_CACHE = (
    "no cache folder can be written, so each start compiles again; name one in NUMBA_CACHE_DIR"
)
_uncached: list[Callable[..., Any]] = []

for _, _function in inspect.getmembers(frames, inspect.isfunction):
    register_jitable(**_QUICK)(_function)


def has_cache() -> bool:
    """Whether the machine code of the kernels so far can be kept."""
    return not _uncached


def kernel(function: Function) -> Function:
    """Compile a function that Python calls. The machine code is kept between runs."""
    try:
        return cast(Function, numba.njit(cache=True, **_OPTIONS)(function))
    except RuntimeError:  # the install and the user's cache are both read-only
        if has_cache():
            logging.getLogger(__name__).warning(_NO_CACHE)
        _uncached.append(function)
        return cast(Function, numba.njit(**_OPTIONS)(function))


def helper(function: Function) -> Function:
    """Let kernels call a function. From Python it still runs as written."""
    return cast(Function, register_jitable(**_HELPER)(function))


def vectorised(function: Function) -> Function:
    """A helper whose sums may be reordered, so that the compiler can use SIMD for its loop."""
    flags = {"reassoc", "contract", "arcp", "nsz"}
    return cast(Function, register_jitable(**_HELPER, fastmath=flags, forceinline=True)(function))


@helper
def triple(row: Array, start: int) -> frames.Vector:
    return row[start], row[start + 1], row[start + 2]


@helper
def put(row: Array, start: int, values: frames.Vector) -> None:
    row[start], row[start + 1], row[start + 2] = values


@vectorised
def inner(a: Array, b: Array) -> float:
    """This and `product` stand in for np.dot, which is slow to compile and has to load BLAS."""
    total = 0.0
    for i in range(len(a)):
        total += a[i] * b[i]
    return total


@helper
def product(matrix: Array, vector: Array) -> Array:
    result = np.zeros(len(matrix))
    for i in range(len(matrix)):
        result[i] = inner(matrix[i], vector)
    return result
