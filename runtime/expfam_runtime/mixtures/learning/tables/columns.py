"""Several columns of one continuous family that each have their own gaps, as a single part.

A step's time goes mostly on calls, so the k members of all the columns are treated as one long
batch. Whatever needs more care is left to each column's own part.
"""

from collections.abc import Sequence
from copy import copy
from functools import partial
from operator import add
from typing import Any

import numpy as np

from expfam_runtime.arithmetic import Array
from expfam_runtime.arithmetic.interface import Mask
from expfam_runtime.family import Family
from expfam_runtime.mixtures.learning.data import Block, Data, either
from expfam_runtime.mixtures.learning.em.expect import Mixing
from expfam_runtime.mixtures.learning.family.routes import LARGEST_SIZE, Linear
from expfam_runtime.mixtures.learning.parts import (
    Blur,
    Members,
    Part,
    Route,
    Sharing,
    Update,
    Values,
)
from expfam_runtime.mixtures.learning.tables.gaps import PlainPart


def _stacked(columns: Sequence[Values]) -> Values:
    return {name: np.stack([own[name] for own in columns], axis=1) for name in columns[0]}


def _count(members: Members) -> int:
    return len(next(iter(members.values.values())))


class ColumnsPart(Part):
    """The parts of single columns, whose members lie side by side along axis 1."""

    def __init__(self, parts: Sequence[PlainPart]) -> None:
        self.parts, self.discrete, self.row_size = parts, parts[0].discrete, len(parts)
        self.component_size = sum(part.component_size for part in parts)
        self._long: dict[int, PlainPart] = {}

    def long(self, members: Members) -> Members:
        """The members as one batch, of a part whose centre is that of each one's column."""
        if (part := self._long.get(count := _count(members))) is None:
            part = copy(self.parts[0])
            part.centre = np.tile([own.centre for own in self.parts], (count, 1))
            self._long[count] = part
        return Members(part, {name: value.ravel() for name, value in members.values.items()})

    def shaped(self, values: Values) -> Values:
        """Invert `long`."""
        return {name: value.reshape(-1, len(self.parts)) for name, value in values.items()}

    def each(self, members: Members) -> list[Members]:
        """The members of each column."""

        def column(c: int) -> Members:
            blur = members.blur and Blur._make(array[:, c] for array in members.blur)
            own = Members(self.parts[c], {k: v[:, c] for k, v in members.values.items()}, blur)
            return own if own.broadened else Members(own.part, own.values)

        return members.once("each", lambda: [*map(column, range(len(self.parts)))])

    def _joined(self, columns: Sequence[Members]) -> Members:
        blur = None
        if any(own.blur is not None for own in columns):
            blurs = [own.blur or self.parts[0].no_blur(_count(own)) for own in columns]
            blur = Blur._make(np.stack(arrays, axis=1) for arrays in zip(*blurs, strict=True))
        return Members(self, _stacked([own.values for own in columns]), blur)

    def features(self, block: Block) -> Array:
        """Those of each column in turn, with 0 for its gaps."""

        def found() -> Array:
            features = np.zeros((len(self.parts), self.parts[0].width, len(block)))
            for part, place in zip(self.parts, features, strict=True):
                own, present = part.own(block)
                if len(own):
                    place[:, slice(None) if present is None else present] = part.features(own)
            return features.reshape(-1, len(block))

        return block.once("features", found)

    def route(self, members: Members, level: int) -> Route | None:
        if level == 0 and members.blur is None:
            together = _Together(self, self.long(members))
            if not self.parts[0].quadratic or together.long.sizes.max() < LARGEST_SIZE:
                return together
        routes: list[Any] = [own.route(max(level - 1, 0)) for own in self.each(members)]
        return None if None in routes else _Apart(self, routes, _count(members))

    def exact(self, members: Members) -> Route:
        return _Apart(self, [own.part.exact(own) for own in self.each(members)], _count(members))

    def start(self, sharing: Sharing) -> Members:
        return self._joined([part.start(sharing) for part in self.parts])

    def points(self, sample: Data) -> tuple[Array, Array | None]:
        """A gap lies at the mean of its column."""
        pieces: list[list[Array]] = [[], []]
        for part in self.parts:
            own, present = part.own(sample.whole)
            for piece, points in zip(pieces, part.points(sample) if len(own) else (), strict=False):
                if points is not None:
                    piece.append(np.tile(np.average(points, 0, own.weights), (len(sample), 1)))
                    piece[-1][slice(None) if present is None else present] = points
        return np.hstack(pieces[0]), np.hstack(pieces[1]) if len(pieces[1]) == len(
            pieces[0]
        ) else None

    def coordinates(self, members: Members) -> Array:
        return self.parts[0].coordinates(members)

    def at(self, point: Array, near: Members) -> Members:
        return Members(self, self.parts[0].at(point, near).values, near.blur)

    def batch(self, members: Members) -> Family:
        return self.parts[0].batch(members)

    def mended(
        self, members: Members, sharing: Sharing, collapsed: Mask | None, width: float, exact: bool
    ) -> Members:
        columns, found = self.each(members), []
        for c, own in enumerate(columns):
            failed = collapsed[:, c] if collapsed is not None and collapsed[:, c].any() else None
            found.append(own.part.mended(own, sharing, failed, width, exact))
        return members if found == columns else self._joined(found)

    def overcharge(self, members: Members) -> Array | float:
        return sum(own.part.overcharge(own) for own in self.each(members))

    def sort_keys(self, members: Members) -> list[Array]:
        return [key for own in self.each(members) for key in own.part.sort_keys(own)]

    def why_no_fit(self, rows: Block) -> str | None:
        return next(filter(None, (part.why_no_fit(part.own(rows)[0]) for part in self.parts)), None)


class _Together(Route):
    """One product for all the columns."""

    def __init__(self, part: ColumnsPart, members: Members) -> None:
        self.part, self.members = part, members
        self.long = Linear(members.part, members)  # type: ignore[arg-type]
        self.coefficients = self.long.coefficients.reshape(-1, part.row_size * part.parts[0].width)
        self.footprint = sum(self.coefficients.shape)

    def logs(self, block: Block) -> Array:
        return np.asarray(self.coefficients @ self.part.features(block))

    def sums(self, block: Block, shares: Array) -> Array:
        return shares @ self.part.features(block).T

    def omitted(self, data: Data) -> float:
        return sum(part.carrier(data) for part in self.part.parts)

    def maximise(self, sums: Array, members: Members, sharing: Sharing) -> Update:
        sums = sums.reshape(self.long.coefficients.shape)
        values, _, size, doubted = self.long.maximise(sums, self.members, sharing)
        return Update(self.part.shaped(values), None, size * self.part.row_size, doubted)


class _Sums(tuple[Any, ...]):
    """The sums of each column; None for one that has no rows."""

    def __add__(self, other: Any) -> "_Sums":
        return _Sums(map(partial(either, add), self, other))


class _Apart(Route):
    """Each column by its own route."""

    def __init__(self, part: ColumnsPart, routes: Sequence[Route], count: int) -> None:
        self.part, self.mixing = part, Mixing(part.parts, routes, np.ones(count))
        self.footprint = sum(route.footprint for route in routes)

    def logs(self, block: Block) -> Array:
        return self.mixing.joint(block)

    def sums(self, block: Block, shares: Array) -> _Sums:
        found = []
        for part, route in zip(self.part.parts, self.mixing.routes, strict=True):
            own, present = part.own(block)
            own_shares = shares if present is None else shares[:, present]
            found.append(route.sums(own, own_shares) if len(own) else None)
        return _Sums(found)

    def omitted(self, data: Data) -> float:
        return sum(route.omitted(data) for route in self.mixing.routes)

    def maximise(self, sums: _Sums, members: Members, sharing: Sharing) -> Update:
        updates = [
            Update(own.values) if total is None else route.maximise(total, own, sharing)
            for route, total, own in zip(
                self.mixing.routes, sums, self.part.each(members), strict=True
            )
        ]

        def joined(masks: list[Mask | None]) -> Mask | None:
            none = np.zeros(_count(members), bool)
            found = np.stack([none if mask is None else mask for mask in masks], axis=1)
            return found if found.any() else None

        values, collapsed, sizes, doubted = map(list, zip(*updates, strict=True))
        return Update(_stacked(values), joined(collapsed), sum(sizes), joined(doubted))
