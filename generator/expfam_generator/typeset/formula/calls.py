"""Write a function with its arguments."""

from dataclasses import replace

import sympy as sp

from expfam_generator.algebra import hypergeometric, special
from expfam_generator.algebra import tensors as ts
from expfam_generator.algebra.indicators import Indicator, IsNonzero, compared
from expfam_generator.typeset.formula import order
from expfam_generator.typeset.formula import spelling as book
from expfam_generator.typeset.formula.base import BasePrinter
from expfam_generator.typeset.formula.measure import applied, fenced, joined, width

_INVERSES = {
    **{f: rf"\arc{f.__name__[1:]}" for f in (sp.asin, sp.acos, sp.atan)},
    **{f: rf"\operatorname{{ar{f.__name__[1:]}}}" for f in (sp.asinh, sp.acosh, sp.atanh)},
}
#: Functions whose argument needs no brackets when it is a single letter.
OPERATORS = {
    **{f: "\\" + f.__name__ for f in (sp.log, sp.sin, sp.cos, sp.tan, sp.sinh, sp.cosh, sp.tanh)},
    **_INVERSES,
    book.Det: r"\det",
    ts.Trace: r"\operatorname{tr}",
}
#: Functions that are written as a fraction of two others.
RATIOS = (special.BesselRatio, book.Mills)
#: Functions that are written as a name and brackets, under another name than their own.
NAMES = {
    book.Gamma: r"\Gamma",
    book.Beta: "B",
    book.LowerGamma: r"\gamma",
    book.UpperGamma: r"\Gamma",
    book.Kummer: "M",
    hypergeometric.LambertW: "W",
    book.Ndtr: r"\Phi",
    book.Bell: r"\varphi",
    ts.Cholesky: r"\operatorname{chol}",
    ts.Diag: r"\operatorname{diag}",
    ts.Diagonal: r"\operatorname{diag}",
}
# Wider than this, in em, an exponent is too long to read in small type, and exp(...) is used.
_WIDEST_EXPONENT = 4.5


def operator(printer: BasePrinter, node: sp.Expr, closed: bool, power: str = "") -> str:
    """One of `OPERATORS`. If it is `closed`, a factor follows and the argument needs brackets."""
    name, (argument,) = OPERATORS[type(node)] + power, node.args
    if isinstance(node, sp.cos | sp.cosh):
        argument = order.facing(argument, printer.notation)
    printer = replace(printer, entry=None) if isinstance(node, ts.Operation) else printer
    stacked = isinstance(node, sp.log | ts.Operation) or type(node) in _INVERSES
    text = printer.write(argument) if stacked else _argument(printer, argument)
    bare = printer.is_letter(argument) or isinstance(argument, book.Bar)
    bare |= bool(argument.is_NumberSymbol or (argument.is_Integer and argument > 0))
    if isinstance(node, sp.log):
        bare |= isinstance(argument, book.Positive | sp.Abs | special.Zeta)
        bare &= not isinstance(argument, RATIOS)
        bare |= type(argument) in OPERATORS or _is_one(r"\frac", text)
        bare |= argument.is_Pow and text.startswith(r"\lVert")
    elif type(node) in _INVERSES:
        bare |= _is_one(r"\frac", text) or _is_one(r"\sqrt", text)
    return joined(name, text) if bare and not closed else applied(name, text)


def function(printer: BasePrinter, node: sp.Expr) -> str:
    """Any function of scalars that is not among the operators."""
    texts = [_argument(printer, argument) for argument in node.args]
    match node:
        case book.Bar():
            return rf"\overline{{{replace(printer, observation=None).script(node.args[0])}}}"
        case book.Slashed():
            return printer.script(node.args[0])
        case special.BesselRatio():
            v, x = node.args
            return _ratio(printer, book.BesselI(v + 1, x), book.BesselI(v, x))
        case book.Mills():
            return _ratio(printer, book.Bell(*node.args), book.Ndtr(*node.args))
        case sp.exp():
            exponent = printer.script(node.args[0])
            if width(exponent) <= _WIDEST_EXPONENT and not {"^", "("} & set(exponent):
                return f"e^{{{exponent}}}"
            return applied(r"\exp", printer.write(node.args[0]))
        case sp.Abs():
            inside = printer.write(order.facing(node.args[0], printer.notation))
            return fenced(inside, r"\lvert", r"\rvert")
        case book.Factorial():
            return (texts[0] if printer.is_letter(node.args[0]) else fenced(texts[0])) + "!"
        case book.Binomial():
            return rf"\binom{{{texts[0]}}}{{{texts[1]}}}"
        case book.MvGamma():
            return applied(rf"\Gamma_{{{printer.script(node.args[1])}}}", texts[0])
        case book.AbsGamma():
            imaginary = fenced(texts[1]) if node.args[1].is_Add else texts[1]
            call = applied(r"\Gamma", rf"{texts[0]} + \mathrm{{i}}\,{imaginary}")
            return fenced(call, r"\lvert", r"\rvert")
        case book.LowerBeta():
            return applied("B", f"{texts[0]}; {texts[1]}, {texts[2]}")
        case book.BesselI() | book.BesselK():
            letter = "I" if isinstance(node, book.BesselI) else "K"
            return applied(f"{letter}_{{{printer.script(node.args[0])}}}", texts[1])
        case special.Polygamma():
            return applied(r"\psi" + _primes(printer, node.args[0]), texts[1])
        case special.MvPolygamma():
            name = rf"\psi{_primes(printer, node.args[0])}_{{{printer.script(node.args[2])}}}"
            return applied(name, texts[1])
        case special.Zeta():
            arguments = texts[:1] if node.args[1] == 1 else texts[:2]
            return applied(r"\zeta" + _primes(printer, node.args[2]), ", ".join(arguments))
        case Indicator():
            return fenced(_comparison(printer, node), "[", "]")
        case special.Where():
            test = printer.inequality(sp.S.Zero, node.args[0])
            if isinstance(node.args[0], sp.Abs):
                test = _comparison(printer, IsNonzero(*node.args[0].args))
            rows = rf"{texts[1]} & \text{{if }} {test} \\ {texts[2]} & \text{{otherwise}}"
            return rf"\begin{{cases}} {rows} \end{{cases}}"
    word = {"sign": "sgn"}.get(type(node).__name__, type(node).__name__.lower())
    return applied(NAMES.get(type(node), rf"\operatorname{{{word}}}"), ", ".join(texts))


def _comparison(printer: BasePrinter, test: Indicator) -> str:
    left, relation, right = compared(test)
    sign = {">=": r"\ge", "<=": r"\le", "==": "=", "!=": r"\ne"}.get(relation, relation)
    return f"{printer.write(left)} {sign} {printer.write(right)}"


def _ratio(printer: BasePrinter, top: sp.Expr, bottom: sp.Expr) -> str:
    above, below = printer.script(top), printer.script(bottom)
    return f"{above}/{below}" if printer.in_script else rf"\frac{{{above}}}{{{below}}}"


def _argument(printer: BasePrinter, argument: sp.Expr) -> str:
    """A lone fraction takes a slash, unless that would need brackets or hold a sum."""
    slashed = printer.script(argument)
    stacked = argument.is_Add or any(sign in slashed for sign in ("(", r"\sum"))
    return printer.write(argument) if stacked else slashed


def _primes(printer: BasePrinter, count: sp.Expr) -> str:
    return "'" * int(count) if count in (0, 1, 2) else f"^{{({printer.script(count)})}}"


def _is_one(command: str, latex: str) -> bool:
    """Whether the text is one fraction, or one root, and nothing more."""
    if not latex.startswith(command):
        return False
    depth = 0
    for character in latex.removeprefix(command):
        if depth == 0 and character != "{":
            return False
        depth += (character == "{") - (character == "}")
    return True
