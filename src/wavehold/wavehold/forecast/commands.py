"""The commands of lost-vehicle prediction."""

import math
import sys
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from wavehold.cli.options import Cluster, MapName, ModelOut, Out, TrainingFile
from wavehold.core.errors import WaveholdError, require_extra

commands, studies, fits = typer.Typer(), typer.Typer(), typer.Typer()
forecast = typer.Typer(no_args_is_help=True, help="Predict where a lost vehicle is.")
commands.add_typer(forecast, name="forecast")

Trials = Annotated[int, Option(metavar="N", min=1, max=1000, help="Settings that a search tries.")]


@forecast.command()
def train(
    tracks: Annotated[
        list[Path], Argument(metavar="TRACK...", help="Logs with lat and lon, or with x and y.")
    ],
    out: ModelOut,
    horizon: Annotated[
        float | None,
        Option(metavar="SECONDS", help="How far ahead to learn; by default what the tracks bear."),
    ] = None,
    column_map: MapName = None,
    settings: TrainingFile = None,
    search: Annotated[
        str | None,
        Option(metavar="NAME", help="First tune the network by awoa, woa, bayesian or random."),
    ] = None,
    trials: Trials = 20,
    journal: Annotated[
        Path | None, Option(metavar="DIR", help="Keeps each trial, so that a search can resume.")
    ] = None,
    cluster: Cluster = None,
) -> None:
    """Learn how a vehicle moves from its earlier tracks."""
    from wavehold.forecast.fit import fit_model

    if search is None and (journal or cluster):
        raise WaveholdError("--journal and --cluster need --search")
    fit_model(tracks, out, horizon, column_map, settings, search, trials, journal, cluster)


@forecast.command()
def predict(
    model: Annotated[Path, Argument(help="From `wavehold forecast train`.")],
    track: Annotated[Path, Argument(help="The lost vehicle's log, up to its last fix.")],
    horizon: Annotated[float, Option(metavar="SECONDS", help="How far past the track's end.")],
    out: Annotated[
        list[Path],
        Option(metavar="FILE", help="A .csv, .geojson, .gpx or .html file; may be repeated."),
    ],
    column_map: MapName = None,
    every: Annotated[
        float | None, Option(metavar="SECONDS", help="Between rows; by default the model's step.")
    ] = None,
    until: Annotated[
        float | None, Option(metavar="T", help="Ignore the track after this time on its clock.")
    ] = None,
    origin: Annotated[
        str | None, Option(metavar="LAT,LON", help="Where x and y are 0, in a log with no lat.")
    ] = None,
) -> None:
    """Say where to search, and how wide."""
    from wavehold.forecast import export, prediction
    from wavehold.forecast.model import load_forecast_model
    from wavehold.forecast.track import origin_from, read_track
    from wavehold.logs.export import require_output
    from wavehold.util.files import new_result

    for path in out:
        require_output(path, track, *export.SUFFIXES)
    if until is not None and math.isnan(until):
        raise WaveholdError("--until must be a time on the track's clock")
    trained = load_forecast_model(model)
    ahead = prediction.times_ahead(trained, horizon, every)
    end = math.inf if until is None else until
    cleaned, log_warnings = read_track(track, column_map, origin_from(origin or ""), end)
    found = prediction.predict(trained, cleaned, cleaned.end + ahead)
    for warning in found.warnings:
        print(f"warning: {warning}", file=sys.stderr)
    found.warnings.extend(log_warnings)
    for path in out:
        with new_result(path) as target:
            export.write_forecast(target, cleaned, found)
    print(*export.forecast_lines(cleaned, found), f"Wrote {', '.join(map(str, out))}", sep="\n")


@fits.command("forecast")
def fit_general(
    out: ModelOut,
    missions: Annotated[int, Option(metavar="N", min=20, max=100_000)] = 26_000,
    updates: Annotated[int, Option(metavar="N", min=1, max=10**7)] = 45_000,
) -> None:
    """Train the forecast's general model on simulated missions."""
    require_extra("torch", "train", "training")
    from wavehold.forecast.general.fit import write_general

    write_general(out, missions, updates)


@studies.command("forecast")
def study(
    out: Out = None,
    tracks: Annotated[
        Path | None,
        Option(
            metavar="DIR",
            help="Holds snapir/, gliders/ and iver2/; else $WAVEHOLD_DATA/tracks, else simulated.",
        ),
    ] = None,
    settings: TrainingFile = None,
    trials: Trials = 16,
    cluster: Cluster = None,
) -> None:
    """Lost-vehicle prediction: three networks, three baselines and four searches."""
    for module in ("torch", "optuna"):
        require_extra(module, "train", "this study")
    from wavehold.forecast.study.networks import run_study

    run_study(out, tracks, settings, trials, cluster)
