"""A mission plan from QGroundControl's .plan, a MAVLink waypoint file, a GPX or a CSV."""

import json
import math
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from wavehold.core.errors import WaveholdError
from wavehold.core.state import Array
from wavehold.forecast.columns import read_named
from wavehold.forecast.geodesy import centred, offset_between
from wavehold.forecast.plan import Plan
from wavehold.logs.headers import parse_header, unit_in
from wavehold.logs.text import Text, read_text

MAX_BYTES, MAX_WAYPOINTS = 20_000_000, 5000
FURTHEST = 300_000.0  # m from the last fix. A plan that lies further off is another mission's
FASTEST = 10.0  # m/s. A greater speed is an aircraft's default, which the vehicle cannot reach
# MAV_CMD and MAV_FRAME of the MAVLink common set.
WAYPOINT, LOITER_FOR_EVER, LOITER_TURNS, LOITER_TIME, RETURN, LAND = range(16, 22)
SPLINE, NAV_DELAY, JUMP, CHANGE_SPEED = 82, 93, 177, 178
GOES_TO = (WAYPOINT, LOITER_FOR_EVER, LOITER_TURNS, LOITER_TIME, LAND, SPLINE)
GLOBAL_FRAMES, TERRAIN_FRAMES = (0, 3, 5, 6), (10, 11)


class Item(NamedTuple):
    number: int
    command: int
    frame: int
    parameters: list[float]  # seven, which end in the latitude, longitude and altitude


def _visits(items: list[Item], home: list[float]) -> Iterator[tuple[float, ...]]:
    """Latitude, longitude, depth, speed, wait and number, as an autopilot would run the items."""
    rows = {item.number: row for row, item in enumerate(items)}
    row, speed, place, jumped = 0, math.nan, [math.nan] * 2, dict[int, int]()
    for _ in range(4 * MAX_WAYPOINTS):  # a loop may have no end
        if row == len(items):
            return
        number, command, frame, (first, second, _, _, lat, lon, altitude) = items[row]
        row += 1
        if command == CHANGE_SPEED and first < 2 and 0 < second <= FASTEST:
            speed = second
        elif command == JUMP and (second < 0 or jumped.get(row, 0) < second):
            if first not in rows:
                raise ValueError(f"item {number} jumps to {first:g}, which is not there")
            jumped[row], row = jumped.get(row, 0) + 1, rows[int(first)]
        elif command == RETURN and any(home):
            yield *home, math.nan, speed, 0.0, number
            return
        elif command == NAV_DELAY and first > 0:
            yield *place, math.nan, speed, first, number
        elif command in GOES_TO:
            if frame not in (*GLOBAL_FRAMES, *TERRAIN_FRAMES):
                raise ValueError(
                    f"item {number} is in frame {frame}, not in latitude and longitude"
                )
            place = [lat, lon] if lat or lon else place  # 0, 0 means where it is
            # To ArduSub, an altitude of 0 means the present one.
            depth = -altitude if frame in GLOBAL_FRAMES and altitude < 0 else math.nan
            waits = {WAYPOINT: first, SPLINE: first, LOITER_TIME: first, LOITER_FOR_EVER: math.inf}
            wait = max(waits.get(command, 0.0), 0.0)
            yield *place, 0.0 if command == LAND else depth, speed, wait, number
            if command == LOITER_FOR_EVER:
                return


def _mission(items: list[Item], home: list[float]) -> Array:
    visits = np.array([*_visits(items, home)]).reshape(-1, 6)
    return np.asarray(visits[np.isfinite(visits[:, 0])][: max(MAX_WAYPOINTS, len(items))])


def _plan_items(entries: list[Any]) -> Iterator[Item]:
    for entry in entries:
        if entry["type"] == "SimpleItem":
            given = [*entry["params"], *entry.get("coordinate", ())][:7]
            parameters = [float(each or 0) for each in given]
            yield Item(int(entry.get("doJumpId", 0)), entry["command"], entry["frame"], parameters)
        elif "Items" in (inner := entry.get("TransectStyleComplexItem", {})):
            yield from _plan_items(inner["Items"])
        else:
            raise ValueError(
                f"its '{entry.get('complexItemType')}' lists no waypoints; download the mission "
                "from the vehicle, and save that"
            )


def _from_qgc(content: str) -> Array:
    mission = json.loads(content)["mission"]
    home = [float(each or 0) for each in mission.get("plannedHomePosition", [0, 0])[:2]]
    return _mission([*_plan_items(mission["items"])], home)


def _from_waypoints(content: str) -> Array:
    items = []
    for number, line in enumerate(content.splitlines()[1:], 2):
        cells = re.split(r"[\s,;]+", line.partition("#")[0].strip(" \t,;"))
        if cells == [""]:
            continue
        try:
            index, _, frame, command, *parameters, _ = map(float, cells)
        except ValueError:
            parameters = []
        if len(parameters) != 7:
            raise ValueError(f"line {number} is not 12 numbers with decimal points")
        items.append(Item(int(index), int(command), int(frame), [*np.nan_to_num(parameters)]))
    # ArduPilot keeps its home as item 0.
    if items and items[0][:2] == (0, WAYPOINT):
        return _mission(items[1:], items[0].parameters[4:6])
    return _mission(items, [0, 0])


def _numbered(lat_lon_depth_speed: Any) -> Array:
    count = len(rows := np.array(lat_lon_depth_speed, dtype=float).reshape(-1, 4))
    return np.column_stack([rows, np.zeros(count), np.arange(1, count + 1)])


def _from_gpx(content: str) -> Array:
    import gpxpy

    try:
        document = gpxpy.parse(content)
    except gpxpy.gpx.GPXException as error:
        raise ValueError(error) from None
    if len(routes := [route for route in document.routes if route.points]) > 1:
        raise ValueError(f"it holds {len(routes)} routes; export only the mission's")
    points: list[Any] = routes[0].points if routes else document.waypoints
    rows = _numbered(
        [
            (at.latitude, at.longitude, at.elevation, None)
            for at in points or document.walk(only_points=True)
        ]
    )
    rows[:, 2] = np.where(rows[:, 2] <= 0, -rows[:, 2], np.nan)
    return rows


def _plan_column(label: str) -> tuple[str, str] | None:
    name, unit = parse_header(label)
    if name in ("lat", "lon", "depth"):
        return name, unit
    return ("speed", unit_in(label, "vn")) if re.match(r"\W*speed", label, re.I) else None


def _from_csv(text: Text) -> Array:
    kinds = {"lat": "lat", "lon": "lon", "depth": "depth", "speed": "vn"}
    sheet, table = read_named(text, _plan_column, kinds)
    if missing := [name for name in ("lat", "lon") if name not in table]:
        raise sheet.no_column(
            " or ".join(missing), "; a plan may also be a .plan, .waypoints or GPX"
        )
    rows = table.stacked([*kinds])
    if (blank := np.isnan(rows[:, :2]).any(axis=1)).any():
        raise ValueError(f"line {table.lines[blank.argmax()]} lacks its latitude or longitude")
    if (rows[:, 2] < 0).any():
        raise ValueError("a depth is negative; depth counts downwards")
    if ((rows[:, 3] <= 0) | (rows[:, 3] > FASTEST)).any():
        raise ValueError(f"a speed does not lie between 0 and {FASTEST:g} m/s")
    return _numbered(rows)


def _waypoints(text: Text) -> Array:
    content = text.content[:].decode("utf-8-sig", "replace").strip()
    if content.startswith("QGC WPL"):
        return _from_waypoints(content)
    if content.startswith("{"):
        return _from_qgc(content)
    return _from_gpx(content) if "<gpx" in content[:2000] else _from_csv(text)


def read_plan(path: Path, last_fix: Array) -> Plan:
    """The format is told from the content."""
    if len((text := read_text(path)).content) > MAX_BYTES:
        raise WaveholdError(f"{path}: a plan may hold {MAX_BYTES // 10**6} MB")
    try:
        rows = _waypoints(text)
    except WaveholdError:
        raise
    except (
        ArithmeticError,
        AttributeError,
        KeyError,
        RecursionError,
        TypeError,
        ValueError,
    ) as error:
        problem = f"it lacks {error}" if isinstance(error, KeyError) else str(error)
        raise WaveholdError(f"{path}: not a plan that can be read: {problem:.200}") from None
    if not 0 < len(rows) <= MAX_WAYPOINTS:
        raise WaveholdError(
            f"{path}: holds {len(rows)} waypoints, and a plan has 1 to {MAX_WAYPOINTS}"
        )
    lat, lon, *rest = rows.T
    if (wrong := ~((np.abs(lat) <= 90) & (np.abs(lon) <= 360))).any():
        raise WaveholdError(
            f"{path}: waypoint {rest[-1][wrong.argmax()]:.0f} is not a latitude and a longitude in "
            "degrees"
        )
    # Straight distances, since the far side of the Earth also lies near 0 in the tangent plane.
    apart = np.linalg.norm(centred(lat, lon) - centred(*last_fix), axis=1)
    if apart.min() > FURTHEST:
        raise WaveholdError(
            f"{path}: its nearest waypoint lies {apart.min() / 1000:.0f} km from the last fix; "
            "check that it is this mission's, in degrees, and that lat and lon are not swapped"
        )
    return Plan(offset_between(last_fix, centred(lat, lon)), *rest)
