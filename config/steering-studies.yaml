# The gains of the laws in `wavehold study steps` and `payload`, from benchmarks/tune_steering.py.
depth:
  pid:
    loop: {tightness: 11.4}
    gains: {proportional: 157.0, integral: 0.159, derivative: 14.1}
  fuzzy:
    loop: {tightness: 13.0}
    gains: {error_span: 0.573, rate_span: 7.63, effort: 46.9, trim: 0.000816}
  fuzzy-pid:
    loop: {tightness: 11.3}
    gains: {proportional: 150.0, integral: 0.0118, derivative: 14.0, error_span: 0.026, rate_span: 508.0, proportional_swing: 0.0478, integral_swing: 0.149, derivative_swing: 0.000755}
heading:
  pid:
    loop: {tightness: 0.238}
    gains: {proportional: 136.0, integral: 0.0257, derivative: 18.4}
  fuzzy:
    loop: {tightness: 0.177}
    gains: {error_span: 0.378, rate_span: 4.39, effort: 59.8, trim: 0.0161}
  fuzzy-pid:
    loop: {tightness: 0.108}
    gains: {proportional: 380.0, integral: 0.0127, derivative: 58.2, error_span: 2.11, rate_span: 515.0, proportional_swing: 1.0, integral_swing: 0.267, derivative_swing: 0.000677}
depth-limited:
  pid:
    loop: {tightness: 0.748}
    gains: {proportional: 1.42, integral: 0.00588, derivative: 0.773}
  fuzzy:
    loop: {tightness: 1.12}
    gains: {error_span: 4.85, rate_span: 10.4, effort: 3.27, trim: 0.000351}
  fuzzy-pid:
    loop: {tightness: 0.781}
    gains: {proportional: 1.42, integral: 0.00458, derivative: 0.79, error_span: 22.9, rate_span: 1.04, proportional_swing: 0.059, integral_swing: 0.186, derivative_swing: 0.548}
heading-limited:
  pid:
    loop: {tightness: 0.848}
    gains: {proportional: 5.9, integral: 0.0485, derivative: 1.89}
  fuzzy:
    loop: {tightness: 0.411}
    gains: {error_span: 0.177, rate_span: 0.808, effort: 2.36, trim: 0.00229}
  fuzzy-pid:
    loop: {tightness: 1.2}
    gains: {proportional: 9.02, integral: 0.0481, derivative: 2.33, error_span: 0.53, rate_span: 1.78, proportional_swing: 0.52, integral_swing: 0.212, derivative_swing: 0.0292}
depth-slow:
  pid:
    loop: {tightness: 0.504}
    gains: {proportional: 0.907, integral: 0.00334, derivative: 0.509}
  fuzzy:
    loop: {tightness: 1.13}
    gains: {error_span: 6.61, rate_span: 12.5, effort: 1.99, trim: 0.00179}
  fuzzy-pid:
    loop: {tightness: 0.696}
    gains: {proportional: 1.01, integral: 0.00122, derivative: 0.634, error_span: 2.0, rate_span: 7.68, proportional_swing: 0.319, integral_swing: 0.281, derivative_swing: 0.0942}
heading-slow:
  pid:
    loop: {tightness: 0.935}
    gains: {proportional: 0.938, integral: 0.00731, derivative: 0.629}
  fuzzy:
    loop: {tightness: 1.53}
    gains: {error_span: 4.19, rate_span: 7.4, effort: 0.925, trim: 0.000302}
  fuzzy-pid:
    loop: {tightness: 1.02}
    gains: {proportional: 1.39, integral: 0.00634, derivative: 0.887, error_span: 1.05, rate_span: 0.782, proportional_swing: 0.415, integral_swing: 0.117, derivative_swing: 0.00977}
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
    loop: {alpha: 0.368, beta: 0.397}
    gains:
      share: null
      surprise: 0.144
      memory: 0.0121
      sharing: 1.13
      sliding: {slope: 2.77, gain: 177, switching: 0.0159, onset: 20}
      network: {proportional: 42.6, integral: 28.6, derivative: 3.69, damping: 9.97, recent: 0.559, past: 0.784, error_span: 0.118, authority: 3.86, look_ahead: 0.0689, wait: 0.494, learning_rate: 1.8, freedom: 0.3}
