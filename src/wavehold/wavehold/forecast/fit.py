"""`wavehold forecast train`: read the tracks, tune, train, and show the validation."""

import sys
from pathlib import Path

from wavehold.core.errors import require_extra
from wavehold.core.settings import changed
from wavehold.forecast.model import METHODS, ForecastModel, save_forecast
from wavehold.forecast.settings import load_forecast
from wavehold.forecast.track import DUMMY_ORIGIN, read_track
from wavehold.forecast.trained import choose
from wavehold.forecast.training import prepare, train
from wavehold.models.weights import require_replaceable
from wavehold.report.running import advancing
from wavehold.report.scores import Grid
from wavehold.report.terminal import progress_bars, show
from wavehold.util.files import new_result
from wavehold.util.parallel import workers


def format_number(value: float) -> str:
    return f"{value:.0f}" if 1e3 <= value < 1e6 else f"{value:.3g}"


def validation_grid(model: ForecastModel) -> Grid:
    leads, rmse = model.frame.leads, model.validation.rmse
    level, vertical = choose(model, leads)
    rows = [
        [
            f"{lead:.3g}" if lead < 100 else f"{lead:.0f}",
            *map(format_number, rmse[0, :, place]),
            METHODS[level[place]],
            METHODS[vertical[place]] if model.has_depth else "",
        ]
        for place, lead in enumerate(leads)
    ]
    header = ["s ahead", *(name.replace(" ", "\n") for name in METHODS), "position by", "depth by"]
    return Grid("Horizontal RMS error in validation, in metres", header, rows)


def fit_model(
    paths: list[Path],
    out: Path,
    horizon: float | None,
    column_map: str | None,
    settings_file: Path | None,
    sampler: str | None,
    trials: int,
    journal: Path | None,
    cluster: str | None,
) -> None:
    require_replaceable(out)
    require_extra("torch", "train", "training")
    settings = load_forecast(settings_file)
    settings = settings if horizon is None else changed(settings, horizon=horizon)
    tracks = [read_track(path, column_map, DUMMY_ORIGIN)[0] for path in paths]
    for signal in ("depth", "attitude"):
        if lacking := [track.name for track in tracks if getattr(track, signal) is None]:
            print(f"note: no {signal} in {lacking[0]}, so the model uses none", file=sys.stderr)
    dataset = prepare(tracks, settings)
    with new_result(out) as target, progress_bars() as bars:
        if sampler is not None:
            require_extra("optuna", "train", "--search")
            from wavehold.forecast.tuning import tune
            from wavehold.util.search import best

            advance = advancing(bars, "searching", trials)
            with workers(cluster) as pool:
                tried = tune(dataset, settings, sampler, trials, pool, journal, advance)
            found = ", ".join(f"{name} {value:.3g}" for name, value in best(tried).values.items())
            print(f"Search: cost {tried[0].cost:.3f} to {best(tried).cost:.3f} with {found}")
            settings = changed(settings, **best(tried).values)
        advance = advancing(bars, "training", settings.members * dataset.updates(settings))
        model = train(dataset, settings, advance)
        save_forecast(model, target)
    show(validation_grid(model))
    print(f"Model: {out} (up to {model.horizon:g} s ahead, from {len(dataset.past)} cases)")
