"""The memory that the log density and fitting take beyond their input and output."""

from collections.abc import Iterator
from functools import partial

from benchmarks.harness import Case, Settings, Suite, close, extra_bytes
from benchmarks.members import members
from benchmarks.peers import with_scipy
from benchmarks.suites.fit import fitting


def _cases(settings: Settings) -> Iterator[Case]:
    for member in members(settings):
        # Two sizes show whether the memory grows with the input.
        for numbers in settings.either((400_000, 4_000_000), (20_000,)):
            x = member.data(member.points_in(numbers))
            ours = partial(member.family(**member.values).logpdf, x)
            peers = with_scipy.log_density(member, x, construct=False)
            yield Case(member.name, f"density, {numbers:,} numbers", ours, peers, close(1e-9))
            yield from fitting(member, len(x), f"fit, {numbers:,} numbers")


SUITE = Suite(
    "memory",
    "the peak that `tracemalloc` sees during a call, less the result. It cannot see PyTorch's.",
    _cases,
    meter=extra_bytes,
    unit="B",
)
