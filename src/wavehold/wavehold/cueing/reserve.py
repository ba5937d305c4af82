"""Where the platform rests, and how firmly it is drawn there. Both follow the drive.

Travel and tilt that are spent take seconds to win back. That costs much where sudden, large cues
follow, and nothing on a gentle drive. The error that the rider has lately felt tells the two apart.
"""

import numpy as np

from wavehold.core.state import GRAVITY, Array
from wavehold.cueing.condensed import CHANNELS, Centring
from wavehold.cueing.settings import LONGEST_HORIZON, PERIOD, Mpc
from wavehold.cueing.workspace import POSE, Workspace

STRIDE = 10  # steps between two looks at the error
MEMORY, SETTLING = 30.0, 5.0  # seconds; a run starts as if after a calm spell of the second
# Seconds over which the mean force is taken, and those for which one manoeuvre can sway it.
MEAN_SECONDS, MANOEUVRE_SECONDS = 90.0, 10.0
LEAST, MOST = 0.05, 3.0
# A new weight costs the solver its factorisation, so a smaller change than this is not made.
WORTHWHILE = 0.1


class Reserve:
    def __init__(self, workspace: Workspace, settings: Mpc, preview: int) -> None:
        # The errors at which a weight is as set: what a second of tilting gives, and the yaw rate
        # that reaches the limit within the horizon.
        force = GRAVITY * workspace.tilt_rate
        rate = workspace.table[POSE, 5] / (PERIOD * LONGEST_HORIZON)
        self._settings, self._nominal = settings, np.repeat([force, rate], 3)
        self._relief = settings.preview_relief ** min(preview / LONGEST_HORIZON, 1.0)
        self.reset()

    def reset(self) -> None:
        self._steps, self._squares, self._factors = 0, np.zeros(6), [LEAST] * 6
        self.centring: dict[int, Centring] = {}  # by each channel's axis of translation
        self._mean, self._variance, self.steady = np.zeros(2), np.zeros(2), [0.0] * 2

    def _find_steady(self, force: Array) -> None:
        """The force that surely lasts, as on a hill or from a tilted sensor."""
        seconds = min(PERIOD * (self._steps + STRIDE), MEAN_SECONDS)
        share, deviation = STRIDE * PERIOD / seconds, force - self._mean
        self._mean += share * deviation
        self._variance += share * ((1 - share) * np.square(deviation) - self._variance)
        square = np.square(self._mean) + 1e-12
        doubt = (1 + 3 * self._variance / square) * MANOEUVRE_SECONDS / seconds
        self.steady = (self._mean * np.maximum(1 - doubt, 0)).tolist()

    def step(self, force: Array, given: Array, wanted: Array) -> None:
        """`force` is the vehicle's surge and sway. The others are as sensed."""
        if self._steps % STRIDE == 0:
            self._find_steady(force)
            share = STRIDE * PERIOD / min(SETTLING + PERIOD * self._steps, MEMORY)
            self._squares += share * (np.square(given - wanted) - self._squares)
            for axis, error in enumerate((np.sqrt(self._squares) / self._nominal).tolist()):
                if abs(error - self._factors[axis]) > WORTHWHILE * self._factors[axis]:
                    self._factors[axis] = min(max(error, LEAST), MOST)
            settings = self._settings
            for along, about, gravity in CHANNELS:
                factor = self._relief * self._factors[along]
                angle = factor * settings.tilt if gravity else self._factors[about] * settings.yaw
                self.centring[along] = factor * settings.position, factor * settings.velocity, angle
        self._steps += 1
