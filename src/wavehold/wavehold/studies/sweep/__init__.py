"""`wavehold sweep`: any controllers over any seas, vehicles, settings and seeds."""
