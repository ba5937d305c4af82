"""A link to wavehold that times it from outside. Linux only."""

import socket
import struct
import time
from contextlib import suppress

from wavehold.ardusub.link import free_port
from wavehold.ardusub.protocol import Endpoint, channels_of
from wavehold.sim.sitl.live import Port

SO_TIMESTAMPNS = 35


class Tether(Port):
    """It notes when each IMU message leaves, and by the kernel's stamp when each command comes."""

    def __init__(self):
        super().__init__(free_port())
        self._socket.setsockopt(socket.SOL_SOCKET, SO_TIMESTAMPNS, 1)
        self.link = f"udpin:127.0.0.1:{self._peer[1]}"
        self._parsers = Endpoint(1, 1), Endpoint(1, 1)
        self.imus, self.commands = [], []

    def read(self):
        packets = []
        with suppress(BlockingIOError):
            while True:
                data, stamps, _, _ = self._socket.recvmsg(65535, 64)
                seconds, nanoseconds = struct.unpack("qq", stamps[0][2])
                for message in self._parsers[0].parse(data):
                    if message.get_type() == "RC_CHANNELS_OVERRIDE":
                        self.commands.append((seconds + nanoseconds / 1e9, *channels_of(message)))
                packets.append(data)
        return packets

    def write(self, data):
        imus = [each for each in self._parsers[1].parse(data) if each.get_type() == "RAW_IMU"]
        self.imus += [(time.time(), each.time_usec / 1e6) for each in imus]
        super().write(data)
