"""Cueing in real time: the input, the 100 Hz schedule, and the session that drives a platform."""

import math
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from wavehold.core.errors import WaveholdError
from wavehold.core.state import GRAVITY, Array
from wavehold.cueing.controller import Mode, PlatformController
from wavehold.cueing.factory import Setup
from wavehold.cueing.run import Recorder, TracePlayer
from wavehold.cueing.settings import PERIOD, Safety
from wavehold.cueing.traces import Trace

# An accelerometer that reads under half a g for this long has had its gravity removed.
WEIGHTLESS_SECONDS = 2.0
# More steps at once would reach the platform as a jump, so any others are dropped.
CATCH_UP = 3
MEASURED_AGE = 0.5  # seconds for which a measured pose counts as the present one


class _Samples:
    def __init__(self, spike: float) -> None:
        self._spike, self._fresh, self._value = spike, list[Sequence[float]](), np.zeros(3)
        self.last_arrival = -math.inf

    def add(self, t: float, values: Sequence[float]) -> None:
        self._fresh.append(values)
        self.last_arrival = t

    def take(self) -> Array:
        """The mean since the last step, or else the last value. A spike is passed on whole."""
        if self._fresh:
            samples, self._fresh = np.array(self._fresh), []
            valid = (np.abs(samples) <= self._spike).all(axis=1)
            self._value = samples.mean(axis=0) if valid.all() else samples[valid.argmin()]
        return self._value


class LiveInput:
    """A source's samples, at any rate, as one row of motion a step.

    Times are those of arrival, since a driving simulator's stamps may be on any clock.
    """

    def __init__(self, safety: Safety) -> None:
        self.silence, self._paused = safety.silence, False
        self._force = _Samples(safety.spike_force)
        self._rate = _Samples(math.radians(safety.spike_rate))
        self._gravity_seen = math.inf  # when gravity was last seen; never needed without an IMU

    @property
    def started(self) -> bool:
        return math.isfinite(self._force.last_arrival)

    def add_imu(self, t: float, force: Sequence[float], rate: Sequence[float]) -> None:
        """`force` is as an accelerometer reads it, with gravity."""
        if not math.hypot(*force) < GRAVITY / 2:
            self._gravity_seen = t
        elif self._gravity_seen > t:
            self._gravity_seen = -math.inf
        self.add_acceleration(t, (force[0], force[1], force[2] + GRAVITY))
        self._rate.add(t, rate)

    def add_acceleration(self, t: float, acceleration: Sequence[float]) -> None:
        self._force.add(t, acceleration)
        self._paused = False

    def pause(self) -> None:
        """Until the next sample."""
        self._paused = True

    def add_rate(self, t: float, rate: Sequence[float]) -> None:
        self._rate.add(t, rate)

    def take(self, t: float) -> tuple[Array | None, str]:
        """A row for this step, or None and the reason. A rate that never came is 0."""
        row = np.concatenate([self._force.take(), self._rate.take()])
        if self._paused:
            return None, "the source is paused"
        if t - self._force.last_arrival > self.silence:
            return None, "the source is silent"
        if self.silence < t - self._rate.last_arrival < math.inf:
            return None, "the source's rates are silent"
        if t - self._gravity_seen > WEIGHTLESS_SECONDS:
            return None, "the source reads no gravity, which an accelerometer includes"
        return row[None], ""


class Scheduler:
    """Which steps are due when a timer fires, and how well they have kept to 100 Hz."""

    def __init__(self, now: float) -> None:
        """The first step is due a period from now."""
        self._began, self.last = now + PERIOD, now
        self._next = self._late = self._missed = 0
        self._longest = 0.0

    def due(self, now: float) -> list[float]:
        """The time of each step to take now, from the start."""
        self._longest, self.last = max(self._longest, now - self.last), now
        end = max(round((now - self._began) / PERIOD) + 1, self._next)
        first = max(self._next, end - CATCH_UP)
        self._missed += first - self._next
        self._late += max(end - first - 1, 0)
        self._next = end
        return [PERIOD * step for step in range(first, end)]

    def summary(self) -> dict[str, float]:
        seconds = PERIOD * max(self._next, 1)
        return {
            "seconds": round(seconds, 2),
            "rate_hz": round((self._next - self._missed) / seconds, 3),
            "late_periods": self._late,
            "missed_periods": self._missed,
            "longest_interval_ms": round(1000 * self._longest, 2),
        }


class LiveSession:
    """One run of a platform, from a live source or a trace. It is silent until engaged."""

    def __init__(
        self,
        setup: Setup,
        controller: PlatformController,
        trace: Trace | None,
        duration: float,
        record: bool = True,
    ) -> None:
        """It parks and finishes after `duration` seconds, unless that is 0."""
        self._setup, self.controller, self._trace, self._duration = (
            setup,
            controller,
            trace,
            duration,
        )
        self.source = LiveInput(setup.settings.safety)
        self._recorder = Recorder(controller) if record else None
        self._player = TracePlayer(trace, controller.planner.preview) if trace else None
        self.measured: tuple[float, Array] | None = None  # the platform's pose, and when it came
        self.scheduler: Scheduler | None = None  # until `start`
        self.commanding, self._ending = False, False

    @property
    def finished(self) -> bool:
        return (
            self._ending
            and self.controller.mode in (Mode.IDLE, Mode.STOPPED)
            and not self.controller.moving
        )

    @property
    def recorded(self) -> bool:
        return bool(self._recorder and self._recorder.steps)

    def start(self, now: float) -> None:
        self.scheduler = Scheduler(now)

    def end(self) -> None:
        """Park, and then finish."""
        self._ending = True
        self.controller.park()

    def engage(self, now: float, pose_expected: bool, assume_centred: bool, advice: str) -> None:
        """`pose_expected` says that the platform's driver reports its pose.

        `assume_centred` is the user's word for one that does not. `advice` says how to give either.
        """
        if self._ending:
            raise WaveholdError("the run is over")
        when, pose = self.measured or (-math.inf, None)
        if (pose_expected or pose is not None) and now - when > MEASURED_AGE:
            raise WaveholdError("the platform does not report, so its present pose is not known")
        if pose is None and not assume_centred:
            raise WaveholdError(
                f"nothing measures the platform, and one that is off centre would jump; {advice}"
            )
        self.controller.enable(pose)
        self.commanding = True

    def step(self, now: float) -> Iterator[float | None]:
        """Take each step that is due, and yield its time if its pose is to be sent."""
        assert self.scheduler is not None
        stalled = now - self.scheduler.last > self._setup.settings.safety.silence
        for t in self.scheduler.due(now):
            reference, problem = (None, "the computer stalled") if stalled else self._input(now)
            (self._recorder or self.controller).step(reference, problem)
            yield t if self.commanding else None
            if self.controller.mode is Mode.IDLE:  # its own driver may now lower it for the rider
                self.commanding = False
            if 0 < self._duration <= t or (self._player and self._player.ended):
                self.end()

    def _input(self, now: float) -> tuple[Array | None, str]:
        if self._player is None:
            return self.source.take(now)
        playing = self.controller.mode in (Mode.CUEING, Mode.EASING) and not self._player.ended
        return self._player.advance() if playing else None, "a gap in the trace"

    def report(self, out: Path, source: str, timing: dict[str, float]) -> None:
        from wavehold.cueing.report import report_run  # slow to load

        assert self._recorder is not None
        trace, runs = self._trace, {str(self._setup.settings.method): self._recorder.run(0.0)}
        name, notes = (trace.name, trace.notes) if trace else (f"from {source}", [])
        report_run(out, name, runs, notes, self._setup.description(), timing=timing)
        print(
            f"{timing['rate_hz']:.2f} Hz for {timing['seconds']:.1f} s: "
            f"{timing['late_periods']} periods late and {timing['missed_periods']} missed; "
            f"the longest interval was {timing['longest_interval_ms']:.1f} ms."
        )
