"""The commands of lost-vehicle prediction."""

from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from wavehold.cli.options import Cluster, MapName, ModelOut, Out, TrainingFile
from wavehold.core.errors import WaveholdError, require_extra

commands, studies, fits = typer.Typer(), typer.Typer(), typer.Typer()
forecast = typer.Typer(no_args_is_help=True, help="Predict where a lost vehicle is.")
commands.add_typer(forecast, name="forecast")

Trials = Annotated[int, Option(metavar="N", min=1, max=1000, help="Settings that a search tries.")]
Tracks = Annotated[
    Path | None,
    Option(
        metavar="DIR",
        help="Holds snapir/, gliders/ and iver2/; else $WAVEHOLD_DATA/tracks, else simulated.",
    ),
]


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
    paths: Annotated[
        list[Path],
        Argument(
            metavar="[MODEL] TRACK",
            help="The lost vehicle's log, up to its last fix. A model of your own is optional.",
        ),
    ],
    horizon: Annotated[float, Option(metavar="SECONDS", help="How far past the track's end.")],
    out: Annotated[
        list[Path] | None,
        Option(metavar="FILE", help="A .csv, .geojson, .gpx or .html file; may be repeated."),
    ] = None,
    plan: Annotated[
        Path | None, Option(metavar="FILE", help="Its mission: .plan, .waypoints, .gpx or .csv.")
    ] = None,
    next_waypoint: Annotated[
        int | None, Option(metavar="N", help="Where it was making for; by default, from its track.")
    ] = None,
    current: Annotated[
        str | None,
        Option(metavar="TEXT|FILE", help="'0.3 m/s towards 120', 'unknown', a CSV or a NetCDF."),
    ] = None,
    wind: Annotated[
        str | None, Option(metavar="TEXT|FILE", help="'15 kn from 270', 'calm', a CSV or a NetCDF.")
    ] = None,
    current_error: Annotated[
        float | None, Option(metavar="M/S", help="The current's deviation on each axis.")
    ] = None,
    speed: Annotated[
        float | None,
        Option(metavar="M/S", help="Its top speed through the water; by default, from its track."),
    ] = None,
    endurance: Annotated[
        float | None, Option(metavar="SECONDS", help="How long it can run on from the last fix.")
    ] = None,
    time: Annotated[
        str | None, Option(metavar="UTC", help="Of the last fix, if the track's clock has no date.")
    ] = None,
    column_map: MapName = None,
    every: Annotated[
        float | None, Option(metavar="SECONDS", help="Between rows; by default at most 600 rows.")
    ] = None,
    until: Annotated[
        float | None, Option(metavar="T", help="Ignore the track after this time on its clock.")
    ] = None,
    origin: Annotated[
        str | None, Option(metavar="LAT,LON", help="Where x and y are 0, in a log with no lat.")
    ] = None,
) -> None:
    """Say where to search if it carries on, follows its plan, or stops and drifts."""
    arguments: dict[str, Any] = locals() | {"out": out or []}
    from wavehold.forecast.request import Request, answer

    answer(Request(**arguments))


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
    tracks: Tracks = None,
    settings: TrainingFile = None,
    trials: Trials = 16,
    cluster: Cluster = None,
) -> None:
    """Lost-vehicle prediction: three networks, three baselines and four searches."""
    for module in ("torch", "optuna"):
        require_extra(module, "train", "this study")
    from wavehold.forecast.study.networks import run_study

    run_study(out, tracks, settings, trials, cluster)


@studies.command("lost-vehicle")
def study_lost(
    out: Out = None,
    tracks: Tracks = None,
    settings: TrainingFile = None,
    losses: Annotated[int, Option(metavar="N", min=1, max=10_000, help="Of each kind.")] = 300,
    cluster: Cluster = None,
) -> None:
    """The forecast on held-out tracks, and its search areas on simulated losses."""
    require_extra("torch", "train", "this study")
    from wavehold.forecast.study.lost import run_study

    run_study(out, tracks, settings, losses, cluster)
