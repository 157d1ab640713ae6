"""What is integrated, and how to tell from a tail whether its integral is finite."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import sympy as sp
from mpmath import mp

from expfam_generator.algebra.indicators import Indicator
from expfam_generator.algebra.special import Where
from expfam_generator.algebra.tensors import inner, shape_of
from expfam_generator.card.model import Card
from expfam_generator.reference.coordinates import entries, size
from expfam_generator.reference.evaluate import Number, Values, evaluate_all
from expfam_generator.reference.functions import FLOAT, PRECISE, Numbers
from expfam_generator.reference.points import with_natural


class Divergent(ArithmeticError):
    """The mass is infinite. The message says where.

    It is `certain` if the tail still rises very far out. One that is flat there may yet turn down.
    """

    def __init__(self, where: str, *, certain: bool = False) -> None:
        super().__init__(where)
        self.certain = certain


def exponent(card: Card) -> sp.Expr:
    """<t(x), theta> + k(x)."""
    pairs = zip(card.t, card.theta, strict=True)
    return sp.Add(*(inner(t, theta, shape_of(theta)) for t, theta in pairs), card.k)


class Integrand:
    """The unnormalised log density of one member, and the features whose moments are wanted."""

    def __init__(self, card: Card, member: Values, expressions: Sequence[sp.Expr]) -> None:
        self.card = card
        self.values = with_natural(card, member)
        self._given = {
            PRECISE: self.values,
            FLOAT: {symbol: FLOAT.convert(value) for symbol, value in self.values.items()},
        }
        self._expressions = (exponent(card), *map(sp.S, expressions))
        self.width = sum(size(shape_of(item), member) for item in self._expressions[1:])

    def at(self, expressions: Sequence[sp.Expr], nodes: Values, numbers: Numbers) -> Number:
        """The entries of some expressions as columns, with a row for each node."""
        count = len(next(iter(nodes.values())))
        results = evaluate_all(expressions, {**self._given[numbers], **nodes}, numbers=numbers)
        blocks = map(entries, results, map(shape_of, expressions))
        return np.hstack([np.broadcast_to(block, (count, block.shape[-1])) for block in blocks])

    def log_density(self, nodes: Values) -> Number:
        """The log density at each node, in float64."""
        return self.at(self._expressions[:1], nodes, FLOAT)[:, 0]

    def __call__(self, nodes: Values, numbers: Numbers) -> tuple[Number, Number]:
        """The log density at each node, and a row of features."""
        table = self.at(self._expressions, nodes, numbers)
        return table[:, 0], table[:, 1:]

    def switches(self, symbol: sp.Symbol) -> list[sp.Expr]:
        """Expressions in one part of the data at whose zeros the integrand may not be smooth."""
        found = set()
        kinds = (sp.Abs, sp.sign, Where, Indicator, sp.log, sp.Pow)
        for node in sp.Tuple(*self._expressions).atoms(*kinds):
            if not (node.is_Pow and node.exp.is_Integer and node.exp > 0):
                found |= {factor.as_base_exp()[0] for factor in sp.Mul.make_args(node.args[0])}
        return sorted((item for item in found if item.has(symbol)), key=sp.default_sort_key)


@dataclass
class Tails:
    """For each feature, how many of its first two moments are finite."""

    orders: Number  # 0, 1 or 2
    limits: Number  # where the order is 0, the mean: an infinity, or NaN if it has no sign

    @classmethod
    def light(cls, width: int) -> "Tails":
        """All moments finite."""
        return cls(np.full(width, 2), np.zeros(width))

    def note(self, infinite: Number, signs: Number) -> None:
        """Take in one tail: a row each for which means and which variances diverge there.

        `signs` holds each feature's sign in that tail, or 0 if it is mixed.
        """
        no_mean, no_variance = infinite
        self.orders = np.minimum(self.orders, np.where(no_mean, 0, 2 - no_variance))
        self.limits = self.limits + np.where(no_mean, signs * np.inf, 0)


def diverges(heights: Sequence[Number]) -> bool:
    """Whether the integral of exp(g(s)) to infinity diverges, from g at s, 2s and 4s far out.

    In logarithmic coordinates a tail is g = c - a s + b log s, or falls faster. The second rise
    less the first is -a s, and if a = 0 each rise is b log 2. The integral is finite if a > 0, or
    if a = 0 and b < -1. The margin is far above rounding, and far below any a s that is tried.
    """
    near, middle, far = map(mp.mpf, heights)
    if not all(map(mp.isfinite, (near, middle, far))):
        return False
    margin = 1e-7
    if margin < abs(middle) * 1e-13 > abs(far - near):  # a huge constant has absorbed the slope
        return False
    return bool(far - middle >= max(middle - near, -mp.ln2) - margin)
