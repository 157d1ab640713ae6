"""What works for any family: numerics, fitting, divergences, geometry, Bayes and mixtures."""
