"""A report's charts as SVG files, drawn by a browser that is on this computer."""

import html
import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from wavehold.core.errors import WaveholdError
from wavehold.util.files import file_stem, new_folder

TIMEOUT = 300
WIDTH = 900  # pixels
_BROWSERS = (
    *("chromium", "chromium-browser", "google-chrome", "microsoft-edge", "chrome", "msedge"),
    "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome",
    "/Applications/Microsoft Edge.app/Contents/MacOS/Microsoft Edge",
    r"C:\Program Files\Google\Chrome\Application\chrome.exe",
    r"C:\Program Files (x86)\Microsoft\Edge\Application\msedge.exe",
)
_FLAGS = (
    *("--headless", "--disable-gpu", "--no-first-run", "--disable-background-networking"),
    *("--host-resolver-rules=MAP * ~NOTFOUND", "--virtual-time-budget=60000", "--dump-dom"),
)
# Replaces the page with a list of each chart's title and drawing.
_EXPORT = """<script>
Promise.all([...document.querySelectorAll(".js-plotly-plot")].map(async (chart) => [
  chart.previousElementSibling.firstChild.textContent,
  await Plotly.toImage(chart, {format: "svg", imageDataOnly: true, width: %d, height: null}),
])).then((all) => {
  const list = Object.assign(document.createElement("output"), {textContent: JSON.stringify(all)});
  document.documentElement.replaceChildren(list);
});
</script>"""


def _drawn(page: Path) -> list[list[str]]:
    if (browser := next(filter(None, map(shutil.which, _BROWSERS)), None)) is None:
        raise WaveholdError(
            "this needs Chromium, Chrome or Edge; in any browser, each chart has an SVG button"
        )
    # Chromium refuses to start its sandbox as root, as in a container.
    as_root = ["--no-sandbox"] if sys.platform != "win32" and os.geteuid() == 0 else []
    # A browser from a snap cannot see the system's temporary folder.
    with TemporaryDirectory(dir=Path.cwd(), prefix="wavehold-", ignore_cleanup_errors=True) as temp:
        (copy := Path(temp, "page.html")).write_bytes(
            page.read_bytes() + (_EXPORT % WIDTH).encode()
        )
        command = [browser, *_FLAGS, *as_root, f"--user-data-dir={temp}", copy.as_uri()]
        try:
            done = subprocess.run(command, capture_output=True, timeout=TIMEOUT)
        except subprocess.TimeoutExpired:
            raise WaveholdError(f"{browser} took over {TIMEOUT} s to draw {page}") from None
    if not (found := re.search(rb"<output>(\[.*\])</output>\s*</html>\s*$", done.stdout, re.S)):
        raise WaveholdError(f"{browser} could not draw {page}")
    return list(json.loads(html.unescape(found[1].decode())))


def export_figures(report: Path, out: Path | None) -> list[Path]:
    """`report` is a page, or a folder that holds report.html."""
    page = report / "report.html" if report.is_dir() else report
    if not page.is_file():
        raise WaveholdError(f"{page}: no such file")
    if b"Plotly.newPlot(" not in page.read_bytes():
        raise WaveholdError(f"{page} is no report with charts")
    out, names = out or page.parent / "figures", []
    with new_folder(out) as folder:
        for number, (title, drawing) in enumerate(_drawn(page), start=1):
            names.append(f"{number}-{file_stem(title[:60]) or 'chart'}.svg")
            (folder / names[-1]).write_text(drawing, "utf-8")
    return [out / name for name in names]
