"""A plant whose controller runs elsewhere: stepped a tick at a time, commanded at any time."""

from abc import ABC, abstractmethod
from contextlib import closing

import numpy as np

from wavehold.core.readings import Reading
from wavehold.core.state import Array, Mode, Reference, State, Status
from wavehold.sim.plant import ATTITUDE, POSITION, VELOCITY, Plant
from wavehold.sim.run import IN_CONTROL, Run, asked_row, at_rest
from wavehold.sim.scenario import Scenario
from wavehold.sim.sensors import Sensors

# Like the autopilot's failsafe, the plant goes neutral when its commands stop for this long.
FAILSAFE_SECONDS = 0.5


class Live(ABC):
    def __init__(self, plant: Plant, duration: float, row_period: float) -> None:
        self._plant, self.ticks = plant, 0
        self.tick = tick = plant.tick
        self._last_tick, self._row_ticks = round(duration / tick), max(round(row_period / tick), 1)
        start = plant.truth
        self._reference = Reference(None, start[POSITION:ATTITUDE], start[ATTITUDE:VELOCITY])
        self._mode: Mode = "engaged"  # where no supervisor says otherwise
        self._references: list[Reference] = []
        self._modes: list[int] = []
        self._truths: list[Array] = []
        self._decisions: list[tuple[Array, float]] = []
        self._notices = [(0.0, "")]
        self.measured: State | None = None
        """The state at the last row, where it is measured and not estimated."""

    @abstractmethod
    def command(self, command: Array, step_ms: float = 0.0, notice: str = "") -> None: ...

    @abstractmethod
    def step(self) -> tuple[Array, list[Reading], bool]:
        """The truth, the readings that arrive, and whether this tick is a row of the run."""

    @abstractmethod
    def close(self) -> None: ...

    @property
    def t(self) -> float:
        return self.ticks * self.tick

    @property
    def finished(self) -> bool:
        return self.ticks >= self._last_tick

    def on_status(self, status: Status) -> None:
        """The supervisor's, which says who is in control and what the run is scored against."""
        self._mode, self._reference = status.mode, status.reference or at_rest(self._reference)

    def _note(self, notice: str) -> None:
        if notice != self._notices[-1][1]:
            self._notices.append((self.t, notice))

    def _record(self, truth: Array, decision: tuple[Array, float]) -> bool:
        self.ticks += 1
        if recorded := self.ticks % self._row_ticks == 0:
            self._truths.append(truth)
            self._references.append(self._reference)
            self._modes.append(IN_CONTROL[self._mode])
            self._decisions.append(decision)
        return recorded

    def run(self) -> Run:
        """The run so far. The estimate and the readings are in the bag, not here."""
        commands, step_ms = (np.array(column) for column in zip(*self._decisions, strict=True))
        truths, estimate = np.array(self._truths), np.full((len(commands), 13), np.nan)
        notices = self._notices[1:] + self._plant.warnings
        asked = np.array(list(map(asked_row, self._references, truths)))
        modes, mixer = np.array(self._modes), self._plant.thrust_map.mixer
        return Run(truths, asked, estimate, commands, step_ms, modes, mixer, notices, self._mode)


class LivePlant(Live):
    def __init__(self, scenario: Scenario, row_period: float) -> None:
        parts = scenario.actual, scenario.sea.density, scenario.seed, scenario.sea.water_depth
        with closing(scenario.make_plant()) as throwaway:  # loads the kernels before the clock runs
            Sensors(*parts).step(throwaway.step())
        super().__init__(scenario.make_plant(), scenario.duration, row_period)
        self._sensors, self._direct = Sensors(*parts), scenario.direct_sensing()
        self._decision: tuple[Array, float] = (np.zeros(6), 0.0)
        self._command_time = 0.0

    def command(self, command: Array, step_ms: float = 0.0, notice: str = "") -> None:
        if not np.isfinite(command).all():
            command, notice = np.zeros(6), "the plant got a command that is not finite"
        self._plant.command(command)
        self._decision, self._command_time = (command, step_ms), self.t
        if self._decisions and self.ticks % self._row_ticks == 0:
            self._decisions[-1] = self._decision  # it answers the row just recorded
        self._note(notice)

    def step(self) -> tuple[Array, list[Reading], bool]:
        if self.t - self._command_time > FAILSAFE_SECONDS and self._decision[0].any():
            self.command(np.zeros(6), notice="commands stopped, so the plant went neutral")
        rows = self._plant.step()
        recorded = self._record(rows[0], self._decision)
        if self._direct and recorded:
            self.measured = self._direct.measure(rows[0])
        return rows[0], self._sensors.step(rows), recorded

    def close(self) -> None:
        self._plant.close()
