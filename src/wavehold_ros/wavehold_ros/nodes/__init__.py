"""One thin node a file."""

import os

# Set before numpy loads. The matrices are small: more threads only add jitter.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
