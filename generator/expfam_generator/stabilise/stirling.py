"""Write lgamma(z) as z log z - z and a remainder, so that the large parts cancel in the algebra."""

from collections.abc import Sequence

import sympy as sp

from expfam_generator.algebra.special import LogGamma, LogMvGamma, MvPolygamma, Polygamma
from expfam_generator.algebra.tensors import DIMENSION, LogDet, shape_of, total
from expfam_generator.derive.simplifier import Simplifier
from expfam_generator.stabilise import functions as fn
from expfam_generator.stabilise.gaps import (
    Divergence,
    Gap,
    coefficients,
    logarithm_gap,
    matrix_gap,
)
from expfam_generator.stabilise.offsets import Offsets

_GROWING = (LogGamma, LogMvGamma, fn.LogGammaGap, fn.LogMvGammaGap)
_REMAINDERS = (
    *(fn.LogGammaRemainder, fn.FactorialRemainder, fn.LogMvGammaRemainder),
    *(fn.LogGammaRemainderGap, fn.LogMvGammaRemainderGap),
)


def _expansion(call: sp.Expr, simplifier: Simplifier) -> tuple[sp.Expr, sp.Expr]:
    """A call as its leading terms and its remainder, and the z whose z log z leads."""
    if isinstance(call, fn.LogGammaGap | fn.LogMvGammaGap):
        a, b, *size = call.args
        remainder = fn.LogMvGammaRemainderGap if size else fn.LogGammaRemainderGap
        return sp.Mul(*size) * (b * sp.log(b / a) - b + a) + remainder(*call.args), b
    if isinstance(call, Polygamma | MvPolygamma):
        _, z, *size = call.args
        remainder = fn.MvDigammaRemainder if size else fn.DigammaRemainder
        return sp.Mul(*size) * sp.log(z) + remainder(z, *size), z
    z, *size = call.args
    remainder = fn.LogMvGammaRemainder if size else fn.LogGammaRemainder
    if not size and z.as_coeff_Add()[0] == 1 and simplifier.sign(z - 1) == 1:
        z, remainder = z - 1, fn.FactorialRemainder
    return sp.Mul(*size) * (z * sp.log(z) - z) + remainder(z, *size), z


def _expanded(formula: sp.Expr, simplifier: Simplifier) -> tuple[Offsets, list[sp.Expr]] | None:
    """The formula with its gamma functions expanded, and each z that adds a multiple of z log z."""
    calls = [call for call in formula.atoms(*_GROWING) if call.free_symbols - {DIMENSION}]
    if not calls:
        return None
    calls += [call for call in formula.atoms(Polygamma, MvPolygamma) if call.args[0] == 0]
    found = {call: _expansion(call, simplifier) for call in calls}
    scales = coefficients(formula, *_GROWING)
    weights = [found[call][1] for call, c in scales.items() if call in found and c.is_positive]
    expanded = formula.xreplace({call: value for call, (value, _) in found.items()})
    return Offsets(expanded, simplifier), weights


def _gathered(
    rest: sp.Expr, weights: Sequence[sp.Expr], simplifier: Simplifier
) -> tuple[sp.Expr, sp.Expr]:
    """Join all the logarithms that each weight multiplies. Return the gaps, and the rest."""
    scales = coefficients(rest, sp.log, LogDet)
    names: dict[sp.Expr, sp.Symbol] = {}
    # The weights become coordinates, in which the coefficients can be differentiated.
    moves: dict[sp.Expr, sp.Expr] = {}
    for weight in weights:
        name, moved = sp.Dummy(real=True), weight.xreplace(moves)
        for unknown in sp.ordered(moved.free_symbols - {DIMENSION, *names.values()}):
            if (slope := moved.diff(unknown)) != 0 and not slope.has(unknown):
                move = {unknown: (name - moved.xreplace({unknown: 0})) / slope}
                moves = {key: value.xreplace(move) for key, value in moves.items()} | move
                if shape_of(weight).rank:
                    moves[simplifier.tidy(total(weight))] = name
                names[weight] = name
                break
    gaps = []
    for weight, name in names.items():
        powers = {call: -sp.cancel(c.xreplace(moves).diff(name)) for call, c in scales.items()}
        if not sp.Tuple(*powers.values()).has(*names.values()):
            gaps += _gap(weight, powers, simplifier)
    plain = sp.Add(*(gap.plain for gap in gaps))
    return sp.Add(*(gap.computed for gap in gaps)), simplifier.tidy(rest - plain)


def _gap(weight: sp.Expr, powers: dict[sp.Expr, sp.Expr], simplifier: Simplifier) -> list[Gap]:
    """The gap of the ratio whose logarithm is the sum of some calls times their powers."""
    matrices = [(n, c.args[0]) for c, n in powers.items() if isinstance(c, LogDet) and n != 0]
    size = DIMENSION if matrices else 1
    ratio = sp.Mul(*(c.args[0] ** (n / size) for c, n in powers.items() if isinstance(c, sp.log)))
    if not matrices:
        return [logarithm_gap(weight, ratio, simplifier)]
    if len(matrices) != 2 or (sides := dict(matrices)).keys() != {1, -1}:
        return []
    above, below = sp.fraction(ratio)
    return [matrix_gap(weight, above * sides[1], below * sides[-1])]


def asymptotic_entropy(entropy: sp.Expr, simplifier: Simplifier) -> sp.Expr | None:
    """The entropy in remainders, or None if it has no gamma function."""
    if (found := _expanded(entropy, simplifier)) is None:
        return None
    return found[0].joined(found[0].centred)


def asymptotic_density(log_density: sp.Expr, simplifier: Simplifier) -> sp.Expr | None:
    """The log density in its saddle-point form: small remainders, less some gaps."""
    if (found := _expanded(-log_density, simplifier)) is None:
        return None
    offsets, weights = found
    gaps, rest = _gathered(offsets.centred, weights, simplifier)
    small = sp.Add(*(term for term in sp.Add.make_args(rest) if term.has(*_REMAINDERS)))
    # At an end of a support of counts the remainders cancel exactly, and the gaps may be tiny.
    return (fn.Bracket(-small) if small.is_Add else -small) - gaps - offsets.joined(rest - small)


def asymptotic_divergence(
    divergence: sp.Expr, pair: Divergence, simplifier: Simplifier
) -> sp.Expr | None:
    """The divergence as gaps of logarithms and gaps of remainders."""
    if (found := _expanded(pair.with_gamma_gaps(divergence), simplifier)) is None:
        return None
    offsets, weights = found
    gaps, rest = _gathered(offsets.centred, weights, simplifier)
    small = sp.Add(*(term for term in sp.Add.make_args(rest) if term.has(*_REMAINDERS)))
    more, left = pair.paired(rest - small)
    more, rest = (sp.S.Zero, rest - small) if pair.cancels(left) else (more, left)
    return pair.with_changes(gaps + more + small) + offsets.joined(rest)
