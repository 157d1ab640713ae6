"""Measuring one piece of work for expfam and for its peers, in one run."""

import gc
import math
import timeit
import tracemalloc
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, TypeVar

import numpy as np

T = TypeVar("T")
Work = Callable[[], Any]
Agreement = Callable[[Any, Any], bool]

OURS = "expfam"


@dataclass(frozen=True)
class Settings:
    """What the command line chose."""

    quick: bool = False
    families: frozenset[str] = frozenset()  # class names; empty for all

    def wants(self, family: str) -> bool:
        """Whether to measure this family."""
        return not self.families or family in self.families

    def either(self, full: T, quick: T) -> T:
        """The value for this mode."""
        return quick if self.quick else full


def close(tolerance: float) -> Agreement:
    """Answers agree if they have one shape and match to this relative or absolute tolerance."""

    def agree(ours: Any, theirs: Any) -> bool:
        a, b = np.asarray(ours), np.asarray(theirs)
        return a.shape == b.shape and np.allclose(a, b, rtol=tolerance, atol=tolerance)

    return agree


@dataclass(frozen=True)
class Case:
    """One row of the table. Each piece of work returns its answer, and `agree` compares them."""

    family: str
    label: str  # rows with the same label also get a geometric mean of their own
    ours: Work
    peers: Mapping[str, Work]
    agree: Agreement
    apart: Mapping[str, Work] = field(default_factory=dict)  # shown, but never the best peer
    mistaken: frozenset[str] = frozenset()  # peers that the tests' oracles show to be wrong here


def seconds(works: Mapping[str, Work], settings: Settings) -> dict[str, float]:
    """The best time of a call. Turns alternate, so a slow spell of the machine hits everyone."""
    # A turn lasts long enough to dwarf the timer's resolution and the waking of threads.
    turn, turns = settings.either((0.005, 7), (0.002, 3))
    # Work that takes seconds varies little, and gets only the turns that fit in this time.
    allowance = settings.either(0.6, 0.2)
    best = {name: timeit.timeit(work, number=1) for name, work in works.items()}
    for done in range(1, turns + 1):
        for name, work in works.items():
            if done * best[name] < allowance:
                calls = math.ceil(turn / best[name])
                best[name] = min(best[name], timeit.timeit(work, number=calls) / calls)
    return best


def extra_bytes(works: Mapping[str, Work], settings: Settings) -> dict[str, float]:
    """The peak of Python's and NumPy's allocations during a call, beyond its result."""
    peaks = {}
    for name, work in works.items():
        gc.collect()
        tracemalloc.start()
        try:
            result = work()
            peaks[name] = float(tracemalloc.get_traced_memory()[1] - getattr(result, "nbytes", 0))
        finally:
            tracemalloc.stop()
    return peaks


@dataclass(frozen=True)
class Suite:
    """Cases of one kind. `cases` makes each one's data only when its turn comes."""

    name: str
    method: str  # what is measured, for the report
    cases: Callable[[Settings], Iterator[Case]]
    meter: Callable[[Mapping[str, Work], Settings], dict[str, float]] = seconds
    unit: str = "s"


@dataclass(frozen=True)
class Result:
    """What a case cost each contender whose answer agrees with ours."""

    suite: Suite
    family: str
    label: str
    ours: float
    peers: Mapping[str, float]
    apart: Mapping[str, float]
    differing: tuple[str, ...]
    unexplained: tuple[str, ...]

    @property
    def ratio(self) -> float | None:
        """The best peer's cost over ours: above 1, expfam is ahead."""
        return min(self.peers.values()) / self.ours if self.peers else None


def measure(suite: Suite, case: Case, settings: Settings) -> Result:
    """Compare the answers, which also warms caches and compilers, and then measure."""
    answer = case.ours()
    others = {**case.peers, **case.apart}
    agreeing = {name: work for name, work in others.items() if case.agree(answer, work())}
    differing = tuple(name for name in others if name not in agreeing)
    costs = suite.meter({OURS: case.ours, **agreeing}, settings)
    return Result(
        suite,
        case.family,
        case.label,
        costs[OURS],
        peers={name: costs[name] for name in case.peers if name in costs},
        apart={name: costs[name] for name in case.apart if name in costs},
        differing=differing,
        unexplained=tuple(name for name in differing if name not in case.mistaken),
    )
