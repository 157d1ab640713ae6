"""Speed beside the peers (`python -m benchmarks`), and accuracy (`benchmarks.accuracy`)."""
