"""Clustering, and the work between mixtures."""

from collections.abc import Iterator
from functools import partial

import expfam as ef
from benchmarks.harness import Case, Settings, Suite, Work, close
from benchmarks.members import members

_FAMILIES = ("Gamma", "MultivariateNormal", "Normal", "Poisson")
_GROUPS = 3


def _cases(settings: Settings) -> Iterator[Case]:
    for member in members(settings):
        for count in settings.either((8, 200), (8,)) * (member.name in _FAMILIES):
            f, g = (ef.Mixture(member.family(**member.batch(count, i).values)) for i in (1, 2))
            x = f.sample(100 * count, rng=0)
            works: dict[str, Work] = {
                "mixture_kl": partial(ef.mixture_kl, f, g, rng=0),
                "simplify_mixture": partial(ef.simplify_mixture, f, _GROUPS),
                "Hierarchy": partial(ef.Hierarchy, f),
                "bregman_clustering": partial(ef.bregman_clustering, member.family, x, _GROUPS),
            }
            for name, work in works.items():
                yield Case(member.name, f"{name}, k = {count}", work, {}, close(0))


SUITE = Suite(
    "mixture_tools", "Mixtures of k components, or 100 k rows from one; expfam alone.", _cases
)
