"""Comparing two values, and wording a disagreement."""

from collections.abc import Callable

import numpy as np
from mpmath import mp

from expfam_generator.algebra.tensors import DIMENSION, ROWS
from expfam_generator.card.model import Card
from expfam_generator.errors import CardError
from expfam_generator.reference.evaluate import Number, Values
from expfam_generator.reference.functions import PRECISE
from expfam_generator.reference.points import with_natural

#: Formulas are compared at this many digits.
DIGITS = 60
#: Enough for a value within exp(-600) of a bound, which sums of extreme parameters give.
PATIENT_DIGITS = 300
# Differences keep 40 of them, and ten are left for cancellation at extreme members.
_TOLERANCE = 1e-30
# An integral's error is an estimate, so this multiple of it is allowed.
_SLACK = 20
# An estimate of error that is this large a share of its value cannot be trusted as a bound.
_UNRESOLVED = 1e-3


def _entry_agrees(claim: Number, truth: Number, error: Number, tolerance: float) -> bool:
    if not mp.isfinite(truth):  # a moment with no sign may be given as an infinity or as NaN
        return not mp.isfinite(claim) and not claim * truth < 0
    if not mp.isfinite(claim):
        return False
    scale = 1 + abs(truth)
    return bool(
        error > _UNRESOLVED * scale or abs(claim - truth) <= _SLACK * error + tolerance * scale
    )


def agrees(claim: Number, truth: Number, error: Number = 0, tolerance: float = _TOLERANCE) -> bool:
    """Whether two values of one shape are equal within `tolerance`, and the truth's own error."""
    if np.shape(claim) != np.shape(truth):
        return False
    with np.errstate(all="ignore"):
        parts = np.broadcast_arrays(*map(PRECISE.convert, (claim, truth, error)))
    entries = zip(*(part.flat for part in parts), strict=True)
    return all(_entry_agrees(a, b, bound, tolerance) for a, b, bound in entries)


def is_finite(value: Number) -> bool:
    """Whether every entry is a real number."""
    return all(map(mp.isfinite, np.ravel(value)))


def show(value: Number, digits: int = 6) -> str:
    """A number, vector or matrix as short text."""
    if np.ndim(value):
        return f"[{', '.join(show(entry, digits) for entry in value)}]"
    return str(mp.nstr(PRECISE.convert(value), digits)).removesuffix(".0").lstrip("+")


def show_pair(claim: Number, truth: Number) -> tuple[str, str]:
    """Two values, with enough digits to tell them apart."""
    if np.size(claim) == np.size(truth) == 1:
        claim, truth = np.ravel(claim)[0], np.ravel(truth)[0]
    digits = next((n for n in range(4, 30) if not agrees(claim, truth, 0, 10.0 ** (2 - n))), 6)
    return show(claim, max(digits, 6)), show(truth, max(digits, 6))


def place(card: Card, point: Values) -> str:
    """The data, parameters and dimension among some values, as `name = value, ...`."""
    symbols = [*(variable.symbol for variable in card.data + card.variables), ROWS, DIMENSION]
    return ", ".join(f"{symbol} = {show(point[symbol])}" for symbol in symbols if symbol in point)


def require(
    card: Card,
    subject: str,
    point: Values,
    claim: Number,
    truth: Number,
    error: Number = 0,
    *,
    key: str | None = None,
    tolerance: float = _TOLERANCE,
) -> None:
    """Raise `CardError` unless a claim is right: at `key` if the card made it, else as ours."""
    if not agrees(claim, truth, error, tolerance):
        claimed, right = show_pair(claim, truth)
        raise fault(
            card, f"{subject} is {claimed} at {place(card, point)}, but should be {right}", key
        )


def patiently(check: Callable[[Values], None], card: Card, member: Values) -> None:
    """Run a check on a member. A failure stands only if more digits do not mend it."""
    try:
        check(member)
    except CardError:
        with mp.workdps(PATIENT_DIGITS):
            check(with_natural(card, member))


def fault(card: Card, cause: str, key: str | None = None) -> CardError:
    """The error for what the card supplies under `key`; for what was derived, at its `name`."""
    if key is not None:
        return CardError.at(card, key, cause)
    return CardError.at(card, "name", f"{cause}; the generator is at fault, not the card")
