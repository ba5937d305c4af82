"""Launch arguments, declared once. Each node takes some of them as its ROS parameters."""

from pathlib import Path
from typing import TYPE_CHECKING, Literal

from pydantic import field_validator

from wavehold.control.registry import (
    DEFAULT_CONTROLLER,
    OUR_CONTROLLERS,
    AnyModel,
    ControllerSpec,
    find_controller,
    open_model,
    with_learning,
)
from wavehold.control.settings import ControlSettings, load_control
from wavehold.core.settings import Settings, setting
from wavehold.models.motion import Model
from wavehold.vehicle.parameters import DEFAULT_VEHICLE, Vehicle, load_vehicle

if TYPE_CHECKING:
    from wavehold.runtime.replay import Playback
    from wavehold.sim.experiment import Experiment

# In the output folder. The launcher writes it, and the recorder copies it into the bag.
SETTINGS_FILE = "settings.json"
VEHICLE_PORT = 14551
VEHICLE_LINK = f"udpin:127.0.0.1:{VEHICLE_PORT}"
SIMULATED_SECONDS = 120.0
# ROS takes no other letters, and in a remap no two underscores in a row.
_WORD = "_?[A-Za-z](_?[A-Za-z0-9])*_?"
ROS_NAME = f"^(/?{_WORD}(/{_WORD})*)?$"


class Arguments(Settings):
    controller: str = setting(
        f"What holds the vehicle: FILE.py:CLASS, an entry point, or {', '.join(OUR_CONTROLLERS)}. "
        "`stabilize` and `poshold` are the autopilot's modes, for sitl.",
        default=DEFAULT_CONTROLLER,
    )
    sea: str = setting(
        "A sea's name, a YAML file or a CSV record. On a vehicle, any but the "
        "default gives the water's density in place of the autopilot.",
        default="basin-irregular",
    )
    vehicle: str = setting(
        "A vehicle's name or a YAML file; empty for the model's, the log's, the autopilot's "
        "frame or the default.",
        default="",
    )
    model: str = setting(
        "A trained model, or what a run learned; empty for the shipped one.", default=""
    )
    settings: str = setting("Controller settings that differ from the defaults.", default="")
    seed: int = setting("Draws the waves, noise and thruster errors.", ge=0, lt=2**63, default=0)
    duration: float = setting(
        "Length of the run; 0 is 120 s of simulation, a whole log, or on a vehicle no end.",
        "s",
        ge=0,
        default=0.0,
    )
    log: str = setting("For replay: the log; empty to listen to `ros2 bag play`.", default="")
    map: str = setting("For replay: names the log's columns or topics.", default="")
    speed: float = setting("For replay: times real time.", gt=0, le=10, default=1.0)
    out: str = setting("A new or empty folder; by default one under runs/.", default="")
    engage: bool = setting("Whether the simulated operator engages the hold.", default=True)
    timeout: float = setting(
        "Silence after which the supervisor falls back or disengages.",
        "s",
        gt=0,
        le=2,
        default=0.15,
    )
    link: str = setting(
        "The autopilot: udpin:HOST:PORT, udpout:, tcp:, /dev/DEVICE,BAUD or mavros. "
        f"On a vehicle, empty is {VEHICLE_LINK}.",
        default="",
    )
    system: int = setting(
        "The autopilot's MAVLink id; 0 takes the only one.", ge=0, le=255, default=0
    )
    untethered: bool = setting("Hold without a ground station's heartbeat.", default=False)
    dvl: str = setting(
        "The bridge's source of a DVL: auto, mavlink, waterlinked:HOST or none. "
        "`auto` is the link, unless a ROS driver publishes.",
        default="auto",
    )
    sticks: bool = setting(
        "Let the pilot's sticks move the hold. Without it, a stick ends the hold.", default=False
    )
    simulated_model: bool = setting(
        "Let `lstm-mpc-fixed` fly a real vehicle on a model trained in simulation.", default=False
    )
    plant: Literal["physics", "surrogate", "gazebo"] = setting(
        "What moves the simulated vehicle.", default="physics"
    )
    surrogate: str = setting(
        "For plant:=surrogate: its model; empty for a shipped one.", default=""
    )
    sensing: Literal["estimator", "direct", "exact"] = setting(
        "For sim: `direct` is the true velocity with the paper's noise, in place of the estimator.",
        default="estimator",
    )
    lockstep: bool = setting(
        "For sim: the plant waits for each command, so that a busy computer adds no delay.",
        default=False,
    )
    learn: bool = setting(
        "Adapt a trained model during the hold; `lstm-mpc` always adapts.", default=False
    )
    ardusub: str = setting(
        "For sitl: ArduSub's SITL binary, or stand-in; empty takes $ARDUSUB.", default=""
    )
    station: int = setting(
        "For sitl: a local UDP port for a ground station or doctor; 0 for none.",
        ge=0,
        le=65535,
        default=0,
    )
    battery: float = setting("For sitl: the battery's voltage.", "V", ge=10, le=20, default=16.0)
    factory: bool = setting(
        "For sitl: leave ArduSub's failsafes as they come, to rehearse doctor.", default=False
    )
    fault: str = setting("For sitl: a case of `wavehold study faults` to run.", default="")
    namespace: str = setting(
        "Prefix of every name, to run several vehicles.",
        pattern=ROS_NAME,
        max_length=100,
        default="",
    )
    discovery: Literal["localhost", "subnet"] = setting(
        "How far DDS looks for peers.", default="localhost"
    )

    @field_validator("controller")
    @classmethod
    def _known(cls, name: str) -> str:
        name = name.lower() if name.lower() in OUR_CONTROLLERS else name
        find_controller(name)
        return name

    @property
    def spec(self) -> ControllerSpec:
        return find_controller(self.controller)

    @property
    def names_a_sea(self) -> bool:
        return bool(self.sea != Arguments.model_fields["sea"].default)

    def parts(self) -> tuple[AnyModel, Vehicle, ControlSettings]:
        model = open_model(self.model, self.controller)
        vehicle = load_vehicle(self.vehicle) if self.vehicle else model.vehicle
        return model, vehicle, self.control_settings()

    def control_settings(self) -> ControlSettings:
        settings = load_control(self.settings or None)
        return with_learning(settings, self.controller) if self.learn else settings

    def predictor_learns(self, settings: ControlSettings) -> bool:
        """A motion model is adapted in the `predictor` node, off the control path."""
        return settings.online.method != "none" and self.spec.model_type is Model

    def experiment(self) -> "Experiment":
        from wavehold.sim.experiment import Experiment  # loads the simulator

        model, settings = self._files()
        experiment = Experiment.load(
            self.sea,
            self.vehicle or DEFAULT_VEHICLE,
            model,
            settings,
            self.seed,
            self.duration or SIMULATED_SECONDS,
            self.plant,
            self.controller,
        ).measured_by(self.sensing, self.surrogate)
        return experiment.with_settings(self.control_settings())

    def playback(self) -> "Playback":
        from wavehold.logs.mapping import load_map
        from wavehold.logs.reading import read_log
        from wavehold.runtime.replay import Playback

        model, settings = self._files()
        log = read_log(self.log, load_map(self.map or None))
        return Playback(log, self.controller, model, self.vehicle or None, settings)

    def _files(self) -> tuple[Path | None, Path | None]:
        model, settings = (Path(name) if name else None for name in (self.model, self.settings))
        return model, settings
