"""Keep a card's words as text, whatever characters they hold."""

import re
import unicodedata
from collections.abc import Callable

from expfam_generator.card.symbols import default_symbol

# Only Computer Modern's OT1 text fonts and its math fonts are sure to be installed as outlines.
_LATEX = {
    **{character: "\\" + character for character in "#$%&_{}"},
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    '"': r"\textquotedbl{}",
    "`": r"\textasciigrave{}",
    "[": "{[}",
    "]": "{]}",
    "\u200b": r"\allowbreak{}",
    "–": "--{}",
    "—": "---{}",
    "‐": "-{}",
    "‑": "-{}",
    "…": r"\ldots{}",
    "\u00a0": "~",
    "‘": "{`}",
    "’": "'{}",
    "“": "{``}",
    "”": "''{}",
    "„": ",,",
    "¡": "!`",
    "¿": "?`",
    "ß": r"\ss{}",
    "æ": r"\ae{}",
    "Æ": r"\AE{}",
    "œ": r"\oe{}",
    "Œ": r"\OE{}",
    "ı": r"\i{}",
    "ø": r"\o{}",
    "Ø": r"\O{}",
    "đ": "d",
    "Đ": "D",
    "€": "EUR",
    "©": "(c)",
    "®": "(R)",
    "ł": r"\l{}",
    "Ł": r"\L{}",
    **{
        character: rf"\ensuremath{{{formula}}}"
        for character, formula in {
            "−": "-",
            "×": r"\times",
            "·": r"\cdot",
            "±": r"\pm",
            "÷": r"\div",
            "′": "'",
            "≤": r"\le",
            "≥": r"\ge",
            "≠": r"\ne",
            "≈": r"\approx",
            "∼": r"\sim",
            "∈": r"\in",
            "→": r"\to",
            "←": r"\gets",
            "∞": r"\infty",
            "∂": r"\partial",
            "∇": r"\nabla",
            "√": r"\surd",
            "∑": r"\Sigma",
            "∫": r"\smallint",
            "°": r"^\circ",
            "•": r"\bullet",
            "«": r"\ll",
            "»": r"\gg",
            "§": r"\mathsection",
            "£": r"\mathsterling",
            "✓": r"\checkmark",
            "ϑ": r"\vartheta",
            "†": r"\dagger",
            "ς": r"\varsigma",
            "ℝ": r"\mathbb{R}",
            "ℕ": r"\mathbb{N}",
            "ℤ": r"\mathbb{Z}",
            "⁄": "/",
        }.items()
    },
    # Greek letters that TeX leaves out, because they look like Latin ones.
    **dict(zip("ΑΒΕΖΗΙΚΜΝΟΡΤΧο", "ABEZHIKMNOPTXo", strict=True)),
}
_ACCENTS = dict(
    zip(
        "\u0300\u0301\u0302\u0303\u0304\u0306\u0307\u0308\u030a\u030b\u030c\u0323\u0327",
        "`'^~=u.\"rHvdc",
        strict=True,
    )
)


def breakable(text: str) -> str:
    """With zero-width spaces inside any word so long that it might not fit a column."""
    composed = unicodedata.normalize("NFC", text)
    # The engines break at a hyphen between letters by themselves.
    unbroken = r"(?:(?!(?<=[a-z])-[A-Za-z])\S){23,}"
    return re.sub(unbroken, lambda word: "\u200b".join(word[0]), composed)


def latex_text(text: str) -> str:
    """Text for pdflatex, in ASCII. A letter that its fonts lack appears as its code point."""
    escaped = "".join(map(_latex_character, unicodedata.normalize("NFC", one_line(text))))
    # Typed hyphens and quotes stay as typed, and do not join into dashes or double quotes.
    return re.sub(r"(?<=[-'])(?=[-'])(?!-{1,2}\{\}|'\{\})", "{}", escaped)


def _latex_character(character: str) -> str:
    if character in _LATEX:
        return _LATEX[character]
    if character.isascii():
        return character
    if name := _greek(character):
        return rf"\ensuremath{{{name}}}"
    base, *marks = list(unicodedata.normalize("NFD", character))
    if marks and (base.isascii() or _greek(base)) and base.isalpha():
        text = r"\i" if base == "i" and marks[0] < "\u0316" else _latex_character(base)
        for mark in marks if base.isascii() else ():
            text = rf"\{_ACCENTS[mark]}{{{text}}}" if mark in _ACCENTS else text
        return f"{{{text}}}"
    plain = unicodedata.normalize("NFKC", character)
    if plain != character:
        kind = unicodedata.decomposition(character).partition(" ")[0]
        command = {"<super>": r"\textsuperscript", "<sub>": r"\textsubscript"}.get(kind, "")
        return f"{command}{{{''.join(map(_latex_character, plain))}}}"
    return rf"\codepoint{{{ord(character):04X}}}"


def _greek(character: str) -> str:
    """The command for a Greek letter, and otherwise nothing."""
    command = default_symbol(character)
    return command if re.fullmatch(r"\\[A-Za-z]+", command) else ""


def typst_string(text: str) -> str:
    """A Typst string literal, in which nothing is markup."""
    return '"' + re.sub(r'["\\]', r"\\\g<0>", one_line(text, strip=False)) + '"'


def markdown_text(text: str) -> str:
    """Text for GitHub's Markdown, safe inside a table too."""
    return re.sub(r"[\\`*_\[\]<>|#$&~]|^[-+=]|(?<=^\d)[.)]", r"\\\g<0>", one_line(text))


def one_line(text: str, strip: bool = True) -> str:
    """With single spaces, and without control characters."""
    spaced = re.sub(r"[^\S\u00a0]+", " ", text)
    line = "".join(c for c in spaced if c.isprintable() or c in "\u00a0\u200b")
    return line.strip() if strip else line


def mixed(label: str, text: Callable[[str], str], formula: Callable[[str], str]) -> list[str]:
    """The parts of one of our own labels, where formulas stand between dollar signs."""
    parts = enumerate(label.split("$"))
    return [formula(part) if index % 2 else text(part) for index, part in parts if part]
