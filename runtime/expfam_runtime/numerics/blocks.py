"""The one driver for work on many rows: cache-sized blocks on a shared pool of threads.

Block boundaries and the order of combining depend only on the number of rows, never on the number
of threads, so results are the same bit for bit on every machine size.
"""

import contextvars
import ctypes
import math
import os
import sys
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import cache
from typing import TypeVar

from expfam_runtime.errors import InputError
from expfam_runtime.numerics.blas import THREAD_PREFIX, held

T = TypeVar("T")

# 256 KiB of float64: a formula's live temporaries fit in a 1-2 MiB L2 cache, and one NumPy pass
# lasts long enough (5-50 microseconds) to pay for handing over the GIL.
BLOCK_ELEMENTS = 32768
# `reduce_blocks` holds this many unmerged results per thread; fewer would leave threads idle at
# the end of each batch.
_RESULTS_PER_THREAD = 8


class _Shared:
    """The process-wide state, replaced in a forked child, which inherits no threads."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.pool: ThreadPoolExecutor | None = None
        self.pool_size = 0


_shared = _Shared()
_inside_worker = contextvars.ContextVar("inside_worker", default=False)


def _reset_after_fork() -> None:
    global _shared
    _shared = _Shared()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_reset_after_fork)


def thread_count() -> int:
    """Return EXPFAM_NUM_THREADS if it is set, and otherwise the number of usable CPUs."""
    setting = os.environ.get("EXPFAM_NUM_THREADS", "").strip()
    if setting:
        if not setting.isdecimal() or int(setting) < 1:
            raise InputError(f"EXPFAM_NUM_THREADS must be a positive integer, not {setting!r}")
        return int(setting)
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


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


def single_threaded_blas() -> AbstractContextManager[None]:
    """Hold BLAS to one thread. The last of several concurrent holders restores the setting."""
    return held(_inside_worker.get())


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


def _recruit(task: Callable[[], None], count: int) -> list[Future[None]]:
    """Offer `task` to `count` pool threads, each with the caller's context (NumPy's errstate)."""
    shared = _shared
    with shared.lock:
        if shared.pool is None or shared.pool_size < count:
            if shared.pool is not None:
                shared.pool.shutdown(wait=False)
            shared.pool_size = max(count, thread_count() - 1)
            shared.pool = ThreadPoolExecutor(shared.pool_size, thread_name_prefix=THREAD_PREFIX)
        try:
            return [shared.pool.submit(contextvars.copy_context().run, task) for _ in range(count)]
        except RuntimeError:  # The interpreter is exiting; the caller does the work alone.
            return []


def _run(work: Callable[[slice], T], starts: range, n: int) -> list[T]:
    """Run the blocks that begin at `starts`, with the caller taking part."""
    threads = 1 if len(starts) < 2 or _inside_worker.get() else min(thread_count(), len(starts))
    if threads == 1:
        return [work(slice(start, min(start + starts.step, n))) for start in starts]

    results: dict[int, T] = {}
    failures: dict[int, BaseException] = {}
    pending, lock = iter(starts), threading.Lock()

    def drain() -> None:
        _inside_worker.set(True)
        while not failures:
            with lock:
                start = next(pending, None)
            if start is None:
                return
            try:
                results[start] = work(slice(start, min(start + starts.step, n)))
            except BaseException as failure:
                failures[start] = failure

    helpers = _recruit(drain, threads - 1)
    try:
        contextvars.copy_context().run(drain)
    finally:
        for helper in helpers:
            if not helper.cancel():
                helper.result()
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
