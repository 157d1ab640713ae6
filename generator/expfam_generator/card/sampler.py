"""Read a sampler: a formula in which each `rng.METHOD(...)` is one independent draw."""

import inspect
from collections.abc import Iterator
from inspect import Parameter
from itertools import count

import numpy as np
import sympy as sp
from sympy.core.symbol import Str

from expfam_generator.algebra.tensors import DIMENSION, ROWS, Draw, Inv, Shape, ShapeError, shape_of
from expfam_generator.card.complexes import split
from expfam_generator.card.formulas import one_per_part
from expfam_generator.card.functions import require
from expfam_generator.card.model import Card
from expfam_generator.card.reader import Node
from expfam_generator.card.scopes import scope_of, symbols_of
from expfam_runtime.sampling import OWN_DRAWS, Draws

_SHAPES_OF_RANK = (
    (Shape.SCALAR,),
    (Shape.VECTOR, Shape.SHORT, Shape.COLUMN, Shape.RECTANGLE),
    (Shape.MATRIX, Shape.ROW_MATRIX),
)

#: The scalar distributions of `numpy.random.Generator`, with their arguments and defaults.
NUMPY_DRAWS = {
    "beta": "a, b",
    "binomial": "n, p",
    "chisquare": "df",
    "exponential": "scale=1",
    "f": "dfnum, dfden",
    "gamma": "shape, scale=1",
    "geometric": "p",
    "gumbel": "loc=0, scale=1",
    "hypergeometric": "ngood, nbad, nsample",
    "laplace": "loc=0, scale=1",
    "logistic": "loc=0, scale=1",
    "lognormal": "mean=0, sigma=1",
    "logseries": "p",
    "negative_binomial": "n, p",
    "noncentral_chisquare": "df, nonc",
    "noncentral_f": "dfnum, dfden, nonc",
    "normal": "loc=0, scale=1",
    "pareto": "a",
    "poisson": "lam=1",
    "power": "a",
    "random": "",
    "rayleigh": "scale=1",
    "standard_cauchy": "",
    "standard_exponential": "",
    "standard_gamma": "shape",
    "standard_normal": "",
    "standard_t": "df",
    "triangular": "left, mode, right",
    "uniform": "low=0, high=1",
    "vonmises": "mu, kappa",
    "wald": "mean, scale",
    "weibull": "a",
    "zipf": "a",
}


def read_sampler(node: Node, card: Card) -> tuple[sp.Expr, ...]:
    """A formula for each part of the observation. A later part may use the earlier ones."""
    indices = count()
    draws = {f"rng.{name}": _Method(name, call, indices) for name, call in signatures().items()}
    rule = "a sampler may use only the parameters and the parts drawn before"
    if card.is_complex and len(entries := node.entries()) == 1:
        scope, shape = scope_of(card, symbols_of(card.parameters), rule), card.data[0].domain.shape
        return split(scope.read(entries[0], shape, piecewise=True, paired=True, draws=draws))
    formulas = []
    for index, (entry, part) in enumerate(zip(one_per_part(node, card), card.data, strict=True)):
        scope = scope_of(card, symbols_of(card.parameters + card.data[:index]), rule)
        formulas.append(scope.read(entry, part.domain.shape, piecewise=True, draws=draws))
        formulas[-1] = formulas[-1].replace(Inv, _inverse)
        if not formulas[-1].has(Draw):
            raise entry.error("a sampler must draw something, as in `rng.random()`")
    return tuple(formulas)


def _inverse(matrix: sp.Expr) -> sp.Expr:
    """Draw the inverse of a Gram matrix directly: rounding that matrix loses its heavy tail."""
    if not (isinstance(matrix, Draw) and matrix.args[0] == Str("gram")):
        return Inv(matrix)
    _, index, shape, df, scale = matrix.args
    inverse = scale.args[0] if isinstance(scale, Inv) else Inv(scale)
    return Draw(Str("inverse_gram"), index, shape, df, inverse)


def signatures() -> dict[str, inspect.Signature]:
    """How each method of `rng` is called: NumPy's scalar distributions, then the runtime's own."""
    found = {}
    for name, arguments in NUMPY_DRAWS.items():
        parts = [argument.partition("=") for argument in arguments.split(", ") if argument]
        found[name] = inspect.Signature(
            [
                Parameter(label, Parameter.POSITIONAL_ONLY, default=default or Parameter.empty)
                for label, _, default in parts
            ]
        )
    draws = Draws(np.random.default_rng(0), ())
    return found | {name: inspect.signature(getattr(draws, name)) for name in OWN_DRAWS}


class _Method:
    """Builds the draws of one method, each with the next of `indices`."""

    def __init__(self, name: str, signature: inspect.Signature, indices: Iterator[int]) -> None:
        self.name = name
        self.indices = indices
        self.__signature__ = signature

    def __call__(self, *arguments: sp.Expr) -> sp.Expr:
        shape = self._shape(arguments)
        return Draw(Str(self.name), next(self.indices), Str(shape.name), *arguments)

    def _shape(self, arguments: tuple[sp.Expr, ...]) -> Shape:
        ranks, result = OWN_DRAWS.get(self.name, ((0,) * len(arguments), 0))
        for argument, rank in zip(arguments, ranks, strict=True):
            # A scalar distribution is drawn entry by entry when it is given vectors.
            require(argument, *_SHAPES_OF_RANK[rank], *(() if result else _SHAPES_OF_RANK[1]))
        tensors = {shape_of(argument) for argument in arguments} - {Shape.SCALAR}
        if len(tensors) > 1:
            raise ShapeError("the vectors differ in length")
        if tensors or not result:
            return next(iter(tensors), Shape.SCALAR)
        if result == 2:
            if arguments != (ROWS, DIMENSION):
                raise ShapeError("the sizes of a rectangular matrix are (rows, d)")
            return Shape.RECTANGLE
        if arguments[0] not in (DIMENSION, DIMENSION - 1, ROWS):
            raise ShapeError("the length of a vector is d, or d - 1")
        return Shape.of(arguments[0])
