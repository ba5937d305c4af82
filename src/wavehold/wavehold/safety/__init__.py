"""Who is in command of the thrusters."""
