"""Ways to find log w_j + log p_j(x) for k components on a block of rows.

Shares depend only on absolute errors in these, so the quick ways bound the size of the terms that
may cancel. The rounding error per row is a few units in the last place of that size.
"""

from math import inf
from typing import Protocol

import numpy as np

from expfam_runtime.arithmetic import BALLS, FLOATS, Array, trapping
from expfam_runtime.mixtures.joint import Joint
from expfam_runtime.mixtures.learning.data import Block, upper_triangle
from expfam_runtime.mixtures.learning.em.charts import Chart
from expfam_runtime.mixtures.learning.model import Model, State, Values
from expfam_runtime.mixtures.learning.quadratic import in_order

# Within this distance of its chart's origin, a factor of 3000, a parameter cancels under 1e-11.
_MODERATE = 8.0


class Density(Protocol):
    """The joint log densities of one state."""

    #: Whether the results include the carrier k(x).
    complete: bool
    #: The numbers that the work on one row holds at once.
    footprint: float
    #: The size of what cancels; infinite if it is not known beforehand.
    size: float

    def joint(self, block: Block) -> Array:
        """A new array of shape (k, rows)."""


class Linear:
    """One product of the coefficients, a row for each component, with the features."""

    complete = False

    def __init__(self, coefficients: Array, size: float = inf) -> None:
        self.coefficients, self.size = coefficients, size
        self.footprint = float(sum(coefficients.shape))

    @classmethod
    def canonical(cls, model: Model, state: State) -> "Linear":
        """log w - F(theta) + <theta, t>. A limit member stands just inside its domain."""
        definition, count = model.definition, len(state.weights)
        context = model.context(model.clipped(state.values, margin=True))
        theta = definition.source_to_natural.within(FLOATS, context)
        context.update(zip(definition.theta, theta, strict=True))
        normaliser = definition.F.within(FLOATS, context)
        coefficients = model.flatten(theta, np.empty((count, model.width)))
        coefficients[:, 0] = np.log(state.weights) - (
            normaliser.sum(axis=1) if model.columns else normaliser
        )
        return cls(coefficients)

    def joint(self, block: Block) -> Array:
        """A new array of shape (k, rows)."""
        return self.coefficients @ block.features


class Whitened:
    """A quadratic family's components, each about its own location."""

    complete = False

    def __init__(self, model: Model, state: State) -> None:
        definition, quadratic, count = model.definition, model.quadratic, len(state.weights)
        assert quadratic is not None
        context, d = model.context(state.values), len(model.centre)
        eta = definition.source_to_expectation.within(FLOATS, context)
        theta = definition.source_to_natural.within(FLOATS, context)
        self.model, self.full = model, quadratic.full
        self.footprint = count + 3.0 * d
        self.locations: Array = in_order(definition, *eta)[0].reshape(count, d)
        #: Half the precision, so that the exponent is minus its quadratic form.
        self.curvature: Array = -quadratic.factor * in_order(definition, *theta)[1]
        if self.full:
            self.factors = FLOATS.cholesky(self.curvature)
            self.diagonal = self.curvature.diagonal(0, 1, 2)
            pivots = self.factors.diagonal(0, 1, 2) ** 2
            self.size = float((self.diagonal / pivots).max()) * d
        else:
            self.curvature = self.curvature.reshape(count, -1)
            if quadratic.pooled:
                self.curvature = self.curvature.repeat(d, axis=1)
            self.diagonal = pivots = self.curvature
            self.size = float(d)
        constant = quadratic.constant * (d if model.columns else 1)
        self.peaks = np.log(state.weights) + (np.log(2 * pivots).sum(axis=1) / 2 + constant)

    def expanded(self) -> Linear:
        """The same exponents multiplied out, as coefficients of the features."""
        model, d = self.model, len(self.model.centre)
        offsets = self.locations - model.centre
        coefficients = np.empty((len(offsets), model.width))
        if self.full:
            slopes = (self.curvature @ offsets[:, :, None])[:, :, 0]
            i, j = upper_triangle(d)
            coefficients[:, d + 1 :] = self.curvature[:, i, j] * ((i == j) - 2)
            heights = (slopes * offsets).sum(axis=1)
            size = (self.diagonal * offsets * offsets).sum(axis=1)
        else:
            slopes = self.curvature * offsets
            coefficients[:, d + 1 :] = -self.curvature
            size = heights = (slopes * offsets).sum(axis=1)
        coefficients[:, 0] = self.peaks - heights
        coefficients[:, 1 : d + 1] = 2 * slopes
        return Linear(coefficients, self.size + 4 * float(size.max()))

    def joint(self, block: Block) -> Array:
        """A new array of shape (k, rows)."""
        base = block.base
        joint = np.empty((len(self.peaks), base.shape[1]))
        deviations, whitened = np.empty_like(base), np.empty_like(base)
        for j, row in enumerate(joint):
            np.subtract(base, self.locations[j, :, None], out=deviations)
            if self.full:
                np.matmul(self.factors[j].T, deviations, out=whitened)
                np.einsum("ij,ij->j", whitened, whitened, out=row)
            else:
                np.dot(self.curvature[j], np.square(deviations, out=deviations), out=row)
        np.subtract(self.peaks[:, None], joint, out=joint)
        return joint


def rounding_errors(model: Model, values: Values) -> Array:
    """For each member, about the error of its log density formula in plain floats.

    An estimated parameter may run off towards another family, and the formula then cancels.
    """
    places = [abs(Chart.of(model.domains[name]).place(values[name])) for name in model.estimated]
    if not np.max(places) > _MODERATE:
        return np.zeros(places[0].shape)
    formula, axes = model.definition.log_density, places[0].ndim - len(model.columns)
    rows = np.expand_dims(model.examples, tuple(range(1, 1 + axes)))
    context = model.context(model.clipped(values, margin=True)) | {"x": rows}
    with trapping():
        logs = formula.function(BALLS, *[BALLS.number(context[name]) for name in formula.names])
    errors = BALLS.radius(logs) / np.maximum(abs(BALLS.midpoint(logs)), 1)
    worst: Array = np.where(errors < inf, errors, 0).max(axis=0)
    return worst


class Direct:
    """The family's formula in plain floats, for components whose t and k differ.

    Its rounding error is taken off, so that no component can gain by it.
    """

    complete = True

    def __init__(self, model: Model, state: State) -> None:
        errors = rounding_errors(model, state.values).reshape(len(state.weights), -1).sum(axis=1)
        self.model, self.log_weights = model, (np.log(state.weights) - errors)[:, None]
        self.size = float(errors @ state.weights) / FLOATS.unit + 1
        values = model.clipped(state.values, margin=True)
        self.values = {name: value[:, None] for name, value in values.items()}
        self.footprint = 8.0 * len(state.weights) * model.row_size

    def joint(self, block: Block) -> Array:
        """A new array of shape (k, rows)."""
        model = self.model
        context = model.context(self.values) | {"x": block.x}
        logs = model.definition.log_density.within(FLOATS, context)
        return np.asarray((logs.sum(axis=2) if model.columns else logs) + self.log_weights)


class Careful:
    """The members' own log densities, which have ten digits whatever cancels."""

    complete, size = True, 1.0

    def __init__(self, model: Model, state: State) -> None:
        self.count = len(state.weights)
        self.members = Joint(model.members(state.values), state.weights)
        # It works on one component at a time, and each call has a large overhead.
        self.footprint = (self.count + model.row_size) / 8

    def joint(self, block: Block) -> Array:
        """A new array of shape (k, rows)."""
        joint = np.empty((self.count, len(block.x)))
        self.members.map(block.x, lambda _, part: part.T, joint.T)
        return joint


class Blurred:
    """Another density, with each component's log averaged over a cell."""

    def __init__(self, plain: Density, losses: Array) -> None:
        self.plain, self.losses = plain, losses
        self.complete, self.footprint, self.size = plain.complete, plain.footprint, plain.size

    def joint(self, block: Block) -> Array:
        """A new array of shape (k, rows)."""
        joint = self.plain.joint(block)
        joint -= self.losses[:, None]
        return joint


def blurred(density: Density, model: Model, state: State) -> Density:
    """The density of a state, less what its broadened components lose."""
    if (blur := state.blur) is None:
        return density
    count = len(state.weights)
    losses = blur.losses.reshape(count, -1).sum(axis=1)
    if blur.added.any():
        losses += (Whitened(model, state).curvature * blur.added).reshape(count, -1).sum(axis=1)
    return Blurred(density, losses)


def plain(density: Density) -> Density:
    """The density without any blur."""
    return density.plain if isinstance(density, Blurred) else density


class Assigned:
    """Shares that are given, for data in memory with no row of weight 0."""

    complete, size = True, 1.0

    def __init__(self, shares: Array, footprint: float) -> None:
        self.logs, self.footprint = np.log(shares), footprint

    def joint(self, block: Block) -> Array:
        """A new array of shape (k, rows)."""
        return self.logs[:, block.start : block.start + len(block.x)].copy()
