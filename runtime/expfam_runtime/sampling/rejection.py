"""Vectorised rejection sampling."""

from collections.abc import Callable

import numpy as np

from expfam_runtime.arithmetic.interface import Array, Mask, Shape, Value


def accepted(
    propose: Callable[[Array], tuple[Array, Mask]], shape: Shape, parameter: Value
) -> Array:
    """Fill `shape` with accepted proposals.

    `propose` takes a flat array of parameters, and returns a candidate for each and whether it is
    accepted.
    """
    parameters = np.broadcast_to(parameter, shape).reshape(-1)
    draws, good = propose(parameters)
    pending = np.flatnonzero(~good)
    while pending.size:
        draws[pending], good = propose(parameters[pending])
        pending = pending[~good]
    return draws.reshape(shape)
