"""Fits of the families whose F is an integral or a sum, beside SciPy's general minimiser."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import cycle
from typing import Any

import numpy as np
from scipy import integrate, optimize, special

import expfam as ef
from benchmarks.harness import Case, Settings, Suite

# The runtime keeps its last few hundred roots, so each call gets the next of many samples.
_SAMPLES = 1024
_COUNTS = np.arange(1000)
_RINGS = 2 * (np.arange(256)[:, None] >> np.arange(8) & 1) - 1


def _powers(x: Any) -> Any:
    return np.array([x, x**2, x**3, x**4])


def _ring(spins: Any) -> Any:
    return np.array([(spins * np.roll(spins, 1, -1)).sum(-1), spins.sum(-1)])


def _by_quad(t: Callable[[Any], Any], lower: float) -> Callable[[Any], float]:
    return lambda theta: np.log(integrate.quad(lambda x: np.exp(theta @ t(x)), lower, np.inf)[0])


def _by_sum(table: Any) -> Callable[[Any], float]:
    return lambda theta: special.logsumexp(theta @ table)


def _of_counts(x: Any) -> Any:
    return np.array([x, special.gammaln(x + 1)])


def _of_positive(x: Any) -> Any:
    return np.array([np.log(x), x, 1 / x])


_FREE, _NEGATIVE = (-3, 3), (-3, -0.1)
#: A member, its t, its F as a user would write it, and bounds that keep the peer from overflow.
_FAMILIES: tuple[tuple[Any, Any, Any, list[tuple[float, float]]], ...] = (
    (
        ef.Quartic(a=0.3, b=2, c=0.1, q=1),
        _powers,
        _by_quad(_powers, -np.inf),
        [_FREE, _FREE, (-0.5, 0.5), (-3, -0.5)],
    ),
    (
        ef.GeneralizedInverseGaussian(p=0.3, a=0.5, b=0.5),
        _of_positive,
        _by_quad(_of_positive, 0),
        [_FREE, _NEGATIVE, _NEGATIVE],
    ),
    (
        ef.ConwayMaxwellPoisson(rate=8, dispersion=1.3),
        _of_counts,
        _by_sum(_of_counts(_COUNTS)),
        [_FREE, _NEGATIVE],
    ),
    (
        ef.Ising(coupling=0.4, field=0.1),
        lambda x: _ring(2 * x - 1),
        _by_sum(_ring(_RINGS)),
        [_FREE, _FREE],
    ),
)


def _minimised(t: Any, F: Any, bounds: Any, x: Any) -> Any:
    """The peer is given the means of t once, and so makes one pass over the data too."""
    eta = t(x).mean(axis=1)
    return optimize.minimize(lambda u: F(u) - u @ eta, np.mean(bounds, axis=1), bounds=bounds).x


def _fitted(family: Any, x: Any) -> Any:
    return np.array(family.fit(x).natural)


def _on_fresh_data(work: Any, x: Any) -> Callable[[], Any]:
    """Each call leaves out some more rows, which moves the estimate by far less than its error."""
    lengths = cycle(range(len(x), len(x) - _SAMPLES, -1))
    return lambda: work(x[: next(lengths)])


def _cases(settings: Settings) -> Iterator[Case]:
    for member, *by_hand in _FAMILIES:
        if not settings.wants(name := type(member).__name__):
            continue
        for count in settings.either((5_000, 1_000_000), (5_000,)):
            x = member.sample(count, rng=0)
            peers = {"SciPy": _on_fresh_data(partial(_minimised, *by_hand), x)}
            ours = _on_fresh_data(partial(_fitted, type(member)), x)
            yield Case(name, f"fit, {count:,} points", ours, peers, partial(np.allclose, atol=0.05))


SUITE = Suite(
    "integral", "`fit` without F, beside `scipy.optimize.minimize` over `quad` or a sum.", _cases
)
