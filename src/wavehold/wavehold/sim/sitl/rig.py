"""The pipeline behind a bridge and an autopilot, all on the simulation's clock."""

from typing import Self

import numpy as np

from wavehold.ardusub.checks import Setup
from wavehold.control.base import Controller
from wavehold.core.errors import WaveholdError
from wavehold.core.state import Array
from wavehold.runtime.bridged import BridgedPipeline
from wavehold.sim import plant
from wavehold.sim.sitl.cosim import CENTRED, CoSimulation


class Rig(BridgedPipeline):
    """`setup` has what wavehold is told, which may differ from what `sim` simulates."""

    def __init__(
        self, sim: CoSimulation, controller: Controller, setup: Setup, density: float
    ) -> None:
        super().__init__(controller, setup, density)
        self.sim = sim
        self.truths: list[Array] = []
        sim.boot()

    def run(self, seconds: float) -> Self:
        for _ in range(round(seconds / self.sim.plant.tick)):
            truth, dvl, downlink = self.sim.step(self._uplink())
            self.truths.append(truth)
            self.step(truth[plant.TIME], downlink, dvl)
        return self

    def _uplink(self) -> list[bytes]:
        return self.bridge.take_packets()

    def arm(self) -> Self:
        self.run(3 if self.t else 5)
        if self.bridge.session is None:
            raise WaveholdError("the autopilot was not heard")
        self.bridge.session.arm(True)
        return self.run(0.7)

    def engage(self) -> Self:
        if not self.try_to_engage():
            raise WaveholdError(self.supervisor.reason)
        return self

    def hold(self, seconds: float) -> Self:
        return self.arm().engage().run(seconds)

    def hold_in_mode(self, mode: str, seconds: float) -> Self:
        """Leave the hold to the autopilot, while a pilot's joystick rests."""
        self.sim.station.sticks = CENTRED
        self.arm().bridge.set_mode(mode)
        state = self.run(seconds).bridge.state(self.t)
        if (state.mode, state.armed) != (mode, True):
            raise WaveholdError(f"the autopilot did not stay armed in {mode}")
        return self

    def velocity(self, since: float) -> Array:
        rows = np.array(self.truths)
        return rows[rows[:, plant.TIME] > since, plant.VELOCITY : plant.ACCELERATION]
