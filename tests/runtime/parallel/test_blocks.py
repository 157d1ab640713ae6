"""The block driver: order, determinism, and safety under threads and forks."""

import multiprocessing
import os
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from expfam_runtime.arithmetic import arbitrary
from expfam_runtime.parallel import blas
from expfam_runtime.parallel.blocks import map_blocks, reduce_blocks, rows_per_block
from expfam_runtime.precision import evaluate
from support.command import python


@pytest.fixture(autouse=True)
def three_threads(monkeypatch):
    monkeypatch.setenv("EXPFAM_NUM_THREADS", "3")


def test_blocks_cover_the_rows_in_order():
    assert map_blocks(lambda s: (s.start, s.stop), 10, 4) == [(0, 4), (4, 8), (8, 10)]
    assert map_blocks(lambda s: (s.start, s.stop), 0, 4) == [(0, 0)]
    assert rows_per_block(1) == 8 * rows_per_block(8)
    assert rows_per_block(1e9) == 1


def test_threads_take_part_and_inherit_the_error_state():
    together = threading.Barrier(3, timeout=20)

    def work(span):
        together.wait()
        return threading.get_ident(), np.geterr()["under"]

    with np.errstate(under="raise"):
        threads, states = zip(*map_blocks(work, 3, 1), strict=True)
    assert threading.get_ident() in threads
    assert set(states) == {"raise"}


def test_the_order_of_combining_does_not_depend_on_the_threads(monkeypatch):
    trees = set()
    for threads in ("1", "2", "5"):
        monkeypatch.setenv("EXPFAM_NUM_THREADS", threads)
        trees.add(reduce_blocks(lambda s: s.start, 101, 1, lambda a, b: (a, b)))
    assert len(trees) == 1
    assert reduce_blocks(lambda s: [s.start], 101, 1, list.__add__) == list(range(101))


def test_the_first_failure_is_raised():
    def work(span):
        if span.start >= 7:
            raise ValueError(f"row {span.start}")

    with pytest.raises(ValueError, match=r"row 7$"):
        map_blocks(work, 100, 1)


def test_nested_calls_run_inline():
    def work(span):
        return set(map_blocks(lambda _: threading.get_ident(), 9, 1)) == {threading.get_ident()}

    assert all(map_blocks(work, 6, 1))


def test_a_bad_thread_count_is_named(monkeypatch):
    monkeypatch.setenv("EXPFAM_NUM_THREADS", "many")
    with pytest.raises(ValueError, match="EXPFAM_NUM_THREADS"):
        map_blocks(lambda s: s, 4, 1)


def blas_threads(_=None):
    return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}


def test_blas_is_held_until_the_last_concurrent_caller_leaves():
    before = blas_threads()
    assert map_blocks(blas_threads, 1, 1, blas=True)[0] <= {1}
    inside, first_left = threading.Event(), threading.Event()

    def outlast(span):
        inside.set()
        first_left.wait(20)
        return blas_threads()

    def start_another(span):
        second = other.submit(map_blocks, outlast, 1, 1, blas=True)
        inside.wait(20)
        return second

    with ThreadPoolExecutor(1) as other:
        other.submit(int).result()
        (second,) = map_blocks(start_another, 1, 1, blas=True)
        first_left.set()
        assert second.result()[0] <= {1}
    assert blas_threads() == before


def through_every_rung(_=None):
    x = np.full(140_000, 1.0)
    x[::2000] = 1e-8
    x[[1, -1]] = 1e-40
    (got,) = evaluate(lambda xp, x: xp.exp(x) - 1, [x], [0], [0])
    return np.allclose(got, np.expm1(x), rtol=1e-11, atol=0)


def test_the_ladder_is_safe_from_several_threads_and_inside_arb():
    with ThreadPoolExecutor(4) as callers:
        assert all(callers.map(through_every_rung, range(8)))
    with arbitrary(64):
        assert through_every_rung()


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork")
def test_the_ladder_works_after_a_fork_taken_while_busy():
    with ThreadPoolExecutor(1) as other:
        busy = other.map(through_every_rung, range(5))
        with multiprocessing.get_context("fork").Pool(1) as children:
            assert children.apply_async(through_every_rung).get(timeout=60)
        assert all(busy)


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_fork_neither_waits_for_nor_inherits_what_another_thread_holds():
    from flint import ctx

    before = blas_threads(), ctx.prec
    inside, forked = threading.Event(), threading.Event()

    def hold():
        with arbitrary(999), blas.single_threaded_blas():
            inside.set()
            return forked.wait(60)

    with ThreadPoolExecutor(1) as other:
        outlasted_the_fork = other.submit(hold)
        inside.wait(60)
        with multiprocessing.get_context("fork").Pool(1) as children:
            forked.set()
            assert children.apply_async(settings).get(timeout=60) == before
            assert children.apply_async(through_every_rung).get(timeout=60)
    assert outlasted_the_fork.result()


def settings():
    from flint import ctx

    return blas_threads(), ctx.prec


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_fork_during_the_first_call_of_another_thread():
    code = """if True:
        import os, signal, sys, threading, time, expfam as ef
        call = lambda: ef.Gamma(shape=2, scale=3).mean
        threading.Thread(target=call).start()
        while "numpy" not in sys.modules:
            time.sleep(0.001)
        if not (child := os.fork()):
            signal.alarm(60)
            os._exit(int(call()))
        print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))
    """
    assert python("-c", code).stdout.split() == ["6"]


def test_an_interrupt_does_not_wait_for_a_helper_and_stops_its_loop_in_arb():
    caller = threading.get_ident()
    inside, returned, stopped = threading.Event(), threading.Event(), threading.Event()

    def work(span):
        if threading.get_ident() == caller:
            inside.wait(60)
            raise KeyboardInterrupt
        with arbitrary(200) as xp:
            x = xp.number(np.arange(1.0, 9))
            inside.set()
            if returned.wait(60):
                with pytest.raises(KeyboardInterrupt):
                    xp.exp(x)
                stopped.set()

    with pytest.raises(KeyboardInterrupt):
        map_blocks(work, 9, 1)
    returned.set()
    assert stopped.wait(60)
    assert through_every_rung()


class PerThreadLibrary(threading.local):
    internal_api, num_threads = "mkl", 4

    def set_num_threads(self, threads):
        self.num_threads = threads


def test_a_limit_that_is_per_thread_is_set_in_every_helper(monkeypatch):
    library, together = PerThreadLibrary(), threading.Barrier(3, timeout=60)
    monkeypatch.setattr(blas, "_libraries", lambda: [library])

    def work(span):
        together.wait()
        return library.num_threads

    assert map_blocks(work, 3, 1, blas=True) == [1, 1, 1]
    with blas.single_threaded_blas():
        assert map_blocks(work, 3, 1) == [1, 1, 1]
    assert map_blocks(work, 3, 1) == [4, 4, 4]


def test_a_limit_that_the_user_lifts_meanwhile_is_not_put_back():
    blas._libraries()
    before = blas_threads()
    users = threadpool_limits(1)
    with blas.single_threaded_blas():
        users.restore_original_limits()
    assert blas_threads() == before
