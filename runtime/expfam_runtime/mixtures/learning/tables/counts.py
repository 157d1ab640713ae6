"""Columns of counts or categories, and sparse rows: log densities that are linear in their sums.

Each observation has a number of *trials* m: 0 if it is missing, its own value of a fixed parameter
that `counts_trials`, and otherwise 1. Its log density is <t, theta> - m F(theta), with the F of one
trial, plus a term that all components share. So the M step is the member whose mean of t is the
sum of t over the sum of m, and the conjugate prior (45) just adds to both sums.
"""

from math import prod
from operator import add
from typing import Any

import numpy as np

from expfam_runtime.arithmetic import FLOATS, Array
from expfam_runtime.arithmetic.interface import Mask
from expfam_runtime.core.domains import Integers, Simplex, resolve
from expfam_runtime.core.sparse import is_sparse, statistics, with_entries
from expfam_runtime.family import Family
from expfam_runtime.mixtures.learning.data import Block, Data
from expfam_runtime.mixtures.learning.family.loops import in_floats
from expfam_runtime.mixtures.learning.family.part import FamilyPart
from expfam_runtime.mixtures.learning.parts import (
    COLLAPSED,
    NO_WEIGHT,
    CollapseError,
    Members,
    Route,
    Sharing,
    Update,
    Values,
    chosen,
)
from expfam_runtime.mixtures.learning.tables.variables import Variable
from expfam_runtime.mixtures.rows import component_logs
from expfam_runtime.mixtures.tables.table import one_hot
from expfam_runtime.parallel.blocks import rows_per_block

#: With more categories than this, a sparse product is quicker than a dense one.
MOST_DENSE_OUTCOMES = 48
#: Jeffreys's half of a count keeps the centre of the prior off the edge of the family.
HALF = 0.5
# Rows with more statistics than this are partitioned by so many principal components. Some tens
# are usual in latent semantic analysis, and a few power iterations find them closely enough.
_DIRECTIONS, _POWER_STEPS = 48, 4
# A product with a stored entry takes about as long as this many in a dense matrix.
_SPARSE_COST = 8
# The logarithms and copies for a parameter take some 128, which a sample's 2048 rows share.
_PARAMETER_COST = 1 / 16


class CountsPart(FamilyPart):
    """One family in one or more columns.

    Args:
        variable: its place in the rows.
        typical: the mean of the fixed parameter that counts trials, by its name, if there is one.
        gaps: whether any value is missing.
        stored: the entries in an average row, if the rows are sparse.
    """

    def __init__(
        self, variable: Variable, typical: Values, gaps: bool, stored: float | None
    ) -> None:
        family, fixed, _ = variable.reading
        shape = variable.shape + (variable.outcomes,) * bool(variable.outcomes)
        super().__init__(
            family,
            {**fixed, **dict.fromkeys(typical, np.array(1.0)[()])},
            (),
            np.zeros((1, *shape)),
        )
        if self.quadratic:  # Its features would be about a centre, and so not sparse.
            self.quadratic, self.width = None, 1 + prod(self.columns) * sum(map(prod, self.blocks))
        self.variable, self.trials = variable, next(iter(typical), None)
        self.usual_trials = typical[self.trials] if self.trials else 1.0
        self.sparse = stored is not None
        #: The numbers of trials in a row: one, unless they differ between its columns.
        self.n_trials = (
            self.columns[0] if self.columns and not self.sparse and (gaps or typical) else 1
        )
        if stored is not None:
            self.work = _SPARSE_COST * stored + _PARAMETER_COST * self.width
        origin = self._flat(self._at(np.zeros(1)))[0] if self.sparse else np.zeros(0)
        #: t(0), if `table` has it taken off.
        self.origin = origin if origin.any() else None

    def select(self, x: Any) -> tuple[Any, Mask | None]:
        """Whole rows, since gaps are left out by their number of trials."""
        return x, None

    def observations(self, block: Block) -> tuple[Any, dict[str, Array]]:
        """The points in a block, and the fixed parameter that comes with them."""
        x, count = self.variable.x(block.x), self.variable.outcomes
        own = self.variable.options(block.x, x)
        if count and self.sparse:
            return one_hot(x, count), own
        if count:
            x = np.where(np.isnan(x)[..., None], np.nan, x[..., None] == np.arange(count))
        return x, own

    def _present(self, block: Block, x: Any) -> Any:
        if self.sparse:
            return np.diff(x.indptr) > 0 if self.variable.outcomes else np.ones(len(block), bool)
        return ~np.isnan(x).reshape(len(block), *self.columns, -1).any(axis=-1)

    def table(self, block: Block) -> Any:
        """The trials and then t of each row, less `origin` for each trial. It may be sparse."""
        return block.once("table", lambda: self._table(block))

    def _table(self, block: Block) -> Any:
        x, own = self.observations(block)
        present = self._present(block, x)
        trials = np.where(
            present, own[self.trials].reshape(present.shape) if self.trials else 1.0, 0
        )
        if self.sparse:
            from scipy.sparse import csr_array, hstack

            found = statistics(self.definition, x, self.fixed, carrier=False)
            assert found is not None
            return hstack([csr_array(trials[:, None]), found.excess], format="csr")
        flat = np.empty((len(block), self.n_trials + self.width - 1), order="F")
        t = self.definition.t.within(FLOATS, self.fixed | {"x": x})
        t = [np.where(present[(..., *[None] * (b.ndim - present.ndim))], b, 0) for b in t]
        flat[:, : self.n_trials] = trials.reshape(len(block), -1)[:, : self.n_trials]
        flat[:, self.n_trials :] = np.concatenate([b.reshape(len(block), -1) for b in t], axis=1)
        return flat

    def _flat(self, blocks: Any) -> Array:
        return np.concatenate([np.reshape(b, (len(blocks[0]), -1)) for b in blocks], axis=1)

    def _at(self, point: Array) -> list[Array]:
        """The blocks of t, for a row that has this value in each place."""
        x = np.broadcast_to(point, (1, *self.shape))
        return [1.0 * b for b in self.definition.t.within(FLOATS, self.fixed | {"x": x})]

    def sums(self, block: Block, shares: Array) -> Array:
        """Each component's weighted sums of the `table`."""
        table = self.table(block)
        return np.asarray((table.T @ shares.T).T if self.sparse else shares @ table)

    def _blocks(self, formula: Any, context: Any) -> Any:
        # In thousands of dimensions, the Bessel functions of a direction leave the range of floats.
        return in_floats(formula, context) if self.discrete else formula.blocks(context)

    def estimates(self, sums: Array) -> tuple[Values, Mask | None]:
        """The members of greatest likelihood for some sums, and which have none."""
        trials = sums[:, : self.n_trials] if self.columns else sums[:, 0]
        blocks = self.unflatten(sums[:, self.n_trials - 1 :])
        means = [b / trials[(..., *[None] * (b.ndim - trials.ndim))] for b in blocks]
        if self.origin is not None:
            means = [mean + zero for mean, zero in zip(means, self._at(np.zeros(1)), strict=True)]
        if (centring := self.definition.centring) is not None:
            known = map(self.fixed.get, centring.form.names[1:])
            square = centring.form.function(FLOATS, means[centring.linear], *known)
            means[centring.square] = means[centring.square] - square
        context = self.context(dict(zip(self.definition.eta, means, strict=True)))
        found = self._blocks(self.definition.estimate, context)
        values = self.clipped(dict(zip(self.definition.parameters, found, strict=True)))
        return values, self.failures(values)

    def coefficients(self, values: Values) -> Array:
        """Those of the `table` in each member's log density. A limit member stands just inside."""
        definition, context = self.definition, self.context(self.clipped(values, margin=True))
        theta = self._blocks(definition.source_to_natural, context)
        context.update(zip(definition.theta, theta, strict=True))
        flat = self._flat(theta)
        normaliser = self._blocks(definition.F, context)[0].reshape(len(flat), self.n_trials, -1)
        offsets = -normaliser.sum(axis=2)
        if self.origin is not None:
            offsets += (flat @ self.origin)[:, None]
        return np.concatenate([offsets, flat], axis=1)

    def _weighted(self, block: Block) -> Array:
        own = self.own(block)[0]
        return self.sums(own, np.ones((1, len(own))) if own.weights is None else own.weights[None])

    def _rows(self) -> int:
        return rows_per_block(1 / 16 if self.sparse else self.width / 16)

    def _halves(self) -> Array:
        """The sums of a few made-up rows, whose mean of t is inside its domain."""
        support, trials = self.definition.support, 1.0
        if not self.discrete:
            return np.zeros((1, self.n_trials + self.width - 1))
        if isinstance(support, Integers):
            lower, upper = support.bounds(self.fixed)
            points = [np.minimum(lower + i, upper) for i in range(len(self.blocks) + 1)]
            t = np.mean([self._flat(self._at(point)) for point in points], axis=0)
        else:
            t = self._flat(self._at(np.full(1, HALF)))
            if isinstance(support, Simplex):
                trials = HALF * self.shape[-1] / resolve(support.total, self.context({}))
        t = t if self.origin is None else t - trials * self.origin
        return np.hstack([np.full((1, self.n_trials), trials), t])

    def prior(self, data: Data) -> tuple[Array, Array]:
        """The sums of one row at the mean of all the data, and the coefficients that fit it."""

        def found() -> tuple[Array, Array]:
            sums = whole.reduce(self._weighted, add, self._rows()) * (whole.rows / whole.weight)
            sums = sums + self._halves()
            scale = self.usual_trials / sums[0, : self.n_trials]
            sums[:, : self.n_trials] *= scale
            for block in self.unflatten(sums[:, self.n_trials - 1 :]):
                block *= scale.reshape(-1, *[1] * (block.ndim - 2)) if self.columns else scale[0]
            values, failed = self.estimates(sums)
            if failed is not None:
                raise CollapseError(COLLAPSED)
            return sums[0], self.coefficients(values)[0]

        whole = data.origin
        return whole.once((self, "prior"), found)

    def strength(self, data: Data) -> float:
        """The weight of the prior. A sample must not rule out what it happens not to hold."""
        wanted = self.variable.smoothing * data.weight / data.origin.rows
        if data.parent is None or data.complete:
            return wanted
        return max(wanted, data.once("one row", lambda: data.weight / float(data.tallies.sum())))

    def shared(self, data: Data) -> float:
        """The weighted sum of the terms that no component's parameters affect."""

        def found() -> float:
            values = self.estimates(self.prior(data)[0][None])[0]
            whole, linear = _Exact(self, values), _Linear(self, values)
            return float(data.reduce(_Difference(self, whole, linear), add, self._rows()))

        return data.once((self, "shared"), found)

    def route(self, members: Members, level: int) -> Route | None:
        """There is only one."""
        return None if level else _Linear(self, members.values)

    def exact(self, members: Members) -> Route:
        """The members' own log densities."""
        return _Exact(self, members.values)

    def rounding(self, before: Members, after: Members, size: float) -> float:
        """The objective may hold a prior, and admits rows that a limit member rules out."""
        return np.inf

    def start(self, sharing: Sharing) -> Members:
        """With one more row at the mean of them all, which keeps the members off any limit."""
        data = sharing.data
        strength = max(self.strength(data), data.weight / float(data.tallies.sum()))
        sums, prior = sharing.gather(self, self.sums), self.prior(data)[0]
        values, failed = self.estimates(sums + strength * prior)
        if failed is not None:
            values = chosen(failed, self.estimates(np.tile(prior, (len(sums), 1)))[0], values)
        return Members(self, values)

    def mended(
        self, members: Members, sharing: Sharing, collapsed: Mask | None, width: float, exact: bool
    ) -> Members:
        """A member that has no estimate just stays where it is."""
        return members

    def points(self, sample: Data) -> tuple[Array, Array | None]:
        """Each row's t for one trial; if that is long, its principal components."""
        block = self.own(sample.whole)[0]
        table, prior = self.table(block), self.prior(sample)[0]
        if self.sparse or self.width > 4 * _DIRECTIONS:
            points = _principal(table[:, self.n_trials :], block.weights)
            return points, points * (self.width if self.width < _DIRECTIONS else _DIRECTIONS)
        # A gap lies at the mean, and a few trials near it.
        sums = table + 0.05 * prior
        values, failed = self.estimates(sums)
        trials = sums[:, : self.n_trials] if self.columns else sums[:, 0]
        blocks = self.unflatten(sums[:, self.n_trials - 1 :])
        means = self._flat([b / trials[(..., *[None] * (b.ndim - trials.ndim))] for b in blocks])
        duals = self.coefficients(values)[:, self.n_trials :]
        return means, duals if failed is None and np.isfinite(duals).all() else None

    def sort_keys(self, members: Members) -> list[Array]:
        """Only the first few entries, of what may be many thousands."""
        return super().sort_keys(members)[:_DIRECTIONS]

    def require_spread(self, data: Data) -> None:
        """Any counts will do."""

    def why_no_fit(self, rows: Block) -> str | None:
        """Only that no row has any trials."""
        empty = not self.table(rows)[:, : self.n_trials].sum()
        return "every row is empty" if empty else None


def _principal(table: Any, weights: Any) -> Array:
    """Rows of length 1 in the leading directions of their tf-idf (Deerwester and others, 1990)."""
    from scipy.sparse import csr_array

    rows = csr_array(table)
    seen = np.bincount(rows.indices, minlength=rows.shape[1])
    rarity = np.log((1 + rows.shape[0]) / (1 + seen)) + 1 / rows.shape[0]
    data = np.sign(rows.data) * np.sqrt(abs(rows.data)) * rarity[rows.indices]
    # A column with one entry says nothing of which rows are alike.
    rows = with_entries(rows, data)[:, np.flatnonzero(seen > (rows.shape[1] > _DIRECTIONS))]
    lengths = np.sqrt((rows * rows).sum(axis=1))
    rows = csr_array(rows * (1 / np.maximum(lengths, 1e-300))[:, None])
    if rows.shape[1] <= _DIRECTIONS:
        return np.column_stack([rows @ np.eye(rows.shape[1]), np.zeros(rows.shape[0])])
    basis = np.random.default_rng(0).standard_normal((rows.shape[0], _DIRECTIONS))
    for _ in range(_POWER_STEPS):
        basis = np.linalg.qr(rows @ (rows.T @ (basis - basis.mean(axis=0))))[0]
    basis -= basis.mean(axis=0)
    images = rows.T @ basis
    squares, turn = np.linalg.eigh(images.T @ images)
    # The last direction is mostly noise, and so is that much of each of the others.
    points = basis @ turn * np.sqrt(np.maximum(squares - squares[0], 0))
    return np.asarray(points / np.maximum(np.linalg.norm(points, axis=1, keepdims=True), 1e-300))


class _Linear(Route):
    """One product of the coefficients with the table."""

    def __init__(self, part: CountsPart, values: Values) -> None:
        self.part, self.coefficients = part, part.coefficients(values)
        self.footprint = len(self.coefficients) + (0 if part.sparse else part.width)

    def logs(self, block: Block) -> Array:
        table = self.part.table(block)
        if not self.part.sparse:
            return np.asarray(self.coefficients @ table.T)
        return np.ascontiguousarray((table @ self.coefficients.T).T)

    def sums(self, block: Block, shares: Array) -> Array:
        return self.part.sums(block, shares)

    def omitted(self, data: Data) -> float:
        """The log prior is the KL divergence from its centre, times minus its weight."""
        total = self.part.shared(data)
        if strength := self.part.strength(data):
            sums, best = self.part.prior(data)
            total += strength * float((self.coefficients @ sums - best @ sums).sum())
        return total

    def maximise(self, sums: Array, members: Members, sharing: Sharing) -> Update:
        size = float(np.vdot(abs(self.coefficients), abs(sums))) / (sharing.data.weight + NO_WEIGHT)
        if strength := self.part.strength(sharing.data):
            sums = sums + strength * self.part.prior(sharing.data)[0]
        values, failed = self.part.estimates(sums)
        return Update(
            values if failed is None else chosen(failed, members.values, values), None, size
        )


class _Exact(_Linear):
    """Ten digits, with the terms that all components share."""

    def __init__(self, part: CountsPart, values: Values) -> None:
        super().__init__(part, values)
        self.batch: Family = part.family(**values, **part.fixed)

    def logs(self, block: Block) -> Array:
        x, own = self.part.observations(block)
        if is_sparse(x) or len(self.batch.batch_shape) == 1 or not self.batch.event_shape:
            logs = component_logs(self.batch, x, own, True)
            return np.where(self.part._present(block, x), logs, 0) if is_sparse(x) else logs
        # Several columns of categories.
        table = self.batch[..., None].logpdf(np.eye(x.shape[-1]))
        codes = np.nan_to_num(self.part.variable.x(block.x), nan=-1).astype(np.intp)
        table = np.concatenate([table, np.zeros((*table.shape[:2], 1))], axis=2)
        return np.asarray(table[:, np.arange(codes.shape[1]), codes].sum(axis=2))

    def omitted(self, data: Data) -> float:
        return 0.0


class _Difference:
    """The weighted sum over a block of one member's log density, less its linear terms."""

    def __init__(self, part: CountsPart, whole: Route, linear: Route) -> None:
        self.part, self.whole, self.linear = part, whole, linear

    def __call__(self, block: Block) -> float:
        own = self.part.own(block)[0]
        terms = self.whole.logs(own)[0] - self.linear.logs(own)[0]
        return float(terms.sum() if own.weights is None else terms @ own.weights)
