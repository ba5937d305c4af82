"""The fault study: failures in a ROS graph with an autopilot, and wrong sensors in one process."""

import json
import math
import os
import subprocess
import sys
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

from wavehold.control.settings import ControlSettings, load_control
from wavehold.core.errors import WaveholdError
from wavehold.core.settings import changed
from wavehold.report.running import StudyRun, running
from wavehold.report.scores import Grid
from wavehold.report.studies import write_case, write_study
from wavehold.sim.scenario import Scenario
from wavehold.sim.sea import Sea, load_sea
from wavehold.sim.sitl.cosim import STAND_IN, choose_firmware
from wavehold.sim.sitl.faults import VERDICT_FILE
from wavehold.sim.sitl.routines import STUDY_CASES
from wavehold.studies.common import choose
from wavehold.studies.sensor_faults import MOMENTS, run_faults
from wavehold.studies.wrong_sensors import CASES
from wavehold.util.files import write_json
from wavehold.vehicle.parameters import Vehicle, load_vehicle

# Room to run at full thrust in any direction for the length of a case.
WATER_DEPTH = 20.0
LONGEST_CASE = 60
FAULT_SEEDS = range(9320, 9323)


def _run_cases(
    names: Sequence[str], arguments: Mapping[str, object], folder: Path
) -> Iterator[dict[str, Any]]:
    for name in names:
        own = {
            "fault": name,
            "out": folder / name,
            "sea": folder / "sea.yaml",
            "duration": LONGEST_CASE,
            "namespace": f"faults_{os.getpid()}",
        }
        words = [f"{key}:={value}" for key, value in (dict(arguments) | own).items() if value]
        command = [sys.executable, "-Pm", "wavehold_ros.up", "sitl", *words]
        with subprocess.Popen(
            command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
        ) as graph:
            try:
                output = graph.communicate()[0]
            finally:
                graph.terminate()
        if not (verdict := folder / name / VERDICT_FILE).exists():
            errors = [line for line in output.splitlines() if line.startswith("error")]
            raise WaveholdError(f"{name} did not run: {(errors or [output[-300:]])[0]}")
        (folder / name / "log.txt").write_text(output)
        yield {"name": name} | json.loads(verdict.read_text())


class _Part(NamedTuple):
    cases: list[dict[str, Any]]
    grids: list[Grid]  # of which the first is printed
    failures: list[str]


def _graph_part(study: StudyRun, names: list[str], arguments: Mapping[str, object]) -> _Part:
    runs = _run_cases(names, arguments, study.folder)
    cases = list(study.bars.track(runs, len(names), description="faults"))
    columns = ["Case", "Seconds to safe", "Deadline", "Outcome", "Passed"]
    grid = Grid("Faults at full thrust, and ordinary actions", columns, [])
    reasons = Grid("What the supervisor said", ["Case", "Reasons"], [])
    for case in cases:
        name, said = case["name"], "; ".join(case["reasons"])
        write_case(study.folder, name, [case | {"reasons": said}])
        took = "never" if case["seconds_to_safe"] is None else f"{case['seconds_to_safe']:.2f}"
        passed = "yes" if case["passed"] else "NO"
        grid.rows.append([name, took, f"{case['deadline']:g}", case["outcome"], passed])
        reasons.rows.append([name, said])
    failures = [f"{case['name']} was not safe in time" for case in cases if not case["passed"]]
    return _Part(cases, [grid, reasons], failures)


def _sensor_part(
    study: StudyRun, names: list[str], sea: Sea, vehicle: Vehicle, settings: ControlSettings
) -> _Part:
    jobs = [
        (Scenario(sea, vehicle, seed, LONGEST_CASE), moment)
        for moment in MOMENTS
        for seed in FAULT_SEEDS
    ]
    batches = study.map("wrong sensors", partial(run_faults, settings, names), jobs)
    runs = [run for batch in batches for run in batch]
    columns = ["Case", "When", "Off, m", "Off, °", "Speed, m/s", "If silent"]
    columns += ["Seconds to name", "Passed"]
    grid, cases = Grid(f"A wrong sensor: the worst of {len(FAULT_SEEDS)} seeds", columns, []), []
    for name in names:
        write_case(study.folder, name, [run for run in runs if run["name"] == name])
    for name, moment in product(names, MOMENTS):
        own = [run for run in runs if (run["name"], run["moment"]) == (name, moment)]
        keys = "distance", "turn", "speed", "silent_speed", "seconds_to_name"
        worst, passed = (
            {key: max(run[key] for run in own) for key in keys},
            all(run["passed"] for run in own),
        )
        cases.append({"name": name, "moment": moment, **worst, "passed": passed})
        figures = ["never" if math.isinf(each) else f"{each:.2f}" for each in worst.values()]
        grid.rows.append([name, moment, *figures, "yes" if passed else "NO"])
    failed = (case for case in cases if not case["passed"])
    return _Part(
        cases, [grid], [f"{each['name']} {each['moment']} is past a limit" for each in failed]
    )


def study_faults(
    names: Sequence[str] | None,
    sea_name: str,
    ardusub: str,
    launch: Mapping[str, Any],
    out: Path | None,
) -> bool:
    """Whether every case passed. `launch` holds launch arguments for each case."""
    names, sea = choose(names, [*STUDY_CASES, *CASES]), load_sea(sea_name)
    sea = changed(sea, water_depth=max(sea.water_depth, WATER_DEPTH))
    arguments = {**launch, "ardusub": choose_firmware(ardusub)}
    autopilot = "the stand-in" if arguments["ardusub"] == STAND_IN else "ArduSub SITL"
    with running("faults", out, None) as study:
        write_json(study.folder / "sea.yaml", sea.model_dump(mode="json"))
        parts, facts = [], []
        if in_graph := [name for name in names if name in STUDY_CASES]:
            parts.append(_graph_part(study, in_graph, arguments))
            facts.append(f"The ROS graph is simulated with {autopilot} in the loop.")
        if wrong := [name for name in names if name in CASES]:
            vehicle, settings = load_vehicle(launch["vehicle"]), load_control(launch["settings"])
            parts.append(_sensor_part(study, wrong, sea, vehicle, settings))
            facts.append("Wrong sensors are simulated in one process, with the shipped model.")
        cases = [case for part in parts for case in part.cases]
        failures = [failure for part in parts for failure in part.failures]
        facts.append(f"{len(cases) - len(failures)} of {len(cases)} cases passed.")
        grids = [grid for part in parts for grid in part.grids]
        results = {"cases": cases, "autopilot": autopilot}
        write_study(study.folder, "Faults", facts, grids, results, failures)
        study.shown += [part.grids[0] for part in parts]
    return not failures
