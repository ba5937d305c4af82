"""`wavehold bench`."""

import json
import sys
from dataclasses import asdict

from wavehold.cli.ros import why_no_ros
from wavehold.studies.bench import Cost, in_process, over_ros


def _line(cost: Cost) -> str:
    line = f"{cost.name}: {cost.ours:.3g} {cost.unit}"
    if cost.baseline is not None:
        line += f", against {cost.baseline:.3g}: {cost.baseline / cost.ours:.0f} times faster"
    return f"{line} ({cost.note})" if cost.note else line


def run_bench(as_json: bool) -> None:
    suites = [in_process()]
    if problem := why_no_ros():
        print(f"note: skipping the ROS cases: {problem}", file=sys.stderr)
    else:
        suites.append(over_ros())
    costs = []
    for cost in (cost for suite in suites for cost in suite):
        costs.append(asdict(cost))
        print(_line(cost), file=sys.stderr if as_json else sys.stdout, flush=True)
    if as_json:
        print(json.dumps({"cases": costs}))
