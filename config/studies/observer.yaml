# The observer MPC of `wavehold study seas`, found by benchmarks/tune.py.
disturbance: [8000, 8000, 8000, 8000, 8000, 8000]
slip: [5, 5, 5, 5, 5, 5]
move_weights: [0.0005, 0.0005, 0.0005, 0.001, 0.001, 0.001]
