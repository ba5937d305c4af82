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
guidance:
  speed: 0.25
  turn_rate: 25
  stick_speed: 0.5
  stick_turn_rate: 45
  tilt_rate: 15
  ramp_time: 1
  min_altitude: 0.5
  max_range: 200
pid:  # for 25 Hz, found by benchmarks/tune.py
  dead_time: 0.09
  proportional: [10.7, 8.82, 10.4, 0.943, 4.93, 14.8]
  integral: [224.0, 211.0, 250.0, 1.8, 2.24, 1.65]
  derivative: [1.91, 2.04, 2.02, 2.32, 2.26, 1.27]
  derivative_filter: [0.00291, 0.00109, 0.00177, 0.00861, 0.00318, 0.00361]
  carry: [0.318, 0.147, 0.243, 0.143, 0.357, 0.404]
slow_pid:  # in its place where the dead time is longer; found the same way for 10 Hz
  dead_time: 0.15
  proportional: [12.1, 10.2, 9.88, 0.457, 0.539, 0.652]
  integral: [3.14, 3.67, 2.21, 0.0689, 0.424, 0.539]
  derivative: [0.701, 0.97, 1.17, 1.8, 1.74, 1.86]
  derivative_filter: [0.011, 0.0148, 0.0158, 0.00565, 0.0043, 0.00659]
  carry: [0.688, 0.314, 0.339, 0.207, 0.1, 0.55]
envelope_pid:  # in their place on any other vehicle; found by benchmarks/tune_envelope_pid.py
  dead_time: 0.11
  proportional: [8.75, 9.47, 6.74, 4.1, 5.0, 5.15]
  integral: [2.9, 2.16, 1.34, 3.07, 1.8, 1.19]
  derivative: [0.522, 0.431, 0.479, 0.546, 0.674, 0.276]
  derivative_filter: [0.0107, 0.00814, 0.00914, 0.00897, 0.0239, 0.0269]
  carry: [0.3, 0.3, 0.3, 0.3, 0.3, 0.3]
fallback:  # stable at the envelope's worst corners, where the gain is up to three times the file's
  dead_time: 0.15
  proportional: [2.6, 2.6, 2.6, 2.2, 2.6, 1.6]
  integral: [1.2, 1.2, 1.5, 2, 2.5, 1.2]
  derivative: [0.3, 0.3, 0.3, 0.27, 0.32, 0.2]
  derivative_filter: [0.02, 0.02, 0.02, 0.02, 0.02, 0.02]
  carry: [0.3, 0.3, 0.3, 0.3, 0.3, 0.3]
support_pid:  # on a steady vehicle, holds what identify, lstm-mpc-fixed and the steering laws do not
  # Roll and pitch are stiff because a fast flow tries to turn the hull broadside.
  dead_time: 0.11
  proportional: [5, 5, 5, 7, 7, 4]
  integral: [3, 3, 3, 20, 20, 6]
  derivative: [0.5, 0.5, 0.5, 1, 1, 0.5]
  derivative_filter: [0.02, 0.02, 0.02, 0.02, 0.02, 0.02]
  carry: [0.3, 0.3, 0.3, 0.3, 0.3, 0.3]
self_tuning:  # lstm-mpc
  delay_margin: 0.012
  gain_margin: 0.1
  effort: 1
  tracking: 3
  priority: [1, 1, 9, 1, 1, 1]
  shake: [0.2, 0.2, 0.2, 0.7, 0.7, 0.7]
  shake_time: 3
  dither: [0.03, 0.03, 0.03, 0.06, 0.06, 0.06]
  lstm_share: 0.9
mpc:  # lstm-mpc-fixed
  solver: auto
  horizon: null
  moves: 4
  velocity_weights: [1, 1, 1, 1, 1, 1]
  move_weights: [0.002, 0.002, 0.002, 0.002, 0.002, 0.002]
  offset_time: 5
  extra_delay: 0
  iterations: 1
  qp_iterations: 40
paper:  # its Table 4
  horizon: 6
  velocity_weights: [7.27, 5.84, 7.42, 1.12, 7.71, 4.92]
  move_weights: [3.91, 3.89, 1.69, 3.78, 0.82, 1.57]
  iterations: 1
online:
  method: none
  interval: 1
  memory: 30
  trust: 300
  threshold: 1
  learning_rate: 0.001
identify:
  thrust: 0.04
  correlation_time: 0.12
  distance: 1
  depth: 0.25
  without_position: false
safety:
  max_output: 0.95
  max_current: 60
  max_speed: 1
  max_rate: 150
  max_tilt: 40
  max_setpoint_tilt: 45
  max_imbalance: 0.25
  min_depth: 0.15
  max_depth: 100
  max_setpoint_distance: 10
  min_voltage: 12.5
  on_alarm: neutral
steering:  # the depth and heading controllers; benchmarks/tune_steering.py finds their gains
  dead_time: 0.09
  arm: 0.3
  inner: 0.5
  approach: 0.8
  leash: 0.3
fuzzy:
  error_span: 0.256
  rate_span: 0.374
  effort: 0.705
  trim: 1.88
fuzzy_pid:
  proportional: 13.9
  integral: 10.6
  derivative: 5.5
  error_span: 0.0278
  rate_span: 0.0944
  proportional_swing: 0.268
  integral_swing: 0.683
  derivative_swing: 0.00616
anfis:
  trim: 0.5
  adaptation: 0
  wait: 0.4
  freedom: 0.1
smc:
  slope: 3.94
  gain: 5.32
  switching: 0.0206
  onset: 2.46
bpnn:
  proportional: 15
  integral: 9.63
  derivative: 6.28
  damping: 0.313
  recent: 0.204
  past: 1.05
  error_span: 0.378
  authority: 3.58
  look_ahead: 0.285
  wait: 0.4
  learning_rate: 1
  freedom: 0.15
neuro_sliding:
  share: null
  surprise: 0.232
  memory: 0.147
  sharing: 1.68
  sliding:
    slope: 3.46
    gain: 7.65
    switching: 0.0175
    onset: 2.74
  network:
    proportional: 16
    integral: 12.8
    derivative: 6.02
    damping: 0.264
    recent: 0.187
    past: 1.52
    error_span: 0.343
    authority: 2.29
    look_ahead: 0.276
    wait: 0.4
    learning_rate: 1
    freedom: 0.15
poshold:  # ArduSub 4.7-dev's defaults; config/studies/poshold-tuned.yaml holds far better
  angle_max: 4500
  psc_posxy_p: 1
  psc_velxy_p: 6
  psc_velxy_i: 0.5
  psc_velxy_d: 0
  psc_velxy_ff: 0
  psc_velxy_flte: 5
  psc_velxy_fltd: 5
  psc_posz_p: 3
  psc_velz_p: 8
  psc_velz_i: 0
  psc_velz_d: 0
  psc_velz_flte: 5
  psc_velz_fltd: 5
  psc_accz_p: 0.5
  psc_accz_i: 0.1
  psc_accz_d: 0
  psc_accz_flte: 20
  ek3_alt_m_nse: 0.1  # which it sets at every boot
  ek3_vis_verr_min: 0.1
  ek3_acc_p_nse: 0.35
  ek3_gyro_p_nse: 0.015
  ek3_abias_p_nse: 0.02
  viso_delay_ms: 10
