"""KL between two batches of members."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import expfam as ef
from benchmarks.harness import Case, Settings, Suite, close
from benchmarks.members import Member, members
from benchmarks.peers import with_torch

# PyTorch subtracts terms of up to about 100, and keeps their rounding errors.
_TOLERANCE = 1e-9


def agrees(ours: Any, theirs: Any) -> bool:
    """Whether PyTorch's answer is ours. Those that it finds by autograd come attached."""
    return close(_TOLERANCE)(ours, theirs.detach())


def mistaken(member: Member) -> frozenset[str]:
    """PyTorch's KL is right for one pair of Wisharts, and wrong, even negative, for a batch."""
    return frozenset([with_torch.NAME] * (member.name == "Wishart"))


def _cases(settings: Settings) -> Iterator[Case]:
    pairs = settings.either(1_000_000, 5_000)
    for member in members(settings):
        if with_torch.kl(member, member):
            p, q = member.batch(pairs, seed=1), member.batch(pairs, seed=2)
            ours, peers = partial(_kl, p, q), with_torch.kl(p, q)
            yield Case(
                member.name, f"{pairs:,} pairs", ours, peers, agrees, mistaken=mistaken(member)
            )


def _kl(p: Member, q: Member) -> Any:
    return ef.kl(p.family(**p.values), q.family(**q.values))


SUITE = Suite("kl", "`kl`, with the construction and checking of both batches.", _cases)
