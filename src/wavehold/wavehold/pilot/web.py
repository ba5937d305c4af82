"""uvicorn, set up so that no number of idle or slow clients keeps a new one out."""

import asyncio
import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import uvicorn
from starlette.types import ASGIApp
from uvicorn.protocols.http.h11_impl import H11Protocol

MAX_CONNECTIONS = 128
HEADERS = [
    ("Server", "wavehold"),
    ("Cache-Control", "no-store"),
    ("Referrer-Policy", "same-origin"),  # no-referrer can blank our own page's Origin too
    ("X-Content-Type-Options", "nosniff"),
]


class _Bounded(H11Protocol):
    """Drops the oldest connection to make room. uvicorn's own limit refuses the newest."""

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        self.began = time.monotonic()
        if len(self.connections) >= MAX_CONNECTIONS:
            dropped = min(self.connections, key=_worth)
            self.connections.discard(dropped)
            dropped.transport.abort()
        super().connection_made(transport)


def _worth(connection: Any) -> tuple[int, float]:
    if connection.transport.is_closing():
        return 0, 0.0
    return (1, connection.began) if isinstance(connection, _Bounded) else (2, 0.0)  # a live page


class WebServer(uvicorn.Server):
    def __init__(self, app: ASGIApp) -> None:
        super().__init__(
            uvicorn.Config(
                app,
                http=_Bounded,
                ws="websockets-sansio",
                ws_max_size=1024,
                ws_ping_interval=5.0,
                ws_ping_timeout=5.0,
                ws_per_message_deflate=False,
                lifespan="off",
                log_config=None,
                log_level=logging.ERROR,
                access_log=False,
                proxy_headers=False,
                server_header=False,
                headers=HEADERS,
                backlog=MAX_CONNECTIONS // 2,
            )
        )

    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        """Signals are for the process that hosts this."""
        yield

    def end(self) -> None:
        for connection in list(self.server_state.connections):
            connection.transport.abort()
        self.should_exit = True
