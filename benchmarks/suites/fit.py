"""Maximum likelihood."""

from collections.abc import Iterator
from functools import partial
from typing import Any

from benchmarks.harness import Case, Settings, Suite, close
from benchmarks.members import Member, members
from benchmarks.peers import with_scipy

# Where SciPy has no formula it runs Nelder-Mead, which stops at steps of 1e-4.
_TOLERANCE = 1e-3


def _cases(settings: Settings) -> Iterator[Case]:
    for member in members(settings):
        for count in settings.either((100, 10_000, 2_000_000), (100, 5_000)):
            yield from fitting(member, count, f"{count:,} points")


def fitting(member: Member, count: int, label: str) -> Iterator[Case]:
    """The case of fitting that many observations, if SciPy can."""

    def agree(ours: Any, theirs: Any) -> bool:
        pairs = zip(with_scipy.as_fitted(member, ours), theirs, strict=True)
        return all(close(_TOLERANCE)(*pair) for pair in pairs)

    if with_scipy.fit(member, member.data(2)):
        x = member.data(count)
        ours = partial(member.family.fit, x, **member.fixed)
        yield Case(member.name, label, ours, with_scipy.fit(member, x), agree)


SUITE = Suite(
    "fit",
    "`fit` beside the `fit` method of SciPy's distribution, which is told what is fixed. PyTorch "
    "has none, nor have SciPy's discrete distributions.",
    _cases,
)
