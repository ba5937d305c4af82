"""The condensed Gauss-Newton step that every MPC here takes."""

import logging
import math

from wavehold.control.base import ControlError
from wavehold.control.mpc.acados import AcadosSolver
from wavehold.control.mpc.qp import Constraints, DaqpSolver, Solver
from wavehold.core.errors import WaveholdError
from wavehold.core.events import Code
from wavehold.core.state import Array

# Against a cost whose curvature is scaled to about 1.
SOFT_PENALTY = 100.0


def make_solver(name: str, constraints: Constraints) -> Solver:
    if name != "daqp":
        try:
            return AcadosSolver(constraints)
        except WaveholdError as error:
            if name == "acados":
                raise
            logging.getLogger(__name__).warning("%s; solving with DAQP instead", error)
    return DaqpSolver(constraints)


def gauss_newton(
    error: Array, sensitivity: Array, weights: Array, move_cost: Array, moves: Array
) -> tuple[Array, Array]:
    """The Hessian and gradient of the tracking cost, linearised about the plan `moves`.

    `error` is (steps, axes) under that plan, and `sensitivity` is (steps, axes, moves).
    """
    jacobian = (sensitivity * weights[:, None]).reshape(-1, len(moves))
    gradient = ((error * weights).ravel() - jacobian.dot(moves)).dot(jacobian)
    if not math.isfinite(sum(gradient.tolist())):
        raise ControlError(Code.BAD_PREDICTION)
    return jacobian.T.dot(jacobian) + move_cost, gradient
