"""A network with only loopback, for a command that would listen on every interface."""

import fcntl
import os
import shutil
import socket
import struct
import subprocess
import sys

SIOCSIFFLAGS, IFF_UP = 0x8914, 1


def own_network():
    """The words to put before a command, or None where the system allows no such network."""
    if [name for _, name in socket.if_nameindex()] == ["lo"]:
        return []
    if not shutil.which("unshare"):
        return None
    for options in (["--net"], ["--net", "--map-root-user"]):
        words = ["unshare", *options, sys.executable, __file__]
        if subprocess.run([*words, "true"], capture_output=True).returncode == 0:
            return words
    return None


if __name__ == "__main__":
    with socket.socket() as any_socket:  # as `ip link set lo up` does, which may not be installed
        fcntl.ioctl(any_socket, SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", IFF_UP))
    os.execvp(sys.argv[1], sys.argv[1:])
