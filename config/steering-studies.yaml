# The gains of the laws in `wavehold study steps` and `payload`, from benchmarks/tune_steering.py.
depth:
  pid:
    loop: {tightness: 12.2}
    gains: {proportional: 133.0, integral: 0.399, derivative: 14.4}
  fuzzy:
    loop: {tightness: 12.2}
    gains: {error_span: 1.5, rate_span: 13.8, effort: 66.4, trim: 0.003}
heading:
  pid:
    loop: {tightness: 1.0}
    gains: {proportional: 49.0, integral: 0.147, derivative: 6.59}
  fuzzy:
    loop: {tightness: 1.0}
    gains: {error_span: 1.5, rate_span: 11.2, effort: 24.5, trim: 0.003}
depth-limited:
  pid:
    loop: {tightness: 0.989}
    gains: {proportional: 1.83, integral: 0.0055, derivative: 0.979}
  fuzzy:
    loop: {tightness: 0.989}
    gains: {error_span: 1.5, rate_span: 2.81, effort: 0.917, trim: 0.003}
heading-limited:
  pid:
    loop: {tightness: 1.0}
    gains: {proportional: 5.77, integral: 0.0173, derivative: 2.03}
  fuzzy:
    loop: {tightness: 1.0}
    gains: {error_span: 0.785, rate_span: 2.23, effort: 1.51, trim: 0.003}
depth-slow:
  pid:
    loop: {tightness: 0.565}
    gains: {proportional: 0.948, integral: 0.00284, derivative: 0.483}
  fuzzy:
    loop: {tightness: 0.565}
    gains: {error_span: 1.5, rate_span: 2.94, effort: 0.474, trim: 0.003}
heading-slow:
  pid:
    loop: {tightness: 1.0}
    gains: {proportional: 1.11, integral: 0.00334, derivative: 0.684}
  fuzzy:
    loop: {tightness: 1.0}
    gains: {error_span: 0.785, rate_span: 1.28, effort: 0.292, trim: 0.003}
payload:
  pid:
    loop: {alpha: 0.374, beta: 0.577}
    gains: {proportional: 13.0, integral: 43.3, derivative: 9.09}
  smc:
    loop: {alpha: 0.259, beta: 0.559}
    gains: {slope: 2.35, gain: 6.1, switching: 0.0389, onset: 20}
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
