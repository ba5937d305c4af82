"""Launch arguments, declared once. Each node takes some of them as its ROS parameters."""

from pathlib import Path
from typing import TYPE_CHECKING, Literal

from wavehold.settings import Settings, setting
from wavehold.vehicle.parameters import DEFAULT_VEHICLE

if TYPE_CHECKING:
    from wavehold.studies.replay import Playback
    from wavehold.studies.single import Experiment

DISCOVERY_VARIABLE = "WAVEHOLD_DISCOVERY"
# In the output folder. The launcher writes it, and the recorder copies it into the bag.
SETTINGS_FILE = "settings.json"
# The arguments that each node takes as parameters.
PARAMETERS = {
    "plant": (
        "controller",
        "sea",
        "vehicle",
        "model",
        "settings",
        "seed",
        "duration",
        "out",
        "engage",
    ),
    "estimator": ("vehicle", "sea"),
    "predictor": ("model",),
    "mpc": ("model", "vehicle", "settings"),
    "pid": ("model", "vehicle", "settings"),
    "supervisor": ("controller", "timeout"),
    "recorder": ("out",),
    "player": (
        "log",
        "map",
        "speed",
        "controller",
        "vehicle",
        "model",
        "settings",
        "duration",
        "out",
    ),
}


class Arguments(Settings):
    controller: Literal["lstm-mpc", "pid", "none"] = setting(
        "What holds the vehicle.", default="lstm-mpc"
    )
    sea: str = setting("A sea's name, a YAML file or a CSV record.", default="basin-irregular")
    vehicle: str = setting(
        "A vehicle's name or a YAML file; empty for the default, or a log's own.", default=""
    )
    model: str = setting("A model file; empty for the shipped one.", default="")
    settings: str = setting("Controller settings that differ from the defaults.", default="")
    seed: int = setting("Draws the waves, noise and thruster errors.", ge=0, default=0)
    duration: float = setting(
        "Length of the run; 0 is 120 s of simulation, or a whole log.", "s", ge=0, default=0.0
    )
    log: str = setting("For replay: the log; empty to listen to `ros2 bag play`.", default="")
    map: str = setting("For replay: names the log's columns or topics.", default="")
    speed: float = setting("For replay: times real time.", gt=0, le=10, default=1.0)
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

        model, settings = self._files()
        return Experiment.load(
            self.sea,
            self.vehicle or DEFAULT_VEHICLE,
            model,
            settings,
            self.seed,
            self.duration or 120.0,
        )

    def playback(self) -> "Playback":
        from wavehold.logs.mapping import load_map
        from wavehold.logs.reading import read_log
        from wavehold.studies.replay import Playback

        model, settings = self._files()
        return Playback(
            read_log(self.log, load_map(self.map or None)),
            self.controller,
            model,
            self.vehicle or None,
            settings,
        )

    def _files(self) -> tuple[Path | None, Path | None]:
        return Path(self.model) if self.model else None, Path(
            self.settings
        ) if self.settings else None
