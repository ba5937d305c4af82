"""`wavehold fly`: its loop, HTTP API and page."""
