"""One thin node a file."""

import os
import signal

# Set before numpy loads. The matrices are small: more threads only add jitter.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
# Until a node has loaded there is nothing to clean up, and so no need for a traceback.
signal.signal(signal.SIGINT, signal.SIG_DFL)
