"""What passes between the control loop and its clients. Metres, degrees and seconds."""

from dataclasses import dataclass
from typing import Literal, NamedTuple, Protocol

from wavehold.core.state import Mode
from wavehold.guidance.orders import Jog, Order, Pause

Level = Literal["ok", "warning", "failed"]
Point = tuple[float, float]  # north and east, in the estimator's frame
Action = Literal["engage", "stop", "arm", "disarm", "fix"]
RELEASE = Jog()


def only_stops(request: Action | Order) -> bool:
    """Such a request is better late than never."""
    return request in ("stop", "disarm", RELEASE) or isinstance(request, Pause)


@dataclass(frozen=True)
class Place:
    north: float
    east: float
    depth: float
    heading: float
    pitch: float
    roll: float


@dataclass(frozen=True)
class HoldError:
    """The estimate's distance from the reference, as the RMS of the last few seconds."""

    horizontal: float | None  # None without a DVL
    depth: float
    heading: float


@dataclass(frozen=True)
class Finding:
    """A sensor's health, or a preflight check."""

    name: str
    level: Level
    detail: str
    fix: str = ""
    fixable: bool = False  # by the action `fix`


@dataclass(frozen=True)
class Task:
    kind: str = "holding"  # or steering, moving, route or orbit
    paused: bool = False
    remaining: float = 0.0
    path: tuple[Point, ...] = ()
    altitude: float | None = None  # that is kept in place of a depth


@dataclass(frozen=True)
class SearchArea:
    """Where a vehicle whose link is lost is, with a chance of 95%, in one case."""

    label: str
    centre: Point
    outline: tuple[Point, ...]


@dataclass(frozen=True)
class Snapshot:
    """Every number is finite; one that is not known is None."""

    state: Mode = "disengaged"
    reason: str = "starting"
    axes_held: tuple[str, ...] = ()
    axes: tuple[str, ...] = ()  # that the frame can drive
    refusal: str = "starting"  # why `engage` would fail now; empty if it would not
    vehicle: str = ""
    practice: bool = False  # the vehicle is that of `--sim`
    connected: bool = False
    armed: bool = False
    mode: str = ""  # the autopilot's
    voltage: float | None = None
    altitude: float | None = None
    place: Place | None = None
    reference: Place | None = None
    error: HoldError | None = None
    reserve: float | None = None  # the share of the busiest thruster that is left, 0 to 1
    task: Task = Task()
    sensors: tuple[Finding, ...] = ()
    checks: tuple[Finding, ...] = ()
    lost_for: float | None = None  # since the link to a vehicle in the water was lost
    search: tuple[SearchArea, ...] = ()
    latency_ms: float | None = None  # from an IMU message to its command: the 99th percentile
    recording: str = ""  # the name of this dive's folder


class Answer(NamedTuple):
    accepted: bool
    message: str


class Pilot(Protocol):
    """The control loop, as the server sees it from its own process."""

    @property
    def snapshot(self) -> Snapshot | None:
        """Renewed ten times a second. None while the loop is silent."""

    async def ask(self, request: Action | Order) -> Answer:
        """Answers within three seconds. A stop never waits for another request."""
