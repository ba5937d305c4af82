# The standard BlueROV2, which cannot pitch.
name: vectored
frame_config: 1
saturation: motor
forward_coupling: 1
mixer:
  - [-1, 1, 0, 0, 0, 1]
  - [-1, -1, 0, 0, 0, -1]
  - [1, 1, 0, 0, 0, -1]
  - [1, -1, 0, 0, 0, 1]
  - [0, 0, 1, 1, 0, 0]
  - [0, 0, 1, -1, 0, 0]
