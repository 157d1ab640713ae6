"""The committed output is what the generator gives."""

from expfam_generator.command.output import is_marked
from support.command import ROOT, python, snapshot

GENERATED = ROOT / "generated"


def test_regenerating_gives_the_same_files(tmp_path, pytestconfig):
    # Cold in a fresh clone. After that, only what has changed is built again.
    kept = getattr(pytestconfig, "cache", None)
    cache = kept.mkdir("expfam") if kept else tmp_path / "cache"
    python("-m", "expfam_generator", "generate", cwd=tmp_path, EXPFAM_CACHE_DIR=cache)
    fresh, committed = snapshot(tmp_path / "generated"), snapshot(GENERATED)
    assert sorted(fresh) == sorted(committed), "run `make generate`"
    assert [name for name in fresh if fresh[name] != committed[name]] == [], "run `make generate`"


def test_every_file_that_has_content_carries_the_marker():
    files = {name: content for name, content in snapshot(GENERATED).items() if content}
    assert files
    assert [name for name, content in files.items() if not is_marked(content)] == []
