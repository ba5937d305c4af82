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
  rate: 25.0
  proportional: [20.3, 9.23, 20.8, 1.15, 9.06, 14.0]
  integral: [1.96, 209.0, 2.31, 1.92, 2.75, 5.1]
  derivative: [0.986, 2.07, 1.05, 2.36, 2.1, 1.02]
  derivative_filter: [0.00315, 0.00186, 0.00107, 0.0117, 0.00172, 0.0145]
  carry: [0.388, 0.18, 0.0938, 0.199, 0.164, 0.477]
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
