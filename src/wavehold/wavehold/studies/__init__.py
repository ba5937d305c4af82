"""Experiments that put the other packages together."""
