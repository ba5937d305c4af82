# How `make model` departs from the training defaults: it has four hours of logs to learn from.
updates: 20000
