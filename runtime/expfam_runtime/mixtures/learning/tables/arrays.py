"""Prepare an array for EM, with any gaps, and any keywords that have a value for each row."""

from math import prod
from typing import Any

import numpy as np

from expfam_runtime.core.frames import names_of
from expfam_runtime.core.inputs import as_real
from expfam_runtime.core.parameters import with_length
from expfam_runtime.core.sparse import as_csr, is_sparse
from expfam_runtime.errors import ArgumentError, InputError
from expfam_runtime.family import Family
from expfam_runtime.fitting.arrays import InMemory, is_lazy, require_one_each, require_same_rows
from expfam_runtime.fitting.observations import MissingValueError
from expfam_runtime.fitting.sources import open_rows
from expfam_runtime.fitting.sparse import implied_total
from expfam_runtime.mixtures.learning.checks import prepare
from expfam_runtime.mixtures.learning.options import initial_state
from expfam_runtime.mixtures.learning.parts import State
from expfam_runtime.mixtures.learning.result import mixture_of
from expfam_runtime.mixtures.learning.tables.inputs import (
    Options,
    Prepared,
    checked_family,
    reading_with,
)
from expfam_runtime.mixtures.learning.tables.prepare import Plan, split
from expfam_runtime.mixtures.learning.tables.variables import Variable, survey
from expfam_runtime.mixtures.mixture import Mixture
from expfam_runtime.mixtures.rows import PASS_MISSING, is_censoring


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


def _is_plain(family: Any, x: Any, options: Options) -> bool:
    """Whether x is just an array of whole observations from one family."""
    if is_sparse(x) or options.missing or options.smoothing:
        return False
    if implied_total(checked_family(family).definition, options.keywords):
        return False
    return not any(_varies(family, name, value, x) for name, value in options.keywords.items())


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


def _prepare_parts(family: Any, x: Any, options: Options) -> Prepared:
    family, names, weights, init = (
        checked_family(family),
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
    reading, total = reading_with(
        family, {k: keywords[k] for k in keywords.keys() - varying}, varying
    )
    x = as_csr(x) if is_sparse(x) else x if is_lazy(x) else support.snapped(as_real(x, "x"))
    if is_sparse(x) and any(is_censoring(family.definition, name) for name in varying):
        raise ArgumentError("censored rows need a dense x")
    shape = open_rows(x).shape if is_lazy(x) else x.shape
    if not support.rank < len(shape) <= max(support.rank, 1) + 1 or 0 in shape[1:]:
        row = ("a number, or a row of them,", "one vector", "one matrix")[support.rank]
        raise InputError(f"x must have {row} for each observation; its shape is {shape}")
    width, own, columns = prod(shape[1:]), dict[str, list[int]](), []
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
    start_of = {
        c: init.components[:, c] if stacked else init.components for c in range(len(variables))
    }
    return Prepared(plan.problem, assemble, plan.state(init.weights, start_of))


def _prepare_plain(family: Any, x: Any, given: Options) -> Prepared:
    names = names_of(x)
    try:
        problem = prepare(family, x, given.weights, given.keywords, given.sample_size)
    except MissingValueError as failure:
        row, entry = failure.place
        column = "" if entry is None else f", column {names[entry] if names else entry!r}"
        message = f"x is NaN or masked in row {row}{column}; {PASS_MISSING}, or give it weight 0"
        raise InputError(message) from None

    def assemble(state: State) -> Mixture:
        mixture = mixture_of(state)
        return (
            mixture
            if names is None
            else Mixture(mixture.components._noting(names), mixture.weights)
        )

    start = None if given.init is None else initial_state(given.init, problem.parts[0])  # type: ignore[arg-type]
    return Prepared(problem, assemble, start)


@np.errstate(all="ignore")
def prepare_array(family: Any, x: Any, options: Options) -> Prepared:
    """For one family, on an array, a sparse matrix or a frame of numbers."""
    return (_prepare_plain if _is_plain(family, x, options) else _prepare_parts)(family, x, options)
