"""Keeping BLAS on the calling thread, where its overflows are seen and its sums keep one order.

MKL and the OpenMP builds of OpenBLAS have a limit for each thread, which that thread sets and
lifts. The others have one for the process, which the last thread to leave lifts.
"""

import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

from expfam_runtime.parallel import forks

# Only the setting of limits runs under this lock, so it has no order to get wrong.
_lock = threading.Lock()
_holders: set[int] = set()
_process_limits: dict[Any, int] = {}


@cache
def _libraries() -> list[Any]:
    import scipy.special  # noqa: F401  This loads SciPy's own BLAS, which is not found otherwise.
    from threadpoolctl import ThreadpoolController

    return list(ThreadpoolController().select(user_api="blas").lib_controllers)


def _is_per_thread(library: Any) -> bool:
    if library.internal_api == "openblas":
        return library.threading_layer == "openmp" and sys.platform != "win32"
    return bool(library.internal_api == "mkl")


def _set(library: Any, threads: int) -> None:
    # threadpoolctl ignores all but the first thread to set a shared limit, until that is cleared.
    clear = getattr(library, "clear_controlling_thread", lambda force: None)
    clear(force=True)
    library.set_num_threads(threads)
    clear(force=True)


def _restore(limits: dict[Any, int]) -> None:
    for library, threads in limits.items():
        if library.num_threads == 1:  # Any other number was set meanwhile, by the user.
            _set(library, threads)
    limits.clear()


@contextmanager
def single_threaded_blas() -> Iterator[None]:
    """Hold this thread's BLAS to one thread. Holds may nest, and may overlap between threads."""
    thread = threading.get_ident()
    if thread in _holders:
        yield
        return
    libraries = _libraries()
    own_limits: dict[Any, int] = {}
    try:
        with _lock:
            _holders.add(thread)
            for library in libraries:
                if (threads := library.num_threads or 1) > 1:
                    (own_limits if _is_per_thread(library) else _process_limits)[library] = threads
                    _set(library, 1)
        yield
    finally:
        with _lock:
            _holders.discard(thread)
            _restore(own_limits)
            if not _holders:
                _restore(_process_limits)


def is_held() -> bool:
    """Tell whether this thread is inside `single_threaded_blas`."""
    return threading.get_ident() in _holders


def _forget_other_threads() -> None:
    global _lock
    _lock = threading.Lock()
    _holders.intersection_update({threading.get_ident()})
    if not _holders:
        _restore(_process_limits)


forks.in_child(_forget_other_threads)
