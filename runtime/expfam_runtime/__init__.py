"""What works for any family: numerics, fitting, divergences, geometry, Bayes and mixtures."""

# It must be ready before a first call begins to import anything else.
from expfam_runtime.parallel import forks  # noqa: F401
