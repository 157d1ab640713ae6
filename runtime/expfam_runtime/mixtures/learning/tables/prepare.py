"""Turn a table, or an array with options, into parts for EM, and their members into a mixture."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from math import prod
from typing import Any, NamedTuple

import numpy as np

from expfam_runtime.arithmetic import Array
from expfam_runtime.core.sparse import counts_trials, is_sparse, statistics
from expfam_runtime.errors import InputError
from expfam_runtime.family import Family
from expfam_runtime.fitting.arrays import InMemory, Source
from expfam_runtime.fitting.fit import fit
from expfam_runtime.fitting.sparse import typical
from expfam_runtime.mixtures.components import stack
from expfam_runtime.mixtures.gaps import are_normal
from expfam_runtime.mixtures.learning.data import Data
from expfam_runtime.mixtures.learning.parts import NO_WEIGHT, Members, Part, Problem, State, Values
from expfam_runtime.mixtures.learning.tables.censored import NewtonPart
from expfam_runtime.mixtures.learning.tables.columns import ColumnsPart
from expfam_runtime.mixtures.learning.tables.counts import MOST_DENSE_OUTCOMES, CountsPart
from expfam_runtime.mixtures.learning.tables.gaps import GapsPart, PlainPart
from expfam_runtime.mixtures.learning.tables.smoothing import SmoothedPart
from expfam_runtime.mixtures.learning.tables.variables import Survey, Tally, Variable, as_matrix
from expfam_runtime.mixtures.rows import off_limits, partly_missing

# Equal rows are merged if half of the first so many are repeats.
_GLANCE = 8192


class _Home(NamedTuple):
    """The number of the part that fits a variable, and its column there, if it shares the part."""

    part: int
    column: int | None


def _means(variable: Variable, tally: Tally) -> Values:
    return dict(zip(variable.by_row, tally.sums / tally.weight, strict=True))


def _typical(variable: Variable, tally: Tally) -> Values:
    return {k: typical(variable.definition, k, v) for k, v in _means(variable, tally).items()}


def _is_normal(variable: Variable) -> bool:
    """Tried on a member that fits points on either side of each axis."""
    if variable.own or variable.reading.estimated or len(variable.shape) != 1:
        return False
    axes = np.eye(variable.shape[0])
    try:
        member = fit(variable.reading.family, np.r_[axes, -axes], None, variable.reading.fixed)
    except ValueError:
        return False
    return are_normal(stack([member]))


def _spreads_safely(variable: Variable, x: Any) -> bool:
    """Whether densities of sparse rows neither collapse onto a column's zeros nor lose digits."""
    ranks = variable.definition.t.returns
    if len(ranks) == 1:
        return bool(variable.definition.support.rank or variable.smoothing)
    # In a column that is mostly 0, the squared mean is below the variance.
    mostly_zero = 2 * np.bincount(x.indices, minlength=1).max() <= x.shape[0]
    return bool(mostly_zero and (variable.smoothing or sorted(ranks) == [0, 1]))


def _kind(variable: Variable, tally: Tally, sparse: Any) -> type[Part]:
    definition, by_row = variable.definition, variable.by_row
    if tally.partly:
        if not _is_normal(variable):
            raise partly_missing(variable.reading.family, variable.place(*tally.partly))
        return GapsPart
    linear = not (variable.censored or variable.reading.estimated or len(by_row) > 1)
    linear = linear and all(counts_trials(definition, name) for name in by_row)
    if sparse is not None:
        linear = linear and (definition.support.integer or _spreads_safely(variable, sparse))
        if linear and statistics(definition, variable.x(sparse[:1]), variable.reading.fixed):
            return CountsPart
        if by_row:
            raise InputError(f"with {by_row[0]} for each row, this family needs a dense x")
        return PlainPart
    wanted = by_row or variable.outcomes or variable.smoothing or tally.gaps
    if linear and wanted and definition.support.integer:
        return CountsPart
    return NewtonPart if variable.own else PlainPart


def _bundle_key(variable: Variable, tally: Tally, kind: type[Part]) -> Any:
    """Single columns with equal keys are fitted as one part, which saves a call for each."""
    family, fixed, _ = variable.reading
    if variable.shape or variable.outcomes > MOST_DENSE_OUTCOMES:
        return None
    gaps = kind is PlainPart and tally.gaps
    if kind not in (CountsPart, PlainPart) or (
        gaps and (variable.smoothing or variable.reading.estimated)
    ):
        return None
    values = tuple((name, np.asarray(value).tobytes()) for name, value in fixed.items())
    others = (
        variable.reading.estimated,
        tuple(variable.own),
        variable.outcomes,
        variable.smoothing,
    )
    return kind, family, values, others, gaps


def _joined(variables: Sequence[Variable]) -> Variable:
    first = variables[0]
    own = {name: [v.own[name][0] for v in variables] for name in first.own}
    names = first.names and [v.names[0] for v in variables if v.names]
    places = [v.places[0] for v in variables]
    return replace(first, places=places, names=names, shape=(len(places),), own=own)


def _without_repeats(source: InMemory) -> InMemory:
    """Each row of whole numbers once, with the weight of all like it, if many are alike."""

    def keys(x: Array) -> Any:
        x = np.ascontiguousarray(as_matrix(x))
        return np.nan_to_num(x, nan=0.5) @ np.random.default_rng(0).uniform(1, 2, x.shape[1])

    x, weights = source
    if weights is not None:
        x, weights = x[weights > 0], weights[weights > 0]
    if 2 * len(np.unique(keys(x[:_GLANCE]))) > min(len(x), _GLANCE):
        return source
    first, which = np.unique(keys(x), return_index=True, return_inverse=True)[1:]
    if not np.array_equal(x[first][which], x, equal_nan=True):  # Two keys met by chance.
        return source
    return InMemory(x[first], np.bincount(which, weights).astype(np.float64))


class Plan:
    """The parts for some checked variables, and the way between their members and a model's."""

    def __init__(
        self,
        variables: Sequence[Variable],
        source: Source,
        found: Survey,
        weighted: bool,
        sample_size: float | None,
    ) -> None:
        self.variables, self.tallies = variables, found.tallies
        worth = (
            (1.0 if found.counted else None) if sample_size is None else sample_size / found.weight
        )
        #: The observations that each unit of weight stands for, in judging the weight of a prior.
        self.worth = worth or source.shape[0] / found.weight
        sparse = source.x if isinstance(source, InMemory) and is_sparse(source.x) else None
        bundles: dict[Hashable, list[int]] = {}
        kinds = [_kind(v, tally, sparse) for v, tally in zip(variables, self.tallies, strict=True)]
        for i, kind in enumerate(kinds):
            bundles.setdefault(_bundle_key(variables[i], self.tallies[i], kind) or i, []).append(i)
        parts, homes = list[Part](), dict[int, _Home]()
        for bundle in bundles.values():
            homes |= {i: _Home(len(parts), c if bundle[1:] else None) for c, i in enumerate(bundle)}
            parts.append(self._part(kinds[bundle[0]], bundle, sparse))
        self.homes = [homes[i] for i in range(len(variables))]
        if sparse is None and isinstance(source, InMemory) and all(p.discrete for p in parts):
            merged = _without_repeats(source)
            source, weighted = merged, weighted or merged is not source
        # What is derived from sparse rows is no larger than they are, and is always kept.
        width = (
            0
            if sparse is not None and kinds[0] is CountsPart
            else sum(3 * p.row_size for p in parts)
        )
        data = Data(source, as_matrix, width, found.weight if weighted else None, worth)
        self.problem = Problem(data, tuple(parts))

    def _part(self, kind: type[Part], bundle: Sequence[int], sparse: Any) -> Part:
        variables, tallies = [self.variables[i] for i in bundle], [self.tallies[i] for i in bundle]
        variable, tally = _joined(variables) if bundle[1:] else variables[0], tallies[0]
        part: Part
        if kind is CountsPart:
            means = [*map(_means, variables, tallies)]
            trials = {name: np.array([own[name] for own in means]) for name in variable.by_row}
            stored = 1.0 if variable.outcomes > MOST_DENSE_OUTCOMES else None
            stored = stored if sparse is None else max(sparse.nnz / sparse.shape[0], 1)
            return CountsPart(variable, trials, any(own.gaps for own in tallies), stored)
        if tally.gaps and bundle[1:]:
            return ColumnsPart([*map(PlainPart, variables, (own.first for own in tallies))])
        if kind is NewtonPart:
            part = NewtonPart(variable, _typical(variable, tally))
        else:
            first = np.stack([own.first for own in tallies], axis=1) if bundle[1:] else tally.first
            part = (GapsPart if kind is GapsPart else PlainPart)(variable, first)
        share = variable.smoothing / (tally.weight * self.worth)
        return SmoothedPart(part, share) if share else part

    def members(self, state: State, chosen: Sequence[int], stacked: bool) -> Family:
        """The components for one variable or, `stacked`, for several as their columns."""
        each = []
        for i in chosen:
            variable, (part, column) = self.variables[i], self.homes[i]
            values = state.members[part].values
            values = values if column is None else {k: v[:, column] for k, v in values.items()}
            each.append({**variable.reading.fixed, **_typical(variable, self.tallies[i]), **values})
        found = each[0]
        if stacked:
            found = {name: np.stack([own[name] for own in each], axis=-1) for name in found}
            for name in variable.reading.fixed.keys() - values.keys():
                found[name] = found[name][0] if np.ptp(found[name]) == 0 else found[name]
        family, _, estimated = variable.reading
        # A prior at the mean of the rows is on a limit if they all are, as when none is an atom.
        batch = off_limits(family(**found)) if variable.smoothing else family(**found)
        return batch._with_estimated(estimated)._noting(None, variable.by_row)

    def state(self, weights: Array, given: Mapping[int, Family]) -> State:
        """The state that has these members for each variable."""
        columns: list[list[Values]] = [[] for _ in self.problem.parts]
        for i, (variable, home) in enumerate(zip(self.variables, self.homes, strict=True)):
            members, (family, fixed, estimated) = given[i], variable.reading
            shape = variable.shape + (variable.outcomes,) * bool(variable.outcomes)
            if (
                type(members) is not family
                or members.batch_shape[1:] + members.event_shape != shape
            ):
                raise InputError(
                    f"init must have {family.__name__} members for rows of shape {shape}"
                )
            for name in fixed.keys() - {*estimated, *variable.by_row}:
                if (members.fixed[name] != fixed[name]).any():
                    raise InputError(f"init has another value of {name} than the one given")
            names = (*family.definition.parameters, *estimated)
            columns[home.part].append({name: members.parameters[name] for name in names})
        values = [
            {name: np.stack([c[name] for c in own], axis=1) for name in own[0]}
            if own[1:]
            else own[0]
            for own in columns
        ]
        return State(
            np.maximum(weights, NO_WEIGHT), tuple(map(Members, self.problem.parts, values))
        )


def split(variable: Variable) -> list[Variable]:
    """One variable for each of a scalar family's columns; any other as it is."""
    if variable.definition.support.rank or not variable.shape:
        return [variable]
    count, found = prod(variable.shape), []
    for c in range(count):
        fixed = {k: np.broadcast_to(v, count)[c] for k, v in variable.reading.fixed.items()}
        own = {name: [places[c % len(places)]] for name, places in variable.own.items()}
        reading, names = (
            variable.reading._replace(fixed=fixed),
            variable.names and [variable.names[c]],
        )
        found.append(
            replace(
                variable,
                reading=reading,
                places=[variable.places[c]],
                names=names,
                shape=(),
                own=own,
            )
        )
    return found
