"""Elementwise functions: their float64 algorithms, their error bounds and their Arb calls."""
