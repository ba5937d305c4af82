"""The packets that a platform's controller takes, and those in which it reports its pose."""

from pathlib import Path
from typing import Literal

import numpy as np

from wavehold.core.errors import WaveholdError, errors_in
from wavehold.core.settings import Settings, read_yaml, setting, validate
from wavehold.core.state import Array
from wavehold.cueing.ride.scaling import LEGS, POSE, Span, Stated, conversions
from wavehold.cueing.ride.template import MAX_BYTES, REST, SKIP, PacketError, Template
from wavehold.cueing.settings import PERIOD
from wavehold.cueing.workspace import Workspace

COUNT = "count"
# Fewer steps over a value's whole travel would reach the platform as jumps.
LEAST_STEPS = 100


class FormatFile(Settings):
    packet: str = setting("The template of what is sent.", max_length=2 * MAX_BYTES)
    reply: str | None = setting(
        "The template of the platform's measured pose or legs.",
        max_length=2 * MAX_BYTES,
        default=None,
    )
    byte_order: Literal["little", "big"] = setting("Of binary numbers.", default="little")
    rate: int = setting("Packets a second.", "Hz", default=100)
    values: Stated | None = setting("The scaling of each value or group.", default=None)


class PlatformFormat:
    """Whatever the guard allows fits the packet: that is checked here, before anything moves."""

    def __init__(self, stated: FormatFile, workspace: Workspace) -> None:
        if stated.rate not in (100, 50, 25, 20):
            raise WaveholdError(
                "rate should be 100, 50, 25 or 20, since a pose is made every 10 ms"
            )
        self._workspace, legs = workspace, workspace.platform.legs
        self.rate, self.steps_apart = stated.rate, round(1 / (PERIOD * stated.rate))
        self._travel: dict[str, Span] = dict.fromkeys(LEGS, (legs.shortest, legs.longest))
        for name, most in zip(POSE, workspace.limits[0].tolist(), strict=True):
            self._travel[name] = (-most, most)
        self._conversions = conversions(stated.values or {}, self._travel)
        self._packet = Template(stated.packet, (*POSE, *LEGS, COUNT), stated.byte_order)
        self._sent = self._packet.names & self._travel.keys()
        if not self._sent:
            raise WaveholdError("the packet holds no value, such as {pitch} or {leg1}")
        self._counts = min((f.count for f in self._packet.fields if f.name == COUNT), default=1)
        self.longest = self._check_travel()
        self.reply = None
        if stated.reply is not None:
            self.reply = Template(stated.reply, (*POSE, *LEGS, SKIP, REST), stated.byte_order)
            needed = {*POSE} if self._sent & {*LEGS} else self._sent
            if not ({*LEGS} <= self.reply.names or needed <= self.reply.names):
                named = " ".join(name for name in POSE if name in needed)
                raise WaveholdError(f"the reply must hold all six legs, or else {named}")

    def _check_travel(self) -> int:
        """The length of the longest packet."""
        longest = sum(len(part) for part in self._packet.parts if isinstance(part, bytes))
        for field in self._packet.fields:
            if field.name not in self._sent:
                if field.step != 1:
                    raise WaveholdError(f"{field} needs a type for whole numbers")
                longest += len(field.write(field.count - 1))
                continue
            conversion = self._conversions[field.name]
            low, high = sorted(map(conversion.to_packet, self._travel[field.name]))
            needs = f"the platform's travel takes {field.name} from {low:g} to {high:g}"
            advice = "change its scaling, or narrow the limits in --platform"
            least, most = sorted(conversion.limits or (low, high))
            if max(least - low, high - most) > 1e-9 * (high - low):
                raise WaveholdError(f"{needs}, beyond its limits; {advice}")
            try:
                longest += max(len(field.write(end)) for end in (low, high))
            except WaveholdError as error:
                raise WaveholdError(f"{needs}, and {error}; {advice}") from None
            if high - low < LEAST_STEPS * field.step:
                raise WaveholdError(
                    f"{needs}, which is under {LEAST_STEPS} steps of {field}; give it a range, "
                    "a smaller unit or more decimals"
                )
        if longest > MAX_BYTES:
            raise WaveholdError(f"a packet may have {MAX_BYTES} bytes")
        return longest

    def encode(self, pose: Array, count: int) -> bytes:
        values = [*pose.tolist(), *self._workspace.legs(pose).tolist()]
        numbers: dict[str, float] = {COUNT: count % self._counts}
        for name, value in zip((*POSE, *LEGS), values, strict=True):
            if not self._travel[name][0] <= value <= self._travel[name][1]:
                raise WaveholdError(f"{name} is {value:g}, outside the platform's limits")
            numbers[name] = self._conversions[name].to_packet(value)
        return self._packet.write(numbers)

    def measured(self, packet: bytes) -> Array:
        """The pose that a reply gives."""
        assert self.reply is not None
        values = {
            name: self._conversions[name].from_packet(number)
            for name, number in self.reply.read(packet).items()
        }
        if not np.isfinite([*values.values()]).all():
            raise PacketError("it holds something that is not a number")
        if {*LEGS} <= values.keys():
            return self._workspace.pose_of(np.array([values[name] for name in LEGS]))
        return np.array([values.get(name, 0.0) for name in POSE])


def load_format(path: Path, workspace: Workspace) -> PlatformFormat:
    stated = validate(FormatFile, read_yaml(path), path)
    with errors_in(path):
        return PlatformFormat(stated, workspace)
