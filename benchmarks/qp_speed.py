"""Where the time goes when acados solves the MPC's quadratic programme, beside DAQP.

    python benchmarks/qp_speed.py

The problems are those of one hold by `lstm-mpc-fixed`. The parts come from acados' own timers,
read through the C interface of the packaged release.
"""

import os
import time
from ctypes import byref, c_double, c_void_p
from unittest.mock import patch

os.environ["OPENBLAS_NUM_THREADS"] = "1"

import numpy as np

from wavehold import make_controller
from wavehold.control.mpc.qp import DaqpSolver
from wavehold.control.registry import FIXED_MPC
from wavehold.control.settings import load_control
from wavehold.core.settings import changed
from wavehold.sim.loop import simulate
from wavehold.sim.scenario import Scenario
from wavehold.sim.sea import load_sea
from wavehold.vehicle.parameters import LAB_VEHICLE, load_vehicle

TIMERS = b"time_tot", b"time_qp_solver_call", b"time_qp_xcond"


def timed(solve, problem):
    start = time.perf_counter()
    solve(*problem)
    return time.perf_counter() - start


def timers(capsule):
    config, solver = (
        c_void_p(capsule._symbol(f"get_nlp_{part}", c_void_p)(capsule._capsule))
        for part in ("config", "solver")
    )
    for name in TIMERS:
        capsule._library.ocp_nlp_get(config, solver, name, byref(seconds := c_double()))
        yield seconds.value


def parts(acados, daqp, problem):
    whole = timed(acados.solve_limited, problem)
    library, hpipm, condensing = timers(acados._solver)
    return {
        "acados, whole": whole,
        "  HPIPM's solve": hpipm,
        "  condensing": condensing,
        "  the rest of SQP_RTI": library - hpipm - condensing,
        "  our Python around it": whole - library,
        "DAQP, whole": timed(daqp.solve_limited, problem),
    }


if __name__ == "__main__":
    settings = changed(load_control(), mpc={"solver": "acados"})
    controller = make_controller(FIXED_MPC, settings=settings)
    acados = controller.solver
    with (
        patch.object(acados, "solve", wraps=acados.solve) as every,
        patch.object(acados, "solve_limited", wraps=acados.solve_limited) as limited,
    ):
        simulate(Scenario(load_sea(), load_vehicle(LAB_VEHICLE), 200, 120), controller)
    print(f"A limit binds in {limited.call_count} of {every.call_count} steps. Medians of those:")
    daqp = DaqpSolver(acados._constraints)
    rows = [parts(acados, daqp, call.args) for call in limited.call_args_list]
    for name in rows[0]:
        print(f"{name:24}{1e6 * np.median([row[name] for row in rows]):5.0f} µs")
    usual = np.median([timed(acados.solve, call.args) for call in every.call_args_list])
    print(f"The median of all steps, which needs neither: {1e6 * usual:.0f} µs")
