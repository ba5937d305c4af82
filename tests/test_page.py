"""The pilot's jobs, in a real browser, with a stand-in for the control loop."""

import json
import os
import select
import shutil
import socket
import subprocess
import sys
import threading
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from socketserver import BaseRequestHandler

import pytest

from browser import driven
from served import HOLDING, READY, Served, eventually
from wavehold.guidance.orders import GoTo, HoldAt, Jog, Move, Offset, Orbit, Pause, Resume, Route
from wavehold.pilot import dispatch
from wavehold.pilot.api import PAGE
from wavehold.pilot.server import open_socket
from wavehold.pilot.snapshot import Answer, Finding, SearchArea, Task

# Not `waiting`: Chromium starts a session of its own, and Linux then gives it a whole share.
pytestmark = [pytest.mark.browser, pytest.mark.realtime]
LAPTOP, TABLET, PHONE = (1366, 660), (768, 960), (390, 700)
MARKUP = '<img src="x" onerror="document.title=1">'
# A busy test machine must not pass for a lost connection.
PATIENT = (
    ("STALE_SECONDS = 1;", "STALE_SECONDS = 60;"),
    ("RECONNECT_SECONDS = 3", "RECONNECT_SECONDS = 60"),
)


@pytest.fixture(scope="module")
def chromium():
    with driven() as browser:
        yield browser


class Tab:
    def __init__(self, browser, server, patient):
        self.server, self.pilot, self.errors = server, server and server.pilot, []
        self.context = browser.new_context(has_touch=True, viewport={"width": 1366, "height": 660})
        self.page = self.context.new_page()
        self.page.on("pageerror", lambda error: self.errors.append(error))
        if patient:
            script = (PAGE / "link.js").read_text()
            for usual, longer in PATIENT:
                script = script.replace(usual, longer)
            answer = {"body": script, "content_type": "text/javascript"}
            self.context.route("**/link.js", lambda route: route.fulfill(**answer))

    def until(self, condition):
        return eventually(condition, lambda seconds: self.page.wait_for_timeout(1000 * seconds))

    def says(self, selector, text, frame=None):
        self.until(lambda: text in (frame or self.page).locator(selector).inner_text())

    def asked(self, *expected):
        self.until(lambda: len(self.pilot.asked) >= len(expected))
        assert self.pilot.asked == list(expected)
        self.pilot.asked.clear()

    def button(self, name):
        return self.page.get_by_role("button", name=name, exact=True)

    def choose(self, name):
        self.page.get_by_role("radio", name=name).check()


@pytest.fixture
def open_page(chromium, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    monkeypatch.setattr(dispatch, "MAX_AGE", 60)
    monkeypatch.setattr(dispatch, "MAX_JOG_AGE", 60)
    tabs = []

    def open_page(snapshot=HOLDING, patient=True, shows="olding", **options):
        tabs.append(tab := Tab(chromium, Served(tmp_path / "dives", **options), patient))
        tab.pilot.snapshot = snapshot
        tab.page.goto(tab.server.url)
        tab.says("#state", shows)
        return tab

    yield open_page
    for tab in tabs:
        tab.context.close()
        tab.server.close()
        assert not tab.errors


def test_from_a_failed_check_to_holding(open_page):
    check = Finding("Failsafe", "failed", "it is off", "turn it on", fixable=True)
    tab = open_page(replace(READY, armed=False, refusal="it is disarmed", checks=(check,)))
    tab.says("#reason", "Cannot hold yet: it is disarmed")
    tab.says("#problems", "Turn it on")
    assert tab.button("Hold").is_disabled()
    tab.button("Fix the settings").click()
    tab.asked("fix")
    tab.button("Arm…").dblclick()
    assert not tab.pilot.asked
    tab.button("Arm now").click()
    tab.asked("arm")
    tab.pilot.snapshot, tab.pilot.answer = READY, Answer(False, "the DVL has no lock")
    tab.button("Hold").click()
    tab.asked("engage")
    tab.says("#notice", "The DVL has no lock")
    tab.pilot.snapshot = replace(HOLDING, axes_held=("heave",))
    tab.says("#error-horizontal", "1.2 cm")
    tab.says("#reserve", "64%")
    assert tab.page.locator("#axes .held").all_inner_texts() == ["● Depth"]
    tab.button("Hold here").click()
    tab.asked(HoldAt())


def test_stop_is_in_view_at_each_size_and_takes_one_press_of_any_kind(open_page):
    long = "a reason that goes on and on, " * 30
    tab = open_page(replace(HOLDING, reason=long, checks=(Finding("A", "warning", long),) * 9))
    for width, height in (LAPTOP, TABLET, PHONE):
        tab.page.set_viewport_size({"width": width, "height": height})
        tab.button("Set pitch").scroll_into_view_if_needed()
        box = tab.page.locator("#stop").bounding_box()
        assert 0 <= box["y"] <= height - box["height"] and box["x"] + box["width"] <= width
        tab.page.touchscreen.tap(box["x"] + 20, box["y"] + 20)
        tab.asked("stop")
    tab.page.click("#stop")
    tab.asked("stop")
    tab.page.press("#stop", "Enter")
    tab.asked("stop")
    tab.page.press("[name=depth]", "Escape")
    tab.asked("stop")


def test_a_page_says_when_its_data_is_stale_and_can_still_stop(open_page):
    tab = open_page(patient=False)
    tab.pilot.snapshot = None
    tab.says("#state", "No data")
    assert (
        tab.page.inner_text("#error-depth") == "\N{EN DASH}" and tab.button("Ahead").is_disabled()
    )
    tab.pilot.snapshot = HOLDING
    tab.says("#state", "Holding")

    # The server hangs, and so closes nothing.
    tab.server.loop.call_soon_threadsafe((woken := threading.Event()).wait, 30)
    tab.says("#state", "No connection")
    tab.page.click("#stop")
    tab.says("#notice", "STOP is not confirmed")
    woken.set()
    tab.says("#state", "Holding")
    tab.until(lambda: "stop" in tab.pilot.asked)

    tab.server.close()
    tab.says("#state", "No connection")
    tab.server = Served(Path("none"), port=tab.server.port)
    tab.says("#state", "Not holding")


def test_stop_works_without_the_live_channel(open_page):
    tab = open_page()
    tab.page.route_web_socket("**/live", lambda channel: channel.close())
    tab.page.reload()
    tab.page.click("#stop")
    tab.asked("stop")
    assert tab.button("Hold").is_disabled()


def test_a_jog_repeats_while_pressed_and_ends_on_any_doubt(open_page):
    tab = open_page()
    page, asked = tab.page, tab.pilot.asked
    tab.choose("Jog fast")

    def by_mouse():
        tab.button("Right").hover()
        page.mouse.down()

    def by_key():
        tab.button("Right").focus()
        page.keyboard.down(" ")

    def disengage():
        tab.pilot.snapshot = READY

    for press, end in [
        (by_mouse, page.mouse.up),
        (by_mouse, lambda: page.mouse.move(600, 300)),
        (by_mouse, lambda: page.evaluate("dispatchEvent(new Event('blur'))")),
        (by_mouse, lambda: page.evaluate("document.dispatchEvent(new Event('visibilitychange'))")),
        (by_key, lambda: page.keyboard.up(" ")),
        (by_key, lambda: page.keyboard.press("Tab")),
        (by_mouse, disengage),
        (by_mouse, page.close),
    ]:
        tab.pilot.snapshot = HOLDING
        tab.until(tab.button("Right").is_enabled)
        page.mouse.up()
        page.keyboard.up(" ")
        assert not asked
        press()
        tab.until(lambda: len(asked) >= 2)
        end()
        eventually(lambda: asked[-1] == Jog())
        assert set(asked[:-1]) == {Jog(right=1)}
        asked.clear()


def test_a_tap_on_the_plan_moves_nothing_until_it_is_confirmed(open_page):
    tab = open_page()
    box = tab.page.locator("#plan").bounding_box()
    metre = min(box["width"], box["height"]) / 4  # the plan reaches two metres each way
    x, y = box["x"] + box["width"] / 2 - metre, box["y"] + box["height"] / 2 - metre / 2
    tab.page.touchscreen.tap(x, y)
    tab.button("Cancel").click()
    tab.page.touchscreen.tap(x, y)
    tab.says("#go", "Go 1.1 m")
    assert not tab.pilot.asked
    tab.page.click("#go")
    (order,) = tab.until(lambda: tab.pilot.asked)
    assert type(order) is GoTo and (order.north, order.east) == pytest.approx((10.5, 19), abs=0.03)


def test_set_points_and_an_orbit_as_people_type_them(open_page):
    tab = open_page()
    for name, typed, order in [
        ("depth", "1,5", HoldAt(depth=1.5)),
        ("altitude", " .8 ", HoldAt(altitude=0.8)),
        ("heading", "0", HoldAt(heading=0)),
        ("pitch", "\N{MINUS SIGN}20", HoldAt(pitch=-20)),
    ]:
        tab.page.fill(f"[name={name}]", typed)
        tab.button(f"Set {name}").click()
        tab.asked(order)
    for typed in ("5 ft", " "):
        tab.page.fill("[name=depth]", typed)
        tab.button("Set depth").click()
        tab.says("#notice", "Depth should be a number")
    tab.choose("Orbit")
    tab.page.fill("[name=radius]", "2")
    tab.page.fill("[name=angle]", "-90")
    tab.button("Start the orbit").click()
    tab.asked(Orbit(radius=2, angle=-90))


def test_a_route_is_previewed_started_paused_nudged_and_resumed(open_page):
    tab = open_page()
    tab.choose("Route")

    def upload(content):
        file = {"name": "wall.csv", "mimeType": "text/csv", "buffer": content}
        tab.page.set_input_files("#route-file", file)

    upload(b"forward,right,down\n3,0,0\n3,4,0\n")
    tab.says("#route-about", "wall.csv: 2 waypoints, 7.0 m long")
    assert not tab.pilot.asked
    tab.page.fill("#route-form input", "0.2")
    tab.button("Start the route").click()
    tab.asked(Route(waypoints=(Offset(forward=3), Offset(forward=3, right=4)), speed=0.2))
    tab.pilot.snapshot = replace(HOLDING, task=Task("route", False, 6.5, ((10, 20), (10, 23))))
    tab.button("Pause").click()
    tab.asked(Pause())
    assert tab.button("Start the route").is_disabled()
    tab.pilot.snapshot = replace(HOLDING, task=Task("route", True, 6.5))
    tab.choose("Nudge 10 cm")
    tab.button("Up").click()
    tab.asked(Move(down=-0.1))
    tab.button("Resume").click()
    tab.asked(Resume())
    upload(b"forward,right\n1,far\n")
    tab.says("#route-about", "far")
    assert tab.button("Start the route").is_hidden()  # nor can the earlier route be started


def test_text_from_the_vehicle_stays_text_and_a_lost_one_has_search_areas(open_page, tmp_path):
    finding = Finding(MARKUP, "failed", MARKUP, MARKUP)
    area = SearchArea(MARKUP, (10.02, 50.01), ((0, 40), (20, 40), (10, 70)))
    texts = dict.fromkeys(("reason", "vehicle", "mode"), MARKUP)
    lost = replace(READY, **texts, sensors=(finding,), checks=(finding,), connected=False)
    (tmp_path / "dives" / MARKUP / "bag").mkdir(parents=True)
    tab = open_page(replace(lost, lost_for=45, search=(area,)), shows="Vehicle lost")
    tab.choose("Dives")
    for selector in ("#reason", "#vehicle", "#sensors", "#problems", "#dives"):
        tab.says(selector, MARKUP)
    tab.says("#search", f"{MARKUP}: 30 m towards 90°")
    assert (
        not tab.page.locator("img").count() and tab.page.inner_text("#now-depth") == "\N{EN DASH}"
    )


def test_a_report_opens_and_its_scripts_can_command_nothing(open_page, tmp_path):
    dive = tmp_path / "dives" / "first dive"
    shutil.copytree(Path(__file__).parents[1] / "bags/simulated-basin", dive / "bag")
    (dive / "report.html").write_text("""<body><script>
        const attempts = [fetch("../api/engage", {method: "POST", mode: "no-cors"}),
                          (async () => localStorage.length)()];
        Promise.allSettled(attempts).then(
            (all) => document.body.replaceChildren(all.map((each) => each.status).join()));
    </script>""")
    tab = open_page()
    tab.choose("Dives")
    tab.button("Report of first dive").click()
    with tab.context.expect_page() as opened:
        tab.page.get_by_role("link", name="Open").click()
    tab.says("body", "rejected,rejected", opened.value)
    assert not tab.pilot.asked


def test_an_opened_page_wants_the_secret_once(open_page):
    tab = open_page(host="0.0.0.0", shows="Locked")
    tab.page.fill("#secret", "not-the-right-secret")
    tab.button("Unlock").click()
    tab.says("#notice", "not the secret")
    tab.page.goto(f"{tab.server.url}#secret={tab.server.access.secret}")
    tab.says("#state", "Holding")
    assert tab.page.url == tab.server.url
    # A link with a wrong secret must not lock the pilot out.
    tab.page.goto("about:blank")
    tab.page.goto(f"{tab.server.url}#secret=not-the-right-secret")
    tab.says("#state", "Holding")
    tab.page.click("#stop")
    tab.asked("stop")


def test_a_practice_dive_from_the_command_to_its_report(chromium, tmp_path):
    with open_socket("127.0.0.1", 0) as free:
        port = free.getsockname()[1]
    command = [
        sys.executable,
        "-m",
        "wavehold",
        "fly",
        "--sim",
        f"--port={port}",
        f"--out={tmp_path}",
    ]
    state = os.environ | {"XDG_STATE_HOME": str(tmp_path)}
    tab = Tab(chromium, None, patient=True)
    # In the tests' session, it would wait while Chromium made up for the time that they took.
    options = {"stdout": subprocess.PIPE, "text": True, "start_new_session": True}
    with subprocess.Popen(command, env=state, **options) as fly, tab.context:
        try:
            url = f"http://127.0.0.1:{port}"
            assert url in fly.stdout.readline()
            tab.page.goto(url)
            tab.page.set_default_timeout(90_000)  # a first run compiles the simulation
            tab.button("Hold").click()
            tab.says("#error-horizontal", "cm")
            depth = tab.page.locator("[name=depth]")
            tab.page.fill(
                "[name=depth]", wanted := f"{float(depth.get_attribute('placeholder')) + 0.2:.2f}"
            )
            tab.button("Set depth").click()
            tab.until(lambda: depth.get_attribute("placeholder") == wanted)
            tab.page.click("#stop")
            tab.says("#state", "Not holding")
            tab.choose("Dives")
            tab.says("#dives", "recording now")
            tab.page.click("#dives button")
            with tab.context.expect_page(timeout=90_000) as opened:
                tab.page.get_by_role("link", name="Open").click()
            opened.value.wait_for_selector(".js-line", state="attached")
        finally:
            fly.terminate()
        tab.says("#state", "No connection")
    assert not tab.errors


PREFIX = "/extensionv2/wavehold/"


@contextmanager
def blueos_proxy(port):
    """Like BlueOS's, it passes on only what is under its path, and strips that."""

    class Relay(BaseRequestHandler):
        def handle(self):
            with suppress(OSError), socket.create_connection(("127.0.0.1", port)) as server:
                while True:
                    source = select.select([self.request, server], [], [])[0][0]
                    if not (data := source.recv(65536)):
                        return
                    if source is not server and data.startswith((b"GET ", b"POST ")):
                        data = data.replace(b" /", b" /elsewhere/", 1)
                        data = data.replace(f" /elsewhere{PREFIX}".encode(), b" /", 1)
                    (self.request if source is server else server).sendall(data)

    with listening(Relay) as url:
        yield url + PREFIX[1:]


def test_the_page_and_the_widget_work_behind_the_blueos_proxy(open_page):
    tab = open_page(blueos=True, shows="Locked")
    with blueos_proxy(tab.server.port) as url:
        tab.page.goto(url)
        tab.page.fill("#secret", tab.server.access.secret)
        tab.button("Unlock").click()
        tab.says("#state", "Holding")
        tab.page.goto(f"{url}widget")
        tab.says("#error-depth", "0.8 cm")
        tab.page.click("#stop")
        tab.asked("stop")


def other_site():
    class Blank(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response_only(200)
            self.send_header("Content-Type", "text/html")
            self.end_headers()
            self.wfile.write(b"<body>")

    return listening(Blank)


@contextmanager
def listening(handler):
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as site:
        threading.Thread(target=site.serve_forever, args=[0.01]).start()
        try:
            yield f"http://127.0.0.1:{site.server_port}/"
        finally:
            site.shutdown()


def framed(tab, site, url):
    tab.page.goto(site)
    tab.page.evaluate(
        """(src) => new Promise((onload) => document.body.append(
            Object.assign(document.createElement("iframe"), {src, onload, height: 400})))""",
        url,
    )
    return tab.page.frame_locator("iframe")


def test_another_site_on_this_host_gets_nothing_but_cockpit_with_the_secret_does(open_page):
    tab = open_page()
    url, secret = tab.server.url, tab.server.access.secret
    tab.choose("Cockpit")
    with tab.page.expect_download() as saved:
        tab.page.get_by_role("link", name="wavehold-pause.json").click()
    action = json.loads(saved.value.path().read_text())
    widget = tab.page.input_value("#widget-address")
    tab.page.goto(widget)  # the browser now holds the secret for this origin
    tab.says("#state", "Holding")

    with ExitStack() as stack:
        cockpit, other = (stack.enter_context(other_site()) for _ in range(2))
        frame = framed(tab, cockpit, f"{url}widget")
        frame.locator("#secret").fill(secret)
        frame.locator("#secret").press("Enter")
        tab.says("#state", "Holding", frame)
        frame = framed(tab, cockpit, f"{url}widget")
        tab.says("#state", "Holding", frame)
        frame.locator("#stop").click()
        tab.asked("stop")
        assert tab.page.evaluate("(a) => fetch(a.url, a).then((answer) => answer.ok)", action)
        tab.asked(Pause())

        assert not framed(tab, other, url).locator("#stop").count()
        frame = framed(tab, other, f"{url}widget")
        tab.says("#state", "Locked", frame)
        frame.locator("#stop").click()
        tab.says("#notice", "not confirmed", frame)
        outcomes = tab.page.evaluate(
            """async (url) => {
                await fetch(`${url}api/engage`, {method: "POST", mode: "no-cors"});
                const read = await fetch(`${url}api/status`).then(() => true, () => false);
                const socket = new WebSocket(`${url.replace("http", "ws")}api/live`);
                const event = await new Promise((then) => (socket.onopen = socket.onerror = then));
                return [read, event.type];
            }""",
            url,
        )
        assert outcomes == [False, "error"]
        tab.page.set_content(f'<form method="post" action="{url}api/engage"><button>a</button>')
        tab.page.click("button")
        tab.page.wait_for_url("**/api/engage")
    assert not tab.pilot.asked
