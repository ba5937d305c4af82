"""`wavehold fit cueing-...`: train or tune, and write the file."""

from collections.abc import Sequence
from pathlib import Path

from ruamel.yaml import YAML

from wavehold.core.errors import WaveholdError, require_extra
from wavehold.core.settings import overlay
from wavehold.cueing.factory import Setup
from wavehold.cueing.traces import Trace, manoeuvres
from wavehold.cueing.training import foresight, policy
from wavehold.models.weights import require_replaceable
from wavehold.report.running import advancing
from wavehold.report.terminal import progress_bars
from wavehold.util.files import new_result
from wavehold.util.parallel import workers


def write_policy(setup: Setup, traces: Sequence[Trace], out: Path) -> None:
    require_replaceable(out)
    with new_result(out) as target, progress_bars() as bars:
        advance = advancing(bars, "updates", policy.UPDATES)
        traces = traces or manoeuvres(policy.TRAINING_SEEDS)
        trained, scores = policy.fit_policy(setup, traces, advance)
        trained.save(target, scores)
    print(
        f"On held-out labels from 0 to 1: RMSE {scores['rmse']:.4f}, MAE {scores['mae']:.4f}, "
        f"R² {scores['r2']:.3f}.\nPolicy: {out}"
    )


def write_foresight(setup: Setup, traces: Sequence[Trace], out: Path) -> None:
    require_replaceable(out)
    with new_result(out) as target, progress_bars() as bars:
        advance = advancing(bars, "updates", foresight.OWN_UPDATES if traces else foresight.UPDATES)
        trained, scores = foresight.fit_foresight(traces, setup.settings.safety, advance)
        trained.save(target, scores)
    print(f"In validation it misses {scores['missed']:.0%} of the coming motion's power.")
    print(f"Foresight: {out}, for mpc.foresight in the settings")


def write_settings(setup: Setup, traces: Sequence[Trace], out: Path, cluster: str | None) -> None:
    require_extra("optuna", "train", "tuning")
    from wavehold.cueing.training.tuning import MPC_TRIALS, WASHOUT_TRIALS, tune, tuning_traces

    if out.exists():
        raise WaveholdError(f"{out} exists already; choose another name")
    with new_result(out) as target, progress_bars() as bars, workers(cluster) as pool:
        advance = advancing(bars, "trials", 3 * WASHOUT_TRIALS + MPC_TRIALS)
        found = tune(setup, traces or tuning_traces(), pool, advance)
        yaml = YAML()
        yaml.default_flow_style = None
        yaml.dump(overlay(setup.settings.model_dump(mode="json"), found), target)
    print(f"Settings: {out}")
