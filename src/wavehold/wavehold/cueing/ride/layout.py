"""Telemetry in a layout that the user states."""

from pathlib import Path
from typing import Literal

from wavehold.core.errors import WaveholdError, errors_in
from wavehold.core.frames import flip_body
from wavehold.core.settings import Settings, read_yaml, setting, validate
from wavehold.cueing.ride.scaling import ACCELERATION, RATES, Stated, conversions
from wavehold.cueing.ride.simulators import (
    SIMULATORS,
    Decoder,
    Motion,
    NoMotion,
    Simulator,
    with_gravity,
)
from wavehold.cueing.ride.template import MAX_BYTES, REST, SKIP, Template

_SCALED = (*ACCELERATION, *RATES, "roll", "pitch")


class LayoutFile(Settings):
    packet: str = setting("The template of what arrives.", max_length=2 * MAX_BYTES)
    gravity: bool = setting("Whether ax, ay and az are as an accelerometer reads them.")
    frame: Literal["frd", "flu"] = setting("Forward-right-down or forward-left-up.", default="frd")
    byte_order: Literal["little", "big"] = setting("Of binary numbers.", default="little")
    values: Stated | None = setting("The scaling of each value or group.", default=None)


class StatedLayout(Decoder):
    def __init__(self, stated: LayoutFile) -> None:
        self._stated = stated
        self._conversions = conversions(stated.values or {}, dict.fromkeys(_SCALED))
        names = (*_SCALED, "time", "running", SKIP, REST)
        self._packet = Template(stated.packet, names, stated.byte_order)
        if not self._packet.names & {*ACCELERATION, *RATES}:
            raise WaveholdError("the packet holds none of ax ay az p q r")
        if stated.gravity and "az" not in self._packet.names:
            raise WaveholdError("with gravity: true, the packet must hold az")
        read = [field.name for field in self._packet.fields if field.name != SKIP]
        if twice := next((name for name in read if read.count(name) > 1), None):
            raise WaveholdError(f"{{{twice}}} stands twice in the packet")

    def decode(self, packet: bytes) -> Motion | NoMotion:
        numbers = self._packet.read(packet)
        if not numbers.get("running", 1):
            return NoMotion.PAUSED
        if "time" in numbers and self._repeats(numbers["time"]):
            return NoMotion.REPEATED
        values = [
            conversion.from_packet(numbers[name]) if name in numbers else 0.0
            for name, conversion in self._conversions.items()
        ]
        force, rate, (roll, pitch) = values[:3], values[3:6], values[6:]
        if self._stated.frame == "flu":
            force, rate, pitch = [*flip_body(force)], [*flip_body(rate)], -pitch
        return Motion(force if self._stated.gravity else with_gravity(force, roll, pitch), rate)


def find_simulator(name: str) -> Simulator:
    """A known one, or else a layout file."""
    if simulator := SIMULATORS.get(name.lower()):
        return simulator
    if not (path := Path(name)).is_file():
        raise WaveholdError(f"'{name}' is neither a file nor one of: {', '.join(SIMULATORS)}")
    stated = validate(LayoutFile, read_yaml(path), path)
    with errors_in(path):
        layout = StatedLayout(stated)
    return Simulator(lambda: layout, None)
