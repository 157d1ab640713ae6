"""Fisher-Rao distances, geodesics, centroids and projections, on one problem and on a batch."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
from scipy import integrate, special

import expfam as ef
from benchmarks.harness import Case, Settings, Suite, Work, close
from benchmarks.members import Member, members

# By family: how many pairs a batch has. A closed form, an integral, then numerical geodesics.
_PAIRS = {
    "Normal": 100_000,
    "ChiSquared": 10_000,
    "Gamma": 100,
    "Dirichlet": 100,
    "MultivariateNormal": 20,
}
# The accuracy that the numerical route promises, and that the peers are asked for.
_TOLERANCE = 1e-8


def _by_quadrature(p: Any, q: Any) -> Any:
    def one(a: float, b: float) -> Any:
        return integrate.quad(lambda k: np.sqrt(special.polygamma(1, k)), a / 2, b / 2)[0]

    return abs(np.vectorize(one)(p.df, q.df))


def _by_collocation(p: Any, q: Any) -> Any:
    """The geodesic equation of the metric diag(g, k), in the shape k and the log of the mean."""

    def equation(_: Any, y: Any) -> Any:
        k, _, u, v = y
        g, slope = special.polygamma(1, k) - 1 / k, special.polygamma(2, k) + 1 / k**2
        return np.array([u, v, (v**2 - slope * u**2) / (2 * g), -u * v / k])

    def one(*ends: float) -> Any:
        a, b, s = np.array(ends[:2]), np.array(ends[2:]), np.linspace(0, 1, 9)
        guess = np.vstack([np.linspace(a, b, len(s)).T, np.outer(b - a, np.ones_like(s))])
        path = integrate.solve_bvp(
            equation, lambda y, z: np.r_[y[:2] - a, z[:2] - b], s, guess, tol=100 * _TOLERANCE
        )
        k, _, u, v = path.y[:, 0]
        return np.sqrt((special.polygamma(1, k) - 1 / k) * u**2 + k * v**2)

    return np.vectorize(one)(p.shape, np.log(p.mean), q.shape, np.log(q.mean))


_PEERS: dict[str, Callable[[Any, Any], Any]] = {
    "ChiSquared": _by_quadrature,
    "Gamma": _by_collocation,
}


def _batches(member: Member, count: int) -> list[Any]:
    return [member.family(**member.batch(count, seed).values) for seed in (1, 2)]


def _searches(p: Any, q: Any) -> Iterator[tuple[str, Work]]:
    """Work that solves an equation for each pair."""
    yield "fisher_rao geodesic", partial(ef.geodesic, p, q, 0.3, "fisher_rao")
    yield "alpha geodesic", partial(ef.geodesic, p, q, 0.3, alpha=0.5)
    first = np.eye(p.fisher_information("natural").shape[-1])[0]
    for coordinates in ("natural", "expectation"):
        values = getattr(q, coordinates)[0].reshape(*q.batch_shape, -1)[..., 0]
        yield f"project, {coordinates}", partial(ef.project, p, first, values, coordinates)


def _cases(settings: Settings) -> Iterator[Case]:
    for member in members(settings):
        if (name := member.name) not in _PAIRS:
            continue
        if name == "MultivariateNormal":
            d, rng = settings.either(30, 2), np.random.default_rng(0)
            p, q = (
                member.family(mean=rng.normal(size=d), covariance=x @ x.T / (2 * d))
                for x in rng.normal(size=(2, d, 2 * d))
            )
            yield Case(name, f"fisher_rao, d = {d}", partial(ef.fisher_rao, p, q), {}, close(0))
        pairs, few, many = settings.either((_PAIRS[name], 20, 10_000), (3, 2, 50))
        for count in (1, pairs):
            p, q = (batch[0] if count == 1 else batch for batch in _batches(member, count))
            peers: dict[str, Work] = (
                {"SciPy": partial(_PEERS[name], p, q)} if name in _PEERS else {}
            )
            ours = partial(ef.fisher_rao, p, q)
            yield Case(name, f"fisher_rao, {count:,}", ours, peers, close(_TOLERANCE))
        works: list[tuple[str, Work]] = []
        for count in (1, few):
            works += [(f"{label}, {count}", w) for label, w in _searches(*_batches(member, count))]
        p, q = _batches(member, many)
        for size, a, b in (("1", p[0], q[0]), (f"{many:,}", p, q)):
            for kind in ("exponential", "mixture"):
                works.append((f"{kind} geodesic, {size}", partial(ef.geodesic, a, b, 0.3, kind)))
        for side in ("left", "right", "symmetrised"):
            for group in (p[:5], p):
                label = f"{side} centroid of {group.batch_shape[0]:,}"
                works.append((label, partial(ef.centroid, group, None, side)))
        yield from (Case(name, label, work, {}, close(0)) for label, work in works)


SUITE = Suite("geometry", "Members built beforehand; SciPy is given each equation.", _cases)
