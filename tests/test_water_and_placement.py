"""Two things that an owner easily gets wrong: the water's density, and where a sensor sits."""

import pytest

from wavehold import WaveholdError
from wavehold.core.settings import changed
from wavehold.sim import plant
from wavehold.sim.sea import load_sea
from wavehold.vehicle.parameters import load_vehicle, stored_vehicle

IN_MILLIMETRES = {"position": [-100, 100, 120]}


@pytest.mark.parametrize(
    ("gravity", "own", "share"), [(1.2, False, 1), (1.1, True, 1), (5, False, 1.2)]
)
def test_depth_follows_the_autopilots_density_unless_the_user_gives_one(
    rig, ardusub, gravity, own, share
):
    brine = changed(load_sea("calm"), density=1200, water_depth=10, vehicle_depth=3)
    afloat = rig(ardusub, sea=brine, own_density=own)
    afloat.sim.station.set_parameter("BARO_SPEC_GRAV", gravity)
    true = afloat.run(4).truths[-1][plant.POSITION + 2] + afloat.vehicle.pressure.position[2]
    assert afloat.bridge.state(afloat.t).depth == pytest.approx(share * true, rel=0.02)


@pytest.mark.parametrize("sensor", ["imu", "pressure", "dvl", "external_pose"])
def test_a_sensor_far_outside_the_hull_is_refused_and_one_on_a_bracket_is_not(tmp_path, sensor):
    (path := tmp_path / "rov.yaml").write_text(f"{sensor}: {{position: [-0.5, 0, 0.6]}}")
    assert getattr(load_vehicle(path), sensor).position == (-0.5, 0, 0.6)
    path.write_text(f"{sensor}: {{position: [-10, 10, 12]}}")
    with pytest.raises(WaveholdError, match=f"{sensor}.position is .* outside the hull"):
        load_vehicle(path)


def test_such_a_vehicle_in_a_model_opens_but_does_not_engage(rig):
    armed = rig(vehicle=stored_vehicle({"dvl": IN_MILLIMETRES}, "a model")).arm()
    assert not armed.supervisor.engage(armed.t)
    assert "dvl.position" in armed.supervisor.reason
