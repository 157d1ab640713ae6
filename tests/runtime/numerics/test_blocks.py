"""The block driver: order, determinism, and safety under threads and forks."""

import multiprocessing
import os
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from threadpoolctl import threadpool_info

from expfam_runtime.numerics import arbitrary, evaluate, map_blocks, reduce_blocks, rows_per_block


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
