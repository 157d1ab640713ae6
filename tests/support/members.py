"""Seeded members and observations of every family, from ordinary to extreme.

Observations come from NumPy alone. At extreme parameters they are only roughly distributed as the
member is, and are moved into the support where they would round out of it.
"""

import zlib
from collections.abc import Callable
from dataclasses import dataclass, replace
from enum import IntEnum

import numpy as np
from scipy.special import expit, gammaln


class Level(IntEnum):
    """How far parameters stray from 1."""

    ORDINARY = 0
    WIDE = 1
    EXTREME = 2


def seeded(*words):
    """A generator that depends only on the words."""
    return np.random.default_rng(zlib.crc32(repr(words).encode()))


def _scaled(value, step, rng):
    return value * (1 + step * rng.uniform(-1, 1, np.shape(value)))


@dataclass(frozen=True)
class Kind:
    """A kind of parameter: `draw(rng, level, d)`, `nudge(value, step, rng)` and its edges."""

    draw: Callable
    nudge: Callable = _scaled
    limits: tuple = ()  # values, or functions of a value, that make a limit member
    invalid: tuple = (0.0, -1.0)  # likewise, outside the domain; NaN and infinity always are


def _decades(*ranges):
    return lambda rng, level, d: 10 ** rng.uniform(*ranges[level])


def _signed(draw):
    return lambda rng, level, d: rng.choice([-1, 1]) * draw(rng, level, d)


def _vector(kind):
    def draw(rng, level, d):
        return np.array([kind.draw(rng, level, d) for _ in range(d)])

    return Kind(draw, invalid=tuple(lambda v, b=bad: np.r_[v[:-1], b] for bad in kind.invalid))


def _probability(smallest):
    def draw(rng, level, d):
        if level == Level.ORDINARY:
            return rng.uniform(0.15, 0.85)
        near_one = 1 - 10 ** -rng.uniform(1, 7 * level)
        near_half = 0.5 + rng.uniform(-1, 1) * 10 ** -rng.uniform(1, 7 * level)
        return rng.choice([10 ** -rng.uniform(1, smallest * level / 2), near_one, near_half])

    return draw


def _nudge_probability(value, step, rng):
    return value + min(value, 1 - value) * step * rng.uniform(-1, 1)


def on_simplex(weights):
    """Proportions that are positive multiples of 2^-53, so that they add up to exactly 1."""
    units = np.maximum(np.round(weights / weights.sum() * 2.0**53), 1).astype(np.int64)
    units[units.argmax()] += 2**53 - units.sum()
    return units / 2.0**53


def _unit(vector):
    return vector / np.linalg.norm(vector)


def _definite(rng, level, d):
    """Well-conditioned correlations, on scales that differ by up to 10^16."""
    factor = rng.normal(size=(d, 2 * d + 2))
    scales = 10 ** rng.uniform(-1, 1, d)
    return _symmetric(factor @ factor.T / (2 * d + 2) * np.outer(scales, scales) ** (4 * level))


def _symmetric(matrix):
    return (matrix + matrix.T) / 2


def _tilt(rng, level, d):
    if level == Level.ORDINARY:
        return rng.uniform(-1, 1)
    small = 10 ** -rng.uniform(1, 6 * level)
    return rng.choice([-1, 1]) * rng.choice([small, np.pi / 2 - small])


SCALE = Kind(_decades((-0.4, 0.6), (-9, 9), (-140, 140)))
VARIANCE = Kind(_decades((-0.4, 0.6), (-9, 9), (-30, 30)))
SHAPE = Kind(_decades((0, 0.9), (-2, 8), (-8, 14)))
TAIL = Kind(_decades((0.7, 1.1), (-1, 6), (-8, 14)))  # ordinary members have four moments
POWER = Kind(_decades((0, 0.6), (-1, 1.5), (-1.5, 4)))
LOCATION = Kind(_signed(_decades((-1, 0.4), (-3, 9), (-20, 15))), invalid=())
LOG_LOCATION = Kind(_signed(_decades((-1, 0), (-3, 1.3), (-20, 2.5))), invalid=())
LOG_VARIANCE = Kind(_decades((-1, -0.3), (-8, 1), (-20, 3)))
RATE = Kind(_decades((0, 1.2), (-8, 8), (-30, 15)), limits=(0.0,), invalid=(-1.0,))
CONCENTRATION = Kind(_decades((0, 1), (-4, 5), (-20, 14)), limits=(0.0,), invalid=(-1.0,))
TRIALS = Kind(
    lambda rng, level, d: int(10 ** rng.uniform(*((0.7, 1.4), (0, 7), (5, 15))[level])),
    invalid=(-1, 2.5),
)
PROBABILITY = Kind(_probability(30), _nudge_probability, (0.0, 1.0), (-0.1, 1.1))
SUCCESS = Kind(_probability(12), _nudge_probability, (1.0,), (0.0, 1.1))
RATIO = Kind(_probability(30), _nudge_probability, (0.0,), (-0.1, 1.0))
OPEN_PROBABILITY = Kind(_probability(30), _nudge_probability, (), (0.0, 1.0))
ANGLE = Kind(lambda rng, level, d: rng.uniform(-3, 3), invalid=())
TILT = Kind(_tilt, lambda v, step, rng: v * (1 - step * rng.random()), invalid=(-2.0, 1.6))
DF = Kind(
    lambda rng, level, d: d - 1 + _decades((0.9, 1.2), (-1, 7), (-6, 13))(rng, level, d),
    lambda v, step, rng: v * (1 + step * rng.random()),
    invalid=(0.5, -1.0),
)
SIMPLEX = Kind(
    lambda rng, level, d: on_simplex(10 ** rng.uniform(0, (0.6, 6, 14)[level], d)),
    lambda v, step, rng: on_simplex(_scaled(v, step, rng)),
    limits=(lambda v: np.r_[0, on_simplex(v[1:])], lambda v: np.r_[on_simplex(v[:-1]), 0]),
    invalid=(lambda v: v / 2, lambda v: np.r_[-1, v[1] + v[0] + 1, v[2:]]),
)
SPHERE = Kind(
    lambda rng, level, d: _unit(rng.normal(size=d)),
    lambda v, step, rng: _unit(_scaled(v, step, rng)),
    invalid=(lambda v: 2 * v, lambda v: 0 * v),
)
DEFINITE = Kind(
    _definite,
    lambda v, step, rng: _symmetric(_scaled(v, step, rng)),
    invalid=(lambda v: -v, lambda v: np.ones_like(v), lambda v: v + np.triu(np.ones_like(v), 1)),
)
COUNT_RATE = Kind(_decades((0.2, 0.9), (-8, 8), (-30, 15)))
EXPOSURE = Kind(_decades((-0.4, 0.4), (-3, 3), (-12, 0)))
INFLATION = Kind(_probability(30), _nudge_probability, invalid=(-1.0, 1.0))
AXIAL = Kind(_signed(_decades((0, 1), (-4, 4), (-20, 9))), invalid=())
SHARES = Kind(
    lambda rng, level, d: SIMPLEX.draw(rng, level, d + 1)[:-1],
    lambda v, step, rng: v * (1 - step * rng.random(len(v))),
    limits=(lambda v: np.r_[0, v[1:]],),
    invalid=(lambda v: v + 0.5, lambda v: -v),
)
LENGTH = Kind(lambda rng, level, d: d, invalid=(1, 2.5))
# For families whose oracles add up their terms one by one, so that those stay few.
COEFFICIENT = Kind(_signed(_decades((-1, -0.3), (-3, 0.3), (-9, 0.5))), invalid=())
WELLS = Kind(lambda rng, level, d: rng.uniform(*((1, 2), (-3, 6), (-10, 40))[level]), invalid=())
WALL = Kind(_decades((-0.2, 0.2), (-0.5, 2), (-0.5, 6)))
DECAY = Kind(_decades((-0.7, -0.2), (-2, 2), (-6, 3)))
TERM_RATIO = Kind(_decades((0.5, 1), (-2, 1.5), (-6, 2)))
DISPERSION = Kind(_decades((0, 0.2), (-0.2, 0.6), (-0.15, 1)))
LOCATIONS, VARIANCES, SHAPES = _vector(LOCATION), _vector(VARIANCE), _vector(SHAPE)
ROW_DEFINITE = replace(DEFINITE, draw=lambda rng, level, d: _definite(rng, level, 2))
# Each part of a pseudo-variance is within 0.7 of a variance above 1, so that any two go together.
ABOVE_ONE = Kind(_decades((0.1, 0.6), (0.1, 9), (0.1, 30)))
PSEUDO = Kind(_signed(_decades((-1, -0.2), (-6, -0.2), (-30, -0.2))), invalid=(1e40,))


def _two_rows(kind):
    return Kind(
        lambda rng, level, d: np.array([kind.draw(rng, level, d) for _ in range(2)]),
        invalid=tuple(lambda m, bad=bad: np.array([m[0], bad(m[1])]) for bad in kind.invalid),
    )


def _positive(x):
    return np.clip(x, 1e-300, 1e300)


def _fraction(x):
    return np.clip(x, 1e-300, 1 - 2.0**-53)


def _gamma(g, shape):
    return np.maximum(g.standard_gamma(shape), 1e-60 * g.uniform(1, 9, np.shape(shape)))


def _poisson(g, rate):
    return float(g.poisson(rate)) if rate < 1e15 else np.round(rate)


def _growth(g, shape):
    """Exponential draws of that rate, kept small enough to exponentiate."""
    return min(g.exponential(1 / shape), g.uniform(100, 300))


def _normal(g, mean, covariance):
    return mean + np.linalg.cholesky(covariance) @ g.normal(size=len(covariance))


def _gram(g, df, scale):
    """Bartlett's factor, with a diagonal large enough for the product to be definite in float64."""
    d = len(scale)
    diagonal = np.maximum(np.sqrt(g.chisquare(df - np.arange(d))), g.uniform(0.01, 0.1, d))
    factor = np.linalg.cholesky(scale) @ (np.tril(g.normal(size=(d, d)), -1) + np.diag(diagonal))
    return _symmetric(factor @ factor.T)


def _inverse_gram(g, df, scale):
    sizes = np.outer(np.sqrt(np.diag(scale)), np.sqrt(np.diag(scale)))
    return _symmetric(np.linalg.inv(_gram(g, df, np.linalg.inv(scale / sizes)))) * sizes


def _mean_and_variance(g, location, pseudocount, shape, scale):
    variance = scale / _gamma(g, shape)
    return np.array([g.normal(location, np.sqrt(variance / pseudocount)), variance])


def _mean_and_covariance(g, location, pseudocount, df, scale):
    covariance = _inverse_gram(g, df, scale)
    return np.vstack([_normal(g, location, covariance / pseudocount), covariance])


def _mean_and_precision(g, location, pseudocount, shape, rate):
    mean, variance = _mean_and_variance(g, location, pseudocount, shape, rate)
    return np.array([mean, 1 / variance])


def _inverse(matrix):
    sizes = np.outer(np.sqrt(np.diag(matrix)), np.sqrt(np.diag(matrix)))
    return _symmetric(np.linalg.inv(matrix / sizes)) / sizes


def _mean_and_precisions(g, location, pseudocount, df, scale):
    precision = _gram(g, df, scale)
    return np.vstack([_normal(g, location, _inverse(precision) / pseudocount), precision])


def _correlations(g, concentration, d):
    gram = _gram(g, 2 * concentration + d - 1, np.eye(d))
    return np.where(np.eye(d), 1, gram / np.sqrt(np.outer(np.diag(gram), np.diag(gram))))


def _sticks(g, alpha, beta):
    taken, left = _gamma(g, alpha), _gamma(g, beta)
    rests = np.cumprod(np.r_[1, left / (taken + left)])
    return on_simplex(rests * np.r_[taken / (taken + left), 1])[:-1]


def _shared_rate(g, p, r):
    return [_poisson(g, rate) for rate in g.gamma(r) * p / (1 - p.sum())]


def _matrix_normal(g, mean, rowcov, colcov):
    return mean + np.linalg.cholesky(rowcov) @ [_normal(g, 0, colcov) for _ in rowcov]


def _circular(g, real, imag, variance=1):
    return g.normal(np.r_[real, imag], np.sqrt(variance / 2))


def _complex_normal(g, real, imag, v, a, b):
    return _normal(g, [real, imag], np.array([[v + a, b], [b, v - a]]) / 2)


def _coefficients_and_precision(g, location, precision, shape, rate):
    tau = _gamma(g, shape) / rate
    return np.r_[_normal(g, location, _inverse(precision) / tau), tau]


def _truncated(g, location, squared_scale):
    sd = np.sqrt(squared_scale)
    if location > -sd:
        return abs(g.normal(location, sd))
    return g.gamma(2) * squared_scale / -location / 2


def _progeny(g, offspring):
    total = alive = 1
    while alive:
        total += (alive := g.poisson(offspring * alive))
    return total


def _axial(g, concentration, axis):
    while abs(concentration) <= 10:
        x = _unit(g.normal(size=len(axis)))
        if np.log(g.random()) < concentration * (x @ axis) ** 2 - max(concentration, 0):
            return x
    noise, stretch = g.normal(size=len(axis)), np.sqrt(1 + 2 * abs(concentration))
    return _unit(noise + axis * (noise @ axis) * (stretch ** np.sign(concentration) - 1))


def _softened(g, location, squared_scale=1):
    return _positive(np.logaddexp(0, g.normal(location, np.sqrt(squared_scale))))


def _among(g, points, log_mass):
    """One of the points, by Gumbel's trick."""
    return points[np.argmax(log_mass + g.gumbel(size=len(points)))]


def _quartic(g, a, b, c, q):
    reach = max(abs(a / q) ** (1 / 3), abs(b / q) ** 0.5, abs(c / q), q**-0.25)
    x = reach * (np.linspace(-3, 3, 600) + g.uniform(0, 0.01))
    return _among(g, x, x * (a + x * (b + x * (c - q * x))))


def _generalized_inverse_gaussian(g, p, a, b):
    x = np.sqrt(b / a) * np.exp(np.linspace(-18, 18, 1800) + g.uniform(0, 0.02))
    return _among(g, x, p * np.log(x) - (a * x + b / x) / 2)


def _conway_maxwell(g, rate, dispersion):
    x = np.arange(int(3 * rate ** (1 / dispersion)) + 40)
    return _among(g, x, x * np.log(rate) - dispersion * gammaln(x + 1))


def _ring(g, coupling, field):
    x = np.arange(256)[:, None] >> np.arange(8) & 1
    spins = 2 * x - 1
    return _among(g, x, (spins * (coupling * np.roll(spins, 1, 1) + field)).sum(axis=1))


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
    "Beta": Recipe(lambda g, a, b: _fraction(g.beta(a, b)), BOUNDED, alpha=SHAPE, beta=SHAPE),
    "BetaPrime": Recipe(
        lambda g, a, b: _gamma(g, a) / _gamma(g, b), NEGATIVE, alpha=SHAPE, beta=TAIL),
    "Binomial": Recipe(
        lambda g, p, n: g.binomial(n, p), COUNT + BOUNDED, ("n",), p=PROBABILITY, n=TRIALS),
    "Borel": Recipe(_progeny, FROM_ONE, offspring=RATIO),
    "Categorical": Recipe(lambda g, p: g.multinomial(1, p), OFF_COUNTS, p=SIMPLEX),
    "CenteredLaplace": Recipe(lambda g, s: g.laplace(0, s), ANYWHERE, scale=SCALE),
    "CenteredMultivariateNormal": Recipe(
        lambda g, c: _normal(g, 0, c), ANYWHERE, covariance=DEFINITE),
    "Chi": Recipe(lambda g, df: np.sqrt(2 * _gamma(g, df / 2)), NEGATIVE, df=SHAPE),
    "ChiSquared": Recipe(lambda g, df: 2 * _gamma(g, df / 2), NEGATIVE, df=SHAPE),
    "ComplexNormal": Recipe(
        _complex_normal, ANYWHERE, mean_real=LOCATION, mean_imag=LOCATION, variance=ABOVE_ONE,
        pseudo_real=PSEUDO, pseudo_imag=PSEUDO),
    "ContinuousBernoulli": Recipe(
        lambda g, p: g.beta(0.2 + p, 1.2 - p), BOUNDED, p=OPEN_PROBABILITY),
    "ConwayMaxwellPoisson": Recipe(_conway_maxwell, COUNT, rate=TERM_RATIO, dispersion=DISPERSION),
    "DiagonalNormal": Recipe(
        lambda g, m, v: g.normal(m, np.sqrt(v)), ANYWHERE, mean=LOCATIONS, variance=VARIANCES),
    "Dirichlet": Recipe(lambda g, a: on_simplex(_gamma(g, a)), OFF_SIMPLEX, alpha=SHAPES),
    "Erlang": Recipe(
        lambda g, r, m: _gamma(g, m) / r, NEGATIVE, ("shape",), rate=SCALE, shape=TRIALS),
    "Exponential": Recipe(lambda g, r: g.exponential(1 / r), NEGATIVE, rate=SCALE),
    "FixedCovarianceNormal": Recipe(
        _normal, ANYWHERE, ("covariance",), mean=LOCATIONS, covariance=DEFINITE),
    "FixedVarianceNormal": Recipe(
        lambda g, m, v: g.normal(m, np.sqrt(v)), ANYWHERE, ("variance",),
        mean=LOCATION, variance=VARIANCE),
    "Gamma": Recipe(lambda g, a, s: s * _gamma(g, a), NEGATIVE, shape=SHAPE, scale=SCALE),
    "GeneralizedDirichlet": Recipe(
        _sticks, (lambda x: x + 0.5, lambda x: -x), alpha=SHAPES, beta=SHAPES),
    "GeneralizedInverseGaussian": Recipe(
        _generalized_inverse_gaussian, NEGATIVE, p=COEFFICIENT, a=DECAY, b=DECAY),
    "Geometric": Recipe(lambda g, p: g.geometric(p) - 1, COUNT, p=SUCCESS),
    "HalfNormal": Recipe(lambda g, s: abs(g.normal(0, s)), NEGATIVE, scale=SCALE),
    "HardyWeinberg": Recipe(lambda g, p: g.binomial(2, p), COUNT + BOUNDED, p=PROBABILITY),
    "HurdleGamma": Recipe(
        lambda g, p, a, s: (g.random() > p) * s * _gamma(g, a), NEGATIVE,
        p=RATIO, shape=SHAPE, scale=SCALE),
    "HyperbolicSecant": Recipe(
        lambda g, t: g.laplace(np.tan(t), 1 / np.cos(t)), ANYWHERE, tilt=TILT),
    "InverseGamma": Recipe(lambda g, a, s: s / _gamma(g, a), NEGATIVE, shape=TAIL, scale=SCALE),
    "InverseGaussian": Recipe(
        lambda g, m, s: m * max(g.wald(1, s / m), min(s / m, 1) * g.uniform(0.01, 0.02)), NEGATIVE,
        mean=VARIANCE, shape=VARIANCE),
    "InverseWishart": Recipe(_inverse_gram, INDEFINITE, df=DF, scale=DEFINITE),
    "Ising": Recipe(_ring, COUNT + BOUNDED, coupling=COEFFICIENT, field=COEFFICIENT),
    "IsotropicComplexNormal": Recipe(
        _circular, ANYWHERE, mean_real=LOCATIONS, mean_imag=LOCATIONS, variance=VARIANCE),
    "IsotropicNormal": Recipe(
        lambda g, m, v: g.normal(m, np.sqrt(v)), ANYWHERE, mean=LOCATIONS, variance=VARIANCE),
    "Laplace": Recipe(
        lambda g, s, m: g.laplace(m, s), ANYWHERE, ("location",), scale=SCALE, location=LOCATION),
    "LKJ": Recipe(
        _correlations, (*INDEFINITE, lambda x: 2 * x), ("d",), concentration=TAIL, d=LENGTH),
    "Levy": Recipe(lambda g, s: s / g.normal() ** 2, NEGATIVE, scale=SCALE),
    "LogNormal": Recipe(
        lambda g, m, v: _positive(g.lognormal(m, np.sqrt(v))), NEGATIVE,
        mean_of_log=LOG_LOCATION, variance_of_log=LOG_VARIANCE),
    "Logarithmic": Recipe(lambda g, p: g.logseries(p), FROM_ONE, p=RATIO),
    "LogitNormal": Recipe(
        lambda g, m, v: _fraction(expit(g.normal(m, np.sqrt(v)))), BOUNDED,
        mean_of_logit=LOG_LOCATION, variance_of_logit=LOG_VARIANCE),
    "Lomax": Recipe(
        lambda g, a, s: s * np.expm1(_growth(g, a)), NEGATIVE, ("scale",), shape=TAIL, scale=SCALE),
    "MatrixDirichlet": Recipe(
        lambda g, a: [on_simplex(_gamma(g, row)) for row in a], (lambda x: 2 * x, lambda x: x - 1),
        alpha=_two_rows(SHAPES)),
    "MatrixNormal": Recipe(
        _matrix_normal, ANYWHERE, ("rowcov", "colcov"),
        mean=_two_rows(LOCATIONS), rowcov=ROW_DEFINITE, colcov=DEFINITE),
    "Maxwell": Recipe(lambda g, s: s * np.sqrt(g.chisquare(3)), NEGATIVE, scale=SCALE),
    "Multinomial": Recipe(
        lambda g, p, n: g.multinomial(n, p), OFF_COUNTS, ("n",), p=SIMPLEX, n=TRIALS),
    "MultivariateNormal": Recipe(_normal, ANYWHERE, mean=LOCATIONS, covariance=DEFINITE),
    "MultivariateNormalGamma": Recipe(
        _coefficients_and_precision, (lambda x: -x,),
        location=LOCATIONS, precision=DEFINITE, shape=TAIL, rate=VARIANCE),
    "Nakagami": Recipe(
        lambda g, m, s: np.sqrt(s / m * _gamma(g, m)), NEGATIVE, shape=SHAPE, spread=SCALE),
    "NegativeBinomial": Recipe(
        lambda g, p, r: _poisson(g, g.gamma(r, (1 - p) / p)), COUNT, ("r",), p=SUCCESS, r=SHAPE),
    "NegativeMultinomial": Recipe(_shared_rate, COUNT, ("r",), p=SHARES, r=SHAPE),
    "Normal": Recipe(
        lambda g, m, v: g.normal(m, np.sqrt(v)), ANYWHERE, mean=LOCATION, variance=SCALE),
    "NormalGamma": Recipe(
        _mean_and_precision, (lambda x: -x,),
        location=LOCATION, pseudocount=SHAPE, shape=TAIL, rate=VARIANCE),
    "NormalInverseGamma": Recipe(
        _mean_and_variance, (lambda x: -x,),
        location=LOCATION, pseudocount=SHAPE, shape=TAIL, scale=VARIANCE),
    "NormalInverseWishart": Recipe(
        _mean_and_covariance, (lambda x: -x,),
        location=LOCATIONS, pseudocount=SHAPE, df=DF, scale=DEFINITE),
    "NormalWishart": Recipe(
        _mean_and_precisions, (lambda x: -x,),
        location=LOCATIONS, pseudocount=SHAPE, df=DF, scale=DEFINITE),
    "Pareto": Recipe(
        lambda g, a, m: m * np.exp(_growth(g, a)), (*NEGATIVE, lambda x: x / 1000), ("minimum",),
        shape=TAIL, minimum=SCALE),
    "Poisson": Recipe(_poisson, COUNT, rate=RATE),
    "PoissonWithExposure": Recipe(
        lambda g, r, e: _poisson(g, r * e), COUNT, ("exposure",), rate=RATE, exposure=EXPOSURE),
    "PrecisionNormal": Recipe(
        lambda g, m, p: _normal(g, m, _inverse(p)), ANYWHERE, mean=LOCATIONS, precision=DEFINITE),
    "Quartic": Recipe(_quartic, ANYWHERE, a=COEFFICIENT, b=WELLS, c=COEFFICIENT, q=WALL),
    "Rayleigh": Recipe(lambda g, s: g.rayleigh(s), NEGATIVE, scale=SCALE),
    "RectifiedNormal": Recipe(
        lambda g, p, m, v: (g.random() > p) * _truncated(g, m, v), NEGATIVE,
        p=RATIO, location=LOCATION, squared_scale=VARIANCE),
    "SkewLogistic": Recipe(lambda g, a: np.log(_gamma(g, a)) + g.gumbel(), ANYWHERE, shape=SHAPE),
    "SoftplusNormal": Recipe(
        _softened, NEGATIVE, location=LOG_LOCATION, squared_scale=LOG_VARIANCE),
    "TruncatedNormal": Recipe(_truncated, NEGATIVE, location=LOCATION, squared_scale=VARIANCE),
    "UnitVarianceComplexNormal": Recipe(
        _circular, ANYWHERE, mean_real=LOCATION, mean_imag=LOCATION),
    "UnitVarianceLogNormal": Recipe(
        lambda g, m: g.lognormal(m), NEGATIVE, mean_of_log=LOG_LOCATION),
    "UnitVarianceMultivariateComplexNormal": Recipe(
        _circular, ANYWHERE, mean_real=LOCATIONS, mean_imag=LOCATIONS),
    "UnitVarianceMultivariateNormal": Recipe(lambda g, m: g.normal(m), ANYWHERE, mean=LOCATIONS),
    "UnitVarianceNormal": Recipe(lambda g, m: g.normal(m), ANYWHERE, mean=LOCATION),
    "UnitVarianceSoftplusNormal": Recipe(_softened, NEGATIVE, location=LOG_LOCATION),
    "VonMises": Recipe(
        lambda g, m, k: g.vonmises(m, k), ANYWHERE, direction=ANGLE, concentration=CONCENTRATION),
    "VonMisesFisher": Recipe(
        lambda g, m, k: _unit(m * np.sqrt(k) + g.normal(size=len(m))), (lambda x: 2 * x,),
        direction=SPHERE, concentration=CONCENTRATION),
    "Watson": Recipe(_axial, (lambda x: 2 * x,), ("axis",), concentration=AXIAL, axis=SPHERE),
    "Weibull": Recipe(
        lambda g, s, c: _positive(s * g.weibull(c)), NEGATIVE, ("shape",),
        scale=SCALE, shape=POWER),
    "Wishart": Recipe(_gram, INDEFINITE, df=DF, scale=DEFINITE),
    "ZeroInflatedPoisson": Recipe(
        lambda g, r, w: (g.random() > w) * _poisson(g, r), COUNT,
        rate=COUNT_RATE, inflation=INFLATION),
    "ZeroTruncatedPoisson": Recipe(lambda g, r: max(_poisson(g, r), 1), FROM_ONE, rate=RATE),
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
