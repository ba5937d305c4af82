# Six axis commands in [-1, 1], where 1 is 400 microseconds into ArduSub's mixer.
# Signs follow REP-103: forward, left, up, and right-handed turns about those.

# The stamp is that of the estimate which the command answers.
std_msgs/Header header
float64 surge
float64 sway
float64 heave
float64 roll
float64 pitch
float64 yaw

# The controller's whole step, in milliseconds.
float64 solve_ms
# Why the controller is not working as designed; empty while it is.
string notice
