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
  preview_moves: 40
  rate: 10
  position: 0.3
  velocity: 0.8
  tilt: 14
  yaw: 0.5
  jerk: 0.000001
  rate_change: 0.01
  preview_relief: 0.02
  limit_sensed_tilt: false
  foresight: null
  persistence: 4
  memory: 120
  caution: 3
washout:
  gain: [0.422, 0.252, 0.882]
  frequency: [1.27, 0.69, 0.59]
  damping: [2.99, 0.866, 1.19]
  return_frequency: [0.0168, 0.0112, 0.521]
  tilt_gain: [0.574, 0.319]
  tilt_frequency: [6.95, 10.2]
  rotation_gain: [0.987, 0.972, 0.68]
  rotation_frequency: [0.146, 0.429, 0.108]
