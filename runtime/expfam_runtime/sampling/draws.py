"""The `rng` of a card's sampler."""

from collections.abc import Callable
from functools import partial
from typing import Any

from numpy.random import Generator
from numpy.typing import NDArray

from expfam_runtime.arithmetic.interface import Shape
from expfam_runtime.sampling import counts, reals, tensors

OWN_DRAWS: dict[str, tuple[tuple[int, ...], int]] = {
    "noise": ((0,), 1),
    "matrix_noise": ((0, 0), 2),
    "proportions": ((1,), 1),
    "sticks": ((1, 1), 1),
    "counts": ((0, 1), 1),
    "direction": ((1, 0), 1),
    "axis": ((1, 0), 1),
    "gram": ((0, 2), 2),
    "inverse_gram": ((0, 2), 2),
    "correlations": ((0, 2), 2),
    "log_gamma": ((0,), 0),
}
"""The draws that NumPy lacks: name -> (ranks of the arguments, rank of the result)."""

# Those draws, and the methods of NumPy that need help with some arguments.
_METHODS: dict[str, Callable[..., NDArray[Any]]] = {
    method.__name__: method
    for method in (
        counts.binomial,
        counts.counts,
        counts.geometric,
        counts.hypergeometric,
        counts.negative_binomial,
        counts.poisson,
        counts.zipf,
        reals.gamma,
        reals.log_gamma,
        reals.standard_t,
        reals.wald,
        tensors.axis,
        tensors.correlations,
        tensors.direction,
        tensors.gram,
        tensors.inverse_gram,
        tensors.matrix_noise,
        tensors.noise,
        tensors.proportions,
        tensors.sticks,
    )
}


class Draws:
    """A random generator bound to the shape of a sample: its size, then the batch axes.

    Its methods are the distributions of `numpy.random.Generator`, without their `size`, and those
    of `OWN_DRAWS`. Each call makes one independent draw for each entry of the shape.
    """

    __slots__ = ("_generator", "_shape")

    def __init__(self, generator: Generator, shape: Shape) -> None:
        self._generator = generator
        self._shape = shape

    def entries(self, d: int) -> "Draws":
        """Return the draws that give vectors of `d` independent entries."""
        return Draws(self._generator, (*self._shape, d))

    def __getattr__(self, name: str) -> Callable[..., NDArray[Any]]:
        if name.startswith("_"):
            raise AttributeError(name)
        if name in _METHODS:
            return partial(_METHODS[name], self._generator, self._shape)
        return partial(getattr(self._generator, name), size=self._shape)
