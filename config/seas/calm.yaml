# The standard basin with still water.
height: 0
