"""Turns NumPy code that treats batch entries alike into one vectorised loop of machine code.

The stages are `traced` (record the calls), `graph` (merge and simplify them), `ir` and `loop`
(print them as LLVM text) and `llvm` (compile it). `kernel` runs the result on arrays. Nothing here
knows of error bounds or of families.
"""
