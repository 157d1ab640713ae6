import multiprocessing
import os
from pathlib import Path

import pytest

from expfam_generator.command import workers
from expfam_generator.command.failure import Failure
from support.jobs import obey


@pytest.fixture(autouse=True)
def two_processes(isolated, monkeypatch):
    monkeypatch.setenv("EXPFAM_NUM_THREADS", "2")


def run(*names):
    cards = [Path(name) for name in names]
    for card in cards:
        card.touch()
    return workers.run(obey, cards)


def test_one_card_needs_no_pool():
    (outcome,) = run("a")
    assert outcome.remarks[0] == str(os.getpid())


def test_several_cards_run_in_other_processes_with_one_blas_thread():
    outcomes = list(run("a", "b", "c"))
    assert sorted(outcome.path.name for outcome in outcomes) == ["a", "b", "c"]
    for outcome in outcomes:
        process, threads = outcome.remarks
        assert process != str(os.getpid())
        assert threads == "1"


def test_a_worker_that_dies_is_reported_with_its_card():
    with pytest.raises(Failure, match=r"worker process died.*: die"):
        list(run("die", "hang"))


def test_an_interrupt_stops_the_workers():
    before = set(multiprocessing.active_children())
    outcomes = run("hang", "a")
    assert next(outcomes).path.name == "a"
    with pytest.raises(KeyboardInterrupt):
        outcomes.throw(KeyboardInterrupt())
    assert set(multiprocessing.active_children()) <= before


def test_a_bad_thread_count_is_a_plain_error(monkeypatch):
    monkeypatch.setenv("EXPFAM_NUM_THREADS", "many")
    with pytest.raises(Failure, match="EXPFAM_NUM_THREADS must be a positive integer"):
        list(run("a", "b"))
