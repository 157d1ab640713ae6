"""Drawing from one member."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from benchmarks.harness import Case, Settings, Suite
from benchmarks.members import members
from benchmarks.peers import with_numpy

# Two samples of one distribution have means further apart than this twice in a billion.
_STANDARD_ERRORS = 6


def _cases(settings: Settings) -> Iterator[Case]:
    size = settings.either(1_000_000, 10_000)
    for member in members(settings):
        if peers := with_numpy.sample(member, size):
            built = member.family(**member.values)
            ours = partial(built.sample, size, rng=np.random.default_rng(0))
            yield Case(member.name, f"{size:,} draws", ours, peers, _same_mean)


def _same_mean(ours: Any, theirs: Any) -> bool:
    if ours.shape != theirs.shape:
        return False
    gaps = ours - theirs
    error = gaps.std(axis=0) / np.sqrt(len(gaps))
    return bool(np.all(np.abs(gaps.mean(axis=0)) < _STANDARD_ERRORS * error))


SUITE = Suite("sampling", "`sample` beside the method of `numpy.random.Generator`.", _cases)
