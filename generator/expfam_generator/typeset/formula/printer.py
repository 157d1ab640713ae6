"""The printer: one rule for each node of the algebra."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import sympy as sp

from expfam_generator.algebra import special
from expfam_generator.algebra import tensors as ts
from expfam_generator.algebra.tensors import DIMENSION, Shape, shape_of
from expfam_generator.card.published import SAMPLE_SIZE
from expfam_generator.typeset.formula import order, products
from expfam_generator.typeset.formula import textbook as tb
from expfam_generator.typeset.formula.measure import applied, fenced, is_tall, joined, width
from expfam_generator.typeset.formula.notation import Glyph, Notation

_CONSTANTS = {sp.pi: r"\pi", sp.E: "e", sp.EulerGamma: r"\gamma_{\mathrm{E}}", sp.oo: r"\infty"}
# Functions whose argument needs no brackets when it is a single letter.
_OPERATORS = {
    **{f: "\\" + f.__name__ for f in (sp.log, sp.sin, sp.cos, sp.tan, sp.sinh, sp.cosh, sp.tanh)},
    sp.atan: r"\arctan",
    tb.Det: r"\det",
    ts.Trace: r"\operatorname{tr}",
}
_NAMES = {tb.Gamma: r"\Gamma", tb.Beta: "B", ts.Cholesky: r"\operatorname{chol}"}
# Wider than this, in em, an exponent is too long to read in small type, and exp(...) is used.
_WIDEST_EXPONENT = 4.5


@dataclass(frozen=True)
class Printer:
    """Writes expressions that `textbook` has spelled.

    With `entry` set, a vector stands for its entry of that index; with `observation` set, the
    data carry that index.
    """

    notation: Notation
    entry: str | None = None
    observation: str | None = None
    indices: tuple[str, ...] = ()  # those in use round this place
    in_script: bool = False

    def write(self, expression: sp.Expr) -> str:
        """An expression, without outer brackets."""
        if self.entry is None and not is_linear(expression):
            inner = self.by_entry()
            last = "<d" if shape_of(expression) is Shape.SHORT else ""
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

    def by_entry(self) -> "Printer":
        """A printer for the entries of vectors, under a new index."""
        index = self.notation.free_letter("ijlmrs", self.indices)
        return replace(self, entry=index, indices=(*self.indices, index))

    def script(self, expression: sp.Expr) -> str:
        """An exponent or a subscript, where fractions take a slash."""
        return replace(self, in_script=True).write(expression)

    def _glyph(self, expression: sp.Expr) -> Glyph | None:
        """The glyph of a symbol, or of one entry of a symbol."""
        if isinstance(expression, ts.Last):
            return replace(self, entry="d")._glyph(expression.args[0])
        if isinstance(expression, ts.Head) and self.entry:
            return self._glyph(expression.args[0])
        if isinstance(expression, tb.Bar) and (plain := self._glyph(expression.args[0])):
            return None if plain.above else replace(plain, base=rf"\overline{{{plain.base}}}")
        if not expression.is_Symbol:
            return None
        glyph = self.notation.glyph(expression)
        if self.observation and expression in self.notation.data:
            glyph = glyph.indexed(self.observation)
        if self.entry and shape_of(expression).rank == 1:
            glyph = glyph.indexed(self.entry)
        return glyph

    def is_letter(self, expression: sp.Expr) -> bool:
        """Whether it is written as one letter, with scripts at most."""
        return self._glyph(expression) is not None

    def is_square(self, base: sp.Expr) -> bool:
        """Whether it is written as a square, so that its root needs no root sign."""
        glyph = self._glyph(base)
        return glyph.above == "2" if glyph else _squared_vector(base) is not None

    def has_sign(self, base: sp.Expr) -> bool:
        """Whether it is written with a summation or product sign."""
        return isinstance(base, ts.Total | tb.Product | tb.SampleSum) and not _inner_pair(base)

    def power(self, base: sp.Expr, exponent: sp.Expr, closed: bool = False) -> str:
        """One factor. It is `closed` if another follows, which an operator must not swallow."""
        if exponent == 1:
            if type(base) in _OPERATORS:
                return self._operator(base, closed)
            bracketed = base.is_Add or _is_term(base) or (closed and self.has_sign(base))
            bracketed |= self.in_script and isinstance(base, special.BesselRatio)
            entries = self.entry is None and not is_linear(base)
            return fenced(self.write(base)) if bracketed and not entries else self.write(base)
        if type(base) in _OPERATORS and not isinstance(base, ts.Operation) and exponent.is_Integer:
            return self._operator(base, closed, f"^{{{exponent}}}")
        if glyph := self._glyph(base):
            if not glyph.above or (glyph.above.isdigit() and base not in self.notation.steps):
                total = sp.expand(exponent * int(glyph.above or 1))
                return replace(glyph, above="" if total == 1 else self.script(total)).write()
        elif (vector := _squared_vector(base)) is not None:
            total = sp.expand(2 * exponent)
            return self._norm(vector) + ("" if total == 1 else f"^{{{self.script(total)}}}")
        if exponent.is_even:
            base = order.facing(base, self.notation)
        text = self.write(base)
        bare = (base.is_Integer and base > 0) or base in (sp.pi, sp.E) or isinstance(base, sp.Abs)
        bare |= text.endswith(")") and isinstance(base, tb.Positive | special.Special)

        bare &= not isinstance(base, tb.Det | tb.Product)
        return f"{text if bare else fenced(text)}^{{{self.script(exponent)}}}"

    def _atom(self, node: sp.Expr) -> str:
        if glyph := self._glyph(node):
            return glyph.write()
        if node in _CONSTANTS:
            return _CONSTANTS[node]
        if node is sp.nan:
            return r"\text{undefined}"
        if not node.args:
            return str(node)
        if type(node) in _OPERATORS:
            return self._operator(node, closed=False)
        if isinstance(node, ts.Operation | tb.SampleSum) and not isinstance(node, ts.Cholesky):
            return self._tensor(node)
        return self._function(node)

    def _operator(self, node: sp.Expr, closed: bool, power: str = "") -> str:
        name, (argument,) = _OPERATORS[type(node)] + power, node.args
        if isinstance(node, sp.cos | sp.cosh):
            argument = order.facing(argument, self.notation)
        printer = replace(self, entry=None) if isinstance(node, ts.Operation) else self
        text = printer.write(argument)
        bare = printer.is_letter(argument) or isinstance(argument, tb.Bar)
        bare |= argument.is_Atom and not text.startswith("-")
        if isinstance(node, sp.log):
            bare |= isinstance(argument, tb.Positive | sp.Abs | special.Zeta)
            bare |= type(argument) in _OPERATORS or _is_one_fraction(text)
            bare |= argument.is_Pow and text.startswith(r"\lVert")
        return joined(name, text) if bare and not closed else applied(name, text)

    def _function(self, node: sp.Expr) -> str:
        texts = [self._argument(argument) for argument in node.args]
        match node:
            case tb.Bar():
                return rf"\overline{{{self.script(node.args[0])}}}"
            case special.BesselRatio():
                v, x = node.args
                return self.write(tb.BesselI(v + 1, x) / tb.BesselI(v, x))
            case sp.exp():
                exponent = self.script(node.args[0])
                if width(exponent) <= _WIDEST_EXPONENT and not {"^", "("} & set(exponent):
                    return f"e^{{{exponent}}}"
                return applied(r"\exp", self.write(node.args[0]))
            case sp.Abs():
                inside = self.write(order.facing(node.args[0], self.notation))
                return fenced(inside, r"\lvert", r"\rvert")
            case tb.Factorial():
                return (texts[0] if self.is_letter(node.args[0]) else fenced(texts[0])) + "!"
            case tb.Binomial():
                return rf"\binom{{{texts[0]}}}{{{texts[1]}}}"
            case tb.MvGamma():
                return applied(rf"\Gamma_{{{self.script(node.args[1])}}}", texts[0])
            case tb.BesselI() | tb.BesselK():
                letter = "I" if isinstance(node, tb.BesselI) else "K"
                return applied(f"{letter}_{{{self.script(node.args[0])}}}", texts[1])
            case special.Polygamma():
                return applied(r"\psi" + self._primes(node.args[0]), texts[1])
            case special.MvPolygamma():
                name = rf"\psi{self._primes(node.args[0])}_{{{self.script(node.args[2])}}}"
                return applied(name, texts[1])
            case special.Zeta():
                arguments = texts[:1] if node.args[1] == 1 else texts[:2]
                return applied(r"\zeta" + self._primes(node.args[2]), ", ".join(arguments))
            case special.Where():
                test = self.inequality(sp.S.Zero, node.args[0])
                rows = rf"{texts[1]} & \text{{if }} {test} \\ {texts[2]} & \text{{otherwise}}"
                return rf"\begin{{cases}} {rows} \end{{cases}}"
        word = {"sign": "sgn"}.get(type(node).__name__, type(node).__name__.lower())
        return applied(_NAMES.get(type(node), rf"\operatorname{{{word}}}"), ", ".join(texts))

    def _argument(self, argument: sp.Expr) -> str:
        """A lone fraction takes a slash, unless that would need brackets."""
        slashed = self.script(argument)
        return self.write(argument) if argument.is_Add or "(" in slashed else slashed

    def _primes(self, count: sp.Expr) -> str:
        return "'" * int(count) if count in (0, 1, 2) else f"^{{({self.script(count)})}}"

    def _tensor(self, node: sp.Expr) -> str:
        whole = replace(self, entry=None)
        first = node.args[0]
        match node:
            case tb.SampleSum():
                index = self.notation.free_letter("ijlmrs", self.indices)
                inner = replace(self, observation=index, indices=(*self.indices, index))
                return inner._under(rf"\sum_{{{index}=1}}^{{{self.write(SAMPLE_SIZE)}}}", first)
            case ts.Total() if pair := _inner_pair(node):
                return whole._inner(*pair)
            case ts.Total() | tb.Product():
                inner = self.by_entry()
                sign = r"\sum" if isinstance(node, ts.Total) else r"\prod"
                last = "" if node.args[1] == DIMENSION else "<d"
                return inner._under(f"{sign}_{{{inner.entry}{last}}}", first)
            case ts.Last():
                return replace(self, entry="d").power(first, sp.S.One)
            case ts.Head():
                return self.power(first, sp.S.One)
            case ts.Inv():
                return whole._raised(first, "-1")
            case ts.Outer():
                left, right = whole._alike(*node.args)
                return joined(whole._factor(left), whole._raised(right, r"\top"))
            case ts.MatMul() | ts.MatVec() if self.entry is None or isinstance(node, ts.MatMul):
                parts = [whole._factor(argument) for argument in node.args]
                return joined(*(r"\," * p.startswith(r"\mathrm") + p for p in parts)).removeprefix(
                    r"\,"
                )
        text = whole.write(node)
        return f"{text if isinstance(node, ts.Append) else fenced(text)}_{{{self.entry}}}"

    def _under(self, sign: str, summand: sp.Expr) -> str:
        text = self.write(summand)
        return sign + (fenced(text) if summand.is_Add or text.startswith("-") else text)

    def _factor(self, operand: sp.Expr) -> str:
        return self.power(operand, sp.S.One)

    def _raised(self, operand: sp.Expr, mark: str) -> str:
        glyph = self._glyph(operand)
        if glyph and not glyph.above:
            return replace(glyph, above=mark).write()
        return f"{fenced(self.write(operand))}^{{{mark}}}"

    def _norm(self, vector: sp.Expr) -> str:
        text = replace(self, entry=None).write(order.facing(vector, self.notation))
        return fenced(text, r"\lVert", r"\rVert")

    def _alike(self, left: sp.Expr, right: sp.Expr) -> tuple[sp.Expr, sp.Expr]:
        """Two sides of a quadratic form may both change sign."""
        return (order.facing(left, self.notation),) * 2 if left == right else (left, right)

    def _inner(self, left: sp.Expr, right: sp.Expr) -> str:
        if left == right:
            return self._norm(left) + "^{2}"

        def place(vector: sp.Expr) -> tuple[object, ...]:
            data = bool(vector.free_symbols & self.notation.data)
            places = sorted(map(self.notation.place, vector.free_symbols))
            return (isinstance(vector, ts.MatVec), data, places, sp.default_sort_key(vector))

        left, right = sorted((left, right), key=place)
        if isinstance(right, ts.MatVec):
            left, operand = self._alike(left, right.args[1])
            right = ts.MatVec(right.args[0], operand)
        return joined(self._raised(left, r"\top"), self._factor(right))

    def inequality(self, smaller: sp.Expr, larger: sp.Expr) -> str:
        """`smaller < larger`, with the negative terms of a margin moved across."""
        if smaller == 0 or larger == 0:
            parts = sp.Add.make_args(larger - smaller)
            smaller = -sp.Add(*(term for term in parts if order.is_negative(term)))
            larger = sp.Add(*(term for term in parts if not order.is_negative(term)))
        shape = shape_of(larger - smaller)
        printer = self.by_entry() if shape.rank == 1 else self
        less, more = (r"\prec", r"\succ") if shape is Shape.MATRIX else ("<", ">")
        blocks = {*self.notation.card.theta, *self.notation.card.eta}
        bounded = smaller in blocks and larger not in blocks
        if bounded or larger.is_number or (smaller.has(*blocks) and not larger.has(*blocks)):
            return f"{printer.write(smaller)} {less} {printer.write(larger)}"
        return f"{printer.write(larger)} {more} {printer.write(smaller)}"


def _is_plain(term: sp.Expr) -> bool:
    """Whether it is a product of powers of letters and norms."""
    bases = (factor.as_base_exp() for factor in sp.Mul.make_args(term))
    return all(n.is_Integer and (u.is_Atom or _inner_pair(u) is not None) for u, n in bases)


def _is_term(expression: sp.Expr) -> bool:
    """Whether it has a sign, a bar, a power or several factors to lay out."""
    if expression.is_Rational:
        return bool(expression < 0 or not expression.is_Integer)
    return bool(expression.is_Mul or expression.is_Pow or expression is sp.S.NegativeInfinity)


def _is_one_fraction(latex: str) -> bool:
    """Whether the text is a fraction and nothing more."""
    if not latex.startswith(r"\frac") or not is_tall(latex):
        return False
    depth = groups = 0
    for character in latex.removeprefix(r"\frac"):
        if depth == 0 and character != "{":
            return False
        depth += (character == "{") - (character == "}")
        groups += depth == 0
    return groups == 2


def is_linear(expression: sp.Expr) -> bool:
    """Whether it can be written without an index: any scalar or matrix, or a sum of vectors."""
    if shape_of(expression).rank != 1 or expression.is_Symbol or isinstance(expression, ts.MatVec):
        return True
    vectors = [argument for argument in expression.args if shape_of(argument).rank == 1]
    if expression.is_Add or isinstance(expression, ts.Average):
        return len(vectors) == len(expression.args) and all(map(is_linear, vectors))
    return bool(expression.is_Mul) and len(vectors) == 1 and is_linear(vectors[0])


def _inner_pair(node: sp.Expr) -> tuple[sp.Expr, sp.Expr] | None:
    """The two vectors, if the node is their inner product."""
    if not isinstance(node, ts.Total):
        return None
    summand = node.args[0]
    pair = (summand.base,) * 2 if summand.is_Pow and summand.exp == 2 else summand.args
    if not (summand.is_Mul or summand.is_Pow) or len(pair) != 2:
        return None
    vectors = all(shape_of(side).rank == 1 and is_linear(side) for side in pair)
    return (pair[0], pair[1]) if vectors else None


def _squared_vector(node: sp.Expr) -> sp.Expr | None:
    pair = _inner_pair(node)
    return pair[0] if pair and pair[0] == pair[1] else None
