"""What a member offers beside its density, for one member and for a batch."""

from collections.abc import Iterator
from functools import partial
from typing import Any

from scipy import stats

from benchmarks.harness import Case, Settings, Suite, Work, close
from benchmarks.members import Member, members
from benchmarks.peers import with_scipy, with_torch

# PyTorch's Bessel function is a polynomial fit that is good to about 2e-7.
_TOLERANCE = 1e-6


def _cases(settings: Settings) -> Iterator[Case]:
    count = settings.either(200_000, 2_000)
    for member in members(settings):
        batch = member.batch(count, seed=1)
        for each, size in (member, "one member"), (batch, f"{count:,} members"):
            yield from _of(each, size)


def _of(member: Member, size: str) -> Iterator[Case]:
    built = member.family(**member.values)
    for label, work in (
        ("from_natural", partial(member.family.from_natural, *built.natural)),
        ("from_expectation", partial(member.family.from_expectation, *built.expectation)),
    ):
        yield Case(member.name, f"{label}, {size}", partial(work, **member.fixed), {}, close(0))
    if not built.batch_shape:
        peers = with_torch.entropy(member)
        if scipy_call := _scipy(member, "entropy"):
            peers[with_scipy.CLASSIC] = scipy_call
        ours = partial(_call, member, "entropy")
        # SciPy's is NaN where a truncation has an infinite end.
        mistaken = frozenset([with_scipy.CLASSIC] * (member.name == "TruncatedNormal"))
        label = f"entropy, {size}"
        yield Case(member.name, label, ours, peers, close(_TOLERANCE), mistaken=mistaken)


def _call(member: Member, method: str, *arguments: Any) -> Any:
    return getattr(member.family(**member.values), method)(*arguments)


def _scipy(member: Member, method: str, *arguments: Any) -> Work | None:
    """The method of SciPy's univariate distribution. Its entropy loops over a batch in Python."""
    name, convert = with_scipy.CALLS.get(member.name, ("", dict))
    distribution = getattr(stats, name, None)
    looped = method == "entropy" and member.family(**member.values).batch_shape
    if looped or not isinstance(distribution, stats.rv_continuous | stats.rv_discrete):
        return None
    method = with_scipy.density_method(distribution) if method == "logpdf" else method
    return partial(getattr(distribution, method), *arguments, **convert(**member.values))


SUITE = Suite(
    "members",
    "conversions, which no peer has, and the entropy of one member, with construction included.",
    _cases,
)
