"""What the hold point is doing, for a display and in words."""

import math

import numpy as np

from wavehold.core.state import AXES
from wavehold.guidance.leader import Leader
from wavehold.guidance.orders import Cause, Progress
from wavehold.guidance.path import length
from wavehold.guidance.smoothing import DOWN, HEADING, ROLL

SHOWN_PLACES = 200


def progress_of(leader: Leader) -> Progress:
    if not leader.started:
        return Progress()
    altitude = None if leader.ground is None else float(leader.ground - leader.goal[DOWN])
    cause = leader.pause_cause if leader.paused else leader.hindrance
    if altitude is not None and math.isnan(leader.bottom):
        cause = cause or Cause.NO_RANGE
    if leader.at_rest and not leader.paused:
        return Progress(altitude=altitude, cause=cause)
    paths = [each.rest() for each in (leader.path, leader.paused) if each]
    places = np.vstack([leader.smoother.pose[:ROLL], leader.pose[:ROLL], *paths])
    shown = np.linspace(0, len(places) - 1, min(len(places), SHOWN_PLACES)).round().astype(int)
    task = leader.paused.kind if leader.paused else leader.doing
    outline = () if task == "steering" else tuple(map(tuple, places[shown, :3].tolist()))
    remaining = length(places) if outline else 0.0
    return Progress(task, leader.paused is not None, remaining, outline, altitude, cause)


def intention_of(leader: Leader) -> str:
    """What it has been told to do, for people."""
    progress, goal = progress_of(leader), leader.goal
    if progress.paused or progress.task in ("route", "orbit"):
        return f"{progress.cause or f'on the {progress.task}'}; {progress.remaining:.1f} m to go"
    height = f"{goal[DOWN]:.2f} m deep"
    if progress.altitude is not None:
        height = f"{progress.altitude:.2f} m above the bottom"
    tilts = zip(AXES[3:5], np.degrees(leader.goal_tilt).round(), strict=True)
    parts = [f"holding {height}", f"heading {round(math.degrees(goal[HEADING])) % 360} degrees"]
    parts += [f"{axis} {angle:g} degrees" for axis, angle in tilts if angle]
    return "; ".join(filter(None, (", ".join(parts), progress.cause)))
