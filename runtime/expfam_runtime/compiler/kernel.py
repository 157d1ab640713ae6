"""A function of arrays, compiled for each way in which its arguments are shaped, and run."""

import contextvars
import ctypes
import math
import os
import platform
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache, wraps
from itertools import groupby
from typing import Any, NamedTuple, TypeAlias

import numpy as np

import expfam_runtime.compiler.ufuncs  # noqa: F401  It fills the table that tracing reads.
from expfam_runtime.compiler import control, ir
from expfam_runtime.compiler.graph import Graph
from expfam_runtime.compiler.llvm import c_address, pointer
from expfam_runtime.compiler.loop import IRREGULAR, lay_out
from expfam_runtime.compiler.traced import Traced, as_traced, graph_of, terms_of

Shape: TypeAlias = tuple[int, ...]

#: The entries between two looks at the processor's flags, and in one run of a sum.
CHUNK = 2048
#: Vectors up to this length are unrolled, and so are matrices of this dimension. A longer vector is
#: rolled if the code allows, and is otherwise unrolled up to the limit on nodes, or nearly.
LONGEST_UNROLLED = 16
_LONGEST_VECTOR = 64
# In rows shorter than this, the lanes would be half empty and the shared work redone too often.
_SHORTEST_ROW = 4 * ir.LANES
# Calls whose shapes never repeat must not fill the memory.
_MOST_PLANS = 256
_FASTCALL = 0x80

#: Whether kernels are used. Without them, the same code runs on NumPy.
enabled = contextvars.ContextVar("enabled", default=os.environ.get("EXPFAM_COMPILE") != "0")


@contextmanager
def compiling(on: bool) -> Iterator[None]:
    """Switch machine code on or off, for this thread and those that work for it."""
    token = enabled.set(on)
    try:
        yield
    finally:
        enabled.reset(token)


def _error_flags() -> int:
    """The C library's flags for the four floating-point errors that NumPy can trap."""
    is_x86 = platform.machine().lower() in ("x86_64", "amd64")
    return 0b11110 if sys.platform == "win32" else 0b11101 if is_x86 else 0b1111


def _support(name: str, **values: Any) -> int:
    """Compile a function that calls Python and the C library."""
    names = "PyLong_FromLongLong PyEval_SaveThread PyEval_RestoreThread fetestexcept feclearexcept"
    addresses = {n: pointer(c_address(n)) for n in (*names.split(), "memset", "memcpy")}
    return ir.support(name, CHUNK=CHUNK, IRREGULAR=IRREGULAR, **addresses, **values)


@cache
def _entry() -> Any:
    """The built-in function of `support/entry.ll`, or None where there can be no machine code.

    A call through ctypes would take several microseconds, which is more than a short loop does.
    """
    types = {"FLOAT64": pointer(id(np.float64)), "NDARRAY": pointer(id(np.ndarray))}
    try:
        address = _support("entry", HEAD=object.__basicsize__, **types)
    except (ImportError, OSError, RuntimeError):  # The last is a version of LLVM that is too old.
        return None
    name = ctypes.create_string_buffer(b"run")
    method = (ctypes.c_int64 * 4)(ctypes.addressof(name), address, _FASTCALL, 0)
    build = ctypes.PYFUNCTYPE(ctypes.py_object, ctypes.c_void_p, ctypes.py_object, ctypes.c_void_p)
    return build(("PyCFunction_NewEx", ctypes.pythonapi))(method, (name, method), None)


class _Compiled(NamedTuple):
    """Machine code, the event shapes of its results, and the most numbers in an entry's array."""

    address: int
    events: list[Shape]
    width: int


class Plan:
    """How to run a kernel on arguments of given shapes."""

    def __init__(
        self, loop: _Compiled, shape: Shape, summed: bool, layout: Any, stretched: Any
    ) -> None:
        self.shape, self.size, self.events = shape, math.prod(shape), loop.events
        #: The numbers that the call reads or writes, in the largest of its arrays.
        self.elements = self.size * loop.width
        self.shapes = [((*shape[:-1], 2) if summed else shape) + event for event in loop.events]
        self.make: Any = np.zeros if summed else np.empty
        self.layout, self.stretched, self.run = layout, stretched, _entry()
        # The loop writes whole vectors of marks, and after them lies room for a chunk's copies.
        self.marks = self.size + 2 * ir.LANES + min(self.size, CHUNK) * int(layout[7::2].sum())

    def __call__(self, arguments: Sequence[Any], results: Any = None) -> tuple[Any, Any]:
        """Return the results, and a mark for each entry or else None if all marks are 0.

        `results` may be given, as contiguous float64 arrays of the right sizes.
        """
        if results is None:
            results = list(map(self.make, self.shapes))
        marks = np.empty(self.marks, np.uint8)
        return results, marks[: self.size] if self.fill(arguments, results, marks) else None

    def fill(self, arguments: Sequence[Any], results: Sequence[Any], marks: Any) -> int:
        """Write the results and the marks, which take `self.marks` bytes. Return all their bits."""
        seen: int = -1 if self.stretched else self.run(self.layout, *arguments, *results, marks)
        if seen < 0:
            arguments = list(arguments)
            for k, shape in self.stretched:
                arguments[k] = np.broadcast_to(arguments[k], shape)
            seen = self.run(self.layout, *map(_conforming, arguments), *results, marks)
            assert seen >= 0
        return seen


def _conforming(argument: Any) -> Any:
    if type(argument) is np.float64:
        return argument
    array = np.asarray(argument, np.float64, order="C")
    return array if array.flags.aligned else array.copy()


class Kernel:
    """`function(*arguments)`, which returns a list of results and where they are in doubt.

    `ranks` counts the event axes of each argument, and the axes before those broadcast. An
    `optimistic` kernel also marks the entries that take an unusual branch, and whole chunks in
    which there is a floating-point error, such as an overflow or an underflow.

    With `compensated`, the results are added up along the last axis of the entries. In its place is
    one for the sum and for what it rounded away, which is complete if the result's flag is set.

    With `only`, a plan's `fill` works on the entries whose marks have one of these bits.
    """

    def __init__(
        self,
        function: Callable[..., tuple[Sequence[Any], Any]],
        ranks: Sequence[int],
        optimistic: bool = True,
        compensated: Sequence[bool] | None = None,
        only: int = 0,
    ) -> None:
        self.function, self.ranks, self.only = function, ranks, only
        self.optimistic, self.compensated = optimistic, compensated
        self._loops: dict[Any, _Compiled | None] = {}
        self._plans: dict[Any, Plan | None] = {}
        #: Why the last attempt to compile failed, if one has.
        self.failure: Exception | None = None

    def plan(self, arguments: Sequence[Any]) -> Plan | None:
        """Return the plan for these arrays; None if they must go through NumPy instead."""
        if not enabled.get():
            return None
        try:
            shapes = tuple([a.shape for a in arguments])
            return self._plans[shapes]
        except AttributeError:  # Python's own numbers and lists
            return None
        except KeyError:
            if len(self._plans) >= _MOST_PLANS:
                self._plans.clear()
        plan = self._plans[shapes] = self._planned(shapes)
        return plan

    def _planned(self, shapes: Sequence[Shape]) -> Plan | None:
        cuts = [len(shape) - rank for shape, rank in zip(shapes, self.ranks, strict=True)]
        if min(cuts, default=-1) < 0 or _entry() is None:
            return None
        events = tuple(shape[cut:] for shape, cut in zip(shapes, cuts, strict=True))
        batches = [shape[:cut] for shape, cut in zip(shapes, cuts, strict=True)]
        shape = np.broadcast_shapes(*batches)
        if 0 in shape or any(0 in event for event in events):
            return None
        runs, stretched = _runs(shape, batches), []
        if self.compensated:
            down = tuple(math.prod(batch[:-1]) > 1 for batch in batches)
            across = tuple(batch[-1:] == shape[-1:] for batch in batches)
            runs = [(math.prod(shape[:-1]), down), (shape[-1], across)]
            wholes = [shape[:-1] + batch[-1:] for batch in batches]
            stretched = [
                (k, s + events[k]) for k, s in enumerate(wholes) if down[k] and s != batches[k]
            ]
        elif len(runs) not in (1, 2) or (len(runs) == 2 and runs[1][0] < _SHORTEST_ROW):
            varies = tuple(math.prod(batch) > 1 if runs else bool(batch) for batch in batches)
            stretched = [(k, shape + events[k]) for k, flag in enumerate(varies) if flag and runs]
            runs = [(math.prod(shape), varies)]
        (rows, by_row), (length, by_entry) = ([(1, (False,) * len(shapes)), *runs])[-2:]
        if (loop := self._loop(events, by_entry)) is None:
            return None
        layout = [loop.address, rows, length, _error_flags() if self.optimistic else 0]
        layout += [_support("marked", WANTED=self.only) if self.only else 0, len(shapes)]
        for event, row, entry in zip(events, by_row, by_entry, strict=True):
            size = 8 * math.prod(event)
            layout += [row * size * (length if entry else 1), entry * size]
        for size in [8 * math.prod(event) for event in loop.events]:
            layout += [2 * size, 0] if self.compensated else [size * length, size]
        layout += [length, 1]
        return Plan(loop, shape, bool(self.compensated), np.array(layout, np.int64), stretched)

    def _loop(self, events: tuple[Shape, ...], varies: tuple[bool, ...]) -> _Compiled | None:
        if (events, varies) not in self._loops:
            found = None
            for longest in (LONGEST_UNROLLED, _LONGEST_VECTOR):
                try:
                    found = self._compiled(events, varies, longest)
                    break
                except (MemoryError, RecursionError):  # These may pass, and must not be remembered.
                    raise
                except Exception as failure:  # If it is a real error, NumPy raises it again.
                    self.failure = failure.with_traceback(None)
                if not any(len(e) == 1 and longest < e[0] <= _LONGEST_VECTOR for e in events):
                    break
            self._loops[events, varies] = found
        return self._loops[events, varies]

    def _compiled(self, events: Sequence[Shape], varies: Sequence[bool], longest: int) -> _Compiled:
        graph, arguments = Graph(self.optimistic), []
        for k, event in enumerate(events):
            if event and event[-1] > (longest if len(event) == 1 else LONGEST_UNROLLED):
                arguments.append(Traced(graph, graph.input(k, None, varies[k]), rolled=event))
                continue
            terms: Any = np.empty(event, object)
            terms.flat = [graph.input(k, j, varies[k]) for j in range(terms.size)]
            arguments.append(Traced(graph, terms))
        if self.optimistic:
            # A large matrix can only reach `squared_product`, whose caller answers for it.
            read = [a.rough_sum(-1) if a.rolled else a for a in arguments if len(a.rolled) < 2]
            graph.require_finite([term for a in read for term in a.flat_terms()])
        with np.errstate(all="raise"):
            returned, doubt = self.function(*arguments)
        results = [as_traced(result, graph) for result in returned]
        numbers = [[*map(graph.number, r.flat_terms())] * math.prod(r.rolled) for r in results]
        doubt = graph.mask(terms_of(doubt, graph))
        surprise = graph.surprise()
        marks = doubt, surprise, graph.apply("or", doubt, surprise)
        address = lay_out(events, numbers, marks, self.compensated)
        shapes = [result.shape for result in results]
        moving = [event for event, flag in zip(events, varies, strict=True) if flag]
        return _Compiled(address, shapes, max(map(math.prod, shapes + moving)))


def _runs(shape: Shape, batches: Sequence[Shape]) -> list[tuple[int, tuple[bool, ...]]]:
    """Merge neighbouring axes along which the same arguments vary: (length, which vary)."""
    padded = [(1,) * (len(shape) - len(batch)) + batch for batch in batches]
    axes = [(tuple(b[i] > 1 for b in padded), n) for i, n in enumerate(shape) if n > 1]
    groups = groupby(axes, key=lambda axis: axis[0])
    return [(math.prod(n for _, n in group), varies) for varies, group in groups]


def vectorised(function: Callable[..., Any]) -> Callable[..., Any]:
    """Decorate a function of float64 scalars that returns one array, or a tuple of them.

    In a trace it is a subroutine, and on arrays it is a loop of its own. It reports no
    floating-point errors.
    """

    def quietly(*arguments: Any) -> Any:
        with np.errstate(all="ignore"):
            return function(*arguments)

    def traced(*arguments: Any) -> tuple[Sequence[Any], Any]:
        returned = control.call(quietly, *arguments)
        return returned if type(returned) is tuple else [returned], False

    kernel = Kernel(traced, (0,) * function.__code__.co_argcount, optimistic=False)

    @wraps(function)
    def apply(*arguments: Any) -> Any:
        if graph_of(arguments):
            return control.call(quietly, *arguments)
        arrays = [np.asarray(a, np.float64)[()] for a in arguments]
        if (plan := kernel.plan(arrays)) is None:
            return quietly(*arrays)
        results = [result[()] for result in plan(arrays)[0]]
        return tuple(results) if len(results) > 1 else results[0]

    return apply
