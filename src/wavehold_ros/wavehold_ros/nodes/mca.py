"""Drives a motion platform at 100 Hz, from a topic or a trace. It is silent until enabled."""

import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from wavehold.core.errors import WaveholdError
from wavehold.cueing.controller import Mode
from wavehold.cueing.live import LiveSession
from wavehold.cueing.messages import encode_platform, platform_pose_from
from wavehold.cueing.settings import PERIOD
from wavehold.messages.geometry import velocity_from
from wavehold.messages.sensors import decode_readings
from wavehold.messages.types import encode
from wavehold_ros.cueing_arguments import CueingArguments
from wavehold_ros.node import ERROR, OK, WARN, Health, Node
from wavehold_ros.startup_barrier import DISCOVERY_GRACE, START_TIMEOUT

SOURCE_DEPTH = 50
NO_POSE = "publish platform/measured, or centre it and start with assume_centred:=true"


class McaNode(Node[CueingArguments]):
    name, kind = "mca", CueingArguments

    def __init__(self) -> None:
        super().__init__()
        given = self.arguments
        if given.out and Path(given.out, "run.csv").exists():
            raise WaveholdError(f"{given.out} holds a run already; set 'out' to another folder")
        self._session = LiveSession(*given.parts(), given.duration, record=bool(given.out))
        self._controller, self._announced = self._session.controller, ""
        self._epoch = 0.0  # the stamp of the first step's messages
        # Encoding a first message takes many periods, so that is done here and not in a step.
        topics = *self._messages(0.0), "platform/state"
        self._out = {topic: self.publisher(topic) for topic in topics}
        self._listen()
        self._announce()
        self._created = time.monotonic()
        self.every(PERIOD, self._on_timer)

    def _listen(self) -> None:
        source, now = self._session.source, time.monotonic

        def on_measured(message: Any) -> None:
            self._session.measured = now(), platform_pose_from(message)

        def on_imu(data: bytes) -> None:
            imu = decode_readings("imu/data", data)[0]
            source.add_imu(now(), imu.specific_force, imu.rate)

        def on_accel(message: Any) -> None:
            source.add_acceleration(now(), velocity_from(message.accel)[:3].tolist())

        def on_twist(message: Any) -> None:
            source.add_rate(now(), velocity_from(message.twist)[3:].tolist())

        self.subscribe("platform/measured", on_measured)
        if self.arguments.source == "accel":
            self.subscribe("accel", on_accel, SOURCE_DEPTH)
            self.subscribe("twist", on_twist, SOURCE_DEPTH)
        elif not self.arguments.trace:
            self.subscribe_raw("imu/data", on_imu, SOURCE_DEPTH)

    def _respond(self, action: Callable[[], None], _: Any) -> str:
        action()
        return f"the platform is {self._controller.status}"

    def _engage(self) -> None:
        if self.ros.count_publishers("platform/pose") > 1:
            raise WaveholdError("another node publishes platform/pose here")
        pose_expected = self.ros.count_publishers("platform/measured") > 0
        self._session.engage(
            time.monotonic(), pose_expected, self.arguments.assume_centred, NO_POSE
        )

    def _start(self, now: float) -> None:
        """Start once discovery has had time to find the platform, and any simulator is running."""
        if now - self._created < DISCOVERY_GRACE:
            return
        if self.arguments.source == "sim" and not self._session.source.started:
            if now - self._created > START_TIMEOUT:
                raise WaveholdError("gave up waiting for the simulated vehicle")
            return
        self.serve("platform/engage", partial(self._respond, self._engage))
        for action in (self._controller.park, self._controller.stop, self._controller.reset):
            self.serve(f"platform/{action.__name__}", partial(self._respond, action))
        if self.arguments.engage:
            try:
                self._engage()
            except WaveholdError as error:
                self.ros.get_logger().error(f"not enabled: {error}")
        else:
            self.ros.get_logger().info("ready; 'wavehold platform engage' starts the motion")
        now = time.monotonic()
        in_phase_with_timer = now - (now - self._created) % PERIOD
        self._epoch = round(self.now(), 3)
        self._session.start(in_phase_with_timer)

    def _messages(self, t: float) -> dict[str, bytes]:
        platform = self._controller.platform
        pose, legs = platform.pose, platform.workspace.legs(platform.pose)
        return encode_platform(self._epoch + t, pose, legs, platform.wanted, platform.sensed)

    def _on_timer(self) -> None:
        if self._session.scheduler is None:
            self._start(time.monotonic())
            return
        for t in self._session.step(time.monotonic()):
            if t is not None:
                for topic, message in self._messages(t).items():
                    self._out[topic].publish(message)
            self._announce()
        self.finished = self._session.finished

    def _announce(self) -> None:
        if self._controller.status != self._announced:
            self._announced = self._controller.status
            self._out["platform/state"].publish(encode("platform/state", self._announced))
            self.ros.get_logger().info(self._announced)

    def health(self) -> Health:
        level = {Mode.EASING: WARN, Mode.STOPPED: ERROR}.get(self._controller.mode, OK)
        scheduler = self._session.scheduler
        return level, self._controller.status, scheduler.summary() if scheduler else {}

    def close(self) -> None:
        """Brake first: an interrupt must not cut the poses off while the platform is moving."""
        if self._session.scheduler is None:
            return
        timing = self._session.scheduler.summary()
        while self._controller.moving:
            self._controller.stop("the node is ending")
            time.sleep(PERIOD / 2)
            self._on_timer()
        if self._session.recorded:
            self._session.report(out := Path(self.arguments.out), self.arguments.source, timing)
            print(f"Report: {out / 'report.html'}", flush=True)


if __name__ == "__main__":
    McaNode.main()
