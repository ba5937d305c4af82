"""A dive's bag, with the topics of the ROS graph, so that the same commands read both."""

from collections.abc import Iterator
from copy import copy
from datetime import datetime
from pathlib import Path
from typing import Any

from wavehold.logs.bag import BagWriter
from wavehold.messages.autopilot import encode_attitude, encode_autopilot, encode_battery
from wavehold.messages.control import encode_command
from wavehold.messages.guidance import encode_supervision
from wavehold.messages.odometry import encode_odometry
from wavehold.messages.sensors import encode_readings
from wavehold.messages.types import DELAY_TOPIC, encode
from wavehold.pilot.protocol import Records

# The most that a kill or a flat battery loses, in seconds.
FLUSH_PERIOD = 1.0


def _messages(
    records: Records, epoch: float, controller: str
) -> Iterator[tuple[float, str, bytes]]:
    for now, readings in records.readings:
        for topic, _, message in encode_readings(readings, epoch):
            yield now, topic, message
    for now, state in records.states:
        stamped = copy(state)
        stamped.t += epoch
        yield now, "odometry", encode_odometry(stamped)
    for now, status in records.statuses:
        for topic, message in encode_supervision(epoch + now, controller, status):
            yield now, topic, message
    for now, command in records.commands:
        yield now, "command", encode_command(epoch + command.t, *command[1:])
    for now, (autopilot, angles, amperes, delay) in records.telemetry:
        yield now, "autopilot", encode_autopilot(epoch + now, autopilot)
        yield now, "battery", encode_battery(epoch + now, autopilot.voltage, amperes)
        yield now, DELAY_TOPIC, encode(DELAY_TOPIC, delay)
        if angles:
            yield now, "attitude", encode_attitude(epoch + now, angles)


def _new_dive(dives: Path, suffix: str) -> Path:
    stem = f"{datetime.now():%Y-%m-%d_%H-%M-%S}{suffix}"
    folder, number = dives / stem, 1
    while True:
        try:
            folder.mkdir(parents=True)
            return folder
        except FileExistsError:
            number += 1
            folder = dives / f"{stem}-{number}"


class Recording:
    """The folder is made with the first records, so a start without a vehicle leaves none."""

    def __init__(self, dives: Path, settings: dict[str, Any], epoch: float) -> None:
        """`epoch` is the wall clock at the loop's time zero."""
        self._dives, self._settings, self._epoch = dives, settings, epoch
        self._bag: BagWriter | None = None
        self._flushed = 0.0
        self.name = self.failure = ""

    def write(self, records: Records) -> None:
        if self.failure or not (self._bag or records.readings):
            return
        messages = _messages(records, self._epoch, self._settings["controller"])
        try:
            if self._bag is None:
                folder = _new_dive(self._dives, "_practice" if self._settings["simulated"] else "")
                self._bag, self.name = BagWriter(folder / "bag", self._settings), folder.name
            for now, topic, message in sorted(messages, key=lambda each: each[0]):
                self._bag.write(topic, self._epoch + now, message)
                if now - self._flushed > FLUSH_PERIOD:
                    self._flushed = now
                    self._bag.flush()
        except OSError as error:
            self.failure = f"recording stopped: {error.strerror}"

    def close(self) -> None:
        if self._bag and not self.failure:
            self._bag.close()
