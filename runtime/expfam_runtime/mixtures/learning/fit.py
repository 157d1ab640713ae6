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
from expfam_runtime.mixtures.learning.conclude import final, in_order, log_likelihood
from expfam_runtime.mixtures.learning.data import Data
from expfam_runtime.mixtures.learning.em.climb import Climber, Run
from expfam_runtime.mixtures.learning.em.collapse import CollapseError
from expfam_runtime.mixtures.learning.progress import Progress
from expfam_runtime.mixtures.learning.result import NO_SAMPLE_SIZE, MixtureFit, warn_about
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
    sample_size: ArrayLike | None = None,
    **fixed: ArrayLike,
) -> MixtureFit[Member]:
    """The mixture of greatest likelihood that EM finds for the observations along axis 0 of `x`.

    Args:
        family: the class of the components. A family of scalars takes the columns of an
            n-by-d array as independent within each component.
        x: an array, a memory map or a Dask array.
        n_components: a number, or several, of which the one with the lowest BIC is returned.
        weights: one for each row; a row of weight 0 is ignored. Whole numbers count their rows.
        rng: a seed or a generator. The same seed gives the same fit.
        n_init: the number of starts, which are compared on samples if the rows are many.
        max_iter: the most steps of EM from the chosen start.
        tol: stop when the log likelihood, per unit of weight, has about this much left to gain.
            The default is 1e-13 for a hundred rows and 1e-9 for a million; 0 never stops early.
        init: a mixture to start from, in place of the search. Its order is kept.
        accelerate: whether to extrapolate, which never lowers the likelihood.
        progress: whether to show a bar; by default, only after three seconds.
        sample_size: the number of observations, to which the weights are scaled to add up. BIC and
            AIC, and so a choice of `n_components`, need it if the weights are not whole numbers.
        **fixed: the family's fixed parameters. One that `fit` can estimate may be left out, and
            is then estimated for each component.

    Raises:
        ValueError: if a row is NaN or outside the support, or the data allow no such mixture.

    Warns:
        ConvergenceWarning: if `max_iter` steps were not enough.
        DegeneracyWarning: if a component is empty or had to be kept from collapsing, or a number
            of components gave no fit.
    """
    size = options.observations(sample_size, family, fixed)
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
    bounded: dict[int, MixtureFit[Any]] = {}
    failures = {}
    smaller = None
    with Progress(progress) as bar, single_threaded_blas(), np.errstate(all="ignore"):
        data = prepare(family, x, weights, fixed, size)
        if data.worth is None and len(counts) > 1:
            raise InputError(f"n_components is chosen by BIC. {NO_SAMPLE_SIZE}")
        if tol is None:
            tol = min(max(_TOLERANCE_PER_ROW * len(data), _TIGHTEST), _LOOSEST)
        for count in counts:
            climber, discount = Climber(data, count, accelerate, bar.tick), 0.0
            try:
                if init is None:
                    bar.stage = f"{count} components, starts"
                    state, discount = best_start(
                        data, count, n_init, seed, accelerate, bar.tick, smaller
                    )
                    bar.stage = f"{count} components"
                    run = climber.climb(state, max_iter, tol)
                    run = refilled(climber, run, max_iter, tol) if run.converged else run
                else:
                    bar.stage, state = (
                        f"{count} components",
                        options.initial_state(init, data.model),
                    )
                    run = climber.unmended(state, max_iter, tol) or climber.climb(
                        climber.afresh(state), max_iter, tol
                    )
                fit = _result(data, final(climber, run, max_iter, tol), sort=init is None)
            except CollapseError as failure:
                failures[count] = failure
                continue
            earned = (run.last.fit - discount) * fit.n_observations
            excess = fit.log_likelihood - earned if run.state.blur or discount else 0.0
            bounded[count] = replace(fit, excess=excess)
            fits[count], smaller = bounded[count] if fit.broadened else fit, run.state
    if not fits:
        raise options.explained(data, counts[0], failures[counts[0]])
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


def _result(data: Data, run: Run, sort: bool) -> MixtureFit:
    model, count = data.model, len(run.state.weights)
    state = in_order(model, run.state) if sort else run.state
    return MixtureFit(
        model.mixture(state),
        log_likelihood(data, run.last) * (data.worth or 1),
        n_observations=data.weight * data.unit * (data.worth or 1),
        n_parameters=count * (model.component_size + 1) - 1,
        converged=run.converged,
        n_iter=run.steps,
        broadened=state.broadened,
        counted=data.worth is not None,
    )
