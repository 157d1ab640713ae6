"""Seeded members and observations of every family, by a recipe for each."""

import zlib

import numpy as np
from scipy.special import expit

from . import draw
from .kinds import (
    ABOVE_ONE,
    ANGLE,
    AXIAL,
    COEFFICIENT,
    CONCENTRATION,
    COUNT_RATE,
    DECAY,
    DEFINITE,
    DF,
    DISPERSION,
    EXPOSURE,
    INFLATION,
    LENGTH,
    LOCATION,
    LOCATIONS,
    LOG_LOCATION,
    LOG_VARIANCE,
    OPEN_PROBABILITY,
    PHASOR_PART,
    POWER,
    PROBABILITY,
    PSEUDO,
    RATE,
    RATIO,
    ROW_DEFINITE,
    SCALE,
    SHAPE,
    SHAPES,
    SHARES,
    SIMPLEX,
    SPHERE,
    SUCCESS,
    TAIL,
    TERM_RATIO,
    TILT,
    TRIALS,
    VARIANCE,
    VARIANCES,
    WALL,
    WELLS,
    Level,
    on_simplex,
    two_rows,
    unit,
)


def seeded(*words):
    """A generator that depends only on the words."""
    return np.random.default_rng(zlib.crc32(repr(words).encode()))


class Recipe:
    """The kinds of a family's parameters, and `observe(rng, *parameters)` for one observation."""

    def __init__(self, observe, outside, fixed=(), **kinds):
        self.observe, self.outside, self.fixed, self.kinds = observe, outside, fixed, kinds
        self.free = tuple(key for key in kinds if key not in fixed)


# Ways to take an observation out of a support.
ANYWHERE = ()
NEGATIVE = (lambda x: -1 - x,)
COUNT = (*NEGATIVE, lambda x: x + 0.5)
FROM_ONE = (*COUNT, lambda x: 0 * x)
BOUNDED = (*NEGATIVE, lambda x: x + 1000)
OFF_SIMPLEX = (lambda x: 2 * x, lambda x: np.r_[-1, x[0] + x[1] + 1, x[2:]])
OFF_COUNTS = (*OFF_SIMPLEX, lambda x: np.full(len(x), x.sum() / len(x)) + _seesaw(len(x)))
INDEFINITE = (lambda x: -x, lambda x: x + np.triu(np.ones_like(x), 1))


def _seesaw(d):
    return np.r_[0.125, -0.125, np.zeros(d - 2)]


# fmt: off
RECIPES = {
    "Bernoulli": Recipe(lambda g, p: g.binomial(1, p), COUNT + BOUNDED, p=PROBABILITY),
    "Beta": Recipe(lambda g, a, b: draw.fraction(g.beta(a, b)), BOUNDED, alpha=SHAPE, beta=SHAPE),
    "BetaPrime": Recipe(
        lambda g, a, b: draw.gamma(g, a) / draw.gamma(g, b), NEGATIVE, alpha=SHAPE, beta=TAIL),
    "Binomial": Recipe(
        lambda g, p, n: g.binomial(n, p), COUNT + BOUNDED, ("n",), p=PROBABILITY, n=TRIALS),
    "Borel": Recipe(draw.progeny, FROM_ONE, offspring=RATIO),
    "Categorical": Recipe(lambda g, p: g.multinomial(1, p), OFF_COUNTS, p=SIMPLEX),
    "CenteredLaplace": Recipe(lambda g, s: g.laplace(0, s), ANYWHERE, scale=SCALE),
    "CenteredMultivariateNormal": Recipe(
        lambda g, c: draw.normal(g, 0, c), ANYWHERE, covariance=DEFINITE),
    "Chi": Recipe(lambda g, df: np.sqrt(2 * draw.gamma(g, df / 2)), NEGATIVE, df=SHAPE),
    "ChiSquared": Recipe(lambda g, df: 2 * draw.gamma(g, df / 2), NEGATIVE, df=SHAPE),
    "ComplexNormal": Recipe(
        draw.complex_normal, ANYWHERE, mean_real=LOCATION, mean_imag=LOCATION, variance=ABOVE_ONE,
        pseudo_real=PSEUDO, pseudo_imag=PSEUDO),
    "ComplexVonMises": Recipe(
        lambda g, a, b: g.vonmises(np.arctan2(b, a), np.hypot(a, b)), ANYWHERE,
        phasor_real=PHASOR_PART, phasor_imag=PHASOR_PART),
    "ContinuousBernoulli": Recipe(
        lambda g, p: g.beta(0.2 + p, 1.2 - p), BOUNDED, p=OPEN_PROBABILITY),
    "ConwayMaxwellPoisson": Recipe(
        draw.conway_maxwell, COUNT, rate=TERM_RATIO, dispersion=DISPERSION),
    "DiagonalNormal": Recipe(
        lambda g, m, v: g.normal(m, np.sqrt(v)), ANYWHERE, mean=LOCATIONS, variance=VARIANCES),
    "Dirichlet": Recipe(lambda g, a: on_simplex(draw.gamma(g, a)), OFF_SIMPLEX, alpha=SHAPES),
    "Erlang": Recipe(
        lambda g, r, m: draw.gamma(g, m) / r, NEGATIVE, ("shape",), rate=SCALE, shape=TRIALS),
    "Exponential": Recipe(lambda g, r: g.exponential(1 / r), NEGATIVE, rate=SCALE),
    "FixedCovarianceNormal": Recipe(
        draw.normal, ANYWHERE, ("covariance",), mean=LOCATIONS, covariance=DEFINITE),
    "FixedVarianceNormal": Recipe(
        lambda g, m, v: g.normal(m, np.sqrt(v)), ANYWHERE, ("variance",),
        mean=LOCATION, variance=VARIANCE),
    "Gamma": Recipe(lambda g, a, s: s * draw.gamma(g, a), NEGATIVE, shape=SHAPE, scale=SCALE),
    "GeneralizedDirichlet": Recipe(
        draw.sticks, (lambda x: x + 0.5, lambda x: -x), alpha=SHAPES, beta=SHAPES),
    "GeneralizedInverseGaussian": Recipe(
        draw.generalized_inverse_gaussian, NEGATIVE, p=COEFFICIENT, a=DECAY, b=DECAY),
    "Geometric": Recipe(lambda g, p: g.geometric(p) - 1, COUNT, p=SUCCESS),
    "HalfNormal": Recipe(lambda g, s: abs(g.normal(0, s)), NEGATIVE, scale=SCALE),
    "HardyWeinberg": Recipe(lambda g, p: g.binomial(2, p), COUNT + BOUNDED, p=PROBABILITY),
    "HurdleGamma": Recipe(
        lambda g, p, a, s: (g.random() > p) * s * draw.gamma(g, a), NEGATIVE,
        p=RATIO, shape=SHAPE, scale=SCALE),
    "HyperbolicSecant": Recipe(
        lambda g, t: g.laplace(np.tan(t), 1 / np.cos(t)), ANYWHERE, tilt=TILT),
    "InverseGamma": Recipe(lambda g, a, s: s / draw.gamma(g, a), NEGATIVE, shape=TAIL, scale=SCALE),
    "InverseGaussian": Recipe(
        lambda g, m, s: m * max(g.wald(1, s / m), min(s / m, 1) * g.uniform(0.01, 0.02)), NEGATIVE,
        mean=VARIANCE, shape=VARIANCE),
    "InverseWishart": Recipe(draw.inverse_gram, INDEFINITE, df=DF, scale=DEFINITE),
    "Ising": Recipe(draw.ring, COUNT + BOUNDED, coupling=COEFFICIENT, field=COEFFICIENT),
    "IsotropicComplexNormal": Recipe(
        draw.circular, ANYWHERE, mean_real=LOCATIONS, mean_imag=LOCATIONS, variance=VARIANCE),
    "IsotropicNormal": Recipe(
        lambda g, m, v: g.normal(m, np.sqrt(v)), ANYWHERE, mean=LOCATIONS, variance=VARIANCE),
    "Laplace": Recipe(
        lambda g, s, m: g.laplace(m, s), ANYWHERE, ("location",), scale=SCALE, location=LOCATION),
    "LKJ": Recipe(
        draw.correlations, (*INDEFINITE, lambda x: 2 * x), ("d",), concentration=TAIL, d=LENGTH),
    "Levy": Recipe(lambda g, s: s / g.normal() ** 2, NEGATIVE, scale=SCALE),
    "LogNormal": Recipe(
        lambda g, m, v: draw.positive(g.lognormal(m, np.sqrt(v))), NEGATIVE,
        mean_of_log=LOG_LOCATION, variance_of_log=LOG_VARIANCE),
    "Logarithmic": Recipe(lambda g, p: g.logseries(p), FROM_ONE, p=RATIO),
    "LogitNormal": Recipe(
        lambda g, m, v: draw.fraction(expit(g.normal(m, np.sqrt(v)))), BOUNDED,
        mean_of_logit=LOG_LOCATION, variance_of_logit=LOG_VARIANCE),
    "Lomax": Recipe(
        lambda g, a, s: s * np.expm1(draw.growth(g, a)), NEGATIVE, ("scale",),
        shape=TAIL, scale=SCALE),
    "MatrixDirichlet": Recipe(
        lambda g, a: [on_simplex(draw.gamma(g, row)) for row in a], (lambda x: 2 * x,
        lambda x: x - 1),
        alpha=two_rows(SHAPES)),
    "MatrixNormal": Recipe(
        draw.matrix_normal, ANYWHERE, ("rowcov", "colcov"),
        mean=two_rows(LOCATIONS), rowcov=ROW_DEFINITE, colcov=DEFINITE),
    "MatrixNormalWishart": Recipe(
        draw.matrix_and_precisions, (lambda x: -x,),
        location=two_rows(LOCATIONS), rowcov=ROW_DEFINITE, df=DF, scale=DEFINITE),
    "Maxwell": Recipe(lambda g, s: s * np.sqrt(g.chisquare(3)), NEGATIVE, scale=SCALE),
    "Multinomial": Recipe(
        lambda g, p, n: g.multinomial(n, p), OFF_COUNTS, ("n",), p=SIMPLEX, n=TRIALS),
    "MultivariateNormal": Recipe(draw.normal, ANYWHERE, mean=LOCATIONS, covariance=DEFINITE),
    "MultivariateNormalGamma": Recipe(
        draw.coefficients_and_precision, (lambda x: -x,),
        location=LOCATIONS, precision=DEFINITE, shape=TAIL, rate=VARIANCE),
    "Nakagami": Recipe(
        lambda g, m, s: np.sqrt(s / m * draw.gamma(g, m)), NEGATIVE, shape=SHAPE, spread=SCALE),
    "NegativeBinomial": Recipe(
        lambda g, p, r: draw.poisson(g, g.gamma(r, (1 - p) / p)), COUNT, ("r",),
        p=SUCCESS, r=SHAPE),
    "NegativeMultinomial": Recipe(draw.shared_rate, COUNT, ("r",), p=SHARES, r=SHAPE),
    "Normal": Recipe(
        lambda g, m, v: g.normal(m, np.sqrt(v)), ANYWHERE, mean=LOCATION, variance=SCALE),
    "NormalGamma": Recipe(
        draw.mean_and_precision, (lambda x: -x,),
        location=LOCATION, pseudocount=SHAPE, shape=TAIL, rate=VARIANCE),
    "NormalInverseGamma": Recipe(
        draw.mean_and_variance, (lambda x: -x,),
        location=LOCATION, pseudocount=SHAPE, shape=TAIL, scale=VARIANCE),
    "NormalInverseWishart": Recipe(
        draw.mean_and_covariance, (lambda x: -x,),
        location=LOCATIONS, pseudocount=SHAPE, df=DF, scale=DEFINITE),
    "NormalWishart": Recipe(
        draw.mean_and_precisions, (lambda x: -x,),
        location=LOCATIONS, pseudocount=SHAPE, df=DF, scale=DEFINITE),
    "Pareto": Recipe(
        lambda g, a, m: m * np.exp(draw.growth(g, a)), (*NEGATIVE, lambda x: x / 1000),
        ("minimum",),
        shape=TAIL, minimum=SCALE),
    "Poisson": Recipe(draw.poisson, COUNT, rate=RATE),
    "PoissonWithExposure": Recipe(
        lambda g, r, e: draw.poisson(g, r * e), COUNT, ("exposure",), rate=RATE, exposure=EXPOSURE),
    "PrecisionNormal": Recipe(
        lambda g, m, p: draw.normal(g, m, draw.inverse(p)), ANYWHERE,
        mean=LOCATIONS, precision=DEFINITE),
    "Quartic": Recipe(draw.quartic, ANYWHERE, a=COEFFICIENT, b=WELLS, c=COEFFICIENT, q=WALL),
    "Rayleigh": Recipe(lambda g, s: g.rayleigh(s), NEGATIVE, scale=SCALE),
    "RectifiedNormal": Recipe(
        lambda g, p, m, v: (g.random() > p) * draw.truncated(g, m, v), NEGATIVE,
        p=RATIO, location=LOCATION, squared_scale=VARIANCE),
    "SkewLogistic": Recipe(
        lambda g, a: np.log(draw.gamma(g, a)) + g.gumbel(), ANYWHERE, shape=SHAPE),
    "SoftplusNormal": Recipe(
        draw.softened, NEGATIVE, location=LOG_LOCATION, squared_scale=LOG_VARIANCE),
    "TruncatedNormal": Recipe(draw.truncated, NEGATIVE, location=LOCATION, squared_scale=VARIANCE),
    "UnitVarianceComplexNormal": Recipe(
        draw.circular, ANYWHERE, mean_real=LOCATION, mean_imag=LOCATION),
    "UnitVarianceLogNormal": Recipe(
        lambda g, m: g.lognormal(m), NEGATIVE, mean_of_log=LOG_LOCATION),
    "UnitVarianceMultivariateComplexNormal": Recipe(
        draw.circular, ANYWHERE, mean_real=LOCATIONS, mean_imag=LOCATIONS),
    "UnitVarianceMultivariateNormal": Recipe(lambda g, m: g.normal(m), ANYWHERE, mean=LOCATIONS),
    "UnitVarianceNormal": Recipe(lambda g, m: g.normal(m), ANYWHERE, mean=LOCATION),
    "UnitVarianceSoftplusNormal": Recipe(draw.softened, NEGATIVE, location=LOG_LOCATION),
    "VonMises": Recipe(
        lambda g, m, k: g.vonmises(m, k), ANYWHERE, direction=ANGLE, concentration=CONCENTRATION),
    "VonMisesFisher": Recipe(
        lambda g, m, k: unit(m * np.sqrt(k) + g.normal(size=len(m))), (lambda x: 2 * x,),
        direction=SPHERE, concentration=CONCENTRATION),
    "Watson": Recipe(draw.axial, (lambda x: 2 * x,), ("axis",), concentration=AXIAL, axis=SPHERE),
    "Weibull": Recipe(
        lambda g, s, c: draw.positive(s * g.weibull(c)), NEGATIVE, ("shape",),
        scale=SCALE, shape=POWER),
    "Wishart": Recipe(draw.gram, INDEFINITE, df=DF, scale=DEFINITE),
    "ZeroInflatedPoisson": Recipe(
        lambda g, r, w: (g.random() > w) * draw.poisson(g, r), COUNT,
        rate=COUNT_RATE, inflation=INFLATION),
    "ZeroTruncatedPoisson": Recipe(lambda g, r: max(draw.poisson(g, r), 1), FROM_ONE, rate=RATE),
}
# fmt: on

NAMES = sorted(RECIPES)


def draw_parameters(name, rng, level=Level.ORDINARY, d=3):
    """All the parameters of one member, the fixed ones included."""
    return {key: kind.draw(rng, level, d) for key, kind in RECIPES[name].kinds.items()}


def fixed_of(name, parameters):
    """The fixed parameters among them."""
    return {key: parameters[key] for key in RECIPES[name].fixed}


def draw_other(name, parameters, rng, level=Level.ORDINARY, d=3):
    """Another member with the same fixed parameters."""
    return draw_parameters(name, rng, level, d) | fixed_of(name, parameters)


def nudged(name, parameters, step, rng):
    """A member that differs by about `step`, relatively, in one free parameter or in all."""
    recipe = RECIPES[name]
    keys = recipe.free if rng.random() < 0.5 else [recipe.free[rng.integers(len(recipe.free))]]
    return parameters | {key: recipe.kinds[key].nudge(parameters[key], step, rng) for key in keys}


def _edges(name, parameters, which):
    for key, kind in RECIPES[name].kinds.items():
        for edge in getattr(kind, which):
            yield key, parameters | {key: edge(parameters[key]) if callable(edge) else edge}


def limit_members(name, parameters):
    """The members with one parameter moved to a closed end of its domain."""
    return [member for _, member in _edges(name, parameters, "limits")]


def invalid_members(name, parameters):
    """Pairs of a parameter's name, and the parameters with that one moved out of its domain."""
    return list(_edges(name, parameters, "invalid"))


def observations(name, parameters, rng, count):
    """Points of the support, where the member has its mass, along the first axis."""
    observe = RECIPES[name].observe
    return np.array([observe(rng, *parameters.values()) for _ in range(count)], dtype=float)


def stacked(members):
    """The parameters of several members as those of one batch."""
    return {key: np.array([member[key] for member in members]) for key in members[0]}
