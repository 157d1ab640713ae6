"""The peers' answers to a case of the sweep. NotImplementedError means that a peer has none."""

from collections.abc import Callable
from importlib.util import find_spec
from typing import Any

import numpy as np
from scipy import stats

from benchmarks.accuracy import counterparts
from benchmarks.members import Member

# Both peers hold the whole support in memory for the entropy of n trials, and SciPy's search for
# the median of a negative binomial takes minutes at a huge r. Past this they are not asked.
LONGEST_SUM = 10**6


def _fit(
    distribution: Any, keys: str, convert: Callable[..., Any], **pinned: Any
) -> Callable[..., dict[str, Any]]:
    """SciPy's `fit` with those arguments pinned, each to a number or to a fixed parameter."""

    def fit(x: Any, **fixed: Any) -> dict[str, Any]:
        values = distribution.fit(x, **{key: fixed.get(v, v) for key, v in pinned.items()})
        return dict(zip(keys.split(), convert(*values), strict=True))

    return fit


_FITS = {
    "Beta": _fit(stats.beta, "alpha beta", lambda a, b, *_: (a, b), floc=0, fscale=1),
    "BetaPrime": _fit(stats.betaprime, "alpha beta", lambda a, b, *_: (a, b), floc=0, fscale=1),
    "CenteredLaplace": _fit(stats.laplace, "scale", lambda _, s: (s,), floc=0),
    "Chi": _fit(stats.chi, "df", lambda df, *_: (df,), floc=0, fscale=1),
    "ChiSquared": _fit(stats.chi2, "df", lambda df, *_: (df,), floc=0, fscale=1),
    "Exponential": _fit(stats.expon, "rate", lambda _, s: (1 / s,), floc=0),
    "Gamma": _fit(stats.gamma, "shape scale", lambda a, _, s: (a, s), floc=0),
    "HalfNormal": _fit(stats.halfnorm, "scale", lambda _, s: (s,), floc=0),
    "InverseGamma": _fit(stats.invgamma, "shape scale", lambda a, _, s: (a, s), floc=0),
    "InverseGaussian": _fit(stats.invgauss, "mean shape", lambda m, _, s: (m * s, s), floc=0),
    "Levy": _fit(stats.levy, "scale", lambda _, s: (s,), floc=0),
    "LogNormal": _fit(
        stats.lognorm, "mean_of_log variance_of_log", lambda v, _, s: (np.log(s), v**2), floc=0
    ),
    "Lomax": _fit(stats.lomax, "shape", lambda a, *_: (a,), floc=0, fscale="scale"),
    "Maxwell": _fit(stats.maxwell, "scale", lambda _, s: (s,), floc=0),
    "MultivariateNormal": _fit(stats.multivariate_normal, "mean covariance", lambda *both: both),
    "Nakagami": _fit(stats.nakagami, "shape spread", lambda m, _, s: (m, s**2), floc=0),
    "Normal": _fit(stats.norm, "mean variance", lambda m, s: (m, s**2)),
    "Pareto": _fit(stats.pareto, "shape", lambda a, *_: (a,), floc=0, fscale="minimum"),
    "Rayleigh": _fit(stats.rayleigh, "scale", lambda _, s: (s,), floc=0),
    "SkewLogistic": _fit(stats.genlogistic, "shape", lambda a, *_: (a,), floc=0, fscale=1),
    "VonMises": _fit(stats.vonmises, "direction concentration", lambda k, m, _: (m, k), fscale=1),
    "VonMisesFisher": _fit(stats.vonmises_fisher, "direction concentration", lambda *both: both),
    "Weibull": _fit(stats.weibull_min, "scale", lambda c, _, s: (s,), floc=0, f0="shape"),
}


def _is_long(case: Any) -> bool:
    return any(case.parameters.get(key, 0) > LONGEST_SUM for key in ("n", "r"))


def _with_scipy(case: Any) -> Any:
    if case.operation == "fit" and case.name in _FITS:
        return _FITS[case.name](case.argument, **case.fixed)
    if case.operation in ("fit", "kl") or case.name not in counterparts.SCIPY:
        raise NotImplementedError
    distribution = counterparts.counterpart(case.name, case.parameters)
    if case.operation == "logpdf":
        return counterparts.log_density(distribution, case.argument)
    if not hasattr(distribution, "entropy") or _is_long(case):
        raise NotImplementedError
    return distribution.entropy()


def _torch_member(name: str, parameters: dict[str, Any], dtype: Any) -> Any:
    from benchmarks.peers.with_torch import builder

    if name == "CenteredMultivariateNormal":  # its builder is tied to one dimension
        mean = np.zeros(len(parameters["covariance"]))
        name, parameters = "MultivariateNormal", {"mean": mean, **parameters}
    if not (build := builder(Member(name, parameters), dtype)):
        raise NotImplementedError
    return build()


def with_torch(case: Any, dtype: Any = None) -> Any:
    """The answer of `torch.distributions`, by default in float64."""
    import torch

    if case.operation == "fit":
        raise NotImplementedError
    dtype = dtype or torch.float64
    member = _torch_member(case.name, case.parameters, dtype)
    if case.operation == "logpdf":
        return member.log_prob(torch.tensor(case.argument, dtype=dtype)).numpy()
    if case.operation == "kl":
        other = _torch_member(case.name, case.argument, dtype)
        return torch.distributions.kl_divergence(member, other).numpy()
    if _is_long(case):
        raise NotImplementedError
    return member.entropy().numpy()


def installed() -> dict[str, Callable[[Any], Any]]:
    """Each peer that can be imported, by name."""
    return {"SciPy": _with_scipy} | ({"PyTorch": with_torch} if find_spec("torch") else {})
