"""A page as headless Chromium shows it, with no network."""

import os
import re
import shutil
import subprocess
from contextlib import contextmanager
from typing import NamedTuple

BROWSER = next(
    filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None
)
FLAGS = [
    *("--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"),
    *("--disable-background-networking", "--disable-component-update", "--window-size=1200,900"),
    *("--host-resolver-rules=MAP * ~NOTFOUND", "--enable-logging=stderr"),
    *["--no-sandbox"] * (os.geteuid() == 0),
]


def why_no_browser():
    return None if BROWSER else "no Chromium is on the PATH"


class Shown(NamedTuple):
    body: str
    # A page's security policy turns each request that it attempts into one of these.
    console: list[str]

    @property
    def undrawn(self):
        """The charts that lack a line, bar, point or contour."""
        mark = r'class="(js-line|point)[^>]* d="M|class="(point|contourlevel)"><path[^>]* d="M'
        charts = re.findall(r'<div id="(chart\d+)"(.*?)<script>', self.body, re.DOTALL)
        return [name for name, inside in charts if not re.search(mark, inside)]


def shown(page, profile, *flags):
    command = [BROWSER, *FLAGS, f"--user-data-dir={profile}", *flags, "--dump-dom", page.as_uri()]
    done = subprocess.run(command, capture_output=True, text=True, check=True, timeout=200)
    # The browser's own pages write there too.
    console = re.findall(r":CONSOLE(?!.*source: chrome://).*", done.stderr)
    return Shown(done.stdout.rpartition("</head>")[2], console)


@contextmanager
def driven():
    """A browser for a test to click in. It finds no host but this one."""
    from playwright.sync_api import sync_playwright

    rules = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=BROWSER, args=["--disable-gpu", rules])
