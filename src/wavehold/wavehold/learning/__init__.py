"""The learned motion model: data, training, run time and file."""
