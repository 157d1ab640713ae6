"""F as an integral, and its derivatives as moments of t. All are inert, and only computed."""

from typing import Any, ClassVar

import sympy as sp

from expfam_generator.algebra.tensors import Operation, Shape, shape_of


class Integrated(Operation):
    """Integrated(*theta, *fixed, [d]): the integral of exp(<t, theta> + k), with its moments.

    It is no number, and stands only as the first argument of an `OfIntegral`. Each card has a
    subclass of its own, which knows the card and the symbol of each argument.
    """

    result = Shape.SCALAR
    card: ClassVar[Any]
    symbols: ClassVar[tuple[sp.Symbol, ...]]


class OfIntegral(Operation):
    """Something read off an `Integrated`."""

    result = Shape.SCALAR


class LogIntegral(OfIntegral):
    """LogIntegral(integrated): F."""


class Covariance(OfIntegral):
    """Covariance(integrated, i, j): that of two scalar blocks of t."""


class OfBlock(OfIntegral):
    """A value with the shape of the block of theta whose index is its second argument."""

    @property
    def result(self) -> Shape:  # type: ignore[override]
        """That shape."""
        return shape_of(self.args[0].symbols[int(self.args[1])])


class Mean(OfBlock):
    """Mean(integrated, i): the mean of block i of t."""


class HessianTimes(OfBlock):
    """HessianTimes(integrated, i, *steps): block i of the Hessian of F times a step."""
