"""Forking while another thread is in the middle of a call."""

import importlib
import os
import threading
import time
from collections.abc import Callable

# The packages that a call may import on first use.
_IMPORTED_LATE = {
    "expfam",
    "expfam_runtime",
    "numpy",
    "scipy",
    "flint",
    "llvmlite",
    "threadpoolctl",
    "tqdm",
}
# Ample for any of those imports, so that a stuck one cannot hold a fork for ever.
_LONGEST_IMPORT_SECONDS = 10

#: Held round a step that a child could neither finish nor undo, so that a fork waits for it. No
#: other code of ours runs under it, so it has no order to get wrong.
indivisible = threading.Lock()


def in_child(reset: Callable[[], object]) -> None:
    """Have a forked child call `reset`, to drop the state of threads that it does not inherit."""
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(after_in_child=reset)


def _finish_imports() -> None:
    """A child would wait for ever on a module that another thread had half imported."""
    importing = getattr(getattr(importlib, "_bootstrap", None), "_module_locks", {})
    deadline = time.monotonic() + _LONGEST_IMPORT_SECONDS
    while time.monotonic() < deadline and any(
        name.partition(".")[0] in _IMPORTED_LATE
        and getattr(lock(), "owner", None) not in (None, threading.get_ident())
        for name, lock in importing.copy().items()
    ):
        time.sleep(0.005)


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_finish_imports)
    # The later of two is run first, so no import can begin while the fork waits for the lock.
    os.register_at_fork(
        before=indivisible.acquire,
        after_in_parent=indivisible.release,
        after_in_child=indivisible.release,
    )
