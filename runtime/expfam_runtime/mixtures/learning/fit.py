"""Fit a mixture of any one family by EM (section 1.5.3 of arXiv:0911.4863)."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from numbers import Real
from typing import Any, NamedTuple, overload

import numpy as np
from numpy.typing import ArrayLike

from expfam_runtime.core.frames import by_name
from expfam_runtime.errors import ArgumentError, DegeneracyWarning, InputError, warn
from expfam_runtime.family import Family
from expfam_runtime.fitting.profile import profilable
from expfam_runtime.mixtures.densities import Member
from expfam_runtime.mixtures.learning import options
from expfam_runtime.mixtures.learning.em.iterate import CRAWL, EM
from expfam_runtime.mixtures.learning.em.steps import log_likelihood
from expfam_runtime.mixtures.learning.parts import CollapseError, Problem, State
from expfam_runtime.mixtures.learning.progress import Progress
from expfam_runtime.mixtures.learning.result import (
    NO_SAMPLE_SIZE,
    MixtureFit,
    TableFit,
    warn_about,
)
from expfam_runtime.mixtures.learning.search.best import best_start, refilled
from expfam_runtime.mixtures.learning.search.rare import rare_cluster
from expfam_runtime.mixtures.learning.tables import arrays, frames, inputs
from expfam_runtime.mixtures.mixture import Mixture
from expfam_runtime.mixtures.tables.mixture import TableMixture
from expfam_runtime.parallel.blocks import single_threaded_blas

# Chance moves a log likelihood by a half for each parameter. By default EM stops when this much is
# left for each, and at most a hundredth of what other libraries leave in a row.
_LEFT, _LOOSEST = 1e-4, 1e-5
# Where it only crawls, it stops when ten steps gain this much for each: 2% of what chance does.
_CRAWLING = 1e-2
# Cheap steps get more digits: this tolerance for 100 rows with two parameters in each component,
# and from there on one that grows as the cube of the work.
_TIGHTEST = 1e-13


class Settings(NamedTuple):
    """The checked options of `fit_mixture`."""

    counts: list[int]
    n_init: int | None
    max_iter: int
    tol: float | None
    accelerate: bool
    progress: bool | None
    seed: int


@overload
def fit_mixture(
    family: type[Member],
    x: Any,
    n_components: int | Iterable[int] | None = None,
    weights: ArrayLike | str | None = None,
    rng: int | np.random.Generator | None = 0,
    *,
    n_init: int | None = None,
    max_iter: int = 3000,
    tol: float | None = None,
    init: Mixture | None = None,
    accelerate: bool = True,
    progress: bool | None = None,
    sample_size: ArrayLike | None = None,
    missing: Any = None,
    smoothing: Any = None,
    **fixed: Any,
) -> MixtureFit[Member]: ...
@overload
def fit_mixture(family: Mapping[Any, Any], x: Any, *args: Any, **options: Any) -> TableFit: ...
def fit_mixture(
    family: type[Family] | Mapping[Any, Any],
    x: Any,
    n_components: int | Iterable[int] | None = None,
    weights: ArrayLike | str | None = None,
    rng: int | np.random.Generator | None = 0,
    *,
    n_init: int | None = None,
    max_iter: int = 3000,
    tol: float | None = None,
    init: Mixture | TableMixture | None = None,
    accelerate: bool = True,
    progress: bool | None = None,
    sample_size: ArrayLike | None = None,
    missing: Any = None,
    smoothing: Any = None,
    **fixed: Any,
) -> Any:
    """Fit a mixture by EM, from a search for the start that leads to the greatest likelihood.

    Parameters
    ----------
    family : type or dict
        The class of the components. A family of scalars takes the columns of an n-by-d array as
        independent within each component. For a table, a dict from each column, or tuple of
        columns, to a family or to a pair of one and its own keywords. A string among those keywords
        names a column.
    x : array_like, frame or sparse matrix
        The observations, along axis 0. It may be a memory map, or a Dask array or frame.
    n_components : int or iterable of int
        A number, or several, of which the one with the lowest BIC is returned.
    weights : array_like or str, optional
        One for each row, or the name of a frame's column. Whole numbers count their rows, and a row
        of weight 0 is ignored.
    rng : int or numpy.random.Generator, default 0
        The same seed gives the same result.
    n_init : int, optional
        The number of starts. By default there is one if the clusters are clear, and else up to some
        dozens.
    max_iter : int, default 3000
        The most steps of EM from the chosen start.
    tol : float, optional
        Stop when the log likelihood, per unit of weight, has about this much left to gain. The
        default is 1e-13 for a hundred rows, and less tight for more; 0 never stops early.
    init : Mixture or TableMixture, optional
        A mixture to start from, in place of the search. Its order is kept.
    accelerate : bool, default True
        Whether to extrapolate, which never lowers the likelihood.
    progress : bool, optional
        Whether to show a bar; by default, only after three seconds.
    sample_size : float, optional
        The number of observations, to which the weights are scaled to add up. BIC and AIC, and so a
        choice of `n_components`, need it if the weights are not whole numbers.
    missing : bool, default False
        Whether missing values are integrated out, here and by the mixture's methods.
    smoothing : float, default 0
        The weight of a conjugate prior on each component, in rows' worth. It is centred on all the
        rows, and gives every point of the support a density above 0.
    **fixed
        The family's fixed parameters, each with one value or one for each row. One that `fit` can
        estimate may be left out, and is then estimated for each component; so may one that is each
        row's total. Also `censored` and `upper`, as in `estimate`.

    Returns
    -------
    MixtureFit
        Its `mixture` is a `Mixture`, or for a table a `TableMixture`.

    Raises
    ------
    InputError
        If a row is NaN or outside the support, or the data allow no such mixture.

    Warns
    -----
    ConvergenceWarning
        If `max_iter` steps were not enough.
    DegeneracyWarning
        If a component is empty or had to be kept from collapsing, or a number of components gave no
        fit.

    Examples
    --------
    >>> fit = ef.fit_mixture(ef.Poisson, [0, 1, 2, 1, 28, 30, 32], n_components=[1, 2])
    >>> fit.mixture.components.rate.round(2)
    array([ 1., 30.])
    >>> pets = {"kind": ["cat", "cat", None, "dog", "dog"], "walks": [0, 1, 0, 14, None]}
    >>> fit = ef.fit_mixture({"kind": ef.Categorical, "walks": ef.Poisson}, pets, 2, missing=True)
    >>> fit.mixture.impute(pets).to_dict("list")
    {'kind': ['cat', 'cat', 'cat', 'dog', 'dog'], 'walks': [0.0, 1.0, 0.0, 14.0, 14.0]}
    """
    size = options.observations(sample_size, family, fixed)
    x, weights = frames.apart(family, x, weights)
    family = family if isinstance(init, Mixture) else frames.as_table(family, x)
    given = inputs.options_of(family, weights, fixed, missing, smoothing, size, init)
    fixed = given.keywords
    if init is not None and not isinstance(family, Mapping):
        if not isinstance(init, Mixture) or type(init.components) is not family:
            raise ArgumentError(f"init must be a Mixture of members of the family, not {init!r}")
        x = by_name(x, init.columns)
        if omitted := family.definition.fixed.keys() - {*fixed, *init.components._by_row}:
            fixed |= options.inherited(init, omitted.difference(profilable(family.definition)))
    counts = options.component_counts(n_components, init)
    n_init = None if n_init is None else options.whole_number("n_init", n_init, 1)
    max_iter = options.whole_number("max_iter", max_iter, 0)
    if tol is not None and not (isinstance(tol, Real) and tol >= 0):
        raise InputError(f"tol must be a number >= 0, not {tol!r}")
    seed = options.seed_from(rng) if init is None else 0
    settings = Settings(counts, n_init, max_iter, tol, accelerate, progress, seed)
    read = frames.prepare_table if isinstance(family, Mapping) else arrays.prepare_array
    problem, assemble, start = read(family, x, given)
    name = getattr(family, "__name__", "the table")
    return fit_parts(problem, settings, name, assemble, start)


def fit_parts(
    problem: Problem,
    settings: Settings,
    name: str,
    assemble: Callable[[State], Any],
    start: State | None = None,
) -> MixtureFit[Any]:
    """`fit_mixture` for rows of any parts. `assemble` makes the mixture; errors call it `name`."""
    data, counts = problem.data, settings.counts
    if data.worth is None and len(counts) > 1:
        raise InputError(f"n_components is chosen by BIC. {NO_SAMPLE_SIZE}")
    smaller = None
    fits: dict[int, MixtureFit[Any]] = {}
    bounded: dict[int, MixtureFit[Any]] = {}
    failures = {}
    with Progress(settings.progress) as bar, single_threaded_blas(), np.errstate(all="ignore"):
        for count in counts:
            em, discount = EM(data, settings.accelerate, bar.tick), 0.0
            parameters, tol = count * (problem.component_size + 1) - 1, settings.tol
            if tol is None:
                tol = _TIGHTEST * max(len(data) * problem.component_size / 200, 1) ** 3
                em.trifle = min(CRAWL * tol, _CRAWLING * parameters / len(data))
                tol = min(tol, _LEFT * parameters / len(data), _LOOSEST)
            limits = settings.max_iter, tol
            bar.stage = f"{count} components"
            try:
                if start is None:
                    em, first, discount, checked = best_start(
                        problem, em, count, settings.n_init, settings.seed, smaller
                    )
                    run = em.run(first, *limits)
                    if not checked and (
                        rare := rare_cluster(problem, em, run, settings.seed, *limits)
                    ):
                        run, discount = rare.run, rare.discount
                    run = refilled(em, run, *limits) if run.converged else run
                else:
                    run = em.unmended(start, *limits) or em.run(em.afresh(start), *limits)
                last = em.concluded(run, *limits)
            except CollapseError as failure:
                failures[count] = failure
                continue
            state = last.state if start else last.state.in_order()
            observations = data.weight * data.unit * (data.worth or 1)
            fit = MixtureFit(
                assemble(state),
                log_likelihood(em.data, last.last) / (em.data.weight * em.data.unit) * observations,
                n_observations=observations,
                n_parameters=parameters,
                converged=last.converged,
                n_iter=last.steps,
                broadened=state.broadened,
                counted=data.worth is not None,
            )
            refund = sum(
                np.sum(m.part.overcharge(m) * run.state.weights) for m in run.state.members
            )
            earned = float(run.last.fit + refund - discount) * observations
            excess = fit.log_likelihood - earned if run.state.blurred or discount else 0.0
            bounded[count] = replace(fit, excess=excess)
            fits[count], smaller = bounded[count] if fit.broadened else fit, run.state
    if not fits:
        raise options.explained(problem, name, counts[0], failures[counts[0]])
    # A true maximum keeps the textbook's BIC, unless that would choose for the sake of a spike.
    if _lowest(fits) != (chosen := _lowest(bounded)):
        fits = bounded
    best = fits[chosen]
    warn_about(best.mixture, best.converged, best.n_iter, best.broadened, len(data))
    if failures:
        message = f"n_components {list(failures)} gave no fit: {failures[min(failures)]}"
        warn(message, DegeneracyWarning)
    return replace(best, candidates=fits)


def _lowest(fits: dict[int, MixtureFit[Any]]) -> int:
    return min(fits, key=lambda count: fits[count].bic) if len(fits) > 1 else next(iter(fits))
