"""Subroutines, branches, loops and a few operations, in forms that both arrays and traces allow.

Arguments and results may be arrays, tuples of them, or objects that give their constructor's
arguments as `parts()`. Whatever else they hold is a constant, for which the code is specialised.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np

from expfam_runtime.compiler.graph import Graph, Term, UntraceableError, is_finite
from expfam_runtime.compiler.traced import (
    Traced,
    as_traced,
    elementwise,
    graph_of,
    primitive,
    terms_of,
)

_SPLITTER = 2.0**27 + 1


class _Branch(NamedTuple):
    """A container, in the description of where the arrays lie inside a value."""

    kind: Any
    children: tuple[Any, ...]


def _flattened(value: Any, arrays: list[Any]) -> Any:
    """Append the arrays inside a value, and return a hashable description of the rest."""
    if type(value) is Traced or (type(value) is np.ndarray and value.ndim):
        arrays.append(value)
        return ...
    if type(value) in (tuple, list):
        return _Branch(tuple, tuple([_flattened(part, arrays) for part in value]))
    if hasattr(value, "parts"):
        return _Branch(type(value), tuple([_flattened(part, arrays) for part in value.parts()]))
    return _Branch(None, (type(value), value[()] if type(value) is np.ndarray else value))


def _rebuilt(structure: Any, arrays: Iterator[Any]) -> Any:
    if structure is ...:
        return next(arrays)
    if structure.kind is None:
        return structure.children[1]
    parts = [_rebuilt(child, arrays) for child in structure.children]
    return tuple(parts) if structure.kind is tuple else structure.kind(*parts)


@dataclass(frozen=True, eq=False)
class Routine:
    """A function of scalars with its own machine code. The last result is its `surprise`."""

    count: int
    results: list[Term]
    structure: Any


@cache
def _routine(function: Callable[..., Any], structure: Any, count: int, optimistic: bool) -> Routine:
    graph, results = Graph(optimistic), list[Any]()
    inputs = (Traced(graph, graph.input(i, 0, True)) for i in range(count))
    returned = _flattened(function(*_rebuilt(structure, inputs)), results)
    terms = [*(terms_of(result, graph) for result in results), graph.surprise()]
    return Routine(count, [graph.number(term) for term in terms], returned)


def _recorded(op: str, detail: Any, routine: Routine, graph: Graph, values: Sequence[Any]) -> Any:
    """Record one call for each element of the values, and return the routine's results."""
    calls = primitive(op, as_traced(values[0], graph), *values[1:], detail=detail)

    def result(i: int, call: Term) -> Term:
        node = graph.node("result", call, detail=i)
        node.finite = graph.optimistic and op == "call" and is_finite(routine.results[i])
        return node

    *results, surprise = (
        elementwise(partial(result, i), calls) for i in range(len(routine.results))
    )
    if routine.results[-1] != 0:
        graph.surprises.append(surprise.any().terms)
    return _rebuilt(routine.structure, iter(results))


def call(function: Callable[..., Any], *arguments: Any, where: Any = True) -> Any:
    """Apply an elementwise function. When traced, it is compiled once for all its callers.

    Traced results are undefined outside `where`, and the call is skipped if no entry needs it.
    """
    arrays: list[Any] = []
    structure = _flattened(arguments, arrays)
    if (graph := graph_of([*arrays, where])) is None:
        return function(*arguments)
    # An optimistic routine takes its arguments to be finite.
    terms = (term for array in arrays for term in as_traced(array, graph).flat_terms())
    optimistic = graph.optimistic and all(map(is_finite, terms))
    routine = _routine(function, structure, len(arrays), optimistic)
    return _recorded("call", routine, routine, graph, [where, *arrays])


def _join(merge: Callable[..., Any], first: Any, second: Any) -> Any:
    return tuple(map(merge, first, second)) if type(first) is tuple else merge(first, second)


def piecewise(
    chosen: Any,
    first: Callable[..., Any],
    second: Callable[..., Any],
    *arguments: Any,
    join: Callable[..., Any] = _join,
) -> Any:
    """Apply `first` to the chosen entries and `second` to the others. Neither sees the other's.

    `join(merge, a, b)` combines their results, given how to merge two arrays.
    """
    if type(chosen) is Traced:
        pairs = ((first, chosen), (second, ~chosen))
        return join(partial(np.where, chosen), *(call(f, *arguments, where=m) for f, m in pairs))
    if (count := np.count_nonzero(chosen)) in (np.size(chosen), 0):
        return (first if count else second)(*arguments)
    arrays: list[Any] = []
    structure = _flattened(arguments, arrays)
    chosen, *arrays = np.broadcast_arrays(chosen, *arrays)
    others = ~chosen

    def merge(a: Any, b: Any) -> Any:
        result = np.empty(chosen.shape)
        result[chosen], result[others] = a, b
        return result

    parts = [_rebuilt(structure, (array[mask] for array in arrays)) for mask in (chosen, others)]
    return join(merge, first(*parts[0]), second(*parts[1]))


@cache
def _turn(step: Callable[..., Any]) -> Callable[..., Any]:
    def turn(going: Any, state: Any, arguments: Any) -> Any:
        moved, more = step(state, *arguments)
        going = going != 0
        kept = [np.where(going, new, old) for new, old in zip(moved, state, strict=True)]
        return going & more, tuple(kept)

    return turn


def repeat(
    step: Callable[..., Any], state: Sequence[Any], arguments: Sequence[Any], limit: int
) -> Any:
    """Iterate `state, more = step(state, *arguments)` on scalars, and return the last state.

    Each entry stops when its `more` is false, and all stop after `limit` steps.
    """
    turn, others = _turn(step), list[Any]()
    _flattened(arguments, others)
    if (graph := graph_of([*state, *others])) is None:
        going: Any = np.True_
        for _ in range(limit):
            going, state = turn(going, state, arguments)
            if not going.any():
                break
        return state
    going, *state = (as_traced(x, graph) for x in (1.0, *state))
    arrays: list[Any] = []
    routine = _routine(turn, _flattened((going, state, arguments), arrays), len(arrays), False)
    return _recorded("repeat", (routine, limit), routine, graph, arrays)[1]


def fma(a: Any, b: Any, c: Any) -> Any:
    """Return a * b + c, with one rounding or two."""
    if (graph := graph_of((a, b, c))) is None:
        return a * b + c
    return elementwise(partial(graph.apply, "fma"), a, b, c)


def horner(coefficients: Sequence[Any], x: Any) -> Any:
    """Evaluate a polynomial, highest power first."""
    result = coefficients[0]
    for coefficient in coefficients[1:]:
        result = fma(result, x, coefficient)
    return result


def two_sum(a: Any, b: Any) -> tuple[Any, Any]:
    """Return a + b and its rounding error (Knuth)."""
    total = a + b
    share = total - a
    error = b - share
    share -= total
    share += a
    error += share
    return total, error


def two_product(a: Any, b: Any) -> tuple[Any, Any]:
    """Return a * b and its rounding error: by a fused operation, or else by Dekker's halves."""
    product = a * b
    if type(product) is Traced:
        return product, fma(a, b, -product)
    a1, b1 = (x * _SPLITTER - (x * _SPLITTER - x) for x in (a, b))
    a2, b2 = a - a1, b - b1
    return product, (((a1 * b1 - product) + a1 * b2) + a2 * b1) + a2 * b2


def squared_product(lower: Traced, v: Traced) -> Traced:
    """Return |lower @ v|**2 for a rolled vector, and a large triangle that all entries share.

    The triangle has rows of zeros added, up to a multiple of four.
    """
    if not (v.rolled and lower.rolled and not lower.terms.varies):
        raise UntraceableError("it multiplies by large matrices")
    return Traced(v.graph, v.graph.node("squared_product", v.terms, detail=lower.terms.detail[0]))


def power_of_two(exponent: Any) -> Any:
    """Return 2**exponent for whole numbers that are floats."""
    return np.ldexp(1.0, exponent if type(exponent) is Traced else exponent.astype(np.intc))


@dataclass(frozen=True, eq=False)
class Table:
    """Floats to look up by whole numbers that are themselves floats. Others give any entry."""

    values: Any

    def __getitem__(self, index: Any) -> Any:
        if type(index) is not Traced:
            return self.values.take(index.astype(np.intp), mode="clip")
        inside = np.where(index > 0, np.minimum(index, len(self.values) - 1), 0)
        return primitive("take", inside, detail=self)
