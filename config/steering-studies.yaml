# The gains of the laws in `wavehold study steps` and `payload`, from benchmarks/tune_steering.py.
depth:
  pid:
    loop: {tightness: 11.9}
    gains: {proportional: 167.0, integral: 0.0495, derivative: 14.6}
  fuzzy:
    loop: {tightness: 14.8}
    gains: {error_span: 0.446, rate_span: 6.63, effort: 46.3, trim: 0.0179}
  fuzzy-pid:
    loop: {tightness: 11.8}
    gains: {proportional: 147.0, integral: 0.011, derivative: 14.5, error_span: 0.00693, rate_span: 805.0, proportional_swing: 0.178, integral_swing: 0.382, derivative_swing: 0.000447}
heading:
  pid:
    loop: {tightness: 0.209}
    gains: {proportional: 170.0, integral: 0.0189, derivative: 22.2}
  fuzzy:
    loop: {tightness: 0.273}
    gains: {error_span: 0.254, rate_span: 3.75, effort: 43.8, trim: 0.0384}
  fuzzy-pid:
    loop: {tightness: 0.0915}
    gains: {proportional: 515.0, integral: 0.00669, derivative: 75.6, error_span: 2.0, rate_span: 751.0, proportional_swing: 1.0, integral_swing: 0.701, derivative_swing: 0.00085}
depth-limited:
  pid:
    loop: {tightness: 0.857}
    gains: {proportional: 1.4, integral: 0.00271, derivative: 0.733}
  fuzzy:
    loop: {tightness: 1.29}
    gains: {error_span: 4.78, rate_span: 10.4, effort: 3.13, trim: 0.000917}
  fuzzy-pid:
    loop: {tightness: 0.895}
    gains: {proportional: 1.39, integral: 0.00301, derivative: 0.753, error_span: 27.3, rate_span: 1.44, proportional_swing: 0.0615, integral_swing: 0.142, derivative_swing: 0.429}
heading-limited:
  pid:
    loop: {tightness: 0.66}
    gains: {proportional: 7.91, integral: 0.0457, derivative: 2.51}
  fuzzy:
    loop: {tightness: 0.213}
    gains: {error_span: 0.124, rate_span: 0.673, effort: 4.64, trim: 0.000489}
  fuzzy-pid:
    loop: {tightness: 1.22}
    gains: {proportional: 10.2, integral: 0.0305, derivative: 2.7, error_span: 0.483, rate_span: 3.88, proportional_swing: 0.843, integral_swing: 0.296, derivative_swing: 0.0338}
depth-slow:
  pid:
    loop: {tightness: 0.548}
    gains: {proportional: 0.874, integral: 0.00212, derivative: 0.471}
  fuzzy:
    loop: {tightness: 1.04}
    gains: {error_span: 5.28, rate_span: 9.69, effort: 1.7, trim: 0.00109}
  fuzzy-pid:
    loop: {tightness: 0.764}
    gains: {proportional: 0.931, integral: 0.000712, derivative: 0.561, error_span: 2.29, rate_span: 22.6, proportional_swing: 0.252, integral_swing: 0.179, derivative_swing: 0.0524}
heading-slow:
  pid:
    loop: {tightness: 0.615}
    gains: {proportional: 1.45, integral: 0.00949, derivative: 0.968}
  fuzzy:
    loop: {tightness: 0.67}
    gains: {error_span: 2.94, rate_span: 5.21, effort: 1.72, trim: 1.2e-05}
  fuzzy-pid:
    loop: {tightness: 0.46}
    gains: {proportional: 3.08, integral: 0.00305, derivative: 1.99, error_span: 0.962, rate_span: 0.892, proportional_swing: 0.557, integral_swing: 0.185, derivative_swing: 0.0167}
payload:
  pid:
    loop: {alpha: 0.374, beta: 0.577}
    gains: {proportional: 13.0, integral: 43.3, derivative: 9.09}
  smc:
    loop: {alpha: 0.326, beta: 0.627}
    gains: {slope: 2.87, gain: 4.45, switching: 0.0399, onset: 20.6}
  bpnn:
    loop: {alpha: 0.267, beta: 0.459}
    gains: {proportional: 94.2, integral: 60.7, derivative: 18.9, damping: 15.1, recent: 0.318, past: 0.952, error_span: 0.171, authority: 8.94, look_ahead: 0.0288, wait: 0.43, learning_rate: 0.771, freedom: 0.3}
  neuro-sliding:
    loop: {alpha: 0.422, beta: 0.33}
    gains:
      share: null
      surprise: 0.317
      memory: 0.00828
      sharing: 1.51
      sliding: {slope: 2.97, gain: 272.0, switching: 0.0174, onset: 20}
      network: {proportional: 25.3, integral: 15.4, derivative: 2.45, damping: 14.4, recent: 0.805, past: 0.565, error_span: 0.179, authority: 6.22, look_ahead: 0.139, wait: 0.221, learning_rate: 5.24, freedom: 0.3}
