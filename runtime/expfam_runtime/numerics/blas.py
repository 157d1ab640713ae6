"""Holding BLAS to one thread, for any number of concurrent callers."""

import os
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import cache
from typing import Any

THREAD_PREFIX = "expfam"


class _Hold:
    """The one limit that all holders share.

    threadpoolctl lets only the thread that set a limit lift it, and the first holder may not be
    the last to leave. So where other threads exist, a keeper thread does both.
    """

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.holders = 0
        self.limit = ExitStack()
        self.keeper = ThreadPoolExecutor(1, thread_name_prefix=THREAD_PREFIX)
        self.delegated = False

    def run(self, action: Callable[[], object]) -> None:
        if self.delegated:
            try:
                pending = self.keeper.submit(action)
            except RuntimeError:  # The interpreter is exiting, and the keeper has gone.
                pass
            else:
                pending.result()
                return
        action()


_hold = _Hold()


def _reset_after_fork() -> None:
    global _hold
    inherited, _hold = _hold, _Hold()
    inherited.limit.close()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_reset_after_fork)


@cache
def _controller() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")


def _others_may_call() -> bool:
    current = threading.current_thread()
    return any(
        t is not current and not t.name.startswith(THREAD_PREFIX) for t in threading.enumerate()
    )


@contextmanager
def held(in_worker: bool) -> Iterator[None]:
    """Hold BLAS to one thread until the last of the concurrent holders leaves."""
    hold = _hold
    with hold.lock:
        if hold.holders == 0:
            hold.delegated = in_worker or _others_may_call()
            hold.run(lambda: hold.limit.enter_context(_controller().limit(limits=1)))
        hold.holders += 1
    try:
        yield
    finally:
        with hold.lock:
            hold.holders -= 1
            if hold.holders == 0:
                hold.run(hold.limit.close)
