"""What a bag says of its run, so that a replay can use the same settings."""

from typing import Any

from wavehold import __version__
from wavehold.control.registry import AnyModel
from wavehold.control.settings import ControlSettings
from wavehold.vehicle.parameters import Vehicle


def describe_run(
    model: AnyModel | None, vehicle: Vehicle, settings: ControlSettings, **others: Any
) -> dict[str, Any]:
    return {
        "wavehold": __version__,
        **others,
        "model_sha256": model.sha256 if model else "",
        "vehicle": vehicle.model_dump(mode="json"),
        "control": settings.model_dump(mode="json"),
    }
