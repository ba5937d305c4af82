"""Launch arguments, declared once. Each node takes some of them as its ROS parameters."""

from pathlib import Path
from typing import TYPE_CHECKING, Literal

from wavehold.settings import Settings, setting

if TYPE_CHECKING:
    from wavehold.studies.single import Experiment

DISCOVERY_VARIABLE = "WAVEHOLD_DISCOVERY"
_EXPERIMENT = ("controller", "sea", "vehicle", "model", "settings", "seed", "duration", "out")
# The arguments that each node takes as parameters.
PARAMETERS = {
    "plant": (*_EXPERIMENT, "engage"),
    "estimator": ("vehicle", "sea"),
    "predictor": ("model",),
    "mpc": ("model", "vehicle", "settings"),
    "pid": ("model", "vehicle", "settings"),
    "supervisor": ("controller", "timeout"),
    "recorder": _EXPERIMENT,
}


class Arguments(Settings):
    controller: Literal["lstm-mpc", "pid", "none"] = setting(
        "What holds the vehicle.", default="lstm-mpc"
    )
    sea: str = setting("A sea's name, a YAML file or a CSV record.", default="basin-irregular")
    vehicle: str = setting("A vehicle's name or a YAML file.", default="bluerov2-heavy")
    model: str = setting("A model file; empty for the shipped one.", default="")
    settings: str = setting("Controller settings that differ from the defaults.", default="")
    seed: int = setting("Draws the waves, noise and thruster errors.", ge=0, default=0)
    duration: float = setting("Length of the run.", "s", default=120.0)
    out: str = setting("A new or empty folder; by default one under runs/.", default="")
    engage: bool = setting("Whether the simulated operator engages the hold.", default=True)
    timeout: float = setting(
        "Silence after which the supervisor stops.", "s", gt=0, le=2, default=0.25
    )
    namespace: str = setting(
        "Prefix of every name, to run several vehicles.",
        pattern=r"^(/?[A-Za-z]\w*(/[A-Za-z]\w*)*)?$",
        default="",
    )
    discovery: Literal["localhost", "subnet"] = setting(
        "How far DDS looks for peers.", default="localhost"
    )

    @property
    def controller_node(self) -> str | None:
        return {"lstm-mpc": "mpc", "pid": "pid", "none": None}[self.controller]

    def experiment(self) -> "Experiment":
        from wavehold.studies.single import Experiment  # loads the simulator

        model, settings = (Path(name) if name else None for name in (self.model, self.settings))
        return Experiment.load(self.sea, self.vehicle, model, settings, self.seed, self.duration)
