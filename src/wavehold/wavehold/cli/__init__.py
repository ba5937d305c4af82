"""The `wavehold` command."""
