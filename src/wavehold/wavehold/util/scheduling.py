"""What a process may ask of Linux's scheduler without any privilege."""

import ctypes
import os
import platform
import struct
import sys
from contextlib import suppress

# Shorter than any of Linux's own slices, and yet long enough for most callbacks.
SLICE_NANOSECONDS = 600_000
# Neither Python nor an older C library has this call. By processor and by the bits of a pointer.
_SCHED_SETATTR = {("x86_64", 64): 314, ("aarch64", 64): 274, ("aarch64", 32): 380}
_SCHED_SETATTR[("armv7l", 32)] = 380
# Size, policy, flags, niceness, priority, slice, deadline and period.
_ATTRIBUTES = struct.Struct("=IIQiIQQQ")


def wake_promptly() -> None:
    """Ask for short time slices, for this thread and those that it starts from now on.

    It gets no more of the processor, but goes ahead of a busy process when it wakes. Linux before
    6.12 ignores that, and a policy that the user has chosen stands.
    """
    call = _SCHED_SETATTR.get((platform.machine(), 8 * struct.calcsize("P")))
    if sys.platform == "linux" and call and os.sched_getscheduler(0) == os.SCHED_OTHER:
        fields = os.SCHED_OTHER, 0, os.nice(0), 0, SLICE_NANOSECONDS, 0, 0
        ctypes.CDLL(None).syscall(call, 0, _ATTRIBUTES.pack(_ATTRIBUTES.size, *fields), 0)


def give_way(niceness: int) -> None:
    """Lower this thread's priority, and keep all of this process's from interrupting another's.

    That holds even where it was started at real-time priority.
    """
    for thread in map(int, os.listdir("/proc/self/task")):
        # A SCHED_IDLE thread may not change policy.
        with suppress(PermissionError, ProcessLookupError):
            os.sched_setscheduler(thread, os.SCHED_BATCH, os.sched_param(0))
    os.nice(niceness)
