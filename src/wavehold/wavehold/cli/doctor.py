"""`wavehold doctor`: the install, this computer, the model and, given a link, the vehicle."""

import json
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing
from dataclasses import asdict, dataclass, replace
from importlib.util import find_spec
from pathlib import Path

from wavehold.ardusub.bridge import CHECK_PERIOD, Bridge
from wavehold.ardusub.checks import Check, Setup
from wavehold.ardusub.link import DirectLink, Link
from wavehold.ardusub.local_checks import check_model, check_speed
from wavehold.ardusub.repair import Repair, start_fix, start_restore
from wavehold.ardusub.session import FRESH_WATER
from wavehold.ardusub.waterlinked import WaterLinked, open_dvl
from wavehold.cli.ros import why_no_ros
from wavehold.control.base import Controller
from wavehold.control.registry import find_controller, make_controller, open_model
from wavehold.control.settings import load_control
from wavehold.core.errors import WaveholdError
from wavehold.core.readings import Altitude, Reading
from wavehold.vehicle.parameters import load_vehicle, vehicle_on_frame

# Seconds to wait for a heartbeat, for the parameters, and then to listen for other senders.
CONNECT_TIME, CHECK_TIME, LISTEN_TIME = 6.0, 15.0, 1.5
MOUNTING_TIME = 12.0  # more, for which a DVL that has a lock is compared with the IMU


@dataclass(frozen=True)
class Request:
    link: str | None
    controller: str
    model: str | None
    vehicle: str | None
    settings: str | None
    untethered: bool
    system: int
    fix: bool
    as_json: bool
    restore: str | None
    dvl: str = "auto"


def _install(controller: Controller) -> Iterator[Check]:
    if problem := why_no_ros():
        yield Check("ROS 2", "warning", "wavehold up needs it, though fly does not", problem)
    else:
        yield Check("ROS 2", "ok", "rclpy and our packages are there")
    if find_spec("torch"):
        yield Check("training", "ok", "torch is there")
    else:
        yield Check("training", "warning", "no torch", "train on a computer with the 'train' extra")
    if solver := controller.diagnostics().get("solver"):
        yield Check("solver", "ok", solver)
    yield check_speed(controller)


class _Examination:
    """The vehicle's part of the checks."""

    def __init__(self, request: Request, setup: Setup, link: Link, dvl: WaterLinked | None) -> None:
        self._request, self._setup, self._link, self._dvl = request, setup, link, dvl
        self._bridge, self._readings = Bridge(setup, 1.0, FRESH_WATER), list[Reading]()

    def _exchange(self, seconds: float, done: Callable[[], object] = bool) -> None:
        bridge, deadline = self._bridge, time.perf_counter() + seconds
        while not done() and time.perf_counter() < deadline:
            data, now = self._link.read(0.005), time.perf_counter()
            bridge.receive(now, data)
            if self._dvl:
                bridge.on_dvl_readings(now, self._dvl.read(now))
            bridge.step(now)
            self._readings += bridge.take_readings()
            self._link.write(bridge.take_packets())

    def _carry_out(self, repair: Repair) -> Check:
        while not repair.done:
            repair.step(time.perf_counter())
            self._exchange(2 * CHECK_PERIOD)
        return repair.check()

    def _take_frame(self, config: int | None) -> None:
        """From the autopilot, unless the user's vehicle or model has one."""
        request, assumed = self._request, self._setup.vehicle.thrusters.frame.frame_config
        if request.model or config is None or config == assumed:
            return
        if vehicle := vehicle_on_frame(config, request.vehicle):
            self._setup = replace(self._setup, vehicle=vehicle)
            self._bridge.use(self._setup)
            self._exchange(CHECK_TIME, lambda: self._bridge.checks)

    def run(self) -> list[Check]:
        bridge, request = self._bridge, self._request
        self._exchange(CONNECT_TIME, lambda: bridge.session)
        if session := bridge.session:
            self._exchange(CHECK_TIME, lambda: bridge.checks)
            self._take_frame(session.frame_config)
            self._exchange(
                CHECK_TIME, lambda: not bridge.session or bridge.session.buttons.complete
            )
            self._exchange(LISTEN_TIME)
        if (session := bridge.session) and bridge.checks:
            if request.restore:  # the old values may well fail the checks, so those are left out
                restored = self._carry_out(start_restore(session, Path(request.restore)))
                return [replace(restored, name="restore")]
            if request.fix and (fix := start_fix(session, bridge.checks, Path())):
                saved = f"The old values are in {fix.backup}; --restore puts them back"
                print(saved, file=sys.stderr)
                self._carry_out(fix)
            if bridge.dvl.locks:
                self._exchange(MOUNTING_TIME)
        if not bridge.checks:
            detail = self._link.problem or f"no ArduSub answers on {request.link}"
            fix_link = "check the cable, or BlueOS' MAVLink endpoints"
            return [Check("link", "failed", detail, fix_link)]
        return [Check("link", "ok", str(request.link)), *bridge.checks, *self._dvl_findings()]

    def _dvl_findings(self) -> Iterator[Check]:
        if self._dvl and self._dvl.problem:
            yield Check("DVL connection", "failed", self._dvl.problem, "check its address")
        if self._bridge.dvl.locks:
            yield self._find_mounting()

    def _find_mounting(self) -> Check:
        from wavehold.estimation.estimator import Estimator  # numba is slow to load
        from wavehold.estimation.mounting import Verdict

        estimator = Estimator(self._setup.vehicle, FRESH_WATER)
        for reading in self._readings:
            if not isinstance(reading, Altitude):
                estimator.step([reading])
        name, found = "DVL mounting", estimator.dvl_mounting
        if found.verdict is Verdict.UNKNOWN:
            fix = "run doctor again, and move the vehicle to and fro and sideways meanwhile"
            return Check(name, "warning", str(found), fix)
        return Check(name, "failed" if found.verdict is Verdict.WRONG else "ok", str(found))


def run_doctor(request: Request, open_link: Callable[[str], Link] = DirectLink) -> int:
    if request.fix and request.restore:
        raise WaveholdError("give --fix or --restore, not both")
    if (request.fix or request.restore) and not request.link:
        raise WaveholdError(f"{'--fix' if request.fix else '--restore'} needs --link")
    model, settings = open_model(request.model, request.controller), load_control(request.settings)
    vehicle = load_vehicle(request.vehicle) if request.vehicle else model.vehicle
    controller = make_controller(request.controller, model, vehicle, settings, gentle=True)
    checked_model = model if find_controller(request.controller).model_type else None
    setup = Setup(
        vehicle,
        settings,
        checked_model,
        request.untethered,
        system=request.system,
        dvl=request.dvl,
        sticks_steer=True,
    )
    checks = [] if request.restore else list(_install(controller))
    if request.link:
        with ExitStack() as stack:
            link = stack.enter_context(closing(open_link(request.link)))
            if dvl := open_dvl(request.dvl):
                stack.callback(dvl.close)
            checks += _Examination(request, setup, link, dvl).run()
    else:
        checks.append(check_model(setup, real=False))
    passed = all(check.level != "failed" for check in checks)
    if request.as_json:
        print(json.dumps({"passed": passed, "checks": [asdict(check) for check in checks]}))
    else:
        print(*(f"{check.level:8}{check}" for check in checks), sep="\n")
    return int(not passed)
