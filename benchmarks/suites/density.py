"""The log density of one member at many points."""

from collections.abc import Iterator
from functools import partial
from typing import Any

from benchmarks.harness import Case, Settings, Suite, close
from benchmarks.members import DIMENSION, Member, members
from benchmarks.peers import with_jax, with_scipy, with_torch

# PyTorch's Bessel function is a polynomial fit that is good to about 2e-7.
_TOLERANCE = 1e-6


def _cases(settings: Settings) -> Iterator[Case]:
    numbers = settings.either(4_000_000, 20_000)
    for member in members(settings):
        yield _case(member, 100, "100 points", construct=False)
        yield _case(member, 100, "100 points, with construction", construct=True)
        yield _case(member, member.points_in(numbers), f"{numbers:,} numbers", construct=False)


def _case(member: Member, count: int, label: str, *, construct: bool) -> Case:
    x, family, values = member.data(count), member.family, member.values

    def fresh() -> Any:
        return family(**values).logpdf(x)

    return Case(
        member.name,
        label,
        ours=fresh if construct else partial(family(**values).logpdf, x),
        peers=with_scipy.log_density(member, x, construct=construct)
        | with_torch.log_density(member, x, construct=construct),
        apart=with_jax.log_density(member, x),
        agree=close(_TOLERANCE),
    )


SUITE = Suite(
    "density",
    "`logpdf` in float64, with input checks on (JAX has none, and compiles before the clock "
    f"starts). Vectors have {DIMENSION} entries and matrices {DIMENSION**2}, and each entry "
    "counts as a number.",
    _cases,
)
