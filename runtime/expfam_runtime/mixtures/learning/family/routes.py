"""Three ways to evaluate a family's members, each with the statistics that suit it.

Shares depend only on absolute errors in the log densities, so the quick ways bound the size of the
terms that may cancel. The rounding error per row is a few units in the last place of that size.
"""

from collections.abc import Hashable
from functools import partial
from typing import Any, cast

import numpy as np

from expfam_runtime.arithmetic import FLOATS, Array
from expfam_runtime.mixtures.joint import Joint
from expfam_runtime.mixtures.learning.data import Block, Data
from expfam_runtime.mixtures.learning.family import profile
from expfam_runtime.mixtures.learning.family.collapse import hopeless
from expfam_runtime.mixtures.learning.family.loops import in_floats, linear_totals
from expfam_runtime.mixtures.learning.family.model import Layout, Model
from expfam_runtime.mixtures.learning.family.quadratic import in_order, upper_triangle
from expfam_runtime.mixtures.learning.family.statistics import (
    Maximum,
    Scatter,
    Summaries,
    from_sums,
    significant,
)
from expfam_runtime.mixtures.learning.parts import NO_WEIGHT, Members, Route, Sharing, Update

#: Terms up to this size leave the shares, and the estimates from them, about nine digits.
LARGEST_SIZE = 2e6
# With more coefficients than this, two matrix products are as quick as one unrolled loop.
_MOST_UNROLLED = 256
# With fewer shares than this, that loop saves too little to be worth compiling.
_FEWEST_COMPILED = 4096


def _losses(members: Members) -> Any:
    """What each component's log density loses by a blur, beyond its added variance."""
    blur = members.blur
    return 0.0 if blur is None else blur.losses.reshape(len(blur.losses), -1).sum(axis=1)


def _bells(layout: Layout, added: Any, *arguments: Any) -> Any:
    """A quadratic's locations, half precisions, their roots, peaks, and the size of its terms."""
    definition, quadratic = layout.family.definition, layout.quadratic
    assert quadratic is not None
    context = dict(zip((*definition.parameters, *definition.fixed), arguments, strict=True))
    locations = in_order(definition, *definition.source_to_expectation.within(FLOATS, context))[0]
    theta = definition.source_to_natural.within(FLOATS, context)
    curvature = -quadratic.factor * in_order(definition, *theta)[1]
    if not quadratic.ranks[0] and not layout.columns:
        locations = locations[..., None]
    d = locations.shape[-1]
    if quadratic.full:
        roots = FLOATS.cholesky(curvature)
        pivots = roots.diagonal(0, -2, -1) * roots.diagonal(0, -2, -1)
        size = (curvature.diagonal(0, -2, -1) / pivots).max(axis=-1) * d
        lost = (curvature * added).sum(axis=-1)
    else:
        if not (quadratic.ranks[1] or layout.columns):
            curvature = np.broadcast_to(curvature[..., None], locations.shape)
        roots, pivots, size, lost = curvature, curvature, float(d), curvature * added
    peaks = (np.log(2 * pivots) / 2 - lost).sum(axis=-1)
    return (
        locations,
        curvature,
        roots,
        peaks + quadratic.constant * (d if layout.columns else 1),
        size,
    )


def _multiplied_out(layout: Layout, centre: Any, *arguments: Any) -> Any:
    """A quadratic's exponents as coefficients of the features, and the size of their terms."""
    locations, curvature, _, peaks, size = _bells(layout, *arguments)
    offsets = locations - centre
    if layout.quadratic and layout.quadratic.full:
        i, j = upper_triangle(centre.shape[-1])
        slopes = (curvature * offsets[..., None, :]).sum(axis=-1)
        squares, diagonal = curvature[..., i, j] * ((i == j) - 2.0), curvature.diagonal(0, -2, -1)
    else:
        slopes, squares, diagonal = curvature * offsets, -curvature, curvature
    constant = peaks - (slopes * offsets).sum(axis=-1)
    size = size + 4 * (diagonal * offsets * offsets).sum(axis=-1)
    return np.concatenate([constant[..., None], 2 * slopes, squares], axis=-1), size


def _row_features(layout: Layout, x: Any, centre: Any, *fixed: Any) -> list[Any]:
    """`Model.features` of one traced row, without the 1."""
    definition, context = layout.family.definition, layout.context(fixed) | {"x": x}
    if layout.quadratic and definition.centring:
        u = definition.centring.base.within(FLOATS, context).reshape(-1) - centre[:, 0]
        i, j = upper_triangle(len(u))
        blocks = [u, u[i] * u[j] if layout.quadratic.full else u * u]
    else:
        blocks = [block.reshape(-1) for block in definition.t.within(FLOATS, context)]
    return [block[i] for block in blocks for i in range(len(block))]


def _quadratic_arguments(model: Model, members: Members) -> tuple[Any, ...]:
    values = [members.values[name] for name in model.definition.parameters]
    return np.float64(0) if members.blur is None else members.blur.added, *values


class Linear(Route):
    """One product of the coefficients, a row for each component, with the features."""

    def __init__(self, model: Model, members: Members) -> None:
        definition, self.model = model.definition, model
        if model.quadratic:
            arguments = _quadratic_arguments(model, members)
            ranks = (1, *[max(argument.ndim - 1, 0) for argument in arguments])
            found = model.run(_multiplied_out, ranks, model.centre, *arguments)
            self.coefficients, self.sizes = found
        else:  # <theta, t> - F(theta), where a limit member stands just inside its domain
            context = model.context(model.clipped(members.values, margin=True))
            theta = in_floats(definition.source_to_natural, context)
            context.update(zip(definition.theta, theta, strict=True))
            (normaliser,), self.sizes = in_floats(definition.F, context), None
            self.coefficients = model.flatten(theta, np.empty((len(normaliser), model.width)))
            self.coefficients[:, 0] = -(normaliser.sum(axis=1) if model.columns else normaliser)
        if members.blur is not None:
            self.coefficients[:, 0] -= _losses(members)
        self.footprint = sum(self.coefficients.shape)

    def logs(self, block: Block) -> Array:
        """Without the carrier k(x)."""
        return np.asarray(self.coefficients @ self.model.features(block))

    def omitted(self, data: Data) -> float:
        """The carrier's total."""
        return self.model.carrier(data)

    def sums(self, block: Block, shares: Array) -> Array:
        """Each component's weighted sums of the features."""
        return shares @ self.model.features(block).T

    def in_one_loop(self, block: Block, log_weights: Array) -> tuple[float, Array, Any] | None:
        """Straight from the rows, with no array of features or of shares."""
        model = self.model
        if len(log_weights) * model.width > _MOST_UNROLLED or (
            len(block) * log_weights.size < _FEWEST_COMPILED
        ):
            return None
        coefficients = self.coefficients.reshape(*log_weights.shape, -1).copy()
        coefficients[..., 0] += log_weights
        ranks = (len(model.shape), 2, *model.fixed_ranks)
        centre = model.centre[:, None] if model.quadratic else log_weights[:1, :1]
        rows = block.x, centre, *model.fixed.values()
        known = cast(Hashable, (_row_features, model.layout))
        found = linear_totals(known, ranks, coefficients, block.weights, *rows)
        return found and (found[0], found[1][:, 0], found[1])

    def cancelling(self, sums: Array) -> Array:
        """The size of each member's terms, which may depend on the features that a pass found."""
        if self.sizes is not None:
            return np.asarray(self.sizes)
        return np.asarray(abs(self.coefficients * sums).sum(axis=1) / (sums[:, 0] + NO_WEIGHT))

    def maximise(self, sums: Array, members: Members, sharing: Sharing) -> Update:
        """A member is in doubt if too much cancels, or if it fails, perhaps only by rounding."""
        sizes, found = (
            self.cancelling(sums),
            from_sums(self.model, sums, members.blur, members.values),
        )
        values, collapsed, size, _ = members.updated(*found, sums[:, 0], float(sizes.max()))
        if collapsed is None and size < LARGEST_SIZE:
            return Update(values, None, size)
        failed = collapsed is not None and collapsed.reshape(len(sums), -1).any(axis=1)
        return Update(values, None, size, ~(sizes < LARGEST_SIZE) | failed)


def scatter_of(model: Model, block: Block, shares: Array) -> Scatter:
    """The statistics of a quadratic family's linear block."""
    assert model.quadratic is not None
    return Scatter.of(model.base(block), significant(block, shares), model.quadratic.full)


class Whitened(Route):
    """A quadratic family's components, each about its own location."""

    def __init__(self, model: Model, members: Members) -> None:
        arguments = (*_quadratic_arguments(model, members), *model.fixed.values())
        self.locations, self.curvature, self.roots, peaks, size = _bells(model.layout, *arguments)
        self.model, self.peaks, self.size = model, peaks - _losses(members), float(np.max(size))
        self.footprint = len(peaks) + 3.0 * len(model.centre)

    def logs(self, block: Block) -> Array:
        """Without the carrier k(x)."""
        base = self.model.base(block)
        logs = np.empty((len(self.peaks), len(block)))
        deviations, whitened = np.empty_like(base), np.empty_like(base)
        for location, root, row in zip(self.locations, self.roots, logs, strict=True):
            np.subtract(base, location[:, None], out=deviations)
            if root.ndim == 2:
                np.matmul(root.T, deviations, out=whitened)
                np.einsum("ij,ij->j", whitened, whitened, out=row)
            else:
                np.dot(root, np.square(deviations, out=deviations), out=row)
        np.subtract(self.peaks[:, None], logs, out=logs)
        return logs

    def omitted(self, data: Data) -> float:
        """The carrier's total."""
        return self.model.carrier(data)

    def sums(self, block: Block, shares: Array) -> Scatter:
        """The scatter about each component's new location."""
        return scatter_of(self.model, block, shares)

    def maximise(self, sums: Scatter, members: Members, sharing: Sharing) -> Update:
        """The last word for a quadratic family."""
        return members.updated(*sums.maximise(self.model, members.blur), sums.counts, self.size)


def careful_maximum(model: Model, members: Members, sharing: Sharing) -> Maximum:
    """Each member as `fit` would find it, after a step in any estimated fixed parameters."""
    wanted = ~hopeless(model, members, sharing)  # which spares a solver a long search in vain
    own = profile.improved(model, sharing, wanted, members.values)
    return sharing.gather(model, partial(Summaries.of, model, wanted, own)).maximise(
        model, len(wanted)
    )


class Careful(Route):
    """The members' own log densities, which have ten digits whatever cancels."""

    def __init__(self, model: Model, members: Members) -> None:
        batch = model.batch(members)
        self.model, self.count = model, batch.batch_shape[0]
        self.joint, self.losses = Joint(batch, np.ones(self.count)), _losses(members)
        if members.blur is not None and members.blur.added.any():
            lost = Whitened(model, members).curvature * members.blur.added
            self.losses = self.losses + lost.reshape(self.count, -1).sum(axis=1)
        self.footprint = self.count + model.row_size

    def logs(self, block: Block) -> Array:
        """With the carrier."""
        return self.joint.map(block.x, lambda _, logs: logs.T - self.losses).T

    def sums(self, block: Block, shares: Array) -> Array:
        """Only the weights, since it takes a pass to learn which members to summarise."""
        return np.asarray(significant(block, shares).sum(axis=1))

    def maximise(self, sums: Array, members: Members, sharing: Sharing) -> Update:
        """The last word for any other family."""
        return members.updated(*careful_maximum(self.model, members, sharing), sums, 1.0)
