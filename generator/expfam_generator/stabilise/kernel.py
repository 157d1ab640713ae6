"""Split a log density into coefficients and a float64 kernel that bounds its own rounding."""

from collections.abc import Sequence
from dataclasses import dataclass

import sympy as sp

from expfam_generator.algebra.normalise import Sign
from expfam_generator.algebra.special import Log1p, LogGamma, Softplus, Special
from expfam_generator.algebra.tensors import (
    DIMENSION,
    Head,
    Last,
    MatVec,
    Operation,
    Shape,
    Total,
    Transparent,
    Whitener,
    shape_of,
)
from expfam_generator.stabilise.rewrite import Inner, for_computing


class Peak(Operation):
    """Peak(u): the greatest magnitude of u over a block of points."""

    result = Shape.SCALAR


#: The relative error of one rounding.
UNIT = sp.Function("unit")()


@dataclass(frozen=True)
class Kernel:
    """log density = constant + terms. Rounding errs by a few units of |terms| + size."""

    constant: sp.Expr
    coefficients: tuple[sp.Expr, ...]  # the parts of `terms` and `size` that are free of the data
    terms: sp.Expr
    size: sp.Expr


class Coefficient(Transparent):
    """Coefficient(u): u is computed beforehand, from the parameters alone."""


@dataclass(frozen=True)
class _Error:
    """A value errs by a few units of (1 + gain) |value| + extra, or not at all if `exact`."""

    gain: sp.Expr = sp.S.Zero
    extra: sp.Expr = sp.S.Zero
    exact: bool = False


class _Unbounded(Exception):
    """No rule bounds the error of some operation on the data."""


# Functions whose slope is at most 1 in magnitude, up to a constant.
_FLAT = (sp.sin, sp.cos, sp.tanh, sp.atan, sp.erf, Softplus)


def split(
    log_density: sp.Expr, data: Sequence[sp.Symbol], rounded: Sequence[sp.Symbol], sign: Sign
) -> Kernel | None:
    """The kernel, or None if its error cannot be bounded from the sizes of its parts.

    The parameters in `rounded` are normalised before use, and so are not exact.
    """
    constant, terms = log_density.as_independent(*data, as_Add=True)
    if any(shape_of(part) is Shape.MATRIX for part in data):
        return None
    terms = _hoist(for_computing(terms), data)
    try:
        error = _Bounds(sign, rounded).of(terms)
    except _Unbounded:
        return None
    size = error.extra + error.gain * _peak(terms)
    found = [part for part in sp.preorder_traversal(terms) if isinstance(part, Coefficient)]
    return Kernel(for_computing(constant), tuple(dict.fromkeys(found)), terms, size)


def _hoist(node: sp.Expr, data: Sequence[sp.Symbol]) -> sp.Expr:
    """Mark the largest parts that hold no data."""
    if not node.has(*data):
        return node if node.is_Rational or node == DIMENSION else Coefficient(node)
    if isinstance(node, Total):
        return Total(_hoist(node.args[0], data), node.args[1])
    if node.is_Add or node.is_Mul:
        known, rest = node.as_independent(*data, as_Add=node.is_Add)
        parts = [_hoist(part, data) for part in node.func.make_args(rest)]
        if node.is_Add and known.could_extract_minus_sign():
            return sp.Add(-_hoist(-known, data), *parts)
        return node.func(_hoist(known, data), *parts)
    return node.func(*(_hoist(part, data) for part in node.args)) if node.args else node


def _peak(node: sp.Expr) -> sp.Expr:
    """A bound on the magnitude of a value over a block, from arrays that exist anyway."""
    if node.is_Rational or node == DIMENSION:
        return abs(node)
    if (
        node.is_Mul
        and sum(not (f.is_Rational or isinstance(f, Coefficient)) for f in node.args) < 2
    ):
        return sp.Mul(*map(_peak, node.args))
    if isinstance(node, Coefficient) and shape_of(node) is Shape.SCALAR:
        return sp.Abs(node, evaluate=False)
    return Peak(node)


class _Bounds:
    """A first-order analysis of rounding, one rule per kind of node."""

    def __init__(self, sign: Sign, rounded: Sequence[sp.Symbol]) -> None:
        self._sign, self._rounded = sign, rounded

    def _signed(self, node: sp.Expr) -> int | None:
        """The sign of a node, which needs its textbook form."""
        plain = node.replace(Coefficient, lambda part: part)
        plain = plain.replace(Log1p, lambda u: sp.log(1 + u))
        plain = plain.replace(Softplus, lambda u: sp.log(1 + sp.exp(u)))
        return self._sign(plain)

    def of(self, node: sp.Expr) -> _Error:
        if isinstance(node, Coefficient):
            return _Error(exact=_is_exact(node.args[0]) and not node.has(*self._rounded))
        if _is_exact(node):
            return _Error(exact=True)
        if not node.args:
            return _Error(exact=node.is_Symbol or node.is_Integer)
        if node.is_Add:
            return self._of_sum(node.args)
        if node.is_Mul:
            return self._of_product(node.args)
        if isinstance(node, Total | Inner):
            return self._of_total(node)
        if isinstance(node, Head | Last | sp.Abs):
            return self.of(node.args[0])
        whitens = isinstance(node, MatVec) and node.args[0].has(Whitener)
        if whitens and (error := self.of(node.args[1])).extra == 0:
            # Backward stable: it errs as a last-place change in the matrix would.
            return _Error(error.gain)
        if node.is_Pow:
            return self._of_power(node)
        if isinstance(node, Operation) or len(node.args) != 1:
            raise _Unbounded
        return self._of_function(node, self.of(node.args[0]))

    def _of_sum(self, terms: Sequence[sp.Expr]) -> _Error:
        errors = [self.of(term) for term in terms]
        if len(terms) == 2 and all(error.exact for error in errors):
            return _Error()
        extra = sp.Add(*(e.extra + e.gain * _peak(t) for e, t in zip(errors, terms, strict=True)))
        if {self._signed(term) for term in terms} in ({1}, {-1}):
            return _Error(extra=extra)
        # One term is bounded by the others and the sum. Logarithms stay small, so they are kept.
        kept = sorted(terms, key=lambda t: (t.has(sp.log, Log1p) <= t.has(LogGamma), _degree(t)))
        return _Error(extra=extra + sp.Add(*map(_peak, kept[:-1])))

    def _of_product(self, factors: Sequence[sp.Expr]) -> _Error:
        errors = [self.of(factor) for factor in factors]
        if len(factors) == 2 and factors[0] == -1:
            return errors[1]
        sizes = list(map(_ceiling, factors, errors))
        extra = sp.Add(
            *(error.extra * sp.Mul(*sizes[:i], *sizes[i + 1 :]) for i, error in enumerate(errors))
        )
        return _Error(sp.Add(*(error.gain for error in errors)), extra)

    def _of_total(self, node: sp.Expr) -> _Error:
        factors = node.args if isinstance(node, Inner) else node.args[:1]
        error = self._of_product(factors)
        square = len(factors) == 2 and factors[0] == factors[1]
        if square or self._signed(sp.Mul(*factors)):
            return _Error(error.gain, DIMENSION * error.extra)
        size = (1 + error.gain) * sp.Mul(*map(_peak, factors))
        return _Error(extra=DIMENSION * (error.extra + size))

    def _of_power(self, node: sp.Expr) -> _Error:
        base, power = node.args
        below, above = self.of(base), self.of(power)
        if power == 2:
            return _Error(2 * below.gain, 2 * _ceiling(base, below) * below.extra)
        drift = 0 if below.exact else 1 + below.gain
        if below.extra != 0:
            drift += below.extra * _peak(1 / base)
        if power.is_Rational and abs(power) <= 4 and below.gain == below.extra == 0:
            return _Error()
        gain = _peak(power) * drift
        if not above.exact:
            gain += ((1 + above.gain) * _peak(power) + above.extra) * _peak(sp.log(base))
        return _Error(gain)

    def _of_function(self, node: sp.Expr, error: _Error) -> _Error:
        (argument,) = node.args
        # Near a zero, a special function is accurate only beside 1.
        own = sp.Integer(isinstance(node, Special) and not isinstance(node, Log1p | Softplus))
        if error.exact:
            return _Error(extra=own)
        relative = error.extra == 0
        if isinstance(node, sp.log):
            return _Error(
                extra=1 + error.gain + (0 if relative else error.extra * _peak(1 / argument))
            )
        if isinstance(node, Log1p) and relative and self._signed(argument) == 1:
            return _Error(error.gain)
        if isinstance(node, LogGamma) and relative and error.gain == 0:
            return _Error(extra=sp.Integer(4))  # |u digamma(u)| < 2 |lgamma(u)| + 4
        shift = (1 + error.gain) * _peak(argument) + error.extra
        if isinstance(node, sp.exp | sp.cosh):
            return _Error(shift)
        if isinstance(node, _FLAT):
            return _Error(extra=shift)
        return _Error(extra=own + shift * _peak(node.fdiff()))


def _ceiling(node: sp.Expr, error: _Error) -> sp.Expr:
    """A bound on the true magnitude of a value, which may have been rounded to 0."""
    return _peak(node) + UNIT * error.extra


def _is_exact(node: sp.Expr) -> bool:
    """Whether this is a variable times a power of two, which rounds nothing."""
    scale, rest = node.as_coeff_Mul()
    return bool(rest.is_Symbol and abs(scale) in (1, 2, sp.S.Half))


def _degree(term: sp.Expr) -> int:
    """A rough order of growth in the data: the number of operations outside the coefficients."""
    if isinstance(term, Coefficient) or not term.args:
        return 0
    return 1 + sum(map(_degree, term.args))
