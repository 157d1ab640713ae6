"""A card's words stay text in every language."""

from dataclasses import replace

import pytest

from expfam_generator.typeset import markdown, tex
from expfam_generator.typeset.pdf import write_pdf
from expfam_generator.typeset.text import latex_text, typst_string
from support.pages import ENGINES, needs_poppler, page_of, pdf_text

SIGNS = r"""100% a_b #1 R&D $5 {x} \input{y} ~z^2 <i> |j| "k" *l* @m [n] //o"""
LETTERS = "Lévy Čencov Erdős Gauß Ørsted naïve ñ ą α Ω ά µ x² ½ – — “q” … ≤ € Чебышёв 正态 عربى 🎲"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("50% of a_b & #c", r"50\% of a\_b \& \#c"),
        (r"\end{x}", r"\textbackslash{}end\{x\}"),
        ("Lévy", r"L{\'{e}}vy"),
        ("Le\u0301vy", r"L{\'{e}}vy"),
        ("α–β", r"\ensuremath{\alpha}--{}\ensuremath{\beta}"),
        ("a--b", "a-{}-b"),
        ("two\n\nlines", "two lines"),
        ("正", r"\codepoint{6B63}"),
    ],
)
def test_latex_escapes(text, expected):
    assert latex_text(text) == expected


def test_typst_escapes():
    assert typst_string('a "b" \\ #c\n') == r'"a \"b\" \\ #c "'


@needs_poppler
@pytest.mark.parametrize("engine", ENGINES)
def test_signs_come_out_as_typed(engine, tmp_path):
    page = replace(page_of("poisson"), title="A_b 5% #c", notes=SIGNS, figure=None)
    write_pdf([page], tmp_path / "card.pdf", engine)
    text = "".join(pdf_text(tmp_path / "card.pdf", "-raw").split())
    assert "A_b5%#c" in text
    assert "".join(SIGNS.split()) in text


@pytest.mark.parametrize("engine", ENGINES)
def test_no_character_fails_the_build(engine, tmp_path):
    every = "".join(map(chr, [*range(0x600), *range(0x1E00, 0x2300)]))
    base = page_of("poisson")
    erratum = replace(base.errata[0], source=SIGNS + LETTERS, remark=SIGNS + LETTERS)
    pages = [
        replace(base, title=SIGNS + LETTERS, notes=every[start : start + 1000], errata=(erratum,))
        for start in range(0, len(every), 1000)
    ]
    assert write_pdf(pages, tmp_path / "cards.pdf", engine) == engine
    assert tex.flash_card(pages[0]).isascii()


def test_markdown_keeps_its_tables_whole():
    page = replace(page_of("poisson"), title="a | b <c> *d* $e$")
    index = next(line for line in markdown.catalog([page]).splitlines() if "[`Poisson`]" in line)
    assert r"a \| b \<c\> \*d\* \$e\$" in index
