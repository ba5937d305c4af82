"""Every controller by name, with all that the commands and the ROS graphs need to know of it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

from wavehold.control.base import Controller, NoControl
from wavehold.control.depth_heading.controller import LAWS, DepthHeading
from wavehold.control.depth_heading.model import (
    DepthHeadingModel,
    is_depth_heading,
    load_depth_heading,
)
from wavehold.control.external import External, construct
from wavehold.control.identify import Identify
from wavehold.control.mpc.adaptive import AdaptiveMpc
from wavehold.control.mpc.lstm_mpc import LstmMpc, require_frame
from wavehold.control.mpc.paper import PaperMpc
from wavehold.control.pid import Pid, make_fallback, make_support
from wavehold.control.poshold import Poshold
from wavehold.control.self_tuning.controller import SelfTuningMpc
from wavehold.control.self_tuning.model import (
    SHIPPED_SELF_TUNING,
    SelfTuningModel,
    from_motion_model,
    is_self_tuning,
    load_self_tuning,
)
from wavehold.control.settings import ControlSettings, load_control
from wavehold.control.stabilize import Stabilize
from wavehold.control.user_code import Target, find_target, installed
from wavehold.core.errors import WaveholdError
from wavehold.core.settings import changed
from wavehold.models.motion import SHIPPED_MODEL, Model, load_model
from wavehold.models.paper import SHIPPED_PAPER_MODEL, PaperModel, is_paper_model, load_paper_model
from wavehold.vehicle.parameters import Vehicle, load_vehicle

DEFAULT_CONTROLLER, FIXED_MPC = "lstm-mpc", "lstm-mpc-fixed"
DEFAULT_RATE = 25  # without a model
EXTERNAL_NODE = "external"
_MPC_SETTINGS = ("mpc", "self_tuning", "paper", "online")
AnyModel = SelfTuningModel | Model | PaperModel | DepthHeadingModel


@dataclass(frozen=True)
class Parts:
    """What a controller is built from."""

    vehicle: Vehicle
    settings: ControlSettings
    period: float
    model: AnyModel | None = None
    gentle: bool = False
    seed: int | None = None
    options: Mapping[str, Any] = field(default_factory=dict)  # for a user's own class

    def fallback(self) -> Pid:
        return make_fallback(self.vehicle, self.settings, self.period)

    def support(self) -> Pid:
        return make_support(self.vehicle, self.settings, self.period)


@dataclass(frozen=True)
class ControllerSpec:
    name: str
    build: Callable[[Parts], Controller]
    node: str | None = None  # the ROS node that runs it
    model_type: type | None = None  # the model that it cannot do without
    shipped_model: Path = SHIPPED_SELF_TUNING
    online_method: str = ""  # what `--learn` turns on
    tuned_section: str = ""  # of the settings, for `wavehold tune`
    needs_velocity: bool = True  # in surge and sway
    shakes: bool = False  # these two are as for `Controller`
    adapts: bool = False
    autopilot_mode: str = ""  # the mode of ArduSub that it models
    not_for_vehicles: str = ""  # why not
    holds_position: bool = True  # if not, it neither keeps its depth nor follows a route
    unused_settings: tuple[str, ...] = ()  # sections that cannot change its runs
    target: Target | None = None  # the user's code that it runs


CONTROLLERS: dict[str, ControllerSpec] = {}


def register_controller(spec: ControllerSpec) -> None:
    CONTROLLERS[spec.name] = spec


def find_controller(name: str) -> ControllerSpec:
    """One of ours, FILE.py:CLASS or an entry point. The user's code runs only in `build`."""
    if name in CONTROLLERS:
        return CONTROLLERS[name]
    if target := find_target(name):
        build = partial(_external, target)
        return ControllerSpec(target.label, build, EXTERNAL_NODE, target=target)
    known = ", ".join(controller_names())
    raise WaveholdError(f"unknown controller '{name}'; give FILE.py:CLASS, or one of: {known}")


def controller_names() -> list[str]:
    return list(CONTROLLERS | installed())


def open_model(path: Path | str | None, controller: str = DEFAULT_CONTROLLER) -> AnyModel:
    """What `--model` names, of whichever kind it is; by default the controller's shipped one."""
    path = path or find_controller(controller).shipped_model
    if is_self_tuning(path):
        return load_self_tuning(path)
    if is_paper_model(path):
        return load_paper_model(path)
    if is_depth_heading(path):
        return load_depth_heading(path)
    return _as_needed(load_model(path), controller)


def _as_needed(model: AnyModel, controller: str) -> AnyModel:
    """A trained motion model tells the self-tuning MPC where to start."""
    wanted = find_controller(controller).model_type
    return (
        from_motion_model(model)
        if wanted is SelfTuningModel and isinstance(model, Model)
        else model
    )


def with_learning(settings: ControlSettings, controller: str) -> ControlSettings:
    """With online learning turned on, by the controller's own method unless one is set."""
    if find_controller(controller).adapts:
        return settings
    if not (method := find_controller(controller).online_method):
        learners = " and ".join(each.name for each in CONTROLLERS.values() if each.online_method)
        raise WaveholdError(f"online learning of the model is for {learners}")
    if settings.online.method != "none":
        return settings
    return changed(settings, online={"method": method})


def make_controller(
    name: str = DEFAULT_CONTROLLER,
    model: AnyModel | Path | str | None = None,
    vehicle: Vehicle | Path | str | None = None,
    settings: ControlSettings | Path | str | None = None,
    *,
    gentle: bool = False,
    seed: int | None = None,
    options: Mapping[str, Any] | None = None,
) -> Controller:
    """Build a controller; call its `step` once every `period` seconds.

    A model sets the rate, for `pid` as well. It also records the vehicle that it was trained
    for, which the PID's gains are scaled to unless `vehicle` names another. `gentle` gives the
    PID its fallback gains, which leave the margin that a real vehicle needs. `seed` makes a
    controller's random thrust repeatable. `options` are arguments for a user's own class.
    """
    spec = find_controller(name)
    if options and not spec.target:
        raise WaveholdError(f"{name} takes no arguments; change its settings instead")
    if isinstance(model, Path | str) or (model is None and spec.model_type):
        model = open_model(model, name)
    model = model and _as_needed(model, name)
    if model and spec.model_type and not isinstance(model, spec.model_type):
        raise WaveholdError(f"that model is for the {model.controller} controller, not {name}")
    if not isinstance(settings, ControlSettings):
        settings = load_control(settings)
    if vehicle is None:
        vehicle = model.vehicle if model else load_vehicle()
    elif not isinstance(vehicle, Vehicle):
        vehicle = load_vehicle(vehicle)
    period = model.period if model else 1 / DEFAULT_RATE
    parts = Parts(vehicle, settings, period, model, gentle, seed, options or {})
    controller = spec.build(parts)
    controller.standby = parts.fallback()
    return controller


def _external(target: Target, parts: Parts) -> Controller:
    offered: dict[str, Any] = {"parts": parts, "vehicle": parts.vehicle, "settings": parts.settings}
    offered["seed"] = parts.seed
    make = partial(construct, target.load(), target.label, offered, parts.options)
    return External(make(), parts.vehicle.imu.rate, target.label, make)


def _self_tuning_mpc(parts: Parts) -> Controller:
    assert isinstance(parts.model, SelfTuningModel)
    return SelfTuningMpc(parts.model, parts.vehicle, parts.settings)


def _fixed_mpc(parts: Parts) -> Controller:
    assert isinstance(parts.model, Model)
    kind = LstmMpc if parts.settings.online.method == "none" else AdaptiveMpc
    return kind(parts.model, parts.settings, parts.support())


def _paper_mpc(parts: Parts) -> Controller:
    assert isinstance(parts.model, PaperModel)
    if trained := parts.model.trained_on:
        require_frame(trained.thrusters.frame, parts.vehicle.thrusters.frame)
    return PaperMpc(parts.model, parts.settings)


def _pid(parts: Parts) -> Controller:
    return parts.fallback() if parts.gentle else Pid(parts.vehicle, parts.settings, parts.period)


def _identify(parts: Parts) -> Controller:
    return Identify(parts.support(), parts.vehicle, parts.settings, parts.seed)


def _depth_heading(law: str, parts: Parts) -> Controller:
    learned = parts.model if isinstance(parts.model, DepthHeadingModel) else None
    return DepthHeading(law, parts.vehicle, parts.settings, parts.period, learned)


for _spec in (
    ControllerSpec(DEFAULT_CONTROLLER, _self_tuning_mpc, "mpc", SelfTuningModel, adapts=True),
    ControllerSpec(
        FIXED_MPC,
        _fixed_mpc,
        "mpc",
        Model,
        SHIPPED_MODEL,
        online_method="least-squares",
        tuned_section="mpc",
    ),
    ControllerSpec(
        "lstm-mpc-paper",
        _paper_mpc,
        "mpc",
        PaperModel,
        SHIPPED_PAPER_MODEL,
        online_method="output-layer",
        tuned_section="paper",
        not_for_vehicles="lstm-mpc-paper is a baseline for simulation, and often unstable",
    ),
    ControllerSpec("pid", _pid, "pid", unused_settings=_MPC_SETTINGS),
    ControllerSpec("identify", _identify, "identify", shakes=True),
    ControllerSpec(
        "stabilize",
        lambda _: Stabilize(),
        autopilot_mode="STABILIZE",
        not_for_vehicles="controller:=stabilize is the autopilot's mode; use controller:=none",
        holds_position=False,
        unused_settings=_MPC_SETTINGS,
    ),
    ControllerSpec(
        "poshold",
        lambda parts: Poshold(parts.settings.poshold),
        autopilot_mode="POSHOLD",
        not_for_vehicles="controller:=poshold is the autopilot's mode; use controller:=none",
        unused_settings=_MPC_SETTINGS,
    ),
    ControllerSpec(
        "none",
        lambda parts: NoControl(parts.period),
        holds_position=False,
        unused_settings=_MPC_SETTINGS,
    ),
    *(
        ControllerSpec(name, partial(_depth_heading, name), law.node, needs_velocity=False)
        for name, law in LAWS.items()
    ),
):
    register_controller(_spec)
OUR_CONTROLLERS = tuple(CONTROLLERS)
