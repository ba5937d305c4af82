"""A killed command keeps earlier results, and leaves no half result and no worker."""

import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from wavehold import WaveholdError
from wavehold.util.files import new_file, new_folder

WRITER = """
import sys
from pathlib import Path
from wavehold.util.files import new_file, new_folder
with new_file(Path("model")) as file, new_folder(Path("out")) as folder:
    file.write_text("half")
    (folder / "report.html").write_text("half")
    print(flush=True)
    sys.stdin.read()
"""
STUDY = """
import signal, sys, time
signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job inherits none
import wavehold.logs.table
from wavehold.cli.app import app, main
from wavehold.util.parallel import workers

@app.command()
def wait():
    with workers() as pool:
        jobs = [pool.submit(time.sleep, seconds) for seconds in (0, 600, 600)]
        jobs[0].result()
        print(flush=True)
        jobs[1].result()
main()
"""
PIPES = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)


def content(folder):
    return {
        str(path.relative_to(folder)): path.read_text()
        for path in folder.rglob("*")
        if path.is_file()
    }


@pytest.mark.parametrize("made_before", [False, True])
def test_a_killed_writer_costs_nothing_and_is_cleared_away(tmp_path, made_before):
    (tmp_path / "model").write_text("earlier")
    if made_before:
        (tmp_path / "out").mkdir()
    with subprocess.Popen([sys.executable, "-c", WRITER], cwd=tmp_path, **PIPES) as writer:
        writer.stdout.readline()
        with new_file(tmp_path / "other") as file:
            file.write_text("")
        assert list(content(tmp_path).values()).count("half") == 2  # a live one is left alone
        writer.kill()
    assert (tmp_path / "model").read_text() == "earlier"
    assert not (tmp_path / "out" / "report.html").exists()
    with new_file(tmp_path / "model") as file, new_folder(tmp_path / "out") as folder:
        file.write_text("whole")
        (folder / "report.html").write_text("whole")
    assert content(tmp_path) == {"model": "whole", "other": "", "out/report.html": "whole"}


@pytest.mark.parametrize("made_before", [False, True])
def test_a_folder_has_no_report_until_it_is_whole(tmp_path, monkeypatch, made_before):
    out, states, rename = tmp_path / "out", [], Path.rename
    names = {"bag", "report.html", *(f"{case}.csv" for case in range(20))}
    if made_before:
        out.mkdir()

    def watched(source, target):
        rename(source, target)
        states.append(set(os.listdir(out)) & names)

    monkeypatch.setattr(Path, "rename", watched)
    with new_folder(out) as folder:
        for name in names:
            (folder / name).touch()
    assert [state for state in states if "report.html" in state] == [names]
    assert made_before or len(states) == 1


def test_two_runs_into_one_folder_both_keep_their_results(tmp_path):
    refused = pytest.raises(WaveholdError, match=r"this result is in .*other-1")
    with refused, new_folder(tmp_path / "out") as slow, new_folder(tmp_path / "out") as quick:
        (slow / "run.csv").write_text("slow")
        (quick / "run.csv").write_text("quick")
    assert content(tmp_path) == {"out/run.csv": "quick", "out/other-1/run.csv": "slow"}


def test_a_device_or_pipe_is_never_replaced(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(WaveholdError, match="device"), new_file(tmp_path / "pipe"):
        pass


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_no_worker_outlives_a_study(number):
    command = [sys.executable, "-c", STUDY, "wait"]
    with subprocess.Popen(command, process_group=0, text=True, **PIPES) as study:
        study.stdout.readline()
        time.sleep(0.1)  # into its wait for the job
        (os.killpg if number == signal.SIGINT else os.kill)(study.pid, number)  # as Ctrl-C does
        try:  # the pipes stay open for as long as any worker lives
            assert "Traceback" not in study.communicate(timeout=60)[1]
        except subprocess.TimeoutExpired:
            os.killpg(study.pid, signal.SIGKILL)
            raise
    assert study.returncode in (128 + number, -signal.SIGKILL)


def test_a_killed_command_can_be_run_again(tmp_path, cli):
    def drift(rows):
        lines = (f"{row / 5},0.05,0,0,0,0,0\n" for row in range(rows))
        (tmp_path / "log.csv").write_text("t,u,v,w,p,q,r\n" + "".join(lines))

    drift(100_000)
    (out := tmp_path / "out").mkdir()
    arguments = ["replay", "log.csv", "--controller", "pid", "--out", "out"]
    with subprocess.Popen([sys.executable, "-m", "wavehold", *arguments], cwd=tmp_path) as replay:
        while not any(out.glob("*/unfinished")) and replay.poll() is None:
            time.sleep(0.02)
        replay.kill()
    drift(20)
    assert cli(*arguments).returncode == 0
    assert sorted(os.listdir(out)) == ["bag", "report.html", "run.csv"]


def test_a_stray_file_does_not_displace_a_result(tmp_path):
    with new_folder(tmp_path) as folder:
        (folder / "report.html").write_text("whole")
        (tmp_path / ".DS_Store").write_text("")
    assert content(tmp_path) == {"report.html": "whole", ".DS_Store": ""}
