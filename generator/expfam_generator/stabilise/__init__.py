"""Turn textbook formulas into the forms that are computed.

In NumPy, accuracy never rests on these rewrites: the runtime bounds each result's error and raises
the precision when it must. They keep ordinary inputs in float64, where the work is fast. PyTorch
and JAX have one precision only, and also use the forms of `regular` and `stirling`.
"""
