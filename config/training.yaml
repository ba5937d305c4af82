# Training defaults. A file given with --settings states only what differs.
max_rate: 25
window: 2
units: 64
updates: 3000
rollout: 1
run_up: 12
look_back: false
learning_rate: 0.008
weight_decay: 0.05
noise_floor: null
delay_margin: 0.016
gain_margin: 0.1
keep: 3600
use_attitude: true
validation_share: 0.15
test_share: 0.15
seed: 0
