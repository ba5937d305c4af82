"""The pilot's server on a port of its own, in a thread, with a stand-in for the control loop."""

import asyncio
import json
import threading
import time
from contextlib import closing
from dataclasses import replace
from http.client import HTTPConnection
from typing import NamedTuple

from wavehold.core.state import AXES
from wavehold.pilot.access import make_access
from wavehold.pilot.server import open_socket, serve
from wavehold.pilot.snapshot import Answer, Finding, HoldError, Place, Snapshot

READY = Snapshot(
    reason="",
    refusal="",
    axes=AXES,
    vehicle="bluerov2-heavy",
    connected=True,
    armed=True,
    mode="MANUAL",
    voltage=15.8,
    altitude=3.2,
    place=Place(10.02, 20.01, 4.98, 89.6, 0.2, 0.0),
    sensors=(
        Finding("IMU", "ok", "50 Hz"),
        Finding("Depth", "ok", "25 Hz"),
        Finding("DVL", "ok", "8 Hz, locked"),
    ),
    checks=(Finding("Frame", "ok", "vectored_6dof"), Finding("Failsafe", "ok", "disarms in 3 s")),
)
HOLDING = replace(
    READY,
    state="engaged",
    axes_held=AXES,
    reference=Place(10.0, 20.0, 5.0, 90.0, 0.0, 0.0),
    error=HoldError(0.012, 0.008, 0.4),
    reserve=0.64,
)


def eventually(condition, pause=time.sleep):
    deadline = time.monotonic() + 120  # a report runs at low priority
    while not (found := condition()):
        assert time.monotonic() < deadline, "it never happened"
        pause(0.02)
    return found


class StandInPilot:
    def __init__(self):
        self.snapshot, self.asked = READY, []
        self.answer = Answer(True, "done")
        self.stalled = False  # in answering anything but a stop

    async def ask(self, request):
        self.asked.append(request)
        while self.stalled and request != "stop":
            await asyncio.sleep(0.02)
        return self.answer


class Reply(NamedTuple):
    code: int
    headers: dict
    body: bytes

    @property
    def content(self):
        return json.loads(self.body)


class Served:
    """It listens on loopback alone, whatever `host` its access rules are those of."""

    def __init__(self, dives, host="127.0.0.1", blueos=False, port=0):
        listener = open_socket("127.0.0.1", port)
        self.port = listener.getsockname()[1]
        self.url = f"http://127.0.0.1:{self.port}/"
        self.pilot, self.access = StandInPilot(), make_access(host, self.port, blueos)
        self.bearer = {"Authorization": f"Bearer {self.access.secret}"}
        self.loop, self._until = asyncio.new_event_loop(), asyncio.Event()
        serving = serve(self.pilot, listener, self.access, dives, self._until)
        self._thread = threading.Thread(target=self.loop.run_until_complete, args=[serving])
        self._thread.start()
        self.get("/")

    def get(self, path, headers=None, method="GET", body=None):
        with closing(HTTPConnection("127.0.0.1", self.port, timeout=20)) as connection:
            connection.request(method, path, body, headers or {})
            response = connection.getresponse()
            found = {name.lower(): value for name, value in response.getheaders()}
            return Reply(response.status, found, response.read())

    def post(self, path, body=b"", headers=None):
        return self.get(path, headers, "POST", json.dumps(body) if type(body) is dict else body)

    def close(self):
        if not self.loop.is_closed():
            self.loop.call_soon_threadsafe(self._until.set)
            self._thread.join()
            self.loop.close()
