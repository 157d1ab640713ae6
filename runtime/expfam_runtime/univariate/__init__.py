"""What a card need not state: distribution functions, moments, entropy and a SciPy distribution.

`tails` picks the route to a probability: a closed form, SciPy's where `scipy_tails` finds it sound,
or a `table`. For a table or for `integrals`, `peak` finds the mass and `panels` cuts it to pieces.
`intervals` integrates between given points, for the `logs` of far tails and the `masses` of
censored rows.
"""

from expfam_runtime.univariate.moments import entropy, mean, variance
from expfam_runtime.univariate.tails import tails_of

__all__ = ["entropy", "mean", "tails_of", "variance"]
