# The default vehicle. Your own file states only what differs; see docs/reference.md.
# Positions are metres from the centre of gravity: forward, right, down.
body:  # coefficients from von Benzon et al. (2022)
  mass: 13.5
  volume: null
  net_buoyancy: 1
  inertia: [0.26, 0.23, 0.37]
  buoyancy_centre: [0, 0, -0.01]
  drag_offset: [0, 0, 0]
  size: [0.457, 0.575, 0.254]
  added_mass: [6.36, 7.12, 18.68, 0.189, 0.135, 0.222]
  linear_damping: [13.7, 0, 33.0, 0, 0.8, 0]
  quadratic_damping: [141, 217, 190, 1.19, 0.47, 1.5]
thrusters:
  frame: vectored_6dof
  positions:
    - [0.156, 0.111, 0.085]
    - [0.156, -0.111, 0.085]
    - [-0.156, 0.111, 0.085]
    - [-0.156, -0.111, 0.085]
    - [0.12, 0.218, 0]
    - [0.12, -0.218, 0]
    - [-0.12, 0.218, 0]
    - [-0.12, -0.218, 0]
  directions:
    - [-1, 1, 0]
    - [-1, -1, 0]
    - [1, 1, 0]
    - [1, -1, 0]
    - [0, 0, 1]
    - [0, 0, 1]
    - [0, 0, 1]
    - [0, 0, 1]
  # A least-squares fit to Blue Robotics' T200 performance table (2019); the curve is for 16 V.
  dead_band: 28
  curve_pwm: [29, 50, 80, 120, 170, 230, 300, 400]
  curve_forward: [0.21, 1.3, 3.84, 7.96, 13.69, 22.14, 33.82, 52.61]
  curve_reverse: [0.22, 1.09, 3.13, 6.31, 10.81, 17.44, 26.67, 40.88]
  voltages: [10, 12, 14, 16, 18, 20]
  voltage_gains: [0.691, 0.802, 0.908, 1, 1.044, 1.062]
  full_currents: [14.1, 17.5, 21, 24.5, 28.3, 31.6]
  diameter: 0.076
  lag: 0.1
  start_time: 0.02
  gains: null
  gain_error: 0.05
  command_delay: 0.05
link:
  jitter: 0.01
  stall: 0
  stall_interval: 20
tether:
  length: 0
  diameter: 0.0076
  drag_coefficient: 1.2
  position: [-0.22, 0, -0.05]
imu:
  position: [0.06, 0, -0.04]
  rate: 100
  gyro_noise: 0.1
  gyro_vibration: 0.35
  gyro_bias: 0.3
  gyro_wander: 0.003
  accel_noise: 0.03
  accel_vibration: 0.12
  accel_bias: 0.05
  accel_wander: 0.0005
pressure:
  position: [-0.15, 0.02, -0.04]
  rate: 20
  noise: 0.003
  resolution: 0
compass:
  use: true
  rate: 10
  noise: 1
dvl:
  position: [-0.1, 0.1, 0.12]
  rotation: [0, 0, 0]
  clock_offset: 0
  rate: 8
  noise: 0.008
  delay: 0.1
  loss: 0.03
  gap: 0
  gap_interval: 20
external_pose:
  position: [0, 0, 0]
  rotation: [0, 0, 0]
  clock_offset: 0
  noise: 0.002
  heading_noise: 0.3
estimation:
  gate: 5
  patience: 10
  wave_head: 0.1
  wave_period: 4
  drift: 0.3
