"""The vehicle's coming motion, as its mean over each cell of the horizon.

What a preview does not cover is forecast. A network makes a first guess from the drive's history.
That is corrected by a linear regression on the guess and on the axis's own recent past, learned as
it goes: waves swing back within a second, whereas a car's cornering lasts.
"""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from wavehold.core.state import Array
from wavehold.cueing.condensed import Edges, move_edges
from wavehold.cueing.history import (
    BANDS,
    CONTEXT,
    INPUTS,
    STATISTICS,
    History,
    new_history,
    observe,
)
from wavehold.cueing.settings import LONGEST_HORIZON, PERIOD, Mpc
from wavehold.models.weights import Stored, read_weights, write_layers
from wavehold.util.compiled import helper, inner, kernel

SHIPPED_FORESIGHT = Path(__file__).parent.parent / "models" / "cueing-foresight.safetensors"
KIND, VERSION = "cueing foresight", 2
LEADS = 16
LEAD_EDGES = move_edges(LONGEST_HORIZON, LEADS)
MAX_UNITS, MAX_WEIGHT = 256, 1e4
TERMS = BANDS + 1  # the guess is the last
UPDATE_STEPS = 12  # between two regression updates of one axis; the axes take turns
SWEEPS = 4  # of Gauss-Seidel in an update, from the last weights
YAW = 5
# For surge and sway the network has seen the same past. The regression is held to its guess up to
# this much more, the more of the far leads goes unforeseen: a wave's rhythm frees it.
FORESEEN_CAUTION, FAR_LEADS, RECENT_UPDATES = 15, 5, 50
# An axis's running sums: its regressors' power, their count, and the far leads' miss and swing.
POWER, COUNT, MISSED, SWING = range(4)
Layers = tuple[Array, Array, Array, Array, Array]


@dataclass(frozen=True, eq=False)
class Foresight:
    """The network that gives the first guess at surge and sway, as a mean over each lead.

    Its two ReLU layers have no biases, so its output scales with its input and it needs no training
    at each amplitude. A second network turns the drive's statistics into a gain for each of their
    units. Each matrix has a row for each of its inputs.
    """

    first: Array  # from the bands
    context: Array  # from the context, to the same layer
    second: Array
    output: Array
    statistics: Array
    gains: Array  # less 1, of the first layer's units and then the second's

    def save(self, path: Path, header: dict[str, Any]) -> None:
        write_layers(path, KIND, VERSION, header, self)


def _build(stored: Stored) -> Foresight:
    tensors, units = dict(stored.tensors), len(stored.tensors["second"])
    if units > MAX_UNITS:
        raise ValueError("its layers are too large")
    if stored.header["version"] == 1:  # it reads the bands alone
        tensors["context"] = np.zeros((CONTEXT, units))
        tensors |= {"statistics": np.zeros((STATISTICS, 1)), "gains": np.zeros((1, 2 * units))}
    gating = min(len(tensors["gains"]), MAX_UNITS)
    shapes = {
        "first": (2 * BANDS, units),
        "context": (CONTEXT, units),
        "second": (units, units),
        "output": (units, 2 * LEADS),
        "statistics": (STATISTICS, gating),
        "gains": (gating, 2 * units),
    }
    if any(tensors[name].shape != shape for name, shape in shapes.items()):
        raise ValueError("its layers do not fit together")
    if max(np.abs(tensors[name]).max() for name in shapes) > MAX_WEIGHT:
        raise ValueError("its numbers are damaged")
    return Foresight(*(tensors[name] for name in shapes))


def load_foresight(path: Path | str) -> Foresight:
    return read_weights(path, KIND, VERSION, _build)


@helper
def _layer(weights: Array, inputs: Array, rectified: bool) -> Array:
    outputs = np.zeros(weights.shape[1])
    for row in range(len(inputs)):
        if inputs[row] > 0 or not rectified:
            for column in range(len(outputs)):
                outputs[column] += inputs[row] * weights[row, column]
    return outputs


@helper
def _guess(layers: Layers, features: Array) -> Array:
    first, second, output, statistics, gating = layers
    gains = _layer(gating, _layer(statistics, features[INPUTS:], False), True)
    hidden = _layer(first, features[:INPUTS], False)
    for unit in range(len(hidden)):
        hidden[unit] *= max(1 + gains[unit], 0.0)
    hidden = _layer(second, hidden, True)
    for unit in range(len(hidden)):
        hidden[unit] *= max(1 + gains[len(hidden) + unit], 0.0)
    return _layer(output, hidden, True)


@helper
def _corrected(regressors: Array, weights: Array, lead: int) -> float:
    """One axis's guess at that lead, with the regression's correction."""
    total = (1 + weights[lead, BANDS]) * regressors[BANDS + lead]
    for band in range(BANDS):
        total += weights[lead, band] * regressors[band]
    return float(total)


@kernel
def _forecast(
    motion: Array,
    step: int,
    history: tuple[Array, ...],
    layers: Layers,
    fading: Array,
    weights: Array,
    regressors: Array,
    forecast: Array,
) -> None:
    """Fill `regressors` (each axis's bands, then its guess at each lead) and `forecast`."""
    named = History(*history)  # numba is slow to take a named tuple from Python
    observe(named, step, motion)
    for axis in range(6):
        for band in range(BANDS):
            regressors[axis, band] = named.bands[axis, band]
    guess = _guess(layers, named.features)
    for lead in range(LEADS):
        # A vehicle can keep up a turn, whereas heave, roll and pitch swing about zero.
        regressors[0, BANDS + lead], regressors[1, BANDS + lead] = guess[lead], guess[LEADS + lead]
        regressors[YAW, BANDS + lead] = fading[lead] * motion[YAW]
        for axis in range(6):
            forecast[lead, axis] = _corrected(regressors[axis], weights[axis], lead)


@helper
def _unforeseen(regressors: Array, actual: Array, weights: Array, running: Array) -> float:
    """The share of the far leads' swing that the present weights have lately missed."""
    missed = swing = 0.0
    for lead in range(LEADS - FAR_LEADS, LEADS):
        missed += (actual[lead] - _corrected(regressors, weights, lead)) ** 2
        swing += (actual[lead] - regressors[BANDS - 1]) ** 2
    running[MISSED] += (missed - running[MISSED]) / RECENT_UPDATES
    running[SWING] += (swing - running[SWING]) / RECENT_UPDATES
    return float(min(running[MISSED] / (running[SWING] + 1e-30), 1.0))


@helper
def _regress(terms: Array, forgetting: float, ridge: float, moments: Array, weights: Array) -> None:
    """Recursive ridge regression of the last term. `moments` is the augmented normal matrix."""
    for row in range(TERMS):
        for column in range(TERMS + 1):
            moments[row, column] = forgetting * moments[row, column] + terms[row] * terms[column]
    for _ in range(SWEEPS):
        for row in range(TERMS):
            left = moments[row, TERMS] - ridge * weights[row]
            for column in range(TERMS):
                left -= moments[row, column] * weights[column]
            weights[row] += left / (moments[row, row] + ridge)


@kernel
def _learn(
    axis: int,
    step: int,
    regressors: Array,
    past: Array,
    forgetting: float,
    caution: Array,
    running: Array,
    moments: Array,
    weights: Array,
) -> None:
    """Regress on the step one horizon ago. Before that exists, its regressors are zero."""
    slot, actual, terms = step % LONGEST_HORIZON, np.zeros(LEADS), np.empty(TERMS + 1)
    then, own = regressors[slot, axis], running[axis]
    for lead in range(LEADS):
        for ahead in range(LEAD_EDGES[lead], LEAD_EDGES[lead + 1]):
            actual[lead] += past[(slot + 1 + ahead) % LONGEST_HORIZON, axis]
        actual[lead] /= LEAD_EDGES[lead + 1] - LEAD_EDGES[lead]
    own[POWER] = forgetting * own[POWER] + inner(then[:BANDS], then)
    own[COUNT] = forgetting * own[COUNT] + (step >= LONGEST_HORIZON)
    # Scale the ridge by recent power too: a fit to a quiet road fails in a hard stop.
    power, recent = own[POWER] / max(own[COUNT], 1), range(0, LONGEST_HORIZON, UPDATE_STEPS)
    for row in recent:
        power += inner(regressors[row, axis, :BANDS], regressors[row, axis]) / len(recent)
    if axis < 2:
        power *= 1 + FORESEEN_CAUTION * _unforeseen(then, actual, weights[axis], own) ** 2
    for band in range(BANDS):
        terms[band] = then[band]
    for lead in range(LEADS):
        terms[BANDS], terms[TERMS] = then[BANDS + lead], actual[lead] - then[BANDS + lead]
        ridge = caution[lead] * power / BANDS + 1e-9
        _regress(terms, forgetting, ridge, moments[axis, lead], weights[axis, lead])


def _averaging(edges: Edges, steps: int) -> Array:
    """The matrix that takes each interval's mean of that many steps."""
    inside = (edges[:-1, None] <= np.arange(steps)) & (np.arange(steps) < edges[1:, None])
    return np.asarray(inside / np.diff(edges)[:, None])


class MotionPredictor:
    def __init__(self, cells: Edges, preview: int, settings: Mpc, foresight: Foresight) -> None:
        """`preview` counts the known steps after the present one."""
        first = np.vstack([foresight.first, foresight.context])
        self._layers = (
            first,
            foresight.second,
            foresight.output,
            foresight.statistics,
            foresight.gains,
        )
        over_leads = _averaging(LEAD_EDGES, LONGEST_HORIZON)
        over_cells = _averaging(cells, preview + 1 + LONGEST_HORIZON)
        self._from_reference = over_cells[:, : preview + 1].copy()
        self._from_forecast = over_cells[:, preview + 1 :] @ (over_leads > 0).T
        fading = np.exp(-PERIOD * np.arange(1, LONGEST_HORIZON + 1) / settings.persistence)
        self._fading = over_leads @ fading
        self._forgetting = 1 - UPDATE_STEPS * PERIOD / settings.memory
        # A longer lead has fewer independent samples, and so stays nearer to the guess.
        self._caution = settings.caution * (PERIOD * LEAD_EDGES[1:]) ** 2 / (UPDATE_STEPS * PERIOD)
        self.reset()

    def reset(self) -> None:
        self._steps, self._history = 0, tuple(new_history())
        self._weights, self._forecast = np.zeros((6, LEADS, TERMS)), np.zeros((LEADS, 6))
        self._regressors = np.zeros((LONGEST_HORIZON, 6, BANDS + LEADS))
        self._past, self._running = np.zeros((LONGEST_HORIZON, 6)), np.zeros((6, 4))
        self._moments = np.zeros((6, LEADS, TERMS, TERMS + 1))

    def step(self, reference: Array) -> Array:
        """From the present row and the preview's rows: a row for each cell."""
        step, slot, latest = self._steps, self._steps % LONGEST_HORIZON, reference[-1]
        self._past[slot] = latest
        axis, off_turn = divmod(step % UPDATE_STEPS, UPDATE_STEPS // 6)
        if not off_turn:
            given = self._regressors, self._past, self._forgetting, self._caution
            _learn(axis, step, *given, self._running, self._moments, self._weights)
        parts = self._history, self._layers, self._fading, self._weights
        _forecast(latest, step, *parts, self._regressors[slot], self._forecast)
        self._steps += 1
        return np.asarray(
            self._from_reference.dot(reference) + self._from_forecast.dot(self._forecast)
        )
