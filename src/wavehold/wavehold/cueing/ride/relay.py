"""Packets in, packets out, around the same live session as the ROS node's. It reads no clock."""

import math
from collections.abc import Callable

import numpy as np

from wavehold.core.errors import WaveholdError
from wavehold.core.state import GRAVITY, Array
from wavehold.cueing.live import LiveSession
from wavehold.cueing.ride.links import Link
from wavehold.cueing.ride.output import PlatformFormat
from wavehold.cueing.ride.simulators import Decoder, Motion, NoMotion
from wavehold.cueing.ride.template import PacketError
from wavehold.cueing.ride.terminal import Order

NO_POSE = "give the format a reply, or centre the platform and start with --assume-centred"
COMPLAINTS_APART = 5.0  # seconds


class Relay:
    def __init__(
        self,
        session: LiveSession,
        decoder: Decoder,
        platform: tuple[PlatformFormat, Link] | None,
        assume_centred: bool,
        say: Callable[[str], None],
    ) -> None:
        """With no `platform` nothing is sent, which is how a new source is tried."""
        self._session, self._decoder, self._platform, self._say = session, decoder, platform, say
        self._assume_centred = assume_centred or platform is None
        self._sender, self._motion_at, self._complained = "", -math.inf, -math.inf
        self._motion: Motion | None = None
        self._status, self._ending = "", False
        self._steps = self._packets = 0
        self._unsent: Array | None = None

    def on_packet(self, now: float, packet: bytes, sender: str) -> None:
        source = self._session.source
        lapsed = now - self._motion_at > source.silence
        if sender != self._sender and not lapsed:  # two vehicles must not be mixed
            return
        try:
            with np.errstate(all="ignore"):  # the controller screens what is not a number
                heard = self._decoder.decode(packet)
        except PacketError as error:
            self._complain(now, f"ignored a packet from {sender}: {error}")
            return
        if isinstance(heard, Motion):
            self._sender, self._motion_at, self._motion = sender, now, heard
            source.add_imu(now, heard.force, heard.rate)
        elif heard is NoMotion.PAUSED or (heard is NoMotion.REPEATED and lapsed):
            source.pause()

    def _complain(self, now: float, line: str) -> None:
        if now - self._complained > COMPLAINTS_APART:
            self._complained = now
            self._say(line)

    def on_order(self, now: float, order: Order) -> None:
        session, controller = self._session, self._session.controller
        try:
            if order is Order.ENGAGE:
                reports = bool(self._platform and self._platform[0].reply)
                session.engage(now, reports, self._assume_centred, NO_POSE)
            elif order is Order.PARK:
                controller.park()
            elif order is Order.RESET:
                controller.reset()
            elif order is Order.STOP or self._ending:  # a second Ctrl-C does not wait to park
                controller.stop()
            else:
                self._ending = True
                session.end()
        except WaveholdError as error:
            self._say(f"refused: {error}")

    def step(self, now: float) -> None:
        """A `LinkError` ends the run: after a lost packet, the platform's pose is not known."""
        session = self._session
        if self._platform and (replies := self._platform[1].replies()):
            try:
                session.measured = now, self._platform[0].measured(replies[-1])
            except WaveholdError as error:
                self._complain(now, f"ignored the platform's reply: {error}")
        for t in session.step(now):
            if t is None:
                self._steps = 0
            elif self._platform:
                self._unsent = session.controller.platform.pose.copy()
                if self._steps % self._platform[0].steps_apart == 0:
                    self._send()
                self._steps += 1
        if not session.commanding or session.finished:
            self._send()  # the pose at which it rests, if that fell between two packets
        if session.controller.status != self._status:
            self._status = session.controller.status
            self._say(self._status)

    def _send(self) -> None:
        if self._platform and self._unsent is not None:
            stated, link = self._platform
            pose, self._unsent = self._unsent, None
            link.send(stated.encode(pose, self._packets))
            self._packets += 1

    def readout(self, now: float) -> str:
        """The vehicle's motion in words, by which the operator can check a source's signs."""
        if self._motion is None or now - self._motion_at > self._session.source.silence:
            return "no motion is arriving"
        (forward, right, down), rate = self._motion
        p, q, r = map(math.degrees, rate)
        return (
            f"m/s2 forward{forward:+5.1f} right{right:+5.1f} down{down + GRAVITY:+5.1f} | "
            f"deg/s roll{p:+4.0f} pitch{q:+4.0f} yaw{r:+4.0f}"
        )
