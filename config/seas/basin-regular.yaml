# The standard basin with regular waves.
waves: regular
height: 0.14
