"""The vehicle's coming motion, as its mean over each cell of the horizon.

What a preview does not cover is forecast. Each axis has a linear regression from its own recent
past, learned as it goes: waves swing back within a second, whereas a car's cornering lasts.
"""

import numpy as np

from wavehold.compiled import kernel
from wavehold.cueing.condensed import Edges, move_edges
from wavehold.cueing.settings import LONGEST_HORIZON, PERIOD, Mpc
from wavehold.state import Array

# Seconds over which the past is averaged. The features are the bands between these averages.
LAGS = np.array([0.015, 0.04, 0.1, 0.2, 0.4, 0.8, 1.6, 3.2, 6.4])
_SHARES = 1 - np.exp(-PERIOD / LAGS)
FEATURES = len(LAGS) + 1
_IDENTITY = np.eye(FEATURES)
LEADS = 16
# A vehicle can keep up surge, sway and yaw, whereas heave, roll and pitch swing about zero.
_LASTING = np.array([1.0, 1.0, 0.0, 0.0, 0.0, 1.0])
LESSON_STEPS = 12  # between two lessons of one axis; the axes take turns


@kernel
def _forecast(
    motion: Array, averages: Array, features: Array, weights: Array, forecast: Array
) -> None:
    for axis in range(6):
        faster = motion[axis]
        for band in range(len(LAGS)):
            averages[axis, band] += _SHARES[band] * (faster - averages[axis, band])
            features[axis, band] = faster - averages[axis, band]
            faster = averages[axis, band]
        features[axis, len(LAGS)] = faster
        for lead in range(LEADS):
            total = 0.0
            for band in range(FEATURES):
                total += weights[axis, band, lead] * features[axis, band]
            forecast[lead, axis] = total


def _averaging(edges: Edges, steps: int) -> Array:
    """The matrix that takes each interval's mean of that many steps."""
    inside = (edges[:-1, None] <= np.arange(steps)) & (np.arange(steps) < edges[1:, None])
    return np.asarray(inside / np.diff(edges)[:, None])


class Outlook:
    def __init__(self, cells: Edges, preview: int, settings: Mpc) -> None:
        """`preview` counts the known steps after the present one."""
        leads = move_edges(LONGEST_HORIZON, LEADS)
        self._over_leads = _averaging(leads, LONGEST_HORIZON)
        over_cells = _averaging(cells, preview + 1 + LONGEST_HORIZON)
        self._from_known = over_cells[:, : preview + 1].copy()
        self._from_forecast = over_cells[:, preview + 1 :] @ (self._over_leads > 0).T
        # The bands sum to the present value, so equal weights make it fade away.
        fading = np.exp(-PERIOD * np.arange(1, LONGEST_HORIZON + 1) / settings.persistence)
        self._prior = _LASTING[:, None, None] * np.tile(self._over_leads @ fading, (FEATURES, 1))
        self._keep = 1 - LESSON_STEPS * PERIOD / settings.memory
        self._caution = settings.caution / (LESSON_STEPS * PERIOD)
        self.reset()

    def reset(self) -> None:
        self._steps, self._averages = 0, np.zeros((6, len(LAGS)))
        self._weights, self._forecast = self._prior.copy(), np.zeros((LEADS, 6))
        self._features = np.zeros((LONGEST_HORIZON, 6, FEATURES))
        # Written twice over, so that the latest stretch is always one slice.
        self._past = np.zeros((6, 2 * LONGEST_HORIZON))
        self._moments, self._lessons = np.zeros((6, FEATURES, FEATURES + LEADS)), np.zeros(6)

    def step(self, known: Array) -> Array:
        """From the present row and the preview's rows: a row for each cell."""
        slot = self._steps % LONGEST_HORIZON
        self._past[:, slot] = self._past[:, slot + LONGEST_HORIZON] = known[-1]
        axis, off_turn = divmod(self._steps % LESSON_STEPS, LESSON_STEPS // 6)
        if self._steps >= LONGEST_HORIZON and not off_turn:
            came = self._past[axis, slot + 1 : slot + 1 + LONGEST_HORIZON]
            self._learn(axis, self._features[slot, axis], self._over_leads @ came)
        _forecast(known[-1], self._averages, self._features[slot], self._weights, self._forecast)
        self._steps += 1
        return np.asarray(self._from_known @ known + self._from_forecast @ self._forecast)

    def _learn(self, axis: int, features: Array, came: Array) -> None:
        moments = self._moments[axis]
        moments *= self._keep
        moments += features[:, None] * np.concatenate([features, came])
        self._lessons[axis] = self._keep * self._lessons[axis] + 1
        # The latest features count too: lessons from a quiet road say little about a hard stop.
        recent = self._features[::LESSON_STEPS, axis]
        power = moments.trace() / self._lessons[axis] + np.vdot(recent, recent) / len(recent)
        ridge = self._caution * power / FEATURES + 1e-9
        self._weights[axis] = np.linalg.solve(
            moments[:, :FEATURES] + ridge * _IDENTITY,
            moments[:, FEATURES:] + ridge * self._prior[axis],
        )
