"""Compare printed values with right ones, and find the simplest point at which they differ."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from mpmath import mp

from expfam_generator.reference.evaluate import Number
from expfam_generator.reference.points import Point
from expfam_generator.verify.compare import agrees, is_finite
from expfam_generator.verify.published.points import DIGITS
from expfam_generator.verify.published.text import number_text

#: The printed values and the right ones at a point, block by block.
Sides = Callable[[Point], tuple[Sequence[Number], Sequence[Number]]]

# A difference must survive this many digits, so that cancellation in a right formula is no error.
_CONFIRMING_DIGITS = 5 * DIGITS


@dataclass(frozen=True)
class Difference:
    """A point at which two sides differ, and their values there."""

    point: Point
    printed: Sequence[Number]
    right: Sequence[Number]

    def texts(self) -> tuple[str, str]:
        """Both sides, with as many digits as it takes to tell them apart."""
        pairs = (
            (number_text(self.printed, digits), number_text(self.right, digits))
            for digits in range(4, DIGITS)
        )
        first = next(pairs)
        return first if first[0] != first[1] else next((p for p in pairs if p[0] != p[1]), first)


def has_value(blocks: Sequence[Number]) -> bool:
    """Whether every entry of every block is a finite real number."""
    return all(map(is_finite, blocks))


def _agree(printed: Sequence[Number], right: Sequence[Number]) -> bool:
    pairs = zip(printed, right, strict=True)
    return all(agrees(*pair, tolerance=10.0 ** (-DIGITS // 2)) for pair in pairs)


def _difference(sides: Sides, point: Point) -> Difference | None:
    for digits in (DIGITS, _CONFIRMING_DIGITS):
        with mp.workdps(digits):
            printed, right = sides(point)
            if not has_value(right) or _agree(printed, right):
                return None
    return Difference(point, printed, right)


def find_difference(
    sides: Sides, round_points: Iterable[Point], uneven_points: Iterable[Point]
) -> Difference | None:
    """The first point at which the sides differ, a round one if there is any.

    A round point can hit a removable singularity, such as that of sinh(x)/x. So a formula with no
    value there is refuted only if it fails at an uneven point too.
    """
    uneven = next(filter(None, (_difference(sides, point) for point in uneven_points)), None)
    for point in round_points:
        found = _difference(sides, point)
        if found and (has_value(found.printed) or (uneven and not has_value(uneven.printed))):
            return found
    return uneven
