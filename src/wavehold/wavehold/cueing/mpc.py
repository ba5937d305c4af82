"""The cueing MPC: three small quadratic programmes a step, from cached matrices, warm-started."""

import math
from typing import Any

import daqp
import numpy as np

from wavehold.control.mpc.qp import SolveError
from wavehold.core.frames import from_euler, to_body
from wavehold.core.state import Array
from wavehold.cueing.condensed import (
    ANGLE,
    CHANNELS,
    STATES,
    Centring,
    Edges,
    Problem,
    Responses,
    move_edges,
    output_weights,
)
from wavehold.cueing.horizons import Horizons
from wavehold.cueing.platform import MotionPlatform
from wavehold.cueing.prediction import Foresight, MotionPredictor
from wavehold.cueing.reserve import Reserve
from wavehold.cueing.settings import PERIOD, Mpc
from wavehold.cueing.vestibular import CANAL, felt_force, sense
from wavehold.cueing.workspace import ACCELERATION, POSE, SPEED, Workspace, free_travel
from wavehold.util.compiled import helper, kernel

SOFT = 8  # DAQP's flag for a soft constraint
ITERATIONS_A_MOVE = 25
# The share of each limit that plans use. The rest keeps the guard's hard braking rare.
PLANNED = 0.99
# Seconds over which following the vehicle's rotation fades out before an angle's limit.
APPROACH = 0.5
YAW_LEAK = 0.25  # the share of the tilt rate that yawing may take up
CROSSTALK = 0.3  # seconds for which a present acceleration is expected to last
_ADAPTED = (CANAL[2], CANAL[3])


@helper
def _rate_window(
    table: Array, state: Array, axis: int, vehicle: float, yaw_rate: float, threshold: float
) -> tuple[float, float]:
    """The rates for this step at which the rider feels no rotation that the vehicle lacks."""
    roll, pitch = state[0, 3], state[0, 4]
    if axis == 5:
        # Yaw is about the vertical, so a tilted rider feels part of it as roll and pitch.
        most = YAW_LEAK * threshold / max(abs(math.sin(roll)), abs(math.sin(pitch)), 1e-6)
        leak, level = -state[1, 4] * math.sin(roll), math.cos(roll) * math.cos(pitch)
        low = max(min(vehicle, 0.0) - threshold - min(leak, 0.0) / level, -most)
        high = min(max(vehicle, 0.0) + threshold - max(leak, 0.0) / level, most)
    else:
        edge, angle = PLANNED * table[POSE, axis], state[0, axis]
        followed = min(
            max(vehicle, min(-edge - angle, 0.0) / APPROACH), max(edge - angle, 0.0) / APPROACH
        )
        leak = yaw_rate * (math.cos(pitch) * math.sin(roll) if axis == 4 else -math.sin(pitch))
        leak = min(max(leak, -2 * threshold), 2 * threshold)
        low = min(followed, 0.0) - threshold - min(leak, 0.0)
        high = max(followed, 0.0) + threshold - max(leak, 0.0)
    change, fastest = PERIOD * table[ACCELERATION, axis], table[SPEED, axis]
    slowest, fastest = max(state[1, axis] - change, -fastest), min(state[1, axis] + change, fastest)
    return min(max(low, slowest), fastest), min(max(high, low, slowest), fastest)


@kernel
def _prepare(
    channel: tuple[int, int, float],
    table: Array,
    threshold: float,
    sensed_too: bool,
    state: Array,
    vehicle: Array,
    errors: Array,
    room: Array,
    predicted: Array,
    yaw_rate: float,
    drift: Array,
    cells: Edges,
    seconds: Array,
    params: Array,
    bounds: Array,
) -> None:
    """Fill `params`, and the lower and upper `bounds` of the moves and the limited states."""
    along, about, gravity = channel
    params[0], params[1] = state[2, along], state[1, about] - vehicle[about]
    params[2], params[3] = errors[0, along], errors[1, along]
    # To cancel what the canals recall of a missed turn, yaw would have to turn on without end.
    params[4], params[5] = (errors[0, about], errors[1, about]) if gravity else (0.0, 0.0)
    params[6], params[7], params[8] = state[0, along], state[1, along], state[0, about]
    # What the small-angle model misses at this attitude: part of gravity, which lasts, and the
    # other channels' acceleration, which soon changes.
    attitude = from_euler(state[0, 3], state[0, 4], state[0, 5])
    missed = felt_force(attitude, 0.0, 0.0, 0.0)[along] - gravity * state[0, about]
    crossed = to_body(attitude, (state[2, 0], state[2, 1], state[2, 2]))[along] - state[2, along]
    for cell in range(len(predicted)):
        params[2 + STATES + cell] = predicted[cell, along] - missed - crossed
        crossed *= math.exp(-seconds[cell] / CROSSTALK)
        params[2 + STATES + len(predicted) + cell] = predicted[cell, about]
    moves, fastest = len(cells), table[SPEED, about]
    for move in range(moves):
        # Tilt adds to as much of the vehicle's own rotation as is worth following.
        rate = predicted[cells[move], about]
        bounds[0, move], bounds[1, move] = -table[ACCELERATION, along], table[ACCELERATION, along]
        bounds[0, moves + move] = max(min(rate, 0.0) - threshold, -fastest)
        bounds[1, moves + move] = min(max(rate, 0.0) + threshold, fastest)
    bounds[0, moves], bounds[1, moves] = _rate_window(
        table, state, about, predicted[0, about], yaw_rate, threshold
    )
    if gravity and sensed_too:
        # The canals adapt to a steady tilt rate, so a reversal is felt more strongly.
        unfelt = predicted[0, about] - _ADAPTED[0] * params[4] - _ADAPTED[1] * params[5]
        low, high = bounds[0, moves], bounds[1, moves]
        bounds[0, moves] = min(max(unfelt - threshold, low), high)
        bounds[1, moves] = min(max(unfelt + threshold, low), high)
    for row in range(3 * moves):
        free = 0.0
        for column in range(STATES):
            free += drift[row, column] * params[2 + column]
        axis = along if row < moves else about
        low, high = room[0, axis], room[1, axis]
        if moves <= row < 2 * moves:
            low, high = -table[SPEED, along], table[SPEED, along]
        inset = (1 - PLANNED) * (high - low) / 2
        bounds[0, 2 * moves + row] = low + inset - free
        bounds[1, 2 * moves + row] = high - inset - free


class Channel:
    """One translation and one rotation, with a problem for each horizon.

    Those problems hold no centring weights: `centring` is added to them.
    """

    def __init__(self, axes: tuple[int, int, float], problems: dict[int, Problem]) -> None:
        self.axes, self.problems = axes, problems
        self.centring: Centring = (0.0, 0.0, 0.0)
        self.rest_angle = 0.0  # to which the angle is drawn
        first = next(iter(problems.values()))
        self.moves = len(first.cells)
        self.params, self.bounds = np.zeros(first.gradient.shape[1]), np.zeros((2, 5 * self.moves))
        self._sense = np.repeat([0, SOFT], [2 * self.moves, 3 * self.moves]).astype(np.intc)
        self.reset()

    def reset(self) -> None:
        self._loaded: tuple[int, Centring] | None = None
        self._solver: Any = None

    def solve(self, horizon: int) -> Array:
        """The plan for the `params` and `bounds` that were filled in."""
        wanted, warm = (horizon, self.centring), self._loaded is not None
        if self._loaded != wanted:
            self._problem = self.problems[horizon].with_centring(self.centring)
        problem = self._problem
        gradient, lower, upper = problem.gradient.dot(self.params), self.bounds[0], self.bounds[1]
        if self.rest_angle:
            gradient -= self.centring[2] * self.rest_angle * problem.centring_gradients[:, ANGLE, 2]
        if self._loaded == wanted:
            self._solver.update(None, gradient, None, upper, lower)
        elif warm:
            self._solver.update(problem.hessian, gradient, problem.limited, upper, lower)
        else:
            self._solver = daqp.Model()
            self._solver.settings = {"iter_limit": ITERATIONS_A_MOVE * self.moves}
            status, _ = self._solver.setup(
                problem.hessian, gradient, problem.limited, upper, lower, self._sense.copy()
            )
            if status < 0:
                raise SolveError(f"DAQP refused the problem with status {status}")
        plan, _, status, _ = self._solver.solve()
        self._loaded = wanted
        if status > 0 and math.isfinite(plan.item(0) + plan.item(self.moves)):
            return np.asarray(plan)
        self.reset()
        if warm:
            return self.solve(horizon)
        raise SolveError(f"DAQP failed with status {status}")


class CueingMpc:
    def __init__(
        self,
        workspace: Workspace,
        settings: Mpc,
        horizons: Horizons,
        foresight: Foresight,
        preview: int = 0,
    ) -> None:
        """A `preview` longer than the chosen horizon takes its place."""
        self._workspace, self._horizons, self.preview = workspace, horizons, preview
        self._sensed_too = settings.limit_sensed_tilt
        choices = sorted({max(choice, self.preview + 1) for choice in horizons.choices})
        moves = settings.preview_moves if preview else settings.moves
        self.cells = move_edges(choices[-1], moves)
        self._reserve, weights = Reserve(workspace, settings, preview), output_weights(settings)
        self._predictor = MotionPredictor(self.cells, preview, settings, foresight)
        self.channels = []
        for axes in CHANNELS:
            responses = Responses(axes[2], self.cells)
            problems = {each: responses.problem(each, moves, weights, settings) for each in choices}
            self.channels.append(Channel(axes, problems))
        self.horizon, self._sensed = choices[-1], np.zeros(6)
        self.reset()

    def reset(self) -> None:
        # The faded reference and its vestibular modes, so that the fade is not seen as error.
        self._vehicle: Array = np.zeros(6)
        self._modes: Array | None = None
        self._predictor.reset()
        self._reserve.reset()
        self._horizons.reset()
        for channel in self.channels:
            channel.reset()

    def step(self, platform: MotionPlatform, reference: Array) -> Array:
        self.horizon = horizon = max(self._horizons.choose(platform), self.preview + 1)
        workspace, predicted = self._workspace, self._predictor.step(reference)
        if self._modes is None:
            self._modes, self._sensed = platform.modes.copy(), platform.sensed.copy()
        self._reserve.step(reference[0, :2], platform.sensed, self._sensed)
        room, errors = free_travel(workspace.table, platform.pose), platform.modes - self._modes
        command, rates = [0.0] * 6, platform.velocity.tolist()
        for channel in self.channels:  # yaw comes first, since it narrows the tilt rates
            problem, (along, about, gravity) = channel.problems[horizon], channel.axes
            channel.centring = self._reserve.centring[along]
            channel.rest_angle = self._reserve.steady[along] / gravity if gravity else 0.0
            _prepare(
                channel.axes,
                workspace.table,
                workspace.tilt_rate,
                self._sensed_too,
                platform.state,
                self._vehicle,
                errors,
                room,
                predicted,
                command[5],
                problem.drift,
                problem.cells,
                problem.seconds,
                channel.params,
                channel.bounds,
            )
            plan, first_rate = channel.solve(horizon), channel.moves
            low, high = channel.bounds[:, first_rate].tolist()  # DAQP keeps them only to 1e-6
            command[along] = plan.item(0)
            command[about] = min(max(plan.item(first_rate), low), high)
        self._vehicle = reference[0]
        sense(self._modes, self._vehicle, self._sensed)
        for about in range(3, 6):
            command[about] = (command[about] - rates[about]) / PERIOD
        return np.array(command)
