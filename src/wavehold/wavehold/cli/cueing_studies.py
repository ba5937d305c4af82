"""The studies and the training of motion cueing."""

import re
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML

from wavehold.cueing.factory import Rig, make_drive
from wavehold.cueing.horizons import SHIPPED_POLICY, load_policy
from wavehold.cueing.traces import Trace
from wavehold.errors import WaveholdError, require_extra
from wavehold.files import new_file, new_folder, next_run_folder, write_json
from wavehold.logs.table import write_table
from wavehold.parallel import workers
from wavehold.report.cueing import notice_lines
from wavehold.report.cueing_study import limit_grid, ratio_grid, write_study
from wavehold.report.page import write_page
from wavehold.report.terminal import progress_bars, show
from wavehold.settings import overlay
from wavehold.studies import cueing_limits, cueing_policy
from wavehold.studies.cueing import TEST_SEEDS, run_case, verdict
from wavehold.studies.driving import CREDITS, manoeuvres, recorded_drives
from wavehold.weights import require_replaceable


def study(
    rig: Rig,
    traces: Sequence[Trace],
    data: Path | None,
    preview: float,
    policy: Path | None,
    out: Path | None,
    cluster: str | None,
) -> None:
    for module in ("optuna", "piqp", "torch"):
        require_extra(module, "train", "this study")
    recorded = recorded_drives(data, rig.settings.safety) if data else []
    traces, out = [*(traces or manoeuvres(TEST_SEEDS)), *recorded], out or next_run_folder("cueing")
    make_drive(rig.workspace, rig.with_method("adaptive"), preview, policy)  # fails early
    with new_folder(out) as folder, progress_bars() as bars, workers(cluster) as pool:
        task = bars.add_task("traces", total=1 + len(traces))
        training = manoeuvres(cueing_policy.TRAINING_SEEDS)
        selector = cueing_policy.fit_selector(rig.workspace, rig.settings, training)
        stored = load_policy(policy or SHIPPED_POLICY)
        job, cases = partial(run_case, rig, stored, selector, preview), []
        bars.advance(task)
        for number, case in enumerate(pool.map(job, traces), start=1):
            for method, ride in case.rides.items():
                stem = re.sub(r"\W+", "-", f"{number} {case.trace[:80]} {method}")
                write_table(folder / f"{stem}.csv", ride.columns())
            cases.append(case)
            bars.advance(task)
        settings = rig.description() | {"preview": preview}
        results = {"cases": [row for case in cases for row in case.as_json()]}
        write_json(
            folder / "results.json", results | {"verdict": verdict(cases), "settings": settings}
        )
        notes = [f"{trace.name}: {note}" for trace in traces for note in trace.notes] + [
            f"{case.trace}, {method}, {notice}"
            for case in cases
            for method, ride in case.rides.items()
            for notice in notice_lines(ride)
        ]
        facts = [verdict(cases), f"The preview is {preview:g} s.", *[CREDITS] * bool(recorded)]
        write_study(folder / "report.html", cases, facts, notes, settings)
    show(ratio_grid(cases))
    print(*facts, *(f"note: {note}" for note in notes), f"Report: {out / 'report.html'}", sep="\n")


def limits(rig: Rig, steps: int, out: Path | None, cluster: str | None) -> int:
    """Gives 1 if any limit broke."""
    out, cases = out or next_run_folder("cueing-limits"), list[dict[str, Any]]()
    with new_folder(out) as folder, progress_bars() as bars, workers(cluster) as pool:
        found = pool.map(partial(cueing_limits.run_case, rig, steps), cueing_limits.METHODS)
        for case, peaks in bars.track(found, len(cueing_limits.METHODS), description="methods"):
            write_table(folder / f"{case['method']}.csv", peaks)
            cases.append(case)
        write_json(folder / "results.json", {"cases": cases, "settings": rig.description()})
        facts = [f"{steps:,} steps of random and extreme input for each method."]
        grid = limit_grid(cases)
        write_page(folder / "report.html", "Platform limits", facts, [grid], [], rig.description())
    show(grid)
    print(f"Report: {out / 'report.html'}")
    return int(not all(case["kept"] for case in cases))


def policy(rig: Rig, traces: Sequence[Trace], out: Path) -> None:
    require_replaceable(out)
    with progress_bars() as bars:
        advance = partial(bars.advance, bars.add_task("updates", total=cueing_policy.UPDATES))
        traces = traces or manoeuvres(cueing_policy.TRAINING_SEEDS)
        trained, scores = cueing_policy.fit_policy(
            rig.workspace, rig.settings, traces, advance=advance
        )
    trained.save(out, scores)
    print(
        f"On held-out labels from 0 to 1: RMSE {scores['rmse']:.4f}, MAE {scores['mae']:.4f}, "
        f"R² {scores['r2']:.3f}.\nPolicy: {out}"
    )


def settings(rig: Rig, traces: Sequence[Trace], out: Path, cluster: str | None) -> None:
    require_extra("optuna", "train", "tuning")
    from wavehold.studies.cueing_tuning import MPC_TRIALS, WASHOUT_TRIALS, tune, tuning_traces

    if out.exists():
        raise WaveholdError(f"{out} exists already; choose another name")
    with new_file(out) as partial_file, progress_bars() as bars, workers(cluster) as pool:
        task = bars.add_task("trials", total=3 * WASHOUT_TRIALS + MPC_TRIALS)
        found = tune(
            rig.workspace,
            rig.settings,
            traces or tuning_traces(),
            pool,
            partial(bars.advance, task),
        )
        yaml = YAML()
        yaml.default_flow_style = None
        yaml.dump(overlay(rig.settings.model_dump(mode="json"), found), partial_file)
    print(f"Settings: {out}")
