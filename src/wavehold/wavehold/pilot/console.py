"""The process beside the control loop that serves the page and writes the bag.

Whatever its clients or its disk do, the loop does not wait for it.
"""

import asyncio
import socket
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from itertools import count
from pathlib import Path

from wavehold.guidance.orders import Order
from wavehold.pilot.access import Access
from wavehold.pilot.channel import Channel, Pipe
from wavehold.pilot.protocol import Description, Records, Reply, Request, Update
from wavehold.pilot.recording import Recording
from wavehold.pilot.search import Search
from wavehold.pilot.server import serve
from wavehold.pilot.snapshot import Action, Answer, Finding, Snapshot

SILENCE, ANSWER_TIME = 1.0, 3.0
MAX_UNWRITTEN = 600  # batches of records that may wait for the disk: a minute's worth
SLOW_DISK = Finding(
    "recording", "warning", "the disk is too slow, so it has gaps", "name another with --out"
)
NO_ANSWER = Answer(False, "the control loop does not answer")


class Console:
    def __init__(self, pipe: Pipe, dives: Path) -> None:
        self._loop, self._dives = asyncio.get_running_loop(), dives
        self._snapshot, self._heard = Snapshot(), time.perf_counter()
        self._answers: dict[int, asyncio.Future[Answer]] = {}
        self._numbers, self._search = count(), Search()
        self._recording: Recording | None = None
        self._disk = ThreadPoolExecutor(1)
        self._backlog = threading.Semaphore(MAX_UNWRITTEN)
        self._starting, self._has_gaps = True, False
        self.ended = asyncio.Event()
        self._channel = Channel(
            pipe, lambda each: self._loop.call_soon_threadsafe(self._take, each)
        )

    @property
    def snapshot(self) -> Snapshot | None:
        alive = self._starting or time.perf_counter() - self._heard < SILENCE
        return self._snapshot if alive else None

    async def ask(self, request: Action | Order) -> Answer:
        if self._starting:
            return Answer(request == "stop", "still starting; nothing is engaged")
        number = next(self._numbers)
        answer: asyncio.Future[Answer] = self._loop.create_future()
        self._answers[number] = answer
        self._channel.send(Request(number, time.perf_counter(), request))
        try:
            return await asyncio.wait_for(answer, ANSWER_TIME)
        except TimeoutError:
            return NO_ANSWER
        finally:
            del self._answers[number]

    def _take(self, message: Reply | Update | Description | None) -> None:
        match message:
            case None:
                self.ended.set()
            case Reply(number, answer):
                if (waiting := self._answers.get(number)) and not waiting.done():
                    waiting.set_result(answer)
            case Description(settings, epoch):
                if self._recording:
                    self._disk.submit(self._recording.close)
                self._recording = Recording(self._dives, settings, epoch)
            case Update(snapshot, records):
                self._starting, self._heard = False, time.perf_counter()
                self._snapshot = self._search.added_to(snapshot, self._heard)
                self._record(records)

    def _record(self, records: Records) -> None:
        if (recording := self._recording) is None:
            return
        if self._backlog.acquire(blocking=False):
            written = self._disk.submit(recording.write, records)
            written.add_done_callback(lambda _: self._backlog.release())
        else:
            self._has_gaps = True
        checks, fix = self._snapshot.checks, "free some space, and start again"
        if recording.failure:
            checks = (*checks, Finding("recording", "warning", recording.failure, fix))
        elif self._has_gaps:
            checks = (*checks, SLOW_DISK)
        self._snapshot = replace(self._snapshot, recording=recording.name, checks=checks)

    def close(self) -> None:
        self._disk.shutdown()
        if self._recording:
            self._recording.close()
            if self._recording.name:
                print(f"Recorded: {self._dives / self._recording.name}", flush=True)


async def _run(pipe: Pipe, listener: socket.socket, access: Access, dives: Path) -> None:
    console = Console(pipe, dives)
    try:
        await serve(console, listener, access, dives, console.ended)
    finally:
        console.close()


def run_console(pipe: Pipe, listener: socket.socket, access: Access, dives: Path) -> None:
    """Until the control loop's process ends, in whatever way."""
    asyncio.run(_run(pipe, listener, access, dives))
