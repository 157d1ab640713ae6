"""Exclusive use of flint's working precision, which is one setting for the whole process.

This is the only lock of the runtime under which other code runs, and its holder never waits for
another thread. So no two threads can wait for each other.
"""

import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from expfam_runtime.parallel import blocks, forks

_lock = threading.RLock()
# flint's precision and series length from before each hold that is now open, outermost first.
_previous: list[tuple[int, int]] = []


@contextmanager
def holding(bits: int) -> Iterator[None]:
    """Set the precision, keeping other threads out, and restore it afterwards."""
    from flint import ctx

    # Blocks run inline meanwhile, since a helper that needed Arb would wait on this thread.
    with _lock, blocks.inline():
        blocks.stop_if_abandoned()
        depth, previous = len(_previous), ctx.prec
        try:
            _previous.append((previous, ctx.cap))
            ctx.prec = bits
            yield
        finally:
            ctx.prec = previous
            del _previous[depth:]


def _forget_other_threads() -> None:
    global _lock
    if _lock.acquire(blocking=False):  # It is free, or held by the thread that forked.
        _lock.release()
        return
    _lock = threading.RLock()
    if _previous:
        ctx = sys.modules["flint"].ctx
        ctx.prec, ctx.cap = _previous[0]
        _previous.clear()


forks.in_child(_forget_other_threads)
