"""Passes requests to the control loop, unless they are late or too many."""

import asyncio
import math
import time
from collections.abc import Callable
from typing import Any, TypeVar, cast, get_args

from wavehold.core.errors import WaveholdError
from wavehold.core.settings import validate
from wavehold.guidance.orders import MAX_WAYPOINTS, ORDERS, Jog, Offset, Order
from wavehold.pilot.snapshot import Action, Answer, Pilot, only_stops

ACTIONS = get_args(Action)
# The oldest view of the vehicle that a request may be based on, in seconds.
MAX_AGE, MAX_JOG_AGE = 2.0, 0.5
MAX_WAITING = 8

Result = TypeVar("Result")


class Busy(WaveholdError):
    def __init__(self) -> None:
        super().__init__("too many requests at once; try again")


def parse(name: str, fields: dict[str, Any]) -> Action | Order:
    if name == "route" and isinstance(rows := fields.get("waypoints"), list):
        numbered = enumerate(rows[: MAX_WAYPOINTS + 1], start=1)
        fields = fields | {
            "waypoints": [validate(Offset, row, f"waypoint {n}") for n, row in numbered]
        }
    if name in ORDERS:
        return validate(ORDERS[name], fields, name)
    if fields:
        raise WaveholdError(f"{name} takes no fields")
    return cast(Action, name)


class Dispatcher:
    def __init__(self, pilot: Pilot, clock: Callable[[], float] = time.monotonic) -> None:
        self.pilot, self.clock = pilot, clock
        self._waiting, self._stopped_at = 0, -math.inf
        self._computing = asyncio.Lock()

    async def ask(self, request: Action | Order, as_of: float) -> Answer:
        """`as_of` is the time on `clock` of the last status that the sender saw."""
        if request in ("stop", "disarm"):
            self._stopped_at = self.clock()
        if only_stops(request):
            return await self.pilot.ask(request)
        if as_of < self._stopped_at:
            return Answer(False, "a stop came after this was sent")
        if not 0 <= self.clock() - as_of <= (MAX_JOG_AGE if isinstance(request, Jog) else MAX_AGE):
            return Answer(False, "this came too late, and was dropped")
        if self._waiting >= MAX_WAITING:
            raise Busy
        self._waiting += 1
        try:
            return await self.pilot.ask(request)
        finally:
            self._waiting -= 1

    async def compute(self, job: Callable[[], Result]) -> Result:
        """Long work, such as reading a route: one at a time, and out of a stop's way."""
        if self._computing.locked():
            raise Busy
        async with self._computing:
            return await asyncio.to_thread(job)
