# Weights for `lstm-mpc-paper` on our vehicle, found by benchmarks/tune.py.
paper:
  horizon: 6
