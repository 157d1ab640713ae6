"""An exponential family whose statistics are kernels, as a smooth density of one variable."""

from math import inf
from types import MappingProxyType
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from expfam_runtime.arithmetic import FLOATS, Arithmetic, Array, Value
from expfam_runtime.bayes.pairs import require_counts
from expfam_runtime.core.definition import Law
from expfam_runtime.core.domains import Interval
from expfam_runtime.core.formula import Formula, Scalar, Vector
from expfam_runtime.core.inputs import as_float64
from expfam_runtime.distribution import Distribution
from expfam_runtime.errors import InputError, NoMaximumError
from expfam_runtime.fitting.sources import named_weights, read_rows
from expfam_runtime.inference.smoothing import Sample, kernels, log_sum, rule, smoothest

# The scales of z that are tried, in quartile ranges: one that leaves ordinary data almost as they
# are, and one that draws in long tails.
_SCALES = (4.0, 0.5)


def _warped(xp: Arithmetic, x: Value, location: Value, scale: Value) -> tuple[Value, Value]:
    """z = asinh((x - location) / scale), and log(dz/dx)."""
    u = (x - location) / scale
    root = xp.sqrt(1 + u * u)
    # Smooth at 0, where the sign of u may be uncertain.
    z = xp.where_positive(u + 1, xp.log(abs(u + root)), -xp.log(abs(root - u)))
    return z, -xp.log(scale * root)


@Formula
def _log_density(
    xp: Arithmetic,
    x: Scalar,
    location: Scalar,
    scale: Scalar,
    mean: Scalar,
    deviation: Scalar,
    bandwidth: Scalar,
    normaliser: Scalar,
    centres: Vector,
    theta: Vector,
) -> Scalar:
    z, slope = _warped(xp, x, location, scale)
    # Past 30 bandwidths a kernel is below 1e-195, and the cap spares it the rules for underflow.
    squares = ((z[..., None] - centres) / bandwidth[..., None]) ** 2
    t = xp.exp((abs(squares - 900) - squares - 900) / 4)
    return xp.inner(t, theta) - normaliser - ((z - mean) / deviation) ** 2 / 2 + slope


class KernelFamily(Distribution):
    """A smooth density of one variable, for data that no named family fits. Build one with `fit`.

    It is exp(<t(x), theta> - F + k(x)). In the variable z = asinh((x - location) / scale), each
    entry of t is the kernel exp(-(z - centre)**2 / (2 bandwidth**2)), and exp(k) is a bell with
    the data's two moments. Like a member of a family, it has `pdf`, `cdf`, `sf`, `ppf`, `hazard`,
    `sample`, `mean`, `variance` and `entropy`.

    Attributes
    ----------
    location, scale : float
        Those of z.
    bandwidth : float
        The width of the kernels, in z.
    centres, theta : ndarray
        The centres of the kernels, in z, and their coefficients.
    penalty : float
        The fit maximises the log likelihood less penalty / 2 times the squared norm of <t, theta>.
    lower, upper : float
        The ends of the support.

    Examples
    --------
    >>> x = ef.Normal(mean=[0, 8], variance=1).sample(200, rng=0).ravel()
    >>> print(ef.KernelFamily.fit(x).cdf(4).round(1))
    0.5
    """

    location: float
    scale: float
    bandwidth: float
    centres: Array
    theta: Array
    penalty: float
    lower: float
    upper: float

    def __init__(self, state: dict[str, Any]) -> None:
        arguments = [np.array(state[name]) for name in _log_density.names[1:]]
        for array in arguments:
            array.flags.writeable = False

        def function(xp: Arithmetic, x: Scalar) -> Scalar:
            return _log_density.function(xp, x, *map(xp.number, arguments))

        support = Interval("a number between the bounds", state["lower"], state["upper"])
        vars(self).update(
            {name: state[name] for name in ("location", "scale", "bandwidth", "penalty")},
            lower=state["lower"],
            upper=state["upper"],
            centres=arguments[-2],
            theta=arguments[-1],
            definition=Law(title="Kernel family", support=support, log_density=Formula(function)),
            batch_shape=(),
            dimension=None,
            context=MappingProxyType({"d": None}),
            _state=state,
            _arguments=arguments,
        )

    @classmethod
    @named_weights
    def fit(
        cls,
        x: "ArrayLike",
        *,
        weights: "ArrayLike | None" = None,
        lower: float = -inf,
        upper: float = inf,
        bandwidth: float | None = None,
        penalty: float | None = None,
    ) -> "Self":
        """Fit a smooth density to a list of numbers, by penalised maximum likelihood.

        Parameters
        ----------
        x : array_like
            The observations.
        weights : array_like, optional
            A row of weight w counts as w rows.
        lower, upper : float
            The ends of the support, if it has any. The density need not fall to 0 there.
        bandwidth, penalty : float, optional
            Greater values give smoother densities. Each is chosen from the data unless given.

        Returns
        -------
        KernelFamily

        Raises
        ------
        InputError
            If a row is NaN or out of bounds, or all the rows are equal.

        Examples
        --------
        >>> waits = np.random.default_rng(0).exponential(size=500)
        >>> print(ef.KernelFamily.fit(waits, lower=0).cdf([0, 1]).round(1))
        [0.  0.6]
        """
        lower, upper = _number(lower, "lower"), _number(upper, "upper")
        if not lower < upper:
            raise InputError(f"lower must be below upper, but they are {lower} and {upper}")
        for name, given in (("bandwidth", bandwidth), ("penalty", penalty)):
            if given is not None and not 0 < _number(given, name) < inf:
                raise InputError(f"{name} must be a positive finite number, not {given}")
        values, counts = _counted(x, weights, lower, upper)
        first, location, third = values[
            np.searchsorted(counts.cumsum(), counts.sum() * np.r_[1:4] / 4)
        ]
        spread = third - first or np.average(abs(values - location), weights=counts)
        best = -inf
        for scale in spread * np.array(_SCALES):
            z, ends = (np.arcsinh((v - location) / scale) for v in (values, np.r_[lower, upper]))
            fit = smoothest(sample := Sample(z, counts, *ends), bandwidth, penalty)
            slopes = -np.logaddexp(z, -z) - np.log(scale)
            if (evidence := fit.evidence + counts @ slopes) > best:
                best, chosen = evidence, (fit, sample, float(scale))
        fit, sample, scale = chosen
        nodes, log_weights = rule(sample, fit.centres, fit.bandwidth, 24)
        normaliser = log_sum(kernels(nodes, fit.centres, fit.bandwidth) @ fit.theta + log_weights)
        mean, deviation = sample.moments()
        state = {"location": float(location), "scale": scale, "lower": lower, "upper": upper}
        base = {"mean": mean, "deviation": deviation, "normaliser": normaliser}
        return cls(fit._asdict() | state | base)

    def logpdf(self, x: "ArrayLike") -> "Array":
        """The log density.

        Parameters
        ----------
        x : array_like
            Any numbers.

        Returns
        -------
        ndarray
            In the shape of `x`: -inf outside the support, and NaN where `x` is NaN.

        Examples
        --------
        >>> print(ef.KernelFamily.fit([1, 2, 4, 5, 9], lower=0).logpdf(-1))
        -inf
        """
        # All members share this formula, which is therefore compiled once.
        points = as_float64(x, "x")
        outside = (points < self.lower) | (points > self.upper) | np.isinf(points)
        inside = np.where(outside, self.location, points)
        return np.where(outside, -inf, _log_density.accurate(inside, *vars(self)["_arguments"])[0])[
            ()
        ]

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (vars(self)["_state"],)

    def __repr__(self) -> str:
        return (
            f"<KernelFamily of {len(self.centres)} kernels, with bandwidth {self.bandwidth:.3g} "
            f"and penalty {self.penalty:.3g}>"
        )


def _number(value: float, name: str) -> float:
    if (array := as_float64(value, name)).ndim:
        raise InputError(f"{name} must be one number, but has the shape {array.shape}")
    return float(array)


def _counted(
    x: ArrayLike, weights: ArrayLike | None, lower: float, upper: float
) -> tuple[Array, Array]:
    """The distinct values that have weight, in order, and their total weights."""
    rows, given = read_rows(x, weights)
    if rows.ndim != 1:
        raise InputError(f"x must be a list of numbers, but has the shape {rows.shape}")
    rows, counts = FLOATS.number(rows), np.ones(len(rows)) if given is None else given.astype(float)
    if (bad := ~((counts >= 0) & (counts < inf))).any():
        i = bad.argmax()
        raise InputError(
            f"weights must be finite and not negative, but that of row {i} is {counts[i]}"
        )
    require_counts(counts.sum(), given)
    if (bad := ~(np.isfinite(rows) & (rows >= lower) & (rows <= upper)) & (counts > 0)).any():
        i = bad.argmax()
        raise InputError(
            f"x must be finite and in [{lower:g}, {upper:g}], but row {i} is {rows[i]}"
        )
    values, index = np.unique(rows[counts > 0], return_inverse=True)
    if len(values) < 2:
        raise NoMaximumError("a smooth density needs at least two different values of x")
    return values, np.bincount(index, counts[counts > 0]).astype(float, copy=False)
