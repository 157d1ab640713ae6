"""Keep what sympy computes while a formula is built small, finite and real.

sympy evaluates powers of numbers exactly, finds them inside other things (exp(n*log(2)) is 2**n,
and (2*x)**n holds 2**n), and evaluates constants to learn their signs. So `check_power` runs
before a power is built, and `check_value` after every step, which bounds the next step's input.
"""

import math
from collections.abc import Mapping
from functools import lru_cache

import sympy as sp

from expfam_generator.algebra.special import Special
from expfam_generator.algebra.tensors import shape_of
from expfam_generator.card import limits
from expfam_generator.errors import FormulaError

TOO_MANY_DIGITS = f"numbers are limited to {limits.DIGITS} digits, before or after the point"
_OSCILLATING = (sp.sin, sp.cos, sp.tan, sp.sinh, sp.cosh, sp.tanh)
_LARGEST = 10**limits.DIGITS
_COMPLEX = "this is a complex number; formulas are real"
_TOO_HIGH = f"exponents are limited to {limits.EXPONENT}, with nested ones multiplied together"


def check_power(base: sp.Expr, exponent: sp.Expr) -> None:
    """Refuse base**exponent if it would be costly to build."""
    if base.is_number and base.is_negative and not exponent.is_integer:
        raise FormulaError(_COMPLEX)
    for factor in sp.Mul.make_args(base):
        root, inner = factor.as_base_exp()
        combined = inner * exponent
        if root is sp.E:
            logarithms = combined.atoms(sp.log)
            if logarithms:
                _check_height(combined)
            for logarithm in logarithms:
                for number in logarithm.atoms(sp.Rational):
                    _check_root(number, combined.coeff(logarithm))
        else:
            if _degree(root) * _reach(combined) > limits.EXPONENT:
                raise FormulaError(_TOO_HIGH)
            _check_height(combined)
            _check_root(root, combined)


def check_finite(*operands: sp.Expr) -> None:
    """Refuse to compute with infinity, for which sympy would take limits."""
    if sp.oo in operands or -sp.oo in operands:
        raise FormulaError("inf can only stand alone, or as a branch of where")


def check_value(value: sp.Expr) -> sp.Expr:
    """The value, if its shapes fit and it is real and within the limits."""
    if _size(value) > limits.FORMULA_SIZE:
        raise FormulaError(f"a formula is limited to {limits.FORMULA_SIZE} terms and operations")
    shape_of(value)
    if _degree(value) > limits.EXPONENT:
        raise FormulaError(_TOO_HIGH)
    if _terms(value) > limits.EXPANDED_TERMS:
        raise FormulaError(
            f"a formula is limited to {limits.EXPANDED_TERMS} terms when it is multiplied out"
        )
    _check_parts(value)
    return value


def substitute(value: sp.Expr, constants: Mapping[sp.Symbol, sp.Expr]) -> sp.Expr:
    """A formula with constants in place of symbols, within the limits as if it was typed so."""
    if not value.args:
        return constants.get(value, value)
    arguments = [substitute(argument, constants) for argument in value.args]
    if value.is_Pow or isinstance(value, sp.exp):
        check_power(*(arguments if value.is_Pow else (sp.E, *arguments)))
    return check_value(value.func(*arguments))


@lru_cache(maxsize=4096)
def _check_parts(value: sp.Basic) -> None:
    for argument in value.args:
        _check_parts(argument)
    if value is sp.zoo:
        raise FormulaError("this divides by zero, or takes a function at its pole")
    if value is sp.nan or isinstance(value, sp.AccumBounds):
        raise FormulaError("this has no value, like 0/0 or inf - inf")
    if value.is_Rational and max(abs(value.p), value.q) > _LARGEST:
        raise FormulaError(TOO_MANY_DIGITS)
    if value.is_Pow:
        _check_root(*value.args)
    if value is sp.I:
        raise FormulaError(_COMPLEX)
    if isinstance(value, _OSCILLATING) and _complex_terms(value.args[0]) > limits.COMPLEX_TERMS:
        raise FormulaError(
            f"the argument of {value.func} is limited to {limits.COMPLEX_TERMS} terms, when split "
            "into real and imaginary parts and multiplied out"
        )
    if value.args and value.is_number:
        if value.has(Special):
            if _depth_above_special(value) > limits.CONSTANT_DEPTH:
                raise FormulaError(
                    f"a special function of constants is limited to {limits.CONSTANT_DEPTH} "
                    "functions or powers round it"
                )
            return
        size = abs(value.evalf(5))
        if size.is_Float and not 1 / _LARGEST / 2 < size < 2 * _LARGEST:
            raise FormulaError(TOO_MANY_DIGITS)


def _depth_above_special(value: sp.Basic) -> int:
    """sympy cannot evaluate the inert functions, and tries harder at each level round them."""
    if isinstance(value, Special) or not value.has(Special):
        return 0
    levels = math.ceil(_reach(value.exp)) if value.is_Pow else int(value.is_Function)
    return max(map(_depth_above_special, value.args)) + levels


def _check_root(base: sp.Expr, exponent: sp.Expr) -> None:
    """To simplify a q-th root, sympy raises the factors of its base to powers of up to q."""
    if base.is_Rational and exponent.is_Rational:
        bits = max(abs(base.p), base.q).bit_length() - 1
        if bits * exponent.q > limits.ROOT_BITS:
            raise FormulaError(
                f"the q-th root of a number of b bits is limited to q*b <= {limits.ROOT_BITS}; "
                "write the exponent as a simpler fraction"
            )


def _check_height(exponent: sp.Expr) -> None:
    if _height(exponent) > limits.EXPONENT_HEIGHT:
        raise FormulaError(
            "numerators and denominators in exponents, multiplied together, are limited to "
            f"{limits.EXPONENT_HEIGHT}"
        )


@lru_cache(maxsize=4096)
def _size(value: sp.Basic) -> int:
    return 1 + sum(map(_size, value.args))


@lru_cache(maxsize=4096)
def _terms(value: sp.Basic) -> int:
    """A bound on the number of terms after multiplying out, denominators included."""
    if value.is_Pow:
        power = math.ceil(_reach(value.exp))
        return math.comb(_terms(value.base) + power - 1, power)
    if value.is_Mul:
        return math.prod(map(_terms, value.args))
    return sum(map(_terms, value.args)) if value.is_Add else 1


@lru_cache(maxsize=4096)
def _complex_terms(value: sp.Basic) -> int:
    """An estimate of the same for the real and imaginary parts.

    sympy works those out whenever it is asked about the sign of cosh(value) or the like.
    """
    if not value.args:
        return 1
    parts = [_complex_terms(argument) for argument in value.args]
    if value.is_Add:
        return sum(parts)
    if value.is_Mul:
        return math.prod(parts)
    if value.is_Pow and value.exp.is_Integer and value.exp > 0:
        return math.comb(parts[0] + int(value.exp) - 1, int(value.exp))
    # Each of the two parts of f(a + ib) repeats a and b; a quotient repeats them more often.
    copies = 8 if isinstance(value, sp.tan | sp.tanh) else 3
    power = math.ceil(_reach(value.exp)) if value.is_Pow else 1
    return int((copies * max(parts)) ** power)


def _height(value: sp.Expr) -> int:
    """A bound on the numerators and denominators that multiplying out would put on one term."""
    if value.is_Rational:
        return int(max(abs(value.p), value.q))
    if value.is_Mul:
        return int(sp.prod(map(_height, value.args)))
    if value.is_Pow and value.exp.is_Rational:
        return int(_height(value.base) ** math.ceil(abs(value.exp)))
    return max(map(_height, value.args)) if value.is_Add else 1


def _reach(exponent: sp.Expr) -> float:
    """The size of an exponent's constant part, which expanding would split off, and at least 1."""
    constant, _ = exponent.as_independent(*exponent.free_symbols, as_Add=True)
    size = abs(constant.evalf(5))
    return max(1.0, float(size)) if size.is_Number else 1.0


@lru_cache(maxsize=4096)
def _degree(value: sp.Basic) -> float:
    """The largest product of exponents that lie one round another."""
    if value.is_Pow:
        return max(_degree(value.base) * _reach(value.exp), _degree(value.exp))
    return max(map(_degree, value.args), default=1.0)
