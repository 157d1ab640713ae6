"""Maximum likelihood."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
from scipy import stats

from benchmarks.harness import Case, Settings, Suite, close
from benchmarks.members import Member, members
from benchmarks.peers import with_scipy
from expfam_runtime.fitting.profile import profilable

# Where SciPy has no formula it runs Nelder-Mead, which stops at steps of 1e-4.
_TOLERANCE = 1e-3


def _cases(settings: Settings) -> Iterator[Case]:
    for member in members(settings):
        for count in settings.either((100, 10_000, 2_000_000), (100, 5_000)):
            yield from fitting(member, count, f"{count:,} points")
    for member, label in _harder():
        if settings.wants(member.name):
            for count in settings.either((5_000, 200_000), (5_000,)):
                yield from fitting(member, count, f"{count:,} points, {label}")
    for member in members(settings):
        for count in settings.either((100, 10_000, 200_000), (100, 5_000)):
            yield from _profiling(member, count)


def _harder() -> Iterator[tuple[Member, str]]:
    yield Member("Gamma", {"shape": 3e4, "scale": 1.5}), "concentrated"
    for d in (20, 100):
        unit, label = np.full(d, d**-0.5), f"dimension {d}"
        yield Member("MultivariateNormal", {"mean": unit, "covariance": np.eye(d) + 1}), label
        yield Member("VonMisesFisher", {"direction": unit, "concentration": 2.0 * d}), label


def _profiling(member: Member, count: int) -> Iterator[Case]:
    """The case of estimating the fixed parameters too, if there are such and SciPy can."""
    if not member.fixed or set(member.fixed) != set(profilable(member.family.definition)):
        return
    whole = Member(member.name, member.values)
    name, convert = with_scipy.CALLS[member.name]
    distribution = getattr(stats, name)
    if isinstance(distribution, stats.rv_continuous):
        x, held = member.data(count), {} if "loc" in convert(**member.values) else {"floc": 0}
        peers = {with_scipy.CLASSIC: partial(distribution.fit, x, **held)}
        label = f"{count:,} points, nothing fixed"
        yield Case(member.name, label, partial(member.family.fit, x), peers, partial(_agree, whole))


def _agree(member: Member, ours: Any, theirs: Any) -> bool:
    pairs = zip(with_scipy.as_fitted(member, ours), theirs, strict=True)
    return all(close(_TOLERANCE)(*pair) for pair in pairs)


def fitting(member: Member, count: int, label: str) -> Iterator[Case]:
    """The case of fitting that many observations, if SciPy can."""
    if with_scipy.fit(member, member.data(2)):
        x = member.data(count)
        ours = partial(member.family.fit, x, **member.fixed)
        # In 100 dimensions SciPy's Bessel functions underflow, and it returns its lower bracket.
        lost = member.name == "VonMisesFisher" and x.shape[-1] >= 100
        peers, mistaken = with_scipy.fit(member, x), frozenset([with_scipy.CLASSIC] * lost)
        yield Case(member.name, label, ours, peers, partial(_agree, member), mistaken=mistaken)


SUITE = Suite(
    "fit",
    "`fit` beside the `fit` method of SciPy's distribution, which is told what is fixed. PyTorch "
    "has none, nor have SciPy's discrete distributions.",
    _cases,
)
