"""Each simulator's telemetry, and the packets that users state."""

import re
import struct
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose
from pymavlink.fgFDM import fgFDM
from scipy.spatial.transform import Rotation

from wavehold import WaveholdError
from wavehold.core.state import GRAVITY
from wavehold.cueing.ride.layout import find_simulator
from wavehold.cueing.ride.output import load_format
from wavehold.cueing.ride.run import setup_for
from wavehold.cueing.ride.simulators import SIMULATORS, Motion, NoMotion
from wavehold.cueing.ride.template import PacketError, Splitter, Template
from wavehold.cueing.settings import load_platform
from wavehold.cueing.workspace import Workspace

WORKSPACE = Workspace(load_platform())
POSE = np.array([0.15, -0.075, 0.03, *np.radians([10, -5, 2])])
# A vehicle that brakes in a banked right turn on a hill, north-east-down.
ANGLES, RATE = np.array([0.2, 0.1, 2.0]), np.array([0.1, -0.2, 0.3])
ACCELERATION, VELOCITY = np.array([-4.0, 3.0, -1.0]), np.array([30.0, 0.5, 0.0])
START = Rotation.from_euler("ZYX", ANGLES[::-1])
FORCE = ACCELERATION - START.inv().apply([0, 0, GRAVITY])


def y_up(vector):
    """North-east-down as a right-handed world with x west, y up and z north."""
    return [-vector[1], -vector[2], vector[0]]


def world_state(t):
    """Position, velocity, and the forward and right axes."""
    turned, velocity = START * Rotation.from_rotvec(RATE * t), START.apply(VELOCITY)
    state = velocity * t, velocity + START.apply(ACCELERATION) * t, *turned.apply(np.eye(3)[:2])
    return [np.array(y_up(each)) for each in state]


def forza(t, racing=1):
    (forward, right, down), (p, q, r), (roll, pitch, yaw) = ACCELERATION, RATE, ANGLES
    values = [8000, 900, 5000, right, -down, forward, 0.5, 0, 30, -q, r, -p, yaw, -pitch, -roll]
    return struct.pack("<iI15f", racing, 0, *values).ljust(324, b"\0")


def f1(t, year=2024, kind=0, player=3):
    position, velocity, *axes = world_state(t)
    if year == 2018:
        header, size = struct.pack("<HBBQfIB", year, 1, kind, 7, 60 + t, 9, player), 1341
    elif year < 2023:
        header = struct.pack("<H4BQfIB", year, 1, 2, 1, kind, 7, 60 + t, 9, player)
        header, size = (header, 1343) if year == 2019 else (header + b"\xff", 1464)
    else:
        header = struct.pack("<H5BQfIIBB", year, 24, 1, 2, 1, kind, 7, 60 + t, 9, 9, player, 255)
        size = 1349
    car = struct.pack("<6f6h", *position, *velocity, *np.rint(32767 * np.ravel(axes)).astype(int))
    return (header + bytes(3 * 60) + car).ljust(size, b"\0")


def dirt(t, side=-1):
    position, velocity, forward, right = world_state(t)
    values = [60 + t, 0, 0, 0, *position, 30, *velocity, *(side * right), *forward]
    return struct.pack("<17f", *values).ljust(264, b"\0")


def wrc(t):
    position, velocity, forward, right = world_state(t)
    values = [30, 30, *position, *velocity, 0, 0, 0, *-right, *forward]
    return struct.pack("<QffQ3f5B17f", 1, 60 + t, 0, 1, *[0] * 8, *values).ljust(237, b"\0")


def outsim(t):
    """Built from InSim.txt's own words: each angle is anticlockwise about its axis."""
    angles = [-ANGLES[2], ANGLES[1], ANGLES[0]]
    turned = Rotation.from_euler("ZXY", angles)
    rate, acceleration = (turned.apply([v[1], v[0], -v[2]]) for v in (RATE, ACCELERATION))
    return struct.pack("<I12f3i", round(1000 * (60 + t)), *rate, *angles, *acceleration, *[0] * 6)


def beamng(t):
    forward, right, down = ACCELERATION
    values = [30 * t, 0, 0, 30, 0, 0, right, forward, -down, 0, 0, 1, *ANGLES, *RATE, 0, 0, 0]
    return struct.pack("<4s21f", b"BNG1", *values)


def xplane(t, rates):
    loads = [0, 0, 0, 0, *np.array([-FORCE[2], *FORCE[:2]]) / GRAVITY, 0]
    rows = {1: [5, 5, 60 + t, *[0] * 5], 4: loads, 16: [*rates, *[-999] * 5]}
    return b"DATA*" + b"".join(struct.pack("<i8f", index, *row) for index, row in rows.items())


def flightgear(t):
    later = (START * Rotation.from_rotvec(RATE * 1e-6)).as_euler("ZYX")[::-1]
    packet = fgFDM()
    names = ["phi", "theta", "psi", "phidot", "thetadot", "psidot", "longitude"]
    for name, value in zip(names, [*ANGLES, *(later - ANGLES) / 1e-6, t], strict=True):
        packet.set(name, value)
    for axis, value in zip("XYZ", FORCE, strict=True):
        packet.set(f"A_{axis}_pilot", value, units="mpss")
    packet.set("v_north", 30, units="mps")
    return packet.pack()


SENDERS = [
    ("forza", forza),
    *(("f1", lambda t, year=year: f1(t, year)) for year in range(2018, 2026)),
    ("dirt", dirt),
    ("dirt", lambda t: dirt(t, side=1)),
    ("wrc", wrc),
    ("outsim", outsim),
    ("beamng", beamng),
    ("xplane11", lambda t: xplane(t, RATE[[1, 0, 2]])),
    ("xplane12", lambda t: xplane(t, np.degrees(RATE))),
    ("flightgear", flightgear),
]


@pytest.mark.parametrize(("name", "sender"), SENDERS)
def test_every_simulator_gives_what_an_imu_in_the_vehicle_would_read(name, sender):
    decoder = SIMULATORS[name].decoder()
    decoder.decode(sender(-1 / 120))
    force, rate = decoder.decode(sender(1 / 120))
    assert_allclose(force, FORCE, atol=0.01)
    assert_allclose(rate, RATE, atol=0.003)
    if name != "forza":  # which says when it is paused
        assert decoder.decode(sender(1 / 120)) is NoMotion.REPEATED


def test_menus_spectators_and_flashbacks_give_no_motion():
    assert SIMULATORS["forza"].decoder().decode(forza(0, racing=0)) is NoMotion.PAUSED
    assert SIMULATORS["dirt"].decoder().decode(bytes(264)) is NoMotion.PAUSED
    decoder = SIMULATORS["f1"].decoder()
    assert decoder.decode(f1(0, player=255)) is NoMotion.PAUSED
    heard = [decoder.decode(each) for each in (f1(5), f1(5.02, kind=6), f1(0), f1(1), f1(1.02))]
    assert (heard[:4], type(heard[4])) == ([NoMotion.OTHER] * 4, Motion)


@pytest.mark.parametrize("name", SIMULATORS)
def test_another_simulators_packet_or_a_damaged_one_is_never_a_crash(name):
    decoder, random = SIMULATORS[name].decoder(), np.random.default_rng(0)
    for other, sender in SENDERS:
        if other[:6] != name[:6]:
            with suppress(PacketError):
                assert not any(isinstance(decoder.decode(sender(t)), Motion) for t in (0, 0.02))
            continue
        for _ in range(60):
            packet = bytearray(sender(random.random() / 10))
            at = 4 * random.integers(len(packet[:260]) // 4)
            packet[at : at + 4] = struct.pack("<f", random.choice([np.nan, np.inf, -3e38, 0]))
            try:
                with np.errstate(all="ignore"):
                    heard = decoder.decode(bytes(packet[: random.choice([0, 3, 30, *[9999] * 9])]))
            except PacketError:
                continue
            assert isinstance(heard, NoMotion) or np.shape(heard) == (2, 3)


def test_an_f1_cars_braking_is_no_crash_unless_the_settings_say_so(tmp_path):
    (mine := tmp_path / "mine.yaml").write_text("safety: {spike_force: 30}")
    cases = (("f1", None), ("f1", mine), ("forza", None))
    setups = [setup_for(SIMULATORS[name], "hexapod", path, None) for name, path in cases]
    assert [setup.settings.safety.spike_force for setup in setups] == [70, 30, 30]


@pytest.fixture
def saved(tmp_path):
    def save(text):
        (path := tmp_path / "mine.yaml").write_text(text, encoding="utf-8")
        return path

    return save


def test_a_stated_layout_is_read_in_its_units_and_axes(saved):
    text = """
        packet: "car;{running};{skip};{ax};{ay};{r};{pitch}\\n"
        gravity: false
        frame: flu
        values: {acceleration: {unit: g}, ay: {scale: -1}, r: {unit: deg/s}, angles: {unit: deg}}
    """
    decoder = find_simulator(str(saved(text))).decoder()
    for end in (b"", b"\n", b"\r\n", b"\0"):
        force, rate = decoder.decode(b"car;1;77; 0.25;+1e-1;90;30" + end)
        assert_allclose(np.divide(force, GRAVITY), [0.25 - 0.5, 0.1, -np.sqrt(0.75)])
        assert_allclose(rate, [0, 0, -np.pi / 2])
    assert decoder.decode(b"car;0;0;0;0;0;0") is NoMotion.PAUSED
    for wrong in (b"car;1;77;0,25;0;0;0", b"car;1;77;0;0;0", b"car;1;" + b"7" * 60_000):
        with pytest.raises(PacketError):
            decoder.decode(wrong)

    text = '{packet: "M{time:u32}{skip:3}{az:i16}{rest}", gravity: true, byte_order: big, '
    decoder = find_simulator(str(saved(text + "values: {az: {scale: 100}}}"))).decoder()
    packet = b"M" + struct.pack(">I3xh", 5, -981) + b"more"
    assert decoder.decode(packet) == Motion([0, 0, -9.81], [0, 0, 0])
    assert decoder.decode(packet) is NoMotion.REPEATED


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        ('packet: "{ax}"', "gravity: is missing"),
        ('{packet: "{ax}", gravity: true}', "must hold az"),
        ('{packet: "{ax},{ax}", gravity: false}', "stands twice"),
        ('{packet: "{time}", gravity: false}', "none of ax"),
        ('{packet: "{rest},{ax}", gravity: false}', "must come last"),
        ('{packet: "{ax}", gravity: false, values: {ax: {range: [0, 1]}}}', "use scale"),
    ],
)
def test_a_layout_that_cannot_be_right_is_refused(saved, text, problem):
    with pytest.raises(WaveholdError, match=f"mine.yaml: .*{problem}"):
        find_simulator(str(saved(text)))


@pytest.mark.parametrize(
    ("text", "packet"),
    [
        (
            'packet: "<{x:.1f},{roll:+.2f}>\\n"\nvalues: {position: {unit: mm}, roll: {unit: deg}}',
            b"<150.0,+10.00>\n",
        ),
        ("packet: '{{\"z\": {z:.3f}}}\\r\\n'", b'{"z": 0.030}\r\n'),
        (
            'packet: "{x:03X}{y:04d}{count:1d}"\nvalues: {position: {range: [4000, 0]}}',
            b"3E825007",
        ),
        (
            'packet: "\\xff{pitch:i16}{z:f32}{count:u8}"\nbyte_order: big\n'
            "values: {pitch: {unit: deg, scale: -100, offset: 1, limits: [-1999, 2001]}}",
            b"\xff" + struct.pack(">hfB", 501, 0.03, 1),
        ),
        # The check value of CRC-16/MODBUS is 4B37, for the bytes 123456789.
        (
            'packet: "123456{x:3d}{crc16:u16}{xor:02X}{sum:u8}"\nvalues: {x: {range: [189, 989]}}',
            b"123456789\x37\x4b4D\xd7",
        ),
    ],
)
def test_a_pose_is_written_as_its_format_states(saved, text, packet):
    assert load_format(saved(text), WORKSPACE).encode(POSE, 257) == packet


def test_legs_span_their_range_and_a_reply_of_them_gives_the_pose(saved):
    legs = "".join(f"{{leg{leg}:u16}}" for leg in range(1, 7)) + "{sum:u8}"
    text = f'packet: "{legs}"\nreply: "{legs}"\nvalues: {{legs: {{range: [0, 65535]}}}}'
    stated = load_format(saved(text), WORKSPACE)
    packet = stated.encode(POSE, 0)
    lengths = 1.6 + 1.05 * np.frombuffer(packet[:12], "<u2") / 65535
    assert_allclose(lengths, WORKSPACE.legs(POSE), atol=1e-5)
    assert_allclose(stated.measured(packet), POSE, atol=1e-4)
    with pytest.raises(PacketError, match="is wrong"):
        stated.measured(bytes([packet[0] ^ 1]) + packet[1:])
    with pytest.raises(WaveholdError, match="no pose"):
        WORKSPACE.pose_of(np.array([0.1, 3, 0.1, 3, 0.1, 3]))
    for outside in (3 * POSE, np.nan * POSE):
        with pytest.raises(WaveholdError, match="outside the platform's limits"):
            stated.encode(outside, 0)


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        ('packet: "{x:u8}"\nvalues: {x: {unit: mm}}', "-300 does not fit {x:u8}"),
        ('packet: "{x:i8}"\nvalues: {x: {unit: mm}}', "does not fit"),
        ('packet: "{x:03d}"\nvalues: {x: {range: [0, 1000]}}', "1000 does not fit"),
        ('packet: "{x:X}"\nvalues: {x: {unit: mm}}', "does not fit"),
        ('packet: "{x:f32}"\nvalues: {x: {scale: 1e60}}', "does not fit"),
        ('packet: "{x}"\nvalues: {x: {unit: mm, limits: [-100, 100]}}', "beyond its limits"),
        ('packet: "{x:d}"', "under 100 steps"),
        ('packet: "{x}{y}"', "nothing shows where {x} ends"),
        ('packet: "{x.__class__}"', "is not one of"),
        ('packet: "{x!r}"', "is not one of"),
        ("packet: \"{__import__('os')}\"", "is not one of"),
        ('packet: "{x:{y}}"', "unknown type"),
        ('packet: "{x:99999999d}"', "unknown type"),
        ('packet: "{x"', "braces"),
        ('packet: "“{x}”"', "not one byte"),
        ('packet: "{x}"\nrate: 60', "100, 50, 25 or 20"),
        ('packet: "hello"', "holds no value"),
        ('packet: "{x},{crc16:u8}"', "cannot hold"),
        ('packet: "{x},{count:f32}"', "whole numbers"),
        ('packet: "{x}"\nvalues: {x: {unit: deg}}', "values.x: its unit"),
        ('packet: "{x}"\nvalues: {x: {scael: 2}}', "did you mean 'scale'"),
        ('packet: "{x}"\nvalues: {surge: {scale: 2}}', "'surge' is not one of"),
        ('packet: "{x}"\nvalues: {x: {scale: 0}}', "same number"),
        ('packet: "{x}"\nvalues: {x: {scale: 2, range: [0, 9]}}', "range sets"),
        ('packet: "{x},{y}"\nreply: "{x}"', "all six legs, or else x y"),
    ],
)
def test_a_format_that_could_wrap_clip_or_mislead_is_refused(saved, text, problem):
    with pytest.raises(WaveholdError, match=f"mine.yaml: .*{problem}"):
        load_format(saved(text), WORKSPACE)


def test_a_serial_reply_that_may_have_lost_its_start_or_end_does_not_count():
    splitter = Splitter(Template("{x},{y}\n", "xy", "little"))
    chunks = [b"23,4\r\n123,", b"4", b"5\n", b"boot 9,9\n6,7\n", b"?" * 9000, b"8,9\n"]
    expected = [[], [], [b"123,45\n"], [b"6,7\n"], [], []]
    assert [splitter.add(chunk) for chunk in chunks] == expected
    for unframed in ("{x:u16}", "={x}"):
        with pytest.raises(WaveholdError, match="where the reply ends"):
            Splitter(Template(unframed, "x", "little"))


def test_the_manuals_examples_work(saved):
    manual = (Path(__file__).parent.parent / "docs" / "cueing.md").read_text(encoding="utf-8")
    pose, legs, layout = re.findall(r"```yaml\n(.*?)```", manual, re.DOTALL)
    written = load_format(saved(pose), WORKSPACE).encode(POSE, 0)
    assert written == b"<150.0,-75.0,-30.0,10.00,-5.00,2.00>\n"
    reply = b"L %d %d %d %d %d %d\r\n"
    stated = load_format(saved(legs), WORKSPACE)
    reply %= struct.unpack(">2x6H2x", stated.encode(POSE, 0))
    assert_allclose(stated.measured(reply), POSE, atol=1e-4)
    force, rate = find_simulator(str(saved(layout))).decoder().decode(b"3,1,-0.5,0,1,0,0,180")
    assert_allclose([*force, *rate], [-GRAVITY / 2, 0, -GRAVITY, 0, 0, -np.pi])


def test_a_letter_after_a_number_is_not_taken_for_its_exponent():
    assert Template("{x}end{y}E", "xy", "little").read(b"12end1e2E") == {"x": 12, "y": 100}
