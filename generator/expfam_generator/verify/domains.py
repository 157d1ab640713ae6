"""The natural and expectation domains are the images of the declared one: no less, and no more."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

import sympy as sp
from mpmath import mp

from expfam_generator.algebra.conditions import Condition
from expfam_generator.card.model import Card
from expfam_generator.derive.model import Blocks, Inverse
from expfam_generator.reference.coordinates import flatten, spans, unflatten
from expfam_generator.reference.evaluate import Number, Values, evaluate_all
from expfam_generator.reference.points import Point, contains, satisfies
from expfam_generator.verify.calculus import direction
from expfam_generator.verify.compare import PATIENT_DIGITS, agrees, fault, place, show
from expfam_generator.verify.inverse import solve

_MARGIN = 0.01  # probes lie this share of the way to a boundary before it, and beyond it
_REACH = 2  # a ray that meets no boundary is followed for this multiple of the block's size
_DIGITS = 30  # a probe only has to be recognised as a member, to `_SAME`
_SAME = 1e-6
_STAGES = 12  # 0.6 ** 11 is well below `_MARGIN`


@dataclass(frozen=True)
class Image:
    """A set of blocks that is claimed to be the image of the source domain."""

    card: Card = field(hash=False)
    name: str
    symbols: Sequence[sp.Symbol]
    forward: Blocks  # in the source parameters
    inverse: Inverse
    conditions: Sequence[Condition]
    key: str | None = None  # where the card supplies the conditions

    def of(self, member: Values) -> Number:
        """A member's blocks, as one vector."""
        return flatten(evaluate_all(self.forward, member, like=self.symbols))

    def values(self, member: Values, flat: Number) -> Point:
        """The member's values, with the blocks of a vector."""
        return {**member, **unflatten(flat, self.symbols, member)}

    def holds(self, member: Values, flat: Number) -> bool:
        """Whether a vector meets the conditions."""
        return satisfies(self.conditions, self.values(member, flat))

    def _show(self, member: Values, flat: Number) -> str:
        blocks = unflatten(flat, self.symbols, member)
        fixed = {variable.symbol: member[variable.symbol] for variable in self.card.fixed}
        text = ", ".join(f"{symbol} = {show(value)}" for symbol, value in blocks.items())
        return f"{text} with {place(self.card, fixed)}" if fixed else text

    def _preimage(self, start: Values, flat: Number) -> Point | None:
        """The member that maps to `flat`, sought from `start` and with its fixed parameters."""
        found = solve(self.card, self.inverse, self.values(start, flat), start, digits=10)
        if found is None or not all(
            contains(replace(variable.domain, integer=False), found[variable.symbol], found)
            for variable in self.card.parameters
        ):
            return None
        return found if agrees(self.of(found), flat, tolerance=_SAME) else None

    def _is_reached(self, member: Values, flat: Number) -> bool:
        """Whether a member maps to `flat`: at once, or else in stages and with more digits."""
        # Near a boundary a parameter can be within exp(-1 / _MARGIN) or less of its own bound.
        return bool(self._preimage(member, flat)) or any(
            self._is_approached(member, flat, digits) for digits in (_DIGITS, PATIENT_DIGITS)
        )

    def _is_approached(self, member: Values, flat: Number, digits: int) -> bool:
        with mp.workdps(digits):
            gap, found = flat - self.of(member), dict(member)
            for stage in range(1, _STAGES + 1):
                found = (
                    self._preimage(found, flat - gap * (0.6**stage if stage < _STAGES else 0)) or {}
                )
                if not found:
                    return False
        return True

    def check_member(self, member: Values) -> None:
        """Raise `CardError` unless a member maps inside."""
        flat = self.of(member)
        # At a corner, eta can be nearer to its bound than the working precision shows.
        nudged = (flat * (1 + sign * 2**40 * mp.eps * direction(len(flat))) for sign in (0, 1, -1))
        if not any(self.holds(member, nearby) for nearby in nudged):
            raise fault(
                self.card,
                f"the {self.name} domain is too narrow: it leaves out {self._show(member, flat)}, "
                f"which comes from {place(self.card, member)}",
                self.key,
            )

    def rays(self, member: Values, start: Number) -> Iterator[Number]:
        """Two opposite moves along each block."""
        for span in spans(self.symbols, member):
            ray = start * 0
            shares = direction(len(ray[span]))
            ray[span] = shares * (_REACH * (1 + max(abs(start[span]))) / max(abs(shares)))
            yield from (ray, -ray)

    def _exit(self, member: Values, start: Number, ray: Number) -> Number | None:
        """The share of a ray at which it leaves the set, to a part in a thousand."""
        outside = mp.one
        if self.holds(member, start + ray):
            return None
        while outside > mp.eps and not self.holds(member, start + ray * (outside / 2)):
            outside /= 2
        inside = outside / 2
        for _ in range(10):
            middle = (inside + outside) / 2
            held = self.holds(member, start + ray * middle)
            inside, outside = (middle, outside) if held else (inside, middle)
        return inside

    def check_boundary(self, member: Values) -> None:
        """Walk from a member along each block: members must end where the conditions do."""
        with mp.workdps(_DIGITS):
            start = self.of(member)
            for ray in self.rays(member, start):
                share = self._exit(member, start, ray)
                inside = start + ray * ((share or 1) * (1 - _MARGIN))
                if self.holds(member, inside) and not self._is_reached(member, inside):
                    cause = f"too wide: no member has {self._show(member, inside)}"
                    raise fault(self.card, f"the {self.name} domain is {cause}", self.key)
                # A search that has to fail is slow, so unknowns are left to `check_member`.
                if share is not None and not self.inverse.unknowns:
                    outside = start + ray * (share * (1 + _MARGIN))
                    if not self.holds(member, outside) and self._preimage(member, outside):
                        cause = f"too narrow: a member has {self._show(member, outside)}"
                        raise fault(self.card, f"the {self.name} domain is {cause}", self.key)
