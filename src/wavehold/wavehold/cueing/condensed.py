"""The condensed problem of one channel: a translation, and the rotation that goes with it.

The state holds the otolith's and the canal's modes of the *error* between platform and vehicle,
then position, speed and angle. The inputs are acceleration and rotation rate, with move blocking:
a fixed number of moves lengthen geometrically from one step to fill the prediction horizon. The
vehicle's predicted motion is constant over each cell, which is a move of the longest horizon.
"""

from dataclasses import dataclass, replace
from functools import cache

import numpy as np
from numpy.typing import NDArray

from wavehold.core.state import GRAVITY, Array
from wavehold.cueing.settings import PERIOD, Mpc
from wavehold.cueing.vestibular import CANAL, OTOLITH

Edges = NDArray[np.int64]
Centring = tuple[float, float, float]  # the weights of position, speed and angle
# Translation, rotation, and the specific force that a radian of that rotation gives.
CHANNELS = ((2, 5, 0.0), (0, 4, GRAVITY), (1, 3, -GRAVITY))
STATES = 7
POSITION, SPEED, ANGLE = 4, 5, 6
# The outputs are sensed force error, sensed rate error, and these three states.
LIMITED = slice(2, 5)


@dataclass(frozen=True, eq=False)
class Model:
    """`next = a @ state + b @ u` and `outputs = c @ next + d @ u`.

    `u` is the platform's acceleration and rate, then the vehicle's force and rate.
    """

    a: Array
    b: Array
    c: Array
    d: Array


@cache
def channel_model(gravity: float) -> Model:
    rows = np.eye(STATES + 4)
    acceleration, rate, wanted_force, wanted_rate = rows[STATES:]
    speed, angle = rows[SPEED] + PERIOD * acceleration, rows[ANGLE] + PERIOD * rate
    errors = (acceleration + gravity * angle - wanted_force, rate - wanted_rate)
    modes = [
        organ[mode] * rows[2 * number + mode] + (1 - organ[mode]) * errors[number]
        for number, organ in enumerate((OTOLITH, CANAL))
        for mode in range(2)
    ]
    step = np.array([*modes, rows[POSITION] + PERIOD * speed, speed, angle])
    c, d = np.zeros((5, STATES)), np.zeros((5, 4))
    c[0, :2], c[1, 2:4], c[LIMITED, POSITION:] = OTOLITH[2:4], CANAL[2:4], np.eye(3)
    d[1] = CANAL[4] * errors[1][STATES:]
    return Model(step[:, :STATES], step[:, STATES:], c, d)


@cache
def move_edges(horizon: int, moves: int) -> Edges:
    """The step at which each move starts, and the horizon."""
    low, high = 1.0, float(horizon)
    for _ in range(40):
        growth = (low + high) / 2
        low, high = (
            (growth, high) if (growth**moves - 1) / (growth - 1) < horizon else (low, growth)
        )
    return np.append(0, np.rint(np.cumsum(high ** np.arange(moves)))).astype(np.int64)


def output_weights(settings: Mpc, centring: Centring = (0.0, 0.0, 0.0)) -> Array:
    return np.array([1.0, settings.rate, *centring])


def move_penalty(settings: Mpc, edges: Edges) -> Array:
    """Rows whose squares sum to the cost of changing the inputs.

    The columns are the accelerations, the rates, and then the two inputs of the step before.
    """
    moves, middles = len(edges) - 1, (edges[1:] + edges[:-1]) / 2
    spacing = np.diff(middles, prepend=-0.5)
    change = np.diff(np.eye(moves + 1), axis=0) / (PERIOD * np.sqrt(spacing))[:, None]
    scales = np.diag(np.sqrt([settings.jerk, settings.rate_change]))
    return np.hstack([np.kron(scales, change[:, 1:]), np.kron(scales, change[:, :1])])


@dataclass(frozen=True, eq=False)
class Problem:
    """Minimise `z @ hessian @ z / 2 + z @ gradient @ params`.

    `params` is the last acceleration and rate error, the state, and each cell's force and rate.
    Position, speed and angle at each move's end are `limited @ z + drift @ state`.
    """

    hessian: Array
    gradient: Array
    limited: Array
    drift: Array
    cells: Edges  # the cell in which each move starts
    seconds: Array  # that each move lasts
    # What a unit of each centring weight adds to the hessian, and to the state's gradient.
    centring_hessians: Array
    centring_gradients: Array

    def with_centring(self, weights: Centring) -> "Problem":
        gradient = self.gradient.copy()
        gradient[:, 2 : 2 + STATES] += self.centring_gradients @ weights
        hessian = self.hessian + self.centring_hessians @ weights
        return replace(self, hessian=hessian, gradient=gradient)


class Responses:
    """A channel's outputs over the longest horizon, from which any shorter problem is cut."""

    def __init__(self, gravity: float, cells: Edges) -> None:
        model, longest, self._cells = channel_model(gravity), int(cells[-1]), cells
        # The columns are the responses to each initial state, then to a unit step of each input.
        state, held = np.eye(STATES, STATES + 4), np.eye(4, STATES + 4, STATES)
        forcing, states = model.b @ held, np.empty((longest, STATES, STATES + 4))
        for step in range(longest):
            state = states[step] = model.a @ state + forcing
        outputs = (model.c @ states + model.d @ held).transpose(2, 1, 0)
        padded = np.concatenate([np.zeros_like(outputs[STATES:]), outputs[STATES:]], axis=2)
        # Indexed by input, output, the step at which the input rises, and the step.
        self._steps = np.lib.stride_tricks.sliding_window_view(padded, longest, axis=2)[:, :, ::-1]
        self._free = np.concatenate([outputs[:STATES], self._pulses(2, cells, longest)])

    def _pulses(self, first: int, edges: Edges, horizon: int) -> Array:
        """Two inputs held over each interval in turn, as (interval, output, step)."""
        risen = self._steps[first : first + 2, :, :, :horizon][:, :, edges].transpose(0, 2, 1, 3)
        return np.asarray(risen[:, :-1] - risen[:, 1:]).reshape(-1, 5, horizon)

    def problem(self, horizon: int, moves: int, weights: Array, settings: Mpc) -> Problem:
        edges = move_edges(horizon, moves)
        forced, free = self._pulses(0, edges, horizon), self._free[:, :, :horizon]
        weighted = (forced * weights[:, None]).reshape(2 * moves, -1)
        penalty = move_penalty(settings, edges)
        smoothing = penalty[:, :-2].T @ penalty
        hessian = weighted @ forced.reshape(2 * moves, -1).T + smoothing[:, :-2]
        gradient = np.hstack([smoothing[:, -2:], weighted @ free.reshape(len(free), -1).T])
        # Penalise changes of the rate error, not of the rate, so that real rotation passes.
        cells, ends = np.searchsorted(self._cells, edges[:-1], side="right") - 1, edges[1:] - 1
        count = len(self._cells) - 1
        gradient[:, -count:] -= smoothing[:, moves:-2] @ np.eye(count)[cells]
        return Problem(
            np.ascontiguousarray(PERIOD * hessian),
            PERIOD * gradient,
            np.ascontiguousarray(forced[:, LIMITED, ends].reshape(2 * moves, -1).T),
            np.ascontiguousarray(free[:STATES, LIMITED, ends].reshape(STATES, -1).T),
            cells,
            PERIOD * np.diff(edges),
            *(
                PERIOD * np.dstack([forced[:, at] @ other[:, at].T for at in range(5)[LIMITED]])
                for other in (forced, free[:STATES])
            ),
        )
