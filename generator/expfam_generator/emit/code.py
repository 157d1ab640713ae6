"""Print one expression as Python over an arithmetic `xp`, with broadcasting made explicit."""

from collections.abc import Mapping, Sequence

import sympy as sp

from expfam_generator.algebra import integrals
from expfam_generator.algebra import tensors as tn
from expfam_generator.algebra.special import ELEMENTARY, Polygamma, Special
from expfam_generator.algebra.tensors import (
    DIMENSION,
    IDENTITIES,
    ROWS,
    Draw,
    Shape,
    shape_of,
)
from expfam_generator.stabilise.functions import Bracket, LogDetGap
from expfam_generator.stabilise.rewrite import Inner, Mahalanobis
from expfam_runtime.sampling import OWN_DRAWS

# How tightly a piece of text binds.
SUM, PRODUCT, POWER, ATOM = range(4)
Text = tuple[str, int]


class RowSum(tn.Transparent):
    """RowSum(u): the weighted sum of u over the rows of a data set."""


class RowSumOuter(tn.Operation):
    """RowSumOuter(u): the weighted sum of u u' over the rows, as one matrix product."""

    result = Shape.MATRIX


class Ravel(tn.Operation):
    """Ravel(M): the entries of a matrix as one vector."""

    result = Shape.VECTOR


_CONSTANTS = {
    sp.pi: "xp.pi",
    sp.E: "xp.exp(1)",
    sp.EulerGamma: "xp.euler_gamma",
    sp.oo: "xp.inf",
    -sp.oo: "(-xp.inf)",
    **{value: f"xp.identity({shape.length})" for shape, value in IDENTITIES.items()},
}
_V, _M = Shape.VECTOR, Shape.MATRIX
# Each tensor operation's text, and the shapes that its arguments must have.
_OPERATIONS: dict[type, tuple[str, tuple[Shape, ...]]] = {
    RowSumOuter: ("rows.sum_outer({})", (_V,)),
    tn.Trace: ("xp.trace({})", (_M,)),
    tn.LogDet: ("xp.logdet({})", (_M,)),
    tn.Inv: ("xp.inv({})", (_M,)),
    tn.Cholesky: ("xp.cholesky({})", (_M,)),
    Mahalanobis: ("xp.mahalanobis_squared({}, {})", (_M, _V)),
    tn.MatVec: ("xp.matvec({}, {})", (_M, _V)),
    tn.Outer: ("xp.outer({}, {})", (_V, _V)),
    tn.Transpose: ("xp.transpose({})", (Shape.RECTANGLE,)),
    tn.RowTotals: ("xp.total({})", (Shape.RECTANGLE,)),
    tn.Across: ("xp.outer({}, xp.ones(d))", (Shape.COLUMN,)),
    Ravel: ("_ravel({})", (Shape.RECTANGLE,)),
    tn.CumSum: ("_cumsum(xp, {})", (_V,)),
    tn.Append: ("xp.append({}, {})", (Shape.SHORT, Shape.SCALAR)),
}


def is_plain(node: sp.Expr) -> bool:
    """Whether Python's own numbers compute it exactly: a polynomial in d with dyadic numbers."""
    if node.is_Rational:
        return bool(node.q & (node.q - 1) == 0 and node.q < 2**20)
    if node.is_Pow:
        return is_plain(node.base) and bool(node.exp.is_Integer and node.exp > 0)
    return node in (DIMENSION, ROWS) or (
        (node.is_Add or node.is_Mul) and all(map(is_plain, node.args))
    )


class Printer:
    """Prints expressions in which the parts listed in `names` are already variables."""

    def __init__(self, names: Mapping[sp.Expr, str], data: Sequence[sp.Symbol] = ()) -> None:
        self._names = names
        self._data = data

    def text(self, node: sp.Expr, binding: int = SUM) -> str:
        """The expression, in brackets if it binds less tightly than `binding`."""
        text, own = (self._names[node], ATOM) if node in self._names else self.definition(node)
        return f"({text})" if own < binding else text

    def shaped(self, node: sp.Expr, shape: Shape, binding: int = SUM) -> str:
        """The expression as a value of the arithmetic, of the given shape even if it cancelled."""
        if shape_of(node).rank or not shape.rank:
            return f"xp.number({self.text(node)})" if is_plain(node) else self.text(node, binding)
        ones = ", ".join(f"xp.ones({self.text(axis)})" for axis in shape.axes)
        ones = f"xp.outer({ones})" if shape.rank == 2 else ones
        text = f"{self._spread(node, shape.rank, PRODUCT)} * {ones}"
        return f"({text})" if binding > PRODUCT else text

    def _spread(self, node: sp.Expr, rank: int, binding: int) -> str:
        """An operand of an entry-by-entry operation on values of the given rank."""
        varies = node.free_symbols - {DIMENSION, ROWS} or node.has(Draw)
        if rank == 0 or shape_of(node).rank or not varies:
            return self.text(node, binding)
        return f"{self.text(node, ATOM)}[...{', None' * rank}]"

    def definition(self, node: sp.Expr) -> Text:
        """The expression written out, even if it has a name."""
        if node in _CONSTANTS:
            return _CONSTANTS[node], ATOM
        if node.is_Symbol:
            return node.name, ATOM
        if node.is_Rational:
            if not is_plain(node):
                return f"xp.number({node.p}) / {node.q}", PRODUCT
            return repr(node.p if node.q == 1 else float(node)), PRODUCT if node < 0 else ATOM
        if node.is_Add:
            return " ".join(self.terms(node)), SUM
        if node.is_Mul or (node.is_Pow and node.exp.is_negative):
            return self._product(node), PRODUCT
        if node.is_Pow:
            return self._power(node)
        return self._call(node)

    def terms(self, total: sp.Expr) -> list[str]:
        """The terms of a sum with their signs: those free of the data first, and a plus first."""
        rank = shape_of(total).rank
        parts = total.as_ordered_terms()
        if rank and len(scalars := [part for part in parts if not shape_of(part).rank]) > 1:
            parts = [*(part for part in parts if part not in scalars), sp.Add(*scalars)]
        if len(parts) > 2:
            parts.sort(key=lambda part: part.has(*self._data))
        negative = [
            part not in self._names and part.as_coeff_Mul()[0].is_negative for part in parts
        ]
        if negative[0] and not all(negative) and (len(parts) == 2 or not total.has(*self._data)):
            first = negative.index(False)
            parts.insert(0, parts.pop(first))
            negative.insert(0, negative.pop(first))
        texts = [
            ("- " if minus else "+ ") + self._spread(-part if minus else part, rank, PRODUCT)
            for part, minus in zip(parts, negative, strict=True)
        ]
        return [texts[0].removeprefix("+ ").replace("- ", "-", int(negative[0])), *texts[1:]]

    def _product(self, node: sp.Expr) -> str:
        number, rest = node.as_coeff_Mul(rational=True)
        above, below = [sp.Integer(abs(number.p))], [sp.Integer(number.q)]
        for factor in rest.as_ordered_factors():
            if factor.is_Pow and factor.exp.is_negative and factor not in self._names:
                below.append(factor.base**-factor.exp)
            else:
                above.append(factor)
        rank = shape_of(node).rank
        top, bottom = (self._factors(side, rank) for side in (above, below))
        text = " * ".join(top) or "1"
        if all(map(is_plain, above + below)) and not is_plain(node):
            text = f"xp.number({text})"
        if bottom:
            text += f" / {bottom[0]}" if len(bottom) == 1 else f" / ({' * '.join(bottom)})"
        return f"-{text}" if number < 0 else text

    def _factors(self, factors: Sequence[sp.Expr], rank: int) -> list[str]:
        factors = sorted((f for f in factors if f != 1), key=lambda f: f.has(*self._data))
        scalars = [factor for factor in factors if not shape_of(factor).rank]
        if rank and len(scalars) > 1 and sp.Tuple(*scalars).free_symbols - {DIMENSION, ROWS}:
            joined = " * ".join(self.text(factor, POWER) for factor in scalars)
            rest = [self.text(factor, POWER) for factor in factors if factor not in scalars]
            return [f"({joined})[...{', None' * rank}]", *rest]
        return [self._spread(factor, rank, POWER) for factor in factors]

    def _power(self, node: sp.Expr) -> Text:
        base, power = node.args
        if power == sp.S.Half:
            return f"xp.sqrt({self.text(base)})", ATOM
        rank = shape_of(node).rank
        inexact = is_plain(base) and not is_plain(node)
        left = self.shaped(base, Shape.SCALAR) if inexact else self._spread(base, rank, ATOM)
        right = self._spread(power, rank, ATOM)
        simple = all(
            text.replace(".", "_").isidentifier() or text.isdigit() for text in (left, right)
        )
        return f"{left}**{right}" if simple else f"{left} ** {right}", POWER

    def _call(self, node: sp.Expr) -> Text:
        if isinstance(node, Draw):
            return self._draw(node), ATOM
        if isinstance(node, integrals.Integrated | integrals.OfIntegral):
            return self._integral(node), ATOM
        if isinstance(node, Bracket):
            return self.text(node.args[0]), SUM
        if isinstance(node, LogDetGap):
            return f"xp.logdet_gap({', '.join(map(self.text, node.args))})", ATOM
        if isinstance(node, tn.Operation):
            return self._operation(node)
        rank = shape_of(node).rank
        arguments = [self._spread(argument, rank, SUM) for argument in node.args]
        if isinstance(node, sp.Abs):
            return f"abs({arguments[0]})", ATOM
        if isinstance(node, Polygamma) and node.args[0] == 0:
            return f"xp.digamma({arguments[1]})", ATOM
        if isinstance(node, RowSum):
            return f"rows.sum({arguments[0]})", ATOM
        name = node.runtime if isinstance(node, Special) else ELEMENTARY[node.func]
        return f"xp.{name}({', '.join(arguments)})", ATOM

    def _operation(self, node: sp.Expr) -> Text:
        first = node.args[0]
        if type(node) in _OPERATIONS:
            pattern, shapes = _OPERATIONS[type(node)]
            return pattern.format(*map(self.shaped, node.args, shapes)), ATOM
        if isinstance(node, tn.Total):
            shape = Shape.counting(node.args[1])
            return "xp.total(" * shape.rank + self.shaped(first, shape) + ")" * shape.rank, ATOM
        if isinstance(node, Inner):
            text = f"xp.inner({self.text(first)}, {self.text(node.args[1])})"
            return (f"xp.total({text})" if shape_of(first).rank == 2 else text), ATOM
        if isinstance(node, tn.Head | tn.Last):
            entries = ":-1" if isinstance(node, tn.Head) else "-1"
            return f"{self.shaped(first, _V, ATOM)}[..., {entries}]", ATOM
        if isinstance(node, tn.Entry):
            value = self.shaped(first, (_V, _M)[len(node.args) - 2], ATOM)
            return f"{value}[..., {', '.join(map(str, node.args[1:]))}]", ATOM
        if isinstance(node, tn.Roll):
            shift = f"{'+' if node.args[1] > 0 else '-'} {abs(node.args[1])}"
            return f"{self.shaped(first, _V, ATOM)}[..., [(i {shift}) % d for i in range(d)]]", ATOM
        if isinstance(node, tn.Diag):
            return (
                f"{self.shaped(first, _V, ATOM)}[..., None] * xp.identity({shape_of(node).length})",
                PRODUCT,
            )
        if isinstance(node, tn.Diagonal):
            return (
                f"xp.total({self.text(first, POWER)} * xp.identity({shape_of(node).length}))",
                ATOM,
            )
        if isinstance(node, tn.Hadamard):
            return " * ".join(self.text(factor, POWER) for factor in node.args), PRODUCT
        left = tn.MatMul(*node.args[:-1]) if node.args[2:] else first
        return f"xp.matmul({self.shaped(left, _M)}, {self.shaped(node.args[-1], _M)})", ATOM

    def _integral(self, node: sp.Expr) -> str:
        def listed(values: Sequence[sp.Expr], like: Sequence[sp.Symbol]) -> str:
            pairs = zip(values, like, strict=False)
            return ", ".join(
                "d" if s == DIMENSION else self.shaped(v, shape_of(s)) for v, s in pairs
            )

        if isinstance(node, integrals.Integrated):
            return f"xp.integral(_MEASURE, {listed(node.args, node.symbols)})"
        integral, *rest = node.args
        if isinstance(node, integrals.HessianTimes):
            return f"{self.text(integral)}.times({listed(rest[1:], integral.symbols)})[{rest[0]}]"
        reading = {integrals.LogIntegral: "log", integrals.Mean: "mean[{}]"}
        pattern = reading.get(type(node), "covariance[..., {}, {}]")
        return f"{self.text(integral)}.{pattern.format(*rest)}"

    def _draw(self, node: sp.Expr) -> str:
        method, _, _, *arguments = node.args
        shape = shape_of(node)
        rank = OWN_DRAWS[method.name][1] if method.name in OWN_DRAWS else 0
        rng = "rng" + "".join(f".entries({self.text(n)})" for n in shape.axes[: shape.rank - rank])
        if rank or not shape.rank:
            return f"{rng}.{method.name}({', '.join(map(self.text, arguments))})"
        entries = ", ".join(self._spread(argument, shape.rank, SUM) for argument in arguments)
        return f"{rng}.{method.name}({entries})"
