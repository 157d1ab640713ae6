"""Documents as sparse counts: the time follows the stored entries, and not the matrix's size."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse

import expfam as ef
from benchmarks.harness import Case, Settings, Suite

_TOPICS, _STEPS = 8, 10
# Documents, words and the mean length. Against the first, the second is 16 times as wide with as
# many entries, and the others have 4 times the entries.
_SIZES = ((20_000, 2_500, 50), (20_000, 40_000, 50), (80_000, 40_000, 50), (20_000, 40_000, 200))


def documents(rows: int, words: int, length: int) -> Any:
    """Half of each document's words are common ones, and half are those of its topic."""
    rng = np.random.default_rng(0)
    owners = np.arange(rows).repeat(rng.poisson(length, rows))
    ranks = (words ** rng.uniform(size=len(owners))).astype(int)  # Zipf's law
    shifts = (owners % _TOPICS + 1) * (words // (_TOPICS + 1)) * rng.integers(2, size=len(owners))
    entries = (np.ones(len(owners)), (owners, (ranks + shifts) % words))
    return sparse.coo_array(entries, shape=(rows, words)).tocsr()


def _by_hand(x: Any, start: ef.Mixture) -> float:
    """The same steps as a user would write them with SciPy, without the multinomial coefficient."""
    p, weights = start.components.parameters["p"], start.weights
    for _ in range(_STEPS + 1):
        joint = x @ np.log(np.maximum(p, 1e-150)).T + np.log(weights)
        shares = np.exp(joint - (top := joint.max(axis=1, keepdims=True)))
        shares /= (totals := shares.sum(axis=1, keepdims=True))
        sums = (x.T @ shares).T
        p, weights = sums / sums.sum(axis=1, keepdims=True), shares.mean(axis=0)
    return float((top + np.log(totals)).sum())


def _agree(x: Any, fit: ef.MixtureFit, log_likelihood: float) -> bool:
    from scipy.special import gammaln

    coefficients = gammaln(x.sum(axis=1) + 1).sum() - gammaln(x.data + 1).sum()
    return bool(np.isclose(fit.log_likelihood, log_likelihood + coefficients, 1e-7))


def cases(settings: Settings) -> Iterator[Case]:
    """Plain steps from one start, and the default fit."""
    for size in settings.either(_SIZES, ((2_000, 2_500, 30),)) * settings.wants("Multinomial"):
        x = documents(*size)
        label = f"{size[0]:,} by {size[1]:,}, {x.nnz:,} entries"
        fit = partial(ef.fit_mixture, ef.Multinomial, x, progress=False)
        start = fit(_TOPICS, smoothing=1.0, max_iter=1).mixture
        steps = partial(fit, init=start, max_iter=_STEPS, tol=0, accelerate=False)
        peers = {"SciPy by hand": partial(_by_hand, x, start)}
        yield Case("Multinomial", f"{_STEPS} steps, {label}", steps, peers, partial(_agree, x))
        default = partial(fit, _TOPICS, smoothing=1.0)
        yield Case("Multinomial", f"default fit, {label}", default, {}, partial(_agree, x))


SUITE = Suite("sparse", f"mixtures of {_TOPICS} multinomials for documents of any lengths.", cases)
