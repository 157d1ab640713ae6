"""Write a formula as it was typed: terms and factors in their order, and nothing simplified."""

import ast
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import sympy as sp

from expfam_generator.algebra.tensors import Shape, shape_of
from expfam_generator.card.cells import Typed
from expfam_generator.card.complexes import Complex, settled
from expfam_generator.card.expressions import Walker
from expfam_generator.card.published import QUOTED, SAMPLE_SIZE
from expfam_generator.card.spellings import SYNONYMS
from expfam_generator.card.syntax import parse_tree
from expfam_generator.typeset.formula.linear import is_linear
from expfam_generator.typeset.formula.lines import filled
from expfam_generator.typeset.formula.measure import applied, fenced, is_word, joined, width
from expfam_generator.typeset.formula.printer import Printer
from expfam_generator.typeset.formula.sets import inline
from expfam_generator.typeset.model import Lines

_OPERATORS = {
    **{name: f"\\{name}" for name in ("log", "exp", "sin", "cos", "tan", "sinh", "cosh", "tanh")},
    **{f"a{name}": rf"\arc{name}" for name in ("sin", "cos", "tan")},
    **{f"a{name}": rf"\operatorname{{ar{name}}}" for name in ("sinh", "cosh", "tanh")},
    "det": r"\det",
    "logdet": r"\log\det",
    "trace": r"\operatorname{tr}",
}
#: Functions that are written as a name and brackets.
NAMES = {
    "gamma": r"\Gamma",
    "lgamma": r"\log\Gamma",
    "beta": "B",
    "lbeta": r"\log B",
    "digamma": r"\psi",
    "trigamma": r"\psi'",
    **{name: rf"\operatorname{{{name}}}" for name in ("erf", "erfc")},
}
_OF_MATRICES = ("det", "logdet", "trace")
_SIGNS = {ast.Add: "+", ast.Sub: "-"}


@dataclass(frozen=True)
class AsTyped:
    """A place in a typed formula. What has no rule here is left to the printer."""

    printer: Printer
    walker: Walker
    names: Mapping[str, str] = field(default_factory=dict)  # of functions, in place of `NAMES`

    def value(self, node: ast.expr) -> sp.Expr:
        """The value of a part."""
        return self.walker.value(node)

    def terms(self, node: ast.expr) -> list[str]:
        """The terms of a whole formula, each with its sign."""
        value = self.value(node)
        if self.printer.entry is None and not is_linear(value):
            if _name_of(node) == "append":
                return [
                    fenced(r",\;".join(" ".join(self.terms(part)) for part in _arguments(node)))
                ]
            inner = self._by_entry(shape_of(value))
            return [fenced(inner.write(node)) + inner._range(shape_of(value))]
        later: list[str] = []
        while isinstance(node, ast.BinOp) and type(node.op) in _SIGNS:
            later.insert(0, f"{_SIGNS[type(node.op)]} {self.factor(node.right, closed=False)}")
            node = node.left
        return [self.write(node), *later]

    def write(self, node: ast.expr, closed: bool = False) -> str:
        """A part. It is `closed` if a factor follows, which an operator must not swallow."""
        match node:
            case ast.BinOp(op=ast.Add() | ast.Sub()):
                return " ".join(self.terms(node))
            case ast.UnaryOp(op=ast.USub()):
                return "-" + self.factor(node.operand, closed)
            case ast.BinOp(op=ast.Mult()):
                first = self.write if isinstance(node.left, ast.UnaryOp) else self.factor
                return _product(first(node.left, True), self.factor(node.right, closed))
            case ast.BinOp(op=ast.Div()) if self.printer.in_script:
                return f"{self.factor(node.left)}/{self.atom(node.right)}"
            case ast.BinOp(op=ast.Div()):
                return rf"\frac{{{self.write(node.left)}}}{{{self.write(node.right)}}}"
            case ast.BinOp(op=ast.Pow()) if not self._is_plain(node):
                return f"{self.atom(node.left, bare=True)}^{{{self._script(node.right)}}}"
            case ast.Call() if text := self._call(_name_of(node), node.args, closed):
                return text
        text = inline(self.printer, self.value(node))
        return text if self._is_plain(node) else fenced(text)

    def factor(self, node: ast.expr, closed: bool = True) -> str:
        """In brackets if it is a sum, or begins with a sign."""
        is_sum = isinstance(node, ast.BinOp) and type(node.op) in _SIGNS
        is_sum |= self.printer.in_script and closed and _is(node, ast.Div)
        if is_sum or (text := self.write(node, closed)).startswith("-"):
            return fenced(self.write(node))
        return text

    def atom(self, node: ast.expr, bare: bool = False) -> str:
        """In brackets unless it is one letter or number; if `bare`, one with no superscript."""
        text = self.write(node)
        is_atom = self._is_plain(node) and not (bare and "^" in text)
        return text if is_atom or _name_of(node) in ("norm", "abs") else fenced(text)

    def _is_plain(self, node: ast.expr) -> bool:
        """Whether it is a number, a letter, or a power of a letter by a number."""
        if isinstance(node, ast.Call) and _name_of(node) not in ("sqrt", "head", "last"):
            return False
        if isinstance(node, ast.BinOp) and not _is(node, ast.Pow):
            return False
        base, power = self.value(node).as_base_exp()
        parts = [part for part in ast.walk(node) if isinstance(part, ast.BinOp | ast.UnaryOp)]
        is_one = self.printer.is_letter(base) or (base.is_Atom and isinstance(node, _LEAVES))
        return bool(is_one and power.is_number and parts in ([], [node]) and power > 0)

    def _script(self, node: ast.expr) -> str:
        return replace(self, printer=replace(self.printer, in_script=True)).write(node)

    def _by_entry(self, shape: Shape) -> "AsTyped":
        return replace(self, printer=self.printer.by_entry(shape))

    def _range(self, shape: Shape) -> str:
        """The subscript that says over which entries this place runs."""
        last = f"<{self.printer.dimension}" * (shape is Shape.SHORT)
        return f"_{{{self.printer.entry}{last}}}"

    def _call(self, name: str, arguments: list[ast.expr], closed: bool) -> str:
        """A function's call, or nothing if it has no rule."""
        first = arguments[0]
        if name in _OPERATORS and not (self.printer.entry and name in _OF_MATRICES):
            text = self.write(first)
            if name == "exp" and width(small := self._script(first)) < 3 and "^" not in small:
                return f"e^{{{small}}}"
            bare = self._is_plain(first) or _name_of(first) in ("sqrt", "gamma", "beta")
            bare |= _is(first, ast.Div) and name != "exp" and not self.printer.in_script
            return (joined if bare and not closed else applied)(_OPERATORS[name], text)
        if name in NAMES:
            texts = map(self.write, arguments)
            return applied(self.names.get(name, NAMES[name]), ", ".join(texts))
        if name in ("total", "product", "sum", "average"):
            text = self._sum(name, first)
            return fenced(text) if closed else text
        match name:
            case "sqrt" if not isinstance(first, ast.Name):
                return rf"\sqrt{{{self.write(first)}}}"
            case "abs":
                return fenced(self.write(first), r"\lvert", r"\rvert")
            case "factorial":
                return self.atom(first, bare=True) + "!"
            case "binomial":
                return rf"\binom{{{self.write(first)}}}{{{self.write(arguments[1])}}}"
            case "derivative":
                top, bottom = map(self.factor, arguments)
                return rf"\frac{{\partial {top}}}{{\partial {bottom}}}"
        whole = replace(self, printer=replace(self.printer, entry=None))
        values = [self.value(argument) for argument in arguments]
        if name == "norm" and shape_of(values[0]).rank == 1:
            if is_linear(values[0]):
                return fenced(whole.write(first), r"\lVert", r"\rVert")
            inner = self._by_entry(shape_of(values[0]))
            return rf"\sqrt{{\sum_{{{inner.printer.entry}}}{inner.atom(first, True)}^{{2}}}}"
        is_whole = self.printer.entry is None and all(map(is_linear, values))
        return self._linear(name, arguments, shape_of(values[0]).rank) if is_whole else ""

    def _linear(self, name: str, arguments: list[ast.expr], rank: int) -> str:
        """A product of whole vectors and matrices, or nothing."""
        first, last = arguments[0], arguments[-1]
        match name:
            case "inv" | "transpose":
                return self.atom(first, bare=True) + ("^{-1}" if name == "inv" else r"^{\top}")
            case "matvec" | "matmul":
                return _product(self.factor(first), self.factor(last))
            case "outer":
                return _product(self.factor(first), self.atom(last, bare=True) + r"^{\top}")
            case "inner" if rank == 1:
                return _product(self.atom(first, bare=True) + r"^{\top}", self.factor(last))
        return ""

    def _sum(self, name: str, summand: ast.expr) -> str:
        """A sum or a product over the entries of a vector, or over the sample."""
        if name in ("total", "product"):
            inner = self._by_entry(shape := shape_of(self.value(summand)))
            sign = r"\sum" if name == "total" else r"\prod"
            sign += inner._range(shape)
        else:
            inner, size = replace(self, printer=self.printer.by_observation()), SAMPLE_SIZE
            sign = rf"\frac{{1}}{{{self.printer.write(size)}}}" * (name == "average")
            sign += rf"\sum_{{{inner.printer.observation}=1}}^{{{self.printer.write(size)}}}"
        return sign + inner.factor(summand, closed=False)


_LEAVES = (ast.Name, ast.Constant)


def as_typed(
    printer: Printer, lead: str, typed: Typed, limit: float, names: Mapping[str, str] | None = None
) -> Lines:
    """`lead`, then a formula or a chain of equations, on as many lines as it takes."""
    tree, source = parse_tree(typed.text)
    card = printer.notation.card
    walker = Walker(source, typed.names, QUOTED, {}, card.dimension, card.let)
    writer, pieces = AsTyped(printer, walker, names or {}), list[str]()
    sides = [tree]
    if typed.is_equation and isinstance(tree, ast.Compare):
        sides = [tree.left, *tree.comparators]
    for side in sides:
        parts = (part for part in ast.walk(side) if isinstance(part, ast.Name | ast.Call))
        if any(_is_complex(part, typed) for part in parts):  # only its real form can be printed
            first, rest = inline(printer, settled(walker.value(side))), list[str]()
        else:
            first, *rest = writer.terms(side)
        pieces += ["= " * bool(pieces) + first, *rest]
    return filled(lead, pieces, limit)


def _is_complex(node: ast.expr, typed: Typed) -> bool:
    if isinstance(node, ast.Name):
        return isinstance(typed.names.get(node.id), Complex)
    return _name_of(node) == "complex"


def _name_of(node: ast.expr) -> str:
    """The name of the function that a node calls, if it does."""
    if isinstance(node, ast.Call) and isinstance(node.func, ast.Name):
        return SYNONYMS.get(node.func.id, node.func.id)
    return ""


def _arguments(node: ast.expr) -> list[ast.expr]:
    return node.args if isinstance(node, ast.Call) else []


def _is(node: ast.expr, operator: type[ast.operator]) -> bool:
    return isinstance(node, ast.BinOp) and isinstance(node.op, operator)


def _product(left: str, right: str) -> str:
    """Side by side, with a dot before a number and a thin space round words, roots and bars."""
    if right[0].isdigit() or (left.isdigit() and right.startswith(r"\frac")):
        return joined(left, r"\cdot", right)
    apart = is_word(left) or is_word(right) or left.startswith(r"\sqrt") or left.endswith("!")
    return joined(left, r"\," * (apart or r"\sqrt" in left[-12:]), right)
