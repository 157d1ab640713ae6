"""The M step for fixed parameters that each component estimates for itself.

For given shares, the best member at each value of such a parameter is known. One safeguarded Newton
step along that profile raises the expected log likelihood, which makes this an ECM step (Meng and
Rubin, 1993). Its fixed points are those of a full maximisation.
"""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from expfam_runtime.arithmetic import Array
from expfam_runtime.arithmetic.interface import Mask
from expfam_runtime.fitting.profile.likelihood import QUICK_RUNGS, heights_of, summed_trials
from expfam_runtime.fitting.sums import Precision
from expfam_runtime.mixtures.learning.data import Block
from expfam_runtime.mixtures.learning.family.model import Model, constant_bounds
from expfam_runtime.mixtures.learning.family.statistics import significant
from expfam_runtime.mixtures.learning.parts import Sharing, Values
from expfam_runtime.solvers.chart import placed, position_of

# Central differences over this step put the maximum within 1e-5 of its place, and so cost 1e-10 of
# the log likelihood per row. A shorter step would drown in rounding where the profile is flat.
_NEAR = np.array([0, -5e-3, 5e-3])
# The longest move on the line, and the parts of a move that are tried.
_LONGEST, _TRIED = 2.0, np.array([0, 1.0, 0.25])
# Heights must be right to this much per row, a tenth of what the differences may cost.
_DOUBT = 1e-11


@dataclass
class _Sums:
    """For some members, the sums of t and k at each of their trial values."""

    rung: Precision
    entries: dict[Any, Any]

    def __add__(self, other: "_Sums") -> "_Sums":
        pairs = other.entries.items()
        merged = {
            e: self.rung.add(self.entries[e], s) if e in self.entries else s for e, s in pairs
        }
        return _Sums(self.rung, self.entries | merged)


def _collect(model: Model, trials: Any, rung: Precision, block: Block, shares: Array) -> _Sums:
    shares, entries = significant(block, shares), {}
    for entry, fixed in trials.items():
        if shares[entry[0]].any():
            x = block.x[(slice(None), *entry[1:])]
            entries[entry] = summed_trials(
                model.family, fixed, model.estimated, rung, x, shares[entry[0]], 0
            )
    return _Sums(rung, entries)


def _heights(model: Model, sharing: Sharing, wanted: Mask, trials: Values) -> Array:
    """The profile of the wanted members, less a level for each, at trials along a last axis."""
    heights: Array = np.full(trials[model.estimated[0]].shape, np.nan)
    left = {
        entry: model.fixed_in(entry[1:]) | {name: value[entry] for name, value in trials.items()}
        for entry in map(tuple, np.argwhere(wanted).tolist())
    }
    for rung in QUICK_RUNGS:
        sums = sharing.gather(model, partial(_collect, model, left, rung)).entries if left else {}
        for entry, own in sums.items():
            found = heights_of(model.definition, own, left[entry], rung, heights.shape[-1])
            heights[entry] = found.rise - found.doubt
            if found.doubt.max() < _DOUBT * (1 + abs(found.level)):
                del left[entry]
    return heights


def improved(model: Model, sharing: Sharing, wanted: Mask, values: Values) -> Values:
    """The estimated fixed parameters after one step each."""
    current = {name: values[name] for name in model.estimated}
    for name in model.estimated:
        bounds = constant_bounds(model.definition.domains[name])
        start = position_of(current[name], *bounds)[..., None]
        trials = {key: value[..., None].repeat(3, axis=-1) for key, value in current.items()}
        near = _heights(model, sharing, wanted, trials | {name: placed(start + _NEAR, *bounds)})
        here, before, after = np.moveaxis(near, -1, 0)
        slope, bend = (after - before) / (2 * _NEAR[2]), (2 * here - before - after) / _NEAR[2] ** 2
        move = np.nan_to_num(slope / np.maximum(bend, abs(slope) / _LONGEST))
        trials[name] = placed(start + move[..., None] * _TRIED, *bounds)
        best = np.nan_to_num(_heights(model, sharing, wanted, trials), nan=-np.inf).argmax(axis=-1)
        current[name] = np.take_along_axis(trials[name], best[..., None], -1)[..., 0]
    return current
