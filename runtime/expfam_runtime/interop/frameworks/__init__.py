"""Families as differentiable distributions of PyTorch and of JAX.

Each framework is one more arithmetic for the same formulas. `backend` names the few things in which
the two differ, and `torch` and `jax` supply them. Everything else here is shared.
"""
