from pathlib import Path

import pytest

from expfam_generator.command import cache
from expfam_generator.command.cache import Cache
from expfam_runtime import store
from support.command import ROOT, write_card


@pytest.fixture
def card():
    return write_card(Path("a.yaml"))


@pytest.fixture
def sources(monkeypatch):
    """A small stand-in for the generator's own files."""
    root = Path("package")
    (root / "templates").mkdir(parents=True)
    (root / "stage.py").write_text("a")
    (root / "templates/page.tex.j2").write_text("a")
    monkeypatch.setattr(cache, "_source_folders", lambda: [root])
    return root


def remembered(card, value):
    return Cache().remember("kind", [card], lambda: value)


def test_a_result_follows_the_name_and_content_of_its_card(card):
    assert remembered(card, "first") == "first"
    assert remembered(card, "again") == "first"
    assert remembered(write_card(Path("elsewhere/a.yaml")), "moved") == "first"
    assert remembered(write_card(Path("b.yaml")), "renamed") == "renamed"
    assert remembered(write_card(card, F="theta"), "edited") == "edited"


def test_the_generator_and_the_runtime_both_count():
    expected = [ROOT / "generator/expfam_generator", ROOT / "runtime/expfam_runtime"]
    assert [folder.resolve() for folder in cache._source_folders()] == expected


@pytest.mark.parametrize("name", ["stage.py", "new.py", "templates/page.tex.j2"])
def test_a_change_to_the_code_or_a_template_counts(card, sources, name):
    remembered(card, "old")
    (sources / name).write_text("b")
    assert remembered(card, "new") == "new"


def test_another_version_of_a_tool_counts(card, monkeypatch):
    remembered(card, "old")
    version = cache._version
    monkeypatch.setattr(cache, "_version", lambda tool: "0" if tool == "sympy" else version(tool))
    assert remembered(card, "new") == "new"


@pytest.mark.parametrize("edited", ["a.yaml", "package/stage.py"])
def test_a_result_is_not_kept_if_its_input_was_edited_meanwhile(card, sources, edited):
    original = Path(edited).read_text()
    Cache().remember("kind", [card], lambda: Path(edited).write_text("edited"))
    Path(edited).write_text(original)
    assert remembered(card, "new") == "new"


@pytest.mark.parametrize(
    "damage",
    [
        lambda content: b"",
        lambda content: content[:-2],
        lambda content: b"\xff" * 80,
        lambda content: content.replace(b"old", b"odd"),
    ],
)
def test_a_damaged_entry_is_computed_again(card, damage):
    remembered(card, "old")
    (entry,) = store.folder().iterdir()
    entry.write_bytes(damage(entry.read_bytes()))
    assert remembered(card, "new") == "new"
    assert remembered(card, "newer") == "new"


def test_a_cache_that_cannot_be_written_is_harmless(card, monkeypatch):
    monkeypatch.setenv("EXPFAM_CACHE_DIR", str(card / "cache"))
    assert [remembered(card, value) for value in "ab"] == ["a", "b"]
