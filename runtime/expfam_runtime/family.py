"""The class that every family inherits: a member, or a batch of members."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from types import MappingProxyType
from typing import Any, ClassVar, NoReturn, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from expfam_runtime import sampling, univariate
from expfam_runtime.definition import Definition, Region
from expfam_runtime.density import LogDensity
from expfam_runtime.domains import Parts
from expfam_runtime.fitting.summary import Summary, summarize
from expfam_runtime.formula import BaseFormula, BlockFormula
from expfam_runtime.inputs import as_real
from expfam_runtime.numerics import Array
from expfam_runtime.numerics.arithmetic import Shape
from expfam_runtime.parameters import (
    checked_fixed,
    describe,
    frozen_copy,
    layout,
    require_inside,
    symmetrised,
    to_source,
)


class Family:
    """A member of an exponential family, or a batch of them. Members cannot be changed.

    Each parameter is an attribute, broadcast to `batch_shape`, and indexing picks from the batch.
    """

    definition: ClassVar[Definition]
    #: The shape to which the parameters broadcast, without their vector or matrix axes.
    batch_shape: Shape
    #: The length of the family's vectors and matrices; None if it has none.
    dimension: int | None
    #: The parameters as they were given, unbroadcast, and the dimension as "d".
    context: Mapping[str, Any]

    def __init__(self, /, **given: ArrayLike) -> None:
        domains = self.definition.domains
        values = {name: frozen_copy(given[name], name) for name in domains}
        batch, dimension = layout(values, domains)
        context = {"d": dimension, **values}
        state = vars(self)
        for name, domain in domains.items():
            value = context[name]
            require_inside(name, value, domain, context)
            if domain.rank == 2:
                value = context[name] = symmetrised(value, domain)
            if batch and (shape := batch + domain.shape(dimension)) != value.shape:
                value = np.broadcast_to(value, shape)
            state[name] = value
        state.update(batch_shape=batch, dimension=dimension, context=MappingProxyType(context))

    @classmethod
    def from_natural(cls, *blocks: ArrayLike, **fixed: ArrayLike) -> Self:
        """The member with these natural parameters, one array per block."""
        d = cls.definition
        return cls._converted(d.natural_to_source, d.natural_domain, d.theta, blocks, fixed)

    @classmethod
    def from_expectation(cls, *blocks: ArrayLike, **fixed: ArrayLike) -> Self:
        """The member with these expectation parameters, one array per block."""
        d = cls.definition
        return cls._converted(d.expectation_to_source, d.expectation_domain, d.eta, blocks, fixed)

    @classmethod
    def _converted(
        cls,
        conversion: BlockFormula[...],
        region: Region | None,
        names: Sequence[str],
        blocks: Sequence[ArrayLike],
        fixed: Mapping[str, ArrayLike],
    ) -> Self:
        known = checked_fixed(cls.__name__, cls.definition, fixed)
        source = to_source(conversion, region, names, blocks, known)
        try:
            return cls(**dict(zip(cls.definition.parameters, source, strict=True)), **known)
        except ValueError as failure:
            rule = f", which must satisfy {region.rule}" if region else ""
            raise ValueError(
                f"no {cls.__name__} was found for {', '.join(names)}{rule}: {failure}"
            ) from None

    @classmethod
    def fit(cls, x: ArrayLike, weights: ArrayLike | None = None, **fixed: ArrayLike) -> Self:
        """The maximum likelihood member for the observations along axis 0 of `x`.

        Further axes before an observation's own are fitted separately, and become the batch
        shape. `weights` has one entry per row; a row of weight 0 is ignored.

        Raises:
            ValueError: if a row is NaN or outside the support, or the likelihood has no maximum.
        """
        return summarize(cls, x, weights, fixed).fit()

    @classmethod
    def summarize(
        cls, x: ArrayLike, weights: ArrayLike | None = None, **fixed: ArrayLike
    ) -> Summary[Self]:
        """All that `fit` needs of these rows, in constant memory. Summaries merge with `+`."""
        return summarize(cls, x, weights, fixed)

    @property
    def parameters(self) -> dict[str, Array]:
        """Every parameter by name, the fixed ones last: `type(p)(**p.parameters)` equals `p`."""
        return {name: vars(self)[name] for name in self.definition.parameters} | self.fixed

    @property
    def fixed(self) -> dict[str, Array]:
        """The fixed parameters by name."""
        return {name: vars(self)[name] for name in self.definition.fixed}

    @property
    def event_shape(self) -> Shape:
        """The shape of one observation."""
        return self.definition.support.shape(self.dimension)

    @property
    def natural(self) -> tuple[Array, ...]:
        """The natural parameters theta, one array per block."""
        return self._blocks(self.definition.source_to_natural, {})

    @property
    def expectation(self) -> tuple[Array, ...]:
        """The expectation parameters eta = E[t(x)], one array per block."""
        return self._blocks(self.definition.source_to_expectation, {})

    # A parameter with the name of a moment takes its place, so these three are not properties.
    @cached_property
    def mean(self) -> Array:
        """E[x]."""
        if self.definition.mean is None:
            return _read_only(univariate.mean(self))
        parts, support = self._blocks(self.definition.mean, {}), self.definition.support
        return _read_only(support.join(*parts) if isinstance(support, Parts) else parts[0])

    @cached_property
    def variance(self) -> Array:
        """The variance of x, or of each of its entries."""
        if self.definition.support.rank == 1:
            return np.diagonal(self.covariance, axis1=-2, axis2=-1)
        return self._spread()

    @cached_property
    def covariance(self) -> Array:
        """The covariance matrix of a vector x."""
        if self.definition.support.rank != 1:
            raise AttributeError(f"{type(self).__name__} has `variance`: its x is not a vector")
        return self._spread()

    def _spread(self) -> Array:
        formula = self.definition.variance
        return _read_only(univariate.variance(self) if formula is None else self.evaluate(formula))

    def evaluate(self, formula: BaseFormula, **others: Array) -> Any:
        """One of the family's formulas at this member's parameters, and at any other arrays."""
        blocks = self._blocks(formula, others)
        return blocks if isinstance(formula, BlockFormula) else blocks[0]

    def _blocks(self, formula: BaseFormula, others: Mapping[str, Array]) -> tuple[Array, ...]:
        # The attributes are broadcast, so one of them gives the result the whole batch shape.
        first = next(name for name in formula.names if name not in others)
        whole = {} if others or not self.definition.fixed else {first: vars(self)[first]}
        return formula.blocks({**self.context, **whole, **others})

    @cached_property
    def _log_density(self) -> LogDensity:
        return LogDensity(self.definition, self.context, self.batch_shape)

    def logpdf(self, x: ArrayLike) -> Array:
        """The log density at `x`: -inf outside the support, and NaN where `x` is NaN."""
        return self._log_density(as_real(x, "x"))

    def pdf(self, x: ArrayLike) -> Array:
        """The density at `x`."""
        values = self.logpdf(x)
        with np.errstate(over="ignore", under="ignore"):
            return np.exp(values, out=values if values.ndim else None)

    def cdf(self, x: ArrayLike) -> Array:
        """P(X <= x), for scalar data."""
        return univariate.cdf(self, x)

    def sf(self, x: ArrayLike) -> Array:
        """P(X > x), for scalar data."""
        return univariate.sf(self, x)

    def ppf(self, q: ArrayLike) -> Array:
        """The least x with P(X <= x) >= q, for scalar data."""
        return univariate.ppf(self, q)

    def to_scipy(self) -> Any:
        """The same distribution as a frozen one of `scipy.stats`."""
        return univariate.to_scipy(self)

    def entropy(self) -> Array:
        """-E[log p(x)], in nats."""
        formula = self.definition.entropy
        return univariate.entropy(self) if formula is None else self._blocks(formula, {})[0]

    def sample(
        self,
        size: int | Shape | None = None,
        rng: int | np.random.Generator | None = None,
    ) -> NDArray[Any]:
        """Random draws of shape `size + batch_shape + event_shape`, from a seed or a generator."""
        return sampling.sample(self, size, rng)

    def __getitem__(self, index: Any) -> Self:
        if not self.batch_shape:
            raise IndexError("a single member has no batch to index")
        key = index if isinstance(index, tuple) else (index,)
        picked = {}
        for name, domain in self.definition.domains.items():
            value = self.context[name]
            shared = name in self.definition.fixed and value.ndim == domain.rank
            picked[name] = value if shared else vars(self)[name][key + (slice(None),) * domain.rank]
        return type(self)(**picked)

    def __eq__(self, other: object) -> bool:
        if type(other) is not type(self) or not isinstance(other, Family):
            return NotImplemented
        return all(np.array_equal(v, vars(other)[name]) for name, v in self.parameters.items())

    def __hash__(self) -> int:
        # Adding zero turns -0.0 into 0.0, which is equal to it.
        return hash((type(self), *((value + 0).tobytes() for value in self.parameters.values())))

    def __setattr__(self, name: str, value: object) -> NoReturn:
        raise AttributeError(f"a {type(self).__name__} cannot be changed; build a new one")

    def __delattr__(self, name: str) -> NoReturn:
        self.__setattr__(name, None)

    def __reduce__(self) -> tuple[Any, ...]:
        return _rebuild, (
            type(self),
            {name: self.context[name] for name in self.definition.domains},
        )

    def __repr__(self) -> str:
        shown = (f"{name}={describe(self.context[name])}" for name in self.parameters)
        return f"{type(self).__name__}({', '.join(shown)})"

    def _repr_latex_(self) -> str:
        return f"${self.definition.latex}$"


class DiscreteFamily(Family):
    """A family on whole numbers, whose density is a probability mass."""

    def logpmf(self, x: ArrayLike) -> Array:
        """The log probability of `x`; the same as `logpdf`."""
        return self.logpdf(x)

    def pmf(self, x: ArrayLike) -> Array:
        """The probability of `x`; the same as `pdf`."""
        return self.pdf(x)


def _rebuild(family: type[Family], parameters: Mapping[str, Array]) -> Family:
    return family(**parameters)


def _read_only(value: Array) -> Array:
    if isinstance(value, np.ndarray):
        value.flags.writeable = False
    return value
