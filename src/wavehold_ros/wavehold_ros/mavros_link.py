"""The link through mavros' raw MAVLink topics, so that mavros can keep the autopilot's port."""

import struct
from typing import Any

import rclpy
from rclpy.experimental import EventsExecutor
from rclpy.qos import QoSProfile, ReliabilityPolicy

from wavehold.ardusub.link import MAVROS, DirectLink, Link
from wavehold.core.errors import WaveholdError

VERSION_1, FRAMING_OK = 0xFE, 1
_FIELDS = ("magic", "len", "incompat_flags", "compat_flags", "seq", "sysid", "compid")


def to_packet(message: Any) -> bytes:
    head = bytes(getattr(message, name) for name in _FIELDS)
    if message.magic == VERSION_1:
        head = head[:2] + head[4:] + bytes([message.msgid & 255])
    else:
        head += message.msgid.to_bytes(3, "little")
    payload = struct.pack(f"<{len(message.payload64)}Q", *message.payload64)[: message.len]
    return head + payload + struct.pack("<H", message.checksum) + bytes(message.signature)


def from_packet(packet: bytes) -> dict[str, Any]:
    """The message's fields, for an unsigned MAVLink 2 packet."""
    payload = packet[10:-2] + bytes(-packet[1] % 8)
    return dict(zip(_FIELDS, packet[:7], strict=True)) | {
        "framing_status": FRAMING_OK,
        "msgid": int.from_bytes(packet[7:10], "little"),
        "checksum": int.from_bytes(packet[-2:], "little"),
        "payload64": list(struct.unpack(f"<{len(payload) // 8}Q", payload)),
    }


class MavrosLink:
    """A node of its own, so that it can be read while the bridge's node waits in a service."""

    def __init__(self, prefix: str, namespace: str) -> None:
        try:
            from mavros_msgs.msg import Mavlink
        except ImportError:
            raise WaveholdError("link:=mavros needs the mavros_msgs package") from None
        self._type, self._source = Mavlink, f"{prefix}/mavlink_source"
        self._node = rclpy.create_node(
            "mavros_link", namespace=namespace, use_global_arguments=False
        )
        qos = QoSProfile(depth=1000, reliability=ReliabilityPolicy.BEST_EFFORT)
        self._sink = self._node.create_publisher(Mavlink, f"{prefix}/mavlink_sink", qos)
        self._node.create_subscription(Mavlink, self._source, self._on_message, qos)
        self._executor, self._received = EventsExecutor(), b""
        self._executor.add_node(self._node)
        self.problem = f"nothing on {self._source}"

    def _on_message(self, message: Any) -> None:
        if message.framing_status == FRAMING_OK:
            self._received, self.problem = self._received + to_packet(message), ""

    def read(self, timeout: float) -> bytes:
        self._executor.spin_once(timeout_sec=timeout)
        data, self._received = self._received, b""
        return data

    def write(self, packets: list[bytes]) -> None:
        for packet in packets:
            self._sink.publish(self._type(**from_packet(packet)))

    def close(self) -> None:
        self._executor.shutdown()
        self._node.destroy_node()


def open_link(address: str, namespace: str = "/") -> Link:
    match = MAVROS.fullmatch(address)
    return MavrosLink(match[1] or "/uas1", namespace) if match else DirectLink(address)
