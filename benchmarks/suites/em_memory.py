"""The memory that EM takes beyond its input."""

from collections.abc import Iterator

from benchmarks.harness import Case, Settings, Suite, extra_bytes
from benchmarks.suites.em import agree, ours, planted, theirs

_COMPONENTS, _STEPS = 16, 2


def _cases(settings: Settings) -> Iterator[Case]:
    for name, d in (("Normal", 0), ("MultivariateNormal", 3)):
        # Two sizes show whether the memory grows with the input.
        for rows in settings.either((200_000, 2_000_000), (20_000,)) * settings.wants(name):
            start = planted(name, d, _COMPONENTS)
            x = start.sample(rows, rng=0)
            peers = {"scikit-learn": theirs(start, x, _STEPS)["scikit-learn"]}
            yield Case(
                name, f"{rows:,} rows, k = {_COMPONENTS}", ours(start, x, _STEPS), peers, agree
            )


SUITE = Suite(
    "em_memory",
    "the peak that `tracemalloc` sees during EM. It cannot see pomegranate's, which is PyTorch's.",
    _cases,
    meter=extra_bytes,
    unit="B",
)
