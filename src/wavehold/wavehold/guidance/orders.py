"""What an operator can ask of a hold, in metres and degrees. Every interface builds these."""

import json
from enum import StrEnum
from typing import Annotated, Literal, NamedTuple

from pydantic import Field

from wavehold.core.errors import WaveholdError
from wavehold.core.frames import Vector
from wavehold.core.settings import Number, Positive, Settings, validate

MAX_WAYPOINTS = 10_000
MAX_ORDER_LENGTH = 100 * MAX_WAYPOINTS
Deflection = Annotated[Number, Field(ge=-1, le=1)]


class HoldAt(Settings):
    """What is not named stays as it is. With nothing named, brake and stay."""

    depth: Number | None = None
    altitude: Positive | None = None
    heading: Number | None = None
    pitch: Number | None = None
    roll: Number | None = None


class Offset(Settings):
    """From a hold point, in its level axes."""

    forward: Number = 0.0
    right: Number = 0.0
    down: Number = 0.0
    turn: Number = 0.0


class Move(Offset):
    """During a route, it nudges the rest of the route."""

    speed: Positive | None = None


class GoTo(Settings):
    """A place in the estimator's frame, at the present depth and heading."""

    north: Number
    east: Number
    speed: Positive | None = None


class Route(Settings):
    """Each waypoint is from the hold point at the start."""

    waypoints: tuple[Offset, ...] = Field(min_length=1, max_length=MAX_WAYPOINTS)
    speed: Positive | None = None


class Orbit(Settings):
    """About a point `radius` ahead, nose towards it. A positive angle sets off to the right."""

    radius: Positive
    angle: Number = 360.0
    speed: Positive | None = None


class Jog(Settings):
    """Like a stick, it lapses unless it is repeated."""

    forward: Deflection = 0.0
    right: Deflection = 0.0
    down: Deflection = 0.0
    turn: Deflection = 0.0


class Pause(Settings):
    pass


class Resume(Settings):
    pass


Order = HoldAt | Move | GoTo | Route | Orbit | Jog | Pause | Resume
ORDERS: dict[str, type[Order]] = {
    "hold": HoldAt,
    "move": Move,
    "goto": GoTo,
    "route": Route,
    "orbit": Orbit,
    "jog": Jog,
    "pause": Pause,
    "resume": Resume,
}


def parse_order(text: str) -> Order:
    """From a kind and any fields as JSON, such as `move {"forward": 1}`."""
    if len(text) > MAX_ORDER_LENGTH:
        raise WaveholdError(f"an order may have {MAX_ORDER_LENGTH} characters at most")
    kind, _, fields = text.strip().partition(" ")
    if kind not in ORDERS:
        raise WaveholdError(f"unknown order '{kind[:40]}'; choose from: {', '.join(ORDERS)}")
    try:
        values = json.loads(fields or "{}")
    except (ValueError, RecursionError):
        values = None
    if not isinstance(values, dict):
        raise WaveholdError(f'{kind}: its fields should be JSON, such as {{"forward": 1}}')
    return validate(ORDERS[kind], values, kind)


class Cause(StrEnum):
    """Why the hold point does not go where it was sent. Each value is the sentence."""

    OPERATOR = "paused by the operator"
    STICKS = "paused, since the pilot steered"
    NO_DVL = "paused, since the DVL was lost"
    FALLBACK = "paused, since the fallback took over"
    WAITING = "waiting for the vehicle to catch up"
    BOTTOM = "the descent stops at guidance.min_altitude"
    NO_RANGE = "the range to the bottom is lost, so the depth is kept"


class Progress(NamedTuple):
    task: Literal["holding", "steering", "moving", "route", "orbit"] = "holding"
    paused: bool = False
    remaining: float = 0.0  # metres
    path: tuple[Vector, ...] = ()  # at most 200 points of what is left, for a plan view
    altitude: float | None = None  # that is kept in place of a depth
    cause: Cause | None = None
