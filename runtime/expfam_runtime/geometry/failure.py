"""The errors of a search for a geodesic."""

import numpy as np

from expfam_runtime.arithmetic import Array
from expfam_runtime.core.inputs import as_float64
from expfam_runtime.errors import ConvergenceError, InputError
from expfam_runtime.geometry.members import place


def single_alpha(alpha: float) -> float:
    """The alpha of a connection, checked."""
    value = as_float64(alpha, "alpha")
    if value.ndim or not np.isfinite(value):
        raise InputError(f"alpha must be one finite number, not {alpha!r}")
    return float(value)


def require_paths(distances: Array, alpha: float = 0.0) -> None:
    """Raise the error for the first distance that is NaN."""
    if (failed := np.isnan(distances)).any() and alpha:
        raise ConvergenceError(
            f"no geodesic with alpha = {alpha:g} was found for the pair of members{place(failed)}. "
            "Distant members need not be joined by one that stays inside the family."
        )
    if failed.any():
        raise ConvergenceError(
            f"the Fisher-Rao geodesic did not converge for the pair of members{place(failed)}. "
            "The shortest path may run along an edge of the family, where there are no members."
        )
