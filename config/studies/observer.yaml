# The observer MPC of `wavehold study seas`, found by benchmarks/tune.py.
disturbance: [200, 200, 200, 200, 200, 200]
slip: [5, 5, 5, 5, 5, 5]
move_weights: [0.002, 0.002, 0.002, 0.002, 0.002, 0.002]
