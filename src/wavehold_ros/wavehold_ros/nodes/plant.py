"""The simulated vehicle and its sensors, in real time. It writes the run's table and report."""

import math
import signal
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from wavehold.ardusub.link import listening_port
from wavehold.logs.table import write_table
from wavehold.messages.control import decode_command, status_from
from wavehold.messages.odometry import encode_odometry
from wavehold.messages.sensors import encode_readings
from wavehold.report.outcome import notice_lines, report_run, time_bar
from wavehold.report.terminal import progress_bars, show_scores
from wavehold.sim.experiment import Experiment
from wavehold.sim.live import Live, LivePlant
from wavehold.sim.plant import state_of
from wavehold.sim.scenario import MIN_DURATION
from wavehold.sim.sitl.cosim import co_simulate
from wavehold.sim.sitl.live import LiveCoSimulation
from wavehold.sim.sitl.routines import ROUTINES
from wavehold_ros.arguments import VEHICLE_PORT, Arguments
from wavehold_ros.fault_injector import FaultInjector
from wavehold_ros.node import OK, WARN, Health, VehicleNode
from wavehold_ros.routine_runner import RoutineRunner
from wavehold_ros.simulated_operator import Operator
from wavehold_ros.startup_barrier import StartupBarrier

BAR_PERIOD, ECHO_TIME = 0.5, 0.5
# What the summary takes from each node's diagnostics.
REPORTED = ("peak_memory_mb", "cpu_share", "missed_periods")
# The most simulated time that one callback catches up on, so that other callbacks still run.
CATCH_UP = 0.1


def _co_simulation(given: Arguments, experiment: Experiment) -> LiveCoSimulation:
    address = listening_port(given.link)
    ports = [address[1] if address else VEHICLE_PORT]
    if given.station:
        ports.append(given.station)
    parts = experiment.scenario, given.ardusub, experiment.settings
    mode, over_mavlink = given.spec.autopilot_mode, given.dvl == "mavlink"
    sim = co_simulate(*parts, mode, given.battery, not given.factory, over_mavlink)
    return LiveCoSimulation(sim, experiment.scenario.duration, experiment.model.period, ports)


@contextmanager
def _interruptible() -> Iterator[None]:
    """By a new Ctrl-C, but not by a launcher that passes on the one which ended the run."""
    began = time.monotonic()

    def interrupt(*_: object) -> None:
        if time.monotonic() - began > ECHO_TIME:
            signal.signal(signal.SIGINT, before)
            raise KeyboardInterrupt

    before = signal.signal(signal.SIGINT, interrupt)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, before)


class PlantNode(VehicleNode):
    name = "plant"

    def __init__(self) -> None:
        super().__init__()
        given, self._experiment = self.arguments, self.arguments.experiment()
        scenario = self._experiment.scenario
        self._plant: Live
        self._injector: FaultInjector | RoutineRunner | None = None
        routine, hold_point = ROUTINES.get(given.fault), scenario.hold_point()
        self._operator = Operator(self, hold_point, routine.pilot_mode if routine else "")
        awaited = ["odometry", "status"]
        others = ["supervisor", *(["estimator"] if given.sensing == "estimator" else [])]
        if given.link:
            awaited.append("autopilot")
            others.append("ardusub_bridge")
            self._plant = live = _co_simulation(given, self._experiment)
            if routine:
                depth = scenario.sea.vehicle_depth
                self._injector = RoutineRunner(self, live.sim, self._operator, depth)
            elif given.fault:
                self._injector = FaultInjector(self, live.sim)
        else:
            self._plant = LivePlant(scenario, self._experiment.model.period)
        self._barrier = StartupBarrier(self, awaited, others)
        topics: tuple[str, ...] = (
            "dvl/twist",
            "dvl/altitude",
            *(() if given.link else ("imu/data", "pressure")),
        )
        if given.link and given.dvl != "auto":
            topics = ()
        self._sensors = {topic: self.publisher(topic) for topic in topics}
        if given.sensing != "estimator":
            self._odometry = self.publisher("odometry")
        self._truth = self.publisher("ground_truth")
        self._epoch: float | None = None  # the wall clock at the run's start
        self._started = 0.0  # the steady clock at the run's start
        self._sent: dict[int, float] = {}  # when each recent tick's IMU message left
        self._awaited = math.inf  # the tick that the controller answers next
        self._latency_ms: list[float] = []
        self._reported: dict[str, dict[str, float]] = {key: {} for key in REPORTED}
        self._bars, self._drawn = progress_bars(auto_refresh=False), 0.0
        self._show_time = time_bar(self._bars, given.controller, scenario.duration)
        self.subscribe_raw("command", self._on_command)
        if given.spec.node:  # a mode of the autopilot holds while the supervisor is disengaged
            self.subscribe("status", lambda message: self._plant.on_status(status_from(message)))
        self.subscribe("diagnostics", self._on_diagnostics, depth=50)
        self.every(self._plant.tick, self._on_timer)

    def _on_timer(self) -> None:
        plant = self._plant
        if self._epoch is None:
            if not self._barrier.ready():
                return
            self._epoch, self._started = round(time.time(), 3), time.monotonic()
            self._bars.start()
        if self.arguments.lockstep and plant.ticks == self._awaited:
            waited = time.perf_counter() - self._sent[plant.ticks]
            if waited < self.arguments.timeout / 2:  # or the estimate would go stale
                return
        due = 1
        if self.arguments.link:  # the bridge stamps by the wall clock, so it must keep up with that
            due = round(min(time.monotonic() - self._started - plant.t, CATCH_UP) / plant.tick)
        for _ in range(due):
            if not self.finished:
                self._tick(self._epoch)

    def _tick(self, epoch: float) -> None:
        plant = self._plant
        truth, readings, recorded = plant.step()
        if recorded:
            self._truth.publish(encode_odometry(state_of(truth, epoch)))
        # The IMU goes last, since it triggers the estimate, which needs this tick's other readings.
        messages = sorted(encode_readings(readings, epoch), key=lambda each: each[0] == "imu/data")
        if "imu/data" in self._sensors:
            self._sent[plant.ticks] = time.perf_counter()
            self._sent.pop(plant.ticks - 1000, None)
        for topic, _, message in messages:
            if topic in self._sensors:
                self._sensors[topic].publish(message)
        if recorded and plant.measured:
            plant.measured.t += epoch
            self._odometry.publish(encode_odometry(plant.measured))
        self._operator.step(epoch + plant.t)
        self.finished = plant.finished or bool(self._injector and self._injector.step(truth, epoch))
        self._draw_bar(after=0.0 if self.finished else 2 * BAR_PERIOD)

    def _draw_bar(self, after: float) -> None:
        """Drawing is slow, so it comes just after a command, when none is on its way."""
        if self._plant.t - self._drawn >= after:
            self._drawn = self._plant.t
            self._show_time(self._plant.t)
            self._bars.refresh()

    def _on_command(self, data: bytes) -> None:
        if self._epoch is None:
            return
        command = decode_command(data)
        answered = round((command.t - self._epoch) / self._plant.tick)
        if answered in self._sent and command.solve_ms > 0:
            self._latency_ms.append(1000 * (time.perf_counter() - self._sent[answered]))
            self._awaited = answered + round(self._experiment.model.period / self._plant.tick)
        self._plant.command(command.axes, command.solve_ms, command.notice)
        self._draw_bar(after=BAR_PERIOD)

    def _on_diagnostics(self, message: Any) -> None:
        for status in message.status:
            node = status.name.rpartition("/")[2]
            for pair in status.values:
                if status.hardware_id == "wavehold" and pair.key in REPORTED:
                    self._reported[pair.key][node] = float(pair.value)

    def health(self) -> Health:
        if self._epoch is None:
            return WARN, "waiting for the other nodes", {}
        behind = time.time() - self._epoch - self._plant.t
        values = {"t": round(self._plant.t, 2), "behind_real_time_s": round(behind, 3)}
        return OK, "simulating", values

    def close(self) -> None:
        self._operator.stop()
        self._plant.close()
        self._bars.stop()
        if self._injector:
            self._injector.close(self._operator.problem)
        if self._injector or self._plant.t <= MIN_DURATION - self._plant.tick:
            return
        run, name, out = self._plant.run(), self.arguments.controller, Path(self.arguments.out)
        write_table(out / "run.csv", run.columns())
        ranks = (50, 99, 100) if self._latency_ms else ()
        latency = {f"p{rank}": float(np.percentile(self._latency_ms, rank)) for rank in ranks}
        # An interrupted run is compared over the time that it lasted.
        lasted = max(round(self._plant.t, 3), MIN_DURATION)
        experiment = self._experiment.with_scenario(duration=lasted)
        if self._operator.problem:
            run.notices.append((0.0, f"it never took over: {self._operator.problem}"))
        print("Running the baselines for the report; Ctrl-C skips that", file=sys.stderr)
        try:
            with _interruptible(), progress_bars() as bars:
                scores = report_run(
                    out, experiment, name, run, bars, latency_ms=latency, **self._reported
                )
        except KeyboardInterrupt:
            print(f"No report. The run is in {out / 'run.csv'}", flush=True)
            return
        show_scores(scores, notice_lines(name, run.notices), run.moving)
        print(f"Report: {out / 'report.html'}", flush=True)


if __name__ == "__main__":
    PlantNode.main()
