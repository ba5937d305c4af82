"""Commands a running `fly` through its HTTP API. It needs only the standard library."""

import json
from collections.abc import Mapping
from contextlib import closing
from http.client import HTTPConnection, HTTPException
from typing import Any, NamedTuple

from wavehold.core.errors import WaveholdError, printable
from wavehold.pilot.discovery import DEFAULT_HOST, DEFAULT_PORT, Address, announced

# Windows takes two seconds to refuse a connection.
CONNECT_SECONDS, PROBE_SECONDS, ANSWER_SECONDS = 0.5, 2.0, 5.0
MAX_REPLY_BYTES = 1_000_000


class Reply(NamedTuple):
    accepted: bool
    message: str


class Client:
    def __init__(self, address: Address) -> None:
        self.address, self.port = address, address.port

    def status(self) -> dict[str, Any]:
        """The fields of a `Snapshot`, and the server's `time`."""
        code, content = self._call("status")
        if code != 200:
            raise WaveholdError(f"fly on port {self.port}: {content['message']}")
        return content

    def ask(self, name: str, fields: Mapping[str, Any] | None = None) -> Reply:
        """`name` is an action or an order."""
        # With this, a server that was stalled refuses the request when it wakes.
        stamp = {} if name in ("stop", "disarm") else {"as_of": self.status()["time"]}
        _, content = self._call(name, {**(fields or {}), **stamp})
        return Reply(content["accepted"], printable(content["message"]))

    def _call(self, path: str, body: dict[str, Any] | None = None) -> tuple[int, dict[str, Any]]:
        try:
            code, content = self._exchange(path, body, ANSWER_SECONDS)
            return code, json.loads(content)
        except (OSError, HTTPException, ValueError) as error:
            raise WaveholdError(f"fly on port {self.port} does not answer ({error})") from None

    def _exchange(self, path: str, body: Any, seconds: float) -> tuple[int, bytes]:
        host, port, secret = self.address
        headers = {"Authorization": f"Bearer {secret}"} if secret else {}
        method, sent = ("GET", None) if body is None else ("POST", json.dumps(body).encode())
        with closing(HTTPConnection(host, port, timeout=CONNECT_SECONDS)) as connection:
            try:
                connection.connect()
            except TimeoutError:
                raise ConnectionRefusedError("nothing listens there") from None
            connection.sock.settimeout(seconds)
            connection.request(method, f"/api/{path}", sent, headers)
            response = connection.getresponse()
            if response.getheader("Server") != "wavehold":
                raise HTTPException("another program has that port")
            return response.status, response.read(MAX_REPLY_BYTES)

    def is_running(self) -> bool:
        try:
            return self._exchange("status", None, PROBE_SECONDS)[0] in (200, 503)
        except TimeoutError:  # one that announced itself is ours, and may still take a stop
            return bool(self.address.secret)
        except (OSError, HTTPException, ValueError, OverflowError):
            return False


def find_all(port: int | None = None) -> list[Client]:
    """Each running `fly` that this user may command, or only that on `port`."""
    found: dict[tuple[str, int], Client] = {}
    for address in [*announced(), Address(DEFAULT_HOST, port or DEFAULT_PORT)]:
        wanted = port in (None, address.port) and address[:2] not in found
        if wanted and (client := Client(address)).is_running():
            found[address[:2]] = client
    return list(found.values())


def find(port: int | None = None) -> Client | None:
    found = find_all(port)
    if len(found) > 1:
        ports = ", ".join(str(each.port) for each in found)
        raise WaveholdError(f"fly is running on ports {ports}; name one with --port")
    return found[0] if found else None
