"""`wavehold ride`: from a simulator's telemetry to a platform's controller, without ROS."""
