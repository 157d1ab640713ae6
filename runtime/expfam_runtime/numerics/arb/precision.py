"""Exclusive use of flint's working precision, which is one setting for the whole process."""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from expfam_runtime.numerics.blocks import inline

_lock = threading.RLock()

# A fork waits for the holder, so the child inherits neither a held lock nor a changed precision.
if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_lock.acquire, after_in_parent=_lock.release, after_in_child=_lock.release
    )


@contextmanager
def holding(bits: int) -> Iterator[None]:
    """Set the precision, keeping other threads out, and restore it afterwards."""
    # Blocks run inline meanwhile, since a worker that needed Arb would wait on this thread.
    with _lock, inline():
        from flint import ctx

        previous, ctx.prec = ctx.prec, bits
        try:
            yield
        finally:
            ctx.prec = previous
