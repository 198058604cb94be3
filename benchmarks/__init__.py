"""Measure cbir beside its peers: `python -m benchmarks DATA`."""
