"""What a card need not state: distribution functions, moments, entropy and the SciPy bridge.

SciPy's `counterpart` serves where the card names one and `audit` finds it sound. Otherwise `peak`
finds the mass, `panels` covers it with polynomials, and `moments` and `table` sum and invert them.
"""

from expfam_runtime.univariate.bridge import cdf, ppf, sf, to_scipy
from expfam_runtime.univariate.expectations import entropy, mean, variance

__all__ = ["cdf", "entropy", "mean", "ppf", "sf", "to_scipy", "variance"]
