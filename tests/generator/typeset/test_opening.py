"""The booklet's first pages, and its study edition."""

import re
from dataclasses import replace
from types import SimpleNamespace

import pytest

from expfam_generator.typeset import contents, pdf, tex
from expfam_generator.typeset.cells import Cells
from expfam_generator.typeset.model import Summary
from expfam_generator.typeset.summary import summary
from support.pages import ENGINES, card_of, needs_pdflatex, needs_poppler, page_of, pdf_text


def summary_of(stem):
    return summary(Cells(SimpleNamespace(card=card_of(stem), conjugacy=None)))


def entries(table):
    return [e for sheet in table.sheets for column in sheet for _, group in column for e in group]


def many(count):
    """Short cards on every kind of support, with the first as the prior of all."""
    page, supports = page_of("poisson"), list(contents.SUPPORTS)
    page = replace(page, rows=page.rows[:1], figure=None, errata=())
    return [
        replace(
            page,
            title=f"Law{number:03} distribution",
            summary=Summary(supports[number % len(supports)], ("x",), "Law001 distribution"),
        )
        for number in range(1, count + 1)
    ]


def test_each_kind_of_support_is_told_apart():
    stems = "binomial poisson beta pareto hurdle_gamma normal von_mises multinomial dirichlet"
    stems += " isotropic_normal complex_normal wishart normal_gamma"
    assert [summary_of(stem).support for stem in stems.split()] == list(contents.SUPPORTS)


def test_a_summary_has_the_prior_and_needs_no_abbreviation():
    assert page_of("poisson").summary == Summary("integers", ("x",), "Gamma distribution")
    assert "x" in summary_of("unit_variance_softplus_normal").statistic[0].replace(r"\exp", "")


@pytest.mark.parametrize(("count", "columns"), [(1, [1]), (12, [1]), (90, [2]), (300, [2] * 3)])
def test_the_table_lists_each_card_once_with_its_page(count, columns):
    table = contents.table(many(count))
    assert [*map(len, table.sheets)] == columns
    listed = sorted((e.name, e.page, e.prior, e.prior_page) for e in entries(table))
    assert listed == [(f"Law{n:03}", n, "Law001", 1) for n in range(1, count + 1)]


def test_a_statistic_too_long_to_read_is_left_to_the_card():
    page = replace(many(1)[0], summary=Summary("line", ("x", " + ".join("x" * 20)), ""))
    assert entries(contents.table([page]))[0].statistic == ()


@needs_pdflatex
def test_a_booklet_of_one_card_compiles():
    assert "(3 pages" in pdf.run_pdflatex(tex.booklet(many(1))["booklet.tex"])[1].replace("\n", "")


@needs_poppler
@pytest.mark.parametrize("engine", ENGINES)
def test_a_long_table_gives_the_page_on_which_each_card_is(engine, tmp_path):
    pdf.write_pdf(many(130), tmp_path / "a.pdf", engine)
    theory, first, second, *cards = pdf_text(tmp_path / "a.pdf", "-layout").split("\f")[:-1]
    assert "Expectation parameters" in theory
    listed = re.findall(r"(Law\d+) +\S+ +Law001 +(\d+)", first + second)
    assert sorted(listed) == [(card.split()[0], card.split()[-1]) for card in cards]
    assert len(listed) == 130


@needs_poppler
@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("stems", [["gamma"], ["gamma", "poisson"]])
def test_the_study_edition_has_every_row_and_no_verdict(engine, stems, tmp_path):
    pdf.write_pdf([*map(page_of, stems)], tmp_path / "a.pdf", engine, study=True)
    text = pdf_text(tmp_path / "a.pdf")
    assert text.count("\f") == (4 if stems[1:] else 1)
    assert not re.findall(r"(?i)verified|published|proved|checked|corrected|errata|printed", text)
    assert text.count("Carrier measure") == text.count("KL divergence") == len(stems)
