"""Our optimizer beside its peers: `python -m benchmarks.peers --help`."""
