"""Write Newton's step for the equations that an inverse leaves."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import sympy as sp

from expfam_generator.algebra.gradient import gradient
from expfam_generator.algebra.normalise import normalise
from expfam_generator.algebra.tensors import (
    DIMENSION,
    ROWS,
    Across,
    Operation,
    RowTotals,
    Shape,
    Total,
    shape_of,
    symbol,
    tagged,
)
from expfam_generator.card.model import Card
from expfam_generator.derive.model import pairing
from expfam_generator.derive.simplifier import Simplifier
from expfam_generator.emit import layout
from expfam_generator.emit.body import WIDTH
from expfam_generator.emit.function import Function, Writer
from expfam_generator.stabilise.newton import newton_step, ties_entries


@dataclass(frozen=True)
class System:
    """sides = targets, in some unknowns and other symbols. The root maximises the objective."""

    unknowns: Sequence[sp.Symbol]
    sides: Sequence[sp.Expr]
    targets: Sequence[sp.Symbol]
    others: Sequence[sp.Symbol]
    objective: sp.Expr | None

    @property
    def known(self) -> list[sp.Symbol]:
        """The arguments that follow the unknowns."""
        return [*self.targets, *self.others]

    def by_row(self) -> "System":
        """The system of one row, if the unknowns are sized by rows and the rows never meet."""
        symbols, shapes = (
            [*self.unknowns, *self.known],
            {Shape.RECTANGLE: Shape.VECTOR, Shape.COLUMN: Shape.SCALAR},
        )
        if not all(shape_of(unknown) in shapes for unknown in self.unknowns):
            return self
        row = {s: symbol(s.name, shapes.get(shape_of(s), shape_of(s))) for s in symbols}
        terms = sp.Add.make_args(sp.expand_mul(normalise(self.objective or sp.S.Zero), deep=False))
        parts = [term.as_independent(*self.unknowns, as_Add=False) for term in terms]
        sums = [(scale, part) for scale, part in parts if not part.is_number]
        if not all(isinstance(part, Total) for _, part in sums):
            return self
        inside = sp.Tuple(*self.sides, *(sp.Tuple(scale, part.args[0]) for scale, part in sums))
        if inside.has(ROWS) or not inside.atoms(Operation) <= inside.atoms(Across, RowTotals):
            return self

        def of_row(node: sp.Expr) -> sp.Expr:
            arguments = [of_row(argument) for argument in node.args]
            if isinstance(node, Across | RowTotals):
                return arguments[0] if isinstance(node, Across) else Total(arguments[0], DIMENSION)
            return node.func(*arguments) if arguments else row.get(node, node)

        objective = sp.Add(
            *(c * of_row(p.args[0] if p.args[1] == ROWS else RowTotals(p.args[0])) for c, p in sums)
        )
        groups = (self.unknowns, self.sides, self.targets, self.others)
        unknowns, sides, targets, others = (list(map(of_row, group)) for group in groups)
        return System(unknowns, sides, targets, others, self.objective and objective)

    def by_entry(self) -> "System":
        """The system of one entry, if the unknowns are vectors whose entries never meet."""
        symbols, objective = [*self.unknowns, *self.known], self.objective
        if objective is not None:
            objective = sp.expand_mul(normalise(objective), deep=False)
            terms = [
                t.as_independent(*self.unknowns, as_Add=False) for t in sp.Add.make_args(objective)
            ]
            if not all(isinstance(part, Total) or part.is_number for _, part in terms):
                return self
            objective = sp.Add(*(c * part.args[0] for c, part in terms if not part.is_number))
        formulas = sp.Tuple(*self.sides, objective or 0)
        if formulas.has(Operation, DIMENSION) or any(shape_of(s).rank > 1 for s in symbols):
            return self
        if {shape_of(unknown) for unknown in self.unknowns} not in ({Shape.VECTOR}, {Shape.SHORT}):
            return self
        entry = {whole: symbol(whole.name) for whole in symbols}
        groups = (self.unknowns, self.sides, self.targets, self.others)
        unknowns, sides, targets, others = ([u.xreplace(entry) for u in group] for group in groups)
        return System(unknowns, sides, targets, others, objective and objective.xreplace(entry))


def spread(whole: sp.Symbol, own: sp.Symbol, axes: int) -> str:
    """A known value, for systems that were split along this many axes: it is shared along those
    that it lacks."""
    missing = axes - (shape_of(whole).rank - shape_of(own).rank)
    if not missing:
        return str(whole.name)
    if DIMENSION in shape_of(whole).axes:
        return f"{whole.name}[..., None, :]"
    return f"{whole.name}[...{', None' * missing}]"


def step_functions(
    card: Card, prefix: str, system: System, simplifier: Simplifier
) -> Iterator[Function]:
    """The step: in closed form, or through the whole Jacobian where entries are tied."""
    unknowns, arguments = system.unknowns, [*system.unknowns, *system.known]
    step = Writer(card, f"{prefix}_step", ["Newton's step towards the root."], arguments)
    if not ties_entries(system.sides, unknowns):
        found = newton_step(system.sides, system.targets, unknowns, simplifier, step.names.symbol)
        pairs = zip(unknowns, found.changes, strict=True)
        changes = [(f"{u.name}_step", change, shape_of(u)) for u, change in pairs]
        yield step.blocks(changes, found.named, decorator="")
        return
    # Each unknown is paired with an equation of its shape.
    rest = list(zip(system.sides, system.targets, strict=True))
    equations = [
        rest.pop([shape_of(side) for side, _ in rest].index(shape_of(u))) for u in unknowns
    ]
    weights = [tagged(unknown, "step") for unknown in unknowns]
    slopes = gradient(pairing([side for side, _ in equations], weights, weights), unknowns)
    doc = ["The gradient of a weighted sum of the equations' left sides."]
    yield Writer(card, f"{prefix}_slopes", doc, [*arguments, *weights]).blocks(
        [
            (f"slope{i + 1}", simplifier.tidy(slope), shape_of(unknown))
            for i, (slope, unknown) in enumerate(zip(slopes, unknowns, strict=True))
        ]
    )
    gaps = {step.names.symbol("gap", side): target - side for side, target in equations}
    step.define(gaps, [])
    lists = [layout.Group("[", [s.name for s in group], "]") for group in (arguments, gaps)]
    call = layout.Group(f"return {step.helpers['dense_step']}(", ["xp", f"{prefix}_slopes", *lists])
    step.body.lines += layout.lines(call, WIDTH)
    yield step.close("tuple[Value, ...]", "")
