"""From the text of a formula to Python's syntax tree, with advice on what people mistype."""

import ast
import keyword
import re
import unicodedata

from expfam_generator.card import limits
from expfam_generator.card.names import alternative
from expfam_generator.errors import FormulaError

_INSTEAD = {
    character: advice
    for characters, advice in {
        "^": "write `**` for a power",
        "²³¹⁰⁴⁵⁶⁷⁸⁹⁻": "write a power with `**`, as in x**2",
        "!": "write factorial(x) for x!",
        "|‖": "write abs(x) for |x|, or norm(v) for a vector's length",
        "\N{MINUS SIGN}\N{EN DASH}\N{EM DASH}\N{HYPHEN}": "write the ASCII minus `-`",
        "\N{MULTIPLICATION SIGN}·⋅\N{ASTERISK OPERATOR}": "write `*` for a product",
        "÷\N{FRACTION SLASH}\N{DIVISION SLASH}": "write `/` for a quotient",
        "≤": "write `<=`",
        "≥": "write `>=`",
        "√": "write sqrt(x)",
        "∞": "write `inf`",
        "@": "write matmul(A, B), matvec(M, v) or inner(u, v)",
        "%": "we lack a remainder; for the parity of a whole x, write (-1)**x",
        "&": "join conditions with `and`",
        "\\{}$": "formulas are Python arithmetic, not LaTeX",
        "#": "a comment needs a space before its `#`, and cannot stand inside a formula",
    }.items()
    for character in characters
}
_NUMBER = r"(?<![\w.])(?>0[xob][\da-f_]+|(?:\d[\d_]*\.?[\d_]*|\.\d[\d_]*)(?:[eE][-+]?\d+)?)"
_NOT_AND = r"(?!and\b)"


def parse_tree(text: str) -> tuple[ast.expr, str]:
    """The tree of a formula, and the one line of text to which its positions refer."""
    source = " ".join(text.split())
    if not source:
        raise FormulaError("the formula is empty")
    if len(source) > limits.FORMULA_LENGTH:
        raise FormulaError(f"a formula is limited to {limits.FORMULA_LENGTH} characters")
    _check_characters(source)
    _check_words(source)
    try:
        return ast.parse(source, mode="eval").body, source
    except SyntaxError as error:
        raise FormulaError(_explain(source, error)) from None
    except (RecursionError, MemoryError):  # how Python's parser reports too deep a tree
        raise too_deep() from None


def too_deep() -> FormulaError:
    """The error for a formula that is nested beyond the limit."""
    return FormulaError(f"a formula is limited to {limits.FORMULA_DEPTH} levels of nesting")


def _check_characters(source: str) -> None:
    if re.search(r"(?<![\w)\]])\[", source):
        raise FormulaError("`[` only follows a vector, as in v[0]; group with parentheses")
    for character in re.sub(r"!=(?!=)|\[([^][:]*):?([^][]*)\]", r" \1 \2", source):
        if character in _INSTEAD:
            raise FormulaError(f"`{character}` is not allowed; {_INSTEAD[character]}")
        if character not in " +-*/().,<>=" and not f"a{character}".isidentifier():
            name = unicodedata.name(character, f"U+{ord(character):04X}").lower()
            raise FormulaError(f"`{character}` ({name}) is not allowed in a formula")


def _check_words(source: str) -> None:
    if found := re.search(rf"({_NUMBER})(?: {_NOT_AND})?([^\W\d]\w*|\()", source):
        number, after = found.groups()
        if found[0] == f"{number}j":
            raise FormulaError(
                f"`{found[0]}` is a complex number; for a product write `{number}*j`"
            )
        raise FormulaError(f"`{found[0]}` needs a `*`: write `{number}*{after}`")
    for word in re.findall(r"\w+", source):
        if word in ("if", "else"):
            raise FormulaError("write where(a > b, u, v) for a choice")
        if keyword.iskeyword(word) and word != "and":
            advice = f"; call it `{alternative(word)}`" if word == "lambda" else ""
            raise FormulaError(f"`{word}` is a reserved word in Python{advice}")


def _explain(source: str, error: SyntaxError) -> str:
    if source.count("(") != source.count(")"):
        return f"unbalanced parentheses: {source.count('(')} open and {source.count(')')} close"
    if "too many nested" in error.msg:
        return str(too_deep())
    if re.search(r"(?<![<>=])=(?!=)", source):
        return "`=` is not allowed; give only the right-hand side, or compare with <=, >= or =="
    if found := re.search(rf"(\b{_NOT_AND}\w+ |\) ?){_NOT_AND}(\w+)", source):
        left, right = found[1].strip(), found[2]
        return (
            f"an operator is missing between `{left}` and `{right}`; a product needs `*`, and a "
            "function needs parentheses"
        )
    if source.endswith("."):
        return "remove the full stop at the end"
    if "leading zeros" in error.msg:
        return "write a whole number without leading zeros"
    if not error.offset or error.offset > len(source):
        return "the formula ends too early"
    return f"cannot read the formula from `{source[error.offset - 1 :][:20]}` on"
