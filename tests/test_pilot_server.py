"""The HTTP API, its access rules and its client."""

import json
import logging
import os
import pickle
import socket
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest
from websockets.exceptions import ConnectionClosed, InvalidStatus
from websockets.sync.client import connect

from served import HOLDING, READY, Served, eventually
from wavehold import WaveholdError
from wavehold.guidance.orders import HoldAt, Jog, Pause, Resume
from wavehold.pilot import api, client, dispatch, feed, web
from wavehold.pilot.access import make_access
from wavehold.pilot.discovery import announced, state_folder
from wavehold.pilot.server import open_socket
from wavehold.pilot.snapshot import Answer

pytestmark = pytest.mark.waiting  # the server and its client give up on each other in seconds


@pytest.fixture
def start(tmp_path, monkeypatch, caplog):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    started = []
    for name in ("uvicorn.error", "asyncio"):  # ROS's pytest plugin stops loggers from propagating
        monkeypatch.setattr(logging.getLogger(name), "handlers", [caplog.handler])

    def start(**options):
        started.append(Served(tmp_path / "dives", **options))
        monkeypatch.setattr(client, "DEFAULT_PORT", started[0].port)
        return started[-1]

    yield start
    for each in started:
        each.close()
    assert not caplog.get_records("call") and not caplog.records


@pytest.fixture
def server(start):
    return start()


def live(server, **options):
    return connect(f"ws://127.0.0.1:{server.port}/api/live", proxy=None, **options)


def heard(page):
    return json.loads(page.recv(20))


def jog(page, server, age=0.0, **deflections):
    now = server.get("/api/status").content["time"]
    page.send(json.dumps(deflections | {"as_of": now - age}))


def test_a_command_reaches_the_loop_and_its_answer_comes_back(server):
    assert server.post("/api/engage").content == {"accepted": True, "message": "done"}
    server.pilot.answer = Answer(False, "too deep")
    reply = server.post("/api/hold", {"depth": 500})
    assert (reply.code, reply.content["message"]) == (409, "too deep")
    assert server.pilot.asked == ["engage", HoldAt(depth=500)]


@pytest.mark.parametrize(
    ("name", "body", "code", "says"),
    [
        ("hold", '{"dept": 2}', 400, "did you mean 'depth'"),
        ("hold", '{"depth": NaN}', 400, "finite"),
        ("hold", '{"depth": true}', 400, "should be a number"),
        ("hold", "depth=2", 400, "JSON object"),
        ("hold", "[" * 4000, 400, "JSON object"),
        ("hold", b"\xff\xfe\xfd", 400, "JSON object"),
        ("hold", " " * 5000, 413, "4096 bytes"),
        ("jog", '{"forward": 2}', 400, "forward"),
        ("route", '{"waypoints": []}', 400, "waypoints"),
        ("route", '{"waypoints": [{"ahead": 1}]}', 400, "ahead"),
        ("engage", '{"depth": 2}', 400, "takes no fields"),
        ("engage", '{"as_of": "now"}', 400, "as_of"),
        ("launch", "", 404, "engage, stop"),
    ],
    ids=lambda value: str(value)[:16],
)
def test_a_bad_request_is_named_and_does_nothing(server, name, body, code, says):
    reply = server.post(f"/api/{name}", body)
    assert reply.code == code and says in reply.content["message"]
    assert not server.pilot.asked


def test_a_route_file_is_read_for_a_preview_and_starts_nothing(server):
    reply = server.post("/api/route-file", "\ufeffForward;Right\r\n1,5;0\r\n2;-1\r\n".encode())
    rest = {"down": 0, "turn": 0}
    waypoints = [{"forward": 1.5, "right": 0} | rest, {"forward": 2, "right": -1} | rest]
    assert reply.content == {"waypoints": waypoints}
    assert server.post("/api/route-file", str(Path(__file__))).code == 400
    assert not server.pilot.asked
    assert server.post("/api/route", {"waypoints": waypoints * 5000}).code == 200
    assert len(server.pilot.asked[0].waypoints) == 10_000
    assert "10000" in server.post("/api/route", {"waypoints": [{}] * 99_999}).content["message"]


def test_stop_takes_any_body_and_no_command_takes_a_get(server):
    assert server.get("/api/engage").code == 405
    assert server.post("/api/stop", "not json").code == 200
    assert server.pilot.asked == ["stop"]


OTHER_SITES = [
    {"Origin": "http://elsewhere.example"},
    {"Origin": "null"},
    {"Origin": "http://127.0.0.1:1"},
    {"Sec-Fetch-Site": "cross-site"},
    {"Sec-Fetch-Site": "same-site"},
    {"Host": "rebound.example", "Origin": "http://rebound.example"},
    {"Host": "localhost.rebound.example"},
    {"X-Forwarded-For": "192.0.2.1"},
    {"Authorization": "Bearer"},
    {"Authorization": "Bearer wrong-\xe9"},
]
PRIVATE = ("/api/status", "/api/dives", "/api/cockpit", "/api/dives/a/report")


def test_another_site_can_neither_command_nor_read(server):
    for headers in OTHER_SITES:
        replies = [server.get(path, headers) for path in PRIVATE]
        for name in ("engage", "stop", "route-file", "dives/a/report"):
            replies.append(server.post(f"/api/{name}", {"secret": "a guess"}, headers))
        assert {each.code for each in replies} == {403}, headers
        assert not any("access-control-allow-origin" in each.headers for each in replies)
    for origin in ("http://elsewhere.example", "null", "http://127.0.0.1:1"):
        with pytest.raises(InvalidStatus), live(server, origin=origin):
            pass
    assert not server.pilot.asked


@pytest.mark.parametrize("options", [{"host": "0.0.0.0"}, {"blueos": True}])
def test_once_opened_even_this_host_needs_the_secret(start, options):
    server = start(**options)
    assert {server.get(path).code for path in PRIVATE} == {401}
    assert server.post("/api/engage").code == 401
    with pytest.raises(InvalidStatus), live(server):
        pass
    assert not server.pilot.asked
    assert server.post("/api/engage", headers=server.bearer | {"Host": "rov.local"}).code == 200
    with live(server, subprotocols=["wavehold", f"secret.{server.access.secret}"]) as page:
        assert heard(page)["whole"] and page.subprotocol == "wavehold"


def test_cockpit_fires_each_action_from_its_own_origin(server):
    for action in server.get("/api/cockpit").content["actions"].values():
        headers = action["headers"] | {"Origin": "file://", "Sec-Fetch-Site": "cross-site"}
        reply = server.post(f"/{action['url']}", action["body"], headers)
        assert reply.headers["access-control-allow-origin"] == "*"
    assert server.pilot.asked == ["engage", "stop", Pause(), Resume()]


def test_what_blueos_shows_to_all_holds_no_secret_and_leads_somewhere(start):
    server = start(blueos=True)
    service = server.get("/register_service").content
    for name in ("name", "description", "icon", "company", "version", "webpage", "api"):
        assert isinstance(service[name], str)
    extras = server.get(service["extras"]["cockpit"]).content
    (widget,) = extras["widgets"]
    pages = [server.get(path) for path in ("/", widget["iframeUrl"], widget["iconUrl"])]
    assert {each.code for each in pages} == {200}
    assert server.access.secret not in f"{service}{extras}{pages}{server.access.url}{server.access}"
    for action in extras["actions"]:
        path = action["config"]["url"].partition(f"/extensionv2/{service['name']}")[2]
        body = action["config"]["body"]
        assert server.post(path, body).code == 401
        filled = body.replace("{{ wavehold-secret }}", server.access.secret)
        assert server.post(path, filled).code == 200
    assert len(server.pilot.asked) == 4


def test_the_secret_is_kept_for_its_user_alone(start):
    access = pickle.loads(pickle.dumps(make_access("192.0.2.7", 9000)))
    assert access.url == f"http://192.0.2.7:9000/#secret={access.secret}"
    assert make_access("127.0.0.1", 8642).url == "http://127.0.0.1:8642"
    assert make_access("0.0.0.0", 1).secret == access.secret
    file = state_folder() / "secret"
    assert file.stat().st_mode & 0o077 == 0
    file.write_text("\ufeffthe-pilots-own-choice\r\n")
    assert make_access("::", 1).secret == "the-pilots-own-choice"
    file.write_text("short")
    with pytest.raises(WaveholdError, match="16 to 128"):
        make_access("::", 1)


def test_without_a_home_only_blueos_refuses_to_start(start, tmp_path):
    (tmp_path / "state").write_text("a file, where the folder should be")
    assert start().get("/api/status").code == 200
    assert client.find().status()["state"] == "disengaged"
    with pytest.raises(WaveholdError, match="cannot write"):
        make_access("0.0.0.0", 1, blueos=True)


def test_a_taken_port_is_a_clear_error_and_is_free_again_at_once(server):
    with pytest.raises(WaveholdError, match=f"port {server.port} is taken"):
        open_socket("127.0.0.1", server.port)
    with pytest.raises(WaveholdError, match="cannot listen"):
        open_socket("127.0.0.1", 70000)
    with live(server):
        server.close()
    open_socket("127.0.0.1", server.port).close()


def test_a_page_gets_everything_once_and_then_what_changes(server):
    with live(server) as page:
        assert heard(page)["status"]["vehicle"] == READY.vehicle
        server.pilot.snapshot = replace(READY, voltage=14.0)
        assert eventually(lambda: heard(page)["status"]) == {"voltage": 14.0}
        server.pilot.snapshot = replace(READY, place=replace(READY.place, north=11.0))
        assert eventually(lambda: heard(page)["trail"]) == [[11.0, 20.01]]
        server.pilot.snapshot = None
        eventually(lambda: heard(page)["silent"])
    assert server.get("/api/status").code == 503
    with live(server) as page:
        assert heard(page)["trail"] == [[10.02, 20.01], [11.0, 20.01]]


def test_a_late_command_is_dropped_but_never_a_late_stop_or_pause(server):
    late = {"as_of": server.get("/api/status").content["time"] - dispatch.MAX_AGE - 1}
    for name in ("engage", "arm", "resume", "move"):
        assert "too late" in server.post(f"/api/{name}", late).content["message"]
    assert server.post("/api/engage", {"as_of": late["as_of"] + 1e6}).code == 409
    for name in ("pause", "stop", "disarm"):
        assert server.post(f"/api/{name}", late).code == 200
    assert server.pilot.asked == [Pause(), "stop", "disarm"]


def test_an_engage_that_a_stop_overtook_does_not_act(server):
    before = {"as_of": server.get("/api/status").content["time"]}
    server.post("/api/stop")
    assert "a stop came after" in server.post("/api/engage", before).content["message"]
    assert server.pilot.asked == ["stop"]


@pytest.mark.parametrize("ending", ["close", "cut", "nonsense"])
def test_losing_a_page_ends_its_jog(server, monkeypatch, ending):
    monkeypatch.setattr(dispatch, "MAX_JOG_AGE", 30)
    with live(server) as page:
        jog(page, server, forward=1)
        eventually(lambda: server.pilot.asked)
        if ending == "cut":
            page.socket.shutdown(socket.SHUT_RDWR)
        page.close() if ending != "nonsense" else page.send(b"\x00")
        eventually(lambda: len(server.pilot.asked) == 2)
    assert server.pilot.asked == [Jog(forward=1), Jog()]


def test_a_delayed_jog_does_not_act_and_an_idle_page_releases_nothing(server):
    with live(server) as idle:
        jog(idle, server)
    with live(server) as page:
        jog(page, server, age=dispatch.MAX_JOG_AGE + 0.1, forward=1)
        assert "too late" in eventually(lambda: heard(page).get("refused"))
        assert not server.pilot.asked


def test_stop_passes_a_crowd_of_idle_slow_and_waiting_clients(server, monkeypatch):
    monkeypatch.setattr(dispatch, "MAX_AGE", 60)
    with ExitStack() as stack:
        pages = [stack.enter_context(live(server, max_queue=None)) for _ in range(feed.MAX_PAGES)]
        with pytest.raises(InvalidStatus), live(server):
            pass
        crowd = []
        for number in range(web.MAX_CONNECTIONS + 20):
            crowd.append(stack.enter_context(socket.create_connection(("127.0.0.1", server.port))))
            start = b"POST /api/hold HTTP/1.1\r\nHost: localhost\r\nContent-Length: 99\r\n\r\n{"
            crowd[-1].sendall(start[: (0, 30, None)[number % 3]])
            if number % 32 == 0:
                server.get("/")  # lets the server keep up, as a full backlog costs a second
        server.pilot.stalled = True
        pool = stack.enter_context(ThreadPoolExecutor(dispatch.MAX_WAITING))
        stack.callback(setattr, server.pilot, "stalled", False)
        for _ in range(dispatch.MAX_WAITING):
            pool.submit(server.post, "/api/engage")
        eventually(lambda: len(server.pilot.asked) == dispatch.MAX_WAITING)
        assert server.post("/api/engage").code == 429
        assert server.post("/api/stop").code == 200
        assert crowd[0].recv(1) == b""
        assert pages[0].ping().wait(20)


def test_a_page_that_stops_reading_is_dropped_and_the_others_go_on(server, monkeypatch):
    monkeypatch.setattr(dispatch, "MAX_JOG_AGE", 30)
    monkeypatch.setattr(feed, "PERIOD", 0.01)
    monkeypatch.setattr(feed, "SEND_SECONDS", 0.5)
    with live(server, max_queue=0, close_timeout=0) as stuck:
        jog(stuck, server, forward=1)

        def is_dropped():
            server.pilot.snapshot = replace(READY, reason=os.urandom(200_000).hex())
            return server.pilot.asked == [Jog(forward=1), Jog()]

        eventually(is_dropped)
        with live(server) as page:
            assert heard(page)["status"]["armed"]


def test_a_body_that_never_comes_and_an_oversized_message_are_cut_off(server, monkeypatch):
    monkeypatch.setattr(api, "BODY_SECONDS", 0.05)
    assert server.post("/api/hold", None, {"Content-Length": "10"}).code == 408
    assert server.post("/api/route", None, {"Content-Length": str(10**12)}).code == 413
    assert server.post("/api/hold", iter([b" " * 5000])).code == 413  # chunked
    with live(server) as page, pytest.raises(ConnectionClosed):
        page.send(" " * 2000)
        eventually(lambda: not heard(page))


def test_the_client_finds_reads_and_commands_past_a_proxy_setting(start, monkeypatch):
    monkeypatch.setenv("http_proxy", "http://127.0.0.1:1")
    server = start(host="0.0.0.0")
    server.pilot.snapshot = HOLDING
    found = client.find()
    assert found.status()["axes_held"] == list(HOLDING.axes_held)
    assert found.ask("hold", {"depth": 3}) == (True, "done")
    assert found.ask("hold", {"depth": "deep"}).accepted is False
    server.pilot.snapshot = None
    with pytest.raises(WaveholdError, match="silent"):
        client.find().status()
    assert found.ask("stop").accepted
    assert server.pilot.asked == [HoldAt(depth=3), "stop"]
    server.close()
    assert client.find() is None and not announced()
    with pytest.raises(WaveholdError, match="does not answer"):
        found.ask("stop")


def test_of_several_the_client_wants_one_named(start):
    ports = {start().port, start().port}
    assert {each.port for each in client.find_all()} == ports
    with pytest.raises(WaveholdError, match="name one with --port"):
        client.find()
    assert client.find(max(ports)).port == max(ports)


def test_a_killed_fly_is_not_found_and_its_successor_learns_no_lasting_secret(start):
    server = start()
    (file,) = state_folder().glob("fly-*")
    left = file.read_text()
    server.close()
    file.write_text(left)
    file.with_name("fly-1-1.json").write_text("[damaged")
    assert client.find() is None
    seen = []

    class Other(BaseHTTPRequestHandler):
        def do_GET(self):
            seen.append(str(self.headers))
            self.send_response_only(200)
            self.end_headers()

    with HTTPServer(("127.0.0.1", server.port), Other) as other:
        threading.Thread(target=other.serve_forever, args=[0.01]).start()
        found = client.find()
        other.shutdown()
    assert found is None and seen and server.access.secret not in str(seen)


def test_the_client_imports_only_the_standard_library():
    check = """
import sys
before = set(sys.modules)
import wavehold.pilot.client
new = {name.partition(".")[0] for name in set(sys.modules) - before}
assert new - sys.stdlib_module_names == {"wavehold"}, new
"""
    subprocess.run([sys.executable, "-c", check], check=True)


def report_of(server, name):
    path = f"/api/dives/{name}/report"
    assert server.post(path).content["state"] == "working"
    eventually(lambda: server.get(path).content["state"] != "working")
    return server.get(path).content


def test_a_killed_recording_gets_a_report_that_can_command_nothing(server, tmp_path):
    whole = (Path(__file__).parents[1] / "bags/simulated-basin/bag.mcap").read_bytes()
    for name in ("killed", "damaged"):
        (tmp_path / "dives" / name / "bag").mkdir(parents=True)
    (tmp_path / "dives/killed/bag/bag.mcap").write_bytes(whole[:-2000])
    (tmp_path / "dives/notes").mkdir()
    assert [each["name"] for each in server.get("/api/dives").content] == ["killed", "damaged"]
    for name in ("..", "notes", "%2E%2E%2Fdives%2Fkilled"):
        assert server.post(f"/api/dives/{name}/report").code == 404

    report = server.get("/" + report_of(server, "killed")["url"])
    assert b"Plotly.newPlot" in report.body
    sandbox, *rules = report.headers["content-security-policy"].split("; ")
    assert sandbox == "sandbox allow-scripts allow-downloads" and "default-src 'none'" in rules
    assert server.post("/api/dives/killed/report").content["state"] == "ready"
    assert server.get("/reports/killed").code == 404

    failed = report_of(server, "damaged")
    assert failed["state"] == "failed" and "bag" in failed["message"]
    os.utime(tmp_path / "dives/killed/report.html", (1000, 1000))  # the bag has grown since
    assert server.post("/api/dives/killed/report").content["state"] == "working"
    assert "being made" in server.post("/api/dives/damaged/report").content["message"]
