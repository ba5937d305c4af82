"""The same quadratic programme as a one-stage acados problem, solved by HPIPM."""

import ctypes
import sys
import weakref
from ctypes import c_void_p
from functools import partial
from pathlib import Path
from typing import Any, Literal

import numpy as np

from wavehold.control.mpc.acados_build import built_solver
from wavehold.control.mpc.qp import Constraints, SolveError, Solver
from wavehold.core.errors import WaveholdError
from wavehold.core.state import Array

_SUFFIX = ".dylib" if sys.platform == "darwin" else ".so"


class _Capsule:
    """One instance of a compiled solver, through acados' C interface. It has one stage."""

    def __init__(self, folder: Path) -> None:
        self._name = folder.name
        self._library = ctypes.CDLL(
            str(folder / "code" / f"libacados_ocp_solver_{folder.name}{_SUFFIX}")
        )
        self._capsule = c_void_p(self._symbol("create_capsule", c_void_p)())
        if self._symbol("create")(self._capsule):
            raise OSError("its solver could not be created")
        config, dims, nlp_in, nlp_out = (
            c_void_p(self._symbol(f"get_nlp_{part}", c_void_p)(self._capsule))
            for part in ("config", "dims", "in", "out")
        )
        set_cost = partial(self._library.ocp_nlp_cost_model_set, config, dims, nlp_in)
        set_limits = partial(self._library.ocp_nlp_constraints_model_set, config, dims, nlp_in)
        # Later releases take one more argument here. The generated code shows which this is.
        source = (folder / "code" / f"acados_solver_{self._name}.c").read_text()
        if "constraints_model_set(nlp_config, nlp_dims, nlp_in, nlp_out" in source:
            set_limits = partial(set_limits, nlp_out)
        self._setters = {"cost": set_cost, "limits": set_limits}
        self._solve = partial(self._symbol("solve"), self._capsule)
        self._get = partial(self._library.ocp_nlp_out_get, config, dims, nlp_out, 0)
        for step in ("free_capsule", "free"):  # finalisers run in reverse order
            weakref.finalize(self, self._symbol(step), self._capsule)

    def _symbol(self, name: str, result: Any = ctypes.c_int) -> Any:
        function = getattr(self._library, f"{self._name}_acados_{name}")
        function.restype = result
        return function

    def set(self, part: Literal["cost", "limits"], field: bytes, values: Array) -> None:
        self._setters[part](0, field, np.asarray(values, float).tobytes("F"))

    def solve(self, size: int) -> tuple[int, Array]:
        status, solution = self._solve(), (ctypes.c_double * size)()
        self._get(b"u", solution)
        return status, np.asarray(solution)


class AcadosSolver(Solver):
    name = "acados"

    def __init__(self, constraints: Constraints) -> None:
        super().__init__(constraints)
        try:
            self._solver = self._load()
        except (ImportError, OSError) as error:
            raise WaveholdError(f"acados cannot be loaded ({error})") from None

    def _load(self) -> _Capsule:
        limits = self._constraints
        rows, size = limits.loads.shape
        solver = _Capsule(built_solver((size, rows, limits.max_iterations)))
        solver.set("limits", b"D", np.vstack([limits.loads] * 2))
        for side in (b"Zl", b"Zu"):
            solver.set("cost", side, np.full(rows, limits.penalty))
        return solver

    def set_loads(self, loads: Array) -> None:
        super().set_loads(loads)
        self._solver.set("limits", b"D", np.concatenate((loads, loads)))

    def solve_limited(self, hessian: Array, gradient: Array, offset: Array, free: Array) -> Array:
        limits, solver = self._constraints, self._solver
        lower, upper = limits.hard_bounds(offset)
        solver.set("cost", b"W", hessian)
        solver.set("cost", b"yref", free)
        solver.set("limits", b"lg", np.concatenate([lower, -limits.soft - offset]))
        solver.set("limits", b"ug", np.concatenate([upper, limits.soft - offset]))
        status, solution = solver.solve(limits.loads.shape[1])
        # SQP_RTI reports success when HPIPM stops at its cap, so look at the answer as well.
        loads = limits.loads @ solution
        excess = max(np.abs(solution).max() - 1, (loads - upper).max(), (lower - loads).max())
        if status != 0 or not excess < 1e-4:
            self._solver = self._load()  # its own reset leaves NaN in the QP's memory
            problem = f"failed with status {status}" if status else "stopped outside the limits"
            raise SolveError(f"acados {problem}")
        return solution
