"""The first rung: float64 with a running error bound."""
