"""The mean, the variance and the mean of k, whether the card supplies them or they are derived."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np
import sympy as sp
from mpmath import mp

from expfam_generator.algebra.special import Where
from expfam_generator.algebra.tensors import DIMENSION, Shape, shape_of
from expfam_generator.card.model import Card, Variable
from expfam_generator.derive.model import Derivation
from expfam_generator.reference.coordinates import flatten, moved
from expfam_generator.reference.evaluate import Number, Values, evaluate, evaluate_all
from expfam_generator.reference.integrate import tails
from expfam_generator.reference.points import Point, contains
from expfam_generator.verify.compare import fault, place, require, show
from expfam_generator.verify.definition import Survey
from expfam_generator.verify.model import Check, Verdict

_DIVERGES = "its integral diverges; write `where(condition, value, inf)`"
_ASIDE = 1e-3  # how far to each side of a branch point a member is tried, in relative terms


def _crossings(test: sp.Expr, variable: Variable, member: Values) -> Iterator[Point]:
    """Members on both sides of each zero of `test`, as one parameter runs over its domain."""

    def at(step: float) -> Point:
        return moved([variable], member, np.array([mp.mpf(step)]))

    def side(step: float) -> bool:
        return bool(evaluate(test, at(step)) > 0)

    for (low, first), (high, second) in pairwise((float(s), side(s)) for s in range(-8, 9)):
        if first != second:
            while high - low > _ASIDE / 4:
                middle = (low + high) / 2
                low, high = (middle, high) if side(middle) == first else (low, middle)
            yield from (at(low - _ASIDE), at(high + _ASIDE))


def _near_branches(survey: Survey, formulas: Sequence[sp.Expr]) -> Iterator[Point]:
    card = survey.card
    tests = {node.args[0] for node in sp.Tuple(*formulas).atoms(Where)}
    member = min(survey.ordinary, key=lambda point: point.get(DIMENSION, 0))
    for test in sorted(tests, key=sp.default_sort_key):
        for variable in card.variables:
            scalar = variable.domain.shape is shape_of(test) is Shape.SCALAR
            if scalar and test.has(variable.symbol) and not variable.domain.integer:
                for point in _crossings(test, variable, member):
                    if all(contains(v.domain, point[v.symbol], point) for v in card.variables):
                        yield point


def _claims(derivation: Derivation, member: Values) -> dict[str, Number]:
    """The mean and the variance of each entry of the data, where there is a formula."""
    parts = [part.symbol for part in derivation.card.data]
    claims = {}
    if derivation.mean is not None:
        claims["mean"] = flatten(evaluate_all(derivation.mean, member, like=parts))
    if derivation.variance is not None:
        variance = evaluate(derivation.variance, member)
        is_covariance = shape_of(parts[0]).rank == 1
        claims["variance"] = np.diagonal(variance) if is_covariance else flatten([variance])
    return claims


def _key(card: Card, name: str) -> str | None:
    return name if getattr(card, name) is not None else None


def _check_existence(derivation: Derivation, member: Values) -> None:
    card = derivation.card
    found = tails(card, member, [part.symbol for part in card.data])
    if found is None:
        return
    for name, claim in _claims(derivation, member).items():
        exists = found.orders > (name == "variance")
        if [mp.isfinite(entry) for entry in claim] != exists.tolist():
            truth = "it is finite" if exists.all() else _DIVERGES
            shown = show(claim if len(claim) > 1 else claim[0])
            cause = f"the {name} is given as {shown} at {place(card, member)}, where {truth}"
            raise fault(card, cause, _key(card, name))


def check_moments(derivation: Derivation, survey: Survey) -> Iterator[Check]:
    """Compare each moment with its integral, and try where it is finite."""
    card, names = derivation.card, _claims(derivation, survey.ordinary[0])
    formulas = [*(derivation.mean or ()), derivation.variance or sp.S.Zero]
    if names:
        for member in (*survey.wide, *_near_branches(survey, formulas)):
            _check_existence(derivation, member)
    for case in survey.cases:
        claims, member = _claims(derivation, case.member), case.member
        if "mean" in claims:
            require(
                card, "the mean", member, claims["mean"], *case.mean("x"), key=_key(card, "mean")
            )
        if derivation.variance is not None:
            claim, truth = claims["variance"], [np.diagonal(part) for part in case.covariance("x")]
            if card.data[0].domain.shape.rank == 1:
                claim, truth = evaluate(derivation.variance, member), list(case.covariance("x"))
            require(card, "the variance", member, claim, *truth, key=_key(card, "variance"))
        if card.mean_k is not None:
            claim = flatten([evaluate(card.mean_k, member)])
            require(card, "the mean of k", member, claim, *case.mean("k"), key="mean_k")
    for name in (*names, *(["mean_k"] if card.mean_k is not None else [])):
        yield Check(name, Verdict.CHECKED, f"by {survey.route}")
