"""Families of vectors and matrices that are built from simpler ones."""

import mpmath as mp
import numpy as np

from .base import NoEstimate, Oracle, average, each, mean_log_rising, positive_root, spread, xlogy
from .gamma_like import fit_gamma
from .tensors import (
    Dirichlet,
    MultivariateNormal,
    NormalInverseGamma,
    NormalInverseWishart,
    Wishart,
    inv,
    logdet,
)


class FixedCovarianceNormal(MultivariateNormal):
    def fit(self, xs):
        return {"mean": average(xs)}


class PrecisionNormal(MultivariateNormal):
    @property
    def covariance(self):
        return inv(self.precision)

    def fit(self, xs):
        estimate = super().fit(xs)
        return {"mean": estimate["mean"], "precision": inv(estimate["covariance"])}


def _inverted(x):
    return np.vstack([x[0], inv(x[1:])])


class NormalWishart(Oracle):
    """The normal-inverse-Wishart, with its matrix inverted."""

    def inverse(self):
        return NormalInverseWishart(**vars(self) | {"scale": inv(self.scale)})

    def logpdf(self, x):
        return self.inverse().logpdf(_inverted(x)) - len(x) * logdet(x[1:])

    def kl(self, q):
        return self.inverse().kl(q.inverse())

    def entropy(self):
        return self.inverse().entropy() + (len(self.scale) + 1) * Wishart.mean_logdet(self)

    def fit(self, xs):
        estimate = NormalInverseWishart().fit(np.array([_inverted(x) for x in xs]))
        return estimate | {"scale": inv(estimate["scale"])}


class NormalGamma(Oracle):
    """The normal-Wishart of dimension 1."""

    def matrix_form(self):
        location, scale = np.array([self.location]), np.array([[1 / (2 * self.rate)]])
        return NormalWishart(
            location=location, pseudocount=self.pseudocount, df=2 * self.shape, scale=scale
        )

    def logpdf(self, x):
        return self.matrix_form().logpdf(x[:, None])

    def kl(self, q):
        return self.matrix_form().kl(q.matrix_form())

    def entropy(self):
        return self.matrix_form().entropy()

    def fit(self, xs):
        estimate = NormalInverseGamma().fit(np.column_stack([xs[:, 0], 1 / xs[:, 1]]))
        estimate["rate"] = estimate.pop("scale")
        return estimate


class LKJ(Oracle):
    """Lewandowski, Kurowicka and Joe's vine: j partial correlations have each beta law."""

    def shapes(self, concentration):
        return [(j, concentration + mp.mpf(j - 1) / 2) for j in range(1, int(self.d))]

    def log_normaliser(self):
        shapes = self.shapes(self.concentration)
        return sum(j * mp.log(2 ** (2 * b - 1) * mp.beta(b, b)) for j, b in shapes)

    def mean_logdet(self, concentration):
        shapes = self.shapes(concentration)
        return sum(2 * j * (mp.ln2 + mp.digamma(b) - mp.digamma(2 * b)) for j, b in shapes)

    def logpdf(self, x):
        return (self.concentration - 1) * logdet(x) - self.log_normaliser()

    def kl(self, q):
        gap = (self.concentration - q.concentration) * self.mean_logdet(self.concentration)
        return gap + q.log_normaliser() - self.log_normaliser()

    def entropy(self):
        mean = self.mean_logdet(self.concentration)
        return self.log_normaliser() - (self.concentration - 1) * mean

    def fit(self, xs):
        target = average([logdet(x) for x in xs])
        return {"concentration": positive_root(lambda c: self.mean_logdet(c) - target)}


def _shares(x):
    """What is left before each piece, and the piece's share of that beside the rest."""
    left = 1 - np.cumsum(x) + x
    return left, np.column_stack([x / left, 1 - x / left])


class GeneralizedDirichlet(Oracle):
    def pieces(self):
        return [Dirichlet(alpha=pair) for pair in np.column_stack([self.alpha, self.beta])]

    def logpdf(self, x):
        left, shares = _shares(x)
        return sum(map(Dirichlet.logpdf, self.pieces(), shares)) - sum(each(mp.log, left))

    def kl(self, q):
        return sum(map(Dirichlet.kl, self.pieces(), q.pieces()))

    def entropy(self):
        logs = each(mp.digamma, self.beta) - each(mp.digamma, self.alpha + self.beta)
        return sum(map(Dirichlet.entropy, self.pieces())) + logs @ np.arange(len(logs))[::-1]

    def fit(self, xs):
        shares = np.array([_shares(x)[1] for x in xs]).swapaxes(0, 1)
        alpha, beta = np.transpose([Dirichlet().fit(rows)["alpha"] for rows in shares])
        return {"alpha": alpha, "beta": beta}


class NegativeMultinomial(Oracle):
    def means(self):
        return self.p * (self.r / (1 - sum(self.p)))

    def linear(self, x):
        return self.r * mp.log(1 - sum(self.p)) + sum(map(xlogy, x, self.p))

    def logpdf(self, x):
        ways = mp.loggamma(self.r + sum(x)) - mp.loggamma(self.r) - sum(each(mp.loggamma, x + 1))
        return ways + self.linear(x)

    def kl(self, q):
        return self.linear(self.means()) - q.linear(self.means())

    def entropy(self):
        def rising(a, mean):  # each count, and their sum, is negative binomial
            size = mean + mean / self.r
            return mean_log_rising(a, mean, size, lambda w: (1 + w * mean / self.r) ** -self.r)

        means = self.means()
        return sum(rising(1, m) for m in means) - rising(self.r, sum(means)) - self.linear(means)

    def fit(self, xs):
        return {"p": average(xs) / (self.r + sum(average(xs)))}


class MatrixDirichlet(Oracle):
    def rows(self):
        return [Dirichlet(alpha=row) for row in self.alpha]

    def logpdf(self, x):
        return sum(map(Dirichlet.logpdf, self.rows(), x))

    def kl(self, q):
        return sum(map(Dirichlet.kl, self.rows(), q.rows()))

    def entropy(self):
        return sum(map(Dirichlet.entropy, self.rows()))

    def fit(self, xs):
        return {"alpha": [Dirichlet().fit(rows)["alpha"] for rows in xs.swapaxes(0, 1)]}


class _Flat(Oracle):
    """A normal law of the observation's real entries, which `flat` gives."""

    def logpdf(self, x):
        return self.flat().logpdf(x.ravel())

    def kl(self, q):
        return self.flat().kl(q.flat())

    def entropy(self):
        return self.flat().entropy()


class MatrixNormal(_Flat):
    def flat(self):
        covariance = np.kron(self.rowcov, self.colcov)
        return MultivariateNormal(mean=self.mean.ravel(), covariance=covariance)

    def fit(self, xs):
        return {"mean": average(xs)}


class MatrixNormalWishart(Oracle):
    """The Wishart, and the matrix normal given it."""

    def marginal(self):
        return Wishart(df=self.df, scale=self.scale)

    def given(self, precision):
        return MatrixNormal(mean=self.location, rowcov=self.rowcov, colcov=inv(precision))

    def logpdf(self, x):
        above, below = np.split(x, [len(self.location)])
        return self.marginal().logpdf(below) + self.given(below).logpdf(above)

    def kl(self, q):
        mean = self.scale * self.df  # The divergence given the precision is linear in it.
        return self.marginal().kl(q.marginal()) + self.given(mean).kl(q.given(mean))

    def entropy(self):
        gap = logdet(self.scale) - self.marginal().mean_logdet()
        given = self.given(self.scale).entropy() + len(self.location) * gap / 2
        return self.marginal().entropy() + given

    def fit(self, xs):
        d = xs.shape[-1]
        pairs = [(x[:-d], x[-d:]) for x in xs]
        spread(xs[:, :-d])
        location = sum(b @ p for b, p in pairs) @ inv(sum(p for _, p in pairs))
        rowcov = average([(b - location) @ p @ (b - location).T for b, p in pairs]) / d
        logdet(rowcov)
        return {"location": location, "rowcov": rowcov, **Wishart().fit(xs[:, -d:])}


class ComplexNormal(_Flat):
    def flat(self):
        v, a, b = self.variance, self.pseudo_real, self.pseudo_imag
        mean, covariance = [self.mean_real, self.mean_imag], [[v + a, b], [b, v - a]]
        return MultivariateNormal(mean=np.array(mean), covariance=np.array(covariance) / 2)

    def fit(self, xs):
        (real, imag), ((xx, xy), (_, yy)) = MultivariateNormal().fit(xs).values()
        pseudo = {"pseudo_real": xx - yy, "pseudo_imag": 2 * xy}
        return {"mean_real": real, "mean_imag": imag, "variance": xx + yy, **pseudo}


class UnitVarianceMultivariateComplexNormal(_Flat):
    variance = mp.mpf(1)

    def flat(self):
        mean = np.append(self.mean_real, self.mean_imag)
        covariance = np.eye(len(mean), dtype=object) * (self.variance / 2)
        return MultivariateNormal(mean=mean, covariance=covariance)

    def fit(self, xs):
        return dict(zip(("mean_real", "mean_imag"), np.split(average(xs), 2), strict=True))


class UnitVarianceComplexNormal(UnitVarianceMultivariateComplexNormal):
    def fit(self, xs):
        return {name: value[0] for name, value in super().fit(xs).items()}


class IsotropicComplexNormal(UnitVarianceMultivariateComplexNormal):
    def fit(self, xs):
        if np.all(xs == xs[0]):
            raise NoEstimate
        return super().fit(xs) | {"variance": 2 * average(((xs - average(xs)) ** 2).ravel())}


class MultivariateNormalGamma(Oracle):
    """The Wishart of dimension 1, and the normal given it."""

    def marginal(self):
        return Wishart(df=2 * self.shape, scale=np.array([[1 / (2 * self.rate)]]))

    def given(self, tau):
        return PrecisionNormal(mean=self.location, precision=self.precision * tau)

    def logpdf(self, x):
        return self.marginal().logpdf(x[-1:, None]) + self.given(x[-1]).logpdf(x[:-1])

    def kl(self, q):
        tau = self.shape / self.rate  # The divergence given tau is linear in it.
        return self.marginal().kl(q.marginal()) + self.given(tau).kl(q.given(tau))

    def entropy(self):
        typical = mp.exp(self.marginal().mean_logdet())
        return self.marginal().entropy() + self.given(typical).entropy()

    def fit(self, xs):
        spread(xs)
        ms, taus = xs[:, :-1], xs[:, -1]
        location = taus @ ms / sum(taus)
        covariance = ((ms - location).T * taus) @ (ms - location) / len(xs)
        shape, scale = fit_gamma(taus)
        return {
            "location": location,
            "precision": inv(covariance),
            "shape": shape,
            "rate": 1 / scale,
        }
