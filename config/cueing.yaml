method: fixed
scale: [1, 1, 1, 1, 1, 1]
safety:
  spike_force: 30
  spike_rate: 400
  silence: 0.25
  resume_after: 1
  fade: 0.5
mpc:
  horizon: 450
  moves: 14
  preview_moves: 32
  rate: 10
  position: 0.1
  velocity: 0.02
  tilt: 15
  yaw: 10
  jerk: 0.000001
  rate_change: 0.02
  preview_relief: 0.02
  memory: 120
  persistence: 2
  caution: 2
washout:
  gain: [0.5, 0.5, 0.5]
  frequency: [3, 3, 3]
  damping: [1, 1, 1]
  return_frequency: [0.1, 0.1, 0.1]
  tilt_gain: [0.5, 0.5]
  tilt_frequency: [5, 5]
  rotation_gain: [0.5, 0.5, 0.5]
  rotation_frequency: [1, 1, 1]
