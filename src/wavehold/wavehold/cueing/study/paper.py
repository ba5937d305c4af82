"""The paper's way to take a step: lift the model over the horizon, and solve from nothing.

It follows the paper's equations 14 to 22 with dense matrices and limits at every predicted step.
That makes it the baseline for speed, and a check on the cached problems.
"""

import daqp
import numpy as np

from wavehold.control.mpc.qp import SolveError
from wavehold.core.state import Array
from wavehold.cueing.condensed import (
    LIMITED,
    STATES,
    channel_model,
    move_edges,
    move_penalty,
    output_weights,
)
from wavehold.cueing.mpc import SOFT, Channel
from wavehold.cueing.settings import PERIOD, Mpc


def rebuilt_plan(channel: Channel, horizon: int, settings: Mpc) -> Array:
    """For the state, prediction and limits of a fixed-horizon channel's last step."""
    model, moves = channel_model(channel.axes[2]), channel.moves
    edges = move_edges(horizon, moves)
    last, start, predicted = np.split(channel.params, [2, 2 + STATES])
    # The columns are the state, and then each move of each of the four inputs.
    lifted = np.empty((horizon, 5, STATES + 4 * moves))
    state = np.eye(STATES, STATES + 4 * moves)
    for move in range(moves):
        held = np.eye(STATES + 4 * moves)[STATES + move :: moves]
        pushed, direct = model.b @ held, model.d @ held
        for step in range(edges[move], edges[move + 1]):
            state = model.a @ state + pushed
            lifted[step] = model.c @ state + direct
    forced = lifted[:, :, STATES : STATES + 2 * moves]
    drift = lifted[:, :, :STATES] @ start
    free = drift + lifted[:, :, STATES + 2 * moves :] @ predicted
    free[:, -1] -= channel.rest_angle
    g = forced.reshape(5 * horizon, -1)
    weighted = g.T @ np.kron(np.eye(horizon), np.diag(output_weights(settings, channel.centring)))
    penalty = move_penalty(settings, edges)
    offset = penalty @ np.concatenate([np.zeros(moves), -predicted[moves:], last])
    limits = channel.bounds[:, 2 * moves :] + channel.problems[horizon].drift @ start
    rows = limits[:, None, ::moves] - drift[:, LIMITED]
    lower, upper = np.hstack([channel.bounds[:, : 2 * moves], rows.reshape(2, -1)])
    plan, _, status, _ = daqp.solve(
        PERIOD * (weighted @ g + penalty[:, :-2].T @ penalty[:, :-2]),
        PERIOD * (weighted @ free.ravel() + penalty[:, :-2].T @ offset),
        np.ascontiguousarray(forced[:, LIMITED].reshape(3 * horizon, -1)),
        upper,
        lower,
        np.repeat([0, SOFT], [2 * moves, 3 * horizon]).astype(np.intc),
    )
    if status < 1:
        raise SolveError(f"DAQP failed with status {status}")
    return np.asarray(plan)
