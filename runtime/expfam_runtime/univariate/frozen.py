"""A member as a frozen distribution of `scipy.stats`. This imports `scipy.stats`."""

from typing import Any, Self

import numpy as np
from scipy.stats import rv_continuous, rv_discrete

from expfam_runtime.arithmetic.interface import Array
from expfam_runtime.core.domains import Circle, point_masses
from expfam_runtime.errors import InputError, UnsupportedError
from expfam_runtime.univariate.atoms import split_of
from expfam_runtime.univariate.integrals import moments_about
from expfam_runtime.univariate.line import Line, Member
from expfam_runtime.univariate.scipy_tails import named
from expfam_runtime.univariate.tails import tails_of


def to_scipy(member: Member) -> Any:
    """Return the distribution that the card names, or else one built on the member.

    SciPy refuses the parameters of some limit members, and has conventions of its own for angles.
    """
    (distribution, arguments), name = named(member), type(member).__name__
    support = member.definition.support
    if support.rank:
        if distribution is None:
            raise UnsupportedError(
                f"{name} is multivariate, so it has a counterpart in SciPy only if its card has "
                "the key `scipy`"
            )
        if member.batch_shape:
            raise InputError(
                f"SciPy's multivariate distributions hold one member, but this {name} is a batch "
                f"of shape {member.batch_shape}; pick one by indexing"
            )
        return distribution(**arguments)
    kind = _Angle if isinstance(support, Circle) else _Discrete if support.integer else _Continuous
    if point_masses(support, member.context):
        kind = _WithAtoms
    if distribution is not None and kind is not _Angle:
        with np.errstate(all="ignore"):
            if not np.isnan(distribution.support(**arguments)).any():
                return distribution(**arguments)
    return kind(member=member, name=name, shapes="row")(tails_of(member).rows[()])


class _Hooks:
    """SciPy's hooks for subclasses. The one shape parameter is a row of the flattened batch."""

    def __new__(cls, **options: Any) -> Self:
        return object.__new__(cls)  # that of rv_discrete would refuse `member`

    def __init__(self, member: Member, **options: Any) -> None:
        self.member = member
        super().__init__(**options)

    def _updated_ctor_param(self) -> dict[str, Any]:
        # Freezing builds a new instance from these.
        return {**super()._updated_ctor_param(), "member": self.member}  # type: ignore[misc]

    def _of_rows(self, values: Array, row: Any) -> Any:
        return np.reshape(values, -1)[_index(row)]

    def _argcheck(self, row: Any) -> Any:
        return (row >= 0) & (row < tails_of(self.member).rows.size)

    def _get_support(self, row: Any) -> tuple[Any, Any]:
        return self._ppf(0, row), self._ppf(1, row)

    def _logpdf(self, x: Any, row: Any) -> Array:
        if not self.member.batch_shape:
            return self.member.logpdf(x)
        line = Line.of(self.member)
        return line.log_density(_index(row), np.asarray(x, np.float64), np.zeros(()))

    def _pdf(self, x: Any, row: Any) -> Array:
        return np.exp(self._logpdf(x, row))

    _logpmf, _pmf = _logpdf, _pdf

    def _cdf(self, x: Any, row: Any) -> Any:
        return tails_of(self.member).probability(np.asarray(x, np.float64), False, _index(row))

    def _sf(self, x: Any, row: Any) -> Any:
        return tails_of(self.member).probability(np.asarray(x, np.float64), True, _index(row))

    def _ppf(self, q: Any, row: Any) -> Any:
        return tails_of(self.member).quantile(np.asarray(q, np.float64), False, _index(row))

    def _isf(self, q: Any, row: Any) -> Any:
        return tails_of(self.member).quantile(np.asarray(q, np.float64), True, _index(row))

    def _rvs(self, row: Any, size: Any = None, random_state: Any = None) -> Any:
        # SciPy may pass a RandomState, which `default_rng` in older NumPy does not take.
        generator = np.random.default_rng(np.frombuffer(random_state.bytes(16), dtype=np.uint32))
        leading = len(size) - len(self.member.batch_shape)
        if tuple(size[leading:]) == self.member.batch_shape:
            return self.member.sample(size[:leading], generator)
        return self._ppf(generator.random(size), row)

    def _moments(self, row: Any, origin: Any, power: int) -> Array:
        tails, rows = tails_of(self.member), _index(row).ravel()
        origin = np.ravel(origin) - (
            np.zeros(len(rows)) if tails.centre is None else tails.centre[rows]
        )
        if split := split_of(self.member):
            return split.moments(rows, origin, power).reshape(-1, *np.shape(row))
        return moments_about(tails.line.take(rows), origin, power).reshape(-1, *np.shape(row))

    def _munp(self, n: int, row: Any) -> Any:
        return self._moments(row, 0, int(n))[-1]

    def _stats(self, row: Any, moments: str = "mv") -> tuple[Any, ...]:
        mean = self._of_rows(self.member.mean, row)
        variance = self._of_rows(self.member.variance, row) if moments != "m" else None
        if not {"s", "k"} & set(moments):
            return mean, variance, None, None
        origin = self._munp(1, row) if isinstance(self, _Angle) else mean
        central = self._moments(row, np.where(np.isfinite(origin), origin, 0), 4)
        with np.errstate(all="ignore"):
            return mean, variance, central[3] / central[2] ** 1.5, central[4] / central[2] ** 2 - 3

    def _entropy(self, row: Any) -> Any:
        if "_entropies" not in vars(self):  # SciPy asks for one row at a time.
            self._entropies = self.member.entropy()
        return self._of_rows(self._entropies, row)


def _index(row: Any) -> Any:
    return np.asarray(row).astype(np.intp)


def _unbounded(hook: Any) -> Any:
    """A hook as a public method. A frozen distribution has no `loc` or `scale` to apply."""
    return lambda self, x, row, loc=0, scale=1: hook(self, x, row)


class _Continuous(_Hooks, rv_continuous):
    """A member on the reals."""


class _WithAtoms(_Continuous):
    """A member on the reals with point masses, which may lie on the ends of its support."""

    def _open_support_mask(self, x: Any, *arguments: Any) -> Any:
        return self._support_mask(x, *arguments)

    def expect(self, *arguments: Any, **options: Any) -> Any:
        raise UnsupportedError("SciPy's `expect` would leave out the atoms; use `moment`, or draws")


class _Discrete(_Hooks, rv_discrete):
    """A member on the integers."""


class _Angle(_Continuous):
    """A member on the circle, whose functions go on past the turn that is its support."""

    pdf, logpdf, cdf, sf = map(_unbounded, (_Hooks._pdf, _Hooks._logpdf, _Hooks._cdf, _Hooks._sf))
