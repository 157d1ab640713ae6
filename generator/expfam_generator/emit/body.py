"""Lay formulas out as statements: shared and overlong parts get names, and long sums wrap."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

import sympy as sp

from expfam_generator.algebra.tensors import (
    DIMENSION,
    ROWS,
    Draw,
    MatMul,
    Shape,
    shape_of,
)
from expfam_generator.emit import layout
from expfam_generator.emit.code import Printer
from expfam_generator.emit.names import Names, label

WIDTH = layout.LINE - 4


class Body:
    """The statements of one function, which compute some expressions."""

    def __init__(self, names: Names, data: Sequence[sp.Symbol] = ()) -> None:
        self.lines: list[str] = []
        self._fresh = names.fresh
        self._names: dict[sp.Expr, str] = {}
        self._shared: set[sp.Expr] = set()
        self._printer = Printer(self._names, data)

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
    if isinstance(node, MatMul) and node.args[2:]:  # It is multiplied from the left.
        yield from (MatMul(*node.args[:-1]), node.args[-1])
        return
    for part in node.args[3:] if isinstance(node, Draw) else node.args:
        if node.is_Add and part.as_coeff_Mul()[0].is_negative:
            yield -part
        elif node.is_Mul and part.is_Pow and part.exp.is_negative:
            yield part.base**-part.exp
        else:
            yield part


def _worth_naming(node: sp.Expr) -> bool:
    varies = node.free_symbols - {DIMENSION, ROWS} or node.has(Draw)
    return bool(varies and node.args and not (-node).is_Symbol)
