"""A small typed layer of vectors and symmetric matrices over sympy's scalar arithmetic.

sympy's own `MatrixSymbol` and `Sum` differentiate some expressions to zero without an error, so
tensors here are ordinary symbols that carry a shape, and a few inert operations join them.
"""
