"""Complex values, which a card may write, and which become pairs of real ones as it is read.

The variable z stands for `z_real` and `z_imag`. So does a block of theta, whose term of the
exponent is then the real part of conj(theta) t.
"""

from collections.abc import Mapping
from functools import reduce

import sympy as sp

from expfam_generator.algebra import tensors
from expfam_generator.algebra.special import LogAbsGamma, LogGamma
from expfam_generator.algebra.tensors import shape_of
from expfam_generator.errors import FormulaError

Pair = tuple[sp.Expr, sp.Expr]

SUFFIXES = ("_real", "_imag")
_LINEAR = (tensors.Total, tensors.CumSum, tensors.Entry, tensors.Last, tensors.Head, tensors.Roll)


class Complex(sp.Function):
    """Complex(a, b): a + b i. No later stage sees one."""


class GammaPhase(sp.Function):
    """GammaPhase(a, b): the imaginary part of lgamma(a + b i). It must cancel, or be dropped."""

    is_real = True

    @classmethod
    def eval(cls, a: sp.Expr, b: sp.Expr) -> sp.Expr | None:
        """It is odd in b."""
        return -cls(a, -b) if b.could_extract_minus_sign() else None


def wholes(names: Mapping[str, sp.Expr]) -> dict[str, sp.Expr]:
    """The complex value of each pair of names that differ only in their suffixes."""
    stems = (name.removesuffix(SUFFIXES[0]) for name in names if name.endswith(SUFFIXES[0]))
    pairs = {stem: [names.get(stem + suffix) for suffix in SUFFIXES] for stem in stems}
    return {
        stem: Complex(a, b)
        for stem, (a, b) in pairs.items()
        if b is not None and shape_of(a) is shape_of(b)
    }


def _times(left: Pair, right: Pair) -> Pair:
    (a, b), (c, e) = left, right
    return a * c - b * e, a * e + b * c


def split(value: sp.Expr) -> Pair:
    """The real and the imaginary part."""
    if not value.has(Complex):
        return value, sp.S.Zero
    parts = [split(argument) for argument in value.args]
    (a, b), rest = parts[0], value.args[1:]
    if isinstance(value, Complex):
        return a - parts[1][1], b + parts[1][0]
    if all(imaginary.expand() == 0 for _, imaginary in parts):
        return value.func(*(real for real, _ in parts)), sp.S.Zero
    if value.is_Add:
        return sp.Add(*(real for real, _ in parts)), sp.Add(*(imag for _, imag in parts))
    if value.is_Mul:
        return reduce(_times, parts)
    if value.is_Pow and value.exp.is_Integer:
        base = (a, b) if value.exp > 0 else (a / (a**2 + b**2), -b / (a**2 + b**2))
        return reduce(_times, [base] * abs(int(value.exp)))
    if isinstance(value, sp.exp):
        return sp.exp(a) * sp.cos(b), sp.exp(a) * sp.sin(b)
    if isinstance(value, LogGamma):
        return LogAbsGamma(a, b), GammaPhase(a, b)
    if isinstance(value, _LINEAR):
        return value.func(a, *rest), value.func(b, *rest)
    if isinstance(value, tensors.MatVec) and b == 0:
        return value.func(a, parts[1][0]), value.func(a, parts[1][1])
    raise FormulaError(
        "we lack this function of a complex value; there are arithmetic, whole powers, exp, abs, "
        "conj, real, imag, sums, inner products, a real matrix times a vector, and abs(gamma(z))"
    )


def conjugate(value: sp.Expr) -> sp.Expr:
    """The conjugate; a real value as it is."""
    if not value.has(Complex):
        return value
    real, imaginary = split(value)
    return Complex(real, -imaginary)


def squared_modulus(value: sp.Expr) -> sp.Expr:
    """abs(value)**2."""
    return sp.Add(*(part**2 for part in split(value)))


def settled(value: sp.Expr) -> sp.Expr:
    """A real formula if the imaginary part cancels, and otherwise `Complex` of two."""
    real, imaginary = split(value)
    result = real if imaginary.expand() == 0 else Complex(real, imaginary)
    if result.has(GammaPhase):
        raise FormulaError("we lack the phase of gamma at a complex value; there is abs(gamma(z))")
    return result
