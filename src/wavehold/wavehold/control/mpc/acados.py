"""The same quadratic programme as a one-stage acados problem, solved by HPIPM.

The generated code depends only on the problem's size, so a new model needs no compile. Only the
build loads acados' Python interface and CasADi; a solve calls the C library.
"""

import ctypes
import hashlib
import importlib
import os
import shutil
import subprocess
import sys
import weakref
from ctypes import c_void_p
from functools import cache, partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any, Literal

import numpy as np
from platformdirs import user_cache_path

from wavehold.control.mpc.qp import Constraints, SolveError, Solver
from wavehold.core.errors import WaveholdError
from wavehold.core.state import Array

_WHEEL_LIBRARIES = ("blasfeo", "hpipm", "qpOASES_e", "acados")
_SUFFIX = ".dylib" if sys.platform == "darwin" else ".so"


@cache
def _template_name() -> str:
    """The user's own acados where ACADOS_SOURCE_DIR names one, else the packaged build."""
    if "ACADOS_SOURCE_DIR" in os.environ and "WAVEHOLD_ACADOS_WHEEL" not in os.environ:
        return "acados_template"
    wheel = importlib.import_module("acados")
    os.environ.update(
        ACADOS_SOURCE_DIR=wheel.DIR,
        TERA_PATH=wheel.TERA_PATH,
        ACADOS_PYTHON_INTERFACE_PATH=wheel.TEMPLATE_DIR,
        # Child processes inherit the lines above, and must not take them for the user's.
        WAVEHOLD_ACADOS_WHEEL="1",
    )
    for name in _WHEEL_LIBRARIES:
        ctypes.CDLL(str(max(Path(wheel.LIB_DIR).glob(f"lib{name}.*"))))
    return "acados.acados_template"


def acados_template() -> Any:
    return importlib.import_module(_template_name())


def _problem(folder: Path, size: int, rows: int, iterations: int) -> Any:
    template, casadi = acados_template(), importlib.import_module("casadi")
    ocp = template.AcadosOcp()
    # The library and its symbols take the model's name in acados 0.2, and the problem's in 0.6.
    ocp.name = ocp.model.name = folder.name
    ocp.code_export_directory = str(folder / "code")
    ocp.model.x, ocp.model.u = casadi.SX.sym("x", 1), casadi.SX.sym("u", size)
    ocp.model.disc_dyn_expr = ocp.model.x
    ocp.dims.N = 1

    cost, limits, options = ocp.cost, ocp.constraints, ocp.solver_options
    cost.cost_type = "LINEAR_LS"
    cost.W, cost.Vu, cost.Vx = np.eye(size), np.eye(size), np.zeros((size, 1))
    cost.yref = np.zeros(size)
    cost.Zl, cost.Zu, cost.zl, cost.zu = np.ones(rows), np.ones(rows), *np.zeros((2, rows))
    limits.x0 = np.zeros(1)
    limits.idxbu, limits.lbu, limits.ubu = np.arange(size), -np.ones(size), np.ones(size)
    # The hard rows come first, then the same rows again as soft ones.
    limits.C, limits.D = np.zeros((2 * rows, 1)), np.zeros((2 * rows, size))
    limits.lg, limits.ug = -np.ones(2 * rows), np.ones(2 * rows)
    limits.idxsg = np.arange(rows, 2 * rows)

    options.tf, options.integrator_type = 1.0, "DISCRETE"
    options.nlp_solver_type, options.qp_solver = "SQP_RTI", "FULL_CONDENSING_HPIPM"
    options.qp_solver_iter_max, options.qp_tol = iterations, 1e-8
    return ocp


def _built(shape: tuple[int, int, int]) -> Path:
    """The folder of the compiled solver, building it the first time."""
    if (template := find_spec(_template_name())) is None:
        raise ImportError(f"no module named {_template_name()}")
    # A loaded library of the same name is reused, so the name is a hash of the build's inputs.
    inputs = repr((shape, template.origin, os.environ["ACADOS_SOURCE_DIR"])).encode()
    digest = hashlib.sha256(inputs + Path(__file__).read_bytes()).hexdigest()[:16]
    folder = user_cache_path("wavehold") / f"qp_{digest}"
    if (folder / "done").exists():
        return folder
    if not (shutil.which("make") and shutil.which(os.environ.get("CC", "cc"))):
        raise WaveholdError("acados needs make and a C compiler")
    from filelock import FileLock  # 5 MB, which a controller with a built solver does not need

    try:
        folder.mkdir(parents=True, exist_ok=True)
        with FileLock(folder / "lock"), (folder / "build.log").open("a") as log:
            if not (folder / "done").exists():
                # A child builds it: acados changes folder, prints, and may exit as it goes.
                command = [sys.executable, "-m", __name__, str(folder), *map(str, shape)]
                env = {**os.environ, "PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))}
                # Without its renderer, acados asks a question, which only the log would show.
                streams: Any = {"stdin": subprocess.DEVNULL, "stdout": log, "stderr": log}
                subprocess.run(command, cwd=folder, env=env, check=True, **streams)
                (folder / "done").touch()
    except (OSError, subprocess.CalledProcessError):
        raise WaveholdError(f"acados could not build its solver in {folder}") from None
    return folder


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
        solver = _Capsule(_built((size, rows, limits.max_iterations)))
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


if __name__ == "__main__":
    _folder = Path(sys.argv[1])
    _ocp = _problem(_folder, *map(int, sys.argv[2:]))
    acados_template().AcadosOcpSolver(_ocp, json_file=str(_folder / "problem.json"))
