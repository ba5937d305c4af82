import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose
from rosbags.highlevel import AnyReader

from wavehold.control.registry import make_controller, open_model
from wavehold.core.state import COMMAND_COLUMNS, VELOCITY_COLUMNS
from wavehold.learning.pretrain import collect
from wavehold.logs.export import as_columns
from wavehold.logs.reading import read_log
from wavehold.logs.table import write_table
from wavehold.messages.control import command_from
from wavehold.models.motion import SHIPPED_MODEL, load_model
from wavehold.models.paper import load_paper_model
from wavehold.util.metrics import cvar, mae, rmse

ROOT = Path(__file__).parent.parent
COLUMNS = (
    "t x y z roll pitch yaw u v w p q r cmd_surge cmd_sway cmd_heave cmd_roll cmd_pitch cmd_yaw "
    "pwm1 pwm2 pwm3 pwm4 pwm5 pwm6 pwm7 pwm8 ax ay az solve_ms elevation in_control "
    "ref_x ref_y ref_z ref_roll ref_pitch ref_yaw ref_u ref_v ref_w ref_p ref_q ref_r "
    "est_x est_y est_z est_roll est_pitch est_yaw est_u est_v est_w est_p est_q est_r "
    "force1 force2 force3 force4 force5 force6 force7 force8"
)


def test_metrics():
    error = np.r_[np.full(38, -1.0), 9, -11][:, None]
    assert (mae(error), rmse(error), cvar(error)) == pytest.approx((1.45, 6**0.5, 10))


def test_sim_leaves_a_table_a_report_and_a_bag_that_agree(cli, tmp_path):
    model = open_model(None)
    sea = tmp_path / "<img src=x>[bold].yaml"
    sea.write_text("vehicle_depth: 0.15\n")
    done = cli("sim", "--controller", "lstm-mpc", "--sea", sea, "--duration", 12, "--out", "a/b")
    assert done.returncode == 0, done.stderr
    assert "lstm-mpc: the hull broke the surface" in done.stdout
    out = tmp_path / "a" / "b"
    assert sorted(path.name for path in out.iterdir()) == [
        "bag",
        "baselines",
        "report.html",
        "run.csv",
        "summary.json",
    ]

    run = np.genfromtxt(out / "run.csv", delimiter=",", names=True)
    assert " ".join(run.dtype.names) == COLUMNS
    assert_allclose(np.diff(run["t"]), model.period)
    score = json.loads((out / "summary.json").read_text())["scores"]["lstm-mpc"]
    assert_allclose(
        [np.abs(run[name][run["t"] > 10]).mean() for name in VELOCITY_COLUMNS],
        score["mae"],
        rtol=1e-4,
    )
    away = np.linalg.norm([run["x"], run["y"], run["z"] - 0.15], axis=0)[run["t"] > 10]
    assert_allclose([score["position_rms"], score["position_peak"]], [rmse(away), away.max()], 1e-3)
    turn = np.linalg.norm([run["roll"], run["pitch"], run["yaw"] - np.radians(30)], axis=0)
    turn = turn[run["t"] > 10]
    assert_allclose([score["attitude_rms"], score["attitude_peak"]], [rmse(turn), turn.max()], 0.03)
    assert "Error against the hold point" in done.stdout

    page = (out / "report.html").read_text()
    assert "<img src=x>" not in page
    assert "<script src" not in page[:3000]
    assert all(
        text in page
        for text in ("&lt;img src=x&gt;", "CVaR", "position RMS", "broke the surface", "stabilize")
    )

    with AnyReader([out / "bag"]) as bag:
        assert bag.topics["/imu/data"].msgcount == 1200
        sent = [
            bag.deserialize(data, c.msgtype)
            for c, _, data in bag.messages(bag.topics["/command"].connections)
        ]
    assert_allclose(command_from(sent[-1]), [run[name][-1] for name in COMMAND_COLUMNS])
    assert read_log(out / "bag").settings["model_sha256"] == model.sha256


def test_the_true_vehicle_is_simulated_and_stored_and_learn_changes_nothing(cli, tmp_path):
    (tmp_path / "cork.yaml").write_text("body: {net_buoyancy: 30}")
    for out, more in (("plain", ()), ("learning", ["--learn"])):
        cork = "--true-vehicle", "cork.yaml", "--sea", "coastal"
        done = cli("sim", *cork, "--duration", 3, "--out", out, *more)
        assert done.returncode == 0, done.stderr
    plain, learning = (read_log(tmp_path / out / "bag") for out in ("plain", "learning"))
    told, true = (plain.settings[key]["body"] for key in ("vehicle", "true_vehicle"))
    assert (told["net_buoyancy"], true["net_buoyancy"]) == (1, 30)
    assert plain.signals["command"].values[-25:, 2].mean() > 0.15
    assert learning.settings == plain.settings
    assert_allclose(learning.signals["command"].values, plain.signals["command"].values)


def test_study_gives_a_case_for_each_controller_and_seed(cli, tmp_path):
    done = cli("study", "hold", "--duration", 3, "--out", "study")
    assert done.returncode == 0, done.stderr
    results = json.loads((tmp_path / "study" / "results.json").read_text())
    assert len(results["cases"]) == len(list((tmp_path / "study").glob("*.csv"))) == 40
    means = {
        name: np.mean(
            [case["mae"] for case in results["cases"] if case["controller"] == name], axis=0
        )
        for name in ("lstm-mpc", "pid")
    }
    assert_allclose(results["ratios"]["pid"], means["lstm-mpc"] / means["pid"])


def test_a_recorded_run_is_inspected_and_learned_as_its_own_vehicle(cli, tmp_path):
    six = "--vehicle", "bluerov2"
    cli("sim", *six, "--controller=identify", "--baselines=none", "--duration=40", "--out=six")
    assert not json.loads(cli("inspect", "six/bag", "--json").stdout)["training"]["left_to_pid"]
    (tmp_path / "quick.yaml").write_text("updates: 0")
    done = cli("train", "six/bag", "--out", "m.safetensors", "--settings", "quick.yaml")
    assert done.returncode == 0, done.stderr
    assert len(load_model(tmp_path / "m.safetensors").vehicle.thrusters.positions) == 6
    done = cli("train", "six/bag", "--paper", "--out", "paper.safetensors")
    assert done.returncode == 0, done.stderr
    assert len(load_paper_model(tmp_path / "paper.safetensors").vehicle.thrusters.positions) == 6


def test_train_evaluate_and_fly(cli, tmp_path, vehicle, control):
    for seed in (1, 2, 3):
        log = collect(vehicle, control, 25, None, seed)
        write_table(tmp_path / f"{seed}.csv", as_columns(log))
    # With a roll-out the LSTM is always kept. From logs this short, that would be chance.
    (tmp_path / "quick.yaml").write_text("updates: 150\nwindow: 0.5\nrollout: 2\n")
    (tmp_path / "m.safetensors").write_bytes(earlier := SHIPPED_MODEL.read_bytes())
    done = cli("train", "1.csv", "2.csv", "--out", "m.safetensors", "--settings", "quick.yaml")
    assert done.returncode == 0, done.stderr
    assert (tmp_path / "m.safetensors.old-1").read_bytes() == earlier
    result = json.loads(cli("evaluate", "m.safetensors", "3.csv", "--json").stdout)
    tables = np.array(
        [result["rmse"], result["baselines"]["linear"], result["baselines"]["persistence"]]
    )
    assert tables.shape == (3, 6, 6)
    assert tables[0, :, :3].mean() < 0.7 * tables[2, :, :3].mean()
    assert cli("sim", "--model", "m.safetensors", "--duration", 2).returncode == 0
    assert (tmp_path / "runs" / "lstm-mpc-1" / "run.csv").exists()
    assert make_controller("lstm-mpc-fixed", tmp_path / "m.safetensors").model.output.any()


@pytest.mark.parametrize(
    ("arguments", "named"),
    [
        ("sim --controller mpc --out new/out", "'mpc'"),
        ("sim --sea nowhere.yaml --out new/out", "nowhere.yaml"),
        ("sim --sea kept/log.csv --out new/out", "'elevation'"),
        ("sim --vehicle kept --out new/out", "'kept'"),
        ("sim --true-vehicle kept --out new/out", "'kept'"),
        ("sim --model kept/log.csv --out new/out", "log.csv"),
        ("sim --duration nan --out new/out", "duration"),
        ("sim --duration soon", "--duration"),
        ("sim --baselines pid,mpc --out new/out", "'mpc'"),
        ("sim --controller kept/mine.py:Mine --out new/out", "mine.py: no such file"),
        ("sweep kept/log.csv --out new/out", "log.csv"),
        ("figures kept", "report.html"),
        ("sim --seed -1", "seed"),
        ("sim --plant wave-tank", "wave-tank"),
        ("sim --out kept", "kept exists"),
        ("sim --out kept/log.csv/out", "log.csv"),
        ("train kept/log.csv --out new/m.safetensors", "'v'"),
        ("train kept/log.csv --out kept/log.csv", "not a model"),
        ("train missing.csv --out m.safetensors", "missing.csv"),
        ("train kept/log.csv", "--out"),
        ("evaluate missing.safetensors kept/log.csv", "missing.safetensors"),
        ("inspect kept", "no .mcap or .db3"),
        ("inspect kept/log.csv --report kept/log.csv", ".html"),
        ("convert kept/log.csv kept/log.csv", "the log itself"),
        ("convert missing.BIN new/out.csv", "missing.BIN"),
        ("replay kept/log.csv --out new/out", "'v'"),
        ("study everything", "everything"),
    ],
)
def test_a_mistake_gets_one_line_and_leaves_nothing(cli, tmp_path, arguments, named):
    log = tmp_path / "kept" / "log.csv"
    log.parent.mkdir()
    log.write_text("t,u\n0,1\n")
    done = cli(*arguments.split())
    assert done.returncode != 0
    assert len(done.stderr.splitlines()) == 1
    assert named in done.stderr
    assert sorted(tmp_path.rglob("*")) == [log.parent, log]
    assert log.read_text() == "t,u\n0,1\n"


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupted_run_leaves_nothing(tmp_path, number):
    command = [sys.executable, "-m", "wavehold", "sim", "--duration", "3000", "--out", "out"]
    with subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.PIPE, text=True) as process:
        while not any(tmp_path.iterdir()) and process.poll() is None:
            time.sleep(0.05)
        time.sleep(2)
        process.send_signal(number)
        assert "Traceback" not in process.communicate(timeout=120)[1]
    assert process.returncode == 128 + number
    assert not any(tmp_path.iterdir())


def test_the_reference_page_is_current():
    made = subprocess.run(
        [sys.executable, ROOT / "tools" / "reference.py"],
        capture_output=True,
        text=True,
        check=True,
    )
    assert made.stdout == (ROOT / "docs" / "reference.md").read_text(), "run 'make reference'"


@pytest.mark.parametrize(
    ("typed", "offered"),
    [
        ("sim --controller fuz", {"fuzzy", "fuzzy-pid"}),
        ("sim --sea basin", {"basin-regular", "basin-irregular"}),
        ("up s", {"sim", "sitl"}),
    ],
)
def test_the_shell_completes_names(cli, typed, offered):
    asked = {"COMP_WORDS": f"wavehold {typed}", "COMP_CWORD": str(len(typed.split()))}
    done = cli(env=os.environ | asked | {"_WAVEHOLD_COMPLETE": "complete_bash"})
    assert set(done.stdout.split()) == offered
