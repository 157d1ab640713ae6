"""Choose where EM begins: partition a sample, run EM from each partition, and compare."""
