"""Serves the page and the HTTP API of `wavehold fly`."""

import asyncio
import errno
import socket
from pathlib import Path

from wavehold.core.errors import WaveholdError
from wavehold.pilot.access import Access
from wavehold.pilot.discovery import announce
from wavehold.pilot.snapshot import Pilot


def open_socket(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    listener = socket.socket(family)
    try:
        # On Windows, SO_REUSEADDR would let two programs share the port.
        option = getattr(socket, "SO_EXCLUSIVEADDRUSE", socket.SO_REUSEADDR)
        listener.setsockopt(socket.SOL_SOCKET, option, 1)
        # Each connection inherits this. Without it, an answer's body waits 40 ms for an ACK.
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        listener.bind((host, port))
        listener.listen()
    except (OSError, OverflowError, TypeError, UnicodeError) as error:
        listener.close()
        if isinstance(error, OSError) and error.errno == errno.EADDRINUSE:
            raise WaveholdError(
                f"port {port} is taken, perhaps by another 'wavehold fly'; "
                "end that, or name another with --port"
            ) from None
        reason = getattr(error, "strerror", None) or error
        raise WaveholdError(f"cannot listen on {host}, port {port}: {reason}") from None
    return listener


async def serve(
    pilot: Pilot, listener: socket.socket, access: Access, dives: Path, until: asyncio.Event
) -> None:
    """Returns once `until` is set, and closes `listener`."""
    # The control loop's process only opens the socket, and is spared these.
    from wavehold.pilot.api import make_app
    from wavehold.pilot.dispatch import Dispatcher
    from wavehold.pilot.dives import Dives
    from wavehold.pilot.feed import Feed
    from wavehold.pilot.web import WebServer

    dispatcher, past = Dispatcher(pilot), Dives(dives)
    feed = Feed(dispatcher)
    server = WebServer(make_app(access, dispatcher, feed, past))
    try:
        with announce(access.address(listener.getsockname()[1])):
            async with asyncio.TaskGroup() as group:
                publishing = group.create_task(feed.run())
                group.create_task(server.serve([listener]))
                await until.wait()
                publishing.cancel()
                server.end()
    finally:
        past.close()
