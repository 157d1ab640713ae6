"""Threads: blocks of rows, the number of cores, BLAS and forks. This package imports no NumPy."""
