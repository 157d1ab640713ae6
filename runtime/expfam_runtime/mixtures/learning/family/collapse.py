"""The rule against collapse: no component is narrower than the step in which rows were recorded.

A recorded value stands for a cell one step wide. Where a component's rows spread less than a point
in one cell does, its log density is averaged over the cell, in those directions alone. That bounds
the probability of the cell from below (Jensen), so a spike gains nothing. It keeps the mean of the
rows, and has no scale of its own.

A quadratic family just adds the cell's variance in each M step. Any other member is fitted to the
cells of its rows, and held there until the rest of the mixture has settled.
"""

from contextlib import suppress
from dataclasses import dataclass
from functools import partial

import numpy as np

from expfam_runtime.arithmetic import FLOATS, Array
from expfam_runtime.arithmetic.interface import Mask
from expfam_runtime.core.domains import point_masses
from expfam_runtime.family import Family
from expfam_runtime.fitting.fit import fit
from expfam_runtime.mixtures.learning.data import Block, Data
from expfam_runtime.mixtures.learning.family.cells import SPREAD, fit_cells, has_estimate, inward
from expfam_runtime.mixtures.learning.family.loops import in_floats
from expfam_runtime.mixtures.learning.family.model import Model, constant_bounds
from expfam_runtime.mixtures.learning.family.resolution import (
    ROWS_FOR_STEPS,
    resolution_of,
    spacing_of,
)
from expfam_runtime.mixtures.learning.family.statistics import COLLINEAR, Scatter, significant
from expfam_runtime.mixtures.learning.parts import (
    COLLAPSED,
    NARROW,
    Blur,
    CollapseError,
    Members,
    Sharing,
    Values,
    chosen,
)
from expfam_runtime.mixtures.learning.subsample import draw
from expfam_runtime.solvers.chart import placed

# A held member is fitted to at most this many of its rows, which settle it to a percent of a step.
_MOST_ROWS = 1 << 14
# Rows with less of a component's greatest share move it by less than it is refitted for.
_FAINT = 1e-9
# A refit that changes log densities by less is not worth a climb: in the search, and at the end.
_ROUGHLY, _CLOSELY = 1e-2, 1e-5


def guesses_of(model: Model, data: Data) -> Values:
    """Values for the estimated fixed parameters: those of one member, if it has any."""

    def found() -> Values:
        with suppress(ValueError):
            rows = model.own(draw(data.origin, ROWS_FOR_STEPS, seed=0).rows)[0]
            member = fit(model.family, rows.x, rows.weights, model.fixed)
            return {name: member.fixed[name] for name in model.estimated}
        origin, domains = np.zeros(model.columns), model.domains
        return {name: placed(origin, *constant_bounds(domains[name])) for name in model.estimated}

    return data.origin.once((model, "guesses"), found) if model.estimated else {}


@dataclass
class _Spreads:
    """The scatter of each column of x; and that of a quadratic family's linear block."""

    parts: list[Scatter]

    @staticmethod
    def collect(model: Model, block: Block, shares: Array) -> "_Spreads":
        shares, x = significant(block, shares), block.x.reshape(len(block.x), -1).T
        for atom in point_masses(model.definition.support, model.fixed):  # only densities collapse
            shares = shares * (x != atom).any(axis=0)
        parts = [Scatter.of(x, shares, full=False)]
        if (quadratic := model.quadratic) is not None:
            plain = not quadratic.full and np.array_equal(x, model.base(block))
            parts.append(
                parts[0] if plain else Scatter.of(model.base(block), shares, quadratic.full)
            )
        return _Spreads(parts)

    def __add__(self, other: "_Spreads") -> "_Spreads":
        return _Spreads([a + b for a, b in zip(self.parts, other.parts, strict=True)])


@dataclass
class _Rows:
    """For some components: their rows, the weighted shares in them, and which are mostly theirs."""

    parts: dict[int, tuple[Array, ...]]

    @staticmethod
    def collect(wanted: Mask, block: Block, shares: Array) -> "_Rows":
        major = 2 * shares > shares.sum(axis=0)
        shares, parts = significant(block, shares), {}
        for j in np.flatnonzero(wanted).tolist():
            own = shares[j] > _FAINT * shares[j].max()
            parts[j] = _thinned(block.x[own], shares[j, own], major[j, own])
        return _Rows(parts)

    def __add__(self, other: "_Rows") -> "_Rows":
        pairs = {j: zip(own, other.parts[j], strict=True) for j, own in self.parts.items()}
        return _Rows({j: _thinned(*map(np.concatenate, both)) for j, both in pairs.items()})


def _thinned(x: Array, shares: Array, major: Array) -> tuple[Array, ...]:
    """All the rows, or else an evenly spaced choice by weight."""
    if len(x) <= _MOST_ROWS:
        return x, shares, major
    totals = np.cumsum(shares)
    marks = (np.arange(_MOST_ROWS) + 0.5) * (totals[-1] / _MOST_ROWS)
    kept, counts = np.unique(totals.searchsorted(marks), return_counts=True)
    return x[kept], counts * (totals[-1] / _MOST_ROWS), major[kept]


def _tied(model: Model, spreads: Array, cells: Array) -> Mask:
    """Where the rows spread less than a cell does: by column, or in a vector as a whole."""
    ratios = np.where(cells > 0, spreads / cells, np.where(spreads > 0, np.inf, 0))
    whole = ratios if model.columns else ratios.sum(axis=1)
    return np.asarray(whole < 1)


def _cell_variances(model: Model, means: Array, steps: Array) -> Array:
    """The variance of a quadratic family's linear block over the cell at each mean of x."""
    support, centring = model.definition.support, model.definition.centring
    assert centring is not None
    shape = (len(means), *model.shape)
    x, steps = inward(support, model.context({}), means.reshape(shape), steps.reshape(shape))
    ends = (x + SPREAD * steps, x - SPREAD * steps)
    ahead, behind = (centring.base.within(FLOATS, {"x": end, **model.fixed}) for end in ends)
    return np.asarray(((ahead - behind) / 2).reshape(len(means), -1) ** 2)


def _lacking(model: Model, spreads: Array, cells: Array) -> Array:
    """A cell's variance in the directions in which these spreads are less, and 0 in the rest."""
    assert model.quadratic is not None
    if model.quadratic.pooled:
        return np.asarray(cells * _tied(model, spreads, cells)[:, None])
    if not model.quadratic.full:
        return np.asarray(cells * (spreads < cells))
    # However fine the step, what is added must not be lost in rounding.
    cells = np.maximum(cells, 100 * COLLINEAR * spreads.diagonal(0, 1, 2))
    boxes, lacking = cells[:, None] * np.eye(cells.shape[1]), np.zeros_like(spreads)
    clear = np.isfinite(FLOATS.cholesky(spreads - boxes)).all(axis=(1, 2))
    for j in np.flatnonzero(~clear):
        if np.isfinite(root := FLOATS.cholesky(spreads[j] + boxes[j])).all():
            # Each eigenvalue is the cell's part of the two variances along one direction.
            whitened = np.linalg.solve(root, np.sqrt(boxes[j]))
            parts, axes = np.linalg.eigh(whitened @ whitened.T)
            sides = root @ (axes * np.sqrt(parts * (parts > 0.5) + 0.0))
            lacking[j] = sides @ sides.T
    return lacking


def _directions(model: Model, added: Array) -> Array:
    """The number of directions in which each member gets some variance."""
    if added.ndim == 2:
        return np.asarray(added > 0 if model.columns else (added > 0).sum(axis=1), np.float64)
    scales = np.sqrt(added.diagonal(0, 1, 2))
    unit = np.nan_to_num(added / scales[:, None] / scales[:, :, None])
    return np.asarray(np.linalg.matrix_rank(unit, COLLINEAR, hermitian=True))


def _by_component(mask: Array | Mask) -> Mask:
    return np.asarray(mask.reshape(len(mask), -1).any(axis=1))


class _Mender:
    """One look at the rows that each component holds."""

    def __init__(
        self, model: Model, members: Members, sharing: Sharing, width: float, exact: bool
    ) -> None:
        self.data, self.model, self.sharing, self.members = sharing.data, model, sharing, members
        self.resolution = resolution_of(model, self.data)
        # With a component for each value there is no shape to fit, and only leaks to avoid.
        spare = sharing.count >= self.resolution.n_values
        self.width = min(width, NARROW) if spare else width
        self.columns, *self.linear = sharing.gather(model, partial(_Spreads.collect, model)).parts
        self.live, self.blur = self.columns.counts > 0, members.blur or model.no_blur(sharing.count)
        self.steps = self.resolution.at(self.columns.locations, self.columns.spreads)
        # One whole row at a step's distance is enough for a true maximum.
        rows = self.columns.counts / self.data.weight * self.data.origin.rows
        self.rows = np.maximum(rows, 1) if exact else 1.0 * self.live
        if spare and not exact:  # Nor is a component on two neighbouring values a rival then.
            self.rows = self.rows * NARROW**2

    def _own_rows(self, wanted: Mask) -> dict[int, tuple[Array, ...]]:
        """The rows of some components. Their spacing mends steps that came from a sample."""
        parts = self.sharing.gather(self.model, partial(_Rows.collect, wanted)).parts
        for j, (x, _, major) in parts.items():
            if major.any() and not self.resolution.complete:
                columns = x.reshape(len(x), -1)[major.astype(bool)].T
                for c in np.flatnonzero(self.columns.spreads[j] < self.steps[j] ** 2):
                    self.steps[j, c] = min(self.steps[j, c], spacing_of(columns[c]))
        return parts

    def _lacking(self) -> Array:
        # The step varies with the place, so a variance once added stands until it is half too low.
        spreads = (self.linear[0].spreads.T * self.rows).T + 2 * self.blur.added / self.width**2
        cells = _cell_variances(self.model, self.columns.locations, self.steps)
        return _lacking(self.model, spreads, np.where(self.live[:, None], cells, 0))

    def widened(self, failed: Mask) -> Members:
        """The members with variance added to a quadratic family's components."""
        lacking = self._lacking()
        if lacking.any() and not self.resolution.complete:
            self._own_rows(_by_component(lacking))
            lacking = self._lacking()
        changed = _by_component(lacking) | _by_component(failed)
        if not changed.any():
            return self.members
        losses = self.blur.losses - np.log(self.width) * _directions(self.model, lacking)
        blur = Blur(self.blur.added + lacking * self.width**2, self.blur.held, losses)
        values, still = self.linear[0].maximise(self.model, blur)
        if still is not None and still[changed].any():
            raise CollapseError(COLLAPSED)
        return Members(self.model, chosen(changed, values, self.members.values), blur)

    def _tied(self) -> Mask:
        spreads = self.columns.spreads * self.rows[:, None]
        return np.asarray((_tied(self.model, spreads, (SPREAD * self.steps) ** 2).T & self.live).T)

    def _collapses(self, own: dict[int, tuple[Array, ...]], entry: tuple[int, ...]) -> bool:
        x, shares, _ = own[entry[0]]
        return not has_estimate(self.model, entry[1:], x[(shares.argmax(), *entry[1:])].tobytes())

    def _change(self, member: Family, entry: tuple[int, ...], x: Array, shares: Array) -> float:
        """By how much refitting a held member changes the log density of its rows, on average."""
        old = {name: value[entry] for name, value in self.members.values.items()}
        before = self.model.family(**old, **self.model.fixed_in(entry[1:]))
        return float(np.average(abs(member.logpdf(x) - before.logpdf(x)), weights=shares))

    def hopeless(self) -> Mask:
        """The members that are held, and those whose rows are tied and have no estimate."""
        held = self.blur.held.copy()
        if (tied := self._tied() & ~held).any():
            own = self._own_rows(_by_component(tied))
            for entry in map(tuple, np.argwhere(tied & self._tied())):
                held[entry] = self._collapses(own, entry)
        return held

    def _usual(self, column: tuple[int, ...]) -> Values:
        return {name: value[column] for name, value in guesses_of(self.model, self.data).items()}

    def held(self, failed: Mask) -> Members:
        """The members, with some fitted to cells. One with no estimate even so stays as it is."""
        model, members = self.model, self.members
        # A vector's held member may have free directions, in which it must follow its rows.
        due = failed | (self.blur.held & (model.definition.support.rank > 0))
        if not (wanted := _by_component(due | self._tied())).any():
            return members
        own, tied = self._own_rows(wanted), self._tied()
        held, losses = self.blur.held | failed, self.blur.losses.copy()
        values = {name: value.copy() for name, value in members.values.items()}
        moved, settled = bool(failed.any()), _ROUGHLY if self.width == 1 else _CLOSELY
        for entry in map(tuple, np.argwhere(due | tied)):
            (j, *column), fixed = entry, model.fixed_in(entry[1:])
            x, shares = own[j][0][(slice(None), *column)], own[j][1]
            if not len(x) or not (held[entry] or self._collapses(own, entry)):
                continue
            steps = self.steps[entry].reshape(x.shape[1:])
            spreads = self.columns.spreads[entry].reshape(steps.shape) * self.rows[j]
            narrow = spreads < (SPREAD * steps) ** 2
            fitted = partial(fit_cells, model, x=x, weights=shares, width=self.width)
            found = fitted(fixed, steps * narrow)
            if found is None and not narrow.all() and x.ndim > 1:
                found = fitted(fixed, steps)
            if found is None and tied[entry] and model.estimated:
                found = fitted(fixed | self._usual(entry[1:]), steps)
            if found is not None:
                fresh = moved or not held[entry]
                moved = fresh or self._change(found[0], entry, x, shares) > settled
                held[entry], losses[entry] = True, found[1]
                for name, value in values.items():
                    value[entry] = found[0].parameters[name]
        blur = self.blur._replace(held=held, losses=losses)
        return Members(model, values, blur) if moved else members


def _all_wide(model: Model, members: Members, data: Data) -> bool:
    """Whether the members plainly span many steps in every direction, which spares a pass."""
    definition, full = model.definition, model.quadratic and model.quadratic.full
    formula = definition.variance if full or not model.dimension else definition.entry_variances
    if formula is None or members.blur is not None:
        return False
    (variances,), wide = (
        in_floats(formula, model.context(members.values)),
        resolution_of(model, data).wide,
    )
    if full:
        return variances.shape[-1] == len(wide) and bool(
            np.isfinite(FLOATS.cholesky(variances - np.diag(wide))).all()
        )
    return variances.size % len(wide) == 0 and bool(
        (variances.reshape(-1, len(wide)) > wide).all() and np.isfinite(variances).all()
    )


def hopeless(model: Model, members: Members, sharing: Sharing) -> Mask:
    """The members that are held, and those whose rows are tied and have no estimate."""
    if model.discrete:
        return (members.blur or model.no_blur(sharing.count)).held
    return _Mender(model, members, sharing, 1.0, exact=True).hopeless()


def mended(
    model: Model, members: Members, sharing: Sharing, failed: Mask | None, width: float, exact: bool
) -> Members:
    """What an M step gave for this sharing, mended; the same object if it needs nothing.

    `failed` marks the members that had no estimate. Rows are spread over the part `width` of a
    step, and their density is lowered in proportion. With `exact`, only components that have no
    maximum to converge to count as too narrow.

    Raises:
        CollapseError: if the rows show no step in a direction that needs one.
    """
    if failed is None and _all_wide(model, members, sharing.data):
        return members
    mender = _Mender(model, members, sharing, width, exact)
    failed = np.zeros_like(mender.blur.held) if failed is None else failed
    additive = model.quadratic and len(model.centre) == model.row_size
    return mender.widened(failed) if additive else mender.held(failed)
