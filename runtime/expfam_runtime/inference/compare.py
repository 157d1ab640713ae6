"""Several families on the same data."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, TypeAlias, overload

import numpy as np
from numpy.typing import ArrayLike

from expfam_runtime.core.domains import Circle, Simplex, Sphere, point_masses
from expfam_runtime.errors import ArgumentError, ExpfamError, InputError
from expfam_runtime.family import Family
from expfam_runtime.fitting.sources import named_weights
from expfam_runtime.inference import plots, tables
from expfam_runtime.inference.fit import estimate
from expfam_runtime.inference.resampling import is_worth_resampling
from expfam_runtime.inference.result import Estimate
from expfam_runtime.lazy import lazy

Candidate: TypeAlias = type[Family] | tuple[type[Family], Mapping[str, ArrayLike]]


@named_weights
def compare(
    families: Iterable[Candidate],
    x: ArrayLike,
    *,
    weights: ArrayLike | None = None,
    known: Mapping[str, ArrayLike] | None = None,
    censored: ArrayLike | None = None,
    upper: ArrayLike | None = None,
    truncated: tuple[ArrayLike | None, ArrayLike | None] | None = None,
    sample_size: float | None = None,
) -> Ranking:
    """Fit several families to the same rows, and rank them by AIC.

    Parameters
    ----------
    families : list
        Classes, or pairs of a class and its own known parameters, such as `(Gamma, {"shape": 2})`.
    x, weights, censored, upper, truncated, sample_size
        As for `estimate`.
    known : mapping, optional
        Values for every family that has a parameter of that name.

    Returns
    -------
    Ranking
        The estimates with the best first, and the reason for each family that does not fit.

    Raises
    ------
    InputError
        If no family fits, or if those that do mix densities and probability masses.

    Examples
    --------
    >>> ranking = ef.compare([ef.Exponential, ef.Gamma, ef.Beta], [4.1, 5.2, 5.9, 7.3])
    >>> [r.family.__name__ for r in ranking], list(ranking.failures)
    (['Gamma', 'Exponential'], ['Beta'])
    """
    if not isinstance(families, Iterable) or isinstance(families, str):
        raise ArgumentError(f"compare takes a list of families, not {families!r}")
    pairs = [entry if isinstance(entry, tuple) else (entry, {}) for entry in families]
    for pair in pairs:
        is_family = len(pair) == 2 and hasattr(pair[0], "definition") and isinstance(pair[0], type)
        if not (is_family and isinstance(pair[1], Mapping)):
            raise ArgumentError(f"each family must be a class, or a pair (class, known): {pair!r}")
    if not pairs:
        raise InputError("compare needs at least one family")
    shared = dict(known or {})
    if unused := shared.keys() - {
        name for family, _ in pairs for name in family.definition.domains
    }:
        raise ArgumentError(f"none of these families has a parameter {min(unused)!r}")
    rows: Any = {"weights": weights, "censored": censored, "upper": upper, "truncated": truncated}
    estimates, failures = [], {}
    for family, own in pairs:
        held = {k: v for k, v in shared.items() if k in family.definition.domains} | dict(own)
        try:
            estimates.append(estimate(family, x, known=held, sample_size=sample_size, **rows))
        except ExpfamError as failure:
            name = family.__name__
            while name in failures:
                name += "'"
            failures[name] = str(failure)
    if not estimates:
        reasons = "".join(f"\n  {name}: {reason}" for name, reason in failures.items())
        raise InputError(f"none of these families can fit the data:{reasons}")
    measures = {measure_of(r.member): r.family.__name__ for r in estimates}
    if len(measures) > 1:
        kinds = ", but ".join(f"{name} gives {kind}" for kind, name in measures.items())
        raise InputError(f"{kinds}, so their likelihoods cannot be ranked. Compare each kind apart")
    return Ranking(sorted(estimates, key=lambda r: r.aic), failures)


def measure_of(member: Family) -> str:
    """What a member gives at a point, in words. Likelihoods compare only where this agrees."""
    support = member.definition.support
    if support.integer:
        return "a probability mass"
    if atoms := [f"{np.ravel(at)[0]:.15g}" for at in point_masses(support, member.context)]:
        return f"a density with an atom at {' and '.join(atoms)}"
    surfaces = {Circle: " on the circle", Simplex: " on the simplex", Sphere: " on a sphere"}
    return "a density" + surfaces.get(type(support), "")


class Ranking(Sequence[Estimate[Family]]):
    """A sequence of estimates on the same data, with the lowest AIC first.

    Build one with `compare`. It prints as a table, with goodness of fit for scalar data.

    Attributes
    ----------
    failures : dict
        Why each of the other families cannot fit the data, by its name.

    Examples
    --------
    >>> ef.compare([ef.Geometric, ef.Poisson], [3, 4, 5])[0].member
    Poisson(rate=4.0)
    """

    failures: dict[str, str]

    def __init__(self, estimates: Iterable[Estimate[Family]], failures: Mapping[str, str]) -> None:
        self._estimates, self.failures = tuple(estimates), dict(failures)

    def __len__(self) -> int:
        return len(self._estimates)

    @overload
    def __getitem__(self, index: int) -> Estimate[Family]: ...
    @overload
    def __getitem__(self, index: slice) -> Ranking: ...
    def __getitem__(self, index: int | slice) -> Estimate[Family] | Ranking:
        if isinstance(index, slice):
            return Ranking(self._estimates[index], {})
        return self._estimates[index]

    def plot(self, kind: str | None = None, ax: Any = None) -> Any:
        """Draw all the fits over the data, with matplotlib.

        Parameters
        ----------
        kind, ax
            As for `Estimate.plot`.

        Returns
        -------
        Figure or Axes
            A figure of four panels or, with a `kind`, the axes of one.

        Examples
        --------
        >>> len(ef.compare([ef.Exponential, ef.Gamma], [4.1, 5.2, 5.9, 7.3]).plot().axes)
        4
        """
        return plots.draw([r._found for r in self], kind, ax)

    @lazy
    def _table(self) -> tables.Table:
        if not self:
            return tables.Table("No estimates", [[""]], [])
        is_scalar, least = not self[0].member.event_shape, min(r.aic for r in self)
        rows = [["", "k", "log L", "AIC", "+AIC", "BIC", *["KS", "CvM", "AD", "p(AD)"] * is_scalar]]
        for r in self:
            scores = (f"{v:.2f}" for v in (r.log_likelihood, r.aic, r.aic - least, r.bic))
            rows.append([tables.name_of(r._data), str(r.n_parameters), *scores])
            if is_scalar:
                # Fewer draws than the default keep a table quick, and still resolve 0.01.
                p = r.p_values(99 if is_worth_resampling(r._data) else 199)["anderson_darling"]
                rows[-1] += [*(f"{v:.4g}" for v in r.goodness.values()), f"{p:.3f}"]
        notes = [f"{name} does not fit: {reason}" for name, reason in self.failures.items()]
        return tables.Table(f"Ranked by AIC on {tables.summary_of(self[0]._data)}", rows, notes)

    def __repr__(self) -> str:
        return self._table.text()

    def _repr_html_(self) -> str:
        return self._table.html()
