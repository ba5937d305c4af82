# Training defaults. A file given with --settings states only what differs.
max_rate: 25
window: 2
units: 64
updates: 3000
rollout: 1
learning_rate: 0.005
noise_floor: [0.003, 0.003, 0.002, 0.009, 0.009, 0.009]
use_attitude: true
validation_share: 0.15
test_share: 0.15
seed: 0
