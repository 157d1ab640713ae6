"""numba-stats, which takes one member at a time and checks no input."""

from functools import partial
from importlib import import_module
from typing import Any

import numpy as np
from numpy.typing import NDArray

from benchmarks.harness import Work
from benchmarks.members import Member
from benchmarks.peers.with_scipy import CALLS, density_method

NAME = "numba-stats"

# Its arguments after x, by SciPy's names.
_ORDER = {
    **dict.fromkeys(("expon", "laplace", "norm"), ("loc", "scale")),
    "chi2": ("df", "loc", "scale"),
    "gamma": ("a", "loc", "scale"),
    "lognorm": ("s", "loc", "scale"),
    "poisson": ("mu",),
}


def log_density(member: Member, x: NDArray[Any]) -> dict[str, Work]:
    """The log density of one member."""
    name, convert = CALLS.get(member.name, ("", dict))
    if name not in _ORDER or any(map(np.ndim, member.values.values())):
        return {}
    module, keywords = import_module(f"numba_stats.{name}"), {"loc": 0, "scale": 1}
    keywords |= convert(**member.values)
    arguments = [float(keywords[key]) for key in _ORDER[name]]
    return {NAME: partial(getattr(module, density_method(module)), x.astype(float), *arguments)}
