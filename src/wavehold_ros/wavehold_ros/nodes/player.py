"""Plays a log in simulated time, or listens to `ros2 bag play`, and compares the commands.

It stands in for the supervisor, but never publishes `command`.
"""

import time
from pathlib import Path

import numpy as np

from wavehold.core.state import Array, Reference, State, Status
from wavehold.logs.log import MAX_DISORDER, SAME_TIME, Log, passes
from wavehold.messages.control import decode_command, encode_command, encode_status
from wavehold.messages.guidance import encode_preview
from wavehold.messages.odometry import decode_state, encode_odometry
from wavehold.messages.sensors import encode_readings
from wavehold.messages.types import PREVIEW_TOPIC, encode_clock
from wavehold.report.outcome import report_replay
from wavehold.runtime.replay import ESTIMATED, About, FirstPose, Replay, logged_commands
from wavehold_ros.node import OK, Health, VehicleNode
from wavehold_ros.startup_barrier import StartupBarrier

TICK = 0.01
SENSORS = ("imu/data", "magnetometer", "pressure", "dvl/twist", "dvl/altitude")
# Seconds left at the end for the last commands to come back.
LINGER = 0.5


class PlayerNode(VehicleNode):
    name = "player"

    def __init__(self) -> None:
        super().__init__()
        self._playback = self.arguments.playback() if self.arguments.log else None
        self._wanted = self._playback.reference if self._playback else FirstPose()
        self._status, self._announced = self.publisher("status"), b""
        self._previews = self.publisher(PREVIEW_TOPIC)
        self._states: dict[float, State] = {}
        self._rows: list[Array] = []  # time, state, command and step time
        self._logged_rows: list[tuple[float, Array]] = []
        self._notices = [(0, 0.0, "")]  # the rows before it, its time and its text
        self._first: float | None = None
        self._latest, self._pass = -np.inf, 1
        self.subscribe_raw("odometry", self._on_odometry, depth=50)
        self.subscribe_raw("logged_command", self._on_logged, depth=50)
        self.subscribe_raw(f"{self.arguments.spec.node}/command", self._on_command, depth=50)
        if self._playback is None:
            self.ros.get_logger().info("listening; start ros2 bag play with --clock")
            return
        playback = self._playback
        topics = ("odometry",) if playback.readings is None else SENSORS
        self._out = {topic: self.publisher(topic) for topic in (*topics, "clock", "logged_command")}
        self._barrier = StartupBarrier(self, ["odometry"], [])
        self._t = float(playback.clock.t[0]) - TICK
        self._end = min(float(playback.clock.t[-1]), self._t + (self.arguments.duration or np.inf))
        self._started, self._ended = False, 0.0
        self.every(TICK / self.arguments.speed, self._play)

    def _play(self) -> None:
        playback = self._playback
        assert playback is not None
        self._started = self._started or self._barrier.ready()
        if self._t >= self._end:
            self._ended = self._ended or time.monotonic()
            self.finished = time.monotonic() - self._ended > LINGER
        if self._ended or not self._started:
            return
        before, self._t = self._t, self._t + TICK

        def arriving(times: Array, lag: float = 0.0) -> slice:
            edges = np.array([before, self._t]) - lag + SAME_TIME
            return slice(*np.searchsorted(times, edges, side="right"))

        self._out["clock"].publish(encode_clock(self._t))
        if commands := playback.log.signals.get("command"):
            # A tick late, so that the controller has stepped before it is told what was applied.
            rows = arriving(commands.t, TICK)
            for t, command in zip(commands.t[rows], commands.values[rows], strict=True):
                self._out["logged_command"].publish(encode_command(t, command))
        if playback.readings is None:
            times = playback.clock.t[arriving(playback.clock.t)]
            for t, row in zip(times, playback.logged_states(times), strict=True):
                self._out["odometry"].publish(encode_odometry(State.from_row(t, row)))
        else:
            for topic, _, message in encode_readings(playback.readings.until(self._t)):
                self._out[topic].publish(message)

    def _on_odometry(self, odometry: bytes) -> None:
        state = decode_state(odometry)
        if state.t < self._latest - MAX_DISORDER and self._playback is None:
            # The bag is played again, which is a new hold.
            self._wanted, self._pass, self._states = FirstPose(), self._pass + 1, {}
        self._latest, self._states[state.t] = state.t, state
        if len(self._states) > 500:
            del self._states[next(iter(self._states))]
        self._announce(self._wanted(state))
        self._first = state.t if self._first is None else self._first
        if self._playback is None and 0 < self.arguments.duration <= state.t - self._first:
            self.finished = True

    def _announce(self, reference: Reference | None) -> None:
        status = Status("engaged" if reference else "disengaged", "replay", self._pass, reference)
        message = encode_status(0.0, self.arguments.controller, status)
        if message != self._announced:
            if reference and reference.preview is not None:
                self._previews.publish(encode_preview(self._latest, reference.preview))
            self._status.publish(message)
            self._announced = message

    def _on_logged(self, data: bytes) -> None:
        self._logged_rows.append(decode_command(data)[:2])

    def _on_command(self, data: bytes) -> None:
        t, command, solve_ms, notice = decode_command(data)
        if state := self._states.get(t):
            self._rows.append(np.array([t, *state.as_row(), *command, solve_ms]))
        if notice != self._notices[-1][2]:
            self._notices.append((len(self._rows), t, notice))

    def health(self) -> Health:
        return OK, "playing" if self._playback else "listening", {"steps": len(self._rows)}

    def close(self) -> None:
        if not self._rows:
            self.ros.get_logger().warning("the controller made no command, so there is no report")
            return
        rows, out = np.array(self._rows), Path(self.arguments.out)
        row_pass = passes(rows[:, 0])
        for number in range(row_pass[-1] + 1):
            notices = [
                (t, text)
                for row, t, text in self._notices[1:]
                if row_pass[max(row - 1, 0)] == number
            ]
            folder = out / f"pass-{number + 1}" if number else out
            self._report(folder, rows[row_pass == number], self._played(number), notices)

    def _played(self, number: int) -> Log:
        """The commands that were logged, in that pass through the bag."""
        if self._playback:
            return self._playback.log
        played = Log("ros2 bag play", "topics")
        if self._logged_rows:
            times, commands = map(np.array, zip(*self._logged_rows, strict=True))
            rows = passes(times) == number
            played.add("command", times[rows], commands[rows], "command")
        return played

    def _report(
        self, out: Path, rows: Array, played: Log, notices: list[tuple[float, str]]
    ) -> None:
        t, states, requests = rows[:, 0], rows[:, 1:14], rows[:, 14:20]
        result = Replay(t, states, requests, logged_commands(played, t), rows[:, 20], notices)
        about = About(played.name, self.arguments.controller, ESTIMATED, [], {})
        report_replay(out, self._playback.about() if self._playback else about, result)
        print(f"Report: {out / 'report.html'}", flush=True)


if __name__ == "__main__":
    PlayerNode.main()
