"""Cueing in real time: the session that drives a platform."""

import math
from collections.abc import Iterator
from pathlib import Path

from wavehold.core.errors import WaveholdError
from wavehold.core.state import Array
from wavehold.cueing.controller import Mode, PlatformController
from wavehold.cueing.factory import Setup
from wavehold.cueing.live_input import LiveInput
from wavehold.cueing.run import Recorder, TracePlayer
from wavehold.cueing.scheduler import Scheduler
from wavehold.cueing.traces import Trace

MEASURED_AGE = 0.5  # seconds for which a measured pose counts as the present one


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
        self._setup = setup
        self.controller = controller
        self._trace = trace
        self._duration = duration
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
