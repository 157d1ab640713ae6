"""Fit a mixture of any one family by EM (section 1.5.3 of arXiv:0911.4863)."""

from collections.abc import Iterable
from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from expfam_runtime.errors import ArgumentError, DegeneracyWarning, InputError, warn
from expfam_runtime.fitting.profile import profilable
from expfam_runtime.mixtures.learning import options
from expfam_runtime.mixtures.learning.conclude import in_order, log_likelihood
from expfam_runtime.mixtures.learning.data import Data
from expfam_runtime.mixtures.learning.em.climb import Climber, Run
from expfam_runtime.mixtures.learning.em.steps import CollapseError
from expfam_runtime.mixtures.learning.progress import Progress
from expfam_runtime.mixtures.learning.result import MixtureFit, warn_about
from expfam_runtime.mixtures.learning.starts.best import best_start, refilled
from expfam_runtime.mixtures.learning.survey import prepare
from expfam_runtime.mixtures.mixture import Member, Mixture
from expfam_runtime.parallel.blocks import single_threaded_blas

# The default tolerance per row. Few rows make steps cheap, and get nearly all the digits; a
# million are left within 1e-3 of their maximum, far inside the sampling error of 1.
_TOLERANCE_PER_ROW, _TIGHTEST, _LOOSEST = 1e-15, 1e-13, 1e-9


def fit_mixture(
    family: type[Member],
    x: ArrayLike,
    n_components: int | Iterable[int] | None = None,
    weights: ArrayLike | None = None,
    rng: int | np.random.Generator | None = 0,
    *,
    n_init: int = 16,
    max_iter: int = 3000,
    tol: float | None = None,
    init: Mixture | None = None,
    accelerate: bool = True,
    progress: bool | None = None,
    **fixed: ArrayLike,
) -> MixtureFit[Member]:
    """The mixture of greatest likelihood that EM finds for the observations along axis 0 of `x`.

    Args:
        family: the class of the components. A family of scalars takes the columns of an
            n-by-d array as independent within each component.
        x: an array, a memory map or a Dask array.
        n_components: a number, or several, of which the one with the lowest BIC is returned.
            One that owes its BIC to a spike on a few rows is passed over, with a warning.
        weights: one for each row, read as a count of that row; a row of weight 0 is ignored.
        rng: a seed or a generator. The same seed gives the same fit.
        n_init: the number of starts, which are compared on samples if the rows are many.
        max_iter: the most steps of EM from the chosen start.
        tol: stop when the log likelihood, per unit of weight, has about this much left to gain.
            The default is 1e-13 for a hundred rows and 1e-9 for a million; 0 never stops early.
        init: a mixture to start from, in place of the search. Its order is kept.
        accelerate: whether to extrapolate, which never lowers the likelihood.
        progress: whether to show a bar; by default, only after three seconds.
        **fixed: the family's fixed parameters. One that `fit` can estimate may be left out, and
            is then estimated for each component.

    Raises:
        ValueError: if a row is NaN or outside the support, or the data allow no such mixture.

    Warns:
        ConvergenceWarning: if `max_iter` steps were not enough.
        DegeneracyWarning: if a component is empty or had to be kept from collapsing, or a number
            of components was passed over.
    """
    if init is not None:
        if not isinstance(init, Mixture) or type(init.components) is not family:
            raise ArgumentError(f"init must be a Mixture of members of the family, not {init!r}")
        if omitted := family.definition.fixed.keys() - fixed.keys():
            fixed |= options.inherited(init, omitted.difference(profilable(family.definition)))
    counts = options.component_counts(n_components, init)
    n_init = options.whole_number("n_init", n_init, 1)
    max_iter = options.whole_number("max_iter", max_iter, 0)
    if tol is not None and not (isinstance(tol, Real) and tol >= 0):
        raise InputError(f"tol must be a number >= 0, not {tol!r}")
    seed = options.seed_from(rng) if init is None else 0
    fits: dict[int, MixtureFit[Any]] = {}
    merits, failures = {}, {}
    smaller = None
    with Progress(progress) as bar, single_threaded_blas(), np.errstate(all="ignore"):
        data = prepare(family, x, weights, fixed)
        if tol is None:
            tol = min(max(_TOLERANCE_PER_ROW * len(data), _TIGHTEST), _LOOSEST)
        for count in counts:
            try:
                if init is None:
                    bar.stage = f"{count} components, starts"
                    state, narrowness = best_start(
                        data, count, n_init, seed, accelerate, bar.tick, smaller
                    )
                else:
                    state, narrowness = options.initial_state(init, data.model), 0.0
                bar.stage = f"{count} components"
                climber = Climber(data, count, accelerate, bar.tick)
                run = climber.climb(state, max_iter, tol)
                if init is None and run.converged:
                    run = refilled(climber, run, max_iter, tol)
            except CollapseError as failure:
                failures[count] = failure
                continue
            fits[count] = fit = _result(data, run, sort=init is None)
            merits[count] = fit.bic + 2 * narrowness * fit.n_observations
            smaller = run.state
    if not fits:
        raise options.explained(data, counts[0], failures[counts[0]])
    best = fits[min(merits, key=merits.__getitem__)]
    warn_about(best.mixture, best.converged, best.n_iter, best.broadened, len(data))
    if (lowest := min(fits.values(), key=lambda fit: fit.bic)) is not best:
        message = (
            f"n_components {lowest.n_components} has the lowest BIC, but owes it to a very narrow "
            f"component on a few rows, so {best.n_components} was chosen; see candidates"
        )
        warn(message, DegeneracyWarning)
    if failures:
        message = f"n_components {list(failures)} gave no fit: {failures[min(failures)]}"
        warn(message, DegeneracyWarning)
    return replace(best, candidates=fits)


def _result(data: Data, run: Run, sort: bool) -> MixtureFit:
    model, count = data.model, len(run.state.weights)
    state = in_order(model, run.state) if sort else run.state
    return MixtureFit(
        model.mixture(state),
        log_likelihood(data, run.last),
        n_observations=data.weight * data.unit,
        n_parameters=count * (model.component_size + 1) - 1,
        converged=run.converged,
        n_iter=run.steps,
        broadened=state.broadened,
    )
