"""The public functions of a module: the flash card, row by row."""

from collections.abc import Iterator, Sequence

import sympy as sp

from expfam_generator.algebra.conditions import Structure
from expfam_generator.algebra.special import BesselRatio
from expfam_generator.algebra.tensors import DIMENSION, ROWS, Inv, Shape, inner, shape_of
from expfam_generator.card.model import Card
from expfam_generator.derive.domains import bracket
from expfam_generator.derive.model import Blocks, Derivation, Inverse, SymmetricMap
from expfam_generator.derive.polish import polish
from expfam_generator.derive.simplifier import Simplifier
from expfam_generator.emit import layout
from expfam_generator.emit.body import WIDTH
from expfam_generator.emit.code import Printer
from expfam_generator.emit.function import Function, Writer, annotation, observation
from expfam_generator.emit.integral_functions import root_by_means
from expfam_generator.emit.steps import System, spread, step_functions
from expfam_generator.errors import CardError
from expfam_generator.stabilise.rewrite import for_computing
from expfam_generator.verify.published.text import as_text

# A longer formula is easier to read in the code than in its docstring.
_LONGEST_QUOTED = 170
# The solver reaches roots down to 1e-300. Below this, a first-order root is right to 580 digits.
_LINEAR = 1e-290


def stated(name: str, *values: sp.Expr) -> str:
    """A formula for a docstring, or nothing if it is too long to help."""
    texts = ", ".join(map(as_text, values))
    text = f"    {name} = {texts}" if len(values) == 1 else f"    {name} = ({texts})"
    return text if len(text) <= _LONGEST_QUOTED else ""


def with_fixed(card: Card, arguments: Sequence[sp.Symbol], *used: sp.Basic) -> list[sp.Symbol]:
    """The arguments, and after them the fixed parameters that some formulas use."""
    formulas = sp.Tuple(*used)
    # Where no other argument shows the dimension, a fixed vector or matrix must.
    sizeless = formulas.has(DIMENSION) and not any(shape_of(a).rank for a in arguments)
    shown = {axis for argument in arguments for axis in shape_of(argument).axes}
    sizeless |= card.has_rows and not shown >= {ROWS, DIMENSION}
    fixed = [v.symbol for v in card.fixed]
    return [*arguments, *(s for s in fixed if formulas.has(s) or (sizeless and shape_of(s).rank))]


def results(symbols: Sequence[sp.Symbol], values: Blocks) -> list[tuple[str, sp.Expr, Shape]]:
    """Each value, with the name and the shape of its symbol."""
    return [(s.name, value, shape_of(s)) for s, value in zip(symbols, values, strict=True)]


def positive_vectors(card: Card) -> list[str]:
    """The vector parameters whose small entries matter as much as their large ones."""
    vectors = [v for v in card.parameters if v.domain.shape.rank and not v.domain.shape.is_square]
    return [v.name for v in vectors if v.domain.lower != -sp.oo or v.domain.upper != sp.oo]


class Inversion:
    """Writes the functions that recover the source parameters from one set of blocks."""

    def __init__(self, derivation: Derivation, simplifier: Simplifier, side: str) -> None:
        self._card = card = derivation.card
        self._simplifier, self._side = simplifier, side
        natural = side == "natural"
        self.inverse: Inverse = (
            derivation.natural_to_source if natural else derivation.expectation_to_source
        )
        self.blocks = card.theta if natural else card.eta
        #: The derivation, if this is the dual of an integral, which the runtime inverts itself.
        self._by_means = None if natural or derivation.integral is None else derivation
        if self._by_means is not None:
            self._root = sp.Tuple(*self.inverse.equations, *derivation.natural_to_source.values)
            self._root_arguments = with_fixed(card, self.blocks, self._root)
            return
        at = dict(zip((v.symbol for v in card.parameters), self.inverse.values, strict=True))
        self._bounds = bracket(card, self.inverse, simplifier)
        self._objective = None
        if not natural and (
            self.inverse.unknowns[1:] or any(shape_of(u).rank for u in self.inverse.unknowns)
        ):
            pairs = zip(card.natural.values(), card.eta, strict=True)
            likelihood = sum(inner(a, b, shape_of(b)) for a, b in pairs) - card.F.xreplace(
                card.natural
            )
            self._objective = polish(simplifier.tidy(likelihood)).xreplace(at)
            if card.data[0].domain.atoms:  # The terms of an atom with no mass are 0 log 0.
                whole = simplifier.tidy(self._objective)
                self._objective = whole.as_independent(*self.inverse.unknowns, as_Add=True)[1]
        self._root = sp.Tuple(*self.inverse.equations, *self._bounds, self._objective or 0)
        self._root_arguments = with_fixed(card, self.blocks, self._root)

    def arguments(self, *values: sp.Expr) -> list[sp.Symbol]:
        """The blocks, and the fixed parameters that some values need."""
        root = self._root if sp.Tuple(*values).has(*self.inverse.unknowns) else sp.S.Zero
        return with_fixed(self._card, self.blocks, *values, root)

    def writer(self, name: str, doc: Sequence[str], *values: sp.Expr) -> Writer:
        """A function of the blocks, in whose body the unknowns have been found."""
        unknowns = self.inverse.unknowns if sp.Tuple(*values).has(*self.inverse.unknowns) else ()
        writer = Writer(self._card, name, doc, self.arguments(*values))
        if unknowns:
            used = [u if sp.Tuple(*values).has(u) else sp.Symbol("_") for u in unknowns]
            names = ", ".join(argument.name for argument in self._root_arguments)
            writer.holds(used, f"_{self._side}_root(xp, {names})")
        return writer

    def solver(self) -> Iterator[Function]:
        """Newton's step, the objective that guards it, and the call that iterates."""
        card, unknowns = self._card, self.inverse.unknowns
        if not unknowns:
            return
        if self._by_means is not None:
            primal = Inversion(self._by_means, self._simplifier, "natural")
            of_inverse = primal.arguments(*primal.inverse.values)
            yield root_by_means(self._by_means, self._root_arguments, of_inverse)
            return
        equations = [f"    {as_text(a)} = {as_text(b)}" for a, b in self.inverse.equations]
        doc = [f"Solve for {' and '.join(u.name for u in unknowns)}, which has no closed form."]
        doc += equations if len("".join(equations)) < 2 * _LONGEST_QUOTED else []
        root = Writer(card, f"_{self._side}_root", doc, self._root_arguments)
        sides = [left for left, _ in self.inverse.equations]
        rights = [right for _, right in self.inverse.equations]
        targets = [r if r.is_Symbol else root.names.symbol("target", r) for r in rights]
        root.define({t: r for t, r in zip(targets, rights, strict=True) if t != r}, [])
        used = sp.Tuple(*sides, self._objective or 0)
        others = [a for a in (*self._root_arguments, DIMENSION) if used.has(a) and a not in targets]
        others = list(dict.fromkeys(others))
        if DIMENSION in others and any(shape_of(a).rank for a in (*unknowns, *targets, *others)):
            others.remove(DIMENSION)
        system = System(unknowns, sides, targets, others, self._objective)
        whole, pairs = system, zip(unknowns, self._bounds, strict=True)
        if not sp.Tuple(*self._bounds).free_symbols:
            system = system.by_row().by_entry()
        if any(shape_of(unknown).rank == 2 for unknown in system.unknowns):
            cause = "we lack a solver for a matrix whose rows are tied; try other parameters"
            raise CardError.at(card, "parameters", cause)
        yield from step_functions(card, f"_{self._side}", system, self._simplifier)
        extra = []
        if system.objective is not None:
            doc = ["<theta, eta> - F(theta), which the root maximises."]
            yield Writer(card, "_likelihood", doc, [*system.unknowns, *system.known]).single(
                system.objective, decorator=""
            )
            extra = ["_likelihood"]

        helpers = root.helpers
        axes = shape_of(unknowns[0]).rank - shape_of(system.unknowns[0]).rank
        sought = [
            f"{helpers['Unknown']}({self._limits(own, bounds)})"
            for own, (_, bounds) in zip(system.unknowns, pairs, strict=True)
        ]
        given = [
            f"{helpers['Known']}({spread(k, own, axes)}, {shape_of(own).rank})"
            for k, own in zip(whole.known, system.known, strict=True)
        ]
        before, opening, after = [], "return ", []
        if isinstance(sides[0], BesselRatio) and sides[0].args[1:] == tuple(unknowns):
            # Its root may be 0, which lies on the bound, where no iteration arrives.
            far, found = (root.names.fresh(name) for name in ("far", "root"))
            near = Printer({}).text(for_computing((2 * sides[0].args[0] + 2) * targets[0]))
            given[0] = f"{helpers['Known']}(xp.where_positive({far}, {targets[0]}, 0.5), 0)"
            before = [f"{far} = {targets[0]} - {_LINEAR}  # Below that, the left side is linear."]
            opening, after = (
                f"({found},) = ",
                [f"return (xp.where_positive({far}, {found}, {near}),)"],
            )
        lists = [layout.Group("[", items, "]") for items in (sought, given)]
        call = layout.Group(f"{opening}xp.solve(", [f"_{self._side}_step", *lists, *extra])
        root.body.lines += [*before, *layout.lines(call, WIDTH), *after]
        yield root.close("tuple[Value, ...]", "")

    def _limits(self, unknown: sp.Symbol, bounds: Sequence[sp.Expr]) -> str:
        """The arguments of `Unknown`. A bound that moves with the root is left to the solver."""
        free = [b.is_infinite or b.has(*self.inverse.unknowns) for b in bounds]
        texts = [
            "None" if skip else Printer({}).text(b) for b, skip in zip(bounds, free, strict=True)
        ]
        return ", ".join(texts + [str(axis) for axis in shape_of(unknown).axes])


def second_derivatives(
    card: Card, name: str, doc: Sequence[str], blocks: Sequence[sp.Symbol], product: SymmetricMap
) -> Iterator[Function]:
    """A Hessian or a Fisher information as a dense matrix."""
    arguments = with_fixed(card, blocks, *product.image)
    writer = Writer(card, name, doc, arguments)
    if all(shape_of(block) is Shape.SCALAR for block in blocks):
        rows = [
            [
                for_computing(
                    image.xreplace({s: int(s == step) for s in product.steps}) + sp.S.Zero
                )
                for step in product.steps[i:]
            ]
            for i, image in enumerate(product.image)
        ]
        writer.body.share(entry for row in rows for entry in row)
        texts = [
            [
                writer.body.value(entry, Shape.SCALAR, f"entry{i + 1}{i + j + 1}", 30)
                for j, entry in enumerate(row)
            ]
            for i, row in enumerate(rows)
        ]
        items: list[layout.Item] = ["xp", *(layout.Group("[", row, "]") for row in texts)]
        call = layout.Group(f"return {writer.helpers['symmetric']}(", items)
    else:
        helper = f"_{name.lstrip('_')}_times"
        inner_writer = Writer(
            card, helper, ["The matrix below, times a step."], [*arguments, *product.steps]
        )
        yield inner_writer.blocks(
            [(f"block{i + 1}", v, s) for i, (_, v, s) in enumerate(results(blocks, product.image))]
        )
        kinds = (Structure.SIMPLEX, Structure.SPHERE)
        constrained = [
            f'{blocks.index(v.symbol)}: "{v.domain.structure.value}"'
            for v in card.parameters
            if v.symbol in blocks and v.domain.structure in kinds
        ]
        items = ["xp", helper, layout.Group("[", [a.name for a in arguments], "]")]
        items += [layout.Group("{", constrained, "}")] if constrained else []
        call = layout.Group(f"return {writer.helpers['dense']}(", items)
    writer.body.lines += layout.lines(call, WIDTH)
    yield writer.close(annotation(Shape.MATRIX), "Formula")


def carrier(card: Card) -> sp.Expr:
    """k, with each logarithm of a product of exponentials or factorials split, lest it overflow."""
    logs = [node for node in card.k.atoms(sp.log) if node.args[0].is_Mul and node.has(sp.exp)]
    return card.k.xreplace({node: Simplifier(card).tidy(node) for node in logs})


def card_functions(derivation: Derivation, simplifier: Simplifier) -> Iterator[Function]:
    """t, k, F and G with their derivatives, and the conversions."""
    card = derivation.card
    x, theta, eta = observation(card), card.theta, card.eta
    source = [variable.symbol for variable in card.parameters]

    def writer(
        name: str, doc: str, left: str, arguments: Sequence[sp.Symbol], *values: sp.Expr
    ) -> Writer:
        return Writer(
            card, name, [doc, stated(left, *values)], with_fixed(card, arguments, *values)
        )

    statistics = [(f"t{i + 1}", v, s) for i, (_, v, s) in enumerate(results(theta, card.t))]
    yield writer("t", "The sufficient statistics.", "t(x)", [x], *card.t).blocks(statistics)
    yield writer("k", "The carrier measure.", "k(x)", [x], card.k).single(carrier(card))
    # The runtime inverts only positive definite matrices, and simplifying takes their sign out.
    F = card.F.replace(Inv, lambda matrix: simplifier.tidy(Inv(matrix)))
    yield writer("F", "The log normalizer.", "F(theta)", theta, card.F).single(polish(F))
    doc = "The gradient of F, which is the mean of t."
    yield writer("grad_F", doc, "eta", theta, *derivation.grad_F).blocks(
        results(eta, derivation.grad_F)
    )
    doc = "The Hessian of F, which is the covariance of t, as one matrix over the free coordinates."
    yield from second_derivatives(card, "hess_F", [doc], theta, derivation.hess_F)

    dual = Inversion(derivation, simplifier, "expectation")
    yield from dual.solver()
    paragraphs = ["The Legendre dual of F.", stated("G(eta)", derivation.G)]
    yield dual.writer("G", paragraphs, derivation.G).single(derivation.G)
    paragraphs = [
        "The gradient of G, which inverts that of F.",
        stated("theta", *derivation.grad_G),
    ]
    yield dual.writer("grad_G", paragraphs, *derivation.grad_G).blocks(
        results(theta, derivation.grad_G)
    )

    primal = Inversion(derivation, simplifier, "natural")
    yield from primal.solver()
    for side, inversion, forward in (
        ("natural", primal, derivation.source_to_natural),
        ("expectation", dual, derivation.source_to_expectation),
    ):
        doc = f"The {side} parameters of a member."
        every = [*source, *(variable.symbol for variable in card.fixed)]
        arguments = (
            every
            if any(v.domain.shape.rank for v in card.fixed)
            else with_fixed(card, source, *forward)
        )
        yield Writer(card, f"source_to_{side}", [doc], arguments).blocks(
            results(inversion.blocks, forward)
        )
        values = inversion.inverse.values
        doc = f"The source parameters ({', '.join(s.name for s in source)}) from the {side} ones."
        yield inversion.writer(f"{side}_to_source", [doc], *values).blocks(
            results(source, values), entrywise=positive_vectors(card)
        )
