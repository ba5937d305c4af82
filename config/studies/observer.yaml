# The observer MPC of `wavehold study seas`, found by benchmarks/tune.py.
disturbance: [86400, 10700, 66300, 31100, 65500, 29400]
slip: [1.26, 10.5, 11.0, 2.15, 10.2, 0.925]
move_weights: [0.000204, 0.00079, 0.000495, 0.00205, 0.00213, 0.00321]
