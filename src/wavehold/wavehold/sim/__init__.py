"""The simulated world: sea, hull, sensors and the closed loop."""
