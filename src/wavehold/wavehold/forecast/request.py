"""`wavehold forecast predict`: read what the user gave, forecast, and write the files."""

import math
import sys
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

import numpy as np

from wavehold.core.errors import WaveholdError
from wavehold.forecast.drift import Sea
from wavehold.forecast.export import SUFFIXES, write_forecast
from wavehold.forecast.flow import Loss
from wavehold.forecast.flow_files import FASTEST, read_flow
from wavehold.forecast.model import load_forecast_model
from wavehold.forecast.plan_files import FASTEST as FASTEST_VEHICLE
from wavehold.forecast.plan_files import read_plan
from wavehold.forecast.prediction import Circumstances, predict, times_ahead
from wavehold.forecast.summary import forecast_lines
from wavehold.forecast.track import Track, origin_from, read_track
from wavehold.logs.export import require_output
from wavehold.logs.log import EPOCH_SECONDS
from wavehold.util.files import new_result


@dataclass(frozen=True)
class Request:
    """The command's arguments, under their own names."""

    paths: list[Path]
    horizon: float
    out: list[Path]
    plan: Path | None
    next_waypoint: int | None
    current: str | None
    wind: str | None
    current_error: float | None
    speed: float | None
    endurance: float | None
    time: str | None
    column_map: str | None
    every: float | None
    until: float | None
    origin: str | None


def _check(request: Request) -> None:
    if len(request.paths) > 2 or request.paths[-1].suffix == ".safetensors":
        raise WaveholdError("give the lost vehicle's track, or a model and then that track")
    for path in request.out:
        for source in filter(None, (*request.paths, request.plan, request.current, request.wind)):
            require_output(path, Path(source), *SUFFIXES)
    if request.until is not None and math.isnan(request.until):
        raise WaveholdError("--until must be a time on the track's clock")
    if request.next_waypoint is not None and not request.plan:
        raise WaveholdError("--next-waypoint needs --plan")
    for name, value, least, most in (
        ("speed", request.speed, 0.01, FASTEST_VEHICLE),
        ("current-error", request.current_error, 0.001, FASTEST["current"]),
        ("endurance", request.endurance, 0, math.inf),
    ):
        if value is not None and not least <= value <= most:
            raise WaveholdError(f"--{name} must lie between {least:g} and {most:g}")


def _utc(text: str | None, track: Track) -> float | None:
    if text is None:
        return float(track.t[-1]) if track.t[-1] > EPOCH_SECONDS[0] else None
    try:
        moment = datetime.fromisoformat(text.strip())
    except ValueError:
        raise WaveholdError(f"--time '{text}' is not a time such as 2024-03-01T10:00:00") from None
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()


def _circumstances(request: Request, track: Track) -> Circumstances:
    plan = read_plan(request.plan, track.location[-1]) if request.plan else None
    depths = np.concatenate([[0], track.trail.depth, plan.depth if plan else []])
    lat, lon = track.location[-1]
    utc, horizon = _utc(request.time, track), track.end - track.t[-1] + request.horizon
    loss = Loss((lat, lon), track.t[-1], utc, horizon, np.nanmax(depths))
    sea = None
    if (request.current, request.wind, request.current_error) != (None,) * 3:
        current = read_flow("current", request.current, loss)
        wind = read_flow("wind", request.wind, loss)
        sea = Sea(current, wind, request.current_error)
    endurance = math.inf if request.endurance is None else request.endurance
    return Circumstances(sea, plan, request.next_waypoint, request.speed, endurance)


def answer(request: Request) -> None:
    _check(request)
    *model_file, track_file = request.paths
    model = load_forecast_model(*model_file) if model_file else None
    ahead = times_ahead(model, request.horizon, request.every)
    end = math.inf if request.until is None else request.until
    origin = origin_from(request.origin or "")
    track, log_warnings = read_track(track_file, request.column_map, origin, end)
    known = _circumstances(request, track)
    found = predict(model, track, track.end + ahead, known)
    for warning in found.warnings:
        print(f"warning: {warning}", file=sys.stderr)
    found.warnings.extend(log_warnings)
    for path in request.out:
        with new_result(path) as target:
            write_forecast(target, track, found)
    print(*forecast_lines(track, found), sep="\n")
    if request.out:
        print(f"Wrote {', '.join(map(str, request.out))}")
    if known.sea is None:
        print("If it may have stopped and drifted, give --current and --wind, or --current unknown")
