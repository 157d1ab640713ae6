"""A card against first principles. Nothing here uses a derived formula."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import sympy as sp
from mpmath import mp

from expfam_generator.algebra.conditions import Structure
from expfam_generator.algebra.tensors import DIMENSION
from expfam_generator.card.integral import can_integrate
from expfam_generator.card.model import Card
from expfam_generator.errors import CardError
from expfam_generator.reference import points
from expfam_generator.reference.coordinates import freedom, spans
from expfam_generator.reference.evaluate import Number, Values, evaluate
from expfam_generator.reference.integrate import Divergent, Integral, integrate, is_scalar, tails
from expfam_generator.reference.points import Point, contains, with_natural
from expfam_generator.reference.rounding import cancels
from expfam_generator.verify.compare import DIGITS, agrees, is_finite, place, show, show_pair
from expfam_generator.verify.minimal import (
    check_minimal,
    check_one_to_one,
    is_degenerate,
    natural_entries,
)

_ORDINARY = 6
_PRECISE = 2  # members that are integrated to full accuracy, in each dimension that allows it
_ROUGH_DIGITS = 8  # enough at the corners of the domain, where a fault is a wrong branch
_CORNERS = 4
_REMOTE = ("1e-9", "1e6")  # how near to a bound, and how far out, convergence is still tried
_USABLE = 1e-4  # the relative error in the mass beyond which an integral is set aside
_ACCURATE = 1e-8  # one integral must reach it, so that an error of 1e-6 in F is always seen
_MOST_PARTS = 3  # unbounded ones that a lattice within the budget of nodes resolves
_MOST_COORDINATES = 5  # of an observation, beyond which only the mass is affordable


@dataclass(frozen=True)
class Case:
    """One member, and its integrals of t, k and the data."""

    card: Card
    member: Point  # with theta
    integral: Integral

    @cached_property
    def _spans(self) -> dict[str, slice]:
        blocks = spans(_features(self.card), self.member)
        k = blocks[len(self.card.t)]
        return {"t": slice(0, k.start), "k": k, "x": slice(k.stop, None)}

    def mean(self, name: str) -> tuple[Number, Number]:
        """The mean of the entries of "t", "k" or "x", and its error."""
        span = self._spans[name]
        return self.integral.value.mean[span], self.integral.error.mean[span]

    def covariance(self, name: str) -> tuple[Number, Number]:
        """Their covariance matrix, and its error."""
        span = self._spans[name], self._spans[name]
        return self.integral.value.covariance[span], self.integral.error.covariance[span]


@dataclass(frozen=True)
class Survey:
    """The members at which a card was tried, and their integrals."""

    card: Card
    ordinary: list[Point]
    wide: list[Point]  # at the corners of the domain, in the lowest dimension
    extreme: list[Point]  # further out, in every dimension
    cases: list[Case]
    dimensions: list[int]  # in which the mass was found; empty for a card without tensors

    @property
    def route(self) -> str:
        """How the integrals were done, in a word."""
        if all(part.domain.integer for part in self.card.data):
            return "summation"
        return "quadrature" if is_scalar(self.card) else "cubature"


def _features(card: Card) -> tuple[sp.Expr, ...]:
    return (*card.t, card.k, *(part.symbol for part in card.data))


def _dimensions(card: Card) -> Sequence[int | None]:
    return sorted(points.dimensions(card)) if card.has_dimension else [None]


def _check_real_theta(card: Card, members: Sequence[Values]) -> None:
    for member in members:
        entries = natural_entries(card, member)
        for theta, span in zip(card.theta, spans(card.theta, member), strict=True):
            if not is_finite(entries[span]):
                cause = (
                    f"this is not a real number at {place(card, member)}, which is in the domain"
                )
                raise CardError.at(card, f"natural.{theta}", cause)


def _check_convergence(card: Card, members: Sequence[Values], extreme: Sequence[Values]) -> None:
    """An extreme member's tail can be too flat to judge; a real F then speaks for it."""
    failures = []
    for index, member in enumerate((*members, *extreme)):
        try:
            tails(card, member)
        except Divergent as where:
            vouched = card.lacks_F or is_finite(evaluate(card.F, member))
            if index < len(members) or where.certain or not vouched:
                failures.append((index, f"{where}, at {place(card, member)}"))
    if failures:
        total = "sum" if all(part.domain.integer for part in card.data) else "integral"
        cause = f"the {total} of exp(<t(x), theta> + k(x)) diverges {failures[0][1]}"
        if sum(index < len(members) for index, _ in failures) < len(members):
            raise CardError.at(card, "parameters", f"{cause}; the declared domain is too wide")
        raise CardError.at(card, "support", f"{cause}, and at every other member that was tried")


def _check_real_F(card: Card, members: Sequence[Values]) -> None:
    for member in () if card.lacks_F else members:
        if not is_finite(evaluate(card.F, with_natural(card, member))):
            raise CardError.at(
                card,
                "F",
                f"F is not a real number at {place(card, member)}; "
                "either it is wrong, or the declared domain is too wide"
                + ("; or leave F out, and the integral stands for it" * can_integrate(card)),
            )


def _atoms_note(card: Card) -> str:
    domain = card.data[0].domain
    points = " and ".join(map(str, () if domain.integer else domain.atoms))
    return points and f"; the mass counts an atom at {points}, which a comparison singles out"


def _weigh(card: Card, member: Point, features: Sequence[sp.Expr], digits: int | None) -> Integral:
    """Integrate one member, and raise `CardError` unless its mass is 1 or cannot be found."""
    try:
        integral = integrate(card, member, features, digits)
    except Divergent:
        _check_convergence(card, [member], [])
        raise
    if integral.accuracy <= _USABLE and not card.lacks_F:
        F = evaluate(card.F, member)
        excess = mp.log(integral.value.mass) - F
        if not agrees(0, excess, integral.accuracy):
            if digits is not None:  # two rough rules can agree by chance
                return _weigh(card, member, features, None)
            claimed, right = show_pair(F, F + excess)
            raise CardError.at(
                card,
                "F",
                f"the density has mass {show_pair(mp.exp(excess), 1)[0]}, not 1, at "
                f"{place(card, member)}: F is {claimed} there, but t and k need {right}"
                + _atoms_note(card),
            )
    return integral


def _jobs(card: Card, ordinary: list[Point]) -> Iterator[tuple[list[Point], int, bool]]:
    """Candidates, how many of them to integrate accurately, and whether with all features."""
    if is_scalar(card) and not card.has_dimension:
        # The mild members come into play if the tails of the others are too heavy.
        mild = [with_natural(card, member) for member in points.mild_members(card, 4)]
        yield ordinary + mild, _PRECISE, True
        return
    for rank, dimension in enumerate(_dimensions(card)):
        candidates = [with_natural(card, m) for m in points.mild_members(card, 3, dimension)]
        if candidates:
            coordinates = sum(freedom(part, candidates[0]) for part in card.data)
            yield candidates, 1 if rank else _PRECISE, not rank or coordinates <= _MOST_COORDINATES


def _integrals(
    card: Card, ordinary: list[Point], wide: list[Point]
) -> tuple[list[Case], list[int]]:
    cases, dimensions = [], set()
    for candidates, wanted, whole in _jobs(card, ordinary):
        features, digits = (_features(card), None) if whole else ((), _ROUGH_DIGITS)
        for member in candidates:
            integral = _weigh(card, member, features, digits)
            if integral.accuracy <= _USABLE:
                dimensions.add(member.get(DIMENSION))
                cases += [Case(card, member, integral)] if whole else []
            # The next candidate is little use where cubature has spent its whole budget.
            wanted -= integral.accuracy <= _ACCURATE or bool(cases and not is_scalar(card))
            if not wanted:
                break
    if not any(case.integral.accuracy <= _ACCURATE for case in cases):
        many = len(card.data) > _MOST_PARTS
        raise CardError.at(
            card,
            "support",
            f"the mass could not be computed to {show(-np.log10(_ACCURATE))} digits at "
            f"{place(card, ordinary[0])} or at any other member that was tried; the integral may "
            "diverge, or t or k may be undefined, or oscillate, on part of the support"
            + (f"; for more than {_MOST_PARTS} parts, use a vector" if many else ""),
        )
    # With no F to check, these integrals only try the runtime, and a few corners do for that.
    for member in wide[:: 1 + len(wide) // _CORNERS] if card.lacks_F else wide:
        integral = _weigh(card, member, _features(card) if is_scalar(card) else (), _ROUGH_DIGITS)
        if is_scalar(card) and integral.accuracy <= _USABLE:
            cases.append(Case(card, member, integral))
    return cases, sorted(d for d in dimensions if d is not None)


def _is_usable(card: Card, member: Values) -> bool:
    """Whether a member at a corner can be judged: F as written may cancel to nothing there."""
    return not (is_degenerate(card, member) or cancels(card.F, member, card.theta))


def _with_real_theta(card: Card, members: Sequence[Values]) -> list[Point]:
    return [with_natural(card, m) for m in members if is_finite(natural_entries(card, m))]


def _on_closed_bounds(card: Card, corners: Sequence[Values]) -> list[Point]:
    """The corners, each with one parameter moved onto a bound that belongs to its domain."""
    found = [
        {**corner, v.symbol: corner[v.symbol] * 0 + evaluate(bound, corner)}
        for v in card.parameters
        for bound, closed in (
            (v.domain.lower, v.domain.lower_closed),
            (v.domain.upper, v.domain.upper_closed),
        )
        for corner in (corners if closed and v.domain.structure is Structure.BOX else ())
    ]
    inside = [m for m in found if all(contains(v.domain, m[v.symbol], m) for v in card.parameters)]
    return _with_real_theta(card, inside)


def _survey(card: Card) -> Survey:
    ordinary = points.members(card, _ORDINARY)
    if not ordinary:
        raise CardError.at(
            card, "parameters", "no member was found: the domains or the support are empty"
        )
    dimensions = _dimensions(card)
    wide = points.spread_members(card, points.WIDE, dimensions[0])
    extreme = [m for d in dimensions for m in points.spread_members(card, points.EXTREME, d)]
    _check_real_theta(card, ordinary + wide + extreme)
    ordinary, wide, extreme = (
        [with_natural(card, member) for member in group] for group in (ordinary, wide, extreme)
    )
    check_minimal(card, ordinary[:2])
    check_one_to_one(card, ordinary[:2], wide)
    ordinary = [member for member in ordinary if not is_degenerate(card, member)]
    wide, extreme = ([m for m in group if _is_usable(card, m)] for group in (wide, extreme))
    lowest = (
        [member for member in group if member.get(DIMENSION) == dimensions[0]]
        for group in (ordinary + wide, extreme)
    )
    usual, unusual = lowest
    if card.lacks_F:  # No formula that stops being real shows where the integral ends.
        usual += _on_closed_bounds(card, wide)
        unusual += _with_real_theta(card, points.spread_members(card, _REMOTE, dimensions[0]))
    _check_convergence(card, usual, unusual)
    _check_real_F(card, ordinary + wide + extreme)
    return Survey(card, ordinary, wide, extreme, *_integrals(card, ordinary, wide))


# The driver checks a definition and then its derivation, and both need the integrals.
_latest: list[Survey] = []


def check_definition(card: Card) -> Survey:
    """Raise `CardError` unless the card defines a minimal family of densities with mass 1."""
    if not (_latest and _latest[0].card is card):
        with mp.workdps(DIGITS), np.errstate(all="ignore"):
            _latest[:] = [_survey(card)]
    return _latest[0]
