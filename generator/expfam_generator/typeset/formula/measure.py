"""Estimate the size of a formula, to choose brackets and line breaks alike for every engine."""

import re
from collections.abc import Iterator

_TOKEN = re.compile(r"\\[A-Za-z]+|\\.|\S")
# Widths in em, from Computer Modern, with the space that TeX puts round each class of symbol.
_LETTER = 0.56
_WIDTHS = {
    **dict.fromkeys(("+", "-", r"\times"), 1.2),
    **dict.fromkeys(
        ("=", "<", ">", r"\le", r"\ge", r"\ne", r"\in", r"\succ", r"\prec", r"\to", r"\sim"), 1.33
    ),
    **dict.fromkeys(("(", ")", "[", "]", ",", ";", "!", "i", "j", "'"), 0.4),
    **dict.fromkeys((r"\log", r"\exp", r"\det", r"\sin", r"\cos", r"\tan", r"\ldots"), 1.55),
    **dict.fromkeys((r"\sinh", r"\cosh", r"\tanh", r"\arctan", r"\qquad"), 2.1),
    **dict.fromkeys((r"\sum", r"\prod", r"\quad", r"\sqrt", r"\infty"), 1.1),
    **dict.fromkeys((r"\left", r"\right", r"\,", r"\;"), 0.25),
    **dict.fromkeys((r"\mathrm", r"\mathbb", r"\mathbf", r"\boldsymbol", r"\hat", r"\text"), 0.0),
    **dict.fromkeys((r"\operatorname", r"\widehat", r"\overline", r"\!"), 0.0),
}
_SCRIPT_SCALE = 0.72


def width(latex: str) -> float:
    """The width of a formula in display style, in em, to about a tenth."""
    if matrix := re.fullmatch(r"(.*)\\begin\{pmatrix\}(.*)\\end\{pmatrix\}(.*)", latex):
        columns = zip(*(row.split("&") for row in matrix[2].split(r" \\ ")), strict=True)
        return width(matrix[1] + matrix[3]) + sum(max(map(width, c)) + 1 for c in columns) + 0.7
    return _group(iter(_TOKEN.findall(latex)))


def _group(tokens: Iterator[str]) -> float:
    total = script = 0.0
    for token in tokens:
        if token == "}":
            break
        if token in "_^":
            # A subscript and a superscript stand one above the other.
            size = _SCRIPT_SCALE * _item(next(tokens, ""), tokens)
            total, script = total + max(size - script, 0), size
        else:
            total, script = total + _item(token, tokens), 0.0
    return total


def _item(token: str, tokens: Iterator[str]) -> float:
    if token == "{":
        return _group(tokens)
    if token in (r"\frac", r"\binom"):
        parts = [_item(next(tokens, ""), tokens) for _ in range(2)]
        return max(parts) + (0.25 if token == r"\frac" else 1.5)
    return _WIDTHS.get(token, 0.75 if token.lstrip("\\")[:1].isupper() else _LETTER)


def is_tall(latex: str) -> bool:
    """Whether a formula stands higher than a line of text."""
    return any(command in latex for command in (r"\frac", r"\binom", r"\begin"))


def is_word(latex: str) -> bool:
    """Whether a factor starts with upright letters, which would run into their neighbours."""
    return latex.removeprefix(r"\widehat{").startswith((r"\mathrm", r"\mathit"))


def after_words(words: str, latex: str) -> str:
    """Words and then a formula, whose leading minus is a sign and not a subtraction."""
    return rf"\text{{{words}}}" + re.sub("^-", "{-}", latex)


def height(latex: str) -> float:
    """The height of a line in display style, in em, to about a tenth."""
    if r"\begin" in latex:
        return 1.5 * (latex.count(r" \\ ") + 1)
    if is_tall(latex):
        return 2.4 if r"\left" in latex or r"\sqrt" in latex else 2.15
    return 1.3 if r"\sum" in latex or r"\sqrt" in latex else 1.1


def fenced(latex: str, left: str = "(", right: str = ")") -> str:
    """In brackets, which grow only if they must."""
    if is_tall(latex):
        return joined(rf"\left{left}", latex, rf"\right{right}")
    return joined(left, latex, right)


def applied(name: str, argument: str) -> str:
    """A function and its bracketed argument, without the gap that a growing bracket brings."""
    return name + (r"\!" if is_tall(argument) else "") + fenced(argument)


def joined(*parts: str) -> str:
    """Side by side, with a space only where a command would swallow the next letter."""
    text = ""
    for part in parts:
        swallowed = part[:1].isalnum() and re.search(r"\\[A-Za-z]+$", text)
        text += " " + part if swallowed else part
    return text
