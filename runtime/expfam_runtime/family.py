"""The class that every family inherits: a member, or a batch of members."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from types import MappingProxyType
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike

from expfam_runtime.arithmetic import Array
from expfam_runtime.core.definition import Definition, Law
from expfam_runtime.core.formula import BaseFormula
from expfam_runtime.core.frames import Names, names_of
from expfam_runtime.core.inputs import require_same_labels
from expfam_runtime.core.parameters import (
    checked_copies,
    checked_fixed,
    describe,
    frozen_copy,
    to_source,
    with_length,
)
from expfam_runtime.core.sparse import is_sparse
from expfam_runtime.distribution import Distribution
from expfam_runtime.errors import ArgumentError, InputError
from expfam_runtime.fitting.fit import fit, summary_of
from expfam_runtime.fitting.sources import named_weights
from expfam_runtime.fitting.sparse import (
    fit_any_totals,
    fit_sparse,
    implied_total,
    summarize_sparse,
)
from expfam_runtime.fitting.summary import Summary
from expfam_runtime.information import fisher, kept
from expfam_runtime.information.batches import Batch, form_of, restated
from expfam_runtime.information.points import Kept, block_names, kept_in
from expfam_runtime.lazy import lazy


class Family(Distribution):
    """The base of every family's class. An instance is one distribution, or a batch of them.

    A member of the family has the density exp(<t(x), theta> - F(theta) + k(x)). Here t is the
    sufficient statistic, theta the natural parameter, and eta = E[t(x)] the expectation parameter.
    Each is a tuple of numbers, vectors or matrices, called blocks. Members cannot be changed, and
    indexing picks from a batch.

    Parameters
    ----------
    **given : array_like
        The family's own, or "source", parameters. They broadcast, and each becomes an attribute. A
        "fixed" one, such as a number of trials, is no part of theta.

    Attributes
    ----------
    batch_shape : tuple of int
        The shape to which the parameters broadcast, without their vector or matrix axes.
    dimension : int or None
        The length of the family's vectors and matrices, if it has any.

    Examples
    --------
    >>> batch = ef.Gamma(shape=[1, 2, 4], scale=3)
    >>> isinstance(batch, ef.Family), batch.batch_shape, batch[1]
    (True, (3,), Gamma(shape=2.0, scale=3.0))
    """

    definition: ClassVar[Definition]
    #: The fixed parameters that a fit estimated. They count in the standard errors.
    _estimated: tuple[str, ...] = ()
    #: The coordinates that it was built from, whose blocks are then in `context` too.
    _kept: Kept = ()
    #: If it was fitted to rows with their own fixed parameters, whence its standard errors come.
    _errors: fisher.SharedErrors | None = None

    def __init__(self, /, **given: ArrayLike) -> None:
        batch, dimension, context = checked_copies(self.definition, given)
        state = vars(self)
        for name, domain in self.definition.domains.items():
            value = context[name]
            if batch and (shape := batch + domain.shape(dimension)) != value.shape:
                value = np.broadcast_to(value, shape)
            state[name] = value
        state.update(batch_shape=batch, dimension=dimension, context=MappingProxyType(context))

    @classmethod
    def _unchecked(cls, context: dict[str, Any]) -> Self:
        """A single member, from frozen values that are known to lie in their domains."""
        member = object.__new__(cls)
        state = member.__dict__
        state.update(context, batch_shape=(), context=MappingProxyType(context))
        state["dimension"] = state.pop("d")
        return member

    @classmethod
    def _of(cls, values: Mapping[str, Any]) -> Self:
        """The member with these parameters, and with any kept blocks that are among them."""
        d = cls.definition
        member = cls(**{name: values[name] for name in d.domains})
        if kinds := kept_in(d, values):
            context = dict(member.context)
            for name, rank in form_of(d, kinds).ranks.items():
                if name not in context:
                    block = frozen_copy(values[name], name)
                    shape = member.batch_shape + block.shape[block.ndim - rank :]
                    context[name] = block if block.shape == shape else np.broadcast_to(block, shape)
            vars(member).update(_kept=kinds, context=MappingProxyType(context))
        return member

    @lazy
    def _batch(self) -> Batch:
        form = form_of(self.definition, self._kept)
        return Batch(form, [*map(self.context.__getitem__, form.ranks)])

    @property
    def _law(self) -> Law:
        return kept.law_of(self._batch.form) if self._kept else self.definition

    @lazy
    def _is_portable(self) -> bool:
        return not self._kept or kept.rounds_harmlessly(self._batch)

    def _blocks(self, formula: BaseFormula, others: Mapping[str, Array]) -> tuple[Array, ...]:
        if not self._kept or others.keys() & self.definition.domains.keys():
            return Distribution._blocks(self, formula, others)
        own: BaseFormula = restated(formula, self._batch.form)
        return own.blocks({**self.context, **others})

    def _with_estimated(self, names: Collection[str]) -> Self:
        """Record, on a member that was just built, which fixed parameters were estimated."""
        if names:
            vars(self)["_estimated"] = tuple(k for k in self.definition.fixed if k in names)
        return self

    def _with_rows(self, values: Mapping[str, Any], weights: Array | None) -> Self:
        """Record, on a member that was just built, the rows whose information it pools."""
        rows = Batch.of(self.definition, {k: np.asarray(v)[()] for k, v in values.items()})
        return self._with_errors(fisher.SharedErrors(self.batch_shape, (rows, weights)))

    def _with_errors(self, errors: fisher.SharedErrors | None) -> Self:
        if errors is not None:
            vars(self)["_errors"] = errors
        return self

    def _noting(self, names: Names | None, by_row: Collection[str] = ()) -> Self:
        """Record, on a member that was just built, its columns' names and what varied by row."""
        if names is not None:
            vars(self)["_names"] = tuple(names)
        if by_row:
            vars(self)["_by_row"] = tuple(k for k in self.definition.fixed if k in by_row)
        return self

    @classmethod
    def from_natural(cls, *blocks: ArrayLike, **fixed: ArrayLike) -> Self:
        """The member with the given natural parameters theta.

        Parameters
        ----------
        *blocks : array_like
            One argument for each block of theta, as in `natural`.
        **fixed : array_like
            The family's fixed parameters, if it has any.

        Returns
        -------
        Family
            The member. Its attributes are rounded to float64, but it computes from theta itself.

        Examples
        --------
        >>> print(ef.Bernoulli.from_natural(np.log(3)).p.round(4))  # theta is the log odds
        0.75
        """
        return cls._converted("natural", blocks, fixed)

    @classmethod
    def from_expectation(cls, *blocks: ArrayLike, **fixed: ArrayLike) -> Self:
        """The member with the given expectation parameters eta, the mean of t(x).

        Parameters
        ----------
        *blocks : array_like
            One argument for each block of eta, as in `expectation`.
        **fixed : array_like
            The family's fixed parameters, if it has any.

        Returns
        -------
        Family
            The member. Its attributes are rounded to float64, but it computes from eta itself.

        Examples
        --------
        >>> print(ef.Normal.from_expectation(1, 5).variance)  # E[x] = 1 and E[x**2] = 5
        4.0
        """
        return cls._converted("expectation", blocks, fixed)

    @classmethod
    def _converted(cls, kind: str, blocks: Sequence[ArrayLike], fixed: Mapping[str, Any]) -> Self:
        d = cls.definition
        conversion, region = getattr(d, f"{kind}_to_source"), getattr(d, f"{kind}_domain")
        names = d.theta if kind == "natural" else d.eta
        ranks = {name: domain.rank for name, domain in cls.definition.fixed.items()}
        labelled = [(name, value, ranks.get(name, 0)) for name, value in fixed.items()]
        require_same_labels([*zip(names, blocks, conversion.ranks, strict=False), *labelled])
        known = checked_fixed(cls.__name__, cls.definition, fixed)
        arrays, source = to_source(conversion, region, names, blocks, known)
        values = dict(zip(d.parameters, source, strict=True)) | known
        if kind == "natural":
            values = kept.off_open_ends(d, values, arrays)
        try:
            return cls._of(values | dict(zip(block_names(d, kind), arrays, strict=True)))
        except ValueError as failure:
            rule = f", which must satisfy {region.rule}" if region else ""
            undefined = any(np.isnan(value).any() for value in source)
            cause = "the point is on the edge of the family, or outside" if undefined else failure
            raise InputError(
                f"no {cls.__name__} was found for {', '.join(names)}{rule}: {cause}"
            ) from None

    @classmethod
    @named_weights
    def fit(cls, x: ArrayLike, *, weights: ArrayLike | None = None, **fixed: ArrayLike) -> Self:
        """Fit the family to data by maximum likelihood.

        For intervals, censored or truncated data, or to hold a parameter at a known value, use
        `expfam.estimate`.

        Parameters
        ----------
        x : array_like
            One observation in each row. Any further axes before an observation's own are fitted
            separately, and give a batch. It may be a memory map, a Dask array, a sparse matrix, or
            a frame, whose column names are kept.
        weights : array_like, optional
            How many times each row counts. A row of weight 0 is ignored.
        **fixed : array_like
            The family's fixed parameters, such as a number of trials. If one has a value for each
            row, the result is a batch with a member for each row, and they share the estimate. One
            that is left out is estimated too, if it is a continuous number that does not move the
            support. If it is the total of a row, each row has its own.

        Returns
        -------
        Family
            The member of greatest likelihood.

        Raises
        ------
        InputError
            If a row is NaN or outside the support.
        NoMaximumError
            If the likelihood has no maximum, as for constant data.
        ArgumentError
            If a fixed parameter is left out that cannot be estimated.

        Examples
        --------
        >>> ef.Normal.fit([2, 4, 4, 4, 5, 5, 7, 9])
        Normal(mean=5.0, variance=4.0)
        >>> ef.Binomial.fit([2, 3], weights=[3, 1], n=9)
        Binomial(p=0.25, n=9.0)
        """
        if fixed:
            _refer_to_estimate(cls, fixed)
        names, x = names_of(x), cls.definition.support.as_reals(x)
        given = with_length(cls.definition, x, fixed)
        if total := implied_total(cls.definition, given):
            return fit_any_totals(cls, x, weights, given, total)._noting(names, [total])
        if type(x) is np.ndarray:
            return fit(cls, x, weights, given)
        return (fit_sparse if is_sparse(x) else fit)(cls, x, weights, given)._noting(names)

    @classmethod
    @named_weights
    def summarize(
        cls, x: ArrayLike, *, weights: ArrayLike | None = None, **fixed: ArrayLike
    ) -> Summary[Self]:
        """Reduce data to their sufficient statistics, to fit them piece by piece.

        Parameters
        ----------
        x, weights, **fixed
            As for `fit`.

        Returns
        -------
        Summary
            All that `fit` needs of these rows, in constant memory. Summaries merge with `+`.

        Examples
        --------
        >>> (ef.Poisson.summarize([1, 2]) + ef.Poisson.summarize([3, 6])).fit()
        Poisson(rate=3.0)
        """
        names, x = names_of(x), cls.definition.support.as_reals(x)
        work = summarize_sparse if is_sparse(x) else summary_of
        summary = work(cls, x, weights, with_length(cls.definition, x, fixed))
        summary.names = names
        return summary

    @property
    def parameters(self) -> dict[str, Array]:
        """Every parameter by name, the fixed ones last. They are the keywords of the class.

        Examples
        --------
        >>> list(ef.Binomial(p=0.3, n=10).parameters)
        ['p', 'n']
        """
        return {name: vars(self)[name] for name in self.definition.parameters} | self.fixed

    @property
    def fixed(self) -> dict[str, Array]:
        """The fixed parameters by name: those that are no part of theta.

        Examples
        --------
        >>> list(ef.Binomial(p=0.3, n=10).fixed)
        ['n']
        """
        return {name: vars(self)[name] for name in self.definition.fixed}

    @property
    def natural(self) -> tuple[Array, ...]:
        """The natural parameters theta, as a tuple with an array for each block.

        Examples
        --------
        >>> print(*ef.Gamma(shape=3, scale=2).natural)  # shape - 1 and -1/scale
        2.0 -0.5
        """
        return self._blocks(self.definition.source_to_natural, {})

    @property
    def expectation(self) -> tuple[Array, ...]:
        """The expectation parameters eta = E[t(x)], as a tuple with an array for each block.

        Examples
        --------
        >>> print(*ef.Normal(mean=1, variance=4).expectation)  # E[x] and E[x**2]
        1.0 5.0
        """
        return self._blocks(self.definition.source_to_expectation, {})

    def fisher_information(self, coordinates: fisher.Coordinates = "source") -> Array:
        """The Fisher information matrix of one observation.

        Parameters
        ----------
        coordinates : {"source", "natural", "expectation"}
            Whether it is about the family's own parameters, theta or eta. Fixed parameters that
            `fit` estimated follow the others in "source".

        Returns
        -------
        ndarray
            A matrix for each member, with a row for each free coordinate. A symmetric matrix counts
            by its upper triangle, a simplex by all entries but the last, and a point of a sphere by
            d - 1 orthonormal tangents.

        Examples
        --------
        >>> print(ef.Poisson(rate=4).fisher_information())  # 1/rate
        [[0.25]]
        """
        return fisher.fisher_information(self, coordinates)

    def standard_errors(self, n: ArrayLike) -> dict[str, Array]:
        """The asymptotic standard errors of the maximum likelihood estimate, at this member.

        Parameters
        ----------
        n : array_like
            The number of observations. After a fit to rows with their own fixed parameters, it
            counts rows like those together.

        Returns
        -------
        dict of ndarray
            The error of each parameter by name, in its own shape. Fixed parameters that `fit`
            estimated are included, and widen the errors of the others.

        Examples
        --------
        >>> print(ef.Bernoulli(p=0.5).standard_errors(100)["p"].round(4))
        0.05
        """
        return fisher.standard_errors(self, n)

    def __getitem__(self, index: Any) -> Self:
        """The members at a NumPy index into the batch."""
        if not self.batch_shape:
            raise IndexError("a single member has no batch to index")
        key = index if isinstance(index, tuple) else (index,)
        picked = {}
        for name, rank in self._batch.form.ranks.items():
            value = self.context[name]
            if name not in self.definition.fixed or value.ndim > rank:
                value = vars(self).get(name, value)[key + (slice(None),) * rank]
            picked[name] = value
        errors = self._errors and self._errors._replace(keys=(*self._errors.keys, key))
        member = self._of(picked)._with_estimated(self._estimated)._with_errors(errors)
        # A scalar family's columns are its last axis, which is whole if the index stops short.
        indexed = sum(0 if k is None else np.ndim(k) if _is_mask(k) else 1 for k in key)
        whole = indexed < len(self.batch_shape) and not any(k is Ellipsis for k in key)
        return member._noting(self._names if whole or self.event_shape else None, self._by_row)

    def __eq__(self, other: object) -> bool:
        if type(other) is not type(self) or not isinstance(other, Family):
            return NotImplemented
        pairs = [(value, vars(other)[name]) for name, value in self.parameters.items()]
        for kind in {*self._kept, *other._kept}:
            pairs += zip(getattr(self, kind), getattr(other, kind), strict=True)
        return all(np.array_equal(a, b, equal_nan=True) for a, b in pairs)

    def __hash__(self) -> int:
        # Adding zero turns -0.0 into 0.0, which is equal to it.
        return hash((type(self), *((value + 0).tobytes() for value in self.parameters.values())))

    def __reduce__(self) -> tuple[Any, ...]:
        errors = self._errors and self._errors.resolved()
        notes = (self._estimated, errors, self._names, self._by_row)
        return _rebuild, (type(self), self._batch.named, *notes)

    def __repr__(self) -> str:
        maker, blocks, names = type(self).__name__, (), self.parameters
        if len(self._kept) == 1:
            maker += f".from_{self._kept[0]}"
            blocks, names = getattr(self, self._kept[0]), self.fixed
        shown = [*map(describe, blocks), *(f"{k}={describe(self.context[k])}" for k in names)]
        return f"{maker}({', '.join(shown)})"

    def _repr_latex_(self) -> str:
        return f"${self.definition.latex}$"


class DiscreteFamily(Family):
    """A family on whole numbers, whose density is a probability mass."""

    def logpmf(self, x: ArrayLike) -> Array:
        """The log probability; the same as `logpdf`.

        Parameters
        ----------
        x : array_like
            Whole numbers, which broadcast with the batch.

        Returns
        -------
        ndarray
            log P(X = x), which is -inf outside the support.

        Examples
        --------
        >>> print(ef.Poisson(rate=2).logpmf([0, 0.5]))
        [ -2. -inf]
        """
        return self.logpdf(x)

    def pmf(self, x: ArrayLike) -> Array:
        """The probability; the same as `pdf`.

        Parameters
        ----------
        x : array_like
            Whole numbers, which broadcast with the batch.

        Returns
        -------
        ndarray
            P(X = x), which is 0 outside the support.

        Examples
        --------
        >>> print(ef.Binomial(p=0.5, n=2).pmf([0, 1, 2]).round(4))
        [0.25 0.5  0.25]
        """
        return self.pdf(x)


def _is_mask(index: Any) -> bool:
    return isinstance(index, np.ndarray) and index.dtype == bool


def _refer_to_estimate(family: type[Family], keywords: Collection[str]) -> None:
    """Raise a TypeError for a keyword of `fit` that only `estimate` can honour."""
    name, definition = family.__name__, family.definition
    for key in keywords:
        if key in definition.parameters:
            raise ArgumentError(
                f"{name}.fit always estimates {key}. To hold it at a value, use "
                f'`expfam.estimate({name}, x, known={{"{key}": ...}})`'
            )
        if key in ("censored", "upper", "truncated", "known") and key not in definition.fixed:
            raise ArgumentError(
                f"{name}.fit takes no `{key}`; use `expfam.estimate({name}, x, {key}=...)`"
            )


def _rebuild(
    family: type[Family],
    parameters: Mapping[str, Array],
    estimated: Collection[str] = (),
    errors: fisher.SharedErrors | None = None,
    names: Names | None = None,
    by_row: Collection[str] = (),
) -> Family:
    return (
        family._of(parameters)
        ._with_estimated(estimated)
        ._with_errors(errors)
        ._noting(names, by_row)
    )
