"""Read a printed scalar formula as a person would, and give its value in mpmath."""

import re
from itertools import accumulate

from mpmath import mp

from expfam_generator.typeset.formula.notation import Notation

_TOKEN = re.compile(r"\\operatorname\{\w+\}|\\gamma_\{\\mathrm\{E\}\}|\\[A-Za-z]+|\\.|\d+|\S")
_SILENT = (r"\left", r"\right", r"\,", r"\;", r"\!", r"\qquad", r"\cdot", r"\times")
_CONSTANTS = {r"\pi": mp.pi, "e": mp.e, r"\gamma_{\mathrm{E}}": mp.euler}
_OPERATORS = {
    **{f"\\{name}": getattr(mp, name) for name in ("log", "exp", "sin", "cos", "tan")},
    **{f"\\{name}": getattr(mp, name) for name in ("sinh", "cosh", "tanh")},
    r"\arctan": mp.atan,
    r"\Gamma": mp.gamma,
    "W": mp.lambertw,
    r"\Phi": mp.ncdf,
    r"\varphi": mp.npdf,
    r"\operatorname{arsinh}": mp.asinh,
    r"\operatorname{arcosh}": mp.acosh,
    r"\operatorname{artanh}": mp.atanh,
    r"\arcsin": mp.asin,
    r"\arccos": mp.acos,
    r"\operatorname{erfc}": mp.erfc,
    r"\operatorname{erf}": mp.erf,
}


def read(latex, values):
    """The value of a formula, given those of its symbols by their LaTeX."""
    tokens = [token for token in _TOKEN.findall(latex.replace("{}", "")) if token not in _SILENT]
    reader = _Reader(tokens, values)
    try:
        value = reader.sum()
    except AssertionError as error:
        error.add_note(f"while reading {latex}")
        raise
    assert not reader.tokens, f"unread: {reader.tokens} in {latex}"
    return value


def by_latex(card, point):
    """The values under the glyphs' names. A symbol written as a square gives its root."""
    notation, values = Notation(card), {}
    for symbol, value in point.items():
        glyph = notation.glyph(symbol)
        name = glyph.write().removesuffix("^{2}")
        values[name] = mp.sqrt(value) if glyph.above else value
    return values


class _Reader:
    def __init__(self, tokens, values):
        self.tokens, self.values = tokens, values

    def take(self, token):
        found = self.tokens[:1] == [token]
        if found:
            self.tokens.pop(0)
        return found

    def inside(self, opening, closing):
        assert self.take(opening), self.tokens
        values = [self.sum()]
        while self.take(","):
            values.append(self.sum())
        assert self.take(closing), self.tokens
        return values if values[1:] else values[0]

    def sum(self):
        total = -self.product() if self.take("-") else self.product()
        while self.tokens[:1] in (["+"], ["-"]):
            total += self.product() if self.tokens.pop(0) == "+" else -self.product()
        return total

    def ended(self):
        return not self.tokens or self.tokens[0] in ("+", "-", ")", "}", ",", r"\rvert")

    def product(self):
        value = self.factor()
        while not self.ended():
            if self.take("/"):
                value /= self.factor()
                assert self.ended(), "a/bc is ambiguous"
            else:
                value *= self.factor()
        return value

    def factor(self):
        value = self.atom()
        if self.take("!"):
            return mp.factorial(value)
        return (
            value ** self.inside("{", "}")
            if self.tokens[:2] == ["^", "{"] and self.take("^")
            else value
        )

    def atom(self):
        if self.tokens[0] == "(":
            return self.inside("(", ")")
        if self.tokens[0] == r"\lvert":
            return abs(self.inside(r"\lvert", r"\rvert"))
        token = self.tokens.pop(0)
        if token in (r"\frac", r"\binom"):
            top, bottom = self.inside("{", "}"), self.inside("{", "}")
            return top / bottom if token == r"\frac" else mp.binomial(top, bottom)
        if token == r"\sqrt":
            return mp.sqrt(self.inside("{", "}"))
        if token in _OPERATORS:
            power = self.inside("{", "}") if self.take("^") else 1
            if self.tokens[0] == "(":
                return _OPERATORS[token](self.inside("(", ")")) ** power
            argument = self.factor()
            assert self.ended(), "log a b is ambiguous"
            return _OPERATORS[token](argument) ** power
        if token == r"\psi":
            order = self.take("'") + self.take("'")
            return mp.polygamma(order, self.inside("(", ")"))
        if token == "B":
            return mp.beta(*self.inside("(", ")"))
        if token == "I" and self.take("_"):
            return mp.besseli(self.inside("{", "}"), self.inside("(", ")"))
        if self.tokens[:1] == ["_"]:
            depths = accumulate((t == "{") - (t == "}") for t in self.tokens)
            end = list(depths).index(0, 1) + 1
            token, self.tokens = token + "".join(self.tokens[:end]), self.tokens[end:]
        if token in self.values:
            return self.values[token]
        return _CONSTANTS[token] + 0 if token in _CONSTANTS else mp.mpf(int(token))
