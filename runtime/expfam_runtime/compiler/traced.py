"""A stand-in for a NumPy array, which records what is done to it.

It has the event axes of one batch entry and no batch axes, so vectors and matrices are unrolled.
A long vector is instead rolled: one term stands for every element, and only elementwise operations
and reductions are possible.
Code may branch on `mask.any()` and `mask.all()`, provided that its general side is right for every
entry. An optimistic trace takes `any` to be false and `all` to be true.
"""

import math
from collections.abc import Callable, Sequence
from functools import partial, reduce
from typing import Any

import numpy as np

from expfam_runtime.compiler.graph import Graph, Node, Term, UntraceableError, varies

#: How NumPy's and SciPy's ufuncs are written in primitive operations, by name.
UFUNCS: dict[str, Callable[..., Any]] = {}

_PRIMITIVES = {
    "add": "add",
    "subtract": "sub",
    "multiply": "mul",
    "divide": "div",
    "negative": "neg",
    "absolute": "abs",
    "sqrt": "sqrt",
    "floor": "floor",
    "rint": "rint",
    "signbit": "signbit",
    "less": "lt",
    "less_equal": "le",
    "equal": "eq",
    "not_equal": "ne",
    "logical_and": "and",
    "logical_or": "or",
    "logical_not": "not",
    "bitwise_and": "and",
    "bitwise_or": "or",
    "invert": "not",
    "bitwise_xor": "ne",
}
# These only move entries about, so they can run on arrays of nodes.
_MOVES = frozenset(
    "stack concatenate broadcast_to broadcast_arrays moveaxis swapaxes transpose reshape "  # noqa: SIM905
    "expand_dims squeeze diagonal".split()
)
_METHODS = frozenset({"any", "all", "sum", "max", "min"})
# What `size` counts a batch as.
_LONG = 1 << 20


def _operator(ufunc: Any, reflected: bool = False) -> Any:
    def apply(self: "Traced", *others: Any) -> Any:
        if others and getattr(others[0], "__array_ufunc__", True) is None:
            return NotImplemented
        return self.__array_ufunc__(ufunc, "__call__", *(self, *others)[:: -1 if reflected else 1])

    return apply


class Traced:
    """A scalar, vector or matrix of terms."""

    __slots__ = ("expected", "graph", "rolled", "terms")

    def __init__(
        self, graph: Graph, terms: Any, expected: bool | None = None, rolled: tuple[int, ...] = ()
    ) -> None:
        self.graph = graph
        self.terms: Any = terms[()] if type(terms) is np.ndarray and not terms.ndim else terms
        self.expected, self.rolled = expected, rolled

    @property
    def shape(self) -> tuple[int, ...]:
        """The event shape."""
        return self.terms.shape if type(self.terms) is np.ndarray else self.rolled

    @property
    def ndim(self) -> int:
        """The number of event axes."""
        return len(self.shape)

    @property
    def size(self) -> int:
        """The number of elements over a long batch, by which code can prefer a cheaper operand."""
        return math.prod(self.shape) * (_LONG if any(map(varies, self.flat_terms())) else 1)

    def flat_terms(self) -> list[Term]:
        """The terms, in C order. A rolled value has only one."""
        return self.terms.ravel().tolist() if type(self.terms) is np.ndarray else [self.terms]

    def _moved(self, move: Callable[[Any], Any]) -> "Traced":
        return Traced(self.graph, move(boxed(terms_of(self, self.graph))))

    def __getitem__(self, key: Any) -> "Traced":
        if self.rolled and type(key) is tuple and key in ((), (..., slice(None))):
            return self
        return self._moved(lambda terms: terms[key])

    def __len__(self) -> int:
        return self.shape[0]

    def reshape(self, *shape: Any) -> "Traced":
        """As for an array."""
        return self._moved(lambda terms: terms.reshape(*shape))

    def swapaxes(self, first: int, second: int) -> "Traced":
        """As for an array."""
        return self._moved(lambda terms: terms.swapaxes(first, second))

    def diagonal(self, *offset_and_axes: int) -> "Traced":
        """As for an array."""
        return self._moved(lambda terms: terms.diagonal(*offset_and_axes))

    @property
    def T(self) -> "Traced":
        """As for an array."""
        return self._moved(np.transpose)

    def _reduced(self, ufunc: Any, axis: Any, keepdims: bool, initial: Any) -> "Traced":
        """Reduce in a balanced tree, which rounds least and leaves the processor most to do."""
        axes = tuple(range(self.ndim)) if axis is None else np.atleast_1d(axis).tolist()
        if self.rolled:
            return self._folded(ufunc, keepdims, initial) if axes else self
        terms = np.moveaxis(boxed(self.terms), axes, range(len(axes)))
        rest = terms.shape[len(axes) :]
        rows = terms.reshape(math.prod(terms.shape[: len(axes)]), *rest)
        parts = [Traced(self.graph, row) for row in rows]
        if initial is not None:
            parts.append(Traced(self.graph, boxed(np.full(rest, initial))))
        while len(parts) > 1:
            parts = [reduce(ufunc, parts[i : i + 2]) for i in range(0, len(parts), 2)]
        return parts[0]._moved(partial(np.expand_dims, axis=axes)) if keepdims else parts[0]

    def _folded(self, ufunc: Any, keepdims: bool, initial: Any) -> "Traced":
        is_mask, term = ufunc in (np.logical_and, np.logical_or), self.terms
        if ufunc is np.add or (type(term) is Node and term.along):
            term = self.graph.mask(term) if is_mask else self.graph.number(term)
            term = self.graph.node("fold", term, detail=ufunc.__name__, is_mask=is_mask)
        total = Traced(self.graph, term)
        total = total if initial is None else ufunc(total, initial)
        return total[None] if keepdims else total

    def rough_sum(self, axis: int) -> "Traced":
        """Like `sum`, but the error may grow with the length, which a bound can afford."""
        if not self.rolled:
            return self.sum(axis)
        return Traced(
            self.graph, self.graph.node("fold", self.graph.number(self.terms), detail="rough")
        )

    def sum(self, axis: Any = None, keepdims: bool = False) -> "Traced":
        """As for an array."""
        return self._reduced(np.add, axis, keepdims, None if math.prod(self.shape) else 0.0)

    def max(self, axis: Any = None, keepdims: bool = False, initial: Any = None) -> "Traced":
        """As for an array."""
        return self._reduced(np.maximum, axis, keepdims, initial)

    def min(self, axis: Any = None, keepdims: bool = False, initial: Any = None) -> "Traced":
        """As for an array."""
        return self._reduced(np.minimum, axis, keepdims, initial)

    def any(self, axis: Any = None) -> "Traced":
        """As for an array. With no axis, code may branch on the result."""
        terms = self._reduced(np.logical_or, axis, False, False).terms
        return Traced(self.graph, terms, False if axis is None else None)

    def all(self, axis: Any = None) -> "Traced":
        """As for an array. With no axis, code may branch on the result."""
        terms = self._reduced(np.logical_and, axis, False, True).terms
        return Traced(self.graph, terms, True if axis is None else None)

    def __bool__(self) -> bool:
        if type(self.terms) in (bool, float):
            return bool(self.terms)
        if self.expected is None:
            raise UntraceableError("it branches on a value")
        if not self.graph.optimistic:
            return not self.expected
        self.graph.surprises.append((~self if self.expected else self).terms)
        return self.expected

    def __array__(self, *arguments: Any, **keywords: Any) -> Any:
        raise UntraceableError("it needs the values themselves")

    def __array_ufunc__(self, ufunc: Any, method: str, *inputs: Any, out: Any = None) -> Any:
        # `array += traced` arrives with `out`, and Python binds the name to what is returned.
        in_place = out is None or (out[0] is inputs[0] and type(out[0]) is np.ndarray)
        name = ufunc.__name__
        if method == "__call__" and in_place:
            if name in _PRIMITIVES:
                return elementwise(partial(self.graph.apply, _PRIMITIVES[name]), *inputs)
            if name in UFUNCS:
                return UFUNCS[name](*[as_traced(x, self.graph) for x in inputs])
        raise UntraceableError(f"it calls {name}")

    def __array_function__(self, function: Any, _: Any, arguments: Any, keywords: Any) -> Any:
        name, graph = function.__name__, self.graph
        if name == "where" and len(arguments) == 3:
            return elementwise(partial(graph.apply, "select"), *arguments)
        if name == "clip":
            return np.minimum(np.maximum(*arguments[:2]), arguments[2])
        if name in _METHODS:
            return getattr(self, name)(*arguments[1:], **keywords)
        if name == "count_nonzero" and len(arguments) == 1 and not keywords:
            return bool(self.any())
        if name in ("shape", "ndim"):
            return getattr(self, name)
        if name not in _MOVES:
            raise UntraceableError(f"it calls {name}")
        if self.rolled and name.startswith("broadcast"):
            return _broadcast(name, *arguments)
        if name == "broadcast_arrays":
            moved = function(*[boxed(terms_of(x, graph)) for x in arguments])
            return [Traced(graph, terms) for terms in moved]
        first, *rest = arguments
        if isinstance(first, Traced):
            return Traced(graph, function(boxed(terms_of(first, graph)), *rest, **keywords))
        parts = [boxed(terms_of(x, graph)) for x in first]
        return Traced(graph, function(parts, *rest, **keywords))

    __add__, __radd__ = _operator(np.add), _operator(np.add, True)
    __sub__, __rsub__ = _operator(np.subtract), _operator(np.subtract, True)
    __mul__, __rmul__ = _operator(np.multiply), _operator(np.multiply, True)
    __truediv__, __rtruediv__ = _operator(np.divide), _operator(np.divide, True)
    __pow__, __rpow__ = _operator(np.power), _operator(np.power, True)
    __matmul__, __rmatmul__ = _operator(np.matmul), _operator(np.matmul, True)
    __floordiv__, __mod__ = _operator(np.floor_divide), _operator(np.remainder)
    __neg__, __abs__, __invert__ = map(_operator, (np.negative, np.absolute, np.logical_not))
    __and__ = __rand__ = _operator(np.logical_and)
    __or__ = __ror__ = _operator(np.logical_or)
    __xor__ = __rxor__ = _operator(np.not_equal)
    __lt__, __gt__ = _operator(np.less), _operator(np.less, True)
    __le__, __ge__ = _operator(np.less_equal), _operator(np.less_equal, True)
    __eq__, __ne__ = _operator(np.equal), _operator(np.not_equal)


def boxed(terms: Any) -> Any:
    """Return terms as an array of objects, with no axes for a single one."""
    if type(terms) is np.ndarray:
        return terms.astype(object, copy=False)
    box = np.empty((), object)
    box[()] = terms
    return box


def terms_of(value: Any, graph: Graph) -> Any:
    """Return the term, or the array of terms, of a traced value or of constants."""
    if type(value) is Traced:
        if value.graph is not graph:
            raise UntraceableError("a subroutine reads a value that is not among its arguments")
        if value.rolled:
            raise UntraceableError("it picks from, or rearranges, a long vector")
        return value.terms
    if type(value) in (float, bool, Node):
        return value
    array = np.asarray(value)
    return (array if array.dtype == bool else array.astype(np.float64)).astype(object)[()]


def as_traced(value: Any, graph: Graph) -> Traced:
    """Return a traced value as it is, and constants as a traced value."""
    return value if type(value) is Traced else Traced(graph, terms_of(value, graph))


def _broadcast(name: str, *arguments: Any) -> Any:
    if name == "broadcast_arrays":
        return [elementwise(lambda *xs, k=k: xs[k], *arguments) for k in range(len(arguments))]
    if arguments[0].shape != tuple(arguments[1]):
        raise UntraceableError("it repeats a long vector")
    return arguments[0]


def _along(value: Traced, shape: tuple[int, ...]) -> Term:
    """Return the one term that stands for every element of an operand beside a rolled one."""
    first, *others = value.flat_terms()
    if value.shape not in ((), (1,), shape) or any(x is not first and x != first for x in others):
        raise UntraceableError("it combines a long vector with one that is unrolled")
    return first


def graph_of(values: Sequence[Any]) -> Graph | None:
    """Return the graph that is being recorded, if any of the values is traced."""
    return next((value.graph for value in values if type(value) is Traced), None)


def elementwise(build: Callable[..., Term], *values: Any) -> Traced:
    """Apply a function of terms to values that broadcast, of which at least one is traced."""
    graph = graph_of(values)
    assert graph is not None
    if shape := next((v.rolled for v in values if type(v) is Traced and v.rolled), None):
        terms = [_along(as_traced(value, graph), shape) for value in values]
        return Traced(graph, build(*terms), rolled=shape)
    operands = [terms_of(value, graph) for value in values]
    if np.ndarray not in map(type, operands):
        return Traced(graph, build(*operands))
    arrays = np.broadcast_arrays(*map(boxed, operands))
    results: Any = np.empty(arrays[0].shape, object)
    results.flat = list(map(build, *(array.ravel().tolist() for array in arrays)))
    return Traced(graph, results)


def primitive(op: str, *values: Any, detail: Any = None) -> Traced:
    """Record an operation that NumPy lacks. `ir` lists them."""
    graph = graph_of(values)
    assert graph is not None
    return elementwise(lambda *xs: graph.node(op, *map(graph.number, xs), detail=detail), *values)
