"""The log density, KL and the entropy, on few entries and on many."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import expfam as ef
from benchmarks.harness import Case, Settings, Suite, Work, close
from benchmarks.members import DIMENSION, Member, members
from benchmarks.peers import with_jax, with_numba, with_scipy, with_torch

# PyTorch's Bessel function is a polynomial fit that is good to about 2e-7.
_TOLERANCE = 1e-6


def agrees(ours: Any, theirs: Any) -> bool:
    """Whether a peer's answer is ours. Those that PyTorch finds by autograd come attached."""
    return close(_TOLERANCE)(ours, theirs.detach() if hasattr(theirs, "detach") else theirs)


def mistaken(member: Member) -> frozenset[str]:
    """PyTorch's KL is right for one pair of Wisharts, and wrong, even negative, for a batch."""
    return frozenset([with_torch.NAME] * (member.name == "Wishart"))


def _ours(work: Callable[..., Any], construct: bool, *given: Member) -> Work:
    builders = [partial(member.family, **member.values) for member in given]
    if construct:
        return lambda: work(*[build() for build in builders])
    return partial(work, *[build() for build in builders])


def _peers(
    member: Member, p: Member, q: Member, x: Any, construct: bool
) -> Iterator[tuple[str, Work, dict[str, Work]]]:
    """Each kind of work. Jitted JAX and numba-stats have no members to build."""
    for name, each in (("one member", member), ("a member each", p)):
        peers = with_scipy.log_density(each, x, construct=construct)
        peers |= with_torch.log_density(each, x, construct=construct)
        if not construct:
            peers |= with_jax.log_density(each, x) | with_numba.log_density(each, x)
        yield f"logpdf, {name}", _ours(lambda one: one.logpdf(x), construct, each), peers
    peers = with_torch.kl(p, q, construct=construct) | ({} if construct else with_jax.kl(p, q))
    yield "kl", _ours(ef.kl, construct, p, q), peers
    peers = with_torch.entropy(p, construct=construct) | ({} if construct else with_jax.entropy(p))
    yield "entropy", _ours(lambda one: one.entropy(), construct, p), peers


def _cases(settings: Settings) -> Iterator[Case]:
    numbers = settings.either(1_000_000, 5_000)
    for member in members(settings):
        for count, size in (
            (100, "100 entries"),
            (member.points_in(numbers), f"{numbers:,} numbers"),
        ):
            p, q, x = member.batch(count, seed=1), member.batch(count, seed=2), member.data(count)
            for construct in (False, True):
                for work, ours, peers in _peers(member, p, q, x, construct):
                    label = f"{work}, {size}{', with construction' * construct}"
                    if peers:
                        yield Case(
                            member.name, label, ours, peers, agrees, mistaken=mistaken(member)
                        )


SUITE = Suite(
    "formulas",
    "`logpdf`, `kl` and `entropy` in float64, with checks on (JAX and numba-stats have none). "
    "All compile before the clock starts. JAX's KL and entropy are the plain closed forms, with no "
    f"error bound. Vectors have {DIMENSION} entries and matrices {DIMENSION**2}, and each entry "
    "counts as a number.",
    _cases,
)
