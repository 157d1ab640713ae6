"""The commands, from the arguments to the files and messages."""

import json
import os
from dataclasses import replace
from pathlib import Path

import pytest

from expfam_generator import driver
from expfam_generator.command import cards, cli
from expfam_generator.typeset import deck, pdf
from support.command import ROOT, invoke, python, snapshot, write_card
from support.pages import HAS_TEX, deck_notes

WRONG_F = "theta - log(theta) + log(2)"
MISQUOTED = """\
published:
  source: A paper
  F: theta - log(theta)
  grad_F: 1 + 1/theta
"""


@pytest.fixture
def card():
    return write_card(Path("ramp.yaml"))


@pytest.fixture
def catalog(monkeypatch):
    """A catalog of two cards in the place of the real one."""
    folder = Path("catalog")
    write_card(folder / "ramp.yaml")
    write_card(folder / "long_slope.yaml", "LongSlope")
    for module in cards, cli:
        monkeypatch.setattr(module, "catalog", lambda: sorted(folder.iterdir()))
    return folder


def succeeds(*arguments):
    result = invoke(*arguments)
    assert result.exit_code == 0, result.output
    return result


def fails(*arguments):
    result = invoke(*arguments)
    assert result.exit_code == 1, result.output
    return result


def test_a_card_gives_a_module_and_a_flash_card(card):
    succeeds("generate", card, card.absolute(), "-o", "out")
    assert list(snapshot(Path("out"))) == ["ramp.py", "ramp.tex"]
    assert "0 files written, 2 unchanged" in succeeds("generate", card, "-o", "out").stdout
    write_card(card, "Renamed")
    succeeds("generate", card, "-o", "out")
    assert "class Renamed(" in Path("out/ramp.py").read_text(encoding="utf-8")


def test_a_warm_run_imports_no_sympy(card):
    succeeds("generate", card, "-o", "cold")
    warm = python("-X", "importtime", "-m", "expfam_generator", "generate", card, "-o", "warm")
    assert "command.cache" in warm.stderr
    assert "sympy" not in warm.stderr
    assert snapshot(Path("warm")) == snapshot(Path("cold"))


def test_the_users_own_module_is_not_overwritten(card):
    Path("ramp.py").write_text("mine = 1\n")
    before = snapshot(Path())
    assert "ramp.py was not written by expfam" in fails("generate", card, "-o", ".").stderr
    assert snapshot(Path()) == before


def test_the_catalog_gives_the_package_and_drops_a_removed_card(catalog, monkeypatch):
    succeeds("generate")
    succeeds("generate", write_card(Path("mine.yaml"), "Mine"), "-o", "generated/expfam")
    assert Path("generated/expfam/long_slope.py").exists()
    (catalog / "long_slope.yaml").unlink()
    succeeds("generate")
    files = {name for name, content in snapshot(Path("generated")).items() if content is not None}
    assert files == {
        *("catalog.md", "errata.md", "card.schema.json", "manifest.txt"),
        *(f"expfam/{name}" for name in ("__init__.py", "jax.py", "py.typed", "ramp.py")),
        *(f"expfam/{name}" for name in ("sklearn.py", "torch.py")),
        *(f"expfam/mine.{suffix}" for suffix in ("py", "tex")),
        *(f"flash-cards/{stem}.tex" for stem in ("ramp", "booklet", "errata")),
        "flash-cards/ramp.md",
    }
    assert "LongSlope" not in Path("generated/expfam/__init__.py").read_text(encoding="utf-8")
    # A warm run on the catalog takes the shared files from the cache too.
    monkeypatch.setattr(cli.layout, "_shared_files", None)
    assert "0 files written" in succeeds("generate").stdout


def test_a_card_cannot_take_the_name_of_a_shared_file(catalog):
    (catalog / "long_slope.yaml").rename(catalog / "booklet.yaml")
    assert "booklet.tex is not a card's to write" in fails("generate").stderr


def test_every_bad_card_is_reported_and_nothing_is_written(card, monkeypatch):
    monkeypatch.setenv("EXPFAM_NUM_THREADS", "2")
    Path("folder").mkdir()
    misspelt = write_card(Path("misspelt.yaml"), "Misspelt", F="theta - lgo(theta)")
    wrong = write_card(Path("wrong.yaml"), "Wrong", F=WRONG_F)
    said = fails("generate", card, "absent.yaml", "folder", misspelt, wrong, "-o", "out").stderr
    errors = [line for line in said.splitlines() if line.startswith("error: ")]
    starts = [
        "absent.yaml: no such file",
        "folder: is a folder",
        f"{misspelt}:8: F",
        f"{wrong}:8: F",
    ]
    for error, start in zip(errors, starts, strict=True):
        assert error.startswith(f"error: {start}")
    assert not Path("out").exists()


@pytest.mark.parametrize(
    ("path", "name", "message"),
    [
        ("other/ramp.yaml", "Other", "the file name ramp is taken by ramp.yaml"),
        ("other.yaml", "Ramp", "the class name Ramp is taken by ramp.yaml"),
    ],
)
def test_two_cards_cannot_share_a_name(card, path, name, message):
    assert message in fails("generate", card, write_card(Path(path), name)).stderr


def test_output_that_cannot_be_a_folder_is_refused(card):
    assert "ramp.yaml is not a folder" in fails("generate", card, "-o", card / "out").stderr


def test_a_fault_in_a_stage_names_the_card_and_the_stage(card, monkeypatch):
    monkeypatch.setattr(driver, "derive", lambda card: 1 / 0)
    said = fails("generate", card).stderr
    assert "ramp.yaml: internal error while deriving: ZeroDivisionError" in said


def test_remarks_are_shown_also_from_the_cache(card, monkeypatch):
    derive = driver.derive
    monkeypatch.setattr(driver, "derive", lambda card: replace(derive(card), remarks=("slow",)))
    for _ in "cold", "warm":
        assert "note: ramp.yaml: slow" in succeeds("generate", card).stderr


def test_verify_does_not_trust_the_cache(card, monkeypatch):
    succeeds("generate", card)
    monkeypatch.setattr(driver, "verify_card", lambda derivation: 1 / 0)
    assert "FAILED" in fails("verify", card).stdout


def test_verify_prints_json_also_when_cards_fail(card):
    misquoted = write_card(Path("misquoted.yaml"), "Misquoted", more=MISQUOTED)
    wrong = write_card(Path("wrong.yaml"), "Wrong", F=WRONG_F)
    entries = json.loads(fails("verify", "--json", card, misquoted, wrong).stdout)
    published = {entry["row"]: entry["verdict"] for entry in entries if entry["published"]}
    assert published == {"F": "proved", "grad_F": "refuted"}
    failed = [entry["family"] for entry in entries if entry["verdict"] == "failed"]
    assert failed == ["Misquoted", "Wrong"]
    ours = {entry["row"] for entry in entries if entry["family"] == "Ramp"}
    assert {"mass", "grad_F", "kl"} <= ours


def test_verify_shows_a_declared_erratum_and_passes():
    declared = MISQUOTED.replace("1 + 1/theta", "{printed: 1 + 1/theta, erratum: The sign.}")
    said = succeeds("verify", write_card(Path("ramp.yaml"), more=declared)).stdout
    assert "Ramp, grad_F: refuted" in said
    assert "1 proved, 1 refuted" in said.splitlines()[-1]


@pytest.mark.parametrize(("engine", "program"), [("latex", "pdflatex"), ("typst", "Typst")])
def test_pdf_says_which_engine_it_used(card, engine, program):
    if engine == "latex" and not HAS_TEX:
        pytest.skip("pdflatex or xcolor is absent")
    assert program in succeeds("pdf", card, "-o", "new/a.pdf", "--engine", engine).stdout
    assert Path("new/a.pdf").read_bytes().startswith(b"%PDF-")


def test_pdf_reports_a_missing_engine(card, monkeypatch):
    monkeypatch.setenv("PATH", "")
    assert "pdflatex is not installed" in fails("pdf", card, "--engine", "latex").stderr


def test_pdf_does_not_replace_another_kind_of_file(card):
    assert "ramp.yaml exists and is not a PDF" in fails("pdf", "-o", card).stderr


def test_pdf_takes_families_by_name_and_gives_a_study_edition(catalog, monkeypatch):
    sources = []
    monkeypatch.setattr(pdf, "run_pdflatex", lambda source: (sources.append(source) or b"", ""))
    succeeds("pdf", "LongSlope", "long_slope", "--study", "--engine", "latex")
    assert "LongSlope" in sources[0]
    assert "Verified" not in sources[0]
    assert "no such file or family; did you mean `ramp`" in fails("pdf", "rampe").stderr


def test_a_deck_is_rebuilt_in_place_with_the_same_notes(card, monkeypatch):
    file = Path("new/a.apkg")
    said = succeeds("deck", card, "-o", file).stdout
    before = deck_notes(file.read_bytes())
    assert f"{len(before)} questions from 1 flash card" in said
    edited = write_card(Path("moved.yaml"), more="title: Slope\n")
    succeeds("deck", edited, "-o", file)
    after = deck_notes(content := file.read_bytes())
    assert after.keys() == before.keys()
    assert all("Slope" in note["flds"] for note in after.values())

    def full(*paths):
        raise OSError("disk full")

    monkeypatch.setattr(os, "replace", full)
    assert "cannot write to" in fails("deck", card, "-o", file).stderr
    assert snapshot(file.parent) == {"a.apkg": content}


def test_deck_refuses_before_it_builds(card, monkeypatch):
    monkeypatch.setattr(cli.batch, "build_all", None)
    assert "ramp.yaml exists and is not an Anki deck" in fails("deck", "-o", card).stderr
    monkeypatch.setattr(deck, "find_spec", lambda name: None)
    assert 'pip install ".[anki]"' in fails("deck").stderr


def test_list_has_a_line_for_each_card():
    lines = succeeds("list").stdout.splitlines()[1:]
    assert len(lines) == len(list((ROOT / "catalog").glob("*.yaml")))
    assert ["Binomial", "p,", "[n]", "count,", "x", "<=", "n"] in [line.split() for line in lines]


@pytest.mark.parametrize("name", ["LongSlope", "long_slope", "LONGSLOPE", "long_slope.yaml"])
def test_show_takes_a_class_name_or_a_stem(catalog, name):
    said = succeeds("show", name).stdout
    assert said.startswith("LongSlope")
    assert "theta - log(theta)" in said


def test_show_suggests_a_near_name(catalog):
    assert "did you mean `LongSlope`?" in fails("show", "longslop").stderr
