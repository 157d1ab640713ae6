"""Read a sampler: a formula in which each `rng.METHOD(...)` is one independent draw."""

import inspect
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count

import sympy as sp
from sympy.core.symbol import Str

from expfam_generator.algebra.tensors import DIMENSION, Draw, Shape, ShapeError, shape_of
from expfam_generator.card.formulas import one_per_part
from expfam_generator.card.functions import require
from expfam_generator.card.model import Card
from expfam_generator.card.reader import Node
from expfam_generator.card.scopes import scope_of, symbols_of

_SHAPES_OF_RANK = ((Shape.SCALAR,), (Shape.VECTOR, Shape.SHORT), (Shape.MATRIX,))
OWN_DRAWS = {
    "noise": ((0,), 1),
    "proportions": ((1,), 1),
    "counts": ((0, 1), 1),
    "direction": ((1, 0), 1),
    "gram": ((0, 2), 2),
    "log_gamma": ((0,), 0),
}


def read_sampler(node: Node, card: Card) -> tuple[sp.Expr, ...]:
    """A formula for each part of the observation. A later part may use the earlier ones."""
    indices = count()
    draws = {f"rng.{name}": _Method(name, spec, indices) for name, spec in methods().items()}
    rule = "a sampler may use only the parameters and the parts drawn before"
    formulas = []
    for index, (entry, part) in enumerate(zip(one_per_part(node, card), card.data, strict=True)):
        scope = scope_of(card, symbols_of(card.parameters + card.data[:index]), rule)
        formulas.append(scope.read(entry, part.domain.shape, piecewise=True, draws=draws))
        if not formulas[-1].has(Draw):
            raise entry.error("a sampler must draw something, as in `rng.random()`")
    return tuple(formulas)


@dataclass(frozen=True)
class Specification:
    """How a method of `rng` is called, and the ranks of its arguments and of its result."""

    signature: inspect.Signature
    ranks: tuple[int, ...]
    result: int


def methods() -> dict[str, Specification]:
    """The methods of `rng`: NumPy's scalar distributions, then the runtime's own."""
    import numpy as np

    found = {}
    for name, method in inspect.getmembers(np.random.Generator, callable):
        if name.startswith(("_", "multi")) or name in ("choice", "dirichlet", "integers"):
            continue
        parameters = inspect.signature(method).parameters
        if "size" in parameters:
            before = list(parameters.values())[1 : list(parameters).index("size")]
            found[name] = Specification(inspect.Signature(before), (0,) * len(before), 0)
    for name, (ranks, result) in OWN_DRAWS.items():
        kind = inspect.Parameter.POSITIONAL_OR_KEYWORD
        before = [inspect.Parameter(f"a{i}", kind) for i in range(len(ranks))]
        found[name] = Specification(inspect.Signature(before), tuple(ranks), result)
    return found


class _Method:
    """Builds the draws of one method."""

    def __init__(self, name: str, specification: Specification, indices: Iterator[int]) -> None:
        self.name = name
        self.specification = specification
        self.indices = indices
        self.__signature__ = specification.signature

    def __call__(self, *arguments: sp.Expr) -> sp.Expr:
        return Draw(
            Str(self.name), next(self.indices), Str(self._shape(arguments).name), *arguments
        )

    def _shape(self, arguments: tuple[sp.Expr, ...]) -> Shape:
        ranks, result = self.specification.ranks, self.specification.result
        for argument, rank in zip(arguments, ranks, strict=False):
            # A scalar distribution is drawn entry by entry when it is given vectors.
            require(argument, *_SHAPES_OF_RANK[rank], *(() if result else _SHAPES_OF_RANK[1]))
        tensors = {shape_of(argument) for argument in arguments} - {Shape.SCALAR}
        if len(tensors) > 1:
            raise ShapeError("the vectors differ in length")
        if tensors or not result:
            return next(iter(tensors), Shape.SCALAR)
        if arguments[0] not in (DIMENSION, DIMENSION - 1):
            raise ShapeError("the length of a vector is d, or d - 1")
        return Shape.VECTOR if arguments[0] == DIMENSION else Shape.SHORT
