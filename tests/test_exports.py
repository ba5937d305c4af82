"""What other people's tools export, and the units and clocks in people's own tables."""

import json
from functools import reduce
from operator import xor

import numpy as np
import pytest
from fastcrc.crc8 import smbus
from numpy.testing import assert_allclose
from scipy.spatial.transform import Rotation

from wavehold import WaveholdError
from wavehold.cli.logs import convert
from wavehold.core.settings import validate
from wavehold.core.state import GRAVITY
from wavehold.logs.mapping import ColumnMap
from wavehold.logs.reading import read_log
from wavehold.logs.wave_record import read_wave_record
from wavehold.sim.sea import load_sea

NAN = np.nan


@pytest.fixture
def read(tmp_path):
    def save_and_read(text, name="log.csv", **settings):
        (tmp_path / name).write_bytes(text.encode())
        return read_log(tmp_path / name, validate(ColumnMap, settings, "map"))

    return save_and_read


def assert_signals(log, **expected):
    for name, rows in expected.items():
        values = log.signals[name].values
        values = np.degrees(values) if name in ("angles", "rates") else values
        assert_allclose(values, np.reshape(rows, values.shape), atol=1e-4, err_msg=name)


@pytest.mark.parametrize(
    ("header", "cell", "signal", "value"),
    [
        ("ax (m/s^2)", "2", "acceleration", 2),
        ("ax [m s⁻²]", "2", "acceleration", 2),
        ("AX_mps2", "2", "acceleration", 2),
        ("ax (g)", "0.2", "acceleration", 0.2 * GRAVITY),
        ("p (deg/s)", "90", "rates", np.pi / 2),
        ("p_dps", "90", "rates", np.pi / 2),
        ("p [°/sec]", "90", "rates", np.pi / 2),
        ("Roll (deg)", "90", "angles", np.pi / 2),
        ("roll", "90°", "angles", np.pi / 2),
        ("u (knots)", "3.6", "velocity", 1.852),
        ("u_cm_s", "50", "velocity", 0.5),
        ("x{mm}", "250", "position", 0.25),
        ("rollDeg", "90", "angles", np.pi / 2),
        ("Depth in feet", "10", "depth", 3.048),
        ("Depth (cm below surface)", "10", "depth", 0.1),
        ("Depth", "10 ft", "depth", 3.048),
        ("cmd_surge (%)", "50", "command", 0.5),
        ("pwm1 (ms)", "1.6", "pwm", 1600),
    ],
)
def test_a_stated_unit_is_honoured(read, header, cell, signal, value):
    log = read(f"Time (ms),{header}\n500,{cell}\n")
    assert log.signals[signal].t.tolist() == [0.5]
    assert log.signals[signal].values[0, 0] == pytest.approx(value)


def test_units_may_stand_under_the_header(read):
    assert_signals(read("t,x,p,armed\n[ms],[mm],[deg/s],-\n5,250,3,1\n"), rates=[3, NAN, NAN])


def test_a_map_gives_units_and_finds_a_column_without_its_unit(read):
    log = read("t,speed (cm/s),z (ft)\n0,50,-10\n", columns={"u": "speed"}, scale={"z": -1})
    assert_signals(log, velocity=[0.5, NAN, NAN], depth=[3.048])
    assert_signals(read("t,z (ft)\n0,10\n", units={"z": "cm"}), depth=[0.1])
    with pytest.raises(WaveholdError, match="'deg' is no known unit of z"):
        read("t,z\n0,1\n", units={"z": "deg"})


def test_a_known_column_is_never_dropped_silently(read):
    text = "time,T (°C),depth (fathoms)\n0,12,2\n"
    with pytest.raises(WaveholdError, match=r"'fathoms' in the column 'depth \(fathoms\)'.*scale"):
        read(text)
    log = read(text, scale={"depth": 1.8288})
    assert_signals(log, depth=[3.6576])
    assert "'T (°C)' is left out" in log.warnings[0]
    assert "'Roll Angle' left out" in read("t,depth,Roll Angle\n0,1,2\n").warnings[0]
    assert "no row has a valid u v" in read("t,u,v\n0,1,\n1,,1\n").warnings[0]
    assert "sim --sea" in read("t,elevation\n0,1\n").warnings[0]


@pytest.mark.parametrize(
    "text",
    [
        "t,lat(deg),lat(min*1e5),long(deg),long(min*1e5)\n0,50,3000000,0,-1500000",
        "t,lat_deg,lat_min,lon_deg,lon_min\n0,50,30,-0,15",
        "t,lat_deg,lat_min,lat_sec,NS,lon_deg,lon_min,lon_sec,EW\n0,50,29,60,N,0,15,0,W",
        "t,latitude,lat_dir,longitude,lon_dir\n0,50.5,N,0.25,W",
        "t,lat,min,lon,min\n0,50,30.0,-0,15.0",
        "t,hem,lat,hem,lon\n0,N,50.5,W,0.25",
        "t,lat (ddmm.mmmm),,lon (dddmm.mmmm),\n0,5030.0000,N,00015.0000,W",
        "t,lat (°N),lon (°W)\n0,50.5,0.25",
        "t,lat,lon\n0,50°30'00\"N,0°15'00\"W",
        "t,lat,lon\n0,N50 30.0,-0 15.0",
    ],
)
def test_minutes_and_hemispheres_count(read, text):
    assert_signals(read(text), location=[50.5, -0.25])


def test_minutes_that_are_not_known_as_such_are_pointed_out(read):
    rows = "".join(f"{n},50,30.{n},-4,15\n" for n in range(10))
    assert "whole degrees" in read(f"t,lat,a,lon,b\n{rows}").warnings[0]
    with pytest.raises(WaveholdError, match="lat: ddmm"):
        read("t,lat,lon\n0,5030,-15\n")
    log = read("t,lat,lon\n0,5030,-15\n", units={"lat": "ddmm", "lon": "ddmm"})
    assert_signals(log, location=[50.5, -0.25])


@pytest.mark.parametrize(
    "text",
    [
        "Depth and heading over time\nt,depth\n0,1\n1,2\n",
        "# t depth x\n0 1 7\n1 2 7\n",
        "  t   depth\r\n  0     1.0\r\n  1     2.0\r\n",
        "t,depth\n0,1\n1,-9999\n2,2\n",
        "epoch,depth\n1700003600,2\n1700001800,\n1700000000,1\n",
    ],
    ids=["title", "numpy", "lined up", "no reading", "newest first"],
)
def test_a_table_is_read_however_it_is_laid_out(read, text):
    assert_signals(read(text), depth=[1, 2])


@pytest.mark.parametrize(
    ("text", "times"),
    [
        ("t;depth\n14.01.1970 00:00:01;1,5\n15.01.1970 00:01;2", [1123201, 1209660]),
        ("t,depth\n1/14/70 12:00:01 AM,1.5\n1/14/70 1:00 PM,2", [1123201, 1170000]),
        ("t,depth\n3/1/2026 9:00,1.5\n3/1/2026 9:01,2", [32400, 32460]),
        ("Date,Time,depth\n1/3/26,9:00:00,1.5\n2/3/26,9:01:00,2", [32400, 118860]),
        ("Date,Time,depth\nSunday,11:59 PM,1.5\nMonday,12:01 AM,2", [86340, 86460]),
        ("UTC (hhmmss.ss),depth\n235959.5,1.5\n000100.0,2", [86399.5, 86460]),
    ],
)
def test_dates_and_times_as_spreadsheets_write_them(read, text, times):
    depth = read(text).signals["depth"]
    assert (depth.t.tolist(), depth.values[:, 0].tolist()) == (times, [1.5, 2])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("t,depth\n3/1/2026 9:00,1\n3/2/2026 9:01,2", "line 2: .* the day or the month first"),
        ('<?xml version="1.0"?>\n<kml/>', "this kind of XML cannot be read"),
        ('[\n{"epoch": 1}]', "this kind of JSON cannot be read"),
        ("wrx;200;0,1;0;0;0,01;2,5;y;0*f9\n", "Water Linked .* spreadsheet"),
        ("$GPGGA;100000;5006;N;412;W;1;8;1;0,5;M;0;M;;*69\n", "NMEA .* spreadsheet"),
        ("GPS_Epoch_Time(s),outz(mm)\n1700000000000,1\n", "too late for s since 1970.*t: UNIT"),
        ('{"type": "position_local", "ts": 1700000000000, "x": 1}', "sends ts in seconds"),
        (
            "".join(f'{{"velocity_valid": 1, "time_of_validity": {t}}}\n' for t in (200, 400)),
            "sends time_of_validity in microseconds",
        ),
        ("NO_OF_FRAMES\t1\nTime\tZ\trov X\tY\tRoll\n0\t1\t2\t3\t4", "Y and Z do not follow"),
    ],
)
def test_what_cannot_be_read_is_refused_with_its_cause(read, text, message):
    with pytest.raises(WaveholdError, match=message):
        read(text)


def test_a_nul_in_an_unused_column_is_harmless(read):
    assert_signals(read('t,note,depth\n0,"\0\0",1\n1,ok,2\n'), depth=[1, 2])


def fixes(times):
    return "t,lat,lon\n" + "".join(f"{t},50.000{n},9\n" for n, t in enumerate(times))


def test_only_true_repeats_are_dropped(read):
    with pytest.raises(WaveholdError, match=r"line 5: t must rise.*from 2 to 0 s.*`rate: 1`"):
        read(fixes([0, 1, 2, 0, 1]))
    assert read(fixes([0, 1, 2, 0, 1]), rate=1).signals["location"].t.tolist() == [0, 1, 2, 3, 4]
    assert read(fixes([0, 0, 1, 1])).signals["location"].t.tolist() == [0, 0.5, 1, 1.5]
    with pytest.raises(WaveholdError, match="4 rows have only 2 different times"):
        read(fixes([0, 0, 60, 60]))
    with pytest.raises(WaveholdError, match="line 5: t usually steps by 1 s"):
        read(fixes([0, 1, 2, 1.7e9]))


def test_hours_and_minutes_are_not_taken_for_minutes_and_seconds(read):
    text = fixes(["23:58", "23:59", "00:00"])
    with pytest.raises(WaveholdError, match="line 2: 23:58 in 't' could be hh:mm or mm:ss"):
        read(text)
    assert read(text, time_unit="min").duration == 120
    assert read(text.replace("t,", "Time (hh:mm),", 1)).duration == 120
    assert read(fixes(["23:58", "23:59"]), time_unit="s").duration == 1
    assert read(fixes(["23:59", "24:00"])).duration == 1


QGC = (
    "Timestamp,roll,pitch,heading,rollRate,altitudeRelative,clock.currentTime,gps.lat,gps.lon,"
    "temperature.temperature2\n"
    "2026-03-01 09:00:00.250,1.5,-3.0,350,2.0,-4.5,09:00:00,--.--,--.--,12.00\n"
    "2026-03-01 09:00:01.250,2.5,-2.0,10,1.0,-4.6,09:00:01,50.1000000,-4.2000000,12.00\n"
)


def test_qgroundcontrol(read):
    log = read(QGC)
    assert (log.format, log.duration) == ("QGroundControl CSV", 1)
    assert_signals(log, angles=[1.5, -3, 350, 2.5, -2, 10], depth=[4.5, 4.6], location=[50.1, -4.2])
    with pytest.raises(WaveholdError, match=r"°F.*units: \{depth: ft\}"):
        read(QGC.replace("12.00", "53.60"))
    assert_signals(
        read(QGC.replace("12.00", "53.60"), units={"depth": "ft"}), depth=[1.3716, 1.4021]
    )
    with pytest.raises(WaveholdError, match="line 3 has more cells"):  # a battery came late
        read(QGC.replace("09:00:01,", "16.1,09:00:01,"))


@pytest.mark.parametrize("words", ["Roll Rate,Altitude Relative", "roll_rate,altitude_relative"])
def test_an_exports_names_may_be_respelled(read, words):
    log = read(QGC.replace("rollRate,altitudeRelative", words).replace("gps.", "GPS "))
    assert_signals(log, rates=[2, NAN, NAN, 1, NAN, NAN], depth=[4.5, 4.6], location=[50.1, -4.2])
    assert_signals(read("GPS Epoch Time [s],outz [mm]\n1700000000,250\n"), depth=[-0.25])
    header = "year,month,day,hour,min,sec,msec,x (m),y (m),z \uff08m\uff09"
    assert_signals(read(f"{header}\n2026,3,1,9,0,0,0,0,0,0.25\n"), depth=[-0.25])


def test_a_date_that_is_not_kept_is_pointed_out(read):
    assert "day or the month first" in read("t,depth\n3/1/2026 9:00,1\n").warnings[0]
    assert not read("t,depth\n3/14/2026 9:00,1\n").warnings


def test_a_map_adds_to_an_export_unless_it_gives_the_time(read):
    log = read(QGC, columns={"depth": "rollRate"})
    assert_signals(log, angles=[1.5, -3, 350, 2.5, -2, 10], depth=[2, 1])
    assert read(QGC, columns={"t": "Timestamp"}, angle_unit="deg").format == "CSV"


@pytest.mark.parametrize("prefix", ["/mavlink/1/1/{}/", "{}/", ""])
def test_cockpit(read, prefix):
    fields = ["ATTITUDE yaw", *(f"GLOBAL_POSITION_INT {f}" for f in ("lat", "lon", "relative_alt"))]
    header = ",".join(prefix.format(each.split()[0]) + each.split()[1] for each in fields)
    # Each change has a row, so the last of a millisecond's rows is the whole one.
    log = read(
        f"epoch,timestamp,{header}\n"
        "1772355600000,2026-03-01T09:00:00.000Z,0.5,0,0,-2000\n"
        "1772355600100,2026-03-01T09:00:00.100Z,1,501000000,0,-2000\n"
        "1772355600100,2026-03-01T09:00:00.100Z,1,501000000,-42000000,-2100"
    )
    assert_allclose(log.signals["depth"].t - 1772355600, [0, 0.1], atol=1e-6)
    assert_signals(log, depth=[2, 2.1], location=[50.1, -4.2])
    assert log.signals["angles"].values[:, 2].tolist() == [0.5, 1]


def sentence(body):
    return f"${body}*{reduce(xor, body.encode()):02X}"


NMEA = [
    sentence("GPGGA,235958.00,,,,,0,00,,,M,,M,,"),
    sentence("GNRMC,235959.00,A,5006.0000,S,00412.0000,W,1.0,90.0,280226,,"),
    sentence("GPGGA,235959.00,5006.0000,S,00412.0000,W,1,08,1.0,-7.5,M,0.0,M,,"),
    sentence("HEHDT,270.0,T"),
    sentence("GPGSV,1,1,00"),
    sentence("GPGGA,000000.00,5006.0600,S,00412.0000,W,1,08,1.0,-8.0,M,0.0,M,,"),
]


@pytest.mark.parametrize("prefix", ["", "09:00:00.123 COM3 "])
def test_nmea(read, prefix):
    garbled = NMEA[-1].replace("000000", "000001")
    log = read("".join(f"{prefix}{line}\r\n" for line in ["0,M,,*4F", *NMEA, garbled]), "track.log")
    assert log.signals["location"].t.tolist() == [1772323199, 1772323200]
    assert_signals(
        log, location=[-50.1, -4.2, -50.101, -4.2], depth=[7.5, 8], angles=[NAN, NAN, 270]
    )
    assert log.warnings == ["cut short or damaged: 1 sentences were left out"]


def test_nmea_fixes_that_share_a_second_are_all_kept(read):
    lines = [sentence(f"GPGLL,5006.000{n},N,00412.0,W,00000{n // 2},A") for n in range(4)]
    log = read("booting\n" * 30 + "\n".join(lines))
    assert log.signals["location"].t.tolist() == [0, 0.5, 1, 1.5]


def test_nmea_of_two_vehicles_or_from_a_spreadsheet_is_refused(read):
    text = "\n".join([*NMEA, sentence("RAGLL,5100.0000,N,00400.0000,E,000000.00,A")])
    with pytest.raises(WaveholdError, match=r"talkers with a position are GP, RA.*namespace"):
        read(text)
    assert_signals(read(text, namespace="RA"), location=[51, 4])
    with pytest.raises(WaveholdError, match="fail their checksum; if a spreadsheet"):
        read(text.replace(".00,", ",").replace(",00412", ",412"))


def gpx(*tracks):
    body = "".join(
        f"<trk><name>{name}</name><trkseg>"
        + "".join(
            f'<trkpt lat="50.{s}" lon="-4"><ele>-{s}</ele><time>1970-01-01T01:00:0{s}+01:00</time>'
            "</trkpt>"
            for s in seconds
        )
        + "</trkseg></trk>"
        for name, seconds in tracks
    )
    return f'\ufeff<?xml version="1.0"?>\n<gpx version="1.1" creator="test">{body}</gpx>'


def test_gpx(read):
    log = read(gpx(("later", [3]), ("first", [1, 2])), "a.gpx")
    assert log.signals["location"].t.tolist() == [1, 2, 3]
    assert_signals(log, location=[50.1, -4, 50.2, -4, 50.3, -4], depth=[1, 2, 3])
    assert read(gpx(("fast", [1, 1, 2])), "a.gpx").signals["location"].t.tolist() == [1, 1.5, 2]
    both = gpx(("boat", [1, 3]), ("rov", [2, 4]))
    assert_signals(read(both, "a.gpx", namespace="rov"), depth=[2, 4])
    for text, message in (
        (both, "boat, rov"),
        (both[:-20], "cut short"),
        (gpx(), "no track point"),
    ):
        with pytest.raises(WaveholdError, match=message):
            read(text, "a.gpx")


DVL = [(0.1, True), (0.0, False), (0.3, True)]
POSE = {"ts": 100.0, "x": 1, "y": 2, "z": 3, "std": 0.1, "roll": 0, "pitch": 5, "yaw": 90}


def serial(body):
    return f"{body}*{smbus(body.encode()):02x}\r\n"


@pytest.mark.parametrize(
    "text",
    [
        "".join(
            json.dumps(
                {"time": 200, "vx": vx, "vy": 0, "vz": -0.1, "velocity_valid": valid}
                | {"type": "velocity", "time_of_validity": 100_000_000 + 200_000 * n}
            )
            + "\r\n"
            for n, (vx, valid) in enumerate(DVL)
        )
        + json.dumps(POSE | {"type": "position_local"})
        + '\n{"time": 2',
        "".join(serial(f"wrx,200,{vx},0,-0.1,0.01,2.5,{'ny'[valid]},0") for vx, valid in DVL)
        + serial("wrp,100,1,2,3,0.1,0,5,90,0"),
        "time,vx,vy,vz,fom,altitude,velocity_valid,status\n"
        + "".join(f"200,{vx},0,-0.1,0.01,2.5,{valid},0\n" for vx, valid in DVL),
    ],
    ids=["json", "serial", "csv"],
)
def test_water_linked(read, text):
    log = read(text, "dvl.txt")
    assert_signals(log, velocity=[0.1, 0, -0.1, 0.3, 0, -0.1])
    assert_allclose(np.diff(log.signals["velocity"].t), [0.4])
    if not log.format.endswith("CSV"):
        assert_signals(log, position=[1, 2, 3], angles=[0, 5, 90])
        assert log.signals["velocity"].t[0] == pytest.approx(100)


def test_a_report_of_an_unknown_type_is_pointed_out(read):
    kinds = ("position_local", "response", "Position")
    log = read("\n".join(json.dumps(POSE | {"type": kind}) for kind in kinds), "dvl.txt")
    assert log.warnings == ["left out the reports of an unknown type: 'Position'"]


def test_water_linked_dead_reckoning_as_a_table(read):
    log = read(",".join(POSE) + "\n" + ",".join(map(str, POSE.values())))
    assert_signals(log, position=[1, 2, 3], angles=[0, 5, 90])


ODOMETRY = {
    **{f"pose.pose.position.{axis}": n for n, axis in enumerate("xyz", 1)},
    **{f"pose.pose.orientation.{axis}": int(axis == "w") for axis in "xyzw"},
    **{f"twist.twist.linear.{axis}": n / 10 for n, axis in enumerate("xyz", 1)},
}


def test_rostopic(read):
    header = ",".join(f"field.{name}" for name in ("header.stamp", "header.frame_id", *ODOMETRY))
    row = ",".join(map(str, ODOMETRY.values()))
    log = read(f"%time,{header}\n1700000000300000000,1700000000250000000,odom,{row}\n")
    assert log.signals["position"].t[0] == pytest.approx(1700000000.25, abs=1e-6)
    assert_signals(log, position=[2, 1, -3], angles=[0, 0, 90], velocity=[0.1, -0.2, -0.3])
    fields = ",".join(f"field.linear_acceleration.{axis}" for axis in "xyz")
    log = read(f"%time,{fields}\n" + "".join(f"{n}00000000,0,0,{GRAVITY}\n" for n in (1, 2)))
    assert_signals(log, acceleration=np.zeros(6))


def test_plotjuggler(read):
    odometry = [f"/rov/odom/{name.replace('.', '/')}" for name in ODOMETRY]
    others = [
        "/rov/cmd_vel/twist/linear/x",
        "/mavros/rc/in/channels[0]",
        "/mavros/rc/out/channels[0]",
    ]
    row = ",".join(map(str, ODOMETRY.values()))
    log = read(
        f"__time,{','.join(others + odometry)}\n"
        f"5.000,,,,{row}\n5.000,9,1100,1600{',' * 10}\n5.100,,,,{row}\n"
    )
    assert (log.format, log.signals["velocity"].t.tolist()) == ("PlotJuggler CSV", [5, 5.1])
    assert_signals(
        log, position=[2, 1, -3] * 2, velocity=[0.1, -0.2, -0.3] * 2, pwm=[1600] + [NAN] * 7
    )


def qualisys(bodies, column_header, frames):
    matrix = Rotation.from_euler("ZYX", [30, 10, 5], degrees=True).as_matrix().ravel("F")
    fields = ["Y", "Z", "Roll", "Pitch", "Yaw", "Residual", *(f"Rot[{n}]" for n in range(9)), ""]
    seen, lost = [1000, 2000, -500, 0, 0, 0, 0.4, *matrix, ""], [0] * 16 + [""]
    lines = [
        ["NO_OF_FRAMES", 3],
        ["FREQUENCY", 50],
        ["DATA_INCLUDED", "6D"],
        ["BODY_NAMES", *bodies],
        [],
    ]
    if column_header:
        lines.append(["Frame", "Time"] * frames + [f for b in bodies for f in (f"{b} X", *fields)])
    for n, cells in enumerate([seen, lost, seen]):
        lines.append([n + 1, n / 50] * frames + cells * len(bodies))
    return "".join("\t".join(map(str, line)) + "\r\n" for line in lines)


@pytest.mark.parametrize("frames", [True, False])
@pytest.mark.parametrize("column_header", [True, False])
def test_qualisys(read, column_header, frames):
    text = qualisys(["arm", "ROV 1"], column_header, frames)
    with pytest.raises(WaveholdError, match="are arm, ROV 1; to choose one"):
        read(text, "run_6D.tsv")
    for log in (read(text, namespace="rov 1"), read(qualisys(["rov"], column_header, frames))):
        assert_allclose(log.signals["position"].t, [0, 0.04])
        assert_signals(log, position=[2, 1, 0.5] * 2, angles=[5, -10, 60] * 2)


HEAVE = np.round(400 * np.sin(np.pi * np.arange(100) / 10))


@pytest.mark.parametrize(
    "text",
    [
        "millis,GPS_Epoch_Time(s),outx(mm),outy(mm),outz(mm)\n"
        + "".join(
            f"{n},{1.7e9 + 0.4 * n:.2f},0,0,{z},{' I'[n < 5]}\n" for n, z in enumerate(HEAVE)
        ),
        "# year,month,day,hour,min,sec,msec, x (m), y(m), z(m)\n"
        + "".join(
            f"2026,3,1,9,0,{400 * n // 1000},{400 * n % 1000},0,0,{z / 1000}\n"
            for n, z in enumerate(HEAVE)
        ),
    ],
    ids=["card", "parsed"],
)
def test_a_spotter_record_plays_in_open_water(read, tmp_path, text):
    assert_signals(read(text), depth=-HEAVE / 1000)
    record = read_wave_record(tmp_path / "log.csv", None)
    assert_allclose([record.t, record.elevation], [0.4 * np.arange(100), HEAVE / 1000], atol=1e-6)
    assert load_sea(tmp_path / "log.csv").water_depth == load_sea("coastal").water_depth


def test_a_sea_record_takes_a_map(tmp_path):
    rows = "".join(f"{400 * n},{z / 100}\n" for n, z in enumerate(HEAVE))
    (tmp_path / "gauge.csv").write_text(f"tick,probe 2\n{rows}")
    (layout := tmp_path / "map.yaml").write_text(
        "columns: {t: tick, elevation: probe 2}\nunits: {t: ms, elevation: cm}\n"
    )
    (tmp_path / "sea.yaml").write_text("waves: record\nrecord: gauge.csv\nrecord_map: map.yaml\n")
    sea = load_sea(tmp_path / "gauge.csv", str(layout))
    assert (sea, sea.water_depth) == (load_sea(tmp_path / "sea.yaml"), 0.7)
    assert_allclose(read_wave_record(sea.record, sea.record_map).elevation, HEAVE / 1e4, atol=1e-9)
    with pytest.raises(WaveholdError, match=r"no column 't'.*--map"):
        load_sea(tmp_path / "gauge.csv")
    with pytest.raises(WaveholdError, match="this sea has none"):
        load_sea("calm", str(layout))


def test_a_table_converted_with_a_command_lag_opens_again(read, tmp_path):
    read("u,cmd_surge\n" + "0.5,0.25\n" * 20, rate=10)
    (tmp_path / "map.yaml").write_text("rate: 10\ncommand_lag: 0.2\n")
    convert(tmp_path / "log.csv", tmp_path / "out.csv", str(tmp_path / "map.yaml"))
    signals = read_log(tmp_path / "out.csv").signals
    assert_allclose(signals["command"].t + 0.2, signals["velocity"].t, atol=1e-9)


def test_a_result_never_costs_the_file_that_had_its_name(tmp_path, capsys):
    (log := tmp_path / "log.csv").write_text("t,u\n0,1\n")
    (out := tmp_path / "out.csv").write_text("a day's work")
    for _ in range(2):
        convert(log, out)
    assert [path.read_text() for path in tmp_path.glob("out.csv.*")] == ["a day's work"]
    assert out.read_text() == "t,u\n0.0,1.0\n"
    assert capsys.readouterr().err.count("is kept as") == 1
