"""Controllers behind one interface."""
