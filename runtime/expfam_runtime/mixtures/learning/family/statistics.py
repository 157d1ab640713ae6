"""The M step, equations 50 and 51 of arXiv:0911.4863, from three kinds of mergeable statistics.

Each gives the new values, and a mask of the members that have none, or None. It need not find any
for those that a `Blur` holds, whose rows may well give a solver nothing to converge to.
"""

from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from expfam_runtime.arithmetic import FLOATS, Array
from expfam_runtime.arithmetic.interface import Mask
from expfam_runtime.core.domains import Interval, PositiveDefinite
from expfam_runtime.errors import NoMaximumError
from expfam_runtime.fitting.summary import Summary, summarize
from expfam_runtime.mixtures.learning.data import Block
from expfam_runtime.mixtures.learning.family.loops import in_floats
from expfam_runtime.mixtures.learning.family.model import Layout, Model
from expfam_runtime.mixtures.learning.family.quadratic import in_order, places_in_triangle
from expfam_runtime.mixtures.learning.parts import Blur, Values, chosen
from expfam_runtime.solvers import newton

Maximum: TypeAlias = tuple[Values, Mask | None]

# A share below this changes no sum that it joins, and skipping it lets ties be seen as exact.
_NEGLIGIBLE = 1e-20
# A spread of a few units in the last place of its location is rounding, and not data.
_RESOLUTION = 8 * FLOATS.unit
# A variance this far below the squared offset that was subtracted from it keeps eight digits.
_CANCELLED = 1e-8
# A column that the others predict to this part of its variance is collinear: exactly collinear
# rows leave about 1e-16 times the condition of the other columns.
COLLINEAR = 1e-11
# Newton's steps within one M step, the parts of each that are tried, and the rise per row after
# which, as they converge quadratically, another would show only rounding.
_NEWTON_STEPS, _DAMPED, _SMALL_RISE = 60, 0.5 ** np.arange(8), 1e-12
# Steps that had to be cut short and rise less than this are creeping along the family's edge.
_SMALL_DAMPED_RISE = 1e-4


def significant(block: Block, shares: Array) -> Array:
    """The shares, with 0 for the negligible ones and for a NaN, which the likelihood reports."""
    least = _NEGLIGIBLE if block.weights is None else _NEGLIGIBLE * block.weights
    return np.where(shares > least, shares, 0.0)


def _room(matrices: Array) -> Any:
    """By how much each column's variance, given those before it, is clear of collinearity."""
    pivots = FLOATS.cholesky(matrices).diagonal(0, -2, -1)
    return pivots * pivots - COLLINEAR * matrices.diagonal(0, -2, -1)


def from_means(model: Model, means: list[Array], fixed: Values) -> Values:
    """The members with these means of t, in plain floats; NaN where Newton's method finds none."""
    definition, context = model.definition, model.context(fixed)
    if (centring := definition.centring) is not None:
        known = map(context.get, centring.form.names[1:])
        square = centring.form.function(FLOATS, means[centring.linear], *known)
        means = [m - square if i == centring.square else m for i, m in enumerate(means)]
    found = in_floats(definition.estimate, context | dict(zip(definition.eta, means, strict=True)))
    return model.clipped(dict(zip(definition.parameters, found, strict=True)))


def _from_spreads(layout: Layout, locations: Any, spreads: Any, noise: Any, *fixed: Any) -> Any:
    """Where a quadratic family's members have no spread beyond `noise`, and their parameters."""
    definition, quadratic = layout.family.definition, layout.quadratic
    assert quadratic is not None
    floor = noise + (_RESOLUTION * locations) * (_RESOLUTION * locations)
    room = (_room(spreads) if quadratic.full else spreads) - floor
    room = room.sum(axis=-1, keepdims=True) if quadratic.pooled else room
    sound = (room > 1e-305) & (room < np.inf)  # The reciprocal of a variance must be finite too.
    if not quadratic.ranks[0] and not layout.columns:
        locations, spreads = locations[..., 0], spreads[..., 0]
    means = in_order(definition, locations, quadratic.square(spreads))
    context = layout.context(fixed) | dict(zip(definition.eta, means, strict=True))
    failed = ~sound if layout.columns else ~sound.all(axis=-1)
    return failed, *definition.estimate.within(FLOATS, context)


def _from_features(layout: Layout, totals: Any, centre: Any, added: Any, *fixed: Any) -> Any:
    means, d = totals[..., 1:] / totals[..., :1], centre.shape[-1]
    offsets, squares = means[..., :d], means[..., d:]
    if layout.quadratic and layout.quadratic.full:
        spreads = squares[..., places_in_triangle(d)] - offsets[..., None] * offsets[..., None, :]
    else:
        spreads = squares - offsets * offsets
    noise = _CANCELLED * offsets * offsets
    return _from_spreads(layout, offsets + centre, spreads + added, noise, *fixed)


def _named(model: Model, found: Any) -> Maximum:
    values = model.clipped(dict(zip(model.definition.parameters, found[1:], strict=True)))
    return values, found[0] != 0 if np.count_nonzero(found[0]) else None


def from_sums(model: Model, totals: Array, blur: Blur | None, near: Values | None) -> Maximum:
    """The best members for each component's sums of the features; or else better than `near`."""
    if model.quadratic:
        added = np.float64(0) if blur is None else blur.added
        ranks = (1, 1, max(added.ndim - 1, 0))
        return _named(model, model.run(_from_features, ranks, totals, model.centre, added))
    means = model.unflatten(totals / totals[:, :1])
    for block in means if blur is not None else ():
        block[blur.held] = np.nan  # type: ignore[union-attr]
    values = from_means(model, means, {})
    for name, domain in model.definition.parameters.items():
        if isinstance(domain, PositiveDefinite):  # Rounding can make a singular one look so.
            clear = _room(values[name]).min(axis=1) > 0
            values[name] = np.where(clear[:, None, None], values[name], np.nan)
    failed = model.failures(values)
    if failed is None or model.definition.closed_dual or any(model.blocks):
        return values, failed
    if model.closed and len(means) == 1:  # The edge may be a limit member, which `fit` finds.
        return values, failed
    if near is None:  # The height is concave in theta, so any member will do.
        near = {}
        for name, domain in model.definition.parameters.items():
            bounds = domain.bounds(model.context(near)) if isinstance(domain, Interval) else (0, 1)
            near[name] = np.full(values[name].shape, newton.start(*bounds))
    lost = failed & np.isfinite(sum(means))
    values = chosen(lost, _ascended(model, np.stack(means, -1), near, lost), values)
    return values, model.failures(values)


def _ascended(model: Model, eta: Array, near: Values, going: Mask) -> Values:
    """Damped Newton steps in scalar theta, from given members, while <theta, eta> - F rises.

    Means that no member has need no proof of that: the members just move towards the family's edge.
    """
    definition = model.definition

    def context(theta: Array) -> dict[str, Any]:
        return model.context(dict(zip(definition.theta, np.moveaxis(theta, -1, 0), strict=True)))

    def members(theta: Array) -> Values:
        found = in_floats(definition.natural_to_source, context(theta))
        return dict(zip(definition.parameters, found, strict=True))

    start = in_floats(definition.source_to_natural, model.context(model.clipped(near, True)))
    theta = np.stack(np.broadcast_arrays(going, *start)[1:], -1)
    for _ in range(_NEWTON_STEPS):
        gap = eta - np.stack(in_floats(definition.grad_F, context(theta)), -1)
        (hessian,) = in_floats(definition.hess_F, context(theta))
        root = FLOATS.whitener(hessian)
        # Where the edge blocks the whole step, one in a single coordinate can still move along it.
        moves = [np.einsum("...ji,...jk,...k->...i", root, root, gap)]
        moves += [axis * gap / hessian.diagonal(0, -2, -1) for axis in np.eye(len(model.blocks))]
        moves.append(theta * (_DAMPED[-1] - 1))  # A far wider member is many Newton steps away.
        steps = np.concatenate([[0 * gap], *(np.multiply.outer(_DAMPED, move) for move in moves)])
        trials = theta + np.where(going[..., None] & np.isfinite(steps), steps, 0)
        if (outside := model.failures(members(trials))) is not None:
            trials = np.where(outside[..., None], theta, trials)
        heights = (trials * eta).sum(axis=-1) - in_floats(definition.F, context(trials))[0]
        rises = np.nan_to_num(heights - heights[0], nan=0.0, posinf=0.0)
        best = rises.argmax(axis=0)
        moved = np.take_along_axis(trials, best[None, ..., None], 0)[0]
        # Near the edge F may cancel, and EM must not gain by its rounding.
        there = context(moved)
        error = definition.F.blocks(there)[0] - in_floats(definition.F, there)[0]
        sound = abs(error) < _SMALL_RISE * (1 + abs(moved * eta).sum(axis=-1))
        theta = np.where(sound[..., None], moved, theta)
        going = sound & (rises.max(axis=0) > np.where(best == 1, _SMALL_RISE, _SMALL_DAMPED_RISE))
        if not going.any():
            break
    return members(theta)


@dataclass
class Scatter:
    """For a quadratic family: each component's weight, location, and spread about that."""

    counts: Array
    locations: Array
    spreads: Array

    @staticmethod
    def of(base: Array, shares: Array, full: bool) -> "Scatter":
        """For (d, rows) numbers and (k, rows) weights, by the corrected two-pass method."""
        counts, d = shares.sum(axis=1), len(base)
        shares = shares / np.where(counts > 0, counts, 1)[:, None]
        locations = shares @ base.T
        spreads = np.zeros((len(counts), d, d) if full else (len(counts), d))
        for j in np.flatnonzero(counts):
            own = np.flatnonzero(shares[j])
            # In many dimensions most shares are 0, and the product is the cost of the step.
            if 2 * len(own) < base.shape[1]:
                deviations, roots = base.T[own].T, np.sqrt(shares[j, own])
                deviations -= locations[j, :, None]
            else:
                deviations, roots = base - locations[j, :, None], np.sqrt(shares[j])
            deviations *= roots
            drift = deviations @ roots
            locations[j] += drift
            if full:
                spreads[j] = deviations @ deviations.T - drift[:, None] * drift
            else:
                spreads[j] = np.einsum("ij,ij->i", deviations, deviations) - drift * drift
        return Scatter(counts, locations, spreads)

    def __add__(self, other: "Scatter") -> "Scatter":
        counts = self.counts + other.counts
        divisor = np.where(counts > 0, counts, 1)
        a, b = (self.counts / divisor)[:, None], (other.counts / divisor)[:, None]
        gap = other.locations - self.locations
        locations = np.where(a > b, self.locations + b * gap, other.locations - a * gap)
        gap *= np.sqrt(a * b)
        if self.spreads.ndim == 2:
            return Scatter(counts, locations, a * self.spreads + b * other.spreads + gap * gap)
        spreads = a[:, None] * self.spreads + b[:, None] * other.spreads
        return Scatter(counts, locations, spreads + gap[:, :, None] * gap[:, None])

    def maximise(self, model: Model, blur: Blur | None) -> Maximum:
        """The members of greatest likelihood."""
        spreads = self.spreads if blur is None else self.spreads + blur.added
        fixed = model.fixed.values()
        return _named(model, _from_spreads(model.layout, self.locations, spreads, 0.0, *fixed))


@dataclass
class Summaries:
    """A summary for each component and column, which settles its estimate in any precision."""

    entries: dict[tuple[int, ...], Summary[Any]]

    @staticmethod
    def of(model: Model, wanted: Mask, own: Values, block: Block, shares: Array) -> "Summaries":
        """Those of the `wanted` members, with any fixed parameters of their `own`."""
        shares, entries = significant(block, shares), {}
        for entry in map(tuple, np.argwhere(wanted).tolist()):
            fixed = model.fixed_in(entry[1:]) | {name: value[entry] for name, value in own.items()}
            x = block.x[(slice(None), *entry[1:])]
            entries[entry] = summarize(model.family, x, shares[entry[0]], fixed)
        return Summaries(entries)

    def __add__(self, other: "Summaries") -> "Summaries":
        return Summaries({entry: own + other.entries[entry] for entry, own in self.entries.items()})

    def maximise(self, model: Model, count: int) -> Maximum:
        """The members of greatest likelihood."""
        failed = np.ones((count, *model.columns), bool)
        values = {
            name: np.full(failed.shape + domain.shape(model.dimension), np.nan)
            for name, domain in model.domains.items()
        }
        for entry, summary in self.entries.items():
            try:
                member = summary.fit()
            except NoMaximumError:
                continue
            for name, value in values.items():
                value[entry] = member.parameters[name]
            failed[entry] = False
            if not model.discrete and len(model.blocks) > 1:
                # The terms of <theta, eta> are about the squared ratio of location to spread.
                pairs = zip(member.natural, member.expectation, strict=True)
                failed[entry] = max(abs(a * b).max() for a, b in pairs) > _RESOLUTION**-2
        return values, failed if failed.any() else None
