# Defaults of `wavehold forecast train`. A file given with --settings states only what differs.
horizon: null
memory: 1
network: dbilstm
members: 8
units: 32
updates: 500
batch: 64
learning_rate: 0.01
weight_decay: 0.3
dropout: 0.2
noise: 0.15
mirrored: 0.2
seed: 0
