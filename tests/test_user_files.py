"""CSV and YAML as people save and type them."""

import gzip

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from wavehold import WaveholdError
from wavehold.core.frames import to_euler
from wavehold.core.settings import validate
from wavehold.guidance.orders import Route
from wavehold.logs import text
from wavehold.logs.csv_log import read_rows
from wavehold.logs.mapping import ColumnMap, load_map
from wavehold.logs.reading import read_log
from wavehold.sim.sea import load_sea
from wavehold.vehicle.parameters import load_vehicle

WAVES = ("t", "elevation")
CLEAN = "t,elevation\n0.0,0.25\n0.5,-1.5\n"
LOG = "t,u,v,w,p,q,r,cmd_surge,cmd_sway,cmd_heave,cmd_roll,cmd_pitch,cmd_yaw\n"


def read_table(path, names):
    return read_rows(text.read_text(path), ColumnMap(), names).table


@pytest.fixture
def saved(tmp_path):
    def save(content, name="file.csv"):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return tmp_path / name

    return save


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", " "),
        CLEAN.replace(",", ", "),
        CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace("\n", ",\n"),
        CLEAN.upper(),
        CLEAN.rstrip(),
        "\ufeff" + CLEAN,
        "# " + CLEAN,
        CLEAN.replace("-", "\N{MINUS SIGN}"),
        CLEAN.replace("n\n", "n\n[s],[m]\n"),
        'Gauge 3, "run" 7, día 2\n\n'.encode("cp1252") + CLEAN.encode(),
        "t,elevation\n\n0.0,0.25\n,\n0.5,-1.5\n\n",
        '"t","elevation"\n"0,0","0,25"\n"0,5","-1,5"\n',
        'note,Elevation (m),t [s]\n"a, b",2.5E-01,0\nc,-1.5,+.5\n',
    ],
)
def test_saved_forms_give_the_same_numbers(saved, content):
    found = read_table(saved(content), WAVES)
    assert (found["t"].tolist(), found["elevation"].tolist()) == ([0, 0.5], [0.25, -1.5])


def test_gzip(saved):
    assert read_table(saved(gzip.compress(CLEAN.encode()), "a.csv.gz"), WAVES)["t"].tolist() == [
        0,
        0.5,
    ]
    joined = gzip.compress(CLEAN[:15].encode()) + gzip.compress(CLEAN[15:].encode())
    assert read_table(saved(joined, "a.csv.gz"), WAVES)["t"].tolist() == [0, 0.5]
    # A browser may unpack a download and keep its name.
    assert read_table(saved(CLEAN, "b [1]*.csv.gz"), WAVES)["t"].tolist() == [0, 0.5]
    with pytest.raises(WaveholdError, match=r"c\.csv\.gz"):
        read_table(saved(b"\x1f\x8b" + CLEAN.encode(), "c.csv.gz"), WAVES)


def test_a_table_cut_short_keeps_its_whole_rows(saved):
    rows = "t,elevation\n" + "".join(f"{row},{row % 7}.25\n" for row in range(5000))
    packed = gzip.compress(rows.encode())
    for path in (
        saved(rows[: rows.index("\n3000,") + 3]),
        saved(packed[: len(packed) * 2 // 3], "a.csv.gz"),
    ):
        found = read_table(path, WAVES)
        assert len(found["t"]) >= 3000
        assert_array_equal(found["elevation"], np.arange(len(found["t"])) % 7 + 0.25)
        assert "cut short" in found.warnings[0]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "no column 't'; found nothing"),
        ("t,elevation\n", "no rows"),
        ("t,elevation\ns,kg\n0,1\n", "'kg' in the column 'elevation'"),
        ("t,height\n0,1\n", "no column 'elevation'; found t, height"),
        ("t,elevation (V)\n0,1\n", "'V' .* is no unit of elevation"),
        ("t,elevation,T\n0,1,2\n", "more than one column is called '[tT]'"),
        ("title\nt,elevation\n\n0,1\n1,oops\n", "line 5: 'oops' in 'elevation'"),
        ("t;elevation\n0.5;1,250\n", "line 2: '1,250'"),
        ("t,elevation\n0,0,0,25\n", "do not fit the header"),
        ('t,note,elevation\n0,,1\n1,6" pipe,2\n2,,3\n', "line 3 has a quotation mark"),
        ("t,elevation\n31/31/2024 10:00,1\n", "line 2.*nor a time such as 2024-03-01T10"),
        (CLEAN.encode("utf-16"), "not UTF-8"),
    ],
)
def test_bad_tables_are_named(saved, content, message):
    with pytest.raises(WaveholdError, match=message):
        read_table(saved(content), WAVES)


def test_an_oversized_table_is_refused_even_when_packed(saved, monkeypatch):
    monkeypatch.setattr(text, "MAX_BYTES", 1000)
    for path in (saved(CLEAN * 100), saved(gzip.compress(CLEAN.encode() * 100), "a.csv.gz")):
        with pytest.raises(WaveholdError, match="may hold"):
            read_table(path, WAVES)


def test_a_map_converts_names_units_frames_and_motors(saved):
    layout = saved(
        "columns: {t: stamp, u: vx}\ntime_unit: ms\n"
        "angle_unit: deg\nframe: flu\nreversed_motors: [2]\n",
        "map.yaml",
    )
    header = "stamp,vx,v,w,p,q,r,roll,pitch,yaw," + ",".join(f"pwm{motor}" for motor in range(1, 9))
    log = read_log(
        saved(f"{header}\n250,1,2,3,90,90,90,10,20,0,1600,1600{',1500' * 6}\n"), load_map(layout)
    )
    assert log.signals["rates"].t.tolist() == [0.25]
    assert_allclose(log.signals["velocity"].values, [[1, -2, -3]])
    assert_allclose(log.signals["rates"].values, np.array([[1, -1, -1]]) * np.pi / 2)
    assert_allclose(np.degrees(to_euler(log.signals["attitude"].values[0])), [10, -20, 90])
    assert_allclose(log.signals["command"].values, [[0, 0.125, 0, 0, 0, 0.125]], atol=1e-12)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (LOG + "1" + ",0" * 12 + "\n1" + ",0" * 12, "line 3: t must rise"),
        (LOG + "0,0,0,0,45" + ",0" * 8, "line 2: 45 in column 'p'.*angle_unit"),
        (LOG + "0" + ",0" * 11 + ",400", "400 in column 'cmd_yaw'.*command_scale"),
        ("t,pwm1\n0,0.5", "0.5 in column 'pwm1'.*microseconds"),
        ("t,u\n,1\n", "'t' holds no time"),
        ("when,u\n0,1", "no column 't'.*--map"),
    ],
)
def test_bad_logs_are_named(saved, content, message):
    with pytest.raises(WaveholdError, match=message):
        read_log(saved(content))


@pytest.mark.parametrize("ending", ["\n", "\n\n"])
def test_an_empty_row_keeps_its_time_in_a_file_with_no_clock(saved, ending):
    rows = [LOG[2:-1], "0" + ",0" * 11, "0" + ",0" * 11, "," * 11, "0" + ",0" * 11]
    assert_allclose(
        read_log(saved(ending.join(rows)), load_map(saved("rate: 10", "m.yaml")))
        .signals["rates"]
        .t,
        [0, 0.1, 0.3],
    )


def test_a_settings_file_states_only_what_differs(saved):
    vehicle = load_vehicle(
        saved("\ufeffbody:\r\n  mass: '14'\r\npressure: {noise: 1e-3}\r\n", "mine.yaml")
    )
    assert (vehicle.body.mass, vehicle.pressure.noise, vehicle.body.inertia) == (
        14,
        0.001,
        (0.26, 0.23, 0.37),
    )
    assert load_sea(saved("vehicle_heading: 045\n", "sea.YML")).vehicle_heading == 45
    assert load_sea(saved("Waves: REGULAR\n", "sea.yaml")).waves == "regular"
    assert load_vehicle(saved("DVL:\n  Rate: 5\nbody:\n", "mine.yaml")).dvl.rate == 5


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("hieght: 0.1", "unknown setting 'hieght'; did you mean 'height'"),
        ("height: 0,1", "height: .*number.*'0,1'"),
        ("height: true", "height: should be a number"),
        ("height: .nan", "height: .*finite"),
        ("height: -1", "height: .*got -1"),
        ("height: 2", "break in this water_depth"),
        ("vehicle_depth: 2", "vehicle_depth must be less"),
        ("height: 0.1\nheight: 0.2", "line 2.*duplicate key"),
        ("height:\xa00.1\nperiod: 2", "no-break spaces"),
        ("height:0.1", "expected lines of 'name: value'"),
        ("period: 2\n\theight: 1", "line 2: not valid YAML"),
        ("height: !!python/object/apply:os.getcwd []", "not valid YAML"),
        ("#" * 200_000, "may hold"),
    ],
    ids=lambda value: value[:20],
)
def test_bad_settings_get_one_line(saved, content, message):
    with pytest.raises(WaveholdError, match=f"sea.yaml.*{message}") as error:
        load_sea(saved(content, "sea.yaml"))
    assert "\n" not in str(error.value)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("body: {inertia: [1, 2]}", "body.inertia: has only 2 values, and needs more"),
        ("body: {inertia: [1, 2, 3, 4]}", "should have at most 3 values, but has 4"),
        ("thrusters: {voltages: []}", "needs 1 or more values, but has 0"),
        ("dvl: {position: [-150, 0, 90]}", "dvl.position is 150 m outside .* metres, not mm"),
        ("pressure: {position: [-20, 0, 5]}", "pressure.position is 19.8 m outside"),
        ("body: {mass: 13 kg}", "body.mass: should be a number, with a point .* no unit"),
    ],
)
def test_a_refusal_is_in_the_users_words(saved, content, message):
    with pytest.raises(WaveholdError, match=message):
        load_vehicle(saved(content, "mine.yaml"))


@pytest.mark.parametrize("last", ["-", "1.5e-", "15", "1500\0\0\0", "1\0\0"])
def test_a_cut_in_the_last_cell_costs_only_that_row(saved, last):
    rows = "".join(f"{row},1600\n" for row in range(20))
    found = read_table(saved(f"t,pwm1\n{rows}20,{last}"), ("t", "pwm1"))
    assert found["pwm1"].tolist() == [1600] * 20
    assert "cut short" in found.warnings[0]


@pytest.mark.parametrize("zone", ["", "Z", "+00:00"])
def test_dates_and_truth_values_are_read_as_pandas_writes_them(saved, zone):
    rows = [
        f"1970-01-02 00:00:{second}{zone},1,{armed}"
        for second, armed in (("00", "False"), ("00.040", "True"), ("00.080000", "TRUE"))
    ]
    log = read_log(saved("\n".join(["t,u,armed", *rows])))
    assert_allclose(log.signals["velocity"].t - 86400, [0, 0.04, 0.08], atol=1e-9)
    assert log.signals["armed"].values[:, 0].tolist() == [0, 1, 1]


def test_a_number_too_large_to_be_a_measurement_drops_its_row(saved):
    assert read_log(saved("t,u\n0,1\n1,1e200\n2,3\n")).signals["velocity"].t.tolist() == [0, 2]


def test_a_mapped_column_loses_the_meaning_of_its_name(saved):
    layout = ColumnMap(columns={"p": "Roll", "q": "pitch", "r": "yaw", "u": "v", "v": "u"})
    log = read_log(saved("t,u,v,roll,pitch,yaw\n0,1,2,0.1,0.2,0.3\n"), layout)
    assert log.signals.keys() == {"velocity", "rates"}
    assert_array_equal(log.signals["velocity"].values, [[2, 1, np.nan]])


def test_a_map_with_two_clocks_or_true_for_a_motor_is_refused(saved):
    with pytest.raises(WaveholdError, match="should be a number"):
        load_map(saved("reversed_motors: [true, false]", "map.yaml"))
    with pytest.raises(WaveholdError, match="either rate or a column for t"):
        load_map(saved("rate: 10\ncolumns: {t: stamp}", "map.yaml"))


def test_an_unknown_key_in_a_list_item_gets_a_suggestion():
    with pytest.raises(WaveholdError, match=r"waypoints\.1\.forwrd'; did you mean 'forward'"):
        validate(Route, {"waypoints": [{"down": 1}, {"forwrd": 1}]}, "route")
