"""The per-user folder, and the machine code that processes share through it."""

import math
import os

import pytest

from expfam_runtime import store
from support.command import python

_PROGRAM = """
import expfam as ef
from llvmlite import binding

compilations, emit = [], binding.TargetMachine.emit_object
binding.TargetMachine.emit_object = lambda *given: compilations.append(1) or emit(*given)
print(ef.Gamma(shape=2, scale=1).logpdf(3).hex(), len(compilations))
"""


@pytest.fixture(autouse=True)
def own_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("EXPFAM_CACHE_DIR", str(tmp_path))


def test_the_entries_used_longest_ago_go_and_other_files_stay(tmp_path, monkeypatch):
    monkeypatch.setattr(store, "MAX_BYTES", 2500)
    (tmp_path / "notes.json").write_text("x" * 5000)
    store.write("a", b"x" * 1000)
    store.write("b", b"x" * 1000)
    for path in tmp_path.iterdir():
        os.utime(path, (1, 1))
    store.read("a")
    store.write("c", b"x" * 1000)
    assert [key for key in "abc" if store.read(key)] == ["a", "c"]
    assert (tmp_path / "notes.json").exists()


@pytest.mark.skipif(not hasattr(os, "geteuid"), reason="files have no owner here")
def test_another_users_entry_is_not_read(monkeypatch):
    store.write("a", b"code")
    assert store.read("a") == b"code"
    monkeypatch.setattr(os, "geteuid", lambda own=os.geteuid(): own + 1)  # noqa: B008
    assert store.read("a") is None


def test_a_later_process_compiles_only_what_was_damaged(tmp_path):
    pytest.importorskip("llvmlite")

    def run():
        value, count = python("-c", _PROGRAM, EXPFAM_CACHE_DIR=tmp_path).stdout.split()
        return float.fromhex(value), int(count)

    value, count = run()
    assert value == pytest.approx(math.log(3) - 3, rel=1e-14)
    assert count > 1
    entry = min(tmp_path.iterdir())
    entry.write_bytes(entry.read_bytes()[:-9])
    assert run() == (value, 1)


def test_a_failed_write_leaves_nothing(tmp_path):
    store.write("a", b"old")
    (entry,) = tmp_path.iterdir()
    entry.unlink()
    entry.mkdir()
    store.write("a", b"new")
    assert [*tmp_path.iterdir()] == [entry]
