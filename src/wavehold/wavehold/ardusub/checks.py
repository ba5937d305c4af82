"""Preflight checks. `wavehold doctor` prints them, and a failed one blocks or ends a hold."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Literal

from wavehold.ardusub.dvl import SWITCH_TIME, DvlFeed, check_dvl
from wavehold.ardusub.protocol import COUPLING, RC_MAP, RC_RANGES
from wavehold.ardusub.session import DEPTH_RATE, Session
from wavehold.control.registry import AnyModel
from wavehold.control.self_tuning.model import SelfTuningModel
from wavehold.control.settings import ControlSettings
from wavehold.core.readings import LEAST_PRESSURE
from wavehold.vehicle.mixer import ThrusterFrame
from wavehold.vehicle.parameters import Vehicle

OLDEST, NEWEST = (4, 1), (4, 7)
MAX_PILOT_TIMEOUT = 0.5
WARN_ONLY, DISARM = 1, 2  # values of FS_PILOT_INPUT
IGNORE_OVERRIDES = 2  # a bit of RC_OPTIONS
MIN_IMU_RATE = 40
MAX_ROUND_TRIP, MAX_SELF_TUNED_ROUND_TRIP = 0.12, 0.2
FIRST_MOTOR_FUNCTION = 33
MIN_DVL_RATE, MIN_DVL_LOCK = 2.5, 0.7


@dataclass(frozen=True)
class Setup:
    """What the user means to fly."""

    vehicle: Vehicle
    settings: ControlSettings
    model: AnyModel | None = None  # where the controller uses one
    untethered: bool = False
    simulated_model: bool = False  # the user accepts one on a real vehicle
    system: int = 0  # the autopilot's id; 0 takes the only one
    own_density: bool = False  # the user has named the water, so the autopilot is not asked
    dvl: str = "none"  # or auto, mavlink or waterlinked:HOST
    sticks_steer: bool = False  # else a stick ends the hold

    def __post_init__(self) -> None:
        check_dvl(self.dvl)


@dataclass(frozen=True)
class Check:
    name: str
    level: Literal["ok", "warning", "failed"]
    detail: str
    fix: str = ""
    parameters: Mapping[str, float] = field(default_factory=dict)  # what `--fix` would set

    def __str__(self) -> str:
        return f"{self.name}: {self.detail}" + (f"; {self.fix}" if self.fix else "")


def _expect(name: str, session: Session, wanted: Mapping[str, float], good: str, why: str) -> Check:
    values = session.parameters.values
    wrong = {key: to for key, to in wanted.items() if not abs(values.get(key, -1e9) - to) < 1e-3}
    if not wrong:
        return Check(name, "ok", good)
    found = [f"{key} is {values[key]:g}" if key in values else f"no {key}" for key in wrong]
    fix = ", ".join(f"{key} to {to:g}" for key, to in wrong.items())
    return Check(name, "failed", ", ".join([*found, why]), f"set {fix} in your ground station")


def _firmware(session: Session) -> Check:
    if session.version is None:
        return Check("firmware", "failed", "it has not reported its version", "check the link")
    detail = f"ArduSub {'.'.join(map(str, session.version))}"
    if session.simulated:
        detail += " SITL"
    if session.version[:2] < OLDEST:
        return Check("firmware", "failed", detail, "update it to 4.1 or later")
    if session.version[:2] > NEWEST:
        return Check("firmware", "warning", f"{detail} is newer than any tried", "rehearse in SITL")
    return Check("firmware", "ok", detail)


def _frame(session: Session, frame: ThrusterFrame) -> Check:
    why = f"not the vehicle file's frame, {frame.name}"
    check = _expect("frame", session, {"FRAME_CONFIG": frame.frame_config}, frame.name, why)
    if check.level == "failed":  # the wrong FRAME_CONFIG would scramble the pilot's sticks too
        fix = "name a vehicle file with its frame, such as a copy of bluerov2.yaml"
        return replace(check, fix=f"{fix}; only if its thrusters are {frame.name}, {check.fix}")
    coupling = session.parameters.values.get(COUPLING, frame.forward_coupling)
    if frame.name == "vectored" and abs(coupling - frame.forward_coupling) > 1e-3:
        detail = f"{COUPLING} is {coupling:g}, so surge is misjudged while it heaves"
        fix = f"set it to {frame.forward_coupling:g}, or forward_coupling to match in a frame file"
        return Check("frame", "warning", detail, fix)
    return check


def _mixer(session: Session, frame: ThrusterFrame) -> Iterator[Check]:
    values, motors = session.parameters.values, range(1, len(frame.mixer) + 1)
    yield _frame(session, frame)
    outputs = {f"SERVO{n}_FUNCTION": FIRST_MOTOR_FUNCTION - 1 + n for n in motors}
    outputs |= {"MOT_PWM_MIN": 1100, "MOT_PWM_MAX": 1900}
    if values.get("MOT_PWM_MIN") == 0:  # in 4.1, 0 means channel 3's range
        del outputs["MOT_PWM_MIN"], outputs["MOT_PWM_MAX"]
    why = "so the mixer is not in charge"
    yield _expect("outputs", session, outputs, f"motors 1 to {motors[-1]}", why)

    signs = {n: values.get(f"MOT_{n}_DIRECTION") for n in motors}
    if odd := [f"MOT_{n}_DIRECTION" for n, sign in signs.items() if sign not in (1, -1)]:
        detail = f"{', '.join(odd)} not 1 or -1"
        yield Check("motor directions", "failed", detail, "run the motor set-up")
    else:
        flipped = ", ".join(str(n) for n, sign in signs.items() if sign == -1)
        detail = f"reversed: {flipped or 'none'} (only a motor test shows if that is right)"
        yield Check("motor directions", "ok", detail)

    channels: dict[str, float] = {"ACRO_YAW_P": 3.375, **RC_RANGES}
    channels |= {name: n for name, n in RC_MAP.items() if name in values}
    if "MAV_GCS_SYSID" not in values:  # before 4.7, the throttle formula differs
        channels["RC3_TRIM"] = 1100
    if int(options := values.get("RC_OPTIONS", 0)) & IGNORE_OVERRIDES:
        channels["RC_OPTIONS"] = options - IGNORE_OVERRIDES
    if values.get("RC_OVERRIDE_TIME", 0) < 0.5:  # 0 ignores overrides, and -1 never lets them go
        channels["RC_OVERRIDE_TIME"] = 3
    yield _expect("channels", session, channels, "1 to 6, unscaled", "which distorts our commands")
    if "MAV_GCS_SYSID" in values:
        why = "and a receiver would keep the pilot-input failsafe quiet"
        yield _expect("radio receiver", session, {"RC_PROTOCOLS": 0}, "off", why)


def _failsafes(session: Session, setup: Setup) -> Iterator[Check]:
    values, name = session.parameters.values, "pilot-input failsafe"
    action, timeout = values.get("FS_PILOT_INPUT", 0), values.get("FS_PILOT_TIMEOUT", 3)
    stay_armed, ending = setup.settings.safety.on_alarm != "neutral", setup.settings.safety.on_alarm
    changes, faults = dict[str, float](), []
    if action not in (WARN_ONLY, DISARM):
        changes["FS_PILOT_INPUT"] = WARN_ONLY
        faults.append("it is off, so a crash of ours would leave the thrusters running")
    elif action == DISARM:
        changes["FS_PILOT_INPUT"] = WARN_ONLY  # which centres the channels just as soon
        if stay_armed:
            faults.append(f"it disarms, which would cut on_alarm: {ending} short")
    if not 0.25 <= timeout <= MAX_PILOT_TIMEOUT + 1e-6:
        changes["FS_PILOT_TIMEOUT"] = MAX_PILOT_TIMEOUT
        faults.append(f"it waits {timeout:g} s, and must wait 0.25 to {MAX_PILOT_TIMEOUT} s")
    if faults:
        yield _fixable(name, "failed", ", and ".join(faults), changes)
    elif session.simulated and session.version and session.version[:2] < (4, 7):
        detail = "SITL before 4.7 lacks it, so a crash of the bridge leaves the thrusters running"
        yield Check(name, "warning", detail, "rehearse faults in SITL 4.7")
    elif changes:
        detail = f"it disarms whenever a hold ends or the joystick pauses for {timeout:g} s"
        yield _fixable(name, "warning", detail, changes)
    else:
        yield Check(name, "ok", f"neutral after {timeout:g} s")

    name, action = "tether failsafe", values.get("FS_GCS_ENABLE", 0)
    if setup.untethered and action >= DISARM:
        detail = "with no ground station, it would fire after each hold"
        yield _fixable(name, "failed" if stay_armed else "warning", detail, {"FS_GCS_ENABLE": 0})
    elif setup.untethered or action >= DISARM:
        yield Check(name, "ok", "off, since untethered" if setup.untethered else "on")
    else:
        detail = "a cut tether ends our hold, but ArduSub would stay armed"
        yield _fixable(name, "warning", detail, {"FS_GCS_ENABLE": DISARM})

    name, detail = "leak failsafe", "a leak would go unreported"
    if all(values.get(f"LEAK{n}_PIN", -1) < 0 for n in (1, 2, 3)):
        yield Check(name, "warning", detail, "set LEAK1_PIN to your probe's")
    elif not values.get("FS_LEAK_ENABLE"):
        yield _fixable(name, "warning", detail, {"FS_LEAK_ENABLE": 1})
    else:
        yield Check(name, "ok", "on")


def _fixable(
    name: str, level: Literal["warning", "failed"], detail: str, changes: dict[str, float]
) -> Check:
    words = " and ".join(f"{key} to {value:g}" for key, value in changes.items())
    return Check(name, level, detail, f"wavehold doctor --fix sets {words}", changes)


def _sensors(session: Session, setup: Setup, now: float, holding: bool) -> Iterator[Check]:
    depth = session.depth_message
    healthy = session.depth_sensor_healthy
    fix = "check its cable, and reboot"
    rate = session.streams.steady_rate(now, depth) if depth else 0.0
    if not (healthy and rate >= DEPTH_RATE / 3):
        yield Check("depth sensor", "failed", "no healthy water pressure", fix)
    elif not session.measured_pressure >= LEAST_PRESSURE:
        # In a hold, the estimator drops such a sensor and the supervisor decides.
        detail = f"it reads {session.measured_pressure / 100:.0f} hPa, far less than the air"
        yield Check("depth sensor", "warning" if holding else "failed", detail, fix)
    else:
        yield Check("depth sensor", "ok", f"water pressure at {rate:.0f} Hz")
    if not setup.own_density:
        yield Check("water", "ok", f"{session.density:.0f} kg/m3, by BARO_SPEC_GRAV")
    rate, wanted = session.streams.steady_rate(now, "RAW_IMU"), setup.vehicle.imu.rate
    fix = "use a faster link, or close the client that keeps resetting the rates"
    if rate < 0.8 * wanted:
        too_slow = rate < MIN_IMU_RATE and not (holding and session.downloading(now))
        level: Literal["warning", "failed"] = "failed" if too_slow else "warning"
        yield Check("rates", level, f"the IMU comes at {rate:.0f} Hz, not {wanted}", fix)
    else:
        yield Check("rates", "ok", f"IMU at {rate:.0f} Hz")
    trips = sorted(session.round_trips)
    trip = trips[len(trips) // 4] if trips else None  # a stall holds up many
    detail = "no answer to TIMESYNC" if trip is None else f"{1000 * trip:.0f} ms there and back"
    tunes = isinstance(setup.model, SelfTuningModel)
    if trip is None or trip > (MAX_SELF_TUNED_ROUND_TRIP if tunes else MAX_ROUND_TRIP):
        yield Check("delay", "failed", detail, "run wavehold on the vehicle's own computer")
    else:
        yield Check("delay", "ok", detail)
    if session.voltage > 0:
        yield Check("battery", "ok", f"{session.voltage:.1f} V")
    else:
        detail = "no voltage, so no low-battery stop and thrust is taken as at 16 V"
        yield Check("battery", "warning", detail, "set BATT_MONITOR")


def _other_senders(session: Session, setup: Setup, now: float) -> Iterator[Check]:
    senders = session.senders
    if session.gcs_id is None:
        yield Check("system id", "failed", "its ground station id is unknown", "check the link")
    else:
        detail = f"vehicle {session.system}; overrides go as {session.gcs_id}"
        yield Check("system id", "ok", detail)
    if setup.untethered or senders.present(now, "topside"):
        detail = "not needed" if setup.untethered else "a ground station is there"
        yield Check("topside", "ok", detail)
    else:
        fix = "connect Cockpit or QGroundControl; a ROS graph can do without, by untethered:=true"
        yield Check("topside", "failed", f"no ground station's heartbeat as {session.gcs_id}", fix)
    if senders.present(now, "overrides"):
        detail = "another program sends RC overrides, which would keep the failsafe quiet"
        yield Check("other senders", "failed", detail, "stop it")
    elif senders.present(now, "onboard") and not setup.untethered:
        detail = "an onboard service sends the ground station's heartbeat, hiding a cut tether"
        yield Check("other senders", "warning", detail, "give it another system id")
    elif senders.present(now, "joystick") and not setup.sticks_steer:
        detail = "a joystick is live: a stick ends the hold, and at rest it roughens the thrust"
        yield Check("other senders", "warning", detail, "disable it for the stillest hold")
    else:
        yield Check("other senders", "ok", "none")


def _joystick(session: Session) -> Iterator[Check]:
    if names := session.joystick.hold_buttons():
        yield Check("hold button", "ok", f"custom_1, by {' and '.join(names)}")
    elif session.buttons.complete:
        fix = "in your ground station's joystick set-up, give a free button the function custom_1"
        yield Check("hold button", "warning", "no button engages the hold", fix)
    if session.joystick.input_held:
        detail = "it adds to the sticks, and would drive the vehicle off when a hold ends"
        yield Check("input hold", "failed", detail, "press its button with the sticks centred")


def check_dvl_feed(feed: DvlFeed, source: str, now: float) -> list[Check]:
    """Never a failure: a DVL has no lock on deck, and a hold goes on without one."""
    if source == "none":
        return []
    if (found := feed.rate_and_lock(now)) is None:
        fix = "a DVL is silent until it sees the bottom; under water, check "
        fix += "its address" if check_dvl(source) else "that its BlueOS extension is enabled"
        had_one = feed.locks or now - feed.unlocked < SWITCH_TIME
        detail = "no bottom lock" if had_one else "none is heard"
        return [Check("DVL", "warning", f"{detail}, so position is not held", fix)]
    rate, lock = found
    detail = f"{rate:.1f} Hz, locked {lock:.0%} of the time, over {feed.origin}"
    if feed.altitude and now - feed.altitude.t < SWITCH_TIME:
        detail += f"; altitude {feed.altitude.metres:.2f} m"
    if rate < MIN_DVL_RATE or lock < MIN_DVL_LOCK:
        return [Check("DVL", "warning", detail, "fly closer to the bottom, and clear of weed")]
    return [Check("DVL", "ok", detail)]


def check_parameters(session: Session, setup: Setup) -> list[Check]:
    """These depend on nothing but the autopilot's version and parameters."""
    return [
        _firmware(session),
        *_mixer(session, setup.vehicle.thrusters.frame),
        *_failsafes(session, setup),
    ]


def check_traffic(session: Session, setup: Setup, now: float, holding: bool) -> list[Check]:
    return [
        *_sensors(session, setup, now, holding),
        *_other_senders(session, setup, now),
        *(_joystick(session) if setup.sticks_steer else ()),
    ]
