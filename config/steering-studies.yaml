# The gains of the laws in `wavehold study steps` and `payload`, from benchmarks/tune_steering.py.
depth:
  pid:
    loop: {tightness: 11.6}
    gains: {proportional: 161.0, integral: 0.069, derivative: 14.3}
  fuzzy:
    loop: {tightness: 14.7}
    gains: {error_span: 0.447, rate_span: 6.57, effort: 44.9, trim: 0.000522}
  fuzzy-pid:
    loop: {tightness: 11.6}
    gains: {proportional: 151.0, integral: 0.00973, derivative: 14.3, error_span: 0.0121, rate_span: 1020.0, proportional_swing: 0.0974, integral_swing: 0.372, derivative_swing: 0.000459}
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
    loop: {tightness: 0.779}
    gains: {proportional: 1.42, integral: 0.00365, derivative: 0.763}
  fuzzy:
    loop: {tightness: 1.19}
    gains: {error_span: 4.7, rate_span: 10.1, effort: 3.19, trim: 5.66e-05}
  fuzzy-pid:
    loop: {tightness: 0.775}
    gains: {proportional: 1.42, integral: 0.00434, derivative: 0.799, error_span: 23.8, rate_span: 1.1, proportional_swing: 0.0624, integral_swing: 0.198, derivative_swing: 0.501}
heading-limited:
  pid:
    loop: {tightness: 0.655}
    gains: {proportional: 7.75, integral: 0.0249, derivative: 2.47}
  fuzzy:
    loop: {tightness: 0.265}
    gains: {error_span: 0.153, rate_span: 0.743, effort: 3.62, trim: 0.00178}
  fuzzy-pid:
    loop: {tightness: 1.22}
    gains: {proportional: 9.74, integral: 0.0358, derivative: 2.49, error_span: 0.504, rate_span: 4.73, proportional_swing: 0.602, integral_swing: 0.241, derivative_swing: 0.0277}
depth-slow:
  pid:
    loop: {tightness: 0.539}
    gains: {proportional: 0.881, integral: 0.00129, derivative: 0.476}
  fuzzy:
    loop: {tightness: 1.11}
    gains: {error_span: 5.52, rate_span: 10.3, effort: 1.75, trim: 0.00124}
  fuzzy-pid:
    loop: {tightness: 0.658}
    gains: {proportional: 0.953, integral: 0.000697, derivative: 0.546, error_span: 2.23, rate_span: 14.1, proportional_swing: 0.143, integral_swing: 0.137, derivative_swing: 0.0744}
heading-slow:
  pid:
    loop: {tightness: 0.706}
    gains: {proportional: 1.26, integral: 0.00817, derivative: 0.841}
  fuzzy:
    loop: {tightness: 1.03}
    gains: {error_span: 9.79, rate_span: 16.0, effort: 2.45, trim: 4.09e-05}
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
