"""What the vehicle is: parameters, thrusters, the mixer and its inverse."""
