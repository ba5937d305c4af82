"""What ArduSub's real POSHOLD needs: parameters, a DVL's extension, and a launch it can follow."""

from collections.abc import Sequence

import numpy as np
from scipy.interpolate import CubicHermiteSpline

from wavehold.ardusub.protocol import Endpoint, mavlink
from wavehold.control.poshold import PosholdSettings
from wavehold.core.frames import scale, to_body, to_world
from wavehold.core.readings import Altitude, Dvl, Reading
from wavehold.core.state import Array
from wavehold.estimation.autopilot import dvl_confidence
from wavehold.logs.odometry import DOWNWARD, extension_turn
from wavehold.sim import plant
from wavehold.sim.sitl.process import HOME
from wavehold.vehicle.parameters import Vehicle

# The EKF gives no position until it knows the gyros' bias, some 40 s after the boot.
SURFACE_SECONDS, DESCENT_SECONDS = 30.0, 10.0
# As Water Linked's extension sets them.
DVL_SOURCES = {
    "AHRS_EKF_TYPE": 3,
    "VISO_TYPE": 1,
    "EK3_SRC1_POSXY": 6,
    "EK3_SRC1_VELXY": 6,
    "EK3_SRC1_POSZ": 1,
}


def poshold_parameters(settings: PosholdSettings, vehicle: Vehicle) -> dict[str, float]:
    """The gains, the DVL as the EKF's source, and where the sensors are mounted."""
    imu, dvl = vehicle.imu.position, vehicle.dvl.position
    places = {
        f"{name}_{axis}": metres
        for name, position in (("INS_POS1", imu), ("INS_POS2", imu), ("VISO_POS", dvl))
        for axis, metres in zip("XYZ", position, strict=True)
    }
    return places | DVL_SOURCES | settings.parameters()


class DvlExtension:
    """Posts each reading as Water Linked's BlueOS extension does."""

    def __init__(self, vehicle: Vehicle, settings: PosholdSettings | None = None) -> None:
        """For POSHOLD, with its `settings`, the DVL is also taken to correct its own mount."""
        self.settings = settings
        self._endpoint, self._period = Endpoint(255, 0), 1 / vehicle.dvl.rate
        self._turn = vehicle.dvl.turn() if settings else extension_turn(vehicle)
        self._confidence = 100 * dvl_confidence(vehicle)

    def set_up(self, system: int) -> list[bytes]:
        """The origin, and the one parameter that ArduSub overwrites as it boots."""
        assert self.settings
        noise = b"EK3_ALT_M_NSE", self.settings.ek3_alt_m_nse, mavlink.MAV_PARAM_TYPE_REAL32
        self._endpoint.mav.param_set_send(system, 1, *noise)
        latitude, longitude = (round(1e7 * float(each)) for each in HOME.split(",")[:2])
        self._endpoint.mav.set_gps_global_origin_send(system, latitude, longitude, 0)
        return self._endpoint.take()

    def post(self, readings: Sequence[Reading]) -> list[bytes]:
        mav = self._endpoint.mav
        for reading in readings:
            if isinstance(reading, Altitude):
                centimetres = int(100 * reading.metres)
                mav.distance_sensor_send(0, 0, 5000, centimetres, 0, 0, DOWNWARD, 0)
            elif isinstance(reading, Dvl):
                moved = scale(to_world(self._turn, reading.velocity), self._period)
                microseconds = round(1e6 * self._period)
                mav.vision_position_delta_send(0, microseconds, (0, 0, 0), moved, self._confidence)
        return self._endpoint.take()


def launch(start: Array, tick: float) -> Array:
    """Rows of truth: a wait at the surface, then a smooth descent into the row `start`.

    After a jump to that depth and speed, an EKF that trusts its IMU would be off for minutes.
    """
    attitude = start[plant.ATTITUDE : plant.VELOCITY]
    end, velocity = start[plant.POSITION : plant.ATTITUDE], start[plant.VELOCITY : plant.RATE]
    surface, rest = (end[0], end[1], 0.0), np.zeros(3)
    times = (0.0, SURFACE_SECONDS, SURFACE_SECONDS + DESCENT_SECONDS)
    path = CubicHermiteSpline(
        times, [surface, surface, end], [rest, rest, to_world(attitude, velocity)]
    )
    rows = np.zeros((round(times[-1] / tick), len(start)))
    rows[:, plant.TIME] = t = tick * np.arange(1, len(rows) + 1)
    rows[:, plant.POSITION : plant.ATTITUDE] = path(t)
    rows[:, plant.ATTITUDE : plant.VELOCITY] = attitude
    for column, order in ((plant.VELOCITY, 1), (plant.ACCELERATION, 2)):
        rows[:, column : column + 3] = np.transpose(to_body(attitude, path(t, order).T))
    return rows
