"""Conjugate updates."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

import expfam as ef
from benchmarks.harness import Case, Settings, Suite, close
from benchmarks.members import DIMENSION, MEMBERS, Member, members


def _cases(settings: Settings) -> Iterator[Case]:
    large = settings.either(1_000_000, 5_000)
    for member in members(settings):
        if (conjugate := member.family.definition.conjugate) is None:
            continue
        belief = next(each for each in _PRIORS if each.name == conjugate.name)
        one, many = (b.family(**b.values) for b in (belief, belief.batch(large // 20, seed=1)))
        for prior, count, size in (
            (one, 100, "100 points"),
            (one, member.points_in(large), f"{large:,} numbers"),
            (many, 100, f"{large // 20:,} priors"),
        ):
            x = member.data(count)
            works = {
                "posterior": partial(ef.posterior, prior, member.family, x),
                "log_evidence": partial(ef.log_evidence, prior, member.family, x),
                "predictive": partial(_predict, prior, member.family, x if prior is one else x[0]),
            }
            for name, work in works.items():
                ours = partial(work, **member.fixed)
                yield Case(member.name, f"{name}, {size}", ours, {}, close(0))


def _predict(prior: Any, family: Any, x: Any, **fixed: Any) -> Any:
    return ef.predictive(prior, family, **fixed).logpdf(x)


_PRIORS = (
    *MEMBERS,
    Member(
        "NormalInverseWishart",
        {"location": np.ones(DIMENSION), "pseudocount": 2.0, "df": 9.5, "scale": np.eye(DIMENSION)},
    ),
)

SUITE = Suite(
    "bayes", "`posterior`, `log_evidence` and a predictive log density. No peer has them.", _cases
)
