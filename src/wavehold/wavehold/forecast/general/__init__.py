"""The shipped model, which learned from simulated missions and needs no training by the user."""
