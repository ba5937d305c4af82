"""A law on depth and one on heading. The fallback PID keeps the other four axes."""

import math
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np

from wavehold.control.base import LEARNED_FILE
from wavehold.control.depth_heading.anfis import Anfis
from wavehold.control.depth_heading.fuzzy import Fuzzy, FuzzyPid
from wavehold.control.depth_heading.gains import Route
from wavehold.control.depth_heading.law import Law, Tracking, clip
from wavehold.control.depth_heading.model import (
    LEARNERS,
    SHIPPED_ANFIS,
    DepthHeadingModel,
    Tensors,
    load_depth_heading,
    save_depth_heading,
)
from wavehold.control.depth_heading.sliding import Network, NeuroSliding, Sliding
from wavehold.control.depth_heading.sugeno import Sugeno
from wavehold.control.pid import Pid, support_gains
from wavehold.control.settings import ControlSettings
from wavehold.core.errors import WaveholdError
from wavehold.core.frames import dot, normalise, to_body, to_euler, wrap
from wavehold.core.state import Array, Reference, State
from wavehold.guidance.hold import wanted_velocity
from wavehold.vehicle.parameters import Vehicle

STEERED_AXES = [2, 5]  # heave and yaw
# Seconds over which a command that was taken over fades, while the law takes up its load.
HANDOVER_TIME = 2.0


def _anfis(settings: ControlSettings, limit: float, learned: Tensors) -> Law:
    system = Sugeno(**{name: each for name, each in learned.items() if name != "change"})
    return Anfis(system, settings.anfis, limit, learned["change"])


class LawSpec(NamedTuple):
    build: Callable[[ControlSettings, float, Tensors], Law]  # also given its limit and weights
    node: str
    shipped_model: Path | None = None  # of a law that is trained for a dead time of its own


LAWS = {
    "fuzzy": LawSpec(lambda settings, limit, _: Fuzzy(settings.fuzzy, limit), "anfis"),
    "fuzzy-pid": LawSpec(lambda settings, limit, _: FuzzyPid(settings.fuzzy_pid, limit), "anfis"),
    "anfis": LawSpec(_anfis, "anfis", SHIPPED_ANFIS),
    "smc": LawSpec(lambda settings, limit, _: Sliding(settings.smc, limit), "neuro_sliding"),
    "bpnn": LawSpec(lambda settings, *own: Network(settings.bpnn, *own), "neuro_sliding"),
    "neuro-sliding": LawSpec(
        lambda settings, *own: NeuroSliding(settings.neuro_sliding, *own), "neuro_sliding"
    ),
}


class Target:
    """Leads the vehicle to a hold point at a bounded speed, so a new one is no jump."""

    def __init__(self, route: Route, top_speed: float, angular: bool) -> None:
        self._approach, self._top_speed = route.approach, top_speed
        self._max_lead = route.leash / route.arm if angular else route.leash
        self._shortest: Callable[[float], float] = wrap if angular else float
        self.reset()

    def reset(self) -> None:
        self._place: float | None = None
        self._speed = 0.0

    def step(
        self, place: float, rate: float, goal: float | None, speed: float, dt: float
    ) -> Tracking:
        """From the vehicle's place and rate, and the operator's goal and speed."""
        ahead = 0.0 if self._place is None else self._shortest(self._place - place)
        if goal is not None:
            speed += clip(self._shortest(goal - place - ahead) / self._approach, self._top_speed)
        # A quarter of the approach time makes the target critically damped.
        acceleration = (speed - self._speed) / (dt + self._approach / 4)
        self._speed += acceleration * dt
        ahead = clip(ahead + self._speed * dt, self._max_lead)
        self._place = place + ahead
        return Tracking(ahead, self._speed - rate, self._speed, acceleration)


class DepthHeading(Pid):
    def __init__(
        self,
        name: str,
        vehicle: Vehicle,
        settings: ControlSettings,
        period: float,
        model: DepthHeadingModel | None = None,
    ) -> None:
        self.name, self._vehicle, route, hold = name, vehicle, settings.steering, settings.hold
        self._laws: list[Law] = []
        self._targets = (
            Target(route, hold.max_speed, angular=False),
            Target(route, math.radians(hold.max_rate), angular=True),
        )
        super().__init__(vehicle, settings, period, support_gains(vehicle, settings))

        if model and model.controller != name and name in LEARNERS:
            raise WaveholdError(f"that model is for the {model.controller} controller, not {name}")
        self._dead_time = route.dead_time
        if shipped := LAWS[name].shipped_model:
            model = model or load_depth_heading(shipped)
            self._dead_time = model.dead_time
        # With more dead time than it was made for, a law's time is slowed to match.
        self._pace = min(self._dead_time / (vehicle.thrusters.command_delay + period), 1.0)
        # Of the PID on these axes, only an inner loop on acceleration stays, against thrust lag.
        mass = vehicle.body.total_inertia()[STEERED_AXES]
        self._proportional[STEERED_AXES] = self._integral_gain[STEERED_AXES] = 0.0
        self._derivative[STEERED_AXES] = mass * route.inner * self._pace
        self._handover_time[STEERED_AXES] = HANDOVER_TIME
        self._unaided, self._upright = False, 1.0
        self._metres, self._efforts = (1.0, route.arm), [0.0, 0.0]
        units = mass * self._pace**2 / self._metres
        self._units: list[float] = units.tolist()  # the wrench of one unit of effort
        limits = self._limit * self._thrust.axis_unit[STEERED_AXES] / units
        for limit, learned in zip(limits.tolist(), model.axes if model else ({}, {}), strict=True):
            self._laws.append(LAWS[name].build(settings, limit, learned))

    def reset(self, command: Array | None = None) -> None:
        super().reset(command)
        for target in self._targets:
            target.reset()
        for law in self._laws:
            law.reset()

    def learned(self) -> DepthHeadingModel | None:
        """The present weights. A `reset` returns it to what it was given."""
        if self.name not in LEARNERS:
            return None
        axes = tuple(law.learned() for law in self._laws)
        return DepthHeadingModel(self.name, axes, self._vehicle, self._dead_time)

    def _control(self, state: State, reference: Reference, elapsed: float) -> Array:
        level = state.position.tolist()[:2] + state.velocity.tolist()[:2]
        self._unaided = not state.aided and math.isnan(sum(level))
        if self._unaided:
            # With no sense of surge and sway, it takes them to be as wanted and leaves them alone.
            goal = state.position if reference.position is None else reference.position
            position = *np.nan_to_num(goal[:2]), state.position[2]
            state = State(state.t, position, state.attitude, state.velocity.copy(), False)
            state.velocity[:2] = wanted_velocity(state, reference, self._hold)[:2]
        if not math.isfinite(state.position[2]):
            return self._coast(elapsed)
        return super()._control(state, reference, elapsed)

    def _feed_forward(self, reference: Reference) -> Array:
        wrench = super()._feed_forward(reference)
        wrench[STEERED_AXES] = 0.0  # the laws have their own
        return wrench

    def _replace_loops(
        self, direct: Array, state: State, reference: Reference, elapsed: float
    ) -> None:
        attitude, pace = normalise(state.attitude.tolist()), self._pace
        places = float(state.position[2]), float(to_euler(attitude)[2])
        goals = (
            None if reference.position is None else float(reference.position[2]),
            None if reference.attitude is None else float(to_euler(reference.attitude.tolist())[2]),
        )
        velocity, wanted = state.velocity.tolist(), reference.velocity.tolist()
        down = to_body(attitude, (0.0, 0.0, 1.0))
        # Past 60 degrees of tilt the laws fade out, and upside down they push the other way.
        self._upright = upright = clip(2 * down[2], 1.0)
        if self._unaided:
            direct[:2] = 0.0
        for index, axis in enumerate(STEERED_AXES):
            # Along and about the vertical, however the hull is tilted.
            rate, speed = dot(down, velocity[3 * index :]), dot(down, wanted[3 * index :])
            seen = self._targets[index].step(places[index], rate, goals[index], speed, elapsed)
            metres = self._metres[index]
            tracking = Tracking(
                seen.error * metres,
                seen.rate * metres / pace,
                seen.speed * metres / pace,
                seen.acceleration * metres / pace**2,
            )
            self._efforts[index] = self._laws[index].step(tracking, elapsed * pace)
            direct[axis] += upright * self._units[index] * self._efforts[index]

    def _integrate(self, growth: Array, requested: Array, given: Array) -> None:
        super()._integrate(growth, requested, given)
        for index, axis in enumerate(STEERED_AXES):
            shortfall = self._upright * float(requested[axis] - given[axis]) / self._units[index]
            self._laws[index].applied(self._efforts[index] - shortfall, shortfall)

    def save(self, folder: Path) -> None:
        if model := self.learned():
            save_depth_heading(model, folder / LEARNED_FILE)
