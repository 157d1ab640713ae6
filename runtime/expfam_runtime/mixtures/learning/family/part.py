"""The part of a row that follows one family; for a scalar family, in each of several columns."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from math import inf
from operator import add
from typing import Any

import numpy as np

from expfam_runtime.arithmetic import FLOATS, Array
from expfam_runtime.arithmetic.interface import Mask
from expfam_runtime.core.domains import Simplex, Sphere
from expfam_runtime.errors import NoMaximumError
from expfam_runtime.fitting.fit import fit
from expfam_runtime.fitting.summary import summarize
from expfam_runtime.mixtures.learning.data import Block, Data, either
from expfam_runtime.mixtures.learning.family import collapse, routes
from expfam_runtime.mixtures.learning.family.loops import in_floats
from expfam_runtime.mixtures.learning.family.model import Model, constant_bounds, entries_of
from expfam_runtime.mixtures.learning.family.statistics import Maximum, from_means, from_sums
from expfam_runtime.mixtures.learning.parts import (
    COLLAPSED,
    CollapseError,
    Members,
    Part,
    Route,
    Sharing,
    T,
    chosen,
)
from expfam_runtime.parallel.blocks import rows_per_block
from expfam_runtime.solvers.chart import placed, position_of

# Forming the products of d entries costs as much as whitening them for d/4 components; and
# beyond 32 entries, skipping negligible shares saves more than the symmetry of the products.
_ENTRIES_PER_COMPONENT, _MOST_ENTRIES = 4, 32
# The part of the way to the mean of t that a row is moved, to give it a finite theta.
_SMOOTHING = 0.05
# The most M steps that bring an estimated fixed parameter near its place in a first partition.
# It is near once a step changes it by less than this part, as EM does the rest.
_SETTLING_STEPS, _SETTLED = 30, 0.3
# If EM moves a limit member by less than this, the rows that it excludes had no more of its weight.
_STILL = 1e-13


class _Blended(Sharing):
    """Another sharing, in which every component gets a little of every row."""

    def __init__(self, plain: Sharing, part: float) -> None:
        self.plain, self.part, self.data, self.count = plain, part, plain.data, plain.count

    def gather(self, part: Part, collect: Callable[[Block, Array], T]) -> T:
        def blended(block: Block, shares: Array) -> T:
            return collect(
                block, (shares + self.part * shares.sum(axis=0)) / (1 + self.part * len(shares))
            )

        return self.plain.gather(part, blended)


class FamilyPart(Model):
    """All the columns of a row, unless a subclass `select`s some. `Model` has the arguments."""

    def _expands(self, count: int) -> bool:
        """Whether steps are quickest through the features."""
        limit = min(_ENTRIES_PER_COMPONENT * count, _MOST_ENTRIES)
        return not (self.quadratic and self.quadratic.full) or len(self.centre) <= limit

    def route(self, members: Members, level: int) -> Route | None:
        """Through the features where that is quick and may be accurate, and else with care."""
        count = len(next(iter(members.values.values())))
        if level == 0 and not self.estimated and self._expands(count):
            linear = routes.Linear(self, members)
            if not self.quadratic or linear.sizes.max() < routes.LARGEST_SIZE:
                return linear
        careful = routes.Whitened if self.quadratic else routes.Careful
        return careful(self, members) if level < 2 else None

    def exact(self, members: Members) -> Route:
        """The members' own log densities."""
        return routes.Careful(self, members)

    def _maximum(self, sharing: Sharing, guess: Members) -> Maximum:
        if not self.estimated and self._expands(sharing.count):
            sums = sharing.gather(self, lambda block, shares: shares @ self.features(block).T)
            values, failed = from_sums(self, sums, None, None)
            if failed is None:
                linear = None if self.quadratic else routes.Linear(self, Members(self, values))
                if linear is None or linear.cancelling(sums).max() < routes.LARGEST_SIZE:
                    return values, None
        if self.quadratic:
            return sharing.gather(self, partial(routes.scatter_of, self)).maximise(self, None)
        return routes.careful_maximum(self, guess, sharing)

    def _fitted(self, sharing: Sharing, guess: Members) -> Members:
        values, failed = self._maximum(sharing, guess)
        if failed is None:
            return Members(self, values)
        members = self.mended(Members(self, values), sharing, failed, 1.0, False)
        if self.failures(members.values) is not None:
            raise CollapseError(COLLAPSED)
        return members

    def start(self, sharing: Sharing) -> Members:
        """Members that fit the shares, and lie on no limit, which EM would never leave."""
        batch, guesses = (sharing.count, *self.columns), collapse.guesses_of(self, sharing.data)
        guess = Members(self, {name: np.broadcast_to(v, batch) for name, v in guesses.items()})
        # Failing its own rows, a member gets a tenth of a row more, and then a tenth of all rows.
        for blended in (
            sharing,
            _Blended(sharing, 0.1 / len(sharing.data)),
            _Blended(sharing, 0.1),
        ):
            with suppress(CollapseError):
                members = self._fitted(blended, guess)
                inside = self.clipped(members.values, margin=True)
                if blended is not sharing or all(
                    (inside[n] == members.values[n]).all() for n in self.closed
                ):
                    break
        else:
            raise CollapseError(COLLAPSED)
        # Cutting counts apart makes them look less dispersed than any member, so one step is all.
        for _ in range(_SETTLING_STEPS if self.estimated and not self.discrete else 0):
            earlier, members = members.values, self._fitted(blended, Members(self, members.values))
            if all(np.allclose(members.values[n], earlier[n], _SETTLED, 0) for n in guesses):
                break
        return members

    def points(self, sample: Data) -> tuple[Array, Array | None]:
        """The statistics t, and theta at each: the distance is the symmetrised Bregman divergence.

        That of a row itself may be infinite, so each is first moved a little towards their mean.
        """
        block, guesses = self.own(sample.whole)[0], collapse.guesses_of(self, sample)
        if self.quadratic:
            return self.base(block).T, None
        t = self.definition.t.within(FLOATS, self.context(guesses) | {"x": block.x})
        flat = self.flatten(t, np.zeros((len(block), self.width)))
        if self.definition.centring is not None:
            return flat[:, 1:], None
        flat += _SMOOTHING * (np.average(flat, 0, block.weights) - flat)
        values = self.clipped(from_means(self, self.unflatten(flat), guesses), margin=True)
        theta = in_floats(self.definition.source_to_natural, self.context(values | guesses))
        duals = self.flatten(theta, np.empty_like(flat))[:, 1:]
        return flat[:, 1:], duals if np.isfinite(duals).all() else None

    def _bounds(self, name: str) -> tuple[float, float]:
        # In a logarithm, a leap towards a closed end would go so near that EM could not return.
        linear = name in self.closed and not self.estimated
        return (-inf, inf) if linear else constant_bounds(self.definition.domains[name])

    def coordinates(self, members: Members) -> Array:
        """Each number on the whole line."""
        values = members.values
        return np.concatenate([position_of(values[n], *self._bounds(n)).ravel() for n in values])

    def at(self, point: Array, near: Members) -> Members:
        """What would cross a closed end goes halfway to it."""
        start, values = 0, {}
        for name, old in near.values.items():
            domain = self.definition.domains[name]
            value = placed(point[start : start + old.size].reshape(old.shape), *self._bounds(name))
            start += old.size
            if name in self.closed and (entries := entries_of(domain)):
                lower, upper = entries.bounds(self.context(near.values))
                value = np.where(value > lower, value, (old + lower) / 2)
                value = np.where(value < upper, value, (old + upper) / 2)
            if isinstance(domain, Simplex):
                value = value * (
                    old.sum(axis=-1, keepdims=True) / value.sum(axis=-1, keepdims=True)
                )
            elif isinstance(domain, Sphere):
                value = value / np.linalg.norm(value, axis=-1, keepdims=True)
            values[name] = value
        # A quadratic's routes give NaN for what is no member, and so reject the guess themselves.
        if not self.quadratic and (failed := self.failures(values)) is not None:
            values = chosen(failed, near.values, values)
        return Members(self, values, near.blur)

    def mended(
        self, members: Members, sharing: Sharing, collapsed: Mask | None, width: float, exact: bool
    ) -> Members:
        """Averaged over the recording step. Probabilities are bounded, so counts need not be."""
        if self.discrete:
            return super().mended(members, sharing, collapsed, width, exact)
        return collapse.mended(self, members, sharing, collapsed, width, exact)

    def rounding(self, before: Members, after: Members, size: float) -> float:
        """Quick routes put a limit member just inside, where it admits rows that it should not."""
        inside, values = self.clipped(before.values, margin=True), before.values
        for name in self.closed:
            moved = abs(after.values[name] - values[name]) > _STILL
            if ((inside[name] != values[name]) & moved).any():
                return inf
        if self.quadratic:  # The linear block is rounded before the location is taken from it.
            bells = before.route(1)
            assert isinstance(bells, routes.Whitened)
            diagonal = bells.curvature.diagonal(0, 1, 2) if self.quadratic.full else bells.curvature
            size += float((abs(bells.locations) * np.sqrt(diagonal)).sum(axis=1).max())
        return size

    def overcharge(self, members: Members) -> Array | float:
        """Averaging makes a variance v into v + c, where c is a cell's. Only max(v, c) is charged.

        Else a member just narrower than a cell would score below one spike for each of its values.
        """
        if (blur := members.blur) is None:
            return 0.0
        parts = 2 * blur.losses * (not self.dimension)  # Each is c / (v + c).
        if blur.added.any():
            curvature = routes.Whitened(self, members).curvature
            full = blur.added.ndim == 3
            parts = 2 * (
                np.linalg.eigvals(curvature @ blur.added).real if full else curvature * blur.added
            )
        parts = parts.reshape(len(parts), -1).clip(0, 1)
        return np.asarray(np.log(np.maximum(parts, 1 - parts)).sum(axis=1) / -2)

    def sort_keys(self, members: Members) -> list[Array]:
        """The mean; where that is equal or unknown, the mean of t."""
        context, keys = self.context(self.clipped(members.values, margin=True)), list[Array]()
        for formula in (self.definition.mean, self.definition.source_to_expectation):
            if formula is not None and not keys:
                first = formula.within(FLOATS, context)[0]
                if np.ndim(first) > abs(
                    formula.returns[0]
                ):  # A constant has no axis of components.
                    keys = list(first.reshape(len(first), -1).T)
                    keys = keys if np.isfinite(first).all() and np.ptp(first, axis=0).any() else []
        return keys

    def require_spread(self, data: Data) -> None:
        """Rows that all lie in one plane are refused, as they are by `fit`."""
        if 2 in self.definition.t.returns and not self.estimated:
            summary = data.reduce(
                self._summary, partial(either, add), rows_per_block(self.row_size / 16)
            )
            try:
                summary.fit()
            except NoMaximumError:
                raise CollapseError(COLLAPSED) from None

    def _summary(self, block: Block) -> Any:
        own = self.own(block)[0]
        return summarize(self.family, own.x, own.weights, self.fixed) if len(own) else None

    def why_no_fit(self, rows: Block) -> str | None:
        """What `fit` says, and any constant column."""
        try:
            fit(self.family, rows.x, rows.weights, self.fixed)
        except ValueError as reason:
            constant = (rows.x == rows.x[0]).all(axis=0) & (len(rows) > 1)
            if rows.x.ndim == 2 and constant.any():
                return f"column {constant.argmax()} of x is constant, and {reason}"
            return str(reason)
        return None
