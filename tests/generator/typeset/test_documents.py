"""Whole pages: what they hold, and that both engines set them without overflow."""

import json
import re
from dataclasses import replace

import pytest

from expfam_generator.card.cells import ROWS
from expfam_generator.typeset import markdown, pdf, tex
from expfam_generator.typeset.formula.lines import COLUMN
from expfam_generator.typeset.formula.measure import width
from expfam_generator.typeset.page import Page, build_page
from expfam_generator.verify.model import Check, Report, Verdict
from support.card_text import ROOT
from support.pages import (
    ENGINES,
    STEMS,
    derivation_of,
    needs_pdflatex,
    needs_poppler,
    page_count,
    page_of,
    pdf_text,
    user_page,
    with_formulas,
)

# A4's width less a margin of 13 mm, in PostScript points, and half a point for rounding.
LEFT_EDGE, RIGHT_EDGE = 36.85 - 0.5, 595.3 - 36.85 + 0.5
GENERATED = ROOT / "generated" / "flash-cards"
# In pdflatex's log: a line that sticks out, anything it warns of, and a bitmap font.
TROUBLE = r"Overfull|Warning|\dpk>"


def pages_in(log):
    return int(re.search(r"\((\d+) pages?,", log.replace("\n", ""))[1])


@pytest.fixture(scope="module")
def pages():
    """Cards with errata, a prior, contours or tall rows, and cards that try the layout's limits."""
    stems = ("gamma", "normal", "poisson", "unit_variance_multivariate_normal")
    first, second = "a_name_" + "long" * 12, "and_another_" + "long" * 12
    wordy = user_page(
        name="N" * 64,
        title="W" * 120,
        notes="Many wide words. " * 58,
        parameters=f"{{{first}: positive, {second}: positive}}",
        natural=f"{{theta1: {first} - 1, theta2: -1/{second}}}",
    )
    decorated = user_page(
        parameters=r"""{shape: {domain: positive, symbol: "\\hat k'"}, """
        r"""scale: {domain: positive, symbol: '\boldsymbol{\ell}_{\min}^{*}'}}"""
    )
    tall = replace(wordy, rows=wordy.rows * 2)
    return [*map(page_of, stems), wordy, decorated, tall]


def test_a_page_has_every_row_with_its_verdicts():
    checks = (Check("kl", Verdict.PROVED, ""), Check("grad_F", Verdict.CHECKED, ""))
    rows = {row.key: row for row in build_page(derivation_of("normal"), Report(checks, ())).rows}
    assert {*ROWS, "fisher", "fisher_rao", "entropy", "prior"} <= rows.keys()
    assert list(rows)[:4] == ["pdf", "t", "k", "F"]
    assert {"mean", "variance", "hess_F"} <= rows.keys()
    assert (rows["kl"].verified, rows["natural_to_expectation"].verified) == ("proved", "checked")
    assert rows["mle"].verified == ""


def test_a_corrected_cell_points_to_its_erratum():
    page = page_of("rayleigh")
    (row,) = [row for row in page.rows if row.errata]
    erratum = page.errata[row.errata[0] - 1]
    assert (row.key, row.published) == ("G", "corrected")
    assert erratum.printed == (r"G ( \eta ) = -\log\eta",)
    assert erratum.right == row.lines
    assert "arXiv:0911.4863" in erratum.source


def test_a_page_survives_json():
    page = page_of("gamma")
    assert Page.from_json(json.loads(json.dumps(page.to_json()))) == page


@needs_pdflatex
def test_latex_sets_each_card_on_one_page_with_outline_fonts(pages):
    files = tex.booklet(pages)
    logs = {name: pdf.run_pdflatex(source)[1] for name, source in files.items()}
    logs["card"] = pdf.run_pdflatex(tex.flash_card(pages[-1]))[1]
    for log in logs.values():
        assert not re.search(TROUBLE, log), log[-2000:]
    counts = {name: pages_in(log) for name, log in logs.items()}
    assert counts["card"] == 1
    assert counts["booklet.tex"] == 2 + len(pages) + counts["errata.tex"]


@needs_pdflatex
def test_the_generated_booklet_has_one_page_for_each_card():
    log = pdf.run_pdflatex((GENERATED / "booklet.tex").read_text())[1]
    errata = pdf.run_pdflatex((GENERATED / "errata.tex").read_text())[1]
    assert not re.search(TROUBLE, log), log[-2000:]
    # The theory is one page, and so is the table of families.
    assert pages_in(log) == 2 + len(STEMS) + pages_in(errata)


def test_typst_sets_every_formula_of_the_generated_booklet():
    source = (GENERATED / "booklet.tex").read_text().replace("[3pt]", "")
    formulas = sorted(set(re.findall(r"^  \\formula\{(.*)\}$", source, re.MULTILINE)))
    assert len(formulas) > 10 * len(STEMS)
    assert page_count(pdf.run_typst([with_formulas(formulas)])) == 1


def test_a_tall_card_is_broken_for_a_wider_sheet():
    tall, low = page_of("normal"), page_of("poisson")
    assert tall.stretch > low.stretch == 1
    assert max(width(line) for row in tall.rows for line in row.lines) > COLUMN


def test_a_page_explains_only_the_functions_that_it_uses():
    assert page_of("gamma").glossary == r"$\psi$ is the digamma function."
    assert page_of("poisson").glossary == ""


@needs_pdflatex
def test_errata_compile_when_there_are_none():
    assert (
        pdf.run_pdflatex(tex.booklet([replace(page_of("poisson"), errata=())])["errata.tex"])[0][:5]
        == b"%PDF-"
    )


def test_typst_sets_each_card_on_one_page(pages):
    limits = [replace(page, errata=()) for page in pages[-3:]]
    assert page_count(pdf.run_typst(limits)) == 2 + len(limits)
    assert page_count(pdf.run_typst([page_of("gamma")])) == 1


@needs_poppler
@pytest.mark.parametrize("engine", ENGINES)
def test_nothing_leaves_the_page_or_is_left_as_markup(engine, pages, tmp_path):
    pdf.write_pdf(pages, tmp_path / "cards.pdf", engine)
    boxes = pdf_text(tmp_path / "cards.pdf", "-bbox")
    words = re.findall(r'xMin="(.*?)" .*? xMax="(.*?)" yMax="(.*?)">(.*?)</word>', boxes)
    assert len(words) > 2_000
    assert [w for w in words if float(w[0]) < LEFT_EDGE or float(w[1]) > RIGHT_EDGE] == []
    assert max(float(word[2]) for word in words) < 825
    assert [w for w in words if re.search(r"\\[a-z]|frac|#", w[3])] == []


def test_markdown_tables_are_rectangular_and_avoid_what_github_refuses(pages):
    cards = markdown.flash_cards(pages)
    for text in markdown.catalog(pages), markdown.errata(pages), *cards.values():
        assert r"\operatorname" not in text
        for table in re.findall(r"(?:^\|.*\n)+", text, re.MULTILINE):
            assert len({len(re.findall(r"(?<!\\)\|", line)) for line in table.splitlines()}) == 1
    rows = re.findall(r"^### ", markdown.errata(pages), re.MULTILINE)
    assert len(rows) == sum(len(page.errata) for page in pages)
    assert set(re.findall(r"\((flash-cards/.*?)\)", markdown.catalog(pages))) == cards.keys()


def test_typst_stands_in_for_a_missing_pdflatex(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    assert pdf.write_pdf([page_of("poisson")], tmp_path / "card.pdf") == "typst"
    with pytest.raises(pdf.PdfError, match="pdflatex is not installed"):
        pdf.write_pdf([page_of("poisson")], tmp_path / "card.pdf", "latex")


def test_typst_stands_in_for_a_pdflatex_that_lacks_a_package(monkeypatch, tmp_path):
    def fail(source):
        raise pdf.PdfError("File `xcolor.sty' not found")

    monkeypatch.setattr(pdf.shutil, "which", lambda name: name)
    monkeypatch.setattr(pdf, "run_pdflatex", fail)
    assert pdf.write_pdf([page_of("poisson")], tmp_path / "card.pdf") == "typst"
    assert (tmp_path / "card.pdf").read_bytes().startswith(b"%PDF")
    with pytest.raises(pdf.PdfError, match="xcolor"):
        pdf.write_pdf([page_of("poisson")], tmp_path / "card.pdf", "latex")


def test_a_missing_extra_gives_the_command_that_installs_it(monkeypatch, tmp_path):
    monkeypatch.setattr(pdf, "find_spec", lambda name: None)
    with pytest.raises(pdf.PdfError, match=re.escape('pip install ".[pdf]"')):
        pdf.write_pdf([page_of("poisson")], tmp_path / "card.pdf", "typst")


@needs_pdflatex
def test_a_failure_is_explained_and_leaves_the_old_file(tmp_path):
    page = page_of("poisson")
    faulty = replace(page, rows=(replace(page.rows[0], lines=(r"\nonesuch",)),))
    (tmp_path / "card.pdf").write_bytes(b"old")
    with pytest.raises(pdf.PdfError, match="Undefined control sequence"):
        pdf.write_pdf([faulty], tmp_path / "card.pdf", "latex")
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"old"]
