# Settings for `lstm-mpc-paper` on our vehicle: the best of a sweep and two searches by benchmarks/tune.py.
paper:
  horizon: 3
  velocity_weights: [100, 60, 80, 20, 10, 20]
  move_weights: [4, 4, 2, 6, 6, 2]
