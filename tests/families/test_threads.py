"""Results do not depend on threads: on their number, on concurrent callers, or on a fork."""

import multiprocessing
import os
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import pytest

import expfam as ef
from expfam_runtime.parallel.blocks import BLOCK_ELEMENTS
from support import members
from support.catalog import Example, every_family


def question(name):
    """A member, a batch, data and weights; each array fills a few blocks and part of one more."""
    example = Example(name)
    rows = int(3.3 * BLOCK_ELEMENTS) // example.data[0].size
    x = example.data[example.rng.integers(len(example.data), size=rows)]
    batch = example.batch(example.others(5))[np.arange(rows) % 5]
    return example.member, batch, x, example.rng.uniform(0.5, 2, rows)


def answers(p, batch, x, weights):
    """The bytes of every result that is computed in blocks."""
    estimate = type(p).fit(x, weights=weights, **p.fixed)
    results = (p.logpdf(x), batch.logpdf(x), ef.kl(batch, p), p.sample(len(x), rng=0))
    return [np.asarray(each).tobytes() for each in (*results, *estimate.parameters.values())]


@every_family
def test_the_number_of_threads_changes_no_bit(name, monkeypatch):
    found = []
    for threads in ("1", "3"):
        monkeypatch.setenv("EXPFAM_NUM_THREADS", threads)
        found.append(answers(*question(name)))
    assert found[0] == found[1]


@every_family
def test_several_threads_may_share_new_members(name, monkeypatch):
    monkeypatch.setenv("EXPFAM_NUM_THREADS", "2")
    shared = question(name)
    with ThreadPoolExecutor(2) as callers:
        first, second = (callers.submit(answers, *shared) for _ in range(2))
    assert first.result() == second.result() == answers(*question(name))


def answers_for(names):
    return [answers(*question(name)) for name in names]


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_child_forked_from_a_busy_parent_gives_the_same_answers(monkeypatch):
    monkeypatch.setenv("EXPFAM_NUM_THREADS", "2")
    work = partial(answers_for, members.NAMES[::4])
    answers(*question("Normal"))  # the parent's pool now has threads, which no child inherits
    with ThreadPoolExecutor(1) as background:
        in_parent = background.submit(work)
        with multiprocessing.get_context("fork").Pool(1) as children:
            assert children.apply_async(work).get(timeout=300) == in_parent.result()
