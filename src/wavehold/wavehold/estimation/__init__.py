"""Pose and velocity from the vehicle's sensors."""
