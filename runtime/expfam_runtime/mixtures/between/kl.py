"""Approximations to the KL divergence between mixtures, which has no closed form.

The first three are equations 52 to 54 of arXiv:0911.4863, the last two of them corrected.
"""

from __future__ import annotations

import operator
from math import inf, prod
from typing import Any, Literal, TypeAlias, overload

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

from expfam_runtime.arithmetic import Array
from expfam_runtime.core.domains import Circle, point_masses
from expfam_runtime.errors import ArgumentError, InputError
from expfam_runtime.family import Family
from expfam_runtime.inference.compare import measure_of
from expfam_runtime.mixtures.between.groups import kl_table, require_choice
from expfam_runtime.mixtures.mixture import Mixture
from expfam_runtime.parallel.blocks import rows_per_block

Method: TypeAlias = Literal["monte_carlo", "bound", "matching", "unscented"]
Seed: TypeAlias = int | np.random.Generator | None

# Mass beyond the reach of floats is drawn as the last float. This share of it is less than the
# sampling error.
_MOST_PILED = 1e-3


@overload
def mixture_kl(
    f: Mixture | Family,
    g: Mixture | Family,
    method: Method = ...,
    *,
    n_samples: int = ...,
    rng: Seed = ...,
    with_error: Literal[False] = ...,
) -> np.float64: ...
@overload
def mixture_kl(
    f: Mixture | Family,
    g: Mixture | Family,
    method: Literal["monte_carlo"] = ...,
    *,
    n_samples: int = ...,
    rng: Seed = ...,
    with_error: Literal[True],
) -> tuple[np.float64, np.float64]: ...
def mixture_kl(
    f: Mixture | Family,
    g: Mixture | Family,
    method: Method = "monte_carlo",
    *,
    n_samples: int = 100_000,
    rng: Seed = 0,
    with_error: bool = False,
) -> np.float64 | tuple[np.float64, np.float64]:
    """Approximate KL(f || g) between mixtures, which has no closed form.

    Parameters
    ----------
    f, g : Mixture or Family
        A single member is a mixture of one.
    method : {"monte_carlo", "bound", "matching", "unscented"}
        "monte_carlo" is unbiased and never negative, and compares any two families with points of
        one kind. "bound" is sum_ij w_i w'_j KL(f_i || g_j), a crude upper bound. "matching" is
        sum_i w_i min_j (KL(f_i || g_j) + log(w_i / w'_j)), which suits components that hardly
        overlap. "unscented" averages log(f / g) over 2d points for each component of f, which have
        its mean and covariance and must lie in the support.
    n_samples : int, default 100000
        The draws of "monte_carlo".
    rng : int or numpy.random.Generator, default 0
        The same seed gives the same result.
    with_error : bool, default False
        Whether to return the standard error of "monte_carlo" too.

    Returns
    -------
    float or (float, float)
        The divergence in nats, and any standard error.

    Examples
    --------
    >>> f = ef.Mixture(ef.Normal(mean=[0, 20], variance=1))
    >>> g = ef.Mixture(ef.Normal(mean=[1, 21], variance=1))
    >>> print(ef.mixture_kl(f, g).round(1), ef.mixture_kl(f, g, "matching"))
    0.5 0.5
    """
    require_choice("method", method, Method)
    f, g = _as_mixture(f), _as_mixture(g)
    if _kind(f) != _kind(g):
        raise InputError(f"f gives {_kind(f)}, but g gives {_kind(g)}")
    if method == "monte_carlo":
        estimate = _monte_carlo(f, g, operator.index(n_samples), np.random.default_rng(rng))
        return estimate if with_error else estimate[0]
    if with_error:
        raise InputError("only the method 'monte_carlo' has a standard error")
    if method == "unscented":
        return _unscented(f, g)
    table = kl_table(f.components, g.components)
    if method == "bound":
        return np.float64((f.weights * (table * g.weights).sum(axis=1)).sum())
    table += np.log(f.weights)[:, None] - np.log(g.weights)
    return np.float64((f.weights * table.min(axis=1)).sum())


def _as_mixture(model: Mixture | Family) -> Mixture:
    """A mixture whose weights are all positive."""
    if isinstance(model, Mixture):
        kept = model.weights > 0
        return model if kept.all() else Mixture(model.components[kept], model.weights[kept])
    if not isinstance(model, Family) or model.batch_shape:
        given = "a batch" if isinstance(model, Family) else type(model).__name__
        raise ArgumentError(f"expected a Mixture or a single member, but got {given}")
    return Mixture([model])


def _kind(mixture: Mixture) -> str:
    """What a density is taken with respect to, which two must share if they are to be compared."""
    return f"{measure_of(mixture.components)} for points of the shape {mixture.event_shape}"


def _monte_carlo(
    f: Mixture, g: Mixture, count: int, generator: np.random.Generator
) -> tuple[np.float64, np.float64]:
    """Integrate f log(f / g) - f + g by drawing half the points from each.

    The integrand is positive, and of second order for near mixtures, so the relative error does not
    grow as they approach, as that of the plain average of log(f / g) does.
    """
    if count < 4:
        raise InputError(f"n_samples must be at least 4, not {count}")
    rows = 32 * rows_per_block(prod(f.event_shape))
    value = variance = np.float64(0)
    for source, size in ((f, count - count // 2), (g, count // 2)):
        draws = (_draws(source, min(rows, size - done), generator) for done in range(0, size, rows))
        terms = np.concatenate([_integrand(f.logpdf(x), g.logpdf(x)) for x in draws])
        if terms.max() == inf:
            return np.float64(inf), np.float64(0)
        value, variance = value + terms.mean(), variance + terms.var(ddof=1) / size
    return value, np.sqrt(variance)


def _draws(source: Mixture, count: int, generator: np.random.Generator) -> NDArray[Any]:
    x = source.sample(count, generator)
    support = source.components.definition.support
    if not support.integer:
        spread = ~np.isin(x, point_masses(support, source.components.context))
        ends = x.min(axis=0), x.max(axis=0)
        piled = max(np.max(((x == end) & spread).sum(axis=0)) for end in ends)
        if piled > 2 + _MOST_PILED * count:
            raise InputError(
                "draws pile up on one float, where the densities cannot be told apart, so "
                "'monte_carlo' would be biased; use 'matching' or 'bound'"
            )
    return x


@np.errstate(invalid="ignore")
def _integrand(log_f: Array, log_g: Array) -> Array:
    """(f log(f / g) - f + g) / (f + g)."""
    ratio = np.where(log_f == log_g, 0, log_f - log_g)
    terms: Array = np.where(ratio == -inf, 1, ratio * expit(ratio) - np.tanh(ratio / 2))
    return np.maximum(terms, 0)


def _unscented(f: Mixture, g: Mixture) -> np.float64:
    members, support = f.components, f.components.definition.support
    refusal = "the unscented method needs {}; use 'monte_carlo' or 'matching'"
    if support.integer or support.rank == 2 or isinstance(support, Circle):
        raise InputError(refusal.format("real numbers or vectors of them"))
    mean = members.mean.reshape(f.n_components, 1, -1)
    d = mean.shape[-1]
    if not np.isfinite(members.variance).all():
        raise InputError(refusal.format("components of finite variance"))
    if support.rank:
        values, vectors = np.linalg.eigh(members.covariance)
        root = vectors * np.sqrt(d * np.maximum(values, 0))[:, None] @ vectors.mT
    else:
        root = np.sqrt(d * members.variance).reshape(mean.shape) * np.eye(d)
    points = np.concatenate([mean + root, mean - root], axis=1).reshape(-1, *f.event_shape)
    log_f = f.logpdf(points)
    own = members[np.arange(f.n_components).repeat(2 * d)]
    if not (np.isfinite(log_f).all() and support.contains(points, own.context).all()):
        raise InputError(refusal.format("its points, mean ± sqrt(d covariance), in the support"))
    return np.float64(f.weights @ (log_f - g.logpdf(points)).reshape(-1, 2 * d).mean(axis=1))
