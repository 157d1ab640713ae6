"""One path through a family's parameters and data, for NumPy, PyTorch and JAX to follow alike."""

import os
from functools import cache

import numpy as np

import expfam as ef
from expfam_runtime.core.domains import Sphere
from expfam_runtime.errors import UnsupportedError

from . import members

#: Where PyTorch's tests put their tensors, such as "cuda". JAX takes its own default.
DEVICE = os.environ.get("EXPFAM_TEST_DEVICE", "cpu")
_STEP = 2e-3
# Central differences of the fourth order, for the value and two derivatives.
_STENCILS = np.array([[0, 0, 12, 0, 0], [1, -8, 0, 8, -1], [-1, 16, -30, 16, -1]]) / 12


def _total(value):
    return np.sum(value, -1, keepdims=True) if value.ndim else value


class Path:
    """Two members and a point, in which everything continuous moves along a line."""

    def __init__(self, family, first, second, x, rng):
        definition = family.definition
        self.family, self._starts = family, (first, second, {"x": x})
        self._domains = {**definition.domains, "x": definition.support}
        self._context = family(**first).context
        self._slopes = [
            {key: self._slope(key, np.asarray(value, float), rng) for key, value in start.items()}
            for start in self._starts
        ]
        self._slopes[1] |= {key: self._slopes[0][key] for key in definition.fixed}

    def _slope(self, key, value, rng):
        domain = self._domains[key]
        slope = value * rng.uniform(-0.3, 0.3, value.shape)
        if domain.integer:
            return 0 * slope
        candidates = [slope, slope - value * _total(slope) / (_total(value) + (_total(value) == 0))]
        if value.ndim == 2 and len(value) == len(value.T):
            candidates += [
                (slope + slope.T) / 2 * (1 - ones * np.eye(len(value))) for ones in (0, 1)
            ]
        # The first that stays in the domain: any, along a simplex, symmetric, or off the diagonal.
        for candidate in candidates:
            moved = value + np.multiply.outer([-0.01, 0.01], candidate)
            if isinstance(domain, Sphere) or domain.holds(moved, self._context):
                return candidate
        return value * 0.3 * domain.holds(value * 1.01, self._context)

    def at(self, s, array):
        """The parameters of both members and the point, for a vector of places `s`."""
        moved = []
        for start, slopes in zip(self._starts, self._slopes, strict=True):
            moved.append({})
            for key, slope in slopes.items():
                if key == "d":
                    moved[-1][key] = start[key]
                    continue
                value = array(start[key]) + s.reshape(-1, *[1] * slope.ndim) * array(slope)
                if isinstance(self._domains[key], Sphere):
                    value = value / (value * value).sum(-1)[..., None] ** 0.5
                moved[-1][key] = value if slope.any() or key == "x" else array(start[key])
        moved[1] |= {key: moved[0][key] for key in self.family.definition.fixed}
        return moved[0], moved[1], moved[2]["x"]

    def expected(self):
        """For each quantity, its value and two derivatives from NumPy's members."""
        first, second, x = self.at(_STEP * np.arange(-2.0, 3), np.asarray)
        p, q = self.family(**first), self.family(**second)
        found = quantities(p, lambda: p.logpdf(x), lambda: ef.kl(p, q))
        found["F"] = self.family.definition.F(*p.natural, **{k: first[k] for k in p.fixed})
        scales = _STEP ** np.arange(3)[:, None]
        with np.errstate(invalid="ignore"):  # a moment may be infinite
            return {key: _STENCILS @ np.reshape(v, (5, -1)) / scales for key, v in found.items()}

    def found(self, wrapped, s, array, only=None):
        """The same quantities from a framework's members, as vectors."""
        first, second, x = self.at(s, array)
        p, q = wrapped(**first), wrapped(**second)
        found = quantities(p, lambda: p.log_prob(x), lambda: p.kl_divergence(q), only)
        if only is None:
            found["F"] = wrapped.F(
                *p.natural, **{k: first[k] for k in self.family.definition.fixed}
            )
        return {key: value.reshape(-1) for key, value in found.items()}


def quantities(p, log_density, kl, only=None):
    """What both kinds of member offer, less any that this one lacks."""
    ways = {
        "log density": lambda: [log_density()],
        "kl": lambda: [kl()],
        "entropy": lambda: [p.entropy()],
        "mean": lambda: [p.mean],
        "variance": lambda: [p.variance],
        "natural": lambda: p.natural,
        "expectation": lambda: p.expectation,
        "information": lambda: [p.fisher_information()],
    }
    found = {}
    for key in only or ways:
        try:
            found |= {f"{key} {i}": block for i, block in enumerate(ways[key]())}
        except UnsupportedError:
            continue
    return found


@cache
def path_of(name):
    """A path through an ordinary member of a family of the catalog, and what is expected on it."""
    rng = members.seeded(name, "frameworks")
    first = members.draw_parameters(name, rng)
    second, x = members.draw_other(name, first, rng), members.observations(name, first, rng, 1)[0]
    path = Path(ef.FAMILIES[name], first, second, x, rng)
    return path, path.expected()


def weighted(found, expected):
    """Weights that make one number of all finite quantities, and its expected derivatives."""
    rng, weights, total = np.random.default_rng(0), {}, np.zeros(3)
    for key in found:
        if np.isfinite(expected[key]).all():
            size = abs(expected[key]).max() or 1
            weights[key] = rng.uniform(0.5, 1, expected[key].shape[1]) / size
            total += expected[key] @ weights[key]
    return weights, total


def assert_values(found, expected):
    """Each quantity agrees to nine digits of its largest entry."""
    for key, value in found.items():
        wanted = expected[key][0]
        if np.isfinite(wanted).all():
            np.testing.assert_allclose(
                value, wanted, 0, 1e-9 * abs(wanted).max() + 1e-14, err_msg=key
            )
