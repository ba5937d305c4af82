# Controller defaults. A file given with --settings states only what differs.
limits:
  thrust: 0.8
  soft_share: 0.85
  slew: 6
hold:
  position_gain: 0.3
  attitude_gain: 0.5
  max_speed: 0.2
  max_rate: 20
  input_timeout: 0.25
pid:  # found by benchmarks/tune.py
  rate: 20
  proportional: [8, 8, 8, 8, 8, 8]
  integral: [8, 8, 8, 8, 8, 8]
  derivative: [0.7, 0.7, 0.7, 0.7, 0.7, 0.7]
  derivative_filter: [0.02, 0.02, 0.02, 0.02, 0.02, 0.02]
  carry: [0.5, 0.5, 0.5, 0.5, 0.5, 0.5]
mpc:
  solver: auto
  horizon: 5
  moves: 4
  velocity_weights: [1, 1, 1, 1, 1, 1]
  move_weights: [0.002, 0.002, 0.002, 0.002, 0.002, 0.002]
  offset_time: 5
  extra_delay: 0
  fallback_gain: 0.4
  iterations: 1
  qp_iterations: 40
