"""Families on the simplex, the sphere and the positive definite matrices, and their relatives."""

import mpmath as mp
import numpy as np

from .base import NoEstimate, Oracle, average, each, positive_root, spread, xlogy
from .gamma_like import fit_gamma


def inv(matrix):
    return np.array(mp.inverse(mp.matrix(matrix.tolist())).tolist())


def logdet(matrix):
    determinant = mp.det(mp.matrix(matrix.tolist()))
    if determinant <= 0:
        raise NoEstimate
    return mp.log(determinant)


def log_multigamma(a, d):
    return d * (d - 1) * mp.log(mp.pi) / 4 + sum(mp.loggamma(a - i / 2) for i in range(d))


def multidigamma(a, d):
    return sum(mp.digamma(a - i / 2) for i in range(d))


def _log_beta(alpha):
    return sum(each(mp.loggamma, alpha)) - mp.loggamma(sum(alpha))


def _mean_logs(alpha):
    return each(mp.digamma, alpha) - mp.digamma(sum(alpha))


def _trigamma(a):
    # A difference quotient is good enough for a Newton step, and far quicker than mp.psi.
    return (mp.digamma(a * (1 + mp.mpf(2) ** -200)) - mp.digamma(a)) * 2**200 / a


class Dirichlet(Oracle):
    def logpdf(self, x):
        return sum(map(xlogy, self.alpha - 1, x)) - _log_beta(self.alpha)

    def kl(self, q):
        normalisers = _log_beta(q.alpha) - _log_beta(self.alpha)
        return normalisers + (self.alpha - q.alpha) @ _mean_logs(self.alpha)

    def entropy(self):
        return _log_beta(self.alpha) - (self.alpha - 1) @ _mean_logs(self.alpha)

    def fit(self, xs):
        """Newton's method, from the gamma fits that the entries have when the total is large."""
        spread(xs)
        target = average(np.array([each(mp.log, x) for x in xs]))
        geometric = each(mp.exp, target)
        alpha = (geometric * (len(target) - 1) / (1 - sum(geometric)) + 1) / 2
        for _ in range(200):
            gradient, curvature = target - _mean_logs(alpha), each(_trigamma, alpha)
            shift = sum(gradient / curvature) / (sum(1 / curvature) - 1 / _trigamma(sum(alpha)))
            step = (gradient - shift) / curvature / alpha
            alpha = alpha * (1 + step / max(1, 2 * max(abs(step))))
            if max(abs(step)) < 1e-20:
                return {"alpha": alpha}
        raise AssertionError("the oracle did not converge")


def _besseli(order, z):
    return mp.besseli(order, z, maxterms=10**6)


def _mean_cosine(d, concentration):
    return concentration and _besseli(d / 2, concentration) / _besseli(d / 2 - 1, concentration)


def _unit(vector):
    """A float64 vector has length 1 only to rounding, and stands for its direction."""
    return vector / mp.sqrt(vector @ vector)


class VonMisesFisher(Oracle):
    def log_constant(self):
        half, kappa = mp.mpf(len(self.direction)) / 2, self.concentration
        if kappa == 0:
            return mp.loggamma(half) - mp.log(2) - half * mp.log(mp.pi)
        return mp.log(kappa ** (half - 1) / (2 * mp.pi) ** half / _besseli(half - 1, kappa))

    def pull(self):
        return _unit(self.direction) * self.concentration

    def mean(self):
        return _unit(self.direction) * _mean_cosine(len(self.direction), self.concentration)

    def logpdf(self, x):
        return self.log_constant() + self.pull() @ _unit(x)

    def kl(self, q):
        return self.log_constant() - q.log_constant() + (self.pull() - q.pull()) @ self.mean()

    def entropy(self):
        return -self.log_constant() - self.pull() @ self.mean()

    def fit(self, xs):
        if np.all(xs == xs[0]):
            raise NoEstimate
        mean = average(np.array([_unit(x) for x in xs]))
        d, length = len(mean), mp.sqrt(mean @ mean)
        low, high = d * length / 2, 2 * d * length / (1 - length**2)
        kappa = positive_root(lambda kappa: _mean_cosine(d, kappa) - length, low, high)
        return {"direction": mean / length, "concentration": kappa}


class MultivariateNormal(Oracle):
    def logpdf(self, x):
        gap = x - self.mean
        return -(gap @ inv(self.covariance) @ gap + logdet(self.covariance * (2 * mp.pi))) / 2

    def kl(self, q):
        d = len(self.covariance)
        precision, gap = inv(q.covariance), np.broadcast_to(self.mean - q.mean, d)
        logs = logdet(q.covariance) - logdet(self.covariance)
        return (np.trace(precision @ self.covariance) - d + logs + gap @ precision @ gap) / 2

    def entropy(self):
        return logdet(self.covariance * (2 * mp.pi * mp.e)) / 2

    def fit(self, xs):
        spread(xs)
        return {"mean": average(xs), **CenteredMultivariateNormal().fit(xs - average(xs))}


class CenteredMultivariateNormal(MultivariateNormal):
    mean = 0

    def fit(self, xs):
        covariance = xs.T @ xs / len(xs)
        logdet(covariance)
        return {"covariance": covariance}


class Wishart(Oracle):
    def log_normaliser(self):
        return self.df / 2 * logdet(2 * self.scale) + log_multigamma(self.df / 2, len(self.scale))

    def mean_logdet(self):
        return multidigamma(self.df / 2, len(self.scale)) + logdet(2 * self.scale)

    def logpdf_from(self, mean, mean_logdet):
        power = (self.df - len(self.scale) - 1) * mean_logdet
        return (power - np.trace(inv(self.scale) @ mean)) / 2 - self.log_normaliser()

    def logpdf(self, x):
        return self.logpdf_from(x, logdet(x))

    def kl(self, q):
        return -q.logpdf_from(self.scale * self.df, self.mean_logdet()) - self.entropy()

    def entropy(self):
        return -self.logpdf_from(self.scale * self.df, self.mean_logdet())

    def fit(self, xs):
        d = len(xs[0])
        gap = logdet(average(xs)) - average([logdet(x) for x in xs])

        def excess(above):
            half = (above + d - 1) / 2
            return d * mp.log(half) - multidigamma(half, d) - gap

        df = positive_root(excess) + d - 1
        return {"df": df, "scale": average(xs) / df}


class InverseWishart(Oracle):
    def inverse(self):
        return Wishart(df=self.df, scale=inv(self.scale))

    def logpdf(self, x):
        return self.inverse().logpdf(inv(x)) - (len(x) + 1) * logdet(x)

    def kl(self, q):
        return self.inverse().kl(q.inverse())

    def entropy(self):
        return self.inverse().entropy() - (len(self.scale) + 1) * self.inverse().mean_logdet()

    def fit(self, xs):
        estimate = Wishart().fit(np.array([inv(x) for x in xs]))
        return {"df": estimate["df"], "scale": inv(estimate["scale"])}


class NormalInverseWishart(Oracle):
    """An observation is the mean as a row above the covariance."""

    def marginal(self):
        return InverseWishart(df=self.df, scale=self.scale)

    def logpdf(self, x):
        given = MultivariateNormal(mean=self.location, covariance=x[1:] / self.pseudocount)
        return self.marginal().logpdf(x[1:]) + given.logpdf(x[0])

    def kl(self, q):
        ratio, gap = q.pseudocount / self.pseudocount, self.location - q.location
        means = q.pseudocount * self.df * (gap @ inv(self.scale) @ gap)
        given = (len(gap) * (ratio - 1 - mp.log(ratio)) + means) / 2
        return self.marginal().kl(q.marginal()) + given

    def entropy(self):
        constant = len(self.location) * mp.log(2 * mp.pi * mp.e / self.pseudocount)
        return self.marginal().entropy() + (constant - self.marginal().inverse().mean_logdet()) / 2

    def fit(self, xs):
        spread(xs[:, 0])
        rows = [(x[0], inv(x[1:])) for x in xs]
        location = inv(sum(p for _, p in rows)) @ sum(p @ m for m, p in rows)
        squares = average([(m - location) @ p @ (m - location) for m, p in rows])
        marginal = InverseWishart().fit(xs[:, 1:])
        return {"location": location, "pseudocount": len(location) / squares, **marginal}


class NormalInverseGamma(Oracle):
    """The normal-inverse-Wishart of dimension 1."""

    def matrix_form(self):
        location, scale = np.array([self.location]), np.array([[2 * self.scale]])
        return NormalInverseWishart(
            location=location, pseudocount=self.pseudocount, df=2 * self.shape, scale=scale
        )

    def logpdf(self, x):
        return self.matrix_form().logpdf(x[:, None])

    def kl(self, q):
        return self.matrix_form().kl(q.matrix_form())

    def entropy(self):
        return self.matrix_form().entropy()

    def fit(self, xs):
        means, precisions = xs[:, 0], 1 / xs[:, 1]
        spread(means)
        location = means @ precisions / sum(precisions)
        pseudocount = 1 / average((means - location) ** 2 * precisions)
        shape, scale = fit_gamma(precisions)
        return {
            "location": location,
            "pseudocount": pseudocount,
            "shape": shape,
            "scale": 1 / scale,
        }
