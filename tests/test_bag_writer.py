"""The bag's writer, over a long recording."""

import sys
from contextlib import closing

import numpy as np
from rosbags.rosbag2 import Reader

from wavehold.logs.bag import BagWriter
from wavehold.messages.control import encode_command


def test_two_hours_of_flushes_take_no_memory_and_are_all_indexed(tmp_path):
    message, blocks = encode_command(1.0, np.zeros(6)), []
    with closing(BagWriter(tmp_path / "bag", {})) as bag:
        for second in range(7201):
            bag.write("command", second + 1, message)
            bag.flush()
            if second % 3600 == 0:
                blocks.append(sys.getallocatedblocks())
    assert blocks[2] - blocks[1] < 1000
    with Reader(tmp_path / "bag") as reader:
        assert len(reader.storage.storages[0].chunks) == 7201
        late = [t for _, t, _ in reader.messages(start=7000 * 10**9)]
    assert late == [second * 10**9 for second in range(7000, 7202)]
