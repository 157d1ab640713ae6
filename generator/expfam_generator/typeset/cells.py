"""The forms that a cell can take: formulas, equations, blocks, roots and sets."""

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import replace

import sympy as sp

from expfam_generator.algebra.tensors import Append, Shape, shape_of, tagged
from expfam_generator.card.model import Variable
from expfam_generator.derive.model import Derivation, Inverse
from expfam_generator.typeset.formula import sets, textbook
from expfam_generator.typeset.formula.letters import PageNotation
from expfam_generator.typeset.formula.linear import is_linear
from expfam_generator.typeset.formula.lines import COLUMN, broken, flow
from expfam_generator.typeset.formula.measure import after_words, fenced, width
from expfam_generator.typeset.formula.printer import Printer
from expfam_generator.typeset.model import Lines
from expfam_generator.typeset.named import Abbreviations

SOURCE, NATURAL, EXPECTATION = r"\boldsymbol{\Lambda}", r"\boldsymbol{\Theta}", r"\mathbf{H}"
#: The gradient of F, as two rows of the card.
THROUGH_SOURCE = rf"{NATURAL} \to {SOURCE}\text{{ and then }}{SOURCE} \to {EXPECTATION}"
_BY_ROOT = rf"\text{{ as in }}{EXPECTATION} \to {SOURCE}"


class Cells:
    """Writes the cells of one family, for a column that is `column` em wide.

    No variable has a letter among `functions`.
    """

    def __init__(self, derivation: Derivation, functions: Collection[str] = ()) -> None:
        self.derived = derivation
        self.card = derivation.card
        self.column = COLUMN
        self.notation = PageNotation(self.card, functions)
        if (conjugacy := derivation.conjugacy) is not None:
            prior = conjugacy.prior.parameters
            for names in zip(prior, conjugacy.before, conjugacy.after, strict=True):
                self.notation.add_prior(*names)
        self.printer = Printer(self.notation)
        self.abbreviated = Abbreviations(self.card)
        #: The rows that proved too long, and are not tried again for a wider column.
        self.overlong: set[str] = set()
        #: The formulas on the page, in the form that they took. The glossary is made from them.
        self.written: list[sp.Expr] = []
        self._polished: dict[sp.Expr, sp.Expr] = {}
        self.parameters = tuple(variable.symbol for variable in self.card.parameters)
        self.x = self.names([variable.symbol for variable in self.card.data])
        #: The two members that a divergence or a distance is between.
        self.pair = [f"f_{{{member}}}" for member in self.notation.members]
        #: What the formula of a row is equal to, where it has one name.
        self.left = {
            "pdf": f"f({self.x}; {self.names(self.parameters)})",
            "kl": rf"D_{{\mathrm{{KL}}}}({self.pair[0]}\,\Vert\,{self.pair[1]})",
            "F": f"F({NATURAL})",
            "grad_F": rf"\nabla F({NATURAL})",
            "G": f"G({EXPECTATION})",
            "grad_G": rf"\nabla G({EXPECTATION})",
            "t": f"t({self.x})",
            "k": f"k({self.x})",
        }

    def polished(self, value: sp.Expr) -> sp.Expr:
        """A formula in its textbook form."""
        if value not in self._polished:
            self._polished[value] = textbook.polished(self.abbreviated(value), self.card)
        return self.noted(self._polished[value])

    def noted(self, formula: sp.Expr) -> sp.Expr:
        """A formula, which now counts as written."""
        self.written.append(formula)
        return formula

    def draft(self, write: Callable[["Cells"], Lines]) -> tuple[Lines, list[sp.Expr]]:
        """Lines that may be thrown away, and their formulas, which do not yet count as written."""
        start = len(self.written)
        lines, formulas = write(self), self.written[start:]
        del self.written[start:]
        return lines, formulas

    def broken(self, lead: str, value: sp.Expr) -> Lines:
        """`lead` and a polished formula, on as many lines as the column needs."""
        return broken(self.printer, lead, value, self.column)

    def flow(self, statements: Iterable[Lines | str]) -> Lines:
        """Statements one after another, with short ones sharing a line."""
        return flow(statements, self.column)

    def names(self, symbols: Sequence[sp.Symbol]) -> str:
        """Symbols, with commas between them."""
        return ", ".join(map(self.printer.write, symbols))

    def formula(self, left: str, value: sp.Expr) -> Lines:
        """`left = value`."""
        return self.broken(f"{left} = ", self.polished(value))

    def equation(self, left: sp.Expr, right: sp.Expr) -> Lines:
        """`left = right`, entry by entry where vectors cannot be written whole."""
        if left in self.card.named:  # its definition, which must not be abbreviated in turn
            right = self.noted(textbook.polished(right, self.card))
        else:
            left, right = (self.polished(side) for side in (left, right))
        if is_linear(left) and is_linear(right):
            return self.broken(f"{self.printer.write(left)} = ", right)
        entry = self.printer.by_entry(shape_of(left))
        head = right.args[0] if isinstance(right, Append) else right
        *lines, last = broken(entry, f"{entry.write(left)} = ", head, self.column)
        if isinstance(right, Append) or Shape.SHORT in (shape_of(left), shape_of(right)):
            last += rf"\;\;({entry.entry} < d)"
        if not isinstance(right, Append):
            return (*lines, last)
        final = replace(self.printer, entry="d").write(left)
        return self.flow([(*lines, last), self.broken(f"{final} = ", right.args[1])])

    def assignments(self, symbols: Sequence[sp.Symbol], values: Sequence[sp.Expr]) -> Lines:
        """One equation for each symbol."""
        return self.flow(self.equation(*pair) for pair in zip(symbols, values, strict=True))

    def blocks(self, left: str, values: Sequence[sp.Expr], parts: Sequence[str]) -> Lines:
        """`left = (a, b)` if that fits on a line, and otherwise each block under its own name."""
        if len(values) == 1:
            return self.formula(left, values[0])
        texts = (self.printer.write(self.polished(value)) for value in values)
        whole = f"{left} = " + fenced(r",\; ".join(texts))
        return (
            (whole,) if width(whole) <= self.column else self.flow(map(self.formula, parts, values))
        )

    def gradient(self, name: str, of: Sequence[sp.Symbol], values: Sequence[sp.Expr]) -> Lines:
        """The gradient of F or G."""
        parts = [rf"\nabla_{{{self.printer.write(block)}}} {name}" for block in of]
        return self.blocks(self.left[f"grad_{name}"], values, parts)

    def inverse(self, inverse: Inverse, tag: str | None = None) -> Lines:
        """The source parameters: the equations that have no closed solution, then the others."""
        names = {symbol: tagged(symbol, tag) if tag else symbol for symbol in self.parameters}
        lines: list[str] = []
        for sides in inverse.equations:
            start = len(lines)
            # A factor that every term of the left side shares is divided out.
            common = sides[0].primitive()[0]
            lines += self.equation(*(side.xreplace(names) / common for side in sides))
            if start:
                lines[start] = r"\qquad " + after_words("and ", lines[start])
        if inverse.unknowns:
            unknowns = self.names([names[unknown] for unknown in inverse.unknowns])
            verb = "solves" if len(inverse.unknowns) == 1 else "solve"
            lines[0] = unknowns + after_words(f" {verb} ", lines[0])
        closed = [
            self.equation(names[symbol], value.xreplace(names))
            for symbol, value in zip(self.parameters, inverse.values, strict=True)
            if value != symbol
        ]
        return self.flow(filter(None, [tuple(lines), *closed]))

    def with_root(self, lines: Lines, values: Sequence[sp.Expr]) -> Lines:
        """A formula of the dual, saying where its unknowns come from."""
        unknowns = self.derived.expectation_to_source.unknowns
        used = [unknown for unknown in unknowns if any(value.has(unknown) for value in values)]
        return self.flow([lines, rf"\text{{with }}{self.names(used)}{_BY_ROOT}"]) if used else lines

    def members(self, variables: Sequence[Variable]) -> list[str]:
        """Each variable in its domain."""
        return [
            text for v in variables for text in sets.membership(self.printer, v.symbol, v.domain)
        ]

    def coordinates(self, name: str, symbols: Sequence[sp.Symbol], domain: list[str]) -> Lines:
        """The name of a coordinate system, its blocks, and the set that they range over."""
        blocks = self.names(symbols)
        if domain[0].startswith(rf"{blocks} \in"):
            return self.flow([f"{name} = {domain[0]}", *domain[1:]])
        return self.flow([f"{name} = " + (f"({blocks})" if symbols[1:] else blocks), *domain])
