# The standard BlueROV2: six thrusters, and no control of pitch.
# Mass, size, centres and thruster positions are those of Clyde McQueen's bluerov2_gz model.
# The rest is an estimate: the Heavy's coefficients, scaled by mass in surge and heave, and by the
# inertia of a box in each rotation. Sway's stay, since both look the same from the side.
body:
  mass: 10
  inertia: [0.09, 0.17, 0.16]
  buoyancy_centre: [0, 0, -0.049]
  drag_offset: [0, 0, 0.04]  # the foam is at the top; drag acts 2 cm above the level thrusters
  size: [0.457, 0.338, 0.254]
  added_mass: [4.7, 7.12, 13.8, 0.065, 0.1, 0.1]
  linear_damping: [10.1, 0, 24.4, 0, 0.59, 0]
  quadratic_damping: [104, 217, 141, 0.4, 0.35, 0.66]
thrusters:
  frame: vectored
  positions:
    - [0.14, 0.092, 0.011]
    - [0.14, -0.092, 0.011]
    - [-0.14, 0.092, 0.011]
    - [-0.14, -0.092, 0.011]
    - [0, 0.109, -0.066]
    - [0, -0.109, -0.066]
  directions:
    - [-1, 1, 0]
    - [-1, -1, 0]
    - [1, 1, 0]
    - [1, -1, 0]
    - [0, 0, 1]
    - [0, 0, 1]
