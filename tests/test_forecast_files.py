"""Tracks as users hold them, the files that a forecast makes, and the commands."""

import json
import subprocess
import sys

import gpxpy
import numpy as np
import pytest
from numpy.testing import assert_allclose

from forecast_rig import forecast_from, log_of, small_model
from wavehold import WaveholdError
from wavehold.core.settings import validate
from wavehold.forecast.commands import predict, train
from wavehold.forecast.geodesy import centred
from wavehold.forecast.geojson import write_geojson
from wavehold.forecast.gpx import write_gpx
from wavehold.forecast.model import load_forecast_model, save_forecast
from wavehold.forecast.simulated import survey
from wavehold.forecast.track import origin_from, track_from
from wavehold.logs.export import as_columns
from wavehold.logs.mapping import ColumnMap, load_map
from wavehold.logs.reading import read_log
from wavehold.logs.table import write_table

DEGREES, RADIANS = "45,-120", f"{np.pi / 4},{-2 * np.pi / 3}"


@pytest.fixture
def read(tmp_path):
    def save_and_read(text, **layout):
        (tmp_path / "track.csv").write_text(text)
        return read_log(tmp_path / "track.csv", validate(ColumnMap, layout, "map"))

    return save_and_read


@pytest.mark.parametrize(
    ("text", "layout"),
    [
        (f"t,lat,lon,depth,yaw\n2,{DEGREES},3.048,{np.pi}", {}),
        (
            f"Time [s],Latitude [rad],Lon [rad],Altitude [m],Yaw\n2,{RADIANS},-3.048,{np.pi}",
            {},
        ),
        (f"time_ms,lat_deg,lon_deg,depth_ft,heading_deg\n2000,{DEGREES},10,180", {}),
        ("Title\nTimestamp;Long (°);Lat (°);Depth;Heading (°)\n00:00:02;-120,0;45,0;3,048;180", {}),
        (f"t,lat,lon,depth,yaw\ns,rad,rad,m,deg\n2,{RADIANS},3.048,180", {}),
        (
            f"t,lat,lon,depth,yaw\n2,{RADIANS},3.048,180",
            {"location_unit": "rad", "angle_unit": "deg"},
        ),
        (
            f"t,lat_rad,lon_rad,depth,yaw_deg\n2,{RADIANS},3.048,180",
            {"angle_unit": "deg", "scale": {"lat": 180 / np.pi}},
        ),
    ],
)
def test_headers_give_names_and_units(read, text, layout):
    log = read(text, **layout)
    track = track_from(log)
    found = [*track.t, *track.location[0], *track.depth.values[0], track.attitude.values[0, 2]]
    assert_allclose(found, [2, 45, -120, 3.048, np.pi])
    assert not log.warnings


@pytest.mark.parametrize(
    ("text", "layout", "message"),
    [
        ("t,lat,lon\n0,-120,45", {}, "line 2: -120 in column 'lat'.*swapped"),
        (f"t,lat [rad],lon [rad]\n0,{DEGREES}", {}, "45 in column 'lat .rad.'.*another unit"),
        ("t,lat,lon\n0,451234567,91234567", {}, "another unit"),
        (f"t,lat,lon,roll_rad\n0,{DEGREES},20", {}, "20 in column 'roll_rad'.*degrees"),
        ("t,Latitude,Longitude\n0,4,5", {"columns": {"lat": "Longitude"}}, "swap lat and lon"),
        (f"t,lat,lon\n1,{DEGREES}\n0,{DEGREES}", {}, "line 3: t must rise"),
        (f"t,lat,lon\n1700000000000,{DEGREES}", {}, "time_unit"),
        ("t,lat,lon\n" + "".join(f"45000.000{n},45.000{n},9\n" for n in range(10)), {}, "days"),
        ("t,lat,lon\n0,0,0", {}, "holds no fix"),
        ("t,lat,depth\n0,4,5", {}, "a track needs lon"),
        ("t,x,y\n0,4,5", {}, "--origin"),
    ],
)
def test_wrong_units_and_swaps_are_refused(read, text, layout, message):
    with pytest.raises(WaveholdError, match=message):
        track_from(read(text, **layout))


def test_what_only_looks_wrong_gets_a_warning(read):
    assert "radians" in read(f"t,lat,lon\n0,{RADIANS}").warnings[0]
    log = read(f"t,lat,lon,altitude\n0,{DEGREES},3")
    assert "not taken for the depth" in log.warnings[0]
    assert not log.has("depth")
    log = read(f"t,lat,lon\n0,{DEGREES}\n1,46,-120\n0,{DEGREES}")
    assert (log.signals["location"].t.tolist(), len(log.warnings)) == ([0, 1], 1)


@pytest.mark.parametrize("times", [("59:59.5", "", "00:01.0"), ("23:59:59.5", "", "0:00:01")])
def test_a_clock_counts_on_when_it_turns_over(read, times):
    log = read("Time,lat,lon\n" + "\n".join(f"{time},{DEGREES}" for time in times))
    assert np.diff(log.signals["location"].t).tolist() == [1.5]


def test_every_real_track_is_read(measured):
    for name, column_map, place, deepest in (
        ("snapir/GT_trajectory9.csv", None, (32.85, 34.89), 35),
        ("gliders/dfo-eva035-20190718.csv", None, (48.91, -130.6), 705),
        ("gliders/dfo-rosie713-20190615.csv", None, (51.59, -128.31), 141),
        ("iver2/20210130_124101_jan302021_bbc_IVER2-218.csv", "iver2", (25.91, -80.14), 0),
    ):
        log = read_log(measured / "tracks" / name, load_map(column_map))
        track = track_from(log)
        assert_allclose(track.location[0], place, atol=0.01)
        assert (round(track.depth.values.max()), log.warnings) == (deepest, [])
        assert np.abs(track.attitude.values[:, :2]).max() < np.pi / 2


def signed_area(ring):
    x, y = (np.array(ring) - ring[0]).T
    return (x[:-1] * y[1:] - x[1:] * y[:-1]).sum()


@pytest.mark.parametrize(
    ("origin", "parts"), [((44.0, 9.0), 1), ((-50.0, 180.0), 2), ((90.0, 10.0), 1)]
)
def test_chart_files_hold_the_forecast_at_the_date_line_and_the_pole(tmp_path, origin, parts):
    t = np.arange(100.0)
    log = log_of(t, 1.5j * (t - 125) + 2, origin)
    track, forecast = track_from(log), forecast_from(log)
    write_geojson(tmp_path / "a.json", track, forecast)
    features = json.loads((tmp_path / "a.json").read_text())["features"]
    last = {each["properties"]["name"]: each for each in features}
    assert_allclose(
        last["position"]["geometry"]["coordinates"], [forecast.lon[-1], forecast.lat[-1]]
    )
    assert last["position"]["properties"]["depth"] is None
    area = last["search area"]["geometry"]
    polygons = area["coordinates"] if parts > 1 else [area["coordinates"]]
    assert (area["type"], len(polygons)) == ("Multi" * (parts > 1) + "Polygon", parts)
    for (ring,) in polygons:
        assert ring[0] == ring[-1]
        assert signed_area(ring) > 0
        assert np.abs(ring).max() <= 180
    write_gpx(tmp_path / "a.gpx", track, forecast)
    document = gpxpy.parse((tmp_path / "a.gpx").read_text())
    centre, ring = document.waypoints[-1], document.tracks[-1].segments[0].points
    reach = centred(*np.array([(at.latitude, at.longitude) for at in ring]).T) - centred(
        centre.latitude, centre.longitude
    )
    outline = forecast.fates[0].outlines[29] - forecast.offset[-1]
    assert_allclose(np.linalg.norm(reach, axis=1), np.abs(outline), atol=0.01)
    assert np.abs(outline).max() == pytest.approx(forecast.radius[-1], rel=0.005)


@pytest.fixture
def files(tmp_path):
    save_forecast(small_model(), tmp_path / "model")
    write_table(tmp_path / "a&b <i>.csv", as_columns(survey(30, 150)))
    return tmp_path / "model", tmp_path / "a&b <i>.csv"


def test_predict_writes_every_format_and_loads_nothing_slow(files, tmp_path):
    outs = [f"--out=ahead.{suffix}" for suffix in ("csv", "geojson", "gpx", "html")]
    command = [sys.executable, "-Ximporttime", "-m", "wavehold", "forecast", "predict", *files]
    done = subprocess.run(
        [*command, "--horizon=40", *outs], cwd=tmp_path, capture_output=True, text=True, check=True
    )
    loaded = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "numpy" in loaded
    assert not loaded & {"torch", "optuna", "numba", "scipy", "rosbags", "pandas", "netCDF4"}
    assert "warning: the model was trained up to 30 s" in done.stderr
    assert "learned to 30 s" in done.stdout
    assert (tmp_path / "ahead.csv").read_text().startswith("t,lat,lon,depth,radius_95\n150.0,")
    expected = forecast_from(survey(30, 150), horizon=40).columns()
    table = np.genfromtxt(tmp_path / "ahead.csv", delimiter=",", names=True)
    for name, values in expected.items():
        assert_allclose(table[name], values, atol=1e-7 if name in ("lat", "lon") else 0.01)
    page = (tmp_path / "ahead.html").read_text()
    assert "a&amp;b &lt;i&gt;.csv" in page
    assert "<script src" not in page[: page.index("<script>")] + page[page.index("<body>") :]


def test_a_slip_of_the_arguments_costs_no_track(files, tmp_path):
    model, track = files
    before = track.read_bytes()
    for out, message in ((track, "the log itself"), (tmp_path / "a.kml", r"\.geojson")):
        with pytest.raises(WaveholdError, match=message):
            predict([model, track], 10, [out])
    with pytest.raises(WaveholdError, match="not a model"):
        train([track], track)
    with pytest.raises(WaveholdError, match="LAT,LON"):
        origin_from("120,45")
    assert track.read_bytes() == before


def test_a_local_track_with_no_depth_or_attitude_trains_and_predicts(tmp_path, capsys):
    t, track, model = np.arange(0, 60, 0.5), tmp_path / "run.csv", tmp_path / "model"
    write_table(track, {"t": t, "x": 0 * t, "y": 2 * t})
    (tmp_path / "small.yaml").write_text("members: 2\nunits: 4\nupdates: 2\n")
    train([track], model, settings=tmp_path / "small.yaml")
    assert load_forecast_model(model).horizon == pytest.approx(10, abs=0.2)
    predict([model, track], 5, [tmp_path / "out.csv"], origin="0, 10")
    assert "Position by: general model and constant velocity to 5 s" in capsys.readouterr().out
    table = np.genfromtxt(tmp_path / "out.csv", delimiter=",", names=True)
    assert table["lon"][-1] == pytest.approx(10 + 2 * 64.5 / 111_319.5, abs=1e-7)
