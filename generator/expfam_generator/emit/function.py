"""Write one function of a module: its signature, its docstring and its statements."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import sympy as sp

from expfam_generator.algebra.conditions import Domain, Structure
from expfam_generator.algebra.tensors import (
    DIMENSION,
    ROWS,
    Shape,
    norm,
    shape_of,
    symbol,
    tagged,
    total,
)
from expfam_generator.card.model import Card, Variable
from expfam_generator.emit import layout
from expfam_generator.emit.body import Body
from expfam_generator.emit.code import Printer
from expfam_generator.emit.names import Names
from expfam_generator.reference.points import dimensions
from expfam_generator.stabilise.rewrite import for_computing

#: What a function's body may call of the runtime's, so that no variable may take these names.
HELPERS = ("Known", "Unknown", "dense", "symmetric", "dense_step", "length_of", "cumsum", "ravel")
_MARKED = re.compile(r"\b_(cumsum|ravel)(?=\()")


@dataclass(frozen=True)
class Function:
    """A function as lines of text."""

    name: str
    lines: tuple[str, ...]


def annotation(shape: Shape) -> str:
    """The runtime's alias for values of a shape."""
    by_rows = {Shape.COLUMN: "Column", Shape.RECTANGLE: "Rectangle", Shape.ROW_MATRIX: "RowMatrix"}
    return by_rows.get(shape, ("Scalar", "Vector", "Matrix")[shape.rank])


def observation(card: Card) -> sp.Symbol:
    """The argument x: the data, or the array that holds their parts."""
    if len(card.data) == 1:
        return card.data[0].symbol
    if card.data[0].domain.shape is Shape.RECTANGLE:
        return symbol("x", Shape.RECTANGLE)
    return symbol("x", Shape.MATRIX if card.data[-1].domain.shape.is_square else Shape.VECTOR)


def with_dimension(card: Card) -> Card:
    """The card as its class has it: d is a fixed parameter, if nothing else shows it."""
    if not card.is_given_dimension:
        return card
    least = sp.Integer(min(dimensions(card)))
    domain = Domain(lower=least, lower_closed=True, integer=True, structure=Structure.LENGTH)
    return replace(card, fixed=(Variable(DIMENSION, domain, "d"), *card.fixed))


def helper_names(card: Card) -> dict[str, str]:
    """What each helper is called in a module, whose parameters may have taken its name."""
    names = Names(variable.name for variable in card.variables + card.data)
    return {helper: names.fresh(helper) for helper in HELPERS}


class Writer:
    """Collects the statements of one function, and then closes it with its results."""

    def __init__(
        self,
        card: Card,
        name: str,
        doc: Sequence[str],
        arguments: Sequence[sp.Symbol],
        *,
        leading: str = "",
    ) -> None:
        self.helpers = helper_names(card)
        everything = (*card.theta, *card.eta, *(v.symbol for v in card.variables + card.data))
        # A result may take the name of a parameter that is not in this function's scope.
        self._free = {s.name for s in everything} - {s.name for s in arguments}
        self._free -= {part.name for part in card.data}
        taken = [s.name for s in (*everything, *arguments)]
        self.names = Names([*taken, *self.helpers.values(), "rows", "rng"])
        data = [part.symbol for part in card.data]
        self.body = Body(self.names, data)
        self._card, self._name, self._doc = card, name, doc
        self._arguments, self._leading = arguments, leading

    def holds(self, variables: Sequence[sp.Symbol], call: str) -> None:
        """Add a statement that unpacks a call into variables."""
        names = [variable.name for variable in variables]
        self._free -= set(names)
        self.body.lines.append(f"{', '.join(names) if names[1:] else f'({names[0]},)'} = {call}")

    def single(
        self, value: sp.Expr, shape: Shape = Shape.SCALAR, decorator: str = "Formula"
    ) -> Function:
        """Close with one result."""
        value = for_computing(value)
        self.body.share([value])
        self.body.give(value, shape)
        return self.close(annotation(shape), decorator)

    def blocks(
        self,
        results: Sequence[tuple[str, sp.Expr, Shape]],
        named: Mapping[sp.Symbol, sp.Expr] | None = None,
        decorator: str = "BlockFormula",
        entrywise: Sequence[str] = (),
    ) -> Function:
        """Close with a tuple of (name, value, shape), after any named intermediates."""
        results = [(name, for_computing(value), shape) for name, value, shape in results]
        self.define(named or {}, [value for _, value, _ in results])
        self.names.release(name for name, _, _ in results if name in self._free)
        self.body.give_tuple(results)
        kinds = [
            ("Entries", "Table")[s.rank - 1] if name in entrywise else annotation(s)
            for name, _, s in results
        ]
        return self.close(f"tuple[{', '.join(kinds)}]", decorator)

    def define(self, named: Mapping[sp.Symbol, sp.Expr], later: Sequence[sp.Expr]) -> None:
        """Assign named intermediates, sharing their parts with the values that come later."""
        named = {name: for_computing(value) for name, value in named.items()}
        self.body.share([*named.values(), *later])
        for name, value in named.items():
            self.body.assign(name.name, value, shape_of(name))

    def close(self, returns: str, decorator: str) -> Function:
        """The finished function."""
        counted = () if self._card.is_given_dimension else (DIMENSION,)
        arguments = [
            f"{a.name}: {'int' if a in counted else annotation(shape_of(a))}"
            for a in self._arguments
        ]
        first = ["xp: Arithmetic", *filter(None, [self._leading])]
        signature = layout.Group(f"def {self._name}(", first + arguments, f") -> {returns}:")
        # The printer marks a helper's call with an underscore, which no variable starts with.
        body = [_MARKED.sub(lambda call: self.helpers[call[1]], line) for line in self.body.lines]
        inside = [*layout.docstring(self._doc, 4), *self._prelude(), *body]
        text = [*layout.lines(signature), *(f"    {line}".rstrip() for line in inside)]
        return Function(self._name, (*([f"@{decorator}"] if decorator else []), *text))

    def _uses(self, name: str) -> bool:
        return any(re.search(rf"(?<![\w.]){name}\b", line) for line in self.body.lines)

    def _dimension(self) -> str:
        """The dimension, as read from an argument."""
        tensor = next(a for a in self._arguments if shape_of(a).rank and shape_of(a).length != ROWS)
        if self._card.data[1:] and tensor == symbol("x", Shape.VECTOR):
            ranks = [part.domain.shape.rank for part in self._card.data]
            if 1 in ranks:
                return f"_SUPPORT.split(x)[{ranks.index(1)}].shape[-1]"
            tensor = next(a for a in self._arguments[1:] if shape_of(a).rank)
        return f"{tensor.name}.shape[-1]" + " + 1" * (shape_of(tensor) is Shape.SHORT)

    def _prelude(self) -> list[str]:
        """Unpack the dimension and the data's parts, and put parameters on their constraints."""
        card, prelude = self._card, []
        passed = DIMENSION in self._arguments and not card.is_given_dimension
        needed = card.has_dimension and not passed and self._uses("d")
        if needed and card.dimension is not None:
            prelude.append(f"d = {card.dimension}")
        elif needed and not any(shape_of(a).rank for a in self._arguments):
            prelude.append(f"d = {self.helpers['length_of']}(xp, d)")
        elif needed:
            prelude.append(f"d = {self._dimension()}")
        if card.has_rows and self._uses(ROWS.name):
            tensor = next(a for a in self._arguments if ROWS in shape_of(a).axes)
            below = " - x.shape[-1]" * bool(card.data[1:] and tensor == observation(card))
            prelude.append(f"{ROWS} = {tensor.name}.shape[-{shape_of(tensor).rank}]{below}")
        if len(card.data) > 1 and observation(card) in self._arguments:
            names = [part.name if self._uses(part.name) else "_" for part in card.data]
            if set(names) != {"_"}:
                prelude.append(f"{', '.join(names)} = _SUPPORT.split(x)")
        for variable in card.variables:
            size = {Structure.SIMPLEX: total, Structure.SPHERE: norm}.get(variable.domain.structure)
            for copy in (variable.symbol, *(tagged(variable.symbol, tag) for tag in "pq")):
                if (
                    size
                    and not variable.domain.integer
                    and variable.domain.shape is Shape.VECTOR
                    and copy in self._arguments
                    and self._uses(copy.name)
                ):
                    exact = for_computing(variable.domain.total * copy / size(copy))
                    comment = "  # the formula takes its constraint as exact"
                    line = f"{copy.name} = {Printer({}).text(exact)}"
                    prelude.append(line + comment if len(line + comment) < 96 else line)
        return prelude
