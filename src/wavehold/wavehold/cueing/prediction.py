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
from wavehold.util.compiled import helper, kernel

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
FORESEEN_CAUTION, FAR, RECENT_UPDATES = 15, slice(-5, None), 50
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
            total = (1 + weights[axis, lead, BANDS]) * regressors[axis, BANDS + lead]
            for band in range(BANDS):
                total += weights[axis, lead, band] * regressors[axis, band]
            forecast[lead, axis] = total


@kernel
def _update_regression(
    regressors: Array,
    actual: Array,
    forgetting: float,
    ridges: Array,
    moments: Array,
    weights: Array,
) -> None:
    """Recursive ridge regression. For each lead, `moments` is the augmented normal matrix."""
    terms = np.empty(TERMS + 1)
    for band in range(BANDS):
        terms[band] = regressors[band]
    for lead in range(LEADS):
        terms[BANDS], terms[TERMS] = (
            regressors[BANDS + lead],
            actual[lead] - regressors[BANDS + lead],
        )
        own = moments[lead]
        for row in range(TERMS):
            for column in range(TERMS + 1):
                own[row, column] = forgetting * own[row, column] + terms[row] * terms[column]
        for _ in range(SWEEPS):
            for row in range(TERMS):
                left = own[row, TERMS] - ridges[lead] * weights[lead, row]
                for column in range(TERMS):
                    left -= own[row, column] * weights[lead, column]
                weights[lead, row] += left / (own[row, row] + ridges[lead])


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
        self._over_leads = _averaging(LEAD_EDGES, LONGEST_HORIZON)
        over_cells = _averaging(cells, preview + 1 + LONGEST_HORIZON)
        self._from_reference = over_cells[:, : preview + 1].copy()
        self._from_forecast = over_cells[:, preview + 1 :] @ (self._over_leads > 0).T
        fading = np.exp(-PERIOD * np.arange(1, LONGEST_HORIZON + 1) / settings.persistence)
        self._fading = self._over_leads @ fading
        self._forgetting = 1 - UPDATE_STEPS * PERIOD / settings.memory
        # A longer lead has fewer independent samples, and so stays nearer to the guess.
        self._caution = settings.caution * (PERIOD * LEAD_EDGES[1:]) ** 2 / (UPDATE_STEPS * PERIOD)
        self.reset()

    def reset(self) -> None:
        self._steps, self._history = 0, tuple(new_history())
        self._weights, self._forecast = np.zeros((6, LEADS, TERMS)), np.zeros((LEADS, 6))
        self._regressors = np.zeros((LONGEST_HORIZON, 6, BANDS + LEADS))
        # Written twice over, so that the latest stretch is always one slice.
        self._past = np.zeros((6, 2, LONGEST_HORIZON))
        self._moments = np.zeros((6, LEADS, TERMS, TERMS + 1))
        self._far_powers = np.zeros((2, 2))
        self._power, self._updates = [0.0] * 6, [0.0] * 6

    def step(self, reference: Array) -> Array:
        """From the present row and the preview's rows: a row for each cell."""
        slot, latest = self._steps % LONGEST_HORIZON, reference[-1]
        self._past.T[slot] = latest
        axis, off_turn = divmod(self._steps % UPDATE_STEPS, UPDATE_STEPS // 6)
        if not off_turn:
            self._update(axis, slot)
        parts = self._steps, self._history, self._layers, self._fading, self._weights
        _forecast(latest, *parts, self._regressors[slot], self._forecast)
        self._steps += 1
        return np.asarray(
            self._from_reference.dot(reference) + self._from_forecast.dot(self._forecast)
        )

    def _unforeseen(self, axis: int, slot: int, actual: Array) -> float:
        """The share of the far leads' swing that the present weights have lately missed."""
        regressors, weights = self._regressors[slot, axis], self._weights[axis, FAR]
        missed = actual - (1 + weights[:, BANDS]) * regressors[FAR]
        missed -= weights[:, :BANDS].dot(regressors[:BANDS])
        swing, powers = actual - regressors[BANDS - 1], self._far_powers[axis]
        powers += (np.array([missed.dot(missed), swing.dot(swing)]) - powers) / RECENT_UPDATES
        return float(min(powers[0] / (powers[1] + 1e-30), 1.0))

    def _update(self, axis: int, slot: int) -> None:
        """Regress on the step one horizon ago. Before that exists, its regressors are zero."""
        regressors, recent = (
            self._regressors[slot, axis],
            self._regressors[::UPDATE_STEPS, axis, :BANDS],
        )
        self._power[axis] = self._forgetting * self._power[axis] + regressors[:BANDS].dot(
            regressors[:BANDS]
        )
        self._updates[axis] = self._forgetting * self._updates[axis] + (
            self._steps >= LONGEST_HORIZON
        )
        # Scale the ridge by recent power too: a fit to a quiet road fails in a hard stop.
        power = self._power[axis] / max(self._updates[axis], 1)
        power += np.vdot(recent, recent) / len(recent)
        actual = self._over_leads.dot(self._past[axis].ravel()[slot + 1 :][:LONGEST_HORIZON])
        if axis < 2:
            power *= 1 + FORESEEN_CAUTION * self._unforeseen(axis, slot, actual[FAR]) ** 2
        ridges = self._caution * (power / BANDS) + 1e-9
        _update_regression(
            regressors, actual, self._forgetting, ridges, self._moments[axis], self._weights[axis]
        )
