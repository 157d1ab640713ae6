"""Prove the sign of a formula from the domains of its variables."""

import math
from collections.abc import Iterable

import sympy as sp

from expfam_generator.algebra.conditions import Domain, Structure
from expfam_generator.algebra.factoring import factor
from expfam_generator.algebra.hypergeometric import LambertW
from expfam_generator.algebra.normalise import terms
from expfam_generator.algebra.rational import Hidden, affordable
from expfam_generator.algebra.special import BesselRatio, MvPolygamma, Polygamma, Zeta
from expfam_generator.algebra.tensors import (
    DIMENSION,
    IDENTITIES,
    ROWS,
    Across,
    CumSum,
    Entry,
    Head,
    Inv,
    Last,
    MatVec,
    Outer,
    Roll,
    RowTotals,
    Total,
    shape_of,
)

# Functions whose values lie strictly between a bound and its negative.
_BOUNDED = {sp.atan: sp.pi / 2, sp.tanh: sp.S.One, sp.erf: sp.S.One}
_HIGHEST_ROOT = 6  # a square root beside a cube root; higher powers would pass the budget


class Signs:
    """Signs in the interior of the domains, where a square counts as positive.

    Each bounded variable is rewritten in a new positive one, p = s/(1 + s) for 0 < p < 1. A sum
    then has a sign if, over one denominator, all its terms share it.
    """

    def __init__(self, domains: Iterable[tuple[sp.Symbol, Domain]]) -> None:
        self._charts = {DIMENSION: 1 + sp.Symbol("@d", positive=True)}
        self._charts[ROWS] = 1 + sp.Symbol("@rows", positive=True)
        self._definite = set(IDENTITIES.values())
        for variable, domain in domains:
            if domain.structure in (Structure.POSITIVE_DEFINITE, Structure.CORRELATION):
                self._definite.add(variable)
            elif domain.structure is Structure.CORNER:
                self._add_corner(variable, domain.total.xreplace(self._charts))
            elif domain.structure is not Structure.CIRCLE:
                self._add_chart(variable, domain)

    def _add_corner(self, vector: sp.Symbol, bound: sp.Expr) -> None:
        """The entries, their running sums and their total each lie between 0 and the bound."""
        for i, part in enumerate((vector, CumSum(vector), Total(vector, DIMENSION))):
            kind = type(vector) if shape_of(part).rank else sp.Symbol
            free = kind(f"@{vector.name}@{i}", positive=True)
            self._charts[part] = bound * free / (1 + free)

    def _add_chart(self, variable: sp.Symbol, domain: Domain) -> None:
        free = type(variable)(f"@{variable.name}", positive=True)
        lower, upper = (bound.xreplace(self._charts) for bound in (domain.lower, domain.upper))
        if lower == -upper and upper.free_symbols:  # A root then stays a factor, and squares.
            self._charts[variable] = upper * (free - 1) / (free + 1)
        elif lower != -sp.oo and upper != sp.oo:
            self._charts[variable] = (lower + upper * free) / (1 + free)
        elif lower != -sp.oo:
            self._charts[variable] = lower + free
        elif upper != sp.oo:
            self._charts[variable] = upper - free

    def __call__(self, expression: sp.Expr) -> int | None:
        """1 or -1 if that is the sign everywhere (of every entry, or of a definite matrix)."""
        return self._sign(expression.xreplace(self._charts))

    def _sign(self, node: sp.Expr) -> int | None:
        if shape_of(node).is_square:
            return _shared(_times(self._sign(c), self._definiteness(m)) for c, m in terms(node))
        if node.is_Mul:
            return _times(*map(self._sign, node.args))
        if node.is_Add and isinstance(node - 1, LambertW):
            return 1
        if node.is_Add:
            return _shared(map(self._sign, node.args)) or self._sign_of_fraction(node)
        if node.is_Pow:
            return self._sign(node.base) if node.exp.is_odd else 1
        if isinstance(node, sp.log):
            return self._sign(node.args[0] - 1)
        if isinstance(node, Total):
            return 1 if _is_quadratic_form(node.args[0]) else self._sign(node.args[0])
        if isinstance(node, Across | RowTotals) or (
            isinstance(node, Entry) and len(node.args) == 2
        ):
            return self._sign(node.args[0])
        if isinstance(
            node, Head | Last | Roll | CumSum | LambertW | sp.sinh | sp.tanh | sp.atan | sp.erf
        ):
            return self._sign(node.args[0])
        if isinstance(node, Polygamma | MvPolygamma) and node.args[0] > 0:
            return 1 if node.args[0].is_odd else -1
        if isinstance(node, Zeta):
            return 1 if node.args[2] == 0 else None
        if isinstance(node, sp.exp | sp.cosh | sp.Abs | BesselRatio):
            return 1
        return 1 if node.is_positive else -1 if node.is_negative else None

    def _sign_of_fraction(self, total: sp.Expr) -> int | None:
        if total.is_number:
            return 1 if total.is_positive else -1 if total.is_negative else None
        growth = [term for term in total.args if term.as_coeff_Mul()[1].func is sp.exp]
        constant, varying = total.as_coeff_Add()
        for term in growth:
            scale, power = term.as_coeff_Mul()
            if constant == -scale:  # c (exp(u) - 1) has the sign of c u
                parts = [scale * power.args[0], *([varying - term] if varying != term else [])]
                if (side := _shared(map(self._sign, parts))) or len(parts) == 1:
                    return side
        if (order := _order_of_roots(total)) > 1:  # a - b has the sign of a**n - b**n
            a, b = total.args
            if (side := self._sign(a)) and side == self._sign(-b):
                return _times(side, self._sign((side * a) ** order - (-side * b) ** order))
        for i, call in enumerate(sp.ordered(total.atoms(*_BOUNDED))):
            free = sp.Symbol(f"@bounded{i}", positive=True)
            total = total.xreplace({call: _BOUNDED[call.func] * (free - 1) / (free + 1)})
        table = Hidden()
        hidden = table.hide(total)
        if not affordable(hidden):
            return None
        return _times(
            *(
                _shared(self._sign(table.reveal(term)) for term in sp.Add.make_args(side))
                for side in map(sp.expand, sp.fraction(factor(hidden)))
            )
        )

    def _definiteness(self, matrix: sp.Expr) -> int | None:
        if isinstance(matrix, Inv) or matrix in self._definite:
            return 1
        return 1 if isinstance(matrix, Outer) and matrix.args[0] == matrix.args[1] else None


def _order_of_roots(total: sp.Expr) -> int:
    """The power that clears the roots from both terms of a sum of two; 1 for any other sum."""
    powers = [f.exp for term in total.args for f in sp.Mul.make_args(term) if f.is_Pow]
    order = math.lcm(*(power.q for power in powers if power.is_Rational))
    return order if len(total.args) == 2 and order <= _HIGHEST_ROOT else 1


def _is_quadratic_form(entries: sp.Expr) -> bool:
    """Whether the entries are those of u * (M^-1 u); only positive definite M are inverted."""
    return any(
        isinstance(product.args[0], Inv) and entries == product * product.args[1]
        for product in entries.atoms(MatVec)
    )


def _times(*signs: int | None) -> int | None:
    return None if None in signs else (-1) ** signs.count(-1)


def _shared(signs: Iterable[int | None]) -> int | None:
    distinct = set(signs)
    return distinct.pop() if len(distinct) == 1 else None
