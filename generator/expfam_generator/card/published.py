"""Read the `published:` block: formulas quoted from a source, in order to be checked."""

import ast
from collections.abc import Mapping
from dataclasses import replace

import sympy as sp

from expfam_generator.algebra.conditions import Condition, Domain, Structure
from expfam_generator.algebra.gradient import gradient
from expfam_generator.algebra.special import NoDerivative
from expfam_generator.algebra.tensors import Average, Cholesky, Shape, shape_of, tagged
from expfam_generator.card import limits
from expfam_generator.card.cells import ROWS, Cell, Region, Typed
from expfam_generator.card.domains import parse_domain
from expfam_generator.card.expressions import clauses, parse_comparisons, parse_expression
from expfam_generator.card.functions import Builder
from expfam_generator.card.model import Card
from expfam_generator.card.reader import Node
from expfam_generator.card.scopes import Scope, scope_of, symbols_of
from expfam_generator.card.symbols import safe_left_side, safe_symbol
from expfam_generator.card.syntax import parse_tree
from expfam_generator.errors import FormulaError, suggestion

#: `N` on a card, the number of observations; and `C`, the constant of a formula that ends in + C.
SAMPLE_SIZE = sp.Symbol("@n")
CONSTANT = sp.Symbol("C")

_SET_ROWS = ("support", "source_domain", "natural_domain", "expectation_domain")
_CONSTANT_ROWS = ("kl", "F", "G", "k")
# The keys of a cell, and the rows that take each.
_CELL_KEYS = {
    "printed": ROWS,
    "erratum": ROWS,
    "left": ("pdf", "kl", "F", "grad_F", "G", "grad_G", "t", "k"),
    "observations": ("mle",),
}
#: The functions that a source may write with a letter of its own.
LETTERED = ("gamma", "beta", "digamma", "trigamma")


def _derivative(u: sp.Expr, name: sp.Expr) -> sp.Expr:
    if not (name.is_Symbol and shape_of(u) is shape_of(name) is Shape.SCALAR):
        raise FormulaError("this takes a scalar, and the name of a scalar variable")
    if u.has(Average):
        raise FormulaError("take the derivative inside the sum")
    try:
        return gradient(u, [name])[0]
    except NoDerivative as failure:
        raise FormulaError(str(failure)) from None


_ANY_ROW: dict[str, Builder] = {"derivative": _derivative}
#: The functions that only a quoted formula may use.
QUOTED = {**_ANY_ROW, "sum": lambda u: SAMPLE_SIZE * Average(u), "average": lambda u: Average(u)}


def _functions(row: str) -> Mapping[str, Builder]:
    return QUOTED if row == "mle" else _ANY_ROW


def signature(card: Card, row: str) -> tuple[tuple[sp.Symbol, ...], tuple[sp.Symbol, ...]]:
    """The symbols that a row is written in, and those whose values it gives, if any."""
    data, source = tuple(symbols_of(card.data)), tuple(symbols_of(card.parameters))
    spaces = {"source": source, "natural": card.theta, "expectation": card.eta}
    if "_to_" in row:
        start, end = row.split("_to_")
        return spaces[start], spaces[end]
    return {
        "pdf": (data + source, ()),
        "support": (data, ()),
        "kl": (tuple(tagged(item, tag) for tag in "pq" for item in source), ()),
        "mle": (data, source),
        **{f"{name}_domain": (space, ()) for name, space in spaces.items()},
        "F": (card.theta, ()),
        "grad_F": (card.theta, card.eta),
        "G": (card.eta, ()),
        "grad_G": (card.eta, card.theta),
        "t": (data, ()),
        "k": (data, ()),
    }[row]


def read_published(node: Node, card: Card) -> tuple[Cell, ...]:
    """The cells of one source, or of a list of sources, each in the order of the page."""
    cells: list[Cell] = []
    for entry in node.value if isinstance(node.value, tuple) else (node,):
        nodes = entry.mapping(("source", "notation", "symbols", *ROWS), required=["source"])
        source = _sentence(nodes["source"])
        if any(cell.source == source for cell in cells):
            raise nodes["source"].error("this source is already quoted; join the two entries")
        if not any(row in nodes for row in ROWS):
            raise entry.error(f"nothing is quoted; the rows are {', '.join(ROWS)}")
        notation = _read_notation(nodes["notation"], card) if "notation" in nodes else {}
        own = tuple(nodes["notation"].mapping()) if notation else ()
        symbols = _read_symbols(nodes["symbols"], card, own) if "symbols" in nodes else {}
        read = (_read_cell(nodes[row], card, source, row, notation) for row in ROWS if row in nodes)
        cells += [replace(cell, notation=own, symbols=symbols) for cell in read]
    return tuple(cells)


def _sentence(node: Node) -> str:
    text = " ".join(node.text().split())
    if len(text) > limits.NOTES_LENGTH:
        raise node.error(f"the text is limited to {limits.NOTES_LENGTH} characters")
    if not text.isprintable():
        raise node.error("a control character is not allowed; put a backslash in single quotes")
    return text


def _read_notation(node: Node, card: Card) -> dict[str, sp.Expr]:
    """The source's own names. One that stands for source parameters has `_p` and `_q` copies."""
    source = symbols_of(card.parameters)
    own = scope_of(card, (*symbols_of(card.data), *source, *card.theta, *card.eta), "")
    names: dict[str, sp.Expr] = {}
    for name, entry in node.mapping().items():
        if not name.isidentifier():
            raise entry.error(f"`{name}` is not a name: use letters, digits and `_`")
        if name in own.names:
            raise entry.error(f"`{name}` has a meaning on this card already; choose another name")
        names[name] = value = Scope({**names, **own.names}, own.misplaced).read(entry)
        for tag in "pq" if value.has(*source) else "":
            names[f"{name}_{tag}"] = value.xreplace({item: tagged(item, tag) for item in source})
    return names


def _read_symbols(node: Node, card: Card, notation: tuple[str, ...]) -> dict[str, str]:
    """The source's symbol for each of some names."""
    own = (*symbols_of(card.data + card.variables), *card.theta, *card.eta)
    known = [*(item.name for item in own), *notation, "N", *["d"] * card.has_dimension, *LETTERED]
    symbols = {}
    for name, entry in node.mapping().items():
        if name not in known:
            hint = suggestion(name, known) or f"; the names are {', '.join(known)}"
            raise entry.error(f"`{name}` has no symbol{hint}")
        with entry.blame():
            symbols[name] = safe_symbol(entry.text())
    return symbols


def _scope(card: Card, row: str, notation: Mapping[str, sp.Expr], *, solved: bool) -> Scope:
    """The names of a row. If `solved`, a formula gives the results and so cannot use them."""
    inputs, outputs = signature(card, row)
    symbols = inputs if solved and row != "mle" else inputs + outputs
    rule = f"this row is written in {', '.join(item.name for item in symbols)}"
    scope = scope_of(card, symbols, rule)
    names, misplaced = dict(scope.names), dict(scope.misplaced)
    for name, value in notation.items():
        # The identity matrix is a free symbol too, with a name that cannot be typed.
        if {s for s in value.free_symbols if s.name.isidentifier()} <= set(scope.names.values()):
            names.setdefault(name, value)
        else:
            misplaced[name] = f"it stands for other variables, and {rule}"
    if row == "mle":
        names.setdefault("N", SAMPLE_SIZE)
    if row in _CONSTANT_ROWS:
        names.setdefault("C", CONSTANT)
    misplaced.setdefault("C", f"only {', '.join(_CONSTANT_ROWS)} can be printed with `+ C`")
    return Scope(names, misplaced)


def _read_cell(
    node: Node, card: Card, source: str, row: str, notation: Mapping[str, sp.Expr]
) -> Cell:
    cell = Cell(source, row, node.key)
    # Elsewhere `left` may be the name of a parameter.
    allowed = [key for key, rows in _CELL_KEYS.items() if row in rows]
    if isinstance(node.value, Mapping) and any(key in node.value for key in allowed):
        nodes = node.mapping(allowed, required=["printed"])
        node = nodes["printed"]
        if "erratum" in nodes:
            cell = replace(cell, erratum=_sentence(nodes["erratum"]))
        if "left" in nodes:
            with nodes["left"].blame():
                cell = replace(cell, left=safe_left_side(nodes["left"].text()))
        if "observations" in nodes:
            if nodes["observations"].text() != "1":
                raise nodes["observations"].error("write 1, or leave this out for any sample")
            cell = replace(cell, single=True)
    if not node.value:
        raise node.error("the value is missing; write `blank` for an empty cell")
    if node.value == "blank":
        if cell.erratum:
            raise node.error("a blank cell claims nothing, so it cannot have an erratum")
        return cell
    has_equations = row == "mle" or "_to_" in row
    in_equations = has_equations and (
        isinstance(node.value, Mapping) or any("=" in entry.text() for entry in node.entries())
    )
    scope = _scope(card, row, notation, solved=not in_equations)
    if row in _SET_ROWS:
        region = _read_region(node, signature(card, row)[0], scope)
        keys = node.value if isinstance(node.value, Mapping) else ()
        return replace(cell, region=region, typed=tuple(Typed(key, scope.names) for key in keys))
    read = _read_equations if in_equations else _read_blocks
    formulas = read(node, card, row, scope)
    typed = tuple(Typed(text, scope.names, in_equations) for text in _texts(node, in_equations))
    cell = replace(cell, formulas=formulas, typed=typed)
    _check_formulas(node, card, cell)
    return cell


def _texts(node: Node, in_equations: bool) -> list[str]:
    """Each formula of a cell, or each chain of equations."""
    if isinstance(node.value, Mapping):
        return [f"{left} == {right.text()}" for left, right in node.value.items()]
    if not in_equations:
        return [entry.text() for entry in node.entries()]
    trees = (parse_tree(entry.text()) for entry in node.entries())
    return [
        ast.get_source_segment(source, part) or ""
        for tree, source in trees
        for part in clauses(tree)
    ]


def _parse(node: Node, text: str, scope: Scope, row: str = "") -> sp.Expr:
    with node.blame():
        return parse_expression(text, scope.names, _functions(row), scope.misplaced)


def _read_blocks(node: Node, card: Card, row: str, scope: Scope) -> tuple[sp.Expr | sp.Eq, ...]:
    """A formula for each result of the row, in the card's order."""
    outputs = signature(card, row)[1]
    shapes = [shape_of(block) for block in (card.t if row == "t" else outputs)] or [Shape.SCALAR]
    if isinstance(node.value, Mapping):
        raise node.error("expected a formula or a list of them, or `printed:` and `erratum:`")
    entries = node.entries()
    if len(entries) != len(shapes):
        blocks = ", ".join(item.name for item in outputs or card.theta)
        wanted = f"a list with a formula for each of {blocks}" if shapes[1:] else "one formula"
        raise node.error(f"expected {wanted}, found {len(entries)}")
    values = tuple(_parse(entry, entry.text(), scope, row) for entry in entries)
    for entry, value, shape in zip(entries, values, shapes, strict=True):
        _check_shape(entry, value, shape)
    if row == "mle":
        return tuple(sp.Eq(*sides, evaluate=False) for sides in zip(outputs, values, strict=True))
    return values


def _read_equations(node: Node, card: Card, row: str, scope: Scope) -> tuple[sp.Eq, ...]:
    """Entries `left == right`, or `left: right`."""
    found: list[tuple[Node, sp.Expr, sp.Expr]] = []
    if isinstance(node.value, Mapping):
        for key, entry in node.value.items():
            left, right = (_parse(entry, text, scope, row) for text in (key, entry.text()))
            found.append((entry, left, right))
    else:
        functions = _functions(row)
        for entry in node.entries():
            with entry.blame():
                links = parse_comparisons(entry.text(), scope.names, functions, scope.misplaced)
            if any(link.relation != "==" for link in links):
                raise entry.error("expected an equation, with `==`")
            found += [(entry, link.left, link.right) for link in links]
    outputs = signature(card, row)[1]
    for entry, left, right in found:
        _check_shape(entry, right, shape_of(left))
        if not (left - right).has(*outputs):
            raise entry.error(f"this says nothing of {', '.join(item.name for item in outputs)}")
    return tuple(sp.Eq(left, right, evaluate=False) for _, left, right in found)


def _check_shape(node: Node, value: sp.Expr, shape: Shape) -> None:
    if shape_of(value) is not shape and value != 0:
        raise node.error(f"expected {shape.value}, but the formula is {shape_of(value).value}")


def _check_formulas(node: Node, card: Card, cell: Cell) -> None:
    for formula in cell.formulas:
        if formula.has(Cholesky):
            raise node.error("cholesky can be used only in a sampler")
        if formula.has(CONSTANT) and (formula - CONSTANT).has(CONSTANT):
            raise node.error("the constant must be a term of its own: end the formula with `+ C`")
        if cell.row == "mle" and not cell.single and _is_loose(formula, symbols_of(card.data)):
            raise node.error(
                "an observation stands outside sum(...) and average(...); if the estimate is for "
                "one observation, put it under `printed:` and add `observations: 1`"
            )


def _is_loose(formula: sp.Basic, data: list[sp.Symbol]) -> bool:
    if isinstance(formula, Average):
        return False
    return formula in data or any(_is_loose(argument, data) for argument in formula.args)


def _read_region(node: Node, coordinates: tuple[sp.Symbol, ...], scope: Scope) -> Region:
    """A domain for each coordinate, by name or in order; or inequalities in the coordinates."""
    names = ", ".join(item.name for item in coordinates)
    domains: dict[sp.Expr, Domain] = {}
    if isinstance(node.value, Mapping):
        covered = []
        for name, entry in node.value.items():
            subject = _parse(entry, name, scope)
            covered += [item for item in coordinates if subject.has(item)]
            if len(covered) != len(domains) + 1:
                raise entry.error(f"expected one of {names}, or a function of one of them")
            domains[subject] = _read_domain(entry, subject, name, scope)
        if sorted(covered, key=coordinates.index) != list(coordinates):
            raise node.error(f"expected one domain for each of {names}")
        return Region(domains)
    conditions = []
    entries = node.entries()
    for index, entry in enumerate(entries):
        if not _has_word(entry):
            conditions += _read_inequalities(entry, coordinates, scope)
        elif len(entries) == len(coordinates):
            subject = coordinates[index]
            domains[subject] = _read_domain(entry, subject, subject.name, scope)
        else:
            raise node.error(f"expected one domain for each of {names}, or inequalities in them")
    return Region(domains, tuple(conditions))


def _has_word(node: Node) -> bool:
    """Whether the text is for `parse_domain`, which also explains an interval such as (0, 1]."""
    if not set("<>=") & set(node.text()):
        return True
    with node.blame():
        return any(isinstance(part, ast.Name) for part in clauses(parse_tree(node.text())[0]))


def _read_domain(node: Node, subject: sp.Expr, name: str, scope: Scope) -> Domain:
    own_name = name if name.isidentifier() else "x"
    with node.blame():
        domain = parse_domain(node.text(), own_name, scope.names, scope.misplaced)
    shape = shape_of(subject)
    by_entry = domain.structure is Structure.BOX and domain.shape.rank <= shape.rank == 1
    if domain.shape is not shape and not by_entry and domain != Domain():
        raise node.error(
            f"`{name}` is {shape.value}, but this is the domain of {domain.shape.value}"
        )
    return replace(domain, shape=shape)


def _read_inequalities(
    node: Node, coordinates: tuple[sp.Symbol, ...], scope: Scope
) -> list[Condition]:
    """A range is judged on its interior, so `<=` is read as `<`."""
    conditions = []
    with node.blame():
        for link in parse_comparisons(node.text(), scope.names, None, scope.misplaced):
            condition = Condition(link.left, link.right)
            if link.relation == "==":
                raise node.error(
                    "a set takes no equation, except in `count_vector, total(x) == n`; for real "
                    "vectors there are `simplex` and `sphere`"
                )
            if link.left is -sp.oo or link.right is sp.oo:
                continue
            shape_of(condition.margin)
            if not condition.margin.has(*coordinates) or condition.margin.has(Cholesky):
                names = ", ".join(item.name for item in coordinates)
                raise node.error(f"each inequality must bound {names}")
            conditions.append(condition)
    return conditions


def _schema() -> dict[str, object]:
    text = {"type": ["string", "number"]}
    named = {"type": "object", "additionalProperties": text}
    printed = {"anyOf": [text, {"type": "array", "items": text}, named]}
    words = {"type": "string"}
    keys = {"printed": printed, "erratum": words, "left": words, "observations": {"const": 1}}
    wrapped = {
        "type": "object",
        "properties": keys,
        "required": ["printed"],
        "additionalProperties": False,
    }
    source = {
        "type": "object",
        "properties": {"source": text, "notation": named, "symbols": named},
        "patternProperties": {f"^({'|'.join(ROWS)})$": {"anyOf": [printed, wrapped]}},
        "required": ["source"],
        "additionalProperties": False,
    }
    return {"anyOf": [source, {"type": "array", "items": source}]}


#: The block's JSON Schema.
SCHEMA = _schema()
