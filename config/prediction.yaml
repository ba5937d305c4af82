# Training for the best prediction several steps ahead, at the cost of control: see docs/models.md.
rollout: 6
look_back: true
units: 128
updates: 10000
optimiser: adamw
learning_rate: 0.015
weight_decay: 0.2
noise_floor: [0, 0, 0, 0, 0, 0]
validation_share: 0.1
test_share: 0.05
