"""The divergences other than KL, and products, on one pair and on a large batch."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import expfam as ef
from benchmarks.harness import Case, Settings, Suite, close
from benchmarks.members import members

#: A count, two families of two scalars, and two with vectors and matrices.
FAMILIES = ("Bernoulli", "Normal", "Gamma", "Dirichlet", "MultivariateNormal")

_FUNCTIONS: dict[str, Callable[[Any, Any], Any]] = {
    "jeffreys": ef.jeffreys,
    "cross_entropy": ef.cross_entropy,
    "bhattacharyya": ef.bhattacharyya,
    "hellinger": ef.hellinger,
    "renyi, order 1.5": lambda p, q: ef.renyi(p, q, 1.5),
    "chernoff": ef.chernoff,
    "chernoff_exponent": ef.chernoff_exponent,
    "quadratic_kl": ef.quadratic_kl,
    "bregman_F": lambda p, q: ef.bregman_F(type(p), p.natural, q.natural),
    "bregman_G": lambda p, q: ef.bregman_G(type(p), p.expectation, q.expectation),
    "bregman_cross_entropy": lambda p, q: ef.bregman_cross_entropy(type(p), p.natural, q.natural),
    "canonical_divergence": lambda p, q: ef.canonical_divergence(type(p), p.natural, q.expectation),
    "three_point_gap": lambda p, q: ef.three_point_gap(p, q, p),
    "product": ef.product,
}


def batches(settings: Settings) -> Iterator[tuple[str, str, Any, Any]]:
    """A family's name, a size in words, and two members or two batches of that size."""
    for member in members(settings):
        if member.name in FAMILIES:
            count = settings.either(10_000 if member.name == "MultivariateNormal" else 100_000, 100)
            p, q = (member.family(**member.batch(count, seed).values) for seed in (1, 2))
            yield member.name, "one", p[0], q[0]
            yield member.name, f"{count:,}", p, q


def _cases(settings: Settings) -> Iterator[Case]:
    for family, size, p, q in batches(settings):
        for name, function in _FUNCTIONS.items():
            yield Case(family, f"{name}, {size}", partial(function, p, q), {}, close(0))
        if p.definition.support.integer:  # For the others, G(t(x)) is infinite.
            form = partial(ef.bregman_form, p, p.sample(rng=0))
            yield Case(family, f"bregman_form, {size}", form, {}, close(0))


SUITE = Suite("divergences", "Pairs of members built beforehand; expfam alone.", _cases)
