"""Translate the printer's LaTeX into Typst's mathematics, construct by construct.

Every bracket, comma and script is written in Typst's explicit form, since its shorthands would
regroup the formula: it reads `x_i!` as a subscript `i!`, and `a/b` as a stacked fraction.
"""

import re
from collections import deque

from expfam_generator.card.symbols import GREEK

_TOKEN = re.compile(r"\\(?:text|operatorname|begin|end)\{[^{}]*\}|\\[A-Za-z]+|\\.|\S")
_OPERATORS = (
    *("log", "exp", "det", "min", "max", "sin", "cos", "tan", "sinh", "cosh", "tanh"),
    *("arcsin", "arccos", "arctan"),
)
_SIGNS = {
    **{"\\" + name: name for name in (*GREEK, *_OPERATORS, "ell", "nabla", "prime", "sum")},
    r"\partial": "∂",
    **{sign: "\\" + sign for sign in "()[],;"},
    **{"\\" + sign: "\\" + sign for sign in "{}_%"},
    r"\epsilon": "ϵ",
    r"\varepsilon": "ε",
    r"\phi": "ϕ",
    r"\varphi": "φ",
    r"\vartheta": "ϑ",
    r"\varrho": "ϱ",
    r"\prod": "product",
    r"\int": "integral",
    r"\infty": "∞",
    r"\ldots": "…",
    r"\cdot": "⋅",
    r"\times": "×",
    r"\circ": "∘",
    r"\star": "⋆",
    r"\ast": "∗",
    r"\in": "∈",
    r"\le": "≤",
    r"\ge": "≥",
    r"\ne": "≠",
    r"\prec": "≺",
    r"\succ": "≻",
    r"\sim": "∼",
    r"\to": "→",
    r"\langle": "⟨",
    r"\rangle": "⟩",
    r"\top": 'class("normal", top)',
    r"\Vert": 'class("normal", bar.v.double)',
    r"\lVert": 'class("opening", bar.v.double)',
    r"\rVert": 'class("closing", bar.v.double)',
    r"\lvert": 'class("opening", bar.v)',
    r"\rvert": 'class("closing", bar.v)',
    "/": 'class("normal", slash)',
    "!": 'class("closing", excl)',
    ".": 'class("normal", dot.basic)',
    r"\!": "",
    r"\,": "thin",
    r"\;": "thick",
    r"\quad": "quad",
    r"\qquad": "wide",
}
_OF_ONE = {
    r"\sqrt": "sqrt({})",
    r"\overline": "overline({})",
    r"\hat": "hat({})",
    r"\widehat": "hat({})",
    r"\bar": "macron({})",
    r"\tilde": "tilde({})",
    r"\vec": "arrow({})",
    r"\dot": "dot({})",
    r"\mathrm": "upright({})",
    r"\mathit": "italic({})",
    r"\mathbf": "upright(bold({}))",
    r"\mathsf": "upright(sans({}))",
    r"\mathcal": "cal({})",
    r"\mathbb": "bb({})",
    r"\boldsymbol": "bold({})",
}
_ENDS = ("}", r"\right", "&", r"\\")


def translated(latex: str) -> str:
    """A formula in Typst, between dollar signs. The template defines `word`, for plain text."""
    tokens = deque(_TOKEN.findall(latex))
    formula = _run(tokens)
    if tokens:
        raise ValueError(f"unmatched {tokens[0]} in {latex}")
    return f"${formula}$"


def _run(tokens: deque[str]) -> str:
    """Atoms with their scripts, up to the end of a group, a bracket or an entry of a table."""
    atoms = []
    while tokens and tokens[0] not in _ENDS and not tokens[0].startswith(r"\end"):
        base, scripts = _atom(tokens), {"tr": "", "br": ""}
        while tokens and tokens[0] in ("^", "_", "'"):
            mark = tokens.popleft()
            script = "prime" if mark == "'" else _argument(tokens)
            scripts["br" if mark == "_" else "tr"] += " " + script
        attached = "".join(f", {place}:{script}" for place, script in scripts.items() if script)
        atoms.append(f"attach({base}{attached})" if attached else base)
    # Typst keeps a space that stands beside text, and ignores every other.
    return re.sub(r" *(#word\(\"[^\"]*\"\);) *", r"\1", " ".join(atoms)) or "zws"


def _argument(tokens: deque[str]) -> str:
    if tokens[0] != "{":
        return _atom(tokens)
    tokens.popleft()
    inside = _run(tokens)
    tokens.popleft()
    return inside


def _atom(tokens: deque[str]) -> str:
    if tokens[0] == "{":
        return f'class("normal", {_argument(tokens)})'
    token = tokens.popleft()
    command, _, content = token.removesuffix("}").partition("{")
    if token in _SIGNS:
        return _SIGNS[token]
    if token in _OF_ONE:
        return _OF_ONE[token].format(_argument(tokens))
    if token in (r"\frac", r"\binom"):
        return f"{token[1:]}({_argument(tokens)}, {_argument(tokens)})"
    if token == r"\left":
        opening, inside, _ = _atom(tokens), _run(tokens), tokens.popleft()
        return f"lr({opening} {inside} {_atom(tokens)})"
    if command == r"\text":
        return '#word("' + content.replace("\\", "") + '");'
    if command == r"\operatorname":
        return f'op("{content}")'
    if command == r"\begin":
        return _table(content, tokens)
    if token.startswith("\\"):
        raise ValueError(f"no Typst is known for {token}")
    return token


def _table(kind: str, tokens: deque[str]) -> str:
    """A matrix, or cases."""
    between = {"&": ", ", r"\\": " ; "} if kind == "pmatrix" else {"&": " & quad ", r"\\": ", "}
    body = _run(tokens)
    while (separator := tokens.popleft()) in between:
        body += between[separator] + _run(tokens)
    return f"{'mat' if kind == 'pmatrix' else 'cases'}({body})"
