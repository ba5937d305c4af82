"""What each node takes, reads, writes and offers. A node can use nothing that is not here.

The graphs and the reference page are made from it too. Topics have their types in
`wavehold.messages.types`, since bags need them without ROS.
"""

from dataclasses import dataclass

from wavehold.control.registry import CONTROLLERS, EXTERNAL_NODE

TRIGGER, SET_MODE = "std_srvs/srv/Trigger", "wavehold_interfaces/srv/SetMode"
LATCHED = ("status", "progress", "path", "model/weights", "platform/state", "estimator/dropped")
_CONTROLLER_NODES = (*(each.node for each in CONTROLLERS.values()), EXTERNAL_NODE)
REQUESTS = tuple({f"{node}/command": None for node in _CONTROLLER_NODES if node})

TOPIC_ROLES = {
    "imu/data": "Rates and specific force. The orientation's yaw, where present, is the compass",
    "magnetometer": "The calibrated field. With it, a slide of the compass is not followed",
    "pressure": "Absolute, with 101325 Pa at the surface. The bridge corrects for air pressure",
    "dvl/twist": "Velocity over ground, stamped when measured",
    "dvl/altitude": "Range to the bottom, along the vehicle's down axis",
    "waterlinked_dvl_driver/odom": "From Water Linked's ROS driver, forward-right-down",
    "external_pose": "Motion capture or the like. Its noise is the vehicle file's",
    "autopilot": "Armed, mode, leak, depth, thruster outputs, and what blocks a hold",
    "link/delay": "Seconds that the link adds to an estimate's age until its answer arrives",
    "attitude": "The autopilot's own",
    "battery": "Voltage and current",
    "odometry": "The estimate, `odom` to `base_link`. A variance of 10⁶ marks the unmeasured",
    "tf": "The same pose, at 25 Hz at most",
    "ground_truth": "The simulated truth",
    "setpoint": "A pose to hold, in `odom`",
    "cmd_vel": "A velocity to follow, in `base_link`. `plant` steers only in a fault study",
    "sticks": "Six deflections from -1 to 1, forward-left-up. Only with `sticks:=true`",
    "route": "Poses to pass in turn, in `odom`. An empty path brakes and stays",
    "path": "What is left of the move, route or orbit, in 200 points at most",
    "progress": "The task, whether it is paused and why, the metres left, and any altitude kept",
    "preview": "While the hold point moves: its velocity in `base_link` over the next second",
    **dict.fromkeys(REQUESTS, "That controller's request"),
    "mpc/command": "That controller's request. `plant` corrupts it only in a fault study",
    "controller/fault": "Why the controller has given up: an event's code, and its detail",
    "estimator/dropped": "The sensors that are left out: an event's code and detail for each",
    "command": "The supervisor's decision",
    "status": "The state, why, and what is held",
    "model/weights": "Online learning's updates and rollbacks",
    "diagnostics": "Every node's health, once a second",
    "clock": "A replay's simulated time",
    "logged_command": "The command in the log that is replayed",
    "accel": "A ride's linear acceleration, without gravity",
    "twist": "A ride's angular rate",
    "platform/measured": "Where the platform is, read when it is enabled",
    "platform/pose": "The platform's command, forward-left-up from `platform_centre`",
    "platform/legs": "The same as joint-to-joint lengths",
    "platform/wanted": "What is sensed in the vehicle, without the resting 1 g",
    "platform/sensed": "What is sensed on the seat, without the resting 1 g",
    "platform/state": "The platform's mode, and why",
    "fix": "The followed vehicle's position",
    "forecast/fix": "Where it is now. The status is 'no fix'",
    "forecast/path": "From the last fix until `ahead` seconds from now",
    "forecast/area": "The 95% circle now",
}
# The type and the role of each.
SERVICES = {
    "engage": (TRIGGER, "Hands the thrusters to the controller"),
    "stop": (TRIGGER, "Takes them back"),
    "order": (
        SET_MODE,
        'Takes any order as `mode`, such as `move {"forward": 1}`, or says why not',
    ),
    "pause": (TRIGGER, "Brakes, and keeps what is left of the route"),
    "resume": (TRIGGER, "Carries on with it"),
    "arm": (TRIGGER, "Answers once the autopilot has"),
    "disarm": (TRIGGER, "Ends any hold, and answers once the autopilot has"),
    "set_mode": (SET_MODE, "The same for the autopilot's mode"),
    "predict": (
        "wavehold_interfaces/srv/Predict",
        "Past motion and planned commands in, future velocities out",
    ),
    "platform/engage": (TRIGGER, "Starts the platform's motion"),
    "platform/park": (TRIGGER, "Eases it to the centre"),
    "platform/stop": (TRIGGER, "The emergency stop"),
    "platform/reset": (TRIGGER, "Clears that stop"),
}


@dataclass(frozen=True)
class Interface:
    """Every node also writes `diagnostics`."""

    job: str
    parameters: tuple[str, ...]
    reads: tuple[str, ...]
    writes: tuple[str, ...]
    serves: tuple[str, ...]


def _node(job: str, takes: str, reads: str, writes: str = "", serves: str = "") -> Interface:
    return Interface(job, *(tuple(names.split()) for names in (takes, reads, writes, serves)))


def _controller(name: str, job: str, takes: str = "", reads: str = "") -> dict[str, Interface]:
    reads, writes = (
        f"status preview odometry command link/delay {reads}",
        f"{name}/command controller/fault",
    )
    return {name: _node(job, f"controller {_PARTS} out {takes}", reads, writes)}


_PARTS = "model vehicle settings"
_RUN = f"controller {_PARTS} duration"
NODES = {
    "plant": _node(
        "Simulates the vehicle, its sensors and its operator, and writes the run's report",
        takes=f"{_RUN} out sea seed engage plant surrogate sensing lockstep learn "
        "link ardusub station battery factory fault dvl",
        reads="command status autopilot diagnostics",
        writes="imu/data pressure dvl/twist dvl/altitude ground_truth odometry setpoint cmd_vel "
        "mpc/command",
    ),
    "ardusub_bridge": _node(
        "Speaks MAVLink: sensors and state in, `command` out",
        takes=f"{_RUN} sea link timeout system untethered simulated_model dvl sticks",
        reads="status progress command dvl/twist waterlinked_dvl_driver/odom",
        writes="imu/data magnetometer pressure dvl/twist dvl/altitude attitude battery autopilot "
        "link/delay sticks",
        serves="arm disarm set_mode",
    ),
    "estimator": _node(
        "Estimates at the IMU's rate, or with a bridge at twice the controller's",
        takes="controller model vehicle sea link",
        reads="imu/data magnetometer pressure dvl/twist external_pose command",
        writes="odometry tf estimator/dropped",
    ),
    **_controller(
        "mpc", "Runs `lstm-mpc`, `lstm-mpc-fixed` or `lstm-mpc-paper`", "learn", "model/weights"
    ),
    **_controller("pid", "Runs `pid`, with gentle gains on a vehicle", "link"),
    **_controller("identify", "Shakes the vehicle over a gentle hold"),
    **_controller("anfis", "Runs `anfis`, `fuzzy` or `fuzzy-pid`"),
    **_controller("neuro_sliding", "Runs `neuro-sliding`, `smc` or `bpnn`"),
    **_controller(EXTERNAL_NODE, "Runs your own controller"),
    "supervisor": _node(
        "Decides whose command reaches the thrusters",
        takes=f"controller {_PARTS} link timeout sticks",
        reads="odometry dvl/altitude autopilot setpoint cmd_vel sticks route controller/fault "
        f"estimator/dropped {' '.join(REQUESTS)}",
        writes="command status preview progress path",
        serves="engage stop order pause resume",
    ),
    "predictor": _node(
        "Answers `predict`, and with `learn` adapts the model",
        takes="controller model settings learn",
        reads="status odometry command",
        writes="model/weights",
        serves="predict",
    ),
    "recorder": _node(
        "Writes the bag, with each of these topics that another node uses",
        takes="out link ardusub",
        reads=" ".join(topic for topic in TOPIC_ROLES if topic != "clock"),
    ),
    "player": _node(
        "Plays a log in simulated time, or listens to `ros2 bag play`, and compares the commands",
        takes=f"{_RUN} out log map speed",
        reads=f"odometry logged_command {' '.join(REQUESTS)}",
        writes="imu/data magnetometer pressure dvl/twist dvl/altitude odometry status preview "
        "clock logged_command",
    ),
    "mca": _node(
        "Drives a motion platform at 100 Hz",
        takes="source trace map seed preview platform settings method policy engage "
        "assume_centred duration out",
        reads="imu/data accel twist platform/measured",
        writes="platform/pose platform/legs platform/wanted platform/sensed platform/state",
        serves="platform/engage platform/park platform/stop platform/reset",
    ),
    "forecast": _node(
        "Follows a vehicle's fixes, and goes on saying where it is once they stop",
        takes="model rate ahead origin frame",
        reads="fix odometry attitude imu/data",
        writes="forecast/fix forecast/path forecast/area",
    ),
}
