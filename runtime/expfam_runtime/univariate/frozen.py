"""A distribution of `scipy.stats` built on a member's log density. This imports `scipy.stats`."""

from typing import TYPE_CHECKING, Any, Self

import numpy as np
from scipy.stats import rv_continuous, rv_discrete

from expfam_runtime.numerics.arithmetic import Array
from expfam_runtime.univariate.distribution import quantile, rows_of, tail
from expfam_runtime.univariate.line import Line
from expfam_runtime.univariate.moments import moments_about

if TYPE_CHECKING:
    from expfam_runtime.distribution import Distribution


def freeze(member: "Distribution") -> Any:
    """Return the frozen distribution of a member with scalar data, or of a batch of them."""
    kind = _Discrete if member.definition.support.integer else _Continuous
    return kind(member=member, name=type(member).__name__, shapes="row")(rows_of(member)[()])


class _Hooks:
    """SciPy's hooks for subclasses. The one shape parameter is a row of the flattened batch."""

    def __new__(cls, **options: Any) -> Self:
        return object.__new__(cls)  # that of rv_discrete would refuse `member`

    def __init__(self, member: "Distribution", **options: Any) -> None:
        self.member = member
        super().__init__(**options)

    @property
    def _line(self) -> Line:
        return Line.of(self.member)

    def _updated_ctor_param(self) -> dict[str, Any]:
        # Freezing builds a new instance from these.
        return {**super()._updated_ctor_param(), "member": self.member}  # type: ignore[misc]

    def _of_rows(self, values: Array, row: Any) -> Any:
        return np.reshape(values, -1)[_index(row)]

    def _argcheck(self, row: Any) -> Any:
        return (row >= 0) & (row < len(self._line))

    def _get_support(self, row: Any) -> tuple[Any, Any]:
        return self._line.lower[_index(row)], self._line.upper[_index(row)]

    def _logpdf(self, x: Array, row: Any) -> Array:
        if not self.member.batch_shape:
            return self.member.logpdf(x)
        return self._line.log_density(_index(row), np.asarray(x, np.float64), np.zeros(()))

    def _pdf(self, x: Array, row: Any) -> Array:
        return np.exp(self._logpdf(x, row))

    _logpmf, _pmf = _logpdf, _pdf

    def _ask(self, function: Any, values: Array, row: Any, upper: bool) -> Any:
        rows, values = np.broadcast_arrays(_index(row), np.asarray(values, np.float64))
        return function(self.member, rows.ravel(), values.ravel(), upper).reshape(values.shape)

    def _cdf(self, x: Array, row: Any) -> Any:
        return self._ask(tail, x, row, False)

    def _sf(self, x: Array, row: Any) -> Any:
        return self._ask(tail, x, row, True)

    def _ppf(self, q: Array, row: Any) -> Any:
        return self._ask(quantile, q, row, False)

    def _isf(self, q: Array, row: Any) -> Any:
        return self._ask(quantile, q, row, True)

    def _rvs(self, row: Any, size: Any = None, random_state: Any = None) -> Any:
        # SciPy may pass a RandomState, which `default_rng` in older NumPy does not take.
        seed = np.frombuffer(random_state.bytes(16), dtype=np.uint32)
        leading = len(size) - len(self.member.batch_shape)
        generator = np.random.default_rng(seed)
        if tuple(size[leading:]) == self.member.batch_shape:
            return self.member.sample(size[:leading], generator)
        return self._ppf(generator.random(size), row)

    def _munp(self, n: int, row: Any) -> Any:
        line = self._line.take(_index(row).ravel())
        return moments_about(line, np.zeros(len(line)), int(n))[-1].reshape(np.shape(row))

    def _stats(self, row: Any, moments: str = "mv") -> tuple[Any, ...]:
        mean = self._of_rows(self.member.mean, row)
        variance = self._of_rows(self.member.variance, row) if moments != "m" else None
        if not {"s", "k"} & set(moments):
            return mean, variance, None, None
        line, origin = self._line.take(_index(row).ravel()), np.where(np.isfinite(mean), mean, 0)
        central = moments_about(line, origin.ravel(), 4).reshape(5, *mean.shape)
        with np.errstate(all="ignore"):
            skew, kurtosis = central[3] / central[2] ** 1.5, central[4] / central[2] ** 2 - 3
        return mean, variance, skew, kurtosis

    def _entropy(self, row: Any) -> Any:
        entropies = vars(self).get("_entropies")
        if entropies is None:  # SciPy asks for one row at a time.
            entropies = vars(self)["_entropies"] = self.member.entropy()
        return self._of_rows(entropies, row)


def _index(row: Any) -> Any:
    return np.asarray(row).astype(np.intp)


class _Continuous(_Hooks, rv_continuous):
    """A member on the reals."""


class _Discrete(_Hooks, rv_discrete):
    """A member on the integers."""
