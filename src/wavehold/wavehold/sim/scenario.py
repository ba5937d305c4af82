"""What a simulated run is made of."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from wavehold.core.errors import WaveholdError
from wavehold.core.frames import from_euler
from wavehold.core.settings import changed
from wavehold.core.state import Reference
from wavehold.guidance.orders import Route
from wavehold.models.motion import Model
from wavehold.sim.gazebo.plant import GazeboPlant
from wavehold.sim.gazebo.process import why_no_gazebo
from wavehold.sim.plant import Plant
from wavehold.sim.run import SETTLING_TIME
from wavehold.sim.sea import Sea, make_waves
from wavehold.sim.sensing import SENSINGS, DirectSensing
from wavehold.sim.surrogate import SurrogatePlant, load_surrogate
from wavehold.vehicle.parameters import Vehicle

MIN_DURATION, MAX_DURATION = 1.0, 14400.0
ROUTE_START = SETTLING_TIME
PLANTS = ("physics", "surrogate", "gazebo")


@dataclass(frozen=True)
class Scenario:
    sea: Sea
    vehicle: Vehicle
    seed: int
    duration: float
    plant: str = "physics"
    sensing: str = "estimator"
    thruster_gains: tuple[float, ...] | None = None  # one vehicle's own; else the seed draws them
    surrogate: Model | None = None  # in place of the shipped one
    true_vehicle: Vehicle | None = None  # where it differs from the one that we are told of
    changes: tuple[tuple[float, Vehicle], ...] = ()  # what the true one becomes, and when
    route: Route | None = None  # which the operator orders at ROUTE_START

    @property
    def actual(self) -> Vehicle:
        return self.true_vehicle or self.vehicle

    def __post_init__(self) -> None:
        if self.plant not in PLANTS:
            raise WaveholdError(f"unknown plant '{self.plant}'; choose from: {', '.join(PLANTS)}")
        if self.sensing not in SENSINGS:
            raise WaveholdError(
                f"unknown sensing '{self.sensing}'; choose from: {', '.join(SENSINGS)}"
            )
        if self.changes and self.plant != "physics":
            raise WaveholdError("only the physics plant can change in mid-run")
        if self.plant == "gazebo" and (problem := why_no_gazebo()):
            raise WaveholdError(problem)
        if not MIN_DURATION <= self.duration <= MAX_DURATION:
            raise WaveholdError(
                f"duration must be {MIN_DURATION:g} to {MAX_DURATION:g} s, got {self.duration:g}"
            )
        if self.route and self.duration <= ROUTE_START + 1:
            raise WaveholdError(f"a route starts at {ROUTE_START:g} s; give a longer duration")
        if self.seed < 0:
            raise WaveholdError(f"seed cannot be negative, got {self.seed}")
        if self.sea.record is not None:
            make_waves(self.sea, np.random.default_rng(), self.duration)  # refuses a bad record

    def make_plant(self) -> Plant:
        """The caller closes it."""
        parts = self.actual, self.sea, self.seed, self.duration
        if self.plant == "surrogate":
            return SurrogatePlant(*parts, self.surrogate or load_surrogate())
        plant = (GazeboPlant if self.plant == "gazebo" else Plant)(*parts)
        if self.thruster_gains:
            plant.gain_errors = np.array(self.thruster_gains)
            plant.become(self.actual)
        return plant

    def with_vehicles(self, change: Callable[[Vehicle], Vehicle]) -> "Scenario":
        return replace(
            self,
            vehicle=change(self.vehicle),
            true_vehicle=change(self.actual),
            changes=tuple((t, change(vehicle)) for t, vehicle in self.changes),
        )

    def trimmed(self) -> "Scenario":
        """For a baseline that holds no depth, which would float up into larger waves."""
        return replace(self, true_vehicle=changed(self.actual, body={"net_buoyancy": 0}))

    def direct_sensing(self) -> DirectSensing | None:
        if self.sensing == "estimator":
            return None
        return DirectSensing(self.seed, noisy=self.sensing == "direct")

    def hold_point(self) -> Reference:
        return Reference(
            position=(0.0, 0.0, self.sea.vehicle_depth),
            attitude=from_euler(0.0, 0.0, math.radians(self.sea.vehicle_heading)),
        )
