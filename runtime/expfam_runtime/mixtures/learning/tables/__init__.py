"""The parts of rows that are tables, sparse, censored or smoothed, or that have gaps."""
