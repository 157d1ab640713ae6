"""The printer: one rule for each node of the algebra."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import sympy as sp

from expfam_generator.algebra import special
from expfam_generator.algebra import tensors as ts
from expfam_generator.algebra.tensors import Shape, shape_of
from expfam_generator.typeset.formula import calls, linear, order, products
from expfam_generator.typeset.formula import spelling as book
from expfam_generator.typeset.formula.base import BasePrinter
from expfam_generator.typeset.formula.linear import inner_pair, is_linear, squared_vector
from expfam_generator.typeset.formula.measure import fenced

_CONSTANTS = {sp.pi: r"\pi", sp.E: "e", sp.EulerGamma: r"\gamma_{\mathrm{E}}", sp.oo: r"\infty"}


@dataclass(frozen=True)
class Printer(BasePrinter):
    """Writes expressions that `spelling` has rewritten."""

    def write(self, expression: sp.Expr) -> str:
        """An expression, without outer brackets."""
        # A rule tries its parts in several forms, which without this is exponential in the depth.
        key, texts = (self, expression), self.notation.texts
        if key not in texts:
            texts[key] = self._write(expression)
        return texts[key]

    def _write(self, expression: sp.Expr) -> str:
        if self.entry is None and not is_linear(expression):
            inner = self.by_entry(shape_of(expression))
            last = f"<{self.dimension}" if shape_of(expression) is Shape.SHORT else ""
            if isinstance(expression, ts.Append):
                head, tail = expression.args
                return fenced(self.write(head) + r",\;" + self.write(tail))
            return f"{fenced(inner.write(expression))}_{{{inner.entry}{last}}}"
        if expression.is_Add:
            return " ".join(self.terms(self.ordered(expression)))
        negative, text = products.signed(self, expression) if _is_term(expression) else (False, "")
        return "-" * negative + (text or self._atom(expression))

    def terms(self, ordered: Sequence[sp.Expr]) -> list[str]:
        """The terms of a sum, each with its sign."""
        texts: list[str] = []
        for term in ordered:
            negative, text = products.signed(self, term)
            texts.append((("- " if negative else "+ ") if texts else "-" * negative) + text)
        return texts

    def ordered(self, total: sp.Expr) -> list[sp.Expr]:
        """The terms of a sum in order, with plain ones over one bar: a + (b - c)/2."""
        terms = order.terms(total, self.notation)
        if self.entry is None and shape_of(total) is not Shape.SCALAR:
            return terms
        bars = {term: sp.fraction(term)[1] for term in terms if _is_plain(term)}
        bar = next((b for b in bars.values() if b != 1 and list(bars.values()).count(b) > 1), None)
        shared = [term for term in bars if bars[term] == bar]
        others = [term for term in terms if term not in shared]
        if bar is None or all(term.is_number for term in shared):
            return terms
        if bar.is_Integer and any(term.has(ts.Total) for term in shared):
            return terms
        if bar.is_Integer and all(term.is_Integer for term in others):
            shared, others = terms, []
        top = sp.Add(*(term * bar for term in shared))
        whole = sp.Mul(1 / bar, top, evaluate=False)
        place = terms.index(shared[0])
        return [*others[:place], whole, *others[place:]]

    def is_square(self, base: sp.Expr) -> bool:
        """Whether it is written as a square, so that its root needs no root sign."""
        glyph = self.glyph(base)
        return glyph.above == "2" if glyph else squared_vector(base) is not None

    def has_sign(self, base: sp.Expr) -> bool:
        """Whether it is written with a summation or product sign."""
        if isinstance(base, ts.Across):
            return self.has_sign(base.args[0])
        sums = (ts.Total, ts.CumSum, ts.RowTotals, book.Product, book.SampleSum)
        return isinstance(base, sums) and not inner_pair(base)

    def power(self, base: sp.Expr, exponent: sp.Expr, closed: bool = False) -> str:
        """One factor. It is `closed` if another follows, which an operator must not swallow."""
        if exponent == 1:
            if type(base) in calls.OPERATORS:
                return calls.operator(self, base, closed)
            bracketed = base.is_Add or _is_term(base) or (closed and self.has_sign(base))
            bracketed |= self.in_script and isinstance(base, calls.RATIOS)
            entries = self.entry is None and not is_linear(base)
            return fenced(self.write(base)) if bracketed and not entries else self.write(base)
        is_operator = type(base) in calls.OPERATORS and not isinstance(base, ts.Operation)
        if is_operator and exponent.is_Integer and exponent > 0:
            return calls.operator(self, base, closed, f"^{{{exponent}}}")
        if glyph := self.glyph(base):
            if not glyph.above or (glyph.above.isdigit() and base not in self.notation.steps):
                total = sp.expand(exponent * int(glyph.above or 1))
                return replace(glyph, above="" if total == 1 else self.script(total)).write()
        elif (vector := squared_vector(base)) is not None:
            total = sp.expand(2 * exponent)
            return linear.norm(self, vector) + ("" if total == 1 else f"^{{{self.script(total)}}}")
        if exponent.is_even:
            base = order.facing(base, self.notation)
        text = self.write(base)
        bare = (base.is_Integer and base > 0) or base in (sp.pi, sp.E) or isinstance(base, sp.Abs)
        bare |= text.endswith(")") and isinstance(base, book.Positive | special.Special)
        bare &= not isinstance(base, (book.Det, book.Product, *calls.RATIOS))
        return f"{text if bare else fenced(text)}^{{{self.script(exponent)}}}"

    def _atom(self, node: sp.Expr) -> str:
        if glyph := self.glyph(node):
            return glyph.write()
        if node in _CONSTANTS:
            return _CONSTANTS[node]
        if node is sp.nan:
            return r"\text{undefined}"
        if not node.args:
            return str(node)
        if type(node) in calls.OPERATORS:
            return calls.operator(self, node, closed=False)
        if isinstance(node, ts.Operation | book.SampleSum) and type(node) not in calls.NAMES:
            return linear.operation(self, node)
        return calls.function(self, node)

    def inequality(self, smaller: sp.Expr, larger: sp.Expr) -> str:
        """`smaller < larger`, with the negative terms of a margin moved across."""
        if smaller == 0 or larger == 0:
            parts = sp.Add.make_args(larger - smaller)
            smaller = -sp.Add(*(term for term in parts if order.is_negative(term)))
            larger = sp.Add(*(term for term in parts if not order.is_negative(term)))
        shape = shape_of(larger - smaller)
        printer = self.by_entry(shape) if shape.rank and not shape.is_square else self
        less, more = (r"\prec", r"\succ") if shape.is_square else ("<", ">")
        blocks = {*self.notation.card.theta, *self.notation.card.eta}
        bounded = smaller in blocks and larger not in blocks
        if bounded or larger.is_number or (smaller.has(*blocks) and not larger.has(*blocks)):
            return f"{printer.write(smaller)} {less} {printer.write(larger)}"
        return f"{printer.write(larger)} {more} {printer.write(smaller)}"


def _is_plain(term: sp.Expr) -> bool:
    """Whether it is a product of powers of letters and norms."""
    bases = (factor.as_base_exp() for factor in sp.Mul.make_args(term))
    return all(n.is_Integer and (u.is_Atom or inner_pair(u) is not None) for u, n in bases)


def _is_term(expression: sp.Expr) -> bool:
    """Whether it has a sign, a bar, a power or several factors to lay out."""
    if expression.is_Rational:
        return bool(expression < 0 or not expression.is_Integer)
    return bool(expression.is_Mul or expression.is_Pow or expression is sp.S.NegativeInfinity)
