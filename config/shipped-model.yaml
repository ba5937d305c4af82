# How `make model` departs from the training defaults: it has four hours of logs to learn from.
updates: 20000
optimiser: adamw
learning_rate: 0.008
weight_decay: 0.05
# Its logs are of many seas, which take a while to tell apart.
run_up: 50
# The simulator's delay never varies, so it can give up the margin that a real link needs.
noise_floor: [0.0002, 0.0002, 0.0002, 0.0002, 0.0002, 0.0002]
delay_margin: 0
gain_margin: 0
keep: 0
