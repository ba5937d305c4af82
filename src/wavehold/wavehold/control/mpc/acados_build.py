"""Finds acados, and generates and compiles a solver for a quadratic programme of a given size.

The generated code depends only on that size, so a new model needs no compile. Only the build
loads acados' Python interface and CasADi.
"""

import ctypes
import hashlib
import importlib
import os
import shutil
import subprocess
import sys
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
from platformdirs import user_cache_path

from wavehold.core.errors import WaveholdError

_WHEEL_LIBRARIES = ("blasfeo", "hpipm", "qpOASES_e", "acados")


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


def built_solver(shape: tuple[int, int, int]) -> Path:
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


if __name__ == "__main__":
    _folder = Path(sys.argv[1])
    _ocp = _problem(_folder, *map(int, sys.argv[2:]))
    acados_template().AcadosOcpSolver(_ocp, json_file=str(_folder / "problem.json"))
