"""The update of a conjugate prior, found by writing the likelihood in the prior's statistics.

If <theta, sum of t(x)> - n F is <u, t of the prior> + c, then the posterior's natural parameter is
the prior's plus u, and the log evidence is the change in the prior's F, plus c and the sum of k.
"""

from collections.abc import Iterator, Mapping

import sympy as sp

from expfam_generator import locate
from expfam_generator.algebra.gradient import gradient
from expfam_generator.algebra.rational import length
from expfam_generator.algebra.tensors import (
    Append,
    Average,
    Head,
    Inv,
    Last,
    LogDet,
    MatVec,
    Outer,
    Shape,
    Trace,
    inner,
    shape_of,
    symbol,
    total,
)
from expfam_generator.card.load import load_card
from expfam_generator.card.model import Card
from expfam_generator.derive.centring import find_centring
from expfam_generator.derive.invert import invert
from expfam_generator.derive.model import Blocks, Conjugacy, pairing
from expfam_generator.derive.polish import complete_squares, polish
from expfam_generator.derive.simplifier import Simplifier
from expfam_generator.errors import CardError, suggestion


def derive_conjugacy(card: Card, F: sp.Expr, simplifier: Simplifier) -> Conjugacy:
    """The update of the card's prior. `F` is in the source parameters."""
    prior = _load_prior(card)
    before, after = (_copies(card, prior, word) for word in ("prior", "posterior"))
    weight = _fresh(card, "weight", Shape.SCALAR)
    own = Simplifier(prior)
    equations = list(zip(prior.natural.values(), prior.theta, strict=True))
    inverse = invert(equations, prior.parameters, own)
    if inverse.unknowns:
        raise _fault(card, f"{prior.name}'s source parameters have no closed form in its theta")

    gains, rest = _in_statistics(card, prior, F, weight, simplifier)
    natural = [block.xreplace(before) for block in prior.natural.values()]
    moved = {name: a + b for name, a, b in zip(prior.theta, natural, gains, strict=True)}
    about_mean, statistics, at_one = _statistics(card)
    update = tuple(
        _shortest(value.xreplace(moved).xreplace(about_mean), card, before, simplifier)
        for value in inverse.values
    )
    normalizer = own.tidy(prior.F.xreplace(prior.natural))
    evidence = normalizer.xreplace(after) - normalizer.xreplace(before)
    evidence = simplifier.tidy(evidence + rest.xreplace(about_mean))
    moves = dict(zip(after.values(), update, strict=True))
    parts = sp.Add.make_args(evidence)
    evidence = polish(sp.Add(*(p for p in parts if not simplifier.is_zero(p.xreplace(moves)))))

    single = {**at_one, weight: sp.S.One}
    once = {name: _rejoined(value.xreplace(single), simplifier) for name, value in moves.items()}
    predictive = evidence.xreplace(single).xreplace(once) + card.k
    x = card.data[0].symbol
    if shape_of(x) is Shape.SCALAR:
        squared = complete_squares(predictive, [(x, next(iter(before.values())))], simplifier)
        predictive = min(predictive, squared, key=length)
    return Conjugacy(
        prior=prior,
        before=tuple(before.values()),
        after=tuple(after.values()),
        weight=weight,
        statistics=statistics,
        update=update,
        log_evidence=evidence,
        log_predictive=polish(predictive.replace(LogDet, _rank_one)),
    )


def _fault(card: Card, cause: str) -> CardError:
    return CardError.at(card, "prior", cause)


def _load_prior(card: Card) -> Card:
    assert card.prior is not None
    path = locate.card_of(card.prior, card.path)
    if not path.is_file():
        stems = (known.stem for known in locate.catalog_folder().glob("*.yaml"))
        near = suggestion(card.prior, sorted(stem.title().replace("_", "") for stem in stems))
        raise _fault(card, f"there is no {path.name} beside this card or in the catalog{near}")
    prior = load_card(path)
    if prior.name != card.prior:
        raise _fault(card, f"{path} defines {prior.name}, not {card.prior}")
    if prior.fixed:
        raise _fault(card, f"a prior cannot have fixed parameters, and {prior.name} has")
    shapes = ([v.domain.shape for v in side] for side in (prior.data, card.parameters))
    if next(shapes) != next(shapes):
        drawn = " and ".join(part.domain.shape.value for part in prior.data)
        names = ", ".join(parameter.name for parameter in card.parameters)
        raise _fault(card, f"{prior.name} draws {drawn}, which cannot stand for ({names})")
    return prior


def _fresh(card: Card, name: str, shape: Shape) -> sp.Symbol:
    taken = {s.name for s in (*card.theta, *(v.symbol for v in card.variables + card.data))}
    while name in taken:
        name += "_"
    return symbol(name, shape)


def _copies(card: Card, prior: Card, word: str) -> dict[sp.Symbol, sp.Symbol]:
    return {v.symbol: _fresh(card, f"{word}_{v.name}", v.domain.shape) for v in prior.parameters}


def _in_statistics(
    card: Card, prior: Card, F: sp.Expr, weight: sp.Symbol, simplifier: Simplifier
) -> tuple[Blocks, sp.Expr]:
    """The u and c of the module's docstring, in the weight and the means eta of t."""
    source = [parameter.symbol for parameter in card.parameters]
    at_source = dict(zip((part.symbol for part in prior.data), source, strict=True))
    slots = [symbol(f"@t{i}", shape_of(block)) for i, block in enumerate(prior.theta)]
    known: dict[sp.Expr, sp.Expr] = {}
    for slot, block in zip(slots, prior.t, strict=True):
        for view, of_slot in zip(_views(block.xreplace(at_source)), _views(slot), strict=True):
            scale, atom = simplifier.tidy(view).as_independent(*source, as_Add=False)
            known.setdefault(atom, of_slot / scale)

    def affine(expression: sp.Expr) -> sp.Expr:
        result = sp.S.Zero
        for term in sp.Add.make_args(_opened(simplifier.tidy(expression), source)):
            scale, atom = term.as_independent(*source, as_Add=False)
            if atom != 1 and atom not in known:
                raise _fault(
                    card,
                    f"{prior.name} is not conjugate here: the log likelihood has a term in {atom}, "
                    "which is not one of its sufficient statistics",
                )
            result += scale * known.get(atom, atom)
        return result

    blocks = map(affine, card.natural.values())
    exponent = weight * (pairing(blocks, card.eta, card.theta) - affine(F))
    rest = simplifier.tidy(exponent.xreplace(dict.fromkeys(slots, sp.S.Zero)))
    return gradient(exponent, slots), rest


def _views(block: sp.Expr) -> Iterator[sp.Expr]:
    """A statistic, and the linear functions of it that a formula may hold."""
    yield block
    if shape_of(block) is Shape.VECTOR:
        yield from (Head(block), Last(block), total(block))
    elif shape_of(block) is Shape.MATRIX:
        yield Trace(block)


def _opened(node: sp.Expr, symbols: list[sp.Symbol]) -> sp.Expr:
    """Multiply out the sums that hold the symbols, outside any function."""
    if node.is_Add:
        return sp.Add(*(_opened(term, symbols) for term in node.args))
    for factor in node.args if node.is_Mul else ():
        if factor.is_Add and factor.has(*symbols):
            return sp.Add(*(_opened(node / factor * term, symbols) for term in factor.args))
    return node


def _statistics(card: Card) -> tuple[dict[sp.Symbol, sp.Expr], ...]:
    """With a square taken about the mean: the plain eta, their meaning, and their value at x."""
    plain: dict[sp.Symbol, sp.Expr] = {}
    at_one = dict(zip(card.eta, card.t, strict=True))
    averaged = dict(at_one)
    if (centring := find_centring(card)) is not None:
        linear, square = card.eta[centring.linear], card.eta[centring.square]
        plain[square] = square + centring.of(linear)
        averaged[square] = centring.of(at_one[linear] - Average(at_one[linear]))
        at_one[square] = sp.S.Zero
    split = {eta: block.as_coeff_Mul() for eta, block in averaged.items()}
    return plain, {eta: scale * Average(rest) for eta, (scale, rest) in split.items()}, at_one


def _shortest(
    value: sp.Expr, card: Card, before: Mapping[sp.Symbol, sp.Symbol], simplifier: Simplifier
) -> sp.Expr:
    """An update through the gap between a mean and the prior's, where that is shorter."""
    means = [eta for eta in card.eta if shape_of(eta) is not Shape.MATRIX]
    pairs = [(a, b) for a in means for b in before.values() if shape_of(a) is shape_of(b)]
    whole = complete_squares(value, pairs[:1], simplifier)
    # The part that does not scale with the data reads best on its own.
    for old in before.values():
        if shape_of(old) is shape_of(value) and old in sp.Add.make_args(sp.expand_mul(whole)):
            whole = min(
                whole, old + complete_squares(value - old, pairs[:1], simplifier), key=length
            )
    return polish(_regrouped(whole))


def _regrouped(node: sp.Expr) -> sp.Expr:
    """Undo what differentiation and expansion split, where one of each reads better."""
    if not node.args:
        return node
    node = node.func(*map(_regrouped, node.args))
    if isinstance(node, Inv) or (node.is_Pow and node.exp == -1):
        scale, rest = node.args[0].as_content_primitive()
        return (Inv(rest) if isinstance(node, Inv) else 1 / rest) / scale
    parts = sp.Add.make_args(node)
    if len(appended := [part for part in parts if isinstance(part, Append)]) > 1:
        head, last = (sp.factor_terms(sp.Add(*(a.args[i] for a in appended))) for i in (0, 1))
        return node - sp.Add(*appended) + Append(head, last)
    split = [part.as_independent(MatVec, as_Add=False) for part in parts]
    if len(parts) > 1 and all(isinstance(image, MatVec) for _, image in split):
        matrices = {image.args[0] for _, image in split}
        if len(matrices) == 1:
            return MatVec(*matrices, sp.Add(*(scale * image.args[1] for scale, image in split)))
    if isinstance(node, MatVec):
        scale, matrix = node.args[0].as_coeff_Mul()
        return scale * MatVec(matrix, node.args[1])
    return node


def _rejoined(node: sp.Expr, simplifier: Simplifier) -> sp.Expr:
    """Write a vector's head with its own last entry appended as that vector."""

    def whole(head: sp.Expr, last: sp.Expr) -> sp.Expr:
        same = isinstance(head, Head) and simplifier.is_zero(last - Last(head.args[0]))
        return head.args[0] if same else Append(head, last)

    return node.replace(Append, whole)


def _rank_one(matrix: sp.Expr) -> sp.Expr:
    """log det(M + c u u') = log det M + log(1 + c u' M^-1 u), which is cheap for each u."""
    parts = sp.Add.make_args(matrix)
    for part in parts if len(parts) == 2 else ():
        scale, atom = part.as_independent(Outer, as_Add=False)
        if isinstance(atom, Outer) and atom.args[0] == atom.args[1]:
            u, rest = atom.args[0], matrix - part
            return LogDet(rest) + sp.log(1 + scale * inner(u, MatVec(Inv(rest), u)))
    return LogDet(matrix)
