"""The M step when each component has fixed parameters of its own to estimate.

For given shares, the best member at each value of such a parameter is known. One safeguarded Newton
step along that profile raises the expected log likelihood, which makes this an ECM step (Meng and
Rubin, 1993). Its fixed points are those of a full maximisation.
"""

from dataclasses import dataclass
from functools import partial

import numpy as np

from expfam_runtime.arithmetic import FLOATS, Array
from expfam_runtime.arithmetic.interface import Mask
from expfam_runtime.mixtures.learning.data import Block, Data
from expfam_runtime.mixtures.learning.em.charts import Chart
from expfam_runtime.mixtures.learning.em.densities import rounding_errors
from expfam_runtime.mixtures.learning.em.expect import Sharing, significant
from expfam_runtime.mixtures.learning.em.invert import estimate
from expfam_runtime.mixtures.learning.em.statistics import Summaries, summaries
from expfam_runtime.mixtures.learning.model import Blur, State, Values, chosen

# Central differences over this step put the maximum within 1e-5 of its place, and so cost 1e-10 of
# the log likelihood per row. A shorter step would drown in rounding where the profile is flat.
_STEP = 5e-3
# The longest move in the chart, and the parts of a move that are tried.
_LONGEST = 2.0
_TRIALS = np.array([1.0, 0.25])


@dataclass
class _Totals:
    """Weighted sums, and the range of the rows that each component holds."""

    counts: Array
    sums: list[Array]
    least: Array
    greatest: Array

    def __add__(self, other: "_Totals") -> "_Totals":
        return _Totals(
            self.counts + other.counts,
            [a + b for a, b in zip(self.sums, other.sums, strict=True)],
            np.minimum(self.least, other.least),
            np.maximum(self.greatest, other.greatest),
        )


def _weighted(shares: Array, terms: Array, rank: int) -> Array:
    """Sum terms of shape (trials, k, rows, ...), or one that broadcasts to it, over the rows."""
    shares = shares.reshape(shares.shape + (1,) * rank)
    return np.asarray(np.add.reduce(terms * shares, -1 - rank, where=shares > 0))


def _across(values: Values) -> Values:
    return {name: value[:, :, None] for name, value in values.items()}


def _statistics(trials: Values, block: Block, odds: Array, scale: Array) -> _Totals:
    model, shares, x = block.model, significant(block, odds, scale), block.x
    t = model.definition.t.within(FLOATS, model.context(_across(trials)) | {"x": x})
    ranks = (len(model.columns + shape) for shape in model.blocks)
    sums = [_weighted(shares, terms, rank) for terms, rank in zip(t, ranks, strict=True)]
    held = (shares > 0).reshape(shares.shape + (1,) * (x.ndim - 1))
    least, greatest = np.where(held, x, np.inf).min(axis=1), np.where(held, x, -np.inf).max(axis=1)
    return _Totals(shares.sum(axis=1), sums, least, greatest)


def _likelihoods(values: Values, block: Block, odds: Array, scale: Array) -> Array:
    model = block.model
    context = model.context(_across(model.clipped(values, margin=True))) | {"x": block.x}
    logs = model.definition.log_density.within(FLOATS, context)
    return _weighted(significant(block, odds, scale), logs, len(model.columns))


def _summaries(
    trials: Values, blur: Blur | None, block: Block, odds: Array, scale: Array
) -> Summaries:
    """The summaries for each trial in turn."""
    shares, parts = significant(block, odds, scale), []
    for own in zip(*trials.values(), strict=True):
        parts += summaries(block, shares, dict(zip(trials, own, strict=True)), blur)
    return Summaries(shares.sum(axis=1), parts)


class Profile:
    """The expected log likelihood under one sharing, as the estimated parameters vary.

    With `careful`, members come from summaries, whose statistics may lie beyond float64.
    """

    def __init__(self, data: Data, sharing: Sharing, state: State, careful: bool) -> None:
        self.data, self.sharing, self.careful = data, sharing, careful
        self.current = {name: state.values[name] for name in data.model.estimated}
        self.blur = state.blur
        self.first = self._around(data.model.estimated[0])

    def _around(self, name: str) -> tuple[Values, Array]:
        axes = (1,) * self.current[name].ndim
        return self._moved(name, np.array([0, -_STEP, _STEP]).reshape(3, *axes))

    def _moved(self, name: str, moves: Array) -> tuple[Values, Array]:
        """The best members after each of several moves, and their expected log likelihoods."""
        data, model = self.data, self.data.model
        chart = Chart.of(model.domains[name])
        moved = chart.value(chart.place(self.current[name]) + moves)
        trials = {key: np.broadcast_to(value, moved.shape) for key, value in self.current.items()}
        trials[name] = moved
        self.fit, self.totals = self.sharing.gather(data, partial(_statistics, trials))
        self.counts, means = self.totals.counts, []
        if self.careful:
            collect = partial(_summaries, trials, self.blur)
            found = self.sharing.gather(data, collect)[1].maximise(model)[0]
            values = {key: v.reshape(moved.shape[:2] + v.shape[1:]) for key, v in found.items()}
        else:
            for total, shape in zip(self.totals.sums, model.blocks, strict=True):
                mean = total / self.counts.reshape(-1, *(1,) * len(model.columns + shape))
                means.append(np.broadcast_to(mean, moved.shape + shape))
            values = estimate(model, means, trials) | trials
        heights = self.sharing.gather(data, partial(_likelihoods, values))[1]
        counts = self.counts.reshape(-1, *(1,) * len(model.columns))
        heights -= counts * rounding_errors(model, values)
        return values, np.where(model.inside(values), heights, np.nan)

    def maximise(self) -> tuple[Values, Mask | None, Mask | None]:
        """Members no less likely than the current ones; those that failed; and those in doubt.

        A component is in doubt if it failed for what may be only an overflow.
        """
        model = self.data.model
        failed = np.zeros(self.first[1].shape[1:], bool)
        for turn, name in enumerate(model.estimated):
            near, (here, before, after) = self._around(name) if turn else self.first
            best, height = {key: value[0] for key, value in near.items()}, here
            slope, bend = (after - before) / (2 * _STEP), (2 * here - before - after) / _STEP**2
            move = np.nan_to_num(slope / np.maximum(bend, abs(slope) / _LONGEST))
            far, heights = self._moved(name, np.multiply.outer(_TRIALS, move))
            failed |= ~np.isfinite(bend) | np.isnan(heights).all(axis=0)
            for i, trial in enumerate(heights):
                better = trial > height
                best = chosen(better, {key: value[i] for key, value in far.items()}, best)
                height = np.where(better, trial, height)
            self.current = {key: best[key] for key in self.current}
        alone = np.zeros_like(failed)
        if not model.discrete:  # On one point, the profile rises without end.
            alone = (self.totals.least == self.totals.greatest).reshape(*alone.shape, -1).all(-1)
        return best, failed | alone if (failed | alone).any() else None, failed & ~alone
