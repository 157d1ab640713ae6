"""The last rungs: Arb's ball arithmetic at any precision. python-flint is imported on first use."""
