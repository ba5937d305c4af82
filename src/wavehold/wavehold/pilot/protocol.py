"""The messages between the control loop's process and the console's."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

from wavehold.core.readings import Reading
from wavehold.core.state import Autopilot, Command, State, Status
from wavehold.guidance.orders import Order
from wavehold.pilot.snapshot import Action, Answer, Snapshot


class Request(NamedTuple):
    number: int
    sent: float  # by `time.perf_counter`, which all processes share
    what: Action | Order


class Reply(NamedTuple):
    number: int
    answer: Answer


class Description(NamedTuple):
    """What is flown, for the bag. A new one starts a new dive."""

    settings: dict[str, Any]
    epoch: float  # the wall clock at the loop's time zero


class Telemetry(NamedTuple):
    autopilot: Autopilot
    angles: tuple[float, ...]
    amperes: float
    delay: float


@dataclass
class Records:
    """What has happened since the last batch, each with the time at which it did."""

    readings: list[tuple[float, list[Reading]]] = field(default_factory=list)
    states: list[tuple[float, State]] = field(default_factory=list)
    commands: list[tuple[float, Command]] = field(default_factory=list)
    statuses: list[tuple[float, Status]] = field(default_factory=list)
    telemetry: list[tuple[float, Telemetry]] = field(default_factory=list)


class Update(NamedTuple):
    snapshot: Snapshot
    records: Records
