"""Plain EM from one start in scikit-learn, pomegranate, gmmx and mlpack, in float64 if they can.

Each piece of work returns a function for the log likelihood reached, which is called off the clock.
"""

import math
from collections.abc import Callable
from copy import copy
from typing import Any

import jax
import mlpack
import numpy as np
import torch
from gmmx import EMFitter, GaussianMixtureModelJax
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


def _as_matrices(start: ef.Mixture) -> tuple[Any, Any] | None:
    """The means and covariances, if the components are normal with full matrices."""
    members = start.components
    if isinstance(members, ef.MultivariateNormal):
        return members.mean, members.covariance
    if isinstance(members, ef.Normal) and not start.event_shape:
        return members.mean[:, None], members.variance[:, None, None]
    return None


def gmmx(start: ef.Mixture, x: NDArray[Any], steps: int) -> dict[str, Work]:
    """`EMFitter`, whose whole loop is compiled by JAX. It refuses anything but float32."""
    if (moments := _as_matrices(start)) is None or x.size * start.n_components > 1e8:
        return {}
    *given, rows = (
        jax.numpy.asarray(a, np.float32) for a in (*moments, start.weights, x.reshape(len(x), -1))
    )
    first, fitter = GaussianMixtureModelJax.from_squeezed(*given), EMFitter(steps, 0, 0)

    def work() -> Callable[[], float]:
        with jax.enable_x64(False):
            model = jax.block_until_ready(fitter.fit(rows, first).gmm)
        return lambda: len(rows) * float(model.score(rows).sum())

    return {"gmmx, float32": work}


def mlpack_gmm(start: ef.Mixture, x: NDArray[Any], steps: int) -> dict[str, Work]:
    """`gmm_train`. It takes a start only as a model of its own, whose numbers are then replaced."""
    if (moments := _as_matrices(start)) is None:
        return {}
    rows, count = x.reshape(len(x), -1), start.n_components
    first = mlpack.gmm_train(input_=rows[: 100 * count], gaussians=count, max_iterations=1)
    model = first["output_model"]
    numbers = model.get_cpp_params()
    own = numbers["GMM"]
    own["weights"] = start.weights[None].copy()
    for member, mean, covariance in zip(own["dists"], *moments, strict=True):
        member.update(
            mean=mean[None].copy(),
            covariance=covariance.copy(),
            covLower=np.linalg.cholesky(covariance).T.copy(),
            invCov=np.linalg.inv(covariance),
            logDetCov=float(np.linalg.slogdet(covariance)[1]),
        )
    model.set_cpp_params(numbers)

    def work() -> Callable[[], float]:
        # Its count of iterations includes the start.
        options = {"max_iterations": steps + 1, "tolerance": 1e-300, "no_force_positive": True}
        found = mlpack.gmm_train(input_=rows, gaussians=count, input_model=copy(model), **options)
        return lambda: float(
            np.log(
                mlpack.gmm_probability(input_=rows, input_model=found["output_model"])["output"]
            ).sum()
        )

    return {"mlpack": work}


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
