import numpy as np
from numpy.testing import assert_allclose

from wavehold.core.readings import Heading
from wavehold.logs.log import Log
from wavehold.messages.sensors import decode_readings, encode_readings
from wavehold.runtime.logged_readings import LoggedReadings


def test_headings_that_are_logged_apart_from_the_imu_reach_a_graph():
    log, fast, slow = Log("dive.BIN", "DataFlash"), np.arange(50) / 25, np.arange(20) / 10 + 0.003
    log.add("imu", fast, np.tile([0, 0, 0, 0, 0, -9.8], (50, 1)), "IMU")
    log.add("pressure", slow, np.full((20, 1), 1.2e5), "BARO")
    log.add("angles", slow, np.outer(slow, [0, 0, 1]), "XKF1")
    played = LoggedReadings(log)
    heard = [
        reading
        for t in np.arange(0, 2, 0.01)
        for topic, _, message in encode_readings(played.until(t))
        for reading in decode_readings(topic, message)
        if isinstance(reading, Heading)
    ]
    assert_allclose([each.angle for each in heard], slow, atol=1e-9)
    assert_allclose([each.t for each in heard], slow, atol=0.02)
