"""What the integral of exp(<t, theta> + k) does beyond each edge of the natural domain.

A card may declare only part of the natural space, and its F may hold only there. The natural space
is convex, so where it ends at one point of a card's edge, the integral diverges beyond that edge.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from mpmath import mp

from expfam_generator.reference.coordinates import spans
from expfam_generator.reference.evaluate import Number, Values, evaluate
from expfam_generator.reference.integrate import Divergent, integrate, tails
from expfam_generator.reference.points import satisfies
from expfam_generator.verify.compare import agrees, is_finite
from expfam_generator.verify.domains import Image
from expfam_runtime.core.definition import Edge

# F's slope is read at these shares of a ray before the edge, which is found 1e4 times more closely.
_GAPS, _HALVINGS = (1e-4, 1e-8, 1e-12), 54
_DIGITS = 80  # a slope loses 12, and F as written may lose three powers of the gap
_PROBES = (0.01, 0.1, 1, 10, 100, 1000)  # how many rays beyond the edge F is tried
_ROUGH_DIGITS = 6


def classify_edges(image: Image, members: Sequence[Values]) -> tuple[Edge, ...]:
    """A verdict for each condition of the natural domain, from rays that set out from members."""
    crossings: list[list[_Crossing]] = [[] for _ in image.conditions]
    singular: set[int] = set()
    with mp.workdps(_DIGITS):
        for member, start in _starts(image, members):
            for ray in image.rays(member, start):
                end = image.values(member, start + ray)
                undecided = (c for i, c in enumerate(image.conditions) if i not in singular)
                if not satisfies(list(undecided), end):
                    crossing = _Crossing(image, member, start, ray)
                    for edge in set(crossing.edges) - singular:
                        crossings[edge].append(crossing)
                        singular.update([edge] if crossing.is_singular() else [])
        return tuple(
            "diverges" if edge in singular else _verdict(own[:2])
            for edge, own in enumerate(crossings)
        )


def _starts(image: Image, members: Sequence[Values]) -> Iterator[tuple[Values, Number]]:
    """Each member's theta. One edge can hide another unless a block is 0, so those come too."""
    yield from ((member, image.of(member)) for member in members)
    for span in spans(image.symbols, members[0]):
        start = image.of(members[0])
        start[span] *= 0
        if image.holds(members[0], start):
            yield members[0], start


def _verdict(crossings: Sequence["_Crossing"]) -> Edge:
    if any(crossing.diverges_at_once() for crossing in crossings):
        return "diverges"
    return "continues" if crossings and all(c.follows_F() for c in crossings) else "unknown"


class _Crossing:
    """The point at which a ray leaves the domain."""

    def __init__(self, image: Image, member: Values, start: Number, ray: Number) -> None:
        self._image, self._member, self._ray = image, member, ray
        # The integrals take theta as it is given, since no source parameters lead there.
        self._card = replace(image.card, natural={theta: theta for theta in image.symbols})
        inside, step = mp.zero, mp.one
        for _ in range(_HALVINGS):
            step /= 2
            inside += step * image.holds(member, start + ray * (inside + step))
        self._edge, self._way = start + ray * inside, inside
        outside = self._at(2 * step)
        #: The conditions that fail there.
        self.edges = [i for i, c in enumerate(image.conditions) if not satisfies([c], outside)]
        # A corner speaks for neither, and a ray from the edge itself shows no approach to it.
        self.edges = self.edges if len(self.edges) == 1 and inside else []

    def _at(self, share: Number) -> Values:
        return self._image.values(self._member, self._edge + self._ray * share)

    def is_singular(self) -> bool:
        """Whether F's slope grows without bound, as it cannot inside the natural space."""
        if self._card.lacks_F:
            return self.diverges_at_once()

        def slope(gap: Number) -> Number:
            near, far = (evaluate(self._card.F, self._at(-n * gap)) for n in (1, 2))
            return (near - far) / gap

        first, second, third = (slope(self._way * gap) for gap in _GAPS)
        # Even a logarithm grows by equal steps, while the steps towards a limit collapse.
        return bool(third - second > (second - first) / 2 > 0)

    def diverges_at_once(self) -> bool:
        """Whether the integral diverges past the edge, though F is smooth up to it."""
        try:
            tails(self._card, self._at(_GAPS[1]))
        except Divergent as where:
            return where.certain
        return False

    def follows_F(self) -> bool:
        """Whether F stays right along the ray, for as long as the integral converges."""
        try:
            return not self._card.lacks_F and all(self._agreements())
        except Divergent:
            return True

    def _agreements(self) -> Iterator[bool]:
        for share in _PROBES:
            point = self._at(share)
            tails(self._card, point)
            F = evaluate(self._card.F, point)
            yield is_finite(F)
            if share <= 1:  # Further out, a rough integral is no judge.
                integral = integrate(self._card, point, digits=_ROUGH_DIGITS)
                yield agrees(0, mp.log(integral.value.mass) - F, integral.accuracy)
