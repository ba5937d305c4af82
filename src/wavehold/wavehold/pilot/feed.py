"""The live channel: what has changed goes out to each page, and jogs come in."""

import asyncio
import json
import math
from collections import deque
from contextlib import suppress
from typing import Any

from pydantic_core import to_json
from starlette.websockets import WebSocket, WebSocketDisconnect

from wavehold.pilot.dispatch import Dispatcher, parse
from wavehold.pilot.snapshot import RELEASE, Point, Snapshot

PERIOD = 0.1
MAX_PAGES = 16
SEND_SECONDS = 2.0  # a page that takes nothing for this long is dropped
JOG_INTERVAL = 0.02  # the least between two messages from one page
TRAIL_STEP, TRAIL_POINTS = 0.05, 2000
SUBPROTOCOL = "wavehold"


def as_json(content: Any) -> str:
    return to_json(content, inf_nan_mode="null").decode()


class Feed:
    def __init__(self, dispatcher: Dispatcher) -> None:
        self._dispatcher, self._pages = dispatcher, 0
        self._snapshot: Snapshot | None = None
        self._trail: deque[Point] = deque(maxlen=TRAIL_POINTS)
        self._tick, self._count = asyncio.Event(), 0
        self._heading: dict[str, Any] = {}
        self._changes = self._whole = ""

    @property
    def full(self) -> bool:
        return self._pages >= MAX_PAGES

    async def run(self) -> None:
        while True:
            self._publish(self._dispatcher.pilot.snapshot)
            await asyncio.sleep(PERIOD)

    def _publish(self, snapshot: Snapshot | None) -> None:
        before = vars(self._snapshot) if self._snapshot else {}
        self._snapshot = snapshot or self._snapshot
        step = self._extend_trail(snapshot)
        self._count += 1
        # Rounded down, since a request's `as_of` must not lie ahead of the clock.
        now = math.floor(self._dispatcher.clock() * 1000) / 1000
        self._heading = {"time": now, "silent": snapshot is None}
        self._changes = self._whole = ""
        if self._pages:
            fields = vars(snapshot) if snapshot else {}
            status = {
                name: value
                for name, value in fields.items()
                if name not in before or value != before[name]
            }
            self._changes = as_json(self._heading | {"status": status, "trail": step})
        self._tick.set()
        self._tick.clear()

    def _extend_trail(self, snapshot: Snapshot | None) -> list[Point]:
        if snapshot is None or snapshot.place is None:
            return []
        point = round(snapshot.place.north, 3), round(snapshot.place.east, 3)
        if self._trail and math.dist(point, self._trail[-1]) < TRAIL_STEP:
            return []
        self._trail.append(point)
        return [point]

    def _message(self, last_sent: int | None) -> str:
        """A page that is new, or has missed a message, gets everything."""
        if last_sent == self._count - 1:
            return self._changes
        self._whole = self._whole or as_json(
            self._heading
            | {"whole": True, "status": self._snapshot or {}, "trail": list(self._trail)}
        )
        return self._whole

    async def attend(self, page: WebSocket) -> None:
        self._pages += 1
        try:
            offered = SUBPROTOCOL in page.scope["subprotocols"]
            await page.accept(SUBPROTOCOL if offered else None)
            # The group ends both when either fails, which is how each of them ends.
            async with asyncio.TaskGroup() as group:
                group.create_task(self._send(page))
                group.create_task(self._take_jogs(page))
        except* (WebSocketDisconnect, OSError, RuntimeError, ValueError):
            pass
        finally:
            self._pages -= 1

    async def _send(self, page: WebSocket) -> None:
        sent = None
        while True:
            message, sent = self._message(sent), self._count
            async with asyncio.timeout(SEND_SECONDS):
                await page.send_text(message)
            await self._tick.wait()

    async def _take_jogs(self, page: WebSocket) -> None:
        jogging, last_refusal = False, ""
        try:
            while True:
                try:
                    fields = json.loads(await page.receive_text())
                    as_of = float(fields.pop("as_of"))
                except (KeyError, TypeError, AttributeError, OverflowError):
                    raise ValueError("not a jog") from None
                jog = parse("jog", fields)
                if jog != RELEASE or jogging:  # a release must not end another page's task
                    jogging = jog != RELEASE
                    accepted, message = await self._dispatcher.ask(jog, as_of)
                    if not accepted and jogging and message != last_refusal:
                        await page.send_text(as_json({"refused": message}))
                    last_refusal = "" if accepted or not jogging else message
                await asyncio.sleep(JOG_INTERVAL)
        finally:
            if jogging:
                with suppress(OSError):
                    await self._dispatcher.ask(RELEASE, self._dispatcher.clock())
