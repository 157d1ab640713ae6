"""Fisher information and the moments of t, on one member and on a large batch."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

import expfam as ef
from benchmarks.harness import Case, Settings, Suite, close
from benchmarks.suites.divergences import batches

_FUNCTIONS: dict[str, Callable[[Any], Any]] = {
    "fisher_information, source": lambda p: p.fisher_information("source"),
    "fisher_information, natural": lambda p: p.fisher_information("natural"),
    "fisher_information, expectation": lambda p: p.fisher_information("expectation"),
    "standard_errors": lambda p: p.standard_errors(100),
    "cramer_rao_bound": ef.cramer_rao_bound,
    "covariance_of_t": ef.covariance_of_t,
    "jeffreys_prior": ef.jeffreys_prior,
    "log_jeffreys_prior": ef.log_jeffreys_prior,
}


def _cases(settings: Settings) -> Iterator[Case]:
    for family, size, p, q in batches(settings):
        works = {name: partial(function, p) for name, function in _FUNCTIONS.items()}
        step = [b - a for a, b in zip(p.natural, q.natural, strict=True)]
        for generating in (ef.cumulant_generating_function, ef.moment_generating_function):
            works[generating.__name__] = partial(generating, p, *step)
        tangent = np.ones(p.fisher_information().shape[-1])
        works["fisher_inner"] = partial(ef.fisher_inner, p, tangent, tangent)
        for name, work in works.items():
            yield Case(family, f"{name}, {size}", work, {}, close(0))


SUITE = Suite("information", "Members built beforehand; expfam alone.", _cases)
