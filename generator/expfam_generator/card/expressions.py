"""Build sympy expressions from formulas, by walking their syntax trees. Nothing is executed."""

import ast
import inspect
import operator
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from decimal import Decimal, InvalidOperation
from itertools import pairwise

import sympy as sp

from expfam_generator.algebra.indicators import choice, indicator
from expfam_generator.algebra.tensors import Shape, ShapeError, shape_of
from expfam_generator.card import limits
from expfam_generator.card.functions import CONSTANTS, FUNCTIONS, Builder, usage
from expfam_generator.card.guards import TOO_MANY_DIGITS, check_finite, check_power, check_value
from expfam_generator.card.indexing import indexed
from expfam_generator.card.spellings import OTHER_SPELLINGS, SYNONYMS
from expfam_generator.card.syntax import parse_tree, too_deep
from expfam_generator.errors import FormulaError, suggestion

_ARITHMETIC = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.Pow: operator.pow,
}
_INFINITE = ("sum", "summation", "nsum", "series", "integral", "integrate", "quad")
_RELATIONS = {ast.Lt: "<", ast.LtE: "<=", ast.Gt: ">", ast.GtE: ">=", ast.Eq: "==", ast.NotEq: "!="}


@dataclass(frozen=True)
class Comparison:
    """`left relation right`. The relation is <, <=, == or !=: `a > b` is held as `b < a`."""

    left: sp.Expr
    relation: str
    right: sp.Expr


def parse_expression(
    text: str,
    scope: Mapping[str, sp.Expr],
    functions: Mapping[str, Builder] | None = None,
    misplaced: Mapping[str, str] | None = None,
    dimension: int | None = None,
    let: Mapping[str, str] | None = None,
    whole: Collection[sp.Symbol] = (),
) -> sp.Expr:
    """The value of a formula, or a `FormulaError`.

    `scope` gives the names, and hides constants of the same name. `functions` adds to the format's
    own: each takes expressions, and its name may be dotted. `misplaced` says, of names that exist
    elsewhere on the card, why they cannot be used here. `dimension` is d, if it is pinned, and
    `let` holds the text of named subexpressions. The symbols in `whole` are whole numbers.
    """
    tree, source = parse_tree(text)
    walker = Walker(source, scope, functions or {}, misplaced or {}, dimension, let or {}, whole)
    return walker.value(tree)


def parse_comparisons(
    text: str,
    scope: Mapping[str, sp.Expr],
    functions: Mapping[str, Builder] | None = None,
    misplaced: Mapping[str, str] | None = None,
) -> tuple[Comparison, ...]:
    """The comparisons in text such as `0 < a <= 1, b == c and u > v`, one for each sign."""
    tree, source = parse_tree(text)
    walker = Walker(source, scope, functions or {}, misplaced or {})
    return tuple(item for clause in clauses(tree) for item in walker.comparisons(clause))


def clauses(tree: ast.expr) -> list[ast.expr]:
    """The parts that commas or `and` join."""
    if isinstance(tree, ast.Tuple | ast.BoolOp):
        parts = tree.elts if isinstance(tree, ast.Tuple) else tree.values
        return [clause for part in parts for clause in clauses(part)] or [tree]
    return [tree]


@dataclass
class Walker:
    """Builds the values of one formula's syntax tree."""

    source: str
    scope: Mapping[str, sp.Expr]
    functions: Mapping[str, Builder]
    misplaced: Mapping[str, str]
    dimension: int | None = None
    let: Mapping[str, str] = field(default_factory=dict)
    whole: Collection[sp.Symbol] = ()
    _named: dict[str, sp.Expr | None] = field(default_factory=dict)  # None while being built
    _depth: int = 0
    _calls: int = 0

    def value(self, node: ast.expr) -> sp.Expr:
        """The expression that a node stands for."""
        self._depth += 1
        if self._depth > limits.FORMULA_DEPTH:
            raise too_deep()
        try:
            result = check_value(self._build(node))
        except ShapeError as error:
            raise FormulaError(f"in `{self._quote(node)}`: {error}") from None
        except (ArithmeticError, TypeError):
            # sympy learns signs at low precision, where log(1 + 1e-20) is 0, and then fails.
            cause = f"cannot tell the sign of a constant in `{self._quote(node)}`; simplify it"
            raise FormulaError(cause) from None
        self._depth -= 1
        return result

    def comparisons(self, node: ast.expr) -> list[Comparison]:
        """The links of a chain such as `a < b <= c`."""
        if not isinstance(node, ast.Compare):
            raise FormulaError(f"expected a comparison such as `a < b`, not `{self._quote(node)}`")
        sides = [self.value(side) for side in (node.left, *node.comparators)]
        found = []
        for sign, (left, right) in zip(node.ops, pairwise(sides), strict=True):
            relation = _RELATIONS[type(sign)]
            if relation.startswith(">"):
                left, relation, right = right, relation.replace(">", "<"), left
            found.append(Comparison(left, relation, right))
        return found

    def _text(self, node: ast.expr) -> str:
        return self.source.encode()[node.col_offset : node.end_col_offset].decode()

    def _quote(self, node: ast.expr) -> str:
        text = self._text(node)
        return text if len(text) <= 60 else f"{text[:57]}..."

    def _build(self, node: ast.expr) -> sp.Expr:
        match node:
            case ast.Constant(value=int() | float()):
                return self._number(node)
            case ast.Name():
                return self._name(node.id)
            case ast.UnaryOp(op=ast.USub()):
                return -self.value(node.operand)
            case ast.UnaryOp(op=ast.UAdd()):
                return self.value(node.operand)
            case ast.BinOp():
                return self._chain(node)
            case ast.Call():
                return self._call(node)
            case ast.Attribute():
                hint = _hint(node.attr, [*self.scope, *CONSTANTS])
                raise FormulaError(f"unknown name `{self._quote(node)}`{hint}")
            case ast.Tuple():
                raise FormulaError(
                    "expected one formula, found a comma; decimals take a point, and a list takes "
                    "square brackets"
                )
            case ast.Compare() | ast.BoolOp():
                return sp.Mul(*self._tests(node))
            case ast.Subscript():
                value = self.value(node.value)
                try:
                    return indexed(value, node.slice, self.dimension)
                except FormulaError as error:
                    raise FormulaError(f"in `{self._quote(node)}`: {error}") from None
        raise FormulaError(f"`{self._quote(node)}` is not allowed in a formula")

    def _number(self, node: ast.Constant) -> sp.Expr:
        if isinstance(node.value, int):
            return sp.Integer(node.value)
        try:
            number = Decimal(self._text(node))
        except InvalidOperation:  # an exponent beyond even Decimal's range
            raise FormulaError(TOO_MANY_DIGITS) from None
        if abs(number.adjusted()) > limits.DIGITS:
            raise FormulaError(TOO_MANY_DIGITS)
        return sp.Rational(*number.as_integer_ratio())

    def _name(self, name: str) -> sp.Expr:
        if name in self.scope:
            return self.scope[name]
        if name in self.let:
            return self._subexpression(name)
        if name in self.misplaced:
            raise FormulaError(f"`{name}` cannot be used here: {self.misplaced[name]}")
        if name in CONSTANTS:
            return CONSTANTS[name]
        if name in FUNCTIONS:
            call = usage(name, FUNCTIONS[name].build)
            raise FormulaError(f"`{name}` is not defined here, except as the function {call}")
        known = f"; the names here are {', '.join(self.scope)}" if self.scope else ""
        hint = _hint(name, [*self.scope, *self.let, *CONSTANTS]) or known
        raise FormulaError(f"unknown name `{name}`{hint}")

    def _subexpression(self, name: str) -> sp.Expr:
        """Built once for each formula, so that a named draw is one draw."""
        if name not in self._named:
            self._named[name] = None
            tree, source = parse_tree(self.let[name])
            try:
                self._named[name] = replace(self, source=source).value(tree)
            except FormulaError as error:
                raise FormulaError(f"in `{name}`, under `let`: {error}") from None
        if (value := self._named[name]) is None:
            raise FormulaError(f"`{name}` is defined through itself")
        return value

    def _chain(self, node: ast.BinOp) -> sp.Expr:
        """A run such as `a + b - c`, in a loop, since its length is not nesting."""
        steps = [node]
        while isinstance(steps[-1].left, ast.BinOp):
            steps.append(steps[-1].left)
        result = self.value(steps[-1].left)
        for step in reversed(steps):
            right = self.value(step.right)
            try:
                result = check_value(_operate(step.op, result, right, self.whole))
            except (FormulaError, ShapeError) as error:
                raise FormulaError(f"in `{self._quote(step)}`: {error}") from None
        return result

    def _call(self, node: ast.Call) -> sp.Expr:
        name = self._text(node.func).replace(" ", "")
        build = self._function(name, node)
        if node.keywords:
            raise FormulaError(f"give arguments by position, as in {usage(name, build)}")
        try:
            inspect.signature(build).bind(*node.args)
        except TypeError:
            count = f"{len(node.args)} argument{'s' * (len(node.args) != 1)}"
            raise FormulaError(f"{usage(name, build)} cannot take {count}") from None
        self._calls += 1
        if self._calls > limits.CALL_DEPTH:
            raise FormulaError(f"calls are limited to {limits.CALL_DEPTH} levels of nesting")
        if name == "where":
            result = self._choose(*node.args)
        else:
            arguments = [self.value(argument) for argument in node.args]
            try:
                check_finite(*arguments)
                result = check_value(build(*arguments))
            except FormulaError as error:
                raise FormulaError(f"in `{self._quote(node)}`: {error}") from None
        self._calls -= 1
        return result

    def _function(self, name: str, node: ast.Call) -> Builder:
        if name in self.functions:
            return self.functions[name]
        if name in FUNCTIONS:
            return FUNCTIONS[name].build
        is_value = name in self.scope or name in self.misplaced or name in CONSTANTS
        is_value |= name in self.let
        if name in SYNONYMS and not is_value:
            return FUNCTIONS[SYNONYMS[name]].build
        if is_value or not isinstance(node.func, ast.Name | ast.Attribute):
            before = self._quote(node.func)
            raise FormulaError(f"`{before}` is not a function; a product needs `*` before the `(`")
        prefix, _, last = name.rpartition(".")
        methods = [known for known in self.functions if known.startswith(f"{prefix}.")]
        if methods:
            bare = [method.removeprefix(f"{prefix}.") for method in methods]
            hint = suggestion(last, bare) or f"; the methods are {', '.join(bare)}"
            raise FormulaError(f"unknown method `{name}`{hint}")
        if prefix in self.misplaced:
            raise FormulaError(f"`{name}` cannot be used here: {self.misplaced[prefix]}")
        if last.lower() in _INFINITE and (len(node.args) > 1 or "sum" not in last.lower()):
            raise FormulaError(
                f"a formula cannot hold a series or an integral such as `{name}(...)`; if this is "
                "F, leave F out, and it is summed or integrated over the support"
            )
        hint = _hint(last, [*FUNCTIONS, *self.functions])
        if last.lower() not in OTHER_SPELLINGS and last not in (*FUNCTIONS, *SYNONYMS):
            hint += " If not, we" if hint else "; we"
            hint += " lack it. If it is for F, leave F out, and it is summed or integrated"
        raise FormulaError(f"unknown function `{name}`{hint}")

    def _tests(self, node: ast.expr) -> list[sp.Expr]:
        """An indicator for each link of a condition."""
        links = [link for part in clauses(node) for link in self.comparisons(part)]
        check_finite(*(side for link in links for side in (link.left, link.right)))
        return [check_value(indicator(link.left, link.relation, link.right)) for link in links]

    def _choose(self, test: ast.expr, yes: ast.expr, no: ast.expr) -> sp.Expr:
        result, otherwise = self.value(yes), self.value(no)
        for link in reversed(self._tests(test)):
            result = check_value(choice(link, result, otherwise))
        return result


def _operate(
    sign: ast.operator, left: sp.Expr, right: sp.Expr, whole: Collection[sp.Symbol]
) -> sp.Expr:
    if type(sign) not in _ARITHMETIC:
        raise FormulaError("the operators are +, -, *, / and **")
    check_finite(left, right)
    if isinstance(sign, ast.Div):
        if shape_of(right) is Shape.MATRIX:
            raise ShapeError("cannot divide by a matrix; use inv")
        if right.is_zero:
            raise FormulaError("this divides by zero")
    if isinstance(sign, ast.Pow):
        if left == -1 and right.xreplace({n: sp.Dummy(integer=True) for n in whole}).is_integer:
            return sp.cos(sp.pi * right)
        check_power(left, right)
    return _ARITHMETIC[type(sign)](left, right)


def _hint(word: str, known: list[str]) -> str:
    if word in SYNONYMS:
        return f"; write `{SYNONYMS[word]}`"
    if word.lower() in OTHER_SPELLINGS:
        return f"; write `{OTHER_SPELLINGS[word.lower()]}`"
    return suggestion(word, known)
