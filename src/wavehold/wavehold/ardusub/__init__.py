"""Talking to ArduSub over MAVLink, and serving its SITL with physics."""
