"""The page's files and the HTTP API, which docs/api.md describes."""

import asyncio
import json
import secrets
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from fastapi import APIRouter, Depends, FastAPI, Request, Response, WebSocket
from fastapi.responses import FileResponse
from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Receive, Scope, Send

from wavehold.core.errors import WaveholdError
from wavehold.guidance.orders import MAX_WAYPOINTS, ORDERS
from wavehold.pilot import blueos
from wavehold.pilot.access import Access
from wavehold.pilot.dispatch import ACTIONS, Busy, Dispatcher, parse
from wavehold.pilot.dives import REPORT, Dives
from wavehold.pilot.feed import Feed, as_json
from wavehold.pilot.snapshot import Answer

PAGE = Path(__file__).parent / "page"
# Named here, since Windows's registry often has the wrong type for a script.
TYPES = {
    ".html": "text/html",
    ".js": "text/javascript",
    ".css": "text/css",
    ".svg": "image/svg+xml",
}
MAX_BODY_BYTES, MAX_ROUTE_BYTES = 4096, 2_000_000
BODY_SECONDS = 5.0
TICKET_SECONDS, MAX_TICKETS = 600.0, 64

POLICY = "Content-Security-Policy"
WIDGET_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
    "base-uri 'none'; form-action 'none'; require-trusted-types-for 'script'"
)
PAGE_POLICY = f"{WIDGET_POLICY}; frame-ancestors 'self'"  # BlueOS frames it, from the same origin
# A report runs its charts' scripts, but with no origin, no storage and no network.
REPORT_POLICY = (
    "sandbox allow-scripts allow-downloads; default-src 'none'; script-src 'unsafe-inline'; "
    "style-src 'unsafe-inline'; img-src data: blob:; form-action 'none'; frame-ancestors 'none'"
)


def _json(content: Any, code: int = 200) -> Response:
    return Response(as_json(content), code, media_type="application/json")


def _refusal(code: int, message: str) -> Response:
    return _json(Answer(False, message)._asdict(), code)


def _bearer(request: Request) -> str | None:
    header = request.headers.get("authorization")
    return header and header.partition(" ")[2].strip()


async def _body(request: Request, limit: int) -> bytes:
    too_large = HTTPException(413, f"a request of this kind may hold {limit} bytes")
    if int(request.headers.get("content-length", 0)) > limit:
        raise too_large
    body = bytearray()
    try:
        async with asyncio.timeout(BODY_SECONDS):
            async for chunk in request.stream():
                if len(body := body + chunk) > limit:
                    raise too_large
    except (TimeoutError, ClientDisconnect):
        raise HTTPException(408, "the request did not arrive whole") from None
    return bytes(body)


def _fields(body: bytes) -> dict[str, Any]:
    with suppress(ValueError, RecursionError):
        if isinstance(fields := json.loads(body.strip() or b"{}"), dict):
            return fields
    raise WaveholdError('the body should be a JSON object, such as {"depth": 2.5}')


def _route_in(content: bytes) -> Response:
    from wavehold.guidance.route_file import read_route  # slow to import, and seldom used

    return _json({"waypoints": read_route(content).waypoints})


def _gate(access: Access) -> Callable[..., Any]:
    async def admit(request: Request) -> None:
        if not access.admits(request.headers, _bearer(request)):
            raise _locked(access)

    return admit


def _locked(access: Access) -> HTTPException:
    return HTTPException(401 if access.opened else 403, "this needs the right secret")


def _page_routes(access: Access) -> APIRouter:
    """Open to all. They hold nothing of the vehicle or its user."""
    router = APIRouter()
    files = {each.name: each.read_bytes() for each in PAGE.iterdir() if each.suffix in TYPES}

    def file(name: str, policy: str = PAGE_POLICY) -> Response:
        return Response(files[name], headers={POLICY: policy}, media_type=TYPES[Path(name).suffix])

    @router.get("/")
    async def page() -> Response:
        return file("index.html")

    @router.get("/widget")
    async def widget() -> Response:
        """Any site may frame it, so it works only with the secret."""
        return file("widget.html", WIDGET_POLICY)

    @router.get("/page/{name}")
    async def asset(name: str) -> Response:
        if name not in files or name.endswith(".html"):
            raise HTTPException(404)
        return file(name)

    if access.blueos:

        @router.get("/register_service")
        async def register() -> Response:
            return _json(blueos.registration())

        @router.get("/cockpit.json")
        async def extras() -> Response:
            return _json(blueos.cockpit_extras())

    return router


def _dive_routes(access: Access, dives: Dives, clock: Callable[[], float]) -> APIRouter:
    router, admitted = APIRouter(), [Depends(_gate(access))]
    # A link carries no header, so each holds a ticket that opens one report for a while.
    tickets: dict[str, tuple[Path, float]] = {}

    # Each use of the disk is in a thread, so that a slow one does not hold up a stop.
    @router.get("/api/dives", dependencies=admitted)
    def listing() -> Response:
        return _json(dives.listing())

    @router.api_route("/api/dives/{name}/report", methods=["GET", "POST"], dependencies=admitted)
    async def report(name: str, request: Request) -> Response:
        if (dive := await asyncio.to_thread(dives.find, name)) is None:
            raise HTTPException(404, "there is no such dive")
        progress = await asyncio.to_thread(dives.report, dive, request.method == "POST")
        if progress.state != "ready":
            return _json(progress._asdict())
        if len(tickets) >= MAX_TICKETS:
            del tickets[next(iter(tickets))]
        tickets[ticket := secrets.token_urlsafe()] = dive / REPORT, clock() + TICKET_SECONDS
        return _json(progress._asdict() | {"url": f"reports/{ticket}"})

    @router.get("/reports/{ticket}")
    def opened(ticket: str) -> Response:
        file, expiry = tickets.get(ticket, (None, 0))
        if not (file and clock() < expiry and file.exists()):
            raise HTTPException(404, "this link has lapsed; ask the page for the report again")
        return FileResponse(file, headers={POLICY: REPORT_POLICY}, media_type="text/html")

    return router


def _vehicle_routes(access: Access, dispatcher: Dispatcher, feed: Feed) -> APIRouter:
    router, admitted = APIRouter(), [Depends(_gate(access))]

    @router.get("/api/status", dependencies=admitted)
    async def status() -> Response:
        if (snapshot := dispatcher.pilot.snapshot) is None:
            raise HTTPException(503, "the control loop is silent")
        return _json(vars(snapshot) | {"time": dispatcher.clock()})

    @router.get("/api/cockpit", dependencies=admitted)
    async def cockpit() -> Response:
        return _json({"secret": access.secret, "actions": blueos.actions("", access.secret)})

    @router.websocket("/api/live")
    async def live(page: WebSocket) -> None:
        # A browser sets no other header on a websocket, and a URL would be logged by a proxy.
        offered = (each.partition("secret.") for each in page.scope["subprotocols"])
        secret = next((rest for start, found, rest in offered if found and not start), None)
        if access.admits(page.headers, secret) and not feed.full:
            await feed.attend(page)
        else:
            await page.close()

    @router.post("/api/route-file", dependencies=admitted)
    async def route_file(request: Request) -> Response:
        content = await _body(request, MAX_ROUTE_BYTES)
        return await dispatcher.compute(lambda: _route_in(content))

    @router.post("/api/{name}")
    async def command(name: str, request: Request) -> Response:
        arrived, fields = dispatcher.clock(), None
        if not access.admits(request.headers, _bearer(request)):
            with suppress(WaveholdError):
                fields = _fields(await _body(request, MAX_BODY_BYTES))
            secret = fields and fields.get("secret")
            if not (isinstance(secret, str) and access.admits(request.headers, secret)):
                raise _locked(access)
        if name not in ACTIONS and name not in ORDERS:
            raise HTTPException(404, f"the commands are: {', '.join([*ACTIONS, *ORDERS])}")
        answer = await carry_out(name, request, fields, arrived)
        response = _json(answer._asdict(), 200 if answer.accepted else 409)
        if fields:  # or Cockpit would log each action as failed
            response.headers["Access-Control-Allow-Origin"] = "*"
        return response

    async def carry_out(
        name: str, request: Request, fields: dict[str, Any] | None, arrived: float
    ) -> Answer:
        if name == "stop":  # whatever its body holds, and before that has come
            return await dispatcher.ask("stop", arrived)
        limit = MAX_ROUTE_BYTES if name == "route" else MAX_BODY_BYTES
        body = b"" if fields else await _body(request, limit)

        # Parsing more than a route can hold would stall the server.
        if body.count(b"{") + body.count(b"[") > MAX_WAYPOINTS + 2:
            raise WaveholdError(f"a route may have {MAX_WAYPOINTS} waypoints at most")

        def read() -> tuple[Any, float]:
            given = dict(fields or _fields(body))
            given.pop("secret", None)
            as_of = given.pop("as_of", arrived)
            if not isinstance(as_of, int | float) or not abs(as_of) < 1e18:
                raise WaveholdError("as_of should be the time of a status")
            return parse(name, given), as_of

        order, as_of = await dispatcher.compute(read) if len(body) > MAX_BODY_BYTES else read()
        return await dispatcher.ask(order, as_of)

    return router


def make_app(access: Access, dispatcher: Dispatcher, feed: Feed, dives: Dives) -> ASGIApp:
    app = FastAPI(openapi_url=None, redirect_slashes=False)
    app.include_router(_vehicle_routes(access, dispatcher, feed))
    app.include_router(_dive_routes(access, dives, dispatcher.clock))
    app.include_router(_page_routes(access))

    @app.exception_handler(HTTPException)
    async def refused(_: Request, error: HTTPException) -> Response:
        return _refusal(error.status_code, error.detail)

    @app.exception_handler(WaveholdError)
    async def invalid(_: Request, error: WaveholdError) -> Response:
        return _refusal(429 if isinstance(error, Busy) else 400, str(error))

    async def guarded(scope: Scope, receive: Receive, send: Send) -> None:
        # A websocket's handler makes this check itself.
        known = scope["type"] != "http" or access.knows_host(Headers(scope=scope))
        await (app if known else _refusal(403, "unknown host name"))(scope, receive, send)

    return guarded
