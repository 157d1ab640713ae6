"""Empirical Bayes: the conjugate prior under which many groups are most probable."""

from __future__ import annotations

import sys
from collections.abc import Mapping, Sequence
from math import inf, prod
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from expfam_runtime.arithmetic import Array, Value
from expfam_runtime.bayes.evidence import VALUE_ERROR, Evidence, Model, Source
from expfam_runtime.bayes.gains import Gains, of_one_row
from expfam_runtime.bayes.groups import labels_or_fixed, tables, with_totals
from expfam_runtime.bayes.pairs import require_conjugate, require_summary
from expfam_runtime.errors import ArgumentError, InputError, NoMaximumError
from expfam_runtime.family import Family
from expfam_runtime.fitting.moments import measure
from expfam_runtime.fitting.observations import Observations
from expfam_runtime.fitting.sources import named_weights
from expfam_runtime.fitting.summary import Summary
from expfam_runtime.fitting.sums import Precision
from expfam_runtime.fitting.varying import Varying
from expfam_runtime.precision.schedule import DOUBLE, arithmetic

# The first priors weigh as much as this many groups. The last one stands for the limit in which all
# groups are alike.
_WORTH = 8.0 ** np.r_[-5:7, 10]
# The groups on which a search finds its way. That is trusted if the limit is this many nats lower.
_SAMPLE, _CLEAR = 2048, 10
# A step of 1 changes a prior by about its own width. Over this share of that, Newton's model holds.
_SHORT = 0.25
_MULTIPLES = np.array([2, 1, 1 / 2, 1 / 4, 1 / 16, 1 / 256])
_LONGEST, _ROUNDS = 4.0, 300
# A curvature that cannot be told from none. It is that of an excess variance of 0.001%.
_FLAT = 1e-10


@named_weights
def fit_prior(
    family: type[Family],
    x: ArrayLike | Summary[Any] | Sequence[Summary[Any]],
    *,
    weights: ArrayLike | None = None,
    groups: ArrayLike | None = None,
    **fixed: ArrayLike,
) -> Any:
    """Empirical Bayes: the conjugate prior under which many groups of data are most probable.

    Parameters
    ----------
    family : type
        The class of the likelihood. Each group draws its own parameters from the prior.
    x : array_like, Summary or sequence of Summary
        The rows. Each is a group of its own, unless the groups are given as for `posterior`: by
        columns of `x`, by columns of `weights`, or by `groups`. It may also be a summary of
        columns, or a list with a summary for each group.
    weights : array_like, optional
        How many times each row counts.
    groups : array_like, optional
        A label for each row.
    **fixed : array_like
        The fixed parameters of `family`, with one value or one for each row.

    Returns
    -------
    Family
        The prior. Where each row is a group, the batch of their posteriors is `posterior(prior,
        family, [x], **fixed)`. Otherwise pass `posterior` these same arguments.

    Raises
    ------
    NoMaximumError
        If the groups differ no more than chance explains, or do not determine the prior.

    Examples
    --------
    >>> hits, trials = [1, 9, 4, 14, 2], [10, 15, 20, 20, 12]
    >>> prior = ef.fit_prior(ef.Binomial, hits, n=trials)
    >>> print(ef.posterior(prior, ef.Binomial, [hits], n=trials).mean.round(2))
    [0.18 0.54 0.23 0.64 0.22]
    """
    prior = _prior_class(family)
    groups = labels_or_fixed(family, groups, fixed)
    evidence = _read(family, prior, x, weights, groups, with_totals(family, x, fixed))
    peak = None
    if (stride := len(evidence.counts) // _SAMPLE) > 1:
        sample = evidence.every(stride)
        rough, limit = _search(sample)
        if rough.converged and rough.value - limit > _CLEAR * sample.counts.max():
            peak = _ascend(evidence, rough.prior)
    if peak is None or not peak.converged:
        peak, limit = _search(evidence)
    if not peak.converged:
        raise NoMaximumError(
            f"no {prior.__name__} prior has the greatest evidence for these groups: "
            + _cause(family, evidence, peak.value, limit)
        )
    return prior(**dict(zip(prior.definition.parameters, peak.prior, strict=True)))


def _cause(family: type[Family], evidence: Evidence, value: float, limit: float) -> str:
    if value > limit + 10 * VALUE_ERROR * evidence.weight:
        return (
            "it rises towards the edge of that family. So it does if the groups differ no more "
            "than chance explains in one of the parameters, or if each group's rows are all alike"
        )
    return (
        "none does better than one value for all groups, so the data show no over-dispersion. "
        f"Either the groups differ no more than chance explains, and `{family.__name__}.fit` "
        "describes them all, or each has too few rows to tell"
    )


def _prior_class(family: type[Family]) -> type[Family]:
    """The class that the card names: from beside the family's module, or else from the catalog."""
    conjugate = require_conjugate(family)
    owner = next(cls for cls in family.__mro__ if "definition" in vars(cls))
    packages = owner.__module__.rpartition(".")[0], "expfam"  # Each loads a class when asked.
    own, catalog = (getattr(sys.modules.get(name), conjugate.name, None) for name in packages)
    for found in (own, catalog, *reversed(Family.__subclasses__())):
        if (
            isinstance(found, type)
            and issubclass(found, Family)
            and found.__name__ == conjugate.name
            and (*found.definition.parameters,) == conjugate.parameters
        ):
            return found
    raise ArgumentError(f"import {conjugate.name}, the prior of {family.__name__}, first")


class _Peak(NamedTuple):
    prior: Source
    converged: bool
    value: float = -inf


def _search(evidence: Evidence) -> tuple[_Peak, float]:
    """The highest end of an ascent from each peak of a scan, and the value at its limit."""
    priors = evidence.every(len(evidence.counts) // (4 * _SAMPLE) or 1).imitations(_WORTH)
    if len(priors[0]) < 2:
        return _Peak((), False), inf
    values, noise = evidence.values(priors), VALUE_ERROR * evidence.weight
    rises = np.diff(values, prepend=-inf) > noise
    best = _Peak((), False, values[-1])
    # The scan follows one line, so there may be a peak beside it even if it has none.
    for k in [*np.flatnonzero(rises[:-1] & ~rises[1:])] or [max(len(values) - 7, 0)]:
        peak = _ascend(evidence, [value[k] for value in priors])
        (value,) = evidence.values([np.asarray(v)[None] for v in peak.prior])
        if value > best.value:
            best = peak._replace(value=value)
    return best, values[-1]


def _ascend(evidence: Evidence, prior: Source) -> _Peak:
    """Newton's method, which goes uphill also where the curvature has the wrong sign."""
    last = inf
    for _ in range(_ROUNDS):
        gradient, hessian = evidence.derivatives(prior)
        if not np.isfinite(gradient.sum() + hessian.sum()):
            break
        curvature, axes = np.linalg.eigh(-hessian)
        along = gradient @ axes
        moves = np.clip(along / np.maximum(abs(curvature), _FLAT), -_LONGEST, _LONGEST)
        step, length = axes @ moves, float(np.linalg.norm(moves))
        if abs(curvature).min() < _FLAT and along @ moves < 10 * _FLAT:
            break
        if is_short := length < _SHORT and curvature[0] > _FLAT:
            trials = evidence.valid(evidence.stepped(prior, step[None]))
            is_short = len(trials[0]) > 0
        if is_short:
            prior = [value[0] for value in trials]
            # The next step would be the square of this one, unless rounding sets its length.
            if length < 1e-6 or last / 2 < length < 1e-3:
                return _Peak(prior, True)
        else:
            trials = evidence.valid(evidence.stepped(prior, _MULTIPLES[:, None] * step))
            trials = [np.concatenate([[a], b]) for a, b in zip(prior, trials, strict=True)]
            if not (best := int(evidence.values(trials).argmax())):
                break
            prior = [value[best] for value in trials]
        last = length
    return _Peak(prior, False)


def _read(
    family: type[Family], prior: type[Family], x: Any, weights: Any, groups: Any, fixed: Any
) -> Evidence:
    """The groups, as summaries; or as gains, where a group's rows differ in a fixed parameter."""
    model, rank = Model(prior, family.definition.conjugate), family.definition.support.rank
    summaries = [x] if isinstance(x, Summary) else x
    parts: list[tuple[Any, Sequence[Any]]] = []  # the counts, and the arrays
    if isinstance(summaries, list | tuple) and any(isinstance(s, Summary) for s in summaries[:1]):
        for summary in summaries:
            if not isinstance(summary, Summary):
                raise ArgumentError(f"a list of summaries cannot also hold {summary!r}")
            require_summary(summary, family, weights is None and groups is None, fixed)
            shape = summary.row_shape
            parts += _of_moments(family, summary.moments, summary.known, shape[: len(shape) - rank])
        dimension = family.definition.support.dimension_of(shape)
    else:
        split = tables(family, x, weights, groups, fixed)
        for table in [t[1:] for t in split] if split else [(x, weights, fixed)]:
            rows = Varying(family, *table)
            dimension, batch = rows.dimension, rows.batch_shape
            if not batch:
                parts += rows.map(_of_rows)
            elif rows.names:
                model, gains = Model(prior, None), rows.sums(Gains(prior, False), DOUBLE)[1:]
                parts += [(np.ones(batch), _floats(gains))] if gains else []
            else:
                data = Observations(family.definition, table[0], table[1], rows.shared)
                moments = measure(data, rows.shared, Precision(DOUBLE))
                parts += _of_moments(family, moments, rows.shared, batch)
    if not parts:
        raise NoMaximumError("there is nothing to fit: no row has a weight above 0")
    counts = np.concatenate([np.ravel(part[0]) for part in parts])
    arrays = [_joined(parts, k, r) for k, r in enumerate(model.ranks[-len(parts[0][1]) :])]
    if not all(np.isfinite(array).all() for array in arrays):
        raise InputError("the data have an infinite statistic, so they have no evidence")
    return Evidence(model, *_tallied(arrays, counts), dimension)


def _floats(values: Sequence[Value], bits: int = DOUBLE) -> list[Array]:
    with arithmetic(bits) as xp:
        return [xp.midpoint(xp.number(value)) for value in values]


def _of_moments(family: type[Family], moments: Any, known: Mapping[str, Any], batch: Any) -> Any:
    if moments is None:
        return []
    with arithmetic(bits := max(moments.bits, DOUBLE)) as xp:
        means = moments.central(xp, family.definition)
    fixed = [known[name] for name in family.definition.fixed]
    return [(np.ones(batch), _floats([moments.weight, *means, *fixed], bits))]


def _of_rows(block: Observations) -> tuple[Array, list[Any]]:
    definition, (x, weights) = block.definition, block.unchecked(slice(None))
    means = of_one_row(definition, definition.t.blocks({**block.context, "x": x}))
    fixed = [block.context[name] for name in definition.fixed]
    return np.ones(len(x)) if weights is None else weights, [np.float64(1), *means, *fixed]


def _joined(parts: Sequence[tuple[Any, Sequence[Any]]], k: int, rank: int) -> Array:
    """One of the arrays of all the groups."""
    events = {np.shape(arrays[k])[np.ndim(arrays[k]) - rank :] for _, arrays in parts}
    if len(events) > 1:
        raise InputError("the groups' rows differ in their dimension")
    (event,) = events
    whole = (np.broadcast_to(arrays[k], counts.shape + event) for counts, arrays in parts)
    return np.concatenate([array.reshape(-1, *event) for array in whole])


def _tallied(arrays: list[Array], counts: Array) -> tuple[list[Array], Any]:
    """Equal groups merged, if they are told apart by whole numbers with few combinations."""
    if len(counts) <= _SAMPLE or any(a.ndim > 1 for a in arrays):
        return arrays, counts
    least = [array.min() for array in arrays]
    offsets = [array - low for array, low in zip(arrays, least, strict=True)]
    sizes = [int(offset.max()) + 1 for offset in offsets]
    whole = all(
        not (a % 1).any() for a, offset in zip(arrays, offsets, strict=True) if offset.any()
    )
    if not whole or prod(sizes) > 8 * len(counts):
        return arrays, counts
    tally = np.bincount(np.ravel_multi_index([o.astype(np.intp) for o in offsets], sizes), counts)
    places = np.unravel_index(seen := np.flatnonzero(tally), sizes)
    return [low + place for low, place in zip(least, places, strict=True)], tally[seen]
