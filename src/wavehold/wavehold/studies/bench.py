"""What things cost on this computer. Each figure and its baseline come from the same run."""

import json
import os
import tempfile
import time
from collections.abc import Iterator
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

from wavehold.control.mpc.lstm_mpc import LstmMpc
from wavehold.control.registry import DEFAULT_CONTROLLER, DEFAULT_RATE, FIXED_MPC
from wavehold.learning.identification import identify
from wavehold.learning.pretrain import collect
from wavehold.logs.table import write_table
from wavehold.models.motion import SHIPPED_MODEL
from wavehold.models.paper import RATE
from wavehold.sim.experiment import Experiment
from wavehold.sim.loop import simulate
from wavehold.sim.scenario import Scenario
from wavehold.sim.sea import DEFAULT_SEA, load_sea
from wavehold.studies import paper_solver
from wavehold.util.timing import Cost, command_seconds
from wavehold.vehicle.parameters import DEFAULT_VEHICLE, LAB_VEHICLE, load_vehicle

SEED, SECONDS, ROS_SECONDS = 200, 120.0, 40
PAPER_STEPS, LOG_SECONDS = 20, 1200


def in_process() -> Iterator[Cost]:
    experiment = Experiment.load(DEFAULT_SEA, DEFAULT_VEHICLE, None, None, SEED, SECONDS)
    experiment.with_scenario(duration=5.0).run("pid")  # loads the kernels

    ours = experiment.controller(DEFAULT_CONTROLLER)
    steps = simulate(experiment.scenario, ours).step_ms
    steps, note = steps[steps > 0], "identification and tuning included"
    yield Cost("lstm-mpc step, mean", float(steps.mean()), None, "ms", note)
    yield Cost("lstm-mpc step, 99th percentile", float(np.percentile(steps, 99)), None, "ms")

    lab = Experiment.load(DEFAULT_SEA, LAB_VEHICLE, None, None, SEED, SECONDS, controller=FIXED_MPC)
    log = collect(lab.scenario.vehicle, lab.settings, RATE, None, SEED)
    paper = float(paper_solver.PaperSolver(log, lab.settings).step_times(PAPER_STEPS).mean())

    controller = lab.controller(FIXED_MPC)
    assert isinstance(controller, LstmMpc)
    steps = simulate(lab.scenario, controller).step_ms[2 * controller.model.window :]
    note = (
        f"solved by {controller.solver.name}; the baseline is the paper's method in SciPy, "
        f"and the paper reports {paper_solver.PAPER_MS:.0f} ms in MATLAB"
    )
    yield Cost("lstm-mpc-fixed step, mean", float(steps.mean()), paper, "ms", note)
    yield Cost("lstm-mpc-fixed step, 99th percentile", float(np.percentile(steps, 99)), None, "ms")

    pid, start = experiment.controller("pid"), time.perf_counter()
    simulate(experiment.scenario, pid)
    took = time.perf_counter() - start
    note = f"{SECONDS / took:.0f} times real time"
    yield Cost("closed loop with pid", 1000 * took / SECONDS, None, "ms a simulated second", note)


def _graph_summary(graph: str) -> Any:
    with tempfile.TemporaryDirectory() as folder:
        arguments = f"duration:={ROS_SECONDS} seed:={SEED} out:=run namespace:=bench"
        command_seconds(Path(folder), "up", graph, *arguments.split())
        return json.loads(Path(folder, "run", "summary.json").read_text())


def over_ros() -> Iterator[Cost]:
    summary = _graph_summary("sim")
    for label, key in (("median", "p50"), ("99th percentile", "p99")):
        latency = summary["latency_ms"][key]
        yield Cost(f"sensor to thrust command over ROS, {label}", latency, None, "ms")
    yield Cost("mpc node, peak memory", summary["peak_memory_mb"]["mpc"], None, "MB")
    shares = _graph_summary("sitl")["cpu_share"]
    share = sum(each for node, each in shares.items() if node != "plant")
    note = "with SITL" if os.environ.get("ARDUSUB") else "with a stand-in for ArduSub"
    yield Cost("the vehicle's nodes at 25 Hz", 100 * share, None, "% of a core", note)


def command_costs() -> Iterator[Cost]:
    """Whole commands, start-up included."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        yield Cost("wavehold --help", command_seconds(folder, "--help"), None, "s")
        caches = {"NUMBA_CACHE_DIR": name, "XDG_CACHE_HOME": name}
        for which in ("the first time", "again"):
            took = command_seconds(folder, "demo", **caches)
            yield Cost(f"wavehold demo, {which}", took, None, "s")

        run = identify(
            Scenario(load_sea(), load_vehicle(LAB_VEHICLE), SEED, LOG_SECONDS), DEFAULT_RATE
        )
        write_table(log := folder / "log.csv", run.columns())
        size = f"{LOG_SECONDS // 60} minutes of log"
        took = command_seconds(folder, "evaluate", SHIPPED_MODEL, log)
        yield Cost(f"wavehold evaluate, {size}", took, None, "s")
        if find_spec("torch"):
            took = command_seconds(folder, "train", log, "--out", "model.safetensors")
            yield Cost(f"wavehold train, {size}", took, None, "s")
