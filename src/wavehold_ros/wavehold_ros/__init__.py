"""ROS 2 nodes around the wavehold library, and the graphs that join them."""

import sys

# ROS loads its message generator along with any message, but does without it if it is missing.
# That saves each process a tenth of a second and 4 MB.
sys.modules.setdefault("rosidl_generator_py.generate_py_impl", None)  # type: ignore[arg-type]
