"""Whether extreme input, with random stops and starts, can take the platform past a limit."""

from collections import Counter
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from wavehold.core.state import Array
from wavehold.cueing.controller import Mode, PlatformController
from wavehold.cueing.factory import Setup
from wavehold.cueing.run import Run
from wavehold.cueing.settings import PERIOD
from wavehold.logs.table import write_table
from wavehold.report.running import running
from wavehold.report.scores import Grid
from wavehold.report.studies import write_study

# Each case's method, and its preview in seconds.
METHODS = {
    "fixed": ("fixed", 0.0),
    "adaptive": ("adaptive", 0.0),
    "washout": ("washout", 0.0),
    "preview": ("fixed", 3.0),
}
SEED, STRETCH = 100, 1000
# The result, and the largest share of each limit in every 10 s, from the poses alone.
Outcome = tuple[dict[str, Any], dict[str, Array]]


def _extreme_input(random: np.random.Generator) -> Array:
    """Up to 20 s of one kind of input, mostly just short of what counts as a crash."""
    t = PERIOD * np.arange(random.integers(20, 2000))[:, None]
    size = (
        np.repeat([29.0, 6.9], 3) * random.choice([0, 0.02, 0.2, 1], 6) * random.choice([-1, 1], 6)
    )
    wave = np.sin(2 * np.pi * t * 10 ** random.uniform(-1.5, 1.7, 6))
    noise = random.uniform(-1, 1, wave.shape)
    motion: Array = size * [np.ones_like(wave), wave, np.sign(wave), noise][random.integers(4)]
    if random.random() < 0.2:
        spike = random.choice([np.nan, np.inf, -1e308, 500.0])
        motion[random.integers(len(t)), random.integers(6)] = spike
    return motion


def stress(controller: PlatformController, steps: int, seed: int) -> tuple[Run, dict[str, int]]:
    """Extreme input with random stops and starts: the run, and the steps spent for each reason."""
    random, (poses, vehicle) = np.random.default_rng(seed), np.empty((2, steps, 6))
    ahead, done, spent = controller.planner.preview, 0, Counter[str]()
    while done < steps:
        motion, chance = _extreme_input(random)[: steps - done], random.random()
        if chance < 0.04:
            controller.stop()
        elif chance < 0.08:
            controller.park()
        elif controller.mode is not Mode.STOPPED or not controller.moving:
            controller.reset()
            controller.enable()
        rows = np.pad(motion, ((0, ahead), (0, 0)), mode="wrap")
        for row in range(len(motion)):
            controller.step(None if chance > 0.96 else rows[row : row + 1 + ahead])
            poses[done + row] = controller.platform.pose
            vehicle[done + row] = controller.platform.vehicle
            spent[controller.reason or "cueing"] += 1
        done += len(motion)
    return Run.along(controller.platform.workspace, vehicle, poses), spent


def run_case(setup: Setup, steps: int, name: str) -> Outcome:
    method, preview = METHODS[name]
    run, spent = stress(setup.controller(method, preview), steps, SEED)
    starts = np.arange(0, steps, STRETCH)
    shares = setup.workspace.usage(run.states, run.vehicle)
    peaks = {limit: np.maximum.reduceat(share, starts) for limit, share in shares.items()}
    most = {limit: float(peak.max()) for limit, peak in peaks.items()}
    kept = all(share <= 1 for share in most.values())
    case = {"method": name, "steps": steps, "kept": kept, "most_used": most, "steps_spent": spent}
    return case, {"t": PERIOD * starts} | peaks


def run_limits(setup: Setup, steps: int, out: Path | None, cluster: str | None) -> int:
    """Gives 1 if any limit broke."""
    with running("cueing-limits", out, cluster) as study:
        found, cases, rows = study.pool.map(partial(run_case, setup, steps), METHODS), [], []
        for case, peaks in study.bars.track(found, len(METHODS), description="methods"):
            write_table(study.folder / f"{case['method']}.csv", peaks)
            shares = (f"{share:.5f}" for share in case["most_used"].values())
            cueing = f"{case['steps_spent'].get('cueing', 0):,}"
            rows.append([case["method"], *shares, cueing, "kept" if case["kept"] else "BROKEN"])
            cases.append(case)
        header = ["", *cases[0]["most_used"], "steps cueing", "limits"]
        grid = Grid("The most that was used of each limit", header, rows)
        facts = [f"{steps:,} steps of random and extreme input for each method."]
        results = {"cases": cases, "settings": setup.description()}
        write_study(study.folder, "Platform limits", facts, [grid], results)
        study.shown.append(grid)
    return int(not all(case["kept"] for case in cases))
