"""The one driver for work on many rows: cache-sized blocks on a shared pool of threads.

Block boundaries and the order of combining depend only on the number of rows, never on the number
of threads, so results are the same bit for bit on every machine size.
"""

import contextvars
import ctypes
import math
import sys
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from functools import cache, lru_cache
from typing import TypeVar

from expfam_runtime.parallel import forks
from expfam_runtime.parallel.blas import is_held
from expfam_runtime.parallel.blas import single_threaded_blas as single_threaded_blas
from expfam_runtime.parallel.cores import thread_count as thread_count

T = TypeVar("T")

# 256 KiB of float64: a formula's live temporaries fit in a 1-2 MiB L2 cache, and one NumPy pass
# lasts long enough (5-50 microseconds) to pay for handing over the GIL.
BLOCK_ELEMENTS = 32768
# `reduce_blocks` holds this many unmerged results per thread; fewer would leave threads idle at
# the end of each batch.
_RESULTS_PER_THREAD = 8
# Windows delivers Ctrl-C only between waits.
_WAIT_SECONDS = 0.2

_inside_worker = contextvars.ContextVar("inside_worker", default=False)
# Not empty once the caller for whom this thread works has been interrupted.
_abandoned = contextvars.ContextVar[Sequence[bool]]("abandoned", default=())


def stop_if_abandoned() -> None:
    """End a helper's block if its caller was interrupted. A long loop calls this at each turn."""
    if _abandoned.get():
        raise KeyboardInterrupt


def rows_per_block(cost_per_row: float = 1) -> int:
    """Return how many rows make a block, given the float64 elements that one row occupies."""
    return max(1, int(BLOCK_ELEMENTS // max(cost_per_row, 1)))


def rows_per_light_block(n: int, cost_per_row: float = 1) -> int:
    """Return longer blocks for many rows, where the work is a few quick passes.

    Two threads are slower than one unless a pass lasts well beyond the time that waking takes.
    """
    rows = rows_per_block(cost_per_row)
    return min(max(rows, math.ceil(n / 4)), 4 * rows)


@contextmanager
def inline() -> Iterator[None]:
    """Run blocks on the calling thread only, as a caller that holds a lock must."""
    token = _inside_worker.set(True)
    try:
        yield
    finally:
        _inside_worker.reset(token)


@cache
def _keep_temporaries_on_heap() -> None:
    """Stop glibc from returning each block's temporaries to the kernel.

    It maps every allocation above 128 KiB afresh, at a page fault per 4 KiB, until one such block
    is freed; it then raises that threshold to the freed size, and its trim threshold to twice
    that. These pages are never touched, so they cost no memory.
    """
    if sys.platform == "linux":
        libc = ctypes.CDLL(None)  # Called directly, so that tracemalloc reports no false peak.
        libc.malloc.restype = ctypes.c_void_p
        libc.free(ctypes.c_void_p(libc.malloc(31 << 20)))  # The threshold stops at 32 MiB.


@lru_cache(maxsize=1)
def _pool(size: int) -> ThreadPoolExecutor:
    """The helpers. Those of a pool of another size end when it is dropped."""
    return ThreadPoolExecutor(size, thread_name_prefix="expfam")


forks.in_child(_pool.cache_clear)


def _run(work: Callable[[slice], T], starts: range, n: int) -> list[T]:
    """Run the blocks that begin at `starts`, with the caller taking part."""

    def block(start: int) -> T:
        stop_if_abandoned()
        return work(slice(start, min(start + starts.step, n)))

    threads = 1 if len(starts) < 2 or _inside_worker.get() else thread_count()
    if threads == 1:
        return [block(start) for start in starts]

    results: dict[int, T] = {}
    failures: dict[int, Exception] = {}
    abandoned: list[bool] = []
    pending, blas = iter(list(starts)), is_held()

    def drain() -> None:
        _inside_worker.set(True)
        _abandoned.set(abandoned)
        with single_threaded_blas() if blas else nullcontext():
            while not failures and (start := next(pending, None)) is not None:
                try:
                    results[start] = block(start)
                except Exception as failure:
                    failures[start] = failure

    helpers = []
    try:
        with suppress(RuntimeError):  # The interpreter is exiting; the caller does the work alone.
            for _ in range(min(threads, len(starts)) - 1):
                # Each gets the caller's context, which holds NumPy's errstate.
                helpers.append(_pool(threads - 1).submit(contextvars.copy_context().run, drain))
        contextvars.copy_context().run(drain)
        for helper in helpers:
            if not helper.cancel():
                while not helper.done():
                    wait([helper], _WAIT_SECONDS)
                helper.result()
    except BaseException:
        abandoned.append(True)  # The helpers stop by themselves, and are not waited for.
        raise
    if failures:
        # Blocks start in order, so this is the failure that a single thread would have met.
        raise failures[min(failures)]
    return [results[start] for start in starts]


def _prepared(n: int, rows: int, blas: bool) -> AbstractContextManager[None]:
    if n > rows:
        _keep_temporaries_on_heap()
    return single_threaded_blas() if blas else nullcontext()


def map_blocks(work: Callable[[slice], T], n: int, rows: int, *, blas: bool = False) -> list[T]:
    """Call `work` on consecutive slices of `rows` rows, and return the results in order.

    With `n == 0` it is called once, on an empty slice. Workers inherit the caller's `np.errstate`.
    Set `blas` if the work multiplies matrices, to hold BLAS to one thread meanwhile.
    """
    if n <= rows and not blas:
        return [work(slice(0, n))]
    with _prepared(n, rows, blas):
        return _run(work, range(0, max(n, 1), rows), n)


def reduce_blocks(
    work: Callable[[slice], T],
    n: int,
    rows: int,
    combine: Callable[[T, T], T],
    *,
    blas: bool = False,
) -> T:
    """Like `map_blocks`, but merge the results in a balanced tree, holding only a few at once."""
    if n <= rows:
        return map_blocks(work, n, rows, blas=blas)[0]
    starts = range(0, n, rows)
    batch = _RESULTS_PER_THREAD * thread_count()
    # A binary counter: each entry is the merge of `size` consecutive blocks.
    merged: list[tuple[int, T]] = []
    with _prepared(n, rows, blas):
        for first in range(0, len(starts), batch):
            for result in _run(work, starts[first : first + batch], n):
                size = 1
                while merged and merged[-1][0] == size:
                    result, size = combine(merged.pop()[1], result), 2 * size
                merged.append((size, result))
        result = merged.pop()[1]
        while merged:
            result = combine(merged.pop()[1], result)
    return result
