"""A co-simulation whose autopilot is commanded from elsewhere, over MAVLink on UDP."""

import socket
from contextlib import suppress

from wavehold.core.readings import Reading
from wavehold.core.state import Array
from wavehold.sim.live import Live
from wavehold.sim.sitl.cosim import CoSimulation


class Port:
    """Like a UDP client endpoint of BlueOS, but on this host only."""

    def __init__(self, number: int) -> None:
        self._socket, self._peer = socket.socket(type=socket.SOCK_DGRAM), ("127.0.0.1", number)
        self._socket.bind(("127.0.0.1", 0))
        self._socket.setblocking(False)

    def read(self) -> list[bytes]:
        packets = []
        with suppress(BlockingIOError, ConnectionResetError):  # Windows', for no listener
            while True:
                packets.append(self._socket.recv(65535))
        return packets

    def write(self, data: bytes) -> None:
        if data:
            with suppress(BlockingIOError):
                self._socket.sendto(data, self._peer)

    def close(self) -> None:
        self._socket.close()


def step_through(sim: CoSimulation, ports: list[Port]) -> tuple[Array, list[Reading]]:
    """One tick. The bridge's port comes first, then any ground station's."""
    ours, *stations = (port.read() for port in ports)
    for packet in (packet for packets in stations for packet in packets):
        sim.station.endpoint.write(packet)
    truth, readings, downlink = sim.step(ours)
    for port in ports:
        port.write(downlink)
    return truth, readings


class LiveCoSimulation(Live):
    def __init__(
        self, sim: CoSimulation, duration: float, row_period: float, ports: list[int]
    ) -> None:
        super().__init__(sim.plant, duration, row_period)
        self.sim, self._ports = sim, [Port(number) for number in ports]
        self._step_ms = 0.0
        sim.boot()
        sim.step([])  # loads the kernels before the clock runs
        self.ticks = 1

    def command(self, command: Array, step_ms: float = 0.0, notice: str = "") -> None:
        """Only recorded: thrust comes through the autopilot."""
        self._step_ms = step_ms
        self._note(notice)

    def step(self) -> tuple[Array, list[Reading], bool]:
        truth, readings = step_through(self.sim, self._ports)
        unmixed = self._plant.thrust_map.mixer.unmix(self.sim.pwm)
        return truth, readings, self._record(truth, (unmixed, self._step_ms))

    def close(self) -> None:
        self.sim.close()
        for port in self._ports:
            port.close()
