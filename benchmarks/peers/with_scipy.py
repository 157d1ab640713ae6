"""`scipy.stats`, through its classic interface and through its random variables."""

from collections.abc import Callable, Mapping
from functools import cache, partial
from typing import Any

import numpy as np
from numpy import sqrt
from numpy.typing import NDArray
from scipy import stats

from benchmarks.harness import Work
from benchmarks.members import DIMENSION, Member

CLASSIC, VARIABLE = "SciPy", "SciPy variable"
_NORMAL = "multivariate_normal"
_ZEROS, _IDENTITY = np.zeros(DIMENSION), np.eye(DIMENSION)

#: For each family, SciPy's name and its keywords from ours.
CALLS: dict[str, tuple[str, Callable[..., dict[str, Any]]]] = {
    "Bernoulli": ("bernoulli", dict),
    "Beta": ("beta", lambda alpha, beta: {"a": alpha, "b": beta}),
    "BetaPrime": ("betaprime", lambda alpha, beta: {"a": alpha, "b": beta}),
    "Binomial": ("binom", dict),
    "Categorical": ("multinomial", partial(dict, n=1)),
    "CenteredLaplace": ("laplace", dict),
    "CenteredMultivariateNormal": (_NORMAL, lambda covariance: {"mean": _ZEROS, "cov": covariance}),
    "Chi": ("chi", dict),
    "ChiSquared": ("chi2", dict),
    "DiagonalNormal": (_NORMAL, lambda mean, variance: {"mean": mean, "cov": np.diag(variance)}),
    "Dirichlet": ("dirichlet", dict),
    "Exponential": ("expon", lambda rate: {"scale": 1 / rate}),
    "FixedVarianceNormal": ("norm", lambda mean, variance: {"loc": mean, "scale": sqrt(variance)}),
    "Gamma": ("gamma", lambda shape, scale: {"a": shape, "scale": scale}),
    "Geometric": ("geom", partial(dict, loc=-1)),
    "HalfNormal": ("halfnorm", dict),
    "HardyWeinberg": ("binom", partial(dict, n=2)),
    "InverseGamma": ("invgamma", lambda shape, scale: {"a": shape, "scale": scale}),
    "InverseGaussian": ("invgauss", lambda mean, shape: {"mu": mean / shape, "scale": shape}),
    "InverseWishart": ("invwishart", dict),
    "IsotropicNormal": (_NORMAL, lambda mean, variance: {"mean": mean, "cov": variance}),
    "Levy": ("levy", dict),
    "LogNormal": (
        "lognorm",
        lambda mean_of_log, variance_of_log: {
            "s": sqrt(variance_of_log),
            "scale": np.exp(mean_of_log),
        },
    ),
    "Logarithmic": ("logser", dict),
    "Lomax": ("lomax", lambda shape, scale: {"c": shape, "scale": scale}),
    "Maxwell": ("maxwell", dict),
    "Multinomial": ("multinomial", dict),
    "MultivariateNormal": (_NORMAL, lambda mean, covariance: {"mean": mean, "cov": covariance}),
    "Nakagami": ("nakagami", lambda shape, spread: {"nu": shape, "scale": sqrt(spread)}),
    "NegativeBinomial": ("nbinom", lambda p, r: {"n": r, "p": p}),
    "Normal": ("norm", lambda mean, variance: {"loc": mean, "scale": sqrt(variance)}),
    "NormalInverseGamma": (
        "normal_inverse_gamma",
        lambda location, pseudocount, shape, scale: {
            "mu": location,
            "lmbda": pseudocount,
            "a": shape,
            "b": scale,
        },
    ),
    "Pareto": ("pareto", lambda shape, minimum: {"b": shape, "scale": minimum}),
    "Poisson": ("poisson", lambda rate: {"mu": rate}),
    "Rayleigh": ("rayleigh", dict),
    "SkewLogistic": ("genlogistic", lambda shape: {"c": shape}),
    "TruncatedNormal": (
        "truncnorm",
        lambda location, squared_scale: {
            "a": -location / sqrt(squared_scale),
            "b": np.inf,
            "loc": location,
            "scale": sqrt(squared_scale),
        },
    ),
    "UnitVarianceMultivariateNormal": (_NORMAL, partial(dict, cov=_IDENTITY)),
    "VonMises": (
        "vonmises",
        lambda direction, concentration: {"kappa": concentration, "loc": direction},
    ),
    "VonMisesFisher": (
        "vonmises_fisher",
        lambda direction, concentration: {"mu": direction, "kappa": concentration},
    ),
    "Weibull": ("weibull_min", lambda scale, shape: {"c": shape, "scale": scale}),
    "Wishart": ("wishart", dict),
}

# The vector families for which SciPy's `fit` solves the same problem, and what it is told is fixed.
_VECTOR_FITS: dict[str, dict[str, Any]] = {
    "CenteredMultivariateNormal": {"fix_mean": _ZEROS},
    "MultivariateNormal": {},
    "UnitVarianceMultivariateNormal": {"fix_cov": _IDENTITY},
    "VonMisesFisher": {},
}


def laid_out(name: str, x: NDArray[Any]) -> tuple[NDArray[Any], ...]:
    """The observations as the positional arguments of SciPy's distribution of that name."""
    if name in ("dirichlet", "wishart", "invwishart"):
        return (np.moveaxis(x, 0, -1),)
    return tuple(np.ascontiguousarray(x.T)) if name == "normal_inverse_gamma" else (x,)


def density_method(distribution: Any) -> str:
    """The name of the log density, which depends on whether the distribution is discrete."""
    return "logpmf" if hasattr(distribution, "logpmf") else "logpdf"


def is_batch_of_vectors(member: Member) -> bool:
    """SciPy's vector and matrix distributions take one member at a time."""
    domains = member.family.definition.parameters
    batched = any(np.ndim(value) > domains[key].rank for key, value in member.free.items())
    return bool(batched and member.family.definition.support.rank)


def log_density(member: Member, x: NDArray[Any], *, construct: bool) -> dict[str, Work]:
    """The log density of a member that is built beforehand, or within the call."""
    if member.name not in CALLS or is_batch_of_vectors(member):
        return {}
    name, convert = CALLS[member.name]
    distribution, keywords, data = getattr(stats, name), convert(**member.values), laid_out(name, x)
    method = density_method(distribution)
    # Freezing is slow, so a caller with a new member each time passes the parameters directly.
    direct = partial(getattr(distribution, method), *data, **keywords)
    frozen = partial(getattr(distribution(**keywords), method), *data)
    works: dict[str, Work] = {CLASSIC: direct if construct else frozen}
    if build := _variable(name, keywords):
        fresh, built = (lambda: getattr(build(), method)(x)), partial(getattr(build(), method), x)
        works[VARIABLE] = fresh if construct else built
    return works


def fit(member: Member, x: NDArray[Any]) -> dict[str, Work]:
    """The MLE, as a tuple in the order of `as_fitted`."""
    if member.name not in CALLS:
        return {}
    name, convert = CALLS[member.name]
    distribution = getattr(stats, name)
    if member.name in _VECTOR_FITS:
        return {CLASSIC: partial(distribution.fit, x, **_VECTOR_FITS[member.name])}
    if not isinstance(distribution, stats.rv_continuous):
        return {}
    # Whatever stays the same in another member of the family is held fixed.
    here, there = (
        {"loc": 0, "scale": 1} | convert(**each.values) for each in (member, member.batch(1, 0))
    )
    held = {f"f{key}": value for key, value in here.items() if value == there[key]}
    if len(here) - len(held) != len(member.free):  # SciPy would fit a larger family.
        return {}
    return {CLASSIC: partial(distribution.fit, x, **held)}


def as_fitted(member: Member, fitted: Any) -> tuple[Any, ...]:
    """Our estimate, as SciPy's `fit` would return it."""
    name, convert = CALLS[member.name]
    keywords = convert(**{key: getattr(fitted, key) for key in member.free}, **member.fixed)
    if member.name in _VECTOR_FITS:
        order = ("mean", "cov") if name == _NORMAL else ("mu", "kappa")
        return tuple(keywords[key] for key in order)
    loc, scale = keywords.pop("loc", 0), keywords.pop("scale", 1)
    return (*keywords.values(), loc, scale)


def _variable(name: str, keywords: Mapping[str, Any]) -> Work | None:
    """What builds the random variable, if the new interface has the distribution."""
    shapes = dict(keywords)
    loc, scale = shapes.pop("loc", None), shapes.pop("scale", None)
    if name == "norm":
        return partial(stats.Normal, mu=loc, sigma=scale)
    family = _variable_class(name)
    # It cannot shift a discrete variable.
    if family is None or (np.any(loc) and isinstance(getattr(stats, name), stats.rv_discrete)):
        return None

    def build() -> Any:
        variable = family(**shapes)
        if scale is not None:
            variable = variable * scale
        return variable if loc is None else variable + loc

    return build


@cache
def _variable_class(name: str) -> Any:
    if name == "binom" and hasattr(stats, "Binomial"):
        return stats.Binomial
    try:
        return stats.make_distribution(getattr(stats, name))
    except (NotImplementedError, ValueError):
        return None
