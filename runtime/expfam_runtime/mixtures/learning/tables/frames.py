"""Prepare a frame for EM, with a family for each of its columns or groups of columns."""

from collections.abc import Hashable, Mapping
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from expfam_runtime.core.frames import by_name, listed, names_of
from expfam_runtime.core.parameters import with_length
from expfam_runtime.core.sparse import is_sparse
from expfam_runtime.errors import ArgumentError, InputError, UnsupportedError
from expfam_runtime.family import Family
from expfam_runtime.fitting.arrays import is_lazy, require_same_rows
from expfam_runtime.fitting.sources import open_rows
from expfam_runtime.mixtures.learning.parts import State
from expfam_runtime.mixtures.learning.tables.counts import HALF
from expfam_runtime.mixtures.learning.tables.inputs import (
    Options,
    Prepared,
    checked_family,
    checked_smoothing,
    family_and_options,
    reading_with,
)
from expfam_runtime.mixtures.learning.tables.prepare import Plan, split
from expfam_runtime.mixtures.learning.tables.variables import Variable, survey
from expfam_runtime.mixtures.rows import is_censoring
from expfam_runtime.mixtures.tables import frames
from expfam_runtime.mixtures.tables.mixture import TableMixture
from expfam_runtime.mixtures.tables.table import is_binary, is_one_hot, names_in

# So many rows show whether columns are one-hot vectors or codes.
_GLANCE = 256
# An array holds codes if this part of its rows has an entry above 1. Fewer are taken for mistakes.
_SOME = 0.1


def _holds_categories(family: type[Family], frame: Any, names: Any) -> bool:
    """Whether each of these columns holds categories, and not an entry of the family's points."""
    definition = family.definition
    if not (is_one_hot(definition) or is_binary(definition)):
        return False
    if is_binary(definition) and all(frames.is_numeric(frame, name) for name in names):
        return False
    if len(names) == 1 and is_one_hot(definition):
        return True
    frame = frame[list(names)].partitions[0].compute() if is_lazy(frame) else frame
    head = frame.head(_GLANCE) if hasattr(frame, "head") else frame.slice(0, _GLANCE)
    if any(frames.holds_text(head, name) for name in names):
        return True
    if is_binary(definition):
        return False
    x = frames.encoded(head, [*map(frames.Slot, names)])
    x = x[~np.isnan(x).all(axis=1)]
    return not (np.isin(x, (0, 1)).all() and (x.sum(axis=1) == 1).all())


def apart(family: Any, x: Any, weights: Any) -> tuple[Any, Any]:
    """The rows for one family and their weights, of which a frame may hold both."""
    if isinstance(family, Mapping) or not isinstance(weights, str) or not (names := names_of(x)):
        return x, weights
    frame = frames.as_frame(x, [weights])
    column = frame[weights] if is_lazy(frame) else frames.numbers(frame, weights)
    return by_name(frame, tuple(name for name in names if name != weights)), column


@np.errstate(all="ignore")
def _coded_columns(family: type[Family], x: Any) -> Any:
    """The names of the columns of an array or a series of categories; None if it is no such."""
    if not is_one_hot(family.definition) or is_lazy(x) or is_sparse(x):
        return None
    if hasattr(x, "to_frame"):
        return names_of(x.to_frame())
    with suppress(ValueError):  # What is no array gets its error later.
        array = np.asarray(x)
        coded = array.dtype.kind in "OSU"
        if array.dtype.kind in "iuf" and not (array % 1 > 0).any():
            coded = array.ndim == 1 or (array > 1).any(axis=-1).mean() > _SOME
        if coded and array.ndim in (1, 2) and len(array):
            return range(array.shape[1] if array.ndim == 2 else 1)
    return None


def as_table(family: Any, x: Any) -> Any:
    """A family for each column, if one of categories is to be fitted to columns of them."""
    if isinstance(family, Mapping):
        return family
    if (names := names_of(x)) is None:
        names = _coded_columns(checked_family(family), x)
        return dict.fromkeys(names, family) if names else family
    frame = frames.as_frame(x, names)
    if _holds_categories(checked_family(family), frame, names):
        return dict.fromkeys(names, family)
    if not is_lazy(frame) and (text := [n for n in names if frames.holds_text(frame, n, False)]):
        raise InputError(
            f"x must be real numbers, but column {text[0]!r} holds text. Give a dict with a family "
            "for each column, such as one of categories for that one"
        )
    return family


class _Column(NamedTuple):
    """The family for a key of a table, with its constant keywords and those read from columns."""

    family: type[Family]
    fixed: dict[str, Any]
    reads: dict[str, Hashable]
    smoothing: float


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
        found[key] = _Column(family, dict(length), reads, checked_smoothing(smoothing))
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
        reading, total = reading_with(family, fixed, reads)
        places = range(start, start + len(names))
        variables[key] = split(
            Variable(reading, places, names, shape, own, total, outcomes, smoothing)
        )
    return slots, variables


@np.errstate(all="ignore")
def prepare_table(spec: Any, x: Any, options: Options) -> Prepared:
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
                raise InputError(
                    f"column {name!r} must have two categories, not {listed(values)}. Declare both "
                    "in its type, or give it a family for any number of categories"
                )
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

    if init is None:
        return Prepared(plan.problem, assemble, None)
    start = {
        i: init.components[key][:, c] if stacked[key] else init.components[key]
        for key, own in chosen.items()
        for c, i in enumerate(own)
    }
    return Prepared(plan.problem, assemble, plan.state(init.weights, start))
