"""A divergence between all pairs of two batches."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

import expfam as ef
from benchmarks.harness import Case, Settings, Suite
from benchmarks.members import Member, members
from benchmarks.peers import with_jax, with_torch
from benchmarks.suites.formulas import agrees, mistaken

_LARGE_DIMENSION = 16
_OTHERS = ("jeffreys", "cross_entropy", "bhattacharyya", "hellinger", "chernoff")


def _normals(count: int, seed: int) -> Member:
    rng, d = np.random.default_rng(seed), _LARGE_DIMENSION
    factors = rng.normal(size=(count, d, 2 * d))
    covariance = factors @ factors.swapaxes(1, 2) / (2 * d)
    return Member(
        "MultivariateNormal", {"mean": rng.normal(size=(count, d)), "covariance": covariance}
    )


def _squared(member: Member) -> Member:
    """A row or a column of members, repeated to fill a square."""
    free = {}
    for key, value in member.free.items():
        event = value.shape[value.ndim - member.family.definition.parameters[key].rank :]
        free[key] = np.broadcast_to(value, (len(value), len(value), *event)).copy()
    return Member(member.name, free, member.fixed)


def _kl_case(p: Member, q: Member, label: str) -> Case:
    column = Member(p.name, {key: value[:, None] for key, value in p.free.items()}, p.fixed)
    try:
        peers = with_torch.kl(column, q)
    except IndexError:  # Some of PyTorch's formulas index by masks, which do not broadcast.
        peers = with_torch.kl(_squared(column), _squared(q))
    peers |= with_jax.kl(column, q)
    return Case(p.name, label, partial(_pairwise, p, q, "kl"), peers, agrees, mistaken=mistaken(p))


def _cases(settings: Settings) -> Iterator[Case]:
    count = settings.either(1_000, 60)
    size = f"{count:,} by {count:,}"
    if settings.wants("MultivariateNormal"):
        yield _kl_case(
            _normals(count, 1), _normals(count, 2), f"kl, {size}, d = {_LARGE_DIMENSION}"
        )
    for member in members(settings):
        p, q = member.batch(count, seed=1), member.batch(count, seed=2)
        if with_torch.kl(member, member):
            yield _kl_case(p, q, f"kl, {size}")
        for name in _OTHERS if member.name == "Gamma" else ():
            ours = partial(_pairwise, p, q, name)
            yield Case(member.name, f"{name}, {size}", ours, {}, agrees)


def _pairwise(p: Member, q: Member, name: str) -> Any:
    return ef.pairwise(p.family(**p.values), q.family(**q.values), name)


SUITE = Suite(
    "pairwise",
    "`pairwise` against PyTorch's broadcast, with the construction of both batches.",
    _cases,
)
