"""Controllers by name."""

from pathlib import Path

from wavehold.control.adaptive import AdaptiveMpc
from wavehold.control.base import Controller, NoControl
from wavehold.control.identify import Identify
from wavehold.control.mpc import LstmMpc
from wavehold.control.paper_mpc import PaperMpc
from wavehold.control.pid import Pid
from wavehold.control.settings import ControlSettings, load_control
from wavehold.control.stabilize import Stabilize
from wavehold.errors import WaveholdError
from wavehold.learning.model import SHIPPED_MODEL, Model, load_model
from wavehold.learning.paper_model import SHIPPED_PAPER_MODEL, load_paper_model
from wavehold.vehicle.parameters import Vehicle, load_vehicle

CONTROLLERS = ("lstm-mpc", "pid", "stabilize", "none")
NAMES = (*CONTROLLERS, "identify", "lstm-mpc-paper")
DEFAULT_RATE = 25  # without a model


def make_controller(
    name: str = "lstm-mpc",
    model: Model | Path | str | None = None,
    vehicle: Vehicle | Path | str | None = None,
    settings: ControlSettings | Path | str | None = None,
    *,
    gentle: bool = False,
) -> Controller:
    """Build a controller; call its `step` once every `period` seconds.

    A model sets the rate, for `pid` as well. It also records the vehicle that it was trained
    for, which the PID's gains are scaled to unless `vehicle` names another. `gentle` gives the
    PID its fallback gains, which leave the margin that a real vehicle needs.
    """
    if name not in NAMES:
        raise WaveholdError(f"unknown controller '{name}'; choose from: {', '.join(NAMES)}")
    if model is None and name == "lstm-mpc":
        model = SHIPPED_MODEL
    if not isinstance(settings, ControlSettings):
        settings = load_control(settings)
    if name == "lstm-mpc-paper":
        own = model if isinstance(model, Path | str) else SHIPPED_PAPER_MODEL
        return PaperMpc(load_paper_model(own), settings)
    if isinstance(model, Path | str):
        model = load_model(model)
    if vehicle is None:
        vehicle = model.vehicle if model else load_vehicle()
    elif not isinstance(vehicle, Vehicle):
        vehicle = load_vehicle(vehicle)

    period = model.period if model else 1 / DEFAULT_RATE
    if name == "none":
        return NoControl(period)
    if name == "stabilize":
        return Stabilize()
    fallback = Pid(vehicle, settings, period, settings.fallback)
    if name == "identify":
        return Identify(fallback, vehicle, settings)
    if model and name == "lstm-mpc":
        kind = LstmMpc if settings.online.method == "none" else AdaptiveMpc
        return kind(model, settings, fallback)
    return fallback if gentle else Pid(vehicle, settings, period)
