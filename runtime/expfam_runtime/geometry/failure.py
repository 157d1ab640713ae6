"""The error of a numerical search that does not arrive."""

import numpy as np

from expfam_runtime.arithmetic import Array
from expfam_runtime.errors import ConvergenceError
from expfam_runtime.geometry.members import place


def require_paths(distances: Array) -> None:
    """Raise the error for the first distance that is NaN."""
    if (failed := np.isnan(distances)).any():
        raise ConvergenceError(
            f"the Fisher-Rao geodesic did not converge for the pair of members{place(failed)}. "
            "The shortest path may run along an edge of the family, where there are no members."
        )
