"""Motion cueing: a vehicle's motion as commands to a motion platform."""
