"""The quadratic programme of one MPC step, and its solution by DAQP.

Minimise z'Hz/2 + g'z, where each |z| is at most 1 and each row of `loads @ z + offset` lies
within a hard limit, and pays a quadratic penalty beyond a soft one.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace

import daqp
import numpy as np

from wavehold.control.base import ControlError
from wavehold.core.events import Code
from wavehold.core.state import Array


class SolveError(ControlError):
    def __init__(self, detail: str) -> None:
        super().__init__(Code.SOLVER_FAILED, detail)


@dataclass(frozen=True)
class Constraints:
    loads: Array
    hard: float
    soft: float
    penalty: float
    max_iterations: int

    def hard_bounds(self, offset: Array) -> tuple[Array, Array]:
        """Widened where the present thrust is already outside, so that z = 0 is feasible."""
        return np.minimum(-self.hard - offset, -1e-6), np.maximum(self.hard - offset, 1e-6)


def within(values: Array, bound: float | Array) -> bool:
    """False for NaN. On so few values, numpy's reductions take longer."""
    return all((np.abs(values) <= bound).ravel().tolist())


class Solver(ABC):
    name: str

    def __init__(self, constraints: Constraints) -> None:
        self._constraints = constraints

    def set_loads(self, loads: Array) -> None:
        self._constraints = replace(self._constraints, loads=loads)

    def solve(self, hessian: Array, gradient: Array, offset: Array) -> Array:
        """In most steps no limit binds, and then one linear solve gives the exact optimum."""
        try:
            free = np.linalg.solve(hessian, -gradient)
        except np.linalg.LinAlgError:
            raise SolveError("the problem is singular") from None
        limits = self._constraints
        if within(free, 1.0) and within(limits.loads.dot(free) + offset, limits.soft):
            return free
        return self.solve_limited(hessian, gradient, offset, free)

    @abstractmethod
    def solve_limited(self, hessian: Array, gradient: Array, offset: Array, free: Array) -> Array:
        """`free` is the optimum without the limits."""


class DaqpSolver(Solver):
    """Needs no compiler. Each soft limit gets one signed slack variable."""

    name = "daqp"

    def __init__(self, constraints: Constraints) -> None:
        super().__init__(constraints)
        rows, self._size = constraints.loads.shape
        self._hessian = constraints.penalty * np.eye(self._size + rows)
        self._rows = np.zeros((2 * rows, self._size + rows))
        self._rows[rows:, self._size :] = -np.eye(rows)
        self.set_loads(constraints.loads)

    def set_loads(self, loads: Array) -> None:
        super().set_loads(loads)
        self._rows[:, : self._size] = np.concatenate((loads, loads))

    def solve_limited(self, hessian: Array, gradient: Array, offset: Array, free: Array) -> Array:
        limits, size = self._constraints, self._size
        self._hessian[:size, :size] = hessian
        lower, upper = limits.hard_bounds(offset)
        solution, _, status, _ = daqp.solve(
            self._hessian,
            np.concatenate([gradient, np.zeros(len(offset))]),
            self._rows,
            np.concatenate([np.ones(size), upper, limits.soft - offset]),
            np.concatenate([-np.ones(size), lower, -limits.soft - offset]),
            # An active-set iteration settles one constraint; an interior-point one, all.
            iter_limit=10 * limits.max_iterations,
        )
        if status != 1 or not np.isfinite(solution).all():
            raise SolveError(f"DAQP failed with status {status}")
        return np.asarray(solution[:size])
