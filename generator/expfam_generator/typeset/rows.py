"""The rows of a flash card. To add one, write its method and list it in `GROUPS`."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import combinations_with_replacement

import sympy as sp

from expfam_generator.algebra.tensors import Append, Average, Shape, Total, shape_of
from expfam_generator.card.model import Variable
from expfam_generator.derive.model import Derivation, Inverse, tagged
from expfam_generator.typeset.formula import sets, textbook
from expfam_generator.typeset.formula.line_element import line_element
from expfam_generator.typeset.formula.lines import COLUMN, broken, flow
from expfam_generator.typeset.formula.measure import fenced, width
from expfam_generator.typeset.formula.notation import Notation
from expfam_generator.typeset.formula.printer import Printer, is_linear
from expfam_generator.typeset.model import Lines

SOURCE, NATURAL, EXPECTATION = r"\boldsymbol{\Lambda}", r"\boldsymbol{\Theta}", r"\mathbf{H}"
_BY_ROOT = rf"\text{{ as in }}{EXPECTATION} \to {SOURCE}"


class Cells:
    """Writes the cells of one family. A method that gives no lines leaves its row out."""

    def __init__(self, derivation: Derivation) -> None:
        self.derived = derivation
        self.card = derivation.card
        self.printer = Printer(Notation(self.card))
        self.parameters = tuple(variable.symbol for variable in self.card.parameters)
        self.x = self.names([variable.symbol for variable in self.card.data])
        #: What the formula of a row is equal to, where it has one name.
        self.left = {
            "pdf": f"f({self.x}; {self.names(self.parameters)})",
            "kl": r"D_{\mathrm{KL}}(f_{P}\,\Vert\,f_{Q})",
            "F": f"F({NATURAL})",
            "grad_F": rf"\nabla F({NATURAL})",
            "G": f"G({EXPECTATION})",
            "grad_G": rf"\nabla G({EXPECTATION})",
            "t": f"t({self.x})",
            "k": f"k({self.x})",
        }

    def names(self, symbols: Sequence[sp.Symbol]) -> str:
        """Symbols, with commas between them."""
        return ", ".join(map(self.printer.write, symbols))

    def formula(self, left: str, value: sp.Expr) -> Lines:
        """`left = value`."""
        return broken(self.printer, f"{left} = ", textbook.polished(value, self.card))

    def equation(self, left: sp.Expr, right: sp.Expr) -> Lines:
        """`left = right`, entry by entry where vectors cannot be written whole."""
        left, right = (textbook.polished(side, self.card) for side in (left, right))
        if is_linear(left) and is_linear(right):
            return broken(self.printer, f"{self.printer.write(left)} = ", right)
        entry = self.printer.by_entry()
        head = right.args[0] if isinstance(right, Append) else right
        *lines, last = broken(entry, f"{entry.write(left)} = ", head)
        if isinstance(right, Append) or Shape.SHORT in (shape_of(left), shape_of(right)):
            last += rf"\;\;({entry.entry} < d)"
        if not isinstance(right, Append):
            return (*lines, last)
        final = replace(self.printer, entry="d").write(left)
        return flow([(*lines, last), broken(self.printer, f"{final} = ", right.args[1])])

    def assignments(self, symbols: Sequence[sp.Symbol], values: Sequence[sp.Expr]) -> Lines:
        """One equation for each symbol."""
        return flow(self.equation(*pair) for pair in zip(symbols, values, strict=True))

    def blocks(self, left: str, values: Sequence[sp.Expr], parts: Sequence[str]) -> Lines:
        """`left = (a, b)` if that fits on a line, and otherwise each block under its own name."""
        if len(values) == 1:
            return self.formula(left, values[0])
        texts = (self.printer.write(textbook.polished(value, self.card)) for value in values)
        whole = f"{left} = " + fenced(r",\; ".join(texts))
        return (whole,) if width(whole) <= COLUMN else flow(map(self.formula, parts, values))

    def gradient(self, name: str, of: Sequence[sp.Symbol], values: Sequence[sp.Expr]) -> Lines:
        """The gradient of F or G."""
        parts = [rf"\nabla_{{{self.printer.write(block)}}} {name}" for block in of]
        return self.blocks(self.left[f"grad_{name}"], values, parts)

    def inverse(self, inverse: Inverse, tag: str | None = None) -> Lines:
        """The source parameters: the equations that have no closed solution, then the others."""
        names = {symbol: tagged(symbol, tag) if tag else symbol for symbol in self.parameters}
        lines: list[str] = []
        for sides in inverse.equations:
            lines += self.equation(*(side.xreplace(names) for side in sides))
        if inverse.unknowns:
            unknowns = self.names([names[unknown] for unknown in inverse.unknowns])
            verb = "solves" if len(inverse.unknowns) == 1 else "solve"
            lead = rf"{unknowns}\text{{ {verb} }}"
            fits = len(lines) == 1 and width(lead + lines[0]) <= COLUMN
            lines = [lead + lines[0]] if fits else [lead, *(rf"\quad {line}" for line in lines)]
        closed = [
            self.equation(names[symbol], value.xreplace(names))
            for symbol, value in zip(self.parameters, inverse.values, strict=True)
            if value != symbol
        ]
        return flow(filter(None, [tuple(lines), *closed]))

    def with_root(self, lines: Lines, values: Sequence[sp.Expr]) -> Lines:
        """A formula of the dual, saying where its unknowns come from."""
        unknowns = self.derived.expectation_to_source.unknowns
        used = [unknown for unknown in unknowns if any(value.has(unknown) for value in values)]
        return flow([lines, rf"\text{{with }}{self.names(used)}{_BY_ROOT}"]) if used else lines

    def members(self, variables: Sequence[Variable]) -> list[str]:
        """Each variable in its domain."""
        return [
            text for v in variables for text in sets.membership(self.printer, v.symbol, v.domain)
        ]

    def coordinates(self, name: str, symbols: Sequence[sp.Symbol], domain: list[str]) -> Lines:
        """The name of a coordinate system, its blocks, and the set that they range over."""
        blocks = self.names(symbols)
        if domain[0].startswith(rf"{blocks} \in"):
            return flow([f"{name} = {domain[0]}", *domain[1:]])
        return flow([f"{name} = " + (f"({blocks})" if symbols[1:] else blocks), *domain])

    def pdf(self) -> Lines:
        """The density, as a product of powers."""
        lead = f"{self.left['pdf']} = "
        return broken(self.printer, lead, textbook.density(self.derived.log_density, self.card))

    def support(self) -> Lines:
        """Where the observations lie."""
        return flow(self.members(self.card.data))

    def kl(self) -> Lines:
        """The divergence between two members."""
        return self.formula(self.left["kl"], self.derived.kl)

    def mle(self) -> Lines:
        """The maximum-likelihood estimates."""
        mle = self.derived.mle
        equations = [sp.Tuple(*sides) for sides in mle.equations]
        if not any(map(_is_crowded, (*mle.values, *equations))):
            return self.inverse(mle, "hat")
        barred = Inverse(
            tuple(value.replace(Average, textbook.Bar) for value in mle.values),
            mle.unknowns,
            tuple(tuple(sides.replace(Average, textbook.Bar)) for sides in equations),
        )
        return flow([self.inverse(barred, "hat"), r"\text{bars are sample means}"])

    def source_domain(self) -> Lines:
        """The source parameters, then the fixed ones."""
        fixed = self.members(self.card.fixed)
        fixed[:1] = [rf"\text{{fixed: }}{text}" for text in fixed[:1]]
        return self.coordinates(SOURCE, self.parameters, self.members(self.card.parameters) + fixed)

    def natural_domain(self) -> Lines:
        """Where F is finite."""
        domain = sets.region(self.printer, self.card.theta, self.derived.natural_domain)
        return self.coordinates(NATURAL, self.card.theta, domain)

    def expectation_domain(self) -> Lines:
        """The image of the gradient of F."""
        conditions, domain = self.derived.expectation_domain, [r"\text{in the range of }\nabla F"]
        if conditions is not None:
            domain = sets.region(self.printer, self.card.eta, conditions)
        return self.coordinates(EXPECTATION, self.card.eta, domain)

    def grad_G(self) -> Lines:
        """The gradient of the dual."""
        values = self.derived.grad_G
        return self.with_root(self.gradient("G", self.card.eta, values), values)

    def t(self) -> Lines:
        """The sufficient statistic."""
        parts = [f"t_{{{index + 1}}}({self.x})" for index in range(len(self.card.t))]
        return self.blocks(self.left["t"], self.card.t, parts)

    def fisher(self) -> Lines:
        """A matrix for scalar parameters, and a line element where one is a tensor."""
        fisher = self.derived.fisher
        if any(shape_of(step) is not Shape.SCALAR for step in fisher.steps):
            return self.formula(r"\mathrm{d}s^{2}", line_element(self.derived))
        entries = [[image.diff(step) for step in fisher.steps] for image in fisher.image]
        left = f"I({self.names(self.parameters)})"
        if len(entries) == 1:
            return self.formula(left, entries[0][0])
        texts = [[self.printer.write(textbook.polished(e, self.card)) for e in r] for r in entries]
        columns = sum(max(map(width, column)) + 1 for column in zip(*texts, strict=True))
        if width(left) + columns + 2 <= COLUMN:
            body = r" \\ ".join(" & ".join(row) for row in texts)
            return (rf"{left} = \begin{{pmatrix}} {body} \end{{pmatrix}}",)
        return flow(
            self.formula(
                f"I_{{{self.names([self.parameters[i], self.parameters[j]])}}}", entries[i][j]
            )
            for i, j in combinations_with_replacement(range(len(entries)), 2)
        )

    def entropy(self) -> Lines:
        """The entropy, where it has a closed form."""
        entropy = self.derived.entropy
        return () if entropy is None else self.formula(r"-\mathbb{E}[\log f]", entropy)


def _is_crowded(estimate: sp.Basic) -> bool:
    """Whether averages are so many, or so deep in a formula, that sums would hide its shape."""
    nodes = list(sp.preorder_traversal(estimate))
    deep = any(
        isinstance(node, Total)
        or (
            node.is_Pow
            and (node.base.is_Add or (node.exp not in (-1, sp.S.Half) and node.exp.is_number))
        )
        for node in nodes
        if node.has(Average) and not isinstance(node, Average)
    )
    return deep or sum(isinstance(node, Average) for node in nodes) > 2


def _arrow(start: str, end: str) -> str:
    return rf"${start} \to {end}$"


#: Groups of rows: for each, the key under which it is verified, its label, and its content.
GROUPS: tuple[dict[str, tuple[str, Callable[[Cells], Lines]]], ...] = (
    {
        "pdf": ("Density", Cells.pdf),
        "support": ("Support", Cells.support),
        "kl": ("KL divergence", Cells.kl),
        "mle": ("Maximum likelihood", Cells.mle),
    },
    {
        "source_domain": ("Source parameters", Cells.source_domain),
        "natural_domain": ("Natural parameters", Cells.natural_domain),
        "expectation_domain": ("Expectation parameters", Cells.expectation_domain),
    },
    {
        "source_to_natural": (
            _arrow(SOURCE, NATURAL),
            lambda c: c.assignments(c.card.theta, c.derived.source_to_natural),
        ),
        "natural_to_source": (
            _arrow(NATURAL, SOURCE),
            lambda c: c.inverse(c.derived.natural_to_source),
        ),
        "source_to_expectation": (
            _arrow(SOURCE, EXPECTATION),
            lambda c: c.assignments(c.card.eta, c.derived.source_to_expectation),
        ),
        "expectation_to_source": (
            _arrow(EXPECTATION, SOURCE),
            lambda c: c.inverse(c.derived.expectation_to_source),
        ),
        "natural_to_expectation": (
            _arrow(NATURAL, EXPECTATION),
            lambda _: (rf"{EXPECTATION} = \nabla F({NATURAL})",),
        ),
        "expectation_to_natural": (
            _arrow(EXPECTATION, NATURAL),
            lambda _: (rf"{NATURAL} = \nabla G({EXPECTATION})",),
        ),
    },
    {
        "F": ("Log normalizer", lambda c: c.formula(c.left["F"], c.card.F)),
        "grad_F": (
            "Gradient of $F$",
            lambda c: c.gradient("F", c.card.theta, c.derived.grad_F),
        ),
        "G": (
            "Convex conjugate",
            lambda c: c.with_root(c.formula(c.left["G"], c.derived.G), [c.derived.G]),
        ),
        "grad_G": ("Gradient of $G$", Cells.grad_G),
        "t": ("Sufficient statistic", Cells.t),
        "k": ("Carrier measure", lambda c: c.formula(c.left["k"], c.card.k)),
    },
    {
        "fisher": ("Fisher information", Cells.fisher),
        "entropy": ("Entropy", Cells.entropy),
    },
)

#: Rows that restate another, and so rest on its evidence.
RESTATES = {"natural_to_expectation": "grad_F", "expectation_to_natural": "grad_G"}
