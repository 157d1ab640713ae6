"""Which names each formula of a card may use, and why it may not use the others."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import sympy as sp

from expfam_generator.algebra.indicators import Indicator, gated
from expfam_generator.algebra.special import Where
from expfam_generator.algebra.tensors import DIMENSION, ROWS, Cholesky, Shape, shape_of
from expfam_generator.card.complexes import Complex, settled, wholes
from expfam_generator.card.expressions import parse_expression
from expfam_generator.card.functions import CONSTANTS, Builder
from expfam_generator.card.model import Card, Variable
from expfam_generator.card.reader import Node

NO_DIMENSION = "it is the dimension, and this card has no vector or matrix"


@dataclass(frozen=True)
class Scope:
    """The names that a formula may use, and the reason against each other name of the card."""

    names: Mapping[str, sp.Expr]
    misplaced: Mapping[str, str]
    dimension: int | None = None
    let: Mapping[str, str] | None = None
    whole: tuple[sp.Symbol, ...] = ()  # the variables that are whole numbers

    def read(
        self,
        node: Node,
        shape: Shape | None = None,
        *,
        piecewise: bool = False,
        paired: bool = False,
        draws: Mapping[str, Builder] | None = None,
    ) -> sp.Expr:
        """The formula at a node, of that shape. If `piecewise`, it may compare and choose, and if
        `paired` it may be `Complex`."""
        with node.blame():
            value = parse_expression(
                node.text(), self.names, draws, self.misplaced, self.dimension, self.let, self.whole
            )
            value = settled(value)
        if isinstance(value, Complex) and not paired:
            raise node.error("this must be real; take real(...), imag(...) or abs(...) of it")
        if not piecewise and value.has(Where, Indicator, sp.oo, -sp.oo):
            raise node.error(
                "this formula must be smooth and finite: it cannot use where or inf, or compare"
            )
        if draws is None and value.has(Cholesky):
            raise node.error("cholesky can be used only in a sampler")
        # A constant stands for every entry of a vector; of matrices, only 0 can be written so.
        broadcasts = value == 0 or (shape is Shape.VECTOR and not value.free_symbols and not draws)
        if shape is not None and shape_of(value) is not shape and not broadcasts:
            raise node.error(f"expected {shape.value}, but the formula is {shape_of(value).value}")
        return gated(value)


def symbols_of(variables: Iterable[Variable]) -> list[sp.Symbol]:
    """The symbols of some variables."""
    return [variable.symbol for variable in variables]


def scope_of(card: Card, symbols: Iterable[sp.Symbol], rule: str) -> Scope:
    """Those symbols, the fixed parameters and the dimension. `rule` is said of any other name."""
    names = {item.name: item for item in (*symbols, *symbols_of(card.fixed))}
    if card.has_dimension:
        names.setdefault("d", DIMENSION)
    if card.has_rows:
        names.setdefault("rows", ROWS)
    taken = {*CONSTANTS, *card.let}
    names = {name: z for name, z in wholes(names).items() if name not in taken} | names
    parts = ", ".join(part.name for part in card.data)
    kinds = {
        "x": f"the observation, in the parts {parts}" if card.data[1:] else "the observation",
        **{item.name: "an expectation parameter" for item in card.eta},
        **{item.name: "a natural parameter" for item in card.theta},
        **{item.name: "a source parameter" for item in card.parameters},
        **{item.name: "a part of the observation" for item in card.data if card.data[1:]},
    }
    misplaced = {name: f"it is {kind}, and {rule}" for name, kind in kinds.items()}
    others = {"d": NO_DIMENSION, "rng": "only a sampler draws"}
    whole = tuple(v.symbol for v in card.data + card.fixed if v.domain.integer)
    return Scope(names, others | misplaced, card.dimension, card.let, whole)


def source_scope(card: Card) -> Scope:
    """The scope of a formula in the source parameters."""
    return scope_of(card, symbols_of(card.parameters), "this is a formula in the source parameters")
