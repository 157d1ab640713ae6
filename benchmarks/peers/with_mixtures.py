"""Plain EM from a given start in scikit-learn and in pomegranate, in float64.

Each piece of work returns a function for the log likelihood reached, which is called off the clock.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from pomegranate import distributions
from pomegranate.gmm import GeneralMixtureModel
from sklearn.mixture import GaussianMixture

import expfam as ef
from benchmarks.harness import Work


def _row(value: Any) -> Any:
    return torch.tensor(np.atleast_1d(value))


_MEMBERS: dict[str, Callable[..., Any]] = {
    "Bernoulli": lambda p: distributions.Bernoulli(_row(p)),
    "Gamma": lambda shape, scale: distributions.Gamma(_row(shape), _row(1 / scale)),
    "MultivariateNormal": lambda mean, covariance: distributions.Normal(
        _row(mean), _row(covariance)
    ),
    "Normal": lambda mean, variance: distributions.Normal(
        _row(mean), _row(variance), covariance_type="diag"
    ),
    "Poisson": lambda rate: distributions.Poisson(_row(rate)),
}


def pomegranate(start: ef.Mixture, x: NDArray[Any], steps: int) -> dict[str, Work]:
    """`GeneralMixtureModel`, which no small gain may stop early."""
    build = _MEMBERS[type(start.components).__name__]
    members = [start.components[j].parameters for j in range(start.n_components)]
    rows = torch.tensor(x.reshape(len(x), -1), dtype=torch.float64)

    def work() -> Callable[[], float]:
        components = [build(**member) for member in members]
        model = GeneralMixtureModel(components, _row(start.weights), max_iter=steps)
        model.tol = -math.inf
        model.fit(rows)
        return lambda: float(model.log_probability(rows).sum())

    return {"pomegranate": work}


def scikit_learn(start: ef.Mixture, x: NDArray[Any], steps: int) -> dict[str, Work]:
    """`GaussianMixture`, with nothing added to its variances."""
    members, count = start.components, start.n_components
    if isinstance(members, ef.MultivariateNormal):
        kind, precisions = "full", np.linalg.inv(members.covariance)
    elif isinstance(members, ef.Normal):
        kind, precisions = "diag", 1 / members.variance.reshape(count, -1)
    else:
        return {}
    rows = x.reshape(len(x), -1)

    def work() -> Callable[[], float]:
        model = GaussianMixture(
            count,
            covariance_type=kind,
            tol=0,
            reg_covar=0,
            max_iter=steps,
            weights_init=start.weights,
            means_init=members.mean.reshape(count, -1),
            precisions_init=precisions,
        ).fit(rows)
        return lambda: len(rows) * float(model.score(rows))

    return {"scikit-learn": work}
