"""The values of the nodes that stand for an integral and its moments, to about 12 digits."""

from functools import lru_cache
from typing import Any

import numpy as np
import sympy as sp
from mpmath import mp

from expfam_generator.algebra.integrals import Covariance, LogIntegral, Mean
from expfam_generator.algebra.tensors import DIMENSION
from expfam_generator.reference.coordinates import flatten, multiplicities, unflatten
from expfam_generator.reference.evaluate import RULES, Number, Values, evaluate_all
from expfam_generator.reference.functions import PRECISE, floats
from expfam_generator.reference.integrate import integrate
from expfam_generator.reference.integrate.result import Moments

_DIGITS = 12


@lru_cache(maxsize=64)
def _moments(kind: Any, d: Number, given: tuple[Number, ...], with_t: bool) -> Moments:
    arrays = (PRECISE.convert(np.frombuffer(data).reshape(shape)) for data, shape in given)
    member = dict(zip(kind.symbols, arrays, strict=True)) | ({DIMENSION: d} if d else {})
    return integrate(kind.card, member, kind.card.t * with_t, _DIGITS).value


def value_of(node: sp.Expr, values: Values) -> Number:
    """The value of any `OfIntegral`, at one member."""
    integral, *rest = node.args
    theta, arguments = integral.card.theta, evaluate_all(integral.args, values, integral.symbols)
    given = tuple((floats(a).tobytes(), np.shape(a)) for a in arguments)
    is_log = isinstance(node, LogIntegral)
    kind: type = type(integral)
    found = _moments(kind, values.get(DIMENSION), given, not is_log)
    if is_log:
        return mp.log(found.mass)
    if isinstance(node, Covariance):
        return found.covariance[int(rest[0]), int(rest[1])]
    flat = found.mean
    if not isinstance(node, Mean):
        step = flatten(evaluate_all(rest[1:], values, like=theta))
        flat = found.covariance @ (step * multiplicities(theta, values))
    return unflatten(flat, theta, values)[theta[int(rest[0])]]


# Integration evaluates formulas, so it is built on `evaluate`, and then given to it.
RULES.append(value_of)
