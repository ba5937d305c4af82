"""Users' text stays text in a page, a terminal and a spreadsheet, and a page works offline."""

import csv
import io
import re

import numpy as np
import pytest
from rich.console import Console

from browser import shown
from damage import HOSTILE
from wavehold.cli.logs import inspect
from wavehold.logs.table import write_table
from wavehold.report.page import chart, line, stacked, write_page
from wavehold.report.scores import Grid
from wavehold.report.studies import write_case
from wavehold.report.terminal import progress_bars, show

LINK = '<a href="x">link</a> &amp;'


@pytest.mark.browser
def test_a_page_draws_offline_and_shows_hostile_text_as_text(tmp_path):
    t, page = np.arange(30_000) / 25, tmp_path / "report.html"
    bars = [{"type": "bar", "x": [LINK], "y": [1.0]}]
    sections = [
        Grid(HOSTILE, [HOSTILE], [[HOSTILE + "\udcff"]]),
        stacked(HOSTILE, {HOSTILE: [line(LINK, t, np.sin(t)), line("pid", t, t * np.nan)]}, LINK),
        chart("bars", bars, {}, 200),
        chart("empty, to show that the check can fail", [], {}, 200),
    ]
    write_page(page, HOSTILE, [HOSTILE], sections, [HOSTILE], {HOSTILE: HOSTILE})
    # Likewise one request and one error.
    planted = '<img src="planted.png"><script>planted()</script></body>'
    page.write_text(planted.join(page.read_text("utf-8").rsplit("</body>", 1)), "utf-8")

    found = shown(page, tmp_path / "profile")
    assert ["planted" in each for each in found.console] == [True, True], found.console
    assert found.undrawn == ["chart4"]
    seen = re.sub(r'<script>.*?</script>| data-unformatted="[^"]*"', "", found.body, flags=re.S)
    assert re.findall("<img|<a href|<a xlink|\x1b", seen) == ["<img"]
    assert seen.count('>&lt;a href="x"&gt;link&lt;/a&gt; &amp;amp;</text>') == 3
    assert seen.count("&lt;/script&gt;&lt;img src=x onerror=alert(1)&gt;[bold]") == 10


def test_a_name_has_one_colour_in_every_panel_and_words_stand_left():
    t = np.arange(2.0)
    panels = {
        "a": [line("x", t, t), line("lstm-mpc", t, t)],
        "b": [line("y", t, t), line("x", t, t)],
    }
    pairs = {
        (each["name"], each["line"]["color"]) for each in stacked("", panels, "").figure["data"]
    }
    assert len(pairs) == len({colour for _, colour in pairs}) == 3
    grid = Grid("", ["", "why", "m"], [["1", "stale", "never"], ["2", "", "-0.5"]])
    assert grid.sides == ["left", "left", "right"]


def test_text_cannot_steer_a_terminal(capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "300")
    show(Grid(HOSTILE, [HOSTILE, "two\nlines"], [[HOSTILE, ""]]))
    bars = progress_bars()
    bars.add_task(HOSTILE)
    Console(file=(drawn := io.StringIO())).print(bars.get_renderable())
    printed = capsys.readouterr().out + drawn.getvalue()
    assert printed.count(ascii(HOSTILE)[1:-1]) == 3  # a heading keeps its line ends
    assert re.search(r"two *\n.*\[bold\]:smile: +lines", printed)
    assert "\x1b" not in printed


def test_a_logs_name_cannot_steer_a_terminal(tmp_path, capsys):
    (path := tmp_path / "\x1b]0;x\x07\udcff.csv").write_text("t,u\n0,1\n1,2\n2")
    inspect(path, report=tmp_path / "report.html")
    printed = "".join(capsys.readouterr())
    assert printed.count(r"\x1b]0;x\x07\udcff.csv") == 2
    assert printed.replace("\n", "").isprintable()


def test_no_cell_is_a_formula(tmp_path):
    texts = ["=1+1", "+a", "-a", "@a", "\ta", " =a"]
    write_case(tmp_path, "../a", [{"=name": each, "value": -1.5} for each in [*texts, "a=1"]])
    write_table(tmp_path / "b.csv", {"=x": np.array([-1.0, np.nan]), "t": np.arange(2)})
    with (tmp_path / "a.csv").open(newline="") as file:
        header, *rows = csv.reader(file)
    assert header == ["'=name", "value"]
    assert rows == [*([f"'{each}", "-1.5"] for each in texts), ["a=1", "-1.5"]]
    assert (tmp_path / "b.csv").read_text() == "'=x,t\n-1.0,0\n,1\n"


def test_cases_with_like_names_keep_their_own_files(tmp_path):
    for value, name in enumerate(["A b", "a_b", "波", "海"]):
        write_case(tmp_path, name, [{"value": value}])
    found = {path.name: path.read_text().split()[1] for path in tmp_path.iterdir()}
    assert found == {"a-b.csv": "0", "a-b-2.csv": "1", "case.csv": "2", "case-2.csv": "3"}
