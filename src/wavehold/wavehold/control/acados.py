"""The same quadratic programme as a one-stage acados problem, solved by HPIPM.

The generated code depends only on the problem's size, so a new model needs no compile.
"""

import ctypes
import fcntl
import hashlib
import importlib
import io
import os
import shutil
import subprocess
import sys
from contextlib import redirect_stdout
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from platformdirs import user_cache_path

from wavehold.control.qp import Constraints, SolveError
from wavehold.errors import WaveholdError
from wavehold.state import Array

_WHEEL_LIBRARIES = ("blasfeo", "hpipm", "qpOASES_e", "acados")


@cache
def acados_template() -> Any:
    """The user's own acados where ACADOS_SOURCE_DIR names one, else the packaged build."""
    try:
        if "ACADOS_SOURCE_DIR" in os.environ and "WAVEHOLD_ACADOS_WHEEL" not in os.environ:
            return importlib.import_module("acados_template")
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
        return importlib.import_module("acados.acados_template")
    except (ImportError, OSError) as error:
        raise WaveholdError(f"acados cannot be loaded ({error})") from None


def _problem(folder: Path, size: int, rows: int, iterations: int) -> Any:
    template, casadi = acados_template(), importlib.import_module("casadi")
    ocp = template.AcadosOcp()
    ocp.model.name, ocp.code_export_directory = folder.name, str(folder / "code")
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
    # acados reuses a loaded library of the same name, so the name covers all that shapes it.
    recipe = repr((shape, acados_template().__file__, os.environ["ACADOS_SOURCE_DIR"])).encode()
    digest = hashlib.sha256(recipe + Path(__file__).read_bytes()).hexdigest()[:16]
    folder = user_cache_path("wavehold") / f"qp_{digest}"
    if (folder / "done").exists():
        return folder
    if not (shutil.which("make") and shutil.which(os.environ.get("CC", "cc"))):
        raise WaveholdError("acados needs make and a C compiler")
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with (folder / "build.log").open("a") as log:
            fcntl.flock(log, fcntl.LOCK_EX)
            if not (folder / "done").exists():
                # A child builds it: acados changes folder, prints, and may exit as it goes.
                command = [sys.executable, "-m", __name__, str(folder), *map(str, shape)]
                env = {**os.environ, "PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))}
                subprocess.run(command, cwd=folder, env=env, stdout=log, stderr=log, check=True)
                (folder / "done").touch()
    except (OSError, subprocess.CalledProcessError):
        raise WaveholdError(f"acados could not build its solver in {folder}") from None
    return folder


class AcadosSolver:
    name = "acados"

    def __init__(self, constraints: Constraints) -> None:
        self._constraints = constraints
        self._solver = self._load()

    def _load(self) -> Any:
        limits = self._constraints
        rows, size = limits.loads.shape
        folder = _built((size, rows, limits.max_iterations))
        with redirect_stdout(io.StringIO()):
            solver = acados_template().AcadosOcpSolver(
                _problem(folder, size, rows, limits.max_iterations),
                json_file=str(folder / "problem.json"),
                generate=False,
                build=False,
                verbose=False,
            )
        solver.constraints_set(0, "D", np.vstack([limits.loads] * 2), api="new")
        for side in ("Zl", "Zu"):
            solver.cost_set(0, side, np.full(rows, limits.penalty))
        return solver

    def solve(self, hessian: Array, gradient: Array, offset: Array) -> Array:
        limits, solver = self._constraints, self._solver
        lower, upper = limits.hard_bounds(offset)
        try:
            optimum = np.linalg.solve(hessian, -gradient)
        except np.linalg.LinAlgError:
            raise SolveError("the problem is singular") from None
        solver.cost_set(0, "W", hessian, api="new")
        solver.cost_set(0, "yref", optimum)
        solver.constraints_set(0, "lg", np.concatenate([lower, -limits.soft - offset]))
        solver.constraints_set(0, "ug", np.concatenate([upper, limits.soft - offset]))
        status = solver.solve()
        solution: Array = solver.get(0, "u")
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
