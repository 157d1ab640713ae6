"""The arguments of `fit_mixture` that are more than one family and one whole array."""

from collections.abc import Callable, Hashable, Mapping
from functools import partial
from math import inf, prod
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from expfam_runtime.core.frames import listed, names_of
from expfam_runtime.core.inputs import as_real
from expfam_runtime.core.parameters import with_length
from expfam_runtime.core.sparse import as_csr, is_sparse
from expfam_runtime.errors import ArgumentError, InputError, UnsupportedError
from expfam_runtime.family import Family
from expfam_runtime.fitting.arrays import InMemory, is_lazy, require_one_each, require_same_rows
from expfam_runtime.fitting.sources import open_rows
from expfam_runtime.fitting.sparse import implied_total
from expfam_runtime.mixtures.learning.checks import Reading, reading_of
from expfam_runtime.mixtures.learning.parts import Problem, State
from expfam_runtime.mixtures.learning.tables.counts import HALF
from expfam_runtime.mixtures.learning.tables.prepare import Plan, split
from expfam_runtime.mixtures.learning.tables.variables import Variable, survey
from expfam_runtime.mixtures.mixture import Mixture
from expfam_runtime.mixtures.rows import CENSORING, is_censoring
from expfam_runtime.mixtures.tables import frames
from expfam_runtime.mixtures.tables.mixture import TableMixture, is_binary, is_one_hot, names_in
from expfam_runtime.solvers.chart import placed

# So many rows show whether columns are one-hot vectors or codes.
_GLANCE = 256


class Prepared(NamedTuple):
    """A problem for EM, the way from its states to a mixture, and any state to start from."""

    problem: Problem
    assemble: Callable[[State], Any]
    start: State | None


class Options(NamedTuple):
    """What `fit_mixture` was given besides the families and the rows."""

    weights: Any
    keywords: dict[str, Any]
    missing: bool
    smoothing: float
    sample_size: float | None
    init: Any


def _checked_family(family: Any) -> type[Family]:
    if not (isinstance(family, type) and issubclass(family, Family)):
        raise ArgumentError(f"family must be a family's class, or a dict of them, not {family!r}")
    return family


def _smoothing(value: Any) -> float:
    if isinstance(value, bool) or not (isinstance(value, Real) and 0 <= float(value) < inf):
        raise InputError(f"smoothing must be a finite number >= 0, not {value!r}")
    return float(value)


def options_of(
    family: Any,
    weights: Any,
    fixed: Mapping[str, Any],
    missing: Any,
    smoothing: Any,
    sample_size: float | None,
    init: Any,
) -> Options:
    """The checked options. If a family has a parameter named like one, the value goes there."""
    entries = family.items() if isinstance(family, Mapping) else [(None, _checked_family(family))]
    definitions = [family_and_options(*entry)[0].definition for entry in entries]
    taken = {name for definition in definitions for name in definition.fixed}
    keywords = {k: v for k, v in fixed.items() if not (v is None and k in CENSORING)}
    own = {"missing": missing, "smoothing": smoothing}
    keywords |= {name: own.pop(name) for name in taken & own.keys() if own[name] is not None}
    if not isinstance(missing := own.get("missing"), bool | np.bool_ | None):
        raise InputError(f"missing must be True or False, not {missing!r}")
    smoothing = 0.0 if own.get("smoothing") is None else _smoothing(smoothing)
    return Options(weights, keywords, bool(missing), smoothing, sample_size, init)


def _holds_categories(family: type[Family], frame: Any, names: Any) -> bool:
    """Whether each of these columns holds categories, and not an entry of the family's points."""
    definition = family.definition
    if not (is_one_hot(definition) or is_binary(definition)):
        return False
    frame = frame[list(names)].partitions[0].compute() if is_lazy(frame) else frame
    head = frame.head(_GLANCE) if hasattr(frame, "head") else frame.slice(0, _GLANCE)
    if any(frames.holds_text(head, name) for name in names):
        return True
    if is_binary(definition):
        return False
    x = frames.encoded(head, [*map(frames.Slot, names)])
    x = x[~np.isnan(x).all(axis=1)]
    return len(names) == 1 or not (np.isin(x, (0, 1)).all() and (x.sum(axis=1) == 1).all())


def as_table(family: Any, x: Any) -> Any:
    """A family for each column, if one of categories is to be fitted to a frame of them."""
    if isinstance(family, Mapping) or (names := names_of(x)) is None:
        return family
    coded = _holds_categories(_checked_family(family), frames.as_frame(x, names), names)
    return dict.fromkeys(names, family) if coded else family


def _varies(family: type[Family], name: str, value: Any, x: Any) -> bool:
    """Whether a keyword has a value for each row. One for each column comes first."""
    definition = family.definition
    if is_censoring(definition, name) or is_lazy(value):
        return True
    if name not in definition.fixed:
        return False
    shape = np.shape(value)
    shape = shape[: len(shape) - definition.fixed[name].rank]
    if not shape or prod(shape) == 1:
        return False
    rows = x.shape if hasattr(x, "shape") else np.shape(x)
    columns = () if definition.support.rank else rows[1:]
    return shape != columns and (is_lazy(x) or shape[:1] == rows[:1])


def is_plain(family: Any, x: Any, options: Options) -> bool:
    """Whether x is just an array of whole observations from one family."""
    if isinstance(family, Mapping) or is_sparse(x) or options.missing or options.smoothing:
        return False
    if implied_total(_checked_family(family).definition, options.keywords):
        return False
    return not any(_varies(family, name, value, x) for name, value in options.keywords.items())


def _reading(family: type[Family], fixed: Mapping[str, Any], varying: Any) -> tuple[Reading, Any]:
    """The reading, with stand-ins for the fixed parameters that vary; and any that is a total."""
    definition = family.definition
    if "truncated" in (*fixed, *varying) and "truncated" not in definition.fixed:
        raise UnsupportedError("a mixture takes censored rows, but not truncated ones")
    given = dict(fixed)
    for name in varying:
        if is_censoring(definition, name):
            if definition.support.rank:
                raise ArgumentError(f"{name} needs scalar data, unlike those of {family.__name__}")
        elif name in definition.fixed and definition.fixed[name].rank:
            raise UnsupportedError(f"only a number can vary by row, and {name} is not one")
        else:
            domain: Any = definition.fixed.get(name)
            bounds = (
                [
                    b if not callable(b) else e
                    for b, e in ((domain.lower, -inf), (domain.upper, inf))
                ]
                if domain
                else (0, 2)
            )
            value = placed(np.zeros(()), *bounds)
            given[name] = np.ceil(value) if domain and domain.integer else value
    total = implied_total(definition, given)
    return reading_of(family, given | ({total: 1} if total else {})), total


def _side_by_side(x: Any, others: list[Any]) -> Any:
    """One matrix of x and the further columns."""
    if is_sparse(x):
        from scipy.sparse import hstack

        return hstack([x, *(as_csr(np.reshape(c, (len(c), -1))) for c in others)], format="csr")
    if not is_lazy(x):
        return np.column_stack([x.reshape(len(x), -1), *(np.asarray(c) for c in others)])
    import dask.array as da

    def as_array(value: Any) -> Any:
        value = value.to_dask_array(lengths=True) if hasattr(value, "to_dask_array") else value
        value = da.asarray(value)
        value = value.copy().compute_chunk_sizes() if np.isnan(value.shape).any() else value
        return value.reshape(len(value), -1).astype(np.float64)

    first = as_array(x)
    return da.concatenate(
        [first, *(as_array(c).rechunk((first.chunks[0], -1)) for c in others)], axis=1
    )


def prepare_array(family: Any, x: Any, options: Options) -> Prepared:
    """For one family, on an array, a sparse matrix or a frame of numbers."""
    family, names, weights, init = (
        _checked_family(family),
        names_of(x),
        options.weights,
        options.init,
    )
    support, keywords = (
        family.definition.support,
        with_length(family.definition, x, options.keywords),
    )
    varying = {k: v for k, v in keywords.items() if _varies(family, k, v, x)}
    for name, value in {"weights": weights, **varying}.items():
        require_same_rows(x, value, name)
    reading, total = _reading(family, {k: keywords[k] for k in keywords.keys() - varying}, varying)
    x = as_csr(x) if is_sparse(x) else x if is_lazy(x) else support.snapped(as_real(x, "x"))
    if is_sparse(x) and any(is_censoring(family.definition, name) for name in varying):
        raise ArgumentError("censored rows need a dense x")
    shape = open_rows(x).shape if is_lazy(x) else x.shape
    if not support.rank < len(shape) <= max(support.rank, 1) + 1 or 0 in shape[1:]:
        row = ("a number, or a row of them,", "one vector", "one matrix")[support.rank]
        raise InputError(f"x must have {row} for each observation; its shape is {shape}")
    width, own, columns = prod(shape[1:]), {}, []
    for name, value in varying.items():
        value = value if is_lazy(value) and is_lazy(x) else as_real(value, name)
        given = open_rows(value).shape
        if given not in (shape[:1], (shape[0], 1), None if support.rank else shape):
            raise InputError(
                f"{name} must have a value for each of {shape[0]} rows; its shape is {given}"
            )
        start = width + sum(map(len, own.values()))
        own[name] = list(range(start, start + prod(given[1:])))
        columns.append(value)
    labels = names or (range(width) if len(shape) == 2 else None)
    whole = Variable(reading, range(width), labels, shape[1:], own, total, 0, options.smoothing)
    variables = [whole] if is_sparse(x) else split(whole)
    x = _side_by_side(x, columns) if columns else x
    if is_sparse(x):
        source: Any = InMemory(x, None if weights is None else as_real(weights, "weights"))
        require_one_each(shape[:1] if weights is None else source.weights.shape, shape)
    else:
        source = open_rows(x, weights)
    found = survey(variables, source, options.missing)
    plan = Plan(variables, source, found, weights is not None, options.sample_size)
    stacked = variables[0] is not whole

    def assemble(state: State) -> Mixture:
        members = plan.members(state, range(len(variables)), stacked)
        return Mixture(members._noting(names), state.weights, options.missing)

    if init is None:
        return Prepared(plan.problem, assemble, None)
    if init.event_shape != shape[1:]:
        raise InputError(
            f"init is for rows of shape {init.event_shape}, but x has rows of {shape[1:]}"
        )
    given = {
        c: init.components[:, c] if stacked else init.components for c in range(len(variables))
    }
    return Prepared(plan.problem, assemble, plan.state(init.weights, given))


class _Column(NamedTuple):
    """The family for a key of a table, with its constant keywords and those read from columns."""

    family: type[Family]
    fixed: dict[str, Any]
    reads: dict[str, Hashable]
    smoothing: float


def family_and_options(key: Hashable, entry: Any) -> tuple[type[Family], dict[str, Any]]:
    """What a table's dict holds for one key: a family, or a pair of one and its keywords."""
    family, own = entry if isinstance(entry, tuple) and len(entry) == 2 else (entry, {})
    if isinstance(family, partial) and not family.args:
        family, own = family.func, family.keywords
    if not (isinstance(family, type) and issubclass(family, Family) and isinstance(own, Mapping)):
        raise ArgumentError(
            f"for column {key!r}, give a family's class, or a pair of one and a dict of its "
            f"keywords, not {entry!r}"
        )
    return family, dict(own)


def _columns(spec: Mapping[Any, Any], options: Options) -> dict[Hashable, _Column]:
    found, unused = {}, set(options.keywords)
    for key, entry in spec.items():
        family, own = family_and_options(key, entry)
        definition = family.definition
        if not names_in(key) or definition.support.rank > 1:
            raise UnsupportedError(
                f"the columns {key!r} cannot hold one {family.__name__} observation"
            )
        unused -= definition.fixed.keys()
        own = {k: v for k, v in options.keywords.items() if k in definition.fixed} | own
        smoothing = options.smoothing
        if "smoothing" not in definition.domains:
            smoothing = own.pop("smoothing", smoothing)
        reads = {k: v for k, v in own.items() if isinstance(v, str) or is_censoring(definition, k)}
        fixed = {k: v for k, v in own.items() if k not in reads}
        for name, value in own.items():
            constant = name in definition.fixed and np.ndim(value) <= definition.fixed[name].rank
            if not (
                isinstance(value, Hashable) or constant or np.size(value) == len(names_in(key))
            ):
                raise ArgumentError(
                    f"for {key!r}, {name} must be one value or the name of a column"
                )
        length = with_length(definition, np.empty((0, len(names_in(key)))), fixed)
        found[key] = _Column(family, dict(length), reads, _smoothing(smoothing))
    if unused:
        raise ArgumentError(
            f"{min(unused)} is not an option, nor fixed in any of the families. Give it to one "
            f'column, as in {{"time": (family, {{"{min(unused)}": "name of a column"}})}}'
        )
    if not found:
        raise InputError("give a family for at least one column")
    return found


def _variables(columns: Mapping[Hashable, _Column], categories: Any) -> tuple[Any, Any]:
    """The slots of the matrix, and the variables of each key."""
    slots, variables = list[frames.Slot](), {}
    for key, (family, fixed, reads, smoothing) in columns.items():
        names, start = names_in(key), len(slots)
        slots += [frames.Slot(name, categories.get(key)) for name in names]
        own = {option: [len(slots) + i] for i, option in enumerate(reads)}
        slots += map(frames.Slot, reads.values())
        rank = family.definition.support.rank
        outcomes = len(categories[key]) if key in categories and rank else 0
        shape = (len(names),) if isinstance(key, tuple) or (rank and key not in categories) else ()
        reading, total = _reading(family, fixed, reads)
        places = range(start, start + len(names))
        variables[key] = split(
            Variable(reading, places, names, shape, own, total, outcomes, smoothing)
        )
    return slots, variables


def prepare_table(spec: Mapping[Any, Any], x: Any, options: Options) -> Prepared:
    """For a family in each column, or group of columns, of a frame."""
    given, weights, init = _columns(spec, options), options.weights, options.init
    names = [name for key in given for name in names_in(key)]
    if len(set(names)) < len(names):
        raise InputError(f"column {max(names, key=names.count)!r} has more than one family")
    others = [name for column in given.values() for name in column.reads.values()]
    frame = frames.as_frame(
        x, [*dict.fromkeys(names + others + [weights][: isinstance(weights, str)])]
    )
    if isinstance(weights, str):
        weights = frame[weights] if is_lazy(frame) else frames.numbers(frame, weights)
    require_same_rows(frame, weights)
    columns, coded = {}, []
    for key, column in given.items():
        several = _holds_categories(column.family, frame, names_in(key))
        for own in names_in(key) if several else [key]:
            columns[own] = column
            if is_binary(column.family.definition):
                coded += [own] * (not isinstance(own, tuple) and not frames.is_numeric(frame, own))
            elif several:
                coded.append(own)
    categories = frames.categories_in(frame, coded)
    for name, values in categories.items():
        if values and all(isinstance(value, bool) for value in values):
            categories[name] = (False, True)
    if init is not None:
        if not isinstance(init, TableMixture) or init.components.keys() != columns.keys():
            raise ArgumentError(f"init must be a TableMixture of the columns {listed(columns)}")
        for name, values in categories.items():
            if strays := set(values) - set(init.categories.get(name, ())):
                raise InputError(f"init lacks the categories {listed(strays)} of column {name!r}")
            categories[name] = init.categories[name]
    while True:
        slots, variables = _variables(columns, categories)
        flat = [variable for own in variables.values() for variable in own]
        source = open_rows(frames.encoded(frame, slots), weights)
        for name, values in categories.items():
            if is_binary(columns[name].family.definition) and len(values) not in (0, 2):
                raise InputError(f"column {name!r} must have two categories, not {listed(values)}")
        found = survey(flat, source, options.missing)
        # A category that no row has would only count as a parameter, unless a prior gives it mass.
        kept = {
            v.names[0]: tuple(
                c for c, w in zip(categories[v.names[0]], t.outcomes, strict=True) if w
            )
            for v, t in zip(flat, found.tallies, strict=True)
            if v.names and not (t.outcomes.all() or v.smoothing or init)
        }
        if not kept:
            break
        categories |= kept
    plan = Plan(flat, source, found, weights is not None, options.sample_size)
    numbers = iter(range(len(flat)))
    chosen = {key: [next(numbers) for _ in own] for key, own in variables.items()}
    stacked = {key: isinstance(key, tuple) and not own[0].shape for key, own in variables.items()}

    def unseen(key: Hashable, state: State) -> Any:
        """What the prior would give a category that was declared and never seen."""
        variable, rows = flat[chosen[key][0]], plan.tallies[chosen[key][0]].weight * plan.worth
        centre = HALF / (rows + HALF * len(categories[key]))
        return centre * variable.smoothing / (rows * state.weights + variable.smoothing)

    def assemble(state: State) -> TableMixture:
        return TableMixture(
            {key: plan.members(state, chosen[key], stacked[key]) for key in columns},
            state.weights,
            categories,
            {key: column.reads for key, column in columns.items()},
            options.missing,
            {key: unseen(key, state) for key in categories if columns[key].smoothing},
            frames.library_of(frame),
        )

    start = init and {
        i: init.components[key][:, c] if stacked[key] else init.components[key]
        for key, own in chosen.items()
        for c, i in enumerate(own)
    }
    return Prepared(plan.problem, assemble, start and plan.state(init.weights, start))
