"""Ordinary members of the generated families, for tests that run over all of them."""

import sys
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pytest

import expfam as ef

from . import members

every_family = pytest.mark.parametrize("name", sorted(ef.FAMILIES))


@dataclass
class Example:
    """A seeded ordinary member, of dimension 3 where it has one, with what tests need beside it."""

    name: str
    seed: int = 0

    def __post_init__(self):
        self.family = ef.FAMILIES[self.name]
        self.module = sys.modules[self.family.__module__]
        self.free = members.RECIPES[self.name].free
        self.rng = members.seeded(self.name, self.seed)
        self.parameters = members.draw_parameters(self.name, self.rng)
        self.fixed = members.fixed_of(self.name, self.parameters)

    @cached_property
    def member(self):
        return self.family(**self.parameters)

    @cached_property
    def data(self):
        """Sixty observations, enough for every family to have an estimate."""
        return members.observations(self.name, self.parameters, members.seeded(self.name), 60)

    def others(self, count):
        """The parameters of more members with the same fixed ones."""
        return [members.draw_other(self.name, self.parameters, self.rng) for _ in range(count)]

    def batch(self, parameters):
        """One batched member from a list of parameters."""
        return self.family(**members.stacked(parameters) | self.fixed)

    def fit(self, data, **options):
        return self.family.fit(data, **options, **self.fixed)

    def assert_same(self, got, expected, rtol=1e-10):
        """Two members have the same free parameters."""
        for key in self.free:
            np.testing.assert_allclose(
                getattr(got, key), getattr(expected, key), rtol=rtol, err_msg=key, strict=True
            )


def families(condition):
    """Parametrise `name` over the families for which `condition(name)` holds."""
    return pytest.mark.parametrize("name", [name for name in members.NAMES if condition(name)])


def _one_observation(name):
    rng = members.seeded(name)
    return members.observations(name, members.draw_parameters(name, rng), rng, 1)[0]


def is_univariate(name):
    """Whether an observation is one number."""
    return _one_observation(name).ndim == 0


def is_discrete(name):
    """Whether observations are counts."""
    rng = members.seeded(name)
    x = members.observations(name, members.draw_parameters(name, rng), rng, 20)
    return bool(np.all(x % 1 == 0))


def has_limits(name):
    """Whether the family has limit members."""
    return any(kind.limits for kind in members.RECIPES[name].kinds.values())
