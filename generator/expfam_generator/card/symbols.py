"""The LaTeX symbol of a variable: a safe subset that a card may type, and a default."""

import re
import unicodedata

from expfam_generator.card import limits
from expfam_generator.errors import FormulaError, suggestion

GREEK = (
    *("alpha", "beta", "gamma", "delta", "epsilon", "zeta", "eta", "theta", "iota", "kappa"),
    *("lambda", "mu", "nu", "xi", "pi", "rho", "sigma", "tau", "upsilon", "phi", "chi", "psi"),
    *("omega", "varepsilon", "vartheta", "varrho", "varphi", "Gamma", "Delta", "Theta", "Lambda"),
    *("Xi", "Pi", "Sigma", "Upsilon", "Phi", "Psi", "Omega"),
)
#: Commands that stand alone, beside the Greek letters.
SIGNS = ("ell", "min", "max", "log", "star", "ast", "prime")
#: Commands that take one argument.
DECORATIONS = (
    *("hat", "bar", "tilde", "vec", "dot"),
    *("mathrm", "mathbf", "mathit", "mathsf", "mathcal", "boldsymbol"),
)

_SHORT_FORMS = {"lam": "lambda", "lamb": "lambda", "lamda": "lambda", "lmbda": "lambda"}
_BETWEEN_SYMBOLS = re.compile(r"([();=]|\\(?:nabla|Vert)(?![A-Za-z]))")
_TOKEN = re.compile(r"\\[A-Za-z]+|\\.|\S")


def default_symbol(name: str) -> str:
    """The symbol for a name: `sigma2` is \\sigma_{2}, `x_min` is x_{\\mathrm{min}}."""
    parts = [part for part in name.split("_") if part]
    if len(parts) == 1 and (found := re.fullmatch(r"(.*?\D)([0-9]+)", parts[0])):
        parts = list(found.groups())
    head, *rest = map(_word, parts)
    if not rest:
        return head
    if len(rest) == 1 and (parts[1].isdigit() or not head.startswith(r"\mathrm")):
        return f"{head}_{{{rest[0]}}}"
    return r"\mathrm{" + r"\_".join(map(_ascii, parts)) + "}"


def safe_symbol(text: str) -> str:
    """A typed symbol, with Greek letters as commands; a `FormulaError` outside the subset."""
    if len(text) > limits.SYMBOL_LENGTH:
        raise FormulaError(f"a symbol is limited to {limits.SYMBOL_LENGTH} characters")
    if not text.isprintable():
        raise FormulaError("a symbol is one line; put a backslash in single quotes, or in none")
    if len(text) > 2 and text[0] == text[-1] == "$":
        text = text[1:-1]
    text = "".join(f"\\{name} " if (name := _greek_name(c)) else c for c in text)
    text = re.sub(r" +(?![A-Za-z])", "", text).strip()
    tokens = _TOKEN.findall(text)[::-1]
    _read_run(tokens)
    if tokens:
        raise FormulaError("the symbol's braces do not match")
    return text


def safe_left_side(text: str) -> str:
    """Symbols with round brackets, `;`, `=`, \\nabla and \\Vert between them, such as G(\\eta)."""
    if len(text) > limits.SYMBOL_LENGTH:
        raise FormulaError(f"a left side is limited to {limits.SYMBOL_LENGTH} characters")
    parts = filter(None, map(str.strip, _BETWEEN_SYMBOLS.split(text)))
    return " ".join(part if _BETWEEN_SYMBOLS.match(part) else safe_symbol(part) for part in parts)


def _read_run(tokens: list[str]) -> None:
    """Consume atoms with their scripts, from the end of `tokens`, up to a closing brace."""
    while True:
        _read_atom(tokens)
        scripts = set()
        while tokens and tokens[-1] in ("^", "_", "'"):
            mark = tokens.pop()
            side = "subscript" if mark == "_" else "superscript"
            if side in scripts:
                raise FormulaError(f"the symbol has a double {side}; group with braces")
            scripts.add(side)
            # The \math fonts open a group of their own, so they need no braces in a script.
            if mark != "'" and tokens and tokens[-1].startswith(r"\math"):
                _read_atom(tokens)
            elif mark != "'":
                _read_argument(tokens)
        if not tokens or tokens[-1] == "}":
            return


def _read_argument(tokens: list[str]) -> None:
    # TeX takes one token as an argument, which for these is only the start of their expansion.
    if tokens and tokens[-1][1:] in (*DECORATIONS, "min", "max", "log"):
        raise FormulaError(f"put braces round `{tokens[-1]}` and what belongs to it")
    _read_atom(tokens)


def _read_atom(tokens: list[str]) -> None:
    if not tokens or tokens[-1] in ("}", "^", "_", "'"):
        raise FormulaError("the symbol lacks a letter before or after `^`, `_`, a brace or accent")
    token = tokens.pop()
    if token == "{":
        _read_run(tokens)
        if not tokens:
            raise FormulaError("the symbol's braces do not match")
        tokens.pop()
    elif token[1:] in DECORATIONS:
        _read_argument(tokens)
    elif token.startswith("\\"):
        if token[1:] not in GREEK + SIGNS:
            hint = suggestion(token, [f"\\{name}" for name in GREEK + SIGNS + DECORATIONS])
            raise FormulaError(f"the command `{token}` is not allowed in a symbol{hint}")
    elif not re.fullmatch(r"[A-Za-z0-9+\-*,]", token):
        raise FormulaError(f"`{token}` is not allowed in a symbol")


def _greek_name(character: str) -> str | None:
    found = re.fullmatch(r"GREEK (SMALL|CAPITAL) LETTER (\w+)", unicodedata.name(character, ""))
    if not found:
        return None
    name = found[2].lower().replace("lamda", "lambda")
    name = name.capitalize() if found[1] == "CAPITAL" else name
    return name if name in GREEK else None


def _word(word: str) -> str:
    name = _greek_name(word) if len(word) == 1 else _SHORT_FORMS.get(word, word)
    if name in GREEK:
        return f"\\{name}"
    plain = _ascii(word)
    return plain if len(plain) == 1 or plain.isdigit() else rf"\mathrm{{{plain}}}"


def _ascii(word: str) -> str:
    """A spelling that pdflatex can set: accents are dropped, and other letters are spelt out."""
    letters = [c for c in unicodedata.normalize("NFD", word) if not unicodedata.combining(c)]
    return "".join(c if c.isascii() else _greek_name(c) or f"u{ord(c):x}" for c in letters) or "u"
