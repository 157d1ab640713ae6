"""LaTeX into Typst, where the two would read the same signs differently."""

import pytest

from expfam_generator.card.symbols import DECORATIONS, GREEK, SIGNS, safe_symbol
from expfam_generator.typeset.formula.notation import Glyph
from expfam_generator.typeset.formula.typst import translated
from expfam_generator.typeset.pdf import write_pdf
from support.pages import ENGINES, needs_poppler, pdf_text, with_formulas


@pytest.mark.parametrize(
    ("latex", "expected"),
    [
        ("x_{i}!", '$attach(x, br: i) class("closing", excl)$'),
        ("a/b", '$a class("normal", slash) b$'),
        (r"\frac{f(a, b)}{2}", r"$frac(f \( a \, b \), 2)$"),
        (r"\psi'_{d}", "$attach(psi, tr: prime, br: d)$"),
        (r"\begin{pmatrix} a & b \\ c & d \end{pmatrix}", "$mat(a, b ; c, d)$"),
        (r"a\text{ in 5\% }b", '$a#word(" in 5% ");b$'),
    ],
)
def test_translations(latex, expected):
    assert translated(latex) == expected


def test_an_unknown_command_is_an_error():
    with pytest.raises(ValueError, match="nonesuch"):
        translated(r"\nonesuch")


@needs_poppler
@pytest.mark.parametrize("engine", ENGINES)
def test_every_command_of_a_symbol_is_set(engine, tmp_path):
    symbols = [f"\\{name}" for name in GREEK + SIGNS]
    symbols += [rf"x_{{\{name}}}" for name in SIGNS] + ["a'", "a^*", "a+b", "a_{1,2}^{-1}"]
    symbols += [rf"\{name}{argument}" for name in DECORATIONS for argument in (" A", "{AB}_1")]
    glyphs = [Glyph.parse(safe_symbol(symbol)).indexed("P").write() for symbol in symbols]
    lines = [", ".join(glyphs[start : start + 12]) for start in range(0, len(glyphs), 12)]
    lines.append(r"\begin{cases} a & \text{if } a > 1 \\ \infty & \text{otherwise} \end{cases}")
    write_pdf([with_formulas(lines)], tmp_path / "card.pdf", engine)
    text = pdf_text(tmp_path / "card.pdf")
    assert not {*"\\#_^"} & {*text}
    assert "otherwise" in text
