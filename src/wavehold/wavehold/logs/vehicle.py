"""Which vehicle made a log."""

from wavehold.logs.log import Log
from wavehold.vehicle.parameters import Vehicle, load_vehicle, stored_vehicle, vehicle_for_frame


def logged_vehicle(log: Log, usual: Vehicle | None = None) -> Vehicle:
    """The one that the run stored; else `usual`, unless the log's FRAME_CONFIG is another's."""
    if "vehicle" in log.settings:
        return stored_vehicle(log.settings["vehicle"], log.name)
    usual = usual or load_vehicle()
    config = log.parameters.get("FRAME_CONFIG", usual.thrusters.frame.frame_config)
    differs = config != usual.thrusters.frame.frame_config and config in range(256)
    return load_vehicle(name) if differs and (name := vehicle_for_frame(int(config))) else usual
