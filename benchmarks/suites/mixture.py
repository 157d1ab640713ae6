"""Using a mixture that is already fitted: densities, labels, draws and quantiles."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import torch
from scipy import stats
from sklearn.mixture import GaussianMixture
from torch import distributions as td

import expfam as ef
from benchmarks.harness import Case, Settings, Suite, Work, close
from benchmarks.members import Member, members
from benchmarks.peers import with_torch

_FAMILIES = ("Bernoulli", "Gamma", "MultivariateNormal", "Normal", "Poisson")
_COLUMNS = 64


def _cases(settings: Settings) -> Iterator[Case]:
    numbers = settings.either(1_000_000, 10_000)
    for member in members(settings):
        if member.name in _FAMILIES:
            for count in (2, settings.either(32, 10)):
                yield from _of_mixture(member, count, numbers)
    if settings.wants("Normal"):
        yield _quantiles(settings.either(10_000, 100))


def _of_mixture(member: Member, count: int, numbers: int) -> Iterator[Case]:
    columns = member.name == "Bernoulli"  # One column identifies no mixture.
    batch = member.batch(count * (_COLUMNS if columns else 1), seed=0)
    if columns:
        batch = Member(batch.name, {"p": batch.free["p"].reshape(count, _COLUMNS)})
    mixture = ef.Mixture(batch.family(**batch.values))
    build = with_torch.builder(batch)
    assert build is not None
    theirs = td.MixtureSameFamily(
        td.Categorical(torch.tensor(mixture.weights)),
        td.Independent(build(), 1) if columns else build(),
    )
    many = numbers // int(np.prod(mixture.event_shape))
    for rows in (100, many):
        x, label = mixture.sample(rows, rng=0), f"k = {count}, {rows:,} points"
        densities: dict[str, Work] = {
            with_torch.NAME: partial(theirs.log_prob, torch.tensor(x, dtype=torch.float64))
        }
        if model := _scikit_learn(mixture):
            table = x.reshape(rows, -1)
            densities["scikit-learn"] = partial(model.score_samples, table)
            labels = {"scikit-learn": partial(model.predict, table)}
            yield Case(
                member.name, f"labels, {label}", partial(mixture.labels, x), labels, close(0)
            )
        ours = partial(mixture.logpdf, x)
        yield Case(member.name, f"logpdf, {label}", ours, densities, close(1e-9))
    yield Case(
        member.name,
        f"sample, k = {count}, {many:,} points",
        partial(mixture.sample, many, np.random.default_rng(0)),
        {with_torch.NAME: partial(theirs.sample, torch.Size([many]))},
        _same_means,
    )


def _same_means(ours: Any, theirs: Any) -> bool:
    """Within six standard errors."""
    error = np.sqrt(2 * ours.var(axis=0) / len(ours))
    return bool((abs(ours.mean(axis=0) - np.asarray(theirs).mean(axis=0)) <= 6 * error).all())


def _scikit_learn(mixture: ef.Mixture) -> Any:
    """The same mixture as a fitted model, in the quickest form that holds it; or None."""
    components = mixture.components
    model = GaussianMixture(mixture.n_components)
    if isinstance(components, ef.Normal):
        model.covariance_type, model.precisions_cholesky_ = "spherical", components.variance**-0.5
    elif isinstance(components, ef.MultivariateNormal):
        model.precisions_cholesky_ = np.linalg.inv(np.linalg.cholesky(components.covariance)).mT
    else:
        return None
    model.weights_, model.means_ = mixture.weights, components.mean.reshape(model.n_components, -1)
    return model


def _quantiles(count: int) -> Case:
    means, deviations, weights = [0.0, 3.0, 8.0], np.array([1.0, 0.5, 2.0]), [0.5, 0.2, 0.3]
    ours = ef.Mixture(ef.Normal(mean=means, variance=deviations**2), weights)
    parts = [stats.Normal(mu=m, sigma=s) for m, s in zip(means, deviations, strict=True)]
    levels = np.random.default_rng(0).random(count)
    peers = {"SciPy": partial(stats.Mixture(parts, weights=weights).icdf, levels)}
    return Case("Normal", f"ppf, {count:,} levels", partial(ours.ppf, levels), peers, close(1e-9))


SUITE = Suite(
    "mixture",
    "A mixture of k components that is built beforehand, in float64, with input checks on. "
    f"Bernoulli components have {_COLUMNS} independent columns.",
    _cases,
)
