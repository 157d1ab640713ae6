"""Lay formulas out as statements: shared and overlong parts get names, and long sums wrap."""

import keyword
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence

import sympy as sp

from expfam_generator.algebra.special import Polygamma, Special
from expfam_generator.algebra.tensors import (
    DIMENSION,
    Draw,
    MatVec,
    Shape,
    Whitener,
    shape_of,
    symbol,
)
from expfam_generator.emit import layout
from expfam_generator.emit.code import Printer, is_plain
from expfam_generator.stabilise.rewrite import Inner

WIDTH = layout.LINE - 4
_LONGEST_NAME = 26


class Names:
    """Hands out identifiers that clash with nothing in one scope."""

    def __init__(self, taken: Iterable[str]) -> None:
        self._taken = {*taken, "xp", "d", "abs", *keyword.kwlist}

    def fresh(self, wanted: str) -> str:
        """The name, with a number added if it is in use."""
        name, count = wanted, 1
        while name in self._taken:
            count += 1
            name = f"{wanted}_{count}" if wanted[-1].isdigit() else f"{wanted}{count}"
        self._taken.add(name)
        return name

    def release(self, names: Iterable[str]) -> None:
        """Make names available that were held back."""
        self._taken.difference_update(names)

    def symbol(self, wanted: str, like: sp.Expr) -> sp.Symbol:
        """A fresh symbol with the shape of a value."""
        return symbol(self.fresh(wanted), shape_of(like))


def label(node: sp.Expr, known: Mapping[sp.Expr, str]) -> str:
    """A name that says what a value is, such as `log_x`."""
    name = _spelt(node, known)
    if name is not None and len(name) <= _LONGEST_NAME and name.isidentifier():
        return name
    # Failing that: what kind of value it is, and the one variable or member that it belongs to.
    kind = "subtotal" if node.is_Add else "power" if node.is_Pow else "product"
    kind = _head(node) if node.is_Function else kind
    owners = {part.name for part in node.free_symbols if part.name.isidentifier()} - {"d"}
    tags = {name.rpartition("_")[2] for name in owners}
    if len(owners) == 1 or tags in ({"p"}, {"q"}):
        return f"{kind}_{owners.pop() if len(owners) == 1 else tags.pop()}"
    return f"{kind}_term" if node.is_Function and not isinstance(node, MatVec | Draw) else kind


def _head(call: sp.Expr) -> str:
    if isinstance(call, Polygamma) and call.args[0] < 2:
        return ("digamma", "trigamma")[call.args[0]]
    if isinstance(call, MatVec):
        return "whitened" if call.args[0].has(Whitener) else "image"
    if isinstance(call, Draw):
        return "draw"
    return call.runtime if isinstance(call, Special) else call.func.__name__.lower()


def _spelt(node: sp.Expr, known: Mapping[sp.Expr, str]) -> str | None:
    def word(part: sp.Expr) -> str | None:
        if part in known:
            return known[part]
        if part == sp.S.Half:
            return "half"
        return str(part) if part.is_Symbol or (part.is_Integer and part > 0) else None

    if node.is_Symbol:
        return word(node)
    scale, rest = node.as_coeff_Mul()
    if scale in (2, sp.S.Half) and (name := word(rest) or _spelt(rest, known)):
        return f"{'twice' if scale == 2 else 'half'}_{name}"
    if node.is_Mul and len(node.args) == 2:
        above, below = sp.fraction(node)
        first, second = map(word, node.args if below == 1 else (above, below))
        if first and second and not first.isdigit():
            return f"{first}_{'times' if below == 1 else 'over'}_{second}"
    if node.is_Pow and node.exp == -1 and (name := word(node.base)):
        return f"reciprocal_{name}"
    if node.is_Pow and isinstance(node.base, Inner) and len(set(node.base.args)) == 1:
        name = word(node.base.args[0])
        return f"norm_{name}" if name and node.exp == sp.S.Half else None
    if node.is_Pow and node.exp in (2, sp.S.Half) and (name := word(node.base)):
        return f"{name}_squared" if node.exp == 2 else f"sqrt_{name}"
    if node.is_Add and len(node.args) == 2:
        for a, b in (node.args[::-1], node.args):
            if (first := word(a)) and (second := word(b) or word(-b)):
                if a == 1 and not word(b):
                    return f"one_minus_{second}"
                if not a.is_Number:
                    return f"{first}_{'plus' if word(b) else 'minus'}_{second}"
    if node.is_Function and not isinstance(node, Draw | MatVec):
        varying = [part for part in dict.fromkeys(node.args) if not is_plain(part)]
        if len(varying) == 1 and (name := word(varying[0]) or word(-varying[0])):
            return f"{_head(node)}_{name}"
        if len(varying) == 1 and (name := _spelt(varying[0], known)):
            return f"{_head(node)}_{name}"
    return None


class Body:
    """The statements of one function, which compute some expressions."""

    def __init__(
        self,
        names: Names,
        given: Mapping[sp.Expr, str] | None = None,
        data: Sequence[sp.Symbol] = (),
        peak: str = "peak",
    ) -> None:
        self.lines: list[str] = []
        self._fresh = names.fresh
        self._names = dict(given or {})
        self._shared: set[sp.Expr] = set()
        self._printer = Printer(self._names, data, peak)

    def share(self, expressions: Iterable[sp.Expr]) -> None:
        """Look ahead, so that whatever these use twice is computed once."""
        uses: Counter[sp.Expr] = Counter()

        def visit(node: sp.Expr) -> None:
            uses[node] += 1
            if uses[node] == 1 and node not in self._names:
                for part in _operands(node):
                    visit(part)

        for expression in expressions:
            visit(expression)
        self._shared = {node for node, count in uses.items() if count > 1 and _worth_naming(node)}

    def assign(self, name: str, value: sp.Expr, shape: Shape | None = None) -> None:
        """Add `name = value`, after the parts that it needs."""
        self._statement(f"{name} = ", value, shape)
        if _worth_naming(value) and shape in (None, shape_of(value)):
            self._names[value] = name

    def value(self, value: sp.Expr, shape: Shape | None, wanted: str, room: int) -> str:
        """The value's text if it fits in `room`, and otherwise a name given to it."""
        self._prepare(value)
        text = self._printer.shaped(value, shape) if shape else self._printer.text(value)
        if len(text) <= room or text.isidentifier():
            return text
        self.assign(name := self._fresh(wanted), value, shape)
        return name

    def give(self, value: sp.Expr, shape: Shape) -> None:
        """Add `return value`."""
        self._statement("return ", value, shape)

    def give_tuple(self, values: Sequence[tuple[str, sp.Expr, Shape]]) -> None:
        """Return a tuple of (name, value, shape), naming the values if they do not fit a line."""
        for _, value, _ in values:
            self._prepare(value)
        short = sum(len(self._printer.shaped(v, s)) + 2 for _, v, s in values) <= WIDTH - 10
        texts = [self.value(v, s, name, WIDTH if short else 0) for name, v, s in values]
        if len(texts) == 1:
            self.lines.append(f"return ({texts[0]},)")
        elif len(line := f"return {', '.join(texts)}") <= WIDTH:
            self.lines.append(line)
        else:
            self.lines += layout.lines(layout.Group("return (", texts), WIDTH)

    def _prepare(self, node: sp.Expr, whole: bool = True) -> None:
        """Name the shared parts of an expression, innermost first."""
        if node in self._names:
            return
        for part in _operands(node):
            self._prepare(part)
        if whole and node in self._shared:
            self._name(node)

    def _name(self, node: sp.Expr) -> None:
        self.assign(self._fresh(label(node, self._names)), node)

    def _statement(self, start: str, value: sp.Expr, shape: Shape | None) -> None:
        self._prepare(value, whole=False)
        wraps = value.is_Add and value not in self._names and shape in (None, shape_of(value))
        while True:
            text = self._printer.shaped(value, shape) if shape else self._printer.text(value)
            if len(start + text) <= WIDTH:
                self.lines.append(start + text)
                return
            lines = self._printer.terms(value) if wraps else [text]
            parts = value.args if wraps else [value]
            widest = max(parts, key=lambda part: len(self._printer.text(part)))
            piece = self._largest_piece(widest)
            if piece is None or (wraps and max(map(len, lines)) <= WIDTH - 4):
                broken = (part for line in lines for part in _broken(line))
                self.lines += [f"{start}(", *(f"    {line}" for line in broken), ")"]
                return
            self._name(piece)

    def _largest_piece(self, node: sp.Expr) -> sp.Expr | None:
        pieces = [p for p in _operands(node) if p not in self._names and _worth_naming(p)]
        return max(pieces, key=lambda part: len(self._printer.text(part)), default=None)


def _broken(line: str) -> Iterator[str]:
    """An overlong product as several lines, each after the first starting with its operator."""
    while len(line) > WIDTH - 4:
        cuts = [
            match.start()
            for match in re.finditer(" [*/] ", line[: WIDTH - 2])
            if line.count("(", 0, match.start()) == line.count(")", 0, match.start())
        ]
        if not cuts:
            break
        yield line[: cuts[-1]]
        line = line[cuts[-1] + 1 :]
    yield line


def _operands(node: sp.Expr) -> Iterator[sp.Expr]:
    """The parts that are printed as values of their own: a denominator, not its reciprocal."""
    for part in node.args[3:] if isinstance(node, Draw) else node.args:
        if node.is_Add and part.as_coeff_Mul()[0].is_negative:
            yield -part
        elif node.is_Mul and part.is_Pow and part.exp.is_negative:
            yield part.base**-part.exp
        else:
            yield part


def _worth_naming(node: sp.Expr) -> bool:
    varies = node.free_symbols - {DIMENSION} or node.has(Draw)
    return bool(varies and node.args and not (-node).is_Symbol)
