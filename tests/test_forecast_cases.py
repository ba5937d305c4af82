"""A vehicle that follows its plan or drifts: the files that say how, and where it then is."""

import json
from dataclasses import replace
from datetime import UTC, datetime

import gpxpy
import numpy as np
import pytest
from numpy.testing import assert_allclose

from forecast_rig import log_of
from wavehold import WaveholdError
from wavehold.forecast.commands import predict as predict_command
from wavehold.forecast.drift import Sea
from wavehold.forecast.fates import drifts
from wavehold.forecast.flow import Flow, Loss
from wavehold.forecast.flow_files import read_flow
from wavehold.forecast.geodesy import centred, moved, offset_between
from wavehold.forecast.plan import Plan, follows, progress
from wavehold.forecast.plan_files import read_plan
from wavehold.forecast.plane import encloses, outline_of
from wavehold.forecast.prediction import Circumstances, predict
from wavehold.forecast.study.losses import drift_results, plan_results
from wavehold.forecast.track import track_from
from wavehold.forecast.trail import trail_from
from wavehold.logs.export import as_columns
from wavehold.logs.table import write_table

FIX, KNOT = (44.0, -9.0), 1852 / 3600
NOON = datetime(2024, 3, 1, 12, tzinfo=UTC).timestamp()
LOSS = Loss(FIX, 500.0, NOON, 7200.0, 20.0)
SURVEY = np.array([0, 200, 200 + 30j, 30j, 60j, 200 + 60j])
PLACES = np.column_stack(moved(FIX, SURVEY)).tolist()
T = np.arange(101.0)
NORTHWARD = trail_from(T, T, 0 * T, 0 * T + 10)
STILL = Sea(Flow.steady(0), Flow.steady(0))


@pytest.fixture
def saved(tmp_path):
    def save(text, name="file"):
        (tmp_path / name).write_text(text, "utf-8")
        return tmp_path / name

    return save


def item(number, command, *parameters, frame=3):
    kind = {"type": "SimpleItem", "doJumpId": number, "command": command, "frame": frame}
    return kind | {"params": [*parameters, *[None] * (7 - len(parameters))]}


def qgc(*items):
    return json.dumps({"mission": {"items": items, "plannedHomePosition": [*PLACES[0], 0]}})


ITEMS = [item(n, 16, 0, 0, 0, None, *at, -10) for n, at in enumerate(PLACES, 1)]
WPL = "QGC WPL 110\r\n0\t1\t0\t16\t0\t0\t0\t0\t43.9\t-9\t0\t1\r\n" + "".join(
    f"{n}\t0\t3\t16\t0\t0\t0\tnan\t{lat}\t{lon}\t-10\t1\r\n"
    for n, (lat, lon) in enumerate(PLACES, 1)
)


def gpx(tag):
    return "".join(f'<{tag} lat="{lat}" lon="{lon}"><ele>-10</ele></{tag}>' for lat, lon in PLACES)


@pytest.mark.parametrize(
    "text",
    [
        qgc(*ITEMS),
        qgc(ITEMS[0], {"type": "ComplexItem", "TransectStyleComplexItem": {"Items": ITEMS[1:]}}),
        "\ufeff" + WPL,
        f'<?xml version="1.0"?><gpx><wpt lat="1" lon="2"/><rte>{gpx("rtept")}</rte></gpx>',
        f"<gpx>{gpx('wpt')}</gpx>",
        "lat,lon,depth\n" + "".join(f"{lat},{lon},10\n" for lat, lon in PLACES),
        "Survey 4\nName;Longitude (°W);Latitude;Depth [ft]\n"
        + "".join(f"A;{-lon};{lat};32.8084\n" for lat, lon in PLACES).replace(".", ","),
    ],
    ids=["plan", "survey", "waypoints", "route", "marks", "csv", "spreadsheet"],
)
def test_every_format_gives_the_same_plan(saved, text):
    plan = read_plan(saved(text), np.array(FIX))
    assert_allclose(plan.position, SURVEY, atol=1e-3)
    assert_allclose(plan.depth, 10, atol=1e-3)
    assert plan.number.tolist() == [1, 2, 3, 4, 5, 6]


def test_a_missions_speeds_waits_jumps_and_return_are_run(saved):
    text = qgc(
        item(1, 16, 20, 0, 0, 0, *PLACES[1], -5),
        item(2, 178, 1, 0.5, frame=2),
        item(3, 16, 0, 0, 0, 0, *PLACES[2], 3, frame=10),
        item(4, 177, 1, 1, frame=2),
        item(5, 20, frame=2),
    )
    plan = read_plan(saved(text), np.array(FIX))
    assert_allclose(plan.position, SURVEY[[1, 2, 1, 2, 0]], atol=1e-3)
    assert_allclose(
        [plan.depth[:2], plan.speed[:2], plan.wait[:2]], [[5, np.nan], [np.nan, 0.5], [20, 0]]
    )
    fate = follows(
        replace(plan, position=plan.position - 100), NORTHWARD, STILL, np.array([110.0, 150])
    )
    assert_allclose(fate.offset, [100, 100 + 15j], atol=0.01)
    endless = read_plan(saved(qgc(*ITEMS[:2], item(3, 177, 1, -1))), np.array(FIX))
    assert len(endless.position) == 5000


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (qgc(*ITEMS)[:-9], "not a plan"),
        (qgc(), "0 waypoints"),
        (qgc({"type": "ComplexItem", "complexItemType": "StructureScan"}), "StructureScan"),
        (qgc(item(1, 16, 0, 0, 0, 0, 5, 5, 1, frame=1)), "frame 1"),
        (qgc(ITEMS[0], item(2, 177, 9, 1)), "jumps to 9"),
        (WPL.replace(".", ","), "line 2"),
        ("lat,lon\n-9,44", "km from the last fix.*swapped"),
        ("lat,lon\n-44,171", "km from the last fix"),
        ("lat,lon\n440000000,-90000000", "waypoint 1 is not"),
        ("lat,lon\n44,-9\n44.1,\n44.2,-9", "line 3"),
        ("lat,lon,depth\n44,-9,-5", "downwards"),
        ("x,y\n1,2", "no column lat"),
        (f"<gpx><rte>{gpx('rtept')}</rte><rte>{gpx('rtept')}</rte></gpx>", "2 routes"),
    ],
    ids=lambda each: each[:12],
)
def test_a_wrong_plan_is_refused(saved, text, message):
    with pytest.raises(WaveholdError, match=message):
        read_plan(saved(text), np.array(FIX))


def plan_from(here, corners=SURVEY):
    unstated = np.full(len(corners), np.nan)
    return Plan(corners - here, unstated, unstated, 0.0 * corners.real, np.arange(len(corners)) + 1)


@pytest.mark.parametrize(
    ("start", "end", "waypoint"),
    [
        (0, 100, 1),
        (14j + 190, 14j + 90, 3),  # nearer the first line, but going the way of the second
        (60j, 100 + 60j, 5),
        (-300 - 300j, -200 - 200j, 0),  # on its way out
    ],
)
def test_the_track_shows_which_leg_it_was_on(start, end, waypoint):
    path = np.linspace(start, end, len(T), dtype=complex)
    assert progress(plan_from(end), trail_from(T, path.real, path.imag)).waypoint == waypoint


def test_it_runs_the_rest_of_its_plan_and_then_drifts():
    ahead, sea = np.array([50.0, 115, 230, 1560]), Sea(Flow.steady(1e-9), Flow.steady(0))
    fate = follows(plan_from(100), NORTHWARD, sea, ahead)
    assert_allclose(fate.offset, [50, 100 + 15j, 30j, 100 + 60j], atol=1)
    assert all(encloses(outline, fate.offset[row]) for row, outline in fate.outlines.items())
    assert fate.depth[[2, 3]].tolist() == [10, 0]
    assert "waypoint 2" in fate.note and "stops after 560 s" in fate.note
    sea = Sea(Flow.steady(0.2j), Flow.steady(0))
    spent = follows(plan_from(100), NORTHWARD, sea, ahead, endurance=60)
    assert abs(spent.offset[-1] - (60 + 300j)) < 3
    told = follows(plan_from(100), NORTHWARD, STILL, ahead[:1], top_speed=0.5, next_number=1)
    assert_allclose(told.offset, [-25], atol=0.01)
    assert np.abs(told.outlines[0]).max() < 0.5 * 53 + 1.01


def test_no_area_passes_the_reach_of_a_given_speed_and_endurance():
    track, ahead = track_from(log_of(T, -2 * T + 0j, depth=0 * T + 3000)), np.arange(1.0, 5) * 900
    known = Circumstances(Sea(Flow.steady(0), Flow.steady(0), 0.001), speed=1.5, endurance=600)
    fate = predict(None, track, 100 + ahead, known).fates[0]
    assert -910 < fate.offset[-1].real < -700
    assert np.abs(fate.outlines[3]).max() < 1.5 * 603 + 1 + 5 * 0.001 * 3000


def test_an_outline_holds_95_in_100_however_thin():
    random = np.random.default_rng(0)
    for sides in ([1, 1j], [100 + 100j, 0.1 - 0.1j]):
        points, fresh = np.split(random.normal(size=(9000, 2)) @ sides, [1000])
        assert 0.935 < encloses(outline_of(points), fresh).mean() < 0.965


@pytest.mark.parametrize("losses", [drift_results, plan_results])
def test_the_areas_hold_on_losses_that_follow_other_laws(losses):
    inside = np.mean([row[2:4] for seed in range(16) for row in losses(seed)], axis=0)
    assert (inside > 0.87).all()


def at_the_fix(flow, t=0.0, depth=0.0):
    return flow.at(t, np.zeros(1, complex), depth).item()


@pytest.mark.parametrize(
    ("text", "velocity"),
    [
        ("2 m/s towards 90", 2j),
        ("2m/s from 90°", -2j),
        ("1,5 kn from the north", -1.5 * KNOT),
        ("3.6 km/h to SW", (-1 - 1j) / 2**0.5),
        ("50 cm/s Towards 360 deg true", 0.5),
        ("2 knots from north-east", -(2**0.5) * KNOT * (1 + 1j)),
        ("calm", 0),
    ],
)
def test_from_and_towards_mean_the_same_for_a_wind_and_a_current(text, velocity):
    for kind in ("current", "wind"):
        assert at_the_fix(read_flow(kind, text, LOSS)) == pytest.approx(velocity)


@pytest.mark.parametrize(
    "text", ["0.3,90", "0.3 m/s 90", "0.3 from 90", "1 kn to 400", "1 kn to 9 M", "", "a.nc"]
)
def test_a_flow_that_could_be_misread_is_refused(text):
    with pytest.raises(WaveholdError, match="'from' or 'towards'"):
        read_flow("current", text, LOSS)


@pytest.mark.parametrize(
    ("kind", "text"),
    [
        (
            "current",
            "time,east,north\n2024-03-01T11:00:00Z,1,0\n2024-03-01T14:00:00+01:00,0,1",
        ),
        ("current", "t,u (cm/s),v (cm/s)\n-3100,100,0\n0,,\n4100,0,100"),
        (
            "current",
            "t;Current speed [km/h];Current set;Wind speed;Wind "
            "from\n4100;3,6;0;9;9\n-3100;3,6;90;9;9",
        ),
        (
            "wind",
            "time,wind_speed,wind_from_direction,gust "
            f"speed\n{NOON - 3600},1,270,9\n{NOON + 3600},1,180,9",
        ),
        ("wind", "t,Speed (m/s),Direction (from)\n-3100,1,270\n4100,1,180"),
    ],
)
def test_a_series_is_read_on_either_clock(saved, kind, text):
    flow = read_flow(kind, str(saved(text)), LOSS)
    assert_allclose([at_the_fix(flow, t) for t in (0, 3600, 9e9)], [0.5 + 0.5j, 1, 1], atol=1e-6)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("t,speed,direction\n500,1,90", "'from' or 'towards'"),
        ("t,speed (furlongs),from\n500,1,90", "furlongs"),
        ("t,east,north\n500,999,999", "missing value"),
        ("t,speed,towards\n500,1,999", "line 2"),
        ("t,east,north\n500,1,0\n500,0,1", "several currents"),
        ("time,east,north\n2024-04-01T11:00:00,1,0", "743 h after"),
        ("time,east,north\n11:00:00,1,0", "with their date"),
        ("east,north\n1,0", "no column 'time'"),
    ],
)
def test_a_doubtful_series_is_refused(saved, text, message):
    with pytest.raises(WaveholdError, match=message):
        read_flow("current", str(saved(text)), LOSS)


def test_the_area_widens_once_a_series_has_ended():
    radii = [
        drifts(
            NORTHWARD,
            replace(STILL, current=Flow(np.zeros((2, 1, 1, 1)), np.array([0, end]))),
            np.array([7200.0]),
        ).radius
        for end in (7200, 60)
    ]
    assert radii[1] > 2 * radii[0]


@pytest.fixture
def ocean(tmp_path):
    """Packed, with latitude falling and longitude from 0 to 360. Land begins at 8.9° W."""
    netcdf = pytest.importorskip("netCDF4")
    axes = {
        "time": ("hours since 2024-03-01 00:00:00", np.arange(10.0, 20)),
        "depth": ("m", np.array([0.0, 20, 500])),
        "x_axis": ("degrees_east", np.arange(350, 352, 0.1)),
        "y_axis": ("degrees_north", np.arange(45, 43, -0.1)),
    }
    hours, depth, lon, lat = np.meshgrid(*(values for _, values in axes.values()), indexing="ij")
    parts = {"eastward": 20 + 100 * (lat - 44), "northward": 10 * (hours - 12) - depth.clip(max=20)}
    with netcdf.Dataset(tmp_path / "ocean.nc", "w") as file:
        for name, (unit, values) in axes.items():
            file.createDimension(name, len(values))
            file.createVariable(name, "f8", name)[:] = values
            file[name].units = unit
        for name, values in parts.items():
            part = file.createVariable(name[0], "i2", tuple(axes), fill_value=-999)
            part.setncatts(
                {
                    "standard_name": f"{name}_sea_water_velocity",
                    "units": "cm s-1",
                    "scale_factor": 0.1,
                }
            )
            part[:] = np.ma.masked_where(lon > 351.05, values)
    return str(tmp_path / "ocean.nc")


def test_a_netcdf_gives_the_current_at_each_time_place_and_depth(ocean):
    flow = read_flow("current", ocean, LOSS)
    assert_allclose([at_the_fix(flow), at_the_fix(flow, 1800, 10)], [0.2j, -0.05 + 0.2j], atol=1e-6)
    assert_allclose(flow.at(0, np.array([5555.6, 12_000j]), 0.0), [0.25j, np.nan], atol=1e-3)
    surfaced = trail_from([0], [0], [0], [0])
    found = drifts(surfaced, Sea(flow, STILL.wind, 0.001), np.array([7200.0])).offset
    assert abs(found - (720 + 1440j + 15.5j)) < 5


@pytest.mark.parametrize(
    ("kind", "changes", "message"),
    [
        ("wind", {}, "no eastward_wind and northward_wind"),
        ("current", {"utc": None}, "--time"),
        ("current", {"utc": NOON + 864_000}, "h before"),
        ("current", {"fix": (44.0, 9.0)}, "outside its 'x_axis'"),
        ("current", {"fix": (44.0, -8.5)}, "land"),
    ],
)
def test_a_netcdf_that_misses_the_loss_is_refused(ocean, kind, changes, message):
    with pytest.raises(WaveholdError, match=message):
        read_flow(kind, ocean, replace(LOSS, **changes))


def test_the_command_needs_no_model_and_every_file_holds_every_case(tmp_path, saved, capsys):
    write_table(track := tmp_path / "lost.csv", as_columns(log_of(T, T + 0j, FIX)))
    outs = [tmp_path / f"search.{suffix}" for suffix in ("csv", "geojson", "gpx", "html")]
    flows = {"current": "1 kn towards 90", "wind": "calm"}
    predict_command([track], 230, outs, plan=(plan := saved(WPL, "plan.csv")), **flows)
    said = capsys.readouterr().out
    assert "0.514 m/s from 270° towards 090°" in said
    for prefix, label, offset in (
        ("", "carries on", 330),
        ("plan_", "follows its plan", 100 + 30j),
        ("drift_", "stops and drifts", 103 + 230j * KNOT),
    ):
        last = np.genfromtxt(outs[0], delimiter=",", names=True)[-1]
        lat, lon = last[f"{prefix}lat"], last[f"{prefix}lon"]
        assert abs(offset_between(FIX, centred(lat, lon)) - offset) < 12
        assert f"If it {label}" in said and f"If it {label}" in outs[3].read_text("utf-8")
    features = json.loads(outs[1].read_text())["features"]
    areas = [
        each["properties"]["case"] for each in features if each["geometry"]["type"] == "Polygon"
    ]
    assert areas == ["course"] * 4 + ["plan"] * 4 + ["drift"] * 4
    names = {line.name for line in gpxpy.parse(outs[2].read_text()).tracks}
    assert {"Search area +230 s", "Plan Search area +230 s", "Drift Search area +230 s"} <= names
    for wrong, message in (
        ({"out": [plan], "plan": plan}, "choose another name"),
        ({"speed": np.nan}, "--speed"),
        ({"plan": plan, "next_waypoint": 9}, "no waypoint 9"),
        ({"time": "noon"}, "--time"),
    ):
        with pytest.raises(WaveholdError, match=message):
            predict_command([track], 230, **wrong)
