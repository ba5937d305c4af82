"""Fits the vehicle and designs the sea's predictor while it holds, in slices that fit in a step."""

from collections.abc import Iterator
from copy import deepcopy
from itertools import chain

import numpy as np

from wavehold.control.self_tuning import sea
from wavehold.control.self_tuning.dynamics import Dynamics
from wavehold.control.self_tuning.fit import Fit
from wavehold.control.self_tuning.history import History
from wavehold.control.self_tuning.identifier import LEAST, SEARCH_BELOW, Identifier
from wavehold.control.self_tuning.response import PERIOD
from wavehold.control.settings import ControlSettings
from wavehold.core.state import Array
from wavehold.vehicle.thrust import ThrustMap

# The margin covers this many standard deviations of the fit's error.
SIGMAS = 1.5
# In steps: the past that gives the sea's spectrum, and how much of it is needed to trust that.
SEA_MEMORY, SEA_TRUSTED = 700, 150
# Once the fit is this sure at the loop's crossover, the tuning rests so many steps in each round.
SURE, REST = 0.1, 10
CROSSOVER = int(np.searchsorted(sea.FREQUENCIES, 10.0))
# The cost of acceleration against velocity error, in translation and in rotation. Slow-starting
# thrusters raise the first, since each reversal then also jolts the attitude.
EFFORT, SLOW_START = (1e-8, 3e-9), 0.02
# A sudden roughness of this many times the usual power widens the margin by this much delay.
# A hold starts with that margin too.
ALARM, ALARM_MARGIN = 8.0, 0.05
# A fit from before this hold, or before a gap, may be off by this share of the first guess's error.
AGED, AGED_BY_GAP = 0.4, 0.2


class Tuner:
    """The controller keeps `history`, `latency` and `rested` up to date, and flies by the rest."""

    def __init__(self, nominal: ThrustMap, guess: Fit, settings: ControlSettings) -> None:
        self._nominal, self._guess, self._driven = nominal, guess, nominal.mixer.actuated
        self._options, self._slew_limit = settings.self_tuning, settings.limits.slew
        self.history: History | None = None
        self.identifier = Identifier(nominal.driven_allocation, guess)
        # The predictor for any sea and an unknown vehicle.
        self.caution, self.latency = 1.0, 0.0
        self.sea, self.dynamics = sea.SeaPredictor(), Dynamics(guess, nominal)
        for _ in self._design(rounds=20):
            pass
        self._cautious = self.sea

    def reset(self, start: Fit | None) -> None:
        self.caution, self.latency = 0.0 if start else 1.0, 0.0
        self.rested = SEARCH_BELOW  # steps since it was last under way
        self.begin(start)

    def begin(self, start: Fit | None) -> None:
        """With no history, at the start of a hold or after a gap in it."""
        self.identifier = Identifier(self._nominal.driven_allocation, self._guess, start)
        self.history = None
        self.sea, self._roughness = deepcopy(self._cautious), np.zeros((2, 6))
        self.thrust, self._gains = self._nominal, self._guess.gains
        self._adopt_fit()
        self.slices = self._tune()

    def is_sure(self) -> bool:
        settled = self.history is not None and self.history.steps > 2 * SEA_TRUSTED
        return settled and self.unsure < 2 * SURE and self.caution < 0.1

    def watch(self, unexplained: Array, steps: int) -> None:
        """An oscillation grows within a second, so caution cannot wait for the next fit."""
        roughness = np.square(unexplained[-1] - 2 * unexplained[-3] + unexplained[-5])
        recent, usual = self._roughness[0], self._roughness[1]
        recent += 0.15 * (roughness - recent)
        usual += max(0.004, 1 / (steps + 1)) * (roughness - usual)
        if self.caution < 0.5 and max(((recent - ALARM * usual) * self._driven).tolist()) > 1e-4:
            self.identifier.forget(steps - LEAST)
            self.caution, self.slices = 1.0, chain(self._design(rounds=5), self._tune())

    def _tune(self) -> Iterator[None]:
        if self.caution < 0.5:  # it has a fit, which allows more than the design for any vehicle
            yield from self._design(rounds=5)
        while self.history:
            while self.history.steps < LEAST:
                yield
            if self.rested >= SEARCH_BELOW:
                self.identifier.kept = None
            if self.rested < SEARCH_BELOW and self.is_sure():
                self.identifier.kept = self.identifier.kept or self.identifier.fit
                # Under way, the thrust mostly answers the flow and drowns the pushes, so a fit
                # would drift to too low a gain. One that is sure waits until after the stop.
                self.identifier.skip(self.history.steps - max(self.rested, LEAST), AGED_BY_GAP)
            else:
                yield from self.identifier.update(self.history)
                yield
                self._adopt_fit()
            yield
            yield from self._design(rounds=3)
            self.caution *= 0.6
            if self.is_sure() and self.unsure < SURE:
                yield from [None] * REST

    def _adopt_fit(self) -> None:
        self.dynamics = dynamics = Dynamics(self.identifier.fit, self._nominal)
        busiest = np.where(self._driven, np.abs(dynamics.loading).max(axis=0), 1.0)
        self.slew = self._slew_limit * PERIOD / busiest
        if np.abs(dynamics.fit.gains - self._gains).max() > 0.03:
            self._gains = dynamics.fit.gains
            self.thrust = self._nominal.with_gains(self._gains)

    def _spectra(self) -> tuple[Array, float]:
        """Of what the thrust does not explain on each axis, and how far they can be trusted."""
        count = min(self.history.steps, SEA_MEMORY) if self.history else 0
        if self.history is None or count <= sea.TAPS:
            return np.zeros((6, len(sea.FREQUENCIES))), 0.0
        changes = self.dynamics.unexplained_changes(self.history, count)
        return sea.spectra(changes), min(count / SEA_TRUSTED, 1.0)

    def _design(self, rounds: int) -> Iterator[None]:
        dynamics, options, (spectra, trust) = self.dynamics, self._options, self._spectra()
        yield
        unsure = dynamics.uncertainty()
        loops = dynamics.loops(self.latency)
        delay = options.delay_margin + ALARM_MARGIN * self.caution
        self.margin = (
            options.gain_margin + delay * sea.FREQUENCIES + SIGMAS * np.expm1(unsure.clip(max=2))
        ).clip(max=5)
        self.unsure = float(unsure[self._driven, CROSSOVER].max())
        efforts = EFFORT[0] * (1 + (dynamics.fit.start_time / SLOW_START) ** 2), EFFORT[1]
        for axis in range(6):
            if axis % 2 == 0:
                yield
            if not self._driven[axis]:
                continue
            loop, effort = loops[axis // 3], options.effort * efforts[axis // 3]
            self.sea.design(axis, spectra[axis], trust, loop, effort, self.margin[axis], rounds)
        yield
