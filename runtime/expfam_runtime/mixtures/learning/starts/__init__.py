"""Choose where EM begins: partition a sample, climb from each partition, and compare."""
