"""The simulated vehicle and its sensors, in real time. It writes the run's table and report."""

import time
from pathlib import Path
from typing import Any

import numpy as np

from wavehold.logs.messages import command_from, encode_odometry, encode_readings, time_from
from wavehold.logs.table import write_table
from wavehold.report.outcome import notice_lines, report_run, time_bar
from wavehold.report.terminal import progress_bars, show_scores
from wavehold.sim.live import LivePlant
from wavehold.sim.plant import state_of
from wavehold.sim.scenario import MIN_DURATION
from wavehold_ros.node import OK, WARN, Health, Node
from wavehold_ros.roll_call import RollCall
from wavehold_ros.simulated_operator import Operator

BAR_TICKS = 50


class PlantNode(Node):
    name = "plant"

    def __init__(self) -> None:
        super().__init__()
        self._experiment = self.arguments.experiment()
        scenario = self._experiment.scenario
        self._plant = LivePlant(scenario, self._experiment.model.period)
        self._roll_call = RollCall(self, ["odometry", "status"])
        self._operator = Operator(self, scenario.hold_point())
        self._sensors = {
            topic: self.publisher(topic) for topic in ("imu/data", "pressure", "dvl/twist")
        }
        self._truth = self.publisher("ground_truth")
        self._epoch: float | None = None  # the wall clock at the run's start
        self._sent: dict[int, float] = {}  # when each recent tick's IMU message left
        self._latency_ms: list[float] = []
        self._memory_mb: dict[str, float] = {}
        self._bars = progress_bars(auto_refresh=False)
        self._show_time = time_bar(self._bars, self.arguments.controller, scenario.duration)
        self.subscribe("command", self._on_command)
        self.subscribe("diagnostics", self._on_diagnostics, depth=10)
        self.every(self._plant.tick, self._tick)

    def _tick(self) -> None:
        plant = self._plant
        if self._epoch is None:
            if not self._roll_call.ready():
                return
            self._epoch = round(time.time(), 2)
            self._bars.start()
        if self.finished:
            return
        truth, readings, recorded = plant.step()
        if recorded:
            self._truth.publish(encode_odometry(state_of(truth, self._epoch)))
        # The IMU goes last, so that the estimate which it sets off has this tick's other readings.
        messages = sorted(
            encode_readings(readings, self._epoch), key=lambda each: each[0] == "imu/data"
        )
        self._sent[plant.ticks] = time.perf_counter()
        self._sent.pop(plant.ticks - 1000, None)
        for topic, _, message in messages:
            self._sensors[topic].publish(message)
        self._operator.step(self._epoch + plant.t)
        self.finished = plant.finished
        if plant.ticks % BAR_TICKS == 0 or self.finished:
            self._show_time(plant.t)
            self._bars.refresh()

    def _on_command(self, message: Any) -> None:
        if self._epoch is None:
            return
        sent = self._sent.get(round((time_from(message) - self._epoch) / self._plant.tick))
        if sent is not None and message.solve_ms > 0:
            self._latency_ms.append(1000 * (time.perf_counter() - sent))
        self._plant.command(command_from(message), message.solve_ms, message.notice)

    def _on_diagnostics(self, message: Any) -> None:
        for status in message.status:
            for pair in status.values:
                if status.hardware_id == "wavehold" and pair.key == "peak_memory_mb":
                    self._memory_mb[status.name.rpartition("/")[2]] = float(pair.value)

    def health(self) -> Health:
        if self._epoch is None:
            return WARN, "waiting for the other nodes", {}
        behind = time.time() - self._epoch - self._plant.t
        return (
            OK,
            "simulating",
            {"t": round(self._plant.t, 2), "behind_real_time_s": round(behind, 3)},
        )

    def close(self) -> None:
        self._operator.stop()
        if self._plant.t <= MIN_DURATION - self._plant.tick:
            self._bars.stop()
            return
        run, name, out = self._plant.run(), self.arguments.controller, Path(self.arguments.out)
        write_table(out / "run.csv", run.columns())
        latency = {
            f"p{rank}": float(np.percentile(self._latency_ms, rank))
            for rank in (50, 99, 100)
            if self._latency_ms
        }
        # An interrupted run is compared over the time that it lasted.
        experiment = self._experiment.with_scenario(
            duration=max(round(self._plant.t, 3), MIN_DURATION)
        )
        self._bars.stop()
        with progress_bars() as bars:
            scores = report_run(
                out, experiment, name, run, bars, latency_ms=latency, peak_memory_mb=self._memory_mb
            )
        show_scores(scores, notice_lines(name, run.notices))
        print(f"Report: {out / 'report.html'}", flush=True)


main = PlantNode.main

if __name__ == "__main__":
    main()
