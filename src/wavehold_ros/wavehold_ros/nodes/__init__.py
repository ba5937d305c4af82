"""One thin node a file."""

import os
import signal
import sys

# Set before numpy loads. The matrices are small: more threads only add jitter.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
# Until a node has loaded there is nothing to clean up, and so no need for a traceback.
if sys.argv[0] == "-m" or os.path.dirname(sys.argv[0]).endswith("lib/wavehold_ros"):
    signal.signal(signal.SIGINT, signal.SIG_DFL)
