"""Running one job for each of many cards, in parallel processes."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import ProcessPoolExecutor, as_completed
from concurrent.futures.process import BrokenProcessPool
from pathlib import Path

from expfam_generator.command.failure import Failure
from expfam_generator.outcome import Outcome

Job = Callable[[Path], Outcome]

_THREAD_SETTINGS = (
    *("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"),
    "EXPFAM_NUM_THREADS",
)
# A process pool on Windows refuses more.
_MOST_PROCESSES = 61


def run(job: Job, cards: Sequence[Path]) -> Generator[Outcome, None, None]:
    """Yield each card's outcome as it comes. Closing the generator stops the work at once."""
    count = _process_count(len(cards))
    if count <= 1:
        yield from map(job, cards)
        return
    others = set(multiprocessing.active_children())
    # Spawning is safe beside threads, and is the same on every platform.
    context = multiprocessing.get_context("spawn")
    futures = {}
    with ProcessPoolExecutor(count, context, _prepare_worker) as pool:
        try:
            # A long card tends to be slow, and one started last would leave the other cores idle.
            for card in sorted(cards, key=lambda card: -card.stat().st_size):
                futures[pool.submit(job, card)] = card
            # The pool sees a worker die only if some submission came after that worker's start.
            pool.submit(int)
            for future in as_completed(futures):
                yield future.result()
        except BrokenProcessPool:
            lost = [str(card) for future, card in futures.items() if future.exception()]
            raise Failure(
                "a worker process died, perhaps for lack of memory, "
                f"while on one of: {', '.join(lost[:count])}"
            ) from None
        except BaseException:
            for worker in set(multiprocessing.active_children()) - others:
                worker.terminate()
            raise


def _process_count(cards: int) -> int:
    if cards <= 1:
        return cards
    from expfam_runtime.parallel.cores import thread_count

    try:
        return min(cards, thread_count(), _MOST_PROCESSES)
    except ValueError as error:
        raise Failure(str(error)) from None


def _prepare_worker() -> None:
    """Runs before the worker imports NumPy, which is when BLAS reads its settings."""
    os.environ.update(dict.fromkeys(_THREAD_SETTINGS, "1"))
    # Ctrl-C reaches the whole process group; the parent alone answers it.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_end_with_parent, daemon=True).start()


def _end_with_parent() -> None:
    """A pool's worker would otherwise wait for ever on a parent that was killed."""
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)
