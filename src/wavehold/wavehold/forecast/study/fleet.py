"""The tracks that the studies score."""

import os
import sys
from dataclasses import dataclass
from pathlib import Path

from wavehold.core.errors import WaveholdError
from wavehold.forecast.simulated import survey
from wavehold.forecast.track import Track, track_from
from wavehold.logs.mapping import load_map
from wavehold.logs.reading import read_log

CREDIT = (
    "Real tracks: Snapir from ansfl/A-KIT (Cohen and Klein, 2025), gliders from c-proof/pyglider, "
    "and Iver2 from gregorymurad/marineRobotics"
)


@dataclass(frozen=True)
class Group:
    """One kind of vehicle's tracks."""

    name: str
    tracks: list[Track]
    horizon: float | None
    times: tuple[float, ...]  # ahead, at which it is scored


@dataclass(frozen=True)
class Fleet:
    source: str
    first: Group
    second: Group
    unseen: Group | None = None  # forecast by the first group's model


def measured_fleet(folder: Path) -> Fleet:
    def read(name: str, least: int, column_map: str | None = None) -> list[Track]:
        if len(paths := sorted((folder / name).glob("*.csv"))) < least:
            raise WaveholdError(f"{folder / name}: needs at least {least} tracks as .csv files")
        return [track_from(read_log(path, load_map(column_map))) for path in paths]

    iver = read("iver2", 0, "iver2")
    return Fleet(
        CREDIT,
        Group("Snapir", read("snapir", 3), None, (1, 10, 30)),
        Group("gliders", read("gliders", 2), 10800, (3600, 10800)),
        Group("Iver2", iver, None, (10, 30)) if iver else None,
    )


def simulated_fleet() -> Fleet:
    first = [track_from(survey(seed)) for seed in (100, 101, 102)]
    second = [track_from(survey(seed, 800, (-71.0, 179.999))) for seed in (103, 104)]
    return Fleet(
        "Simulated tracks, which say nothing of a real vehicle",
        Group("surveys", first, None, (1, 10, 30)),
        Group("polar surveys", second, 60, (10, 60)),
    )


def fleet_from(tracks: Path | None) -> Fleet:
    if tracks is None and (data := os.environ.get("WAVEHOLD_DATA")):
        tracks = Path(data, "tracks")
    if tracks is None:
        print("note: no --tracks, so the tracks are simulated", file=sys.stderr)
    return measured_fleet(tracks) if tracks else simulated_fleet()
