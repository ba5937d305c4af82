"""The pipeline in a closed loop with a simulated vehicle, in one process."""

import math
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import closing
from typing import NamedTuple

import numpy as np

from wavehold.control.base import Controller
from wavehold.control.external import External, Steps, raise_mistake
from wavehold.control.settings import ControlSettings, load_control
from wavehold.control.stabilize import as_flown
from wavehold.core.errors import WaveholdError
from wavehold.core.readings import Reading
from wavehold.core.state import Reference, State
from wavehold.runtime.estimators import estimator_for
from wavehold.runtime.pipeline import Pipeline
from wavehold.safety.monitors import Monitor
from wavehold.sim.link import Latency
from wavehold.sim.plant import TIME, Plant
from wavehold.sim.run import IN_CONTROL, Run, asked_row, at_rest
from wavehold.sim.scenario import ROUTE_START, Scenario
from wavehold.sim.sensors import Sensors

# Rows a second in a run of a controller that is faster than this.
MAX_ROW_RATE = 100
Setpoint = Callable[[float], Reference | None]
Spoil = Callable[[float, Reading], Reading | None]


class Step(NamedTuple):
    """What `on_step` is shown. It may change the plant."""

    t: float
    plant: Plant
    readings: list[Reading]
    state: State | None
    pipeline: Pipeline
    is_row: bool  # of the run


class Simulation:
    """Call `sense` and `act` in turn until it has `finished`, and `close` it.

    An operator engages as soon as the supervisor allows, and never again.
    """

    def __init__(
        self,
        scenario: Scenario,
        controller: Controller,
        settings: ControlSettings | None = None,
        setpoint: Setpoint | None = None,
        monitors: Sequence[Monitor] | None = None,
        spoil: Spoil | None = None,
    ) -> None:
        scenario = scenario.with_vehicles(lambda vehicle: as_flown(vehicle, controller))
        vehicle, actual, density = scenario.vehicle, scenario.actual, scenario.sea.density
        self._ticks_a_step = controller.input_period * actual.imu.rate
        if self._ticks_a_step < 1 - 1e-9:
            raise WaveholdError(f"the controller is faster than imu.rate, {actual.imu.rate} Hz")
        if scenario.route and controller.on_board:
            raise WaveholdError("a mode of the autopilot cannot follow a route")
        self._sensors = Sensors(actual, density, scenario.seed)
        self._direct = scenario.direct_sensing()
        self._telemetry = Latency(actual.link, scenario.seed, 1)
        estimator = None if self._direct else estimator_for(controller, vehicle, density)
        settings = settings or load_control()
        self.pipeline = Pipeline(estimator, controller, vehicle, settings, monitors)
        self._setpoint, self._spoil, self._changes = setpoint, spoil, deque(scenario.changes)
        self._hold_point = self.reference = scenario.hold_point()
        """What the vehicle is scored against."""
        self._on_board = controller.on_board
        self._route, self._moves, self._rows = scenario.route, False, 0
        self._step, self._steps = 0, math.floor(scenario.duration / controller.input_period + 1e-9)
        self._every = round(max(controller.period, 1 / MAX_ROW_RATE) / controller.input_period)
        self.t, self.is_row = 0.0, False
        self.readings: list[Reading] = []
        self.state: State | None = None

        self.plant, rows = scenario.make_plant(), self._steps // self._every
        self._truths = np.empty((rows, len(self.plant.truth)))
        self._asked = np.tile(asked_row(self.reference, self.plant.truth), (rows, 1))
        self._estimates, self._commands = np.full((rows, 13), np.nan), np.zeros((rows, 6))
        self._step_ms, self._modes = np.zeros(rows), np.zeros(rows)

    @property
    def finished(self) -> bool:
        return self._step >= self._steps

    def sense(self) -> None:
        """Move the vehicle on by one step, and estimate its state."""
        plant, before = self.plant, round(self._step * self._ticks_a_step)
        self._step += 1
        rows = plant.step(round(self._step * self._ticks_a_step) - before)
        self.t, self.is_row = float(rows[-1, TIME]), self._step % self._every == 0
        self._truth = rows[-1]
        if self._changes and self._changes[0][0] <= self.t:
            plant.become(actual := self._changes.popleft()[1])
            self._sensors.become(actual)
            self._telemetry.link = actual.link
        if self._direct:
            self.state = self._direct.measure(self._truth)
            return
        self.readings = self._sensors.step(rows)
        if spoil := self._spoil:
            self.readings = [kept for each in self.readings if (kept := spoil(self.t, each))]
        self.state = self.pipeline.estimate(self.readings)

    def act(self) -> None:
        """Let the operator, the controller and the supervisor answer that state."""
        now = self._telemetry.arrival(self.t)
        if self.state:
            self.state.latency = now - self.t
        if command := self.pipeline.control(now, self.state, self._wanted()):
            self.plant.command(command.axes, now - self.t)
        if self._route and self.t >= ROUTE_START and self.pipeline.supervisor.engaged:
            if refusal := self.pipeline.supervisor.order(now, self._route):
                raise WaveholdError(f"the route is refused: {refusal}")
            self._route, self._moves = None, True
        if self.is_row:
            self._record(self._step // self._every - 1)

    def _wanted(self) -> Reference | None:
        supervisor = self.pipeline.supervisor
        # Engaging on a row keeps the rows on the controller's steps.
        wanted = self._hold_point if self.is_row and not supervisor.engagements else None
        if self._setpoint and (wanted or supervisor.engaged) and (wanted := self._setpoint(self.t)):
            self._hold_point = self.reference = wanted
            self._moves = wanted.position is None
        return wanted

    def _record(self, row: int) -> None:
        pipeline, self._rows = self.pipeline, row + 1
        if self._moves:  # only the supervisor knows where the hold point has got to
            self.reference = pipeline.supervisor.reference or at_rest(self.reference)
        self._truths[row] = self._truth
        if self._setpoint or self._moves:
            self._asked[row] = asked_row(self.reference, self._truth)
        _, self._commands[row], self._step_ms[row], _ = pipeline.command
        self._modes[row] = IN_CONTROL[
            (pipeline.status if self._on_board else pipeline.supervisor).mode
        ]
        if self.state:
            self._estimates[row] = self.state.as_row()

    def run(self) -> Run:
        """The run so far."""
        status, done = self.pipeline.status, slice(self._rows)
        notices = self.pipeline.notices if status.engagement else [(0.0, status.reason)]
        if (progress := self.pipeline.supervisor.progress).task == "route":
            notices = [*notices, (self.t, f"the route has {progress.remaining:.1f} m still to go")]
        return Run(
            self._truths[done],
            self._asked[done],
            self._estimates[done],
            self._commands[done],
            self._step_ms[done],
            self._modes[done],
            self.plant.thrust_map.mixer,
            sorted(notices + self.plant.warnings, key=lambda notice: notice[0]),
            status.mode,
        )

    def close(self) -> None:
        self.plant.close()


def simulate(
    scenario: Scenario,
    controller: Controller | Steps,
    settings: ControlSettings | None = None,
    *,
    setpoint: Setpoint | None = None,
    on_step: Callable[[Step], None] | None = None,
    monitors: Sequence[Monitor] | None = None,
    spoil: Spoil | None = None,
    keep_going: bool = False,
) -> Run:
    """Run a controller, which is any object with `period` and `step`, through a scenario.

    `settings` and `monitors` are the supervisor's. `setpoint` replaces the scenario's hold point.
    Where it gives None, the operator waits. `spoil` changes each reading, or loses it. A mistake
    in a user's code is raised, unless `keep_going` leaves it to the fallback, as a vehicle would.
    """
    if not isinstance(controller, Controller):
        controller = External(controller, scenario.actual.imu.rate)
    with closing(Simulation(scenario, controller, settings, setpoint, monitors, spoil)) as sim:
        while not sim.finished:
            sim.sense()
            sim.act()
            if controller.failed and not keep_going:
                raise_mistake(controller)
            if on_step:
                on_step(Step(sim.t, sim.plant, sim.readings, sim.state, sim.pipeline, sim.is_row))
    return sim.run()
