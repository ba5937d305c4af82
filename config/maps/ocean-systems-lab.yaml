# Reads the Ocean Systems Lab's BlueROV2 tank runs (oceansystemslab/Bluerov2_trajectory_dataset).
rate: 10
frame: flu
command_lag: 0.2  # its PWM trails the motion by two rows
reversed_motors: [1, 2, 5, 8]
columns: {u: Bu, v: Bv, w: Bw, p: Bp, q: Bq, r: Br}
