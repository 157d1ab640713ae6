"""The rows of a flash card. To add one, write its function and list it in `GROUPS`."""

from collections.abc import Callable

from expfam_generator.algebra.atoms import at_atom, between_atoms
from expfam_generator.card.cells import Typed
from expfam_generator.card.formulas import distance_scope
from expfam_generator.typeset import integral, moments, samples
from expfam_generator.typeset.cells import EXPECTATION, NATURAL, SOURCE, THROUGH_SOURCE, Cells
from expfam_generator.typeset.formula import sets, textbook
from expfam_generator.typeset.formula.lines import COLUMN, is_legible
from expfam_generator.typeset.formula.measure import width
from expfam_generator.typeset.formula.typed import as_typed
from expfam_generator.typeset.model import Lines

# In em. A longer gradient would shrink the whole page, and two other rows hold it already.
_LONGEST_GRADIENT = 2.5 * COLUMN


def _pdf(cells: Cells) -> Lines:
    """The density, as a product of powers."""
    data, whole = cells.card.data[0], cells.derived.log_density
    cases = [(data.symbol, between_atoms(whole, data.symbol, data.domain))]
    cases[:0] = [(point, at_atom(whole, data.symbol, point)) for point in data.domain.atoms]
    lines: Lines = ()
    for point, value in cases:
        x = cells.x if point == data.symbol else sets.inline(cells.printer, point)
        lead = r"\text{otherwise }" * bool(lines and point == data.symbol)
        lead += f"f({x}; {cells.names(cells.parameters)}) = "
        density = textbook.density(
            textbook.with_inverse_sines(cells.abbreviated(value)), cells.card
        )
        lines += cells.broken(lead, cells.noted(density))
    return lines


def _support(cells: Cells) -> Lines:
    """Where the observations lie."""
    pinned = [] if cells.card.dimension is None else [f"d = {cells.card.dimension}"]
    domain = cells.card.data[0].domain
    points = [] if domain.integer else [sets.inline(cells.printer, atom) for atom in domain.atoms]
    atoms = [rf"\text{{with an atom at }}{point}" for point in points]
    return cells.flow(cells.members(cells.card.data) + atoms + pinned)


def _named(cells: Cells) -> Lines:
    """The card's named subexpressions."""
    definitions = cells.abbreviated.definitions
    return cells.assignments(list(definitions), list(definitions.values())) if definitions else ()


def _kl(cells: Cells) -> Lines:
    """The divergence between two members."""
    return cells.formula(cells.left["kl"], cells.derived.kl)


def _source_domain(cells: Cells) -> Lines:
    """The source parameters, then the fixed ones."""
    fixed = cells.members(cells.card.fixed)
    fixed[:1] = [rf"\text{{fixed: }}{text}" for text in fixed[:1]]
    return cells.coordinates(SOURCE, cells.parameters, cells.members(cells.card.parameters) + fixed)


def _natural_domain(cells: Cells) -> Lines:
    """Where F is finite."""
    domain = sets.region(cells.printer, cells.card.theta, cells.derived.natural_domain)
    return cells.coordinates(NATURAL, cells.card.theta, domain)


def _expectation_domain(cells: Cells) -> Lines:
    """The image of the gradient of F."""
    conditions, domain = cells.derived.expectation_domain, [r"\text{in the range of }\nabla F"]
    if conditions is not None:
        domain = sets.region(cells.printer, cells.card.eta, conditions)
    return cells.coordinates(EXPECTATION, cells.card.eta, domain)


def _grad_F(cells: Cells) -> Lines:
    """The gradient of F, or the two rows that make it up if it is very long."""
    lines = cells.gradient("F", cells.card.theta, cells.derived.grad_F)
    if is_legible(lines, cells.column) and sum(map(width, lines)) <= _LONGEST_GRADIENT:
        return lines
    return (rf"{cells.left['grad_F']} = {EXPECTATION}\text{{, by }}{THROUGH_SOURCE}",)


def _grad_G(cells: Cells) -> Lines:
    """The gradient of the dual."""
    values = cells.derived.grad_G
    return cells.with_root(cells.gradient("G", cells.card.eta, values), values)


def _t(cells: Cells) -> Lines:
    """The sufficient statistic."""
    parts = [f"t_{{{index + 1}}}({cells.x})" for index in range(len(cells.card.t))]
    return cells.blocks(cells.left["t"], cells.card.t, parts)


def _fisher_rao(cells: Cells) -> Lines:
    """The length of the shortest path between two members, in the form that the card gives it."""
    card, left = cells.card, rf"D_{{\mathrm{{FR}}}}({', '.join(cells.pair)})"
    if card.fisher_rao is None:
        return ()
    cells.polished(card.fisher_rao)  # for the glossary
    names = {**{name.name: name for name in card.named}, **distance_scope(card).names}
    typed = Typed(card.texts["fisher_rao"], names)
    lines = as_typed(cells.printer, f"{left} = ", typed, cells.column)
    return lines if is_legible(lines, cells.column) else cells.formula(left, card.fisher_rao)


def _entropy(cells: Cells) -> Lines:
    """The entropy, where it has a closed form."""
    entropy = cells.derived.entropy
    return () if entropy is None else cells.formula(r"-\mathbb{E}[\log f]", entropy)


def _arrow(start: str, end: str) -> str:
    return rf"${start} \to {end}$"


#: Groups of rows: for each, the key under which it is verified, its label, and its content. A row
#: with no lines is left out.
GROUPS: tuple[dict[str, tuple[str, Callable[[Cells], Lines]]], ...] = (
    {
        "pdf": ("Density", _pdf),
        "t": ("Sufficient statistic", _t),
        "k": ("Carrier measure", lambda c: c.formula(c.left["k"], c.card.k)),
        "F": ("Log normalizer", integral.log_normalizer),
        "let": ("Notation", _named),
        "support": ("Support", _support),
    },
    {
        "mean": ("Mean", moments.mean),
        "variance": ("Variance", moments.variance),
        "entropy": ("Entropy", _entropy),
    },
    {
        "source_domain": ("Source parameters", _source_domain),
        "natural_domain": ("Natural parameters", _natural_domain),
        "expectation_domain": ("Expectation parameters", _expectation_domain),
    },
    {
        "source_to_natural": (
            _arrow(SOURCE, NATURAL),
            lambda c: c.assignments(c.card.theta, c.derived.source_to_natural),
        ),
        "natural_to_source": (
            _arrow(NATURAL, SOURCE),
            lambda c: c.inverse(c.derived.natural_to_source),
        ),
        "source_to_expectation": (
            _arrow(SOURCE, EXPECTATION),
            lambda c: c.assignments(c.card.eta, c.derived.source_to_expectation),
        ),
        "expectation_to_source": (
            _arrow(EXPECTATION, SOURCE),
            lambda c: c.inverse(c.derived.expectation_to_source),
        ),
        "natural_to_expectation": (
            _arrow(NATURAL, EXPECTATION),
            lambda c: (rf"{EXPECTATION} = \nabla F({NATURAL}) = \mathbb{{E}}[{c.left['t']}]",),
        ),
        "expectation_to_natural": (
            _arrow(EXPECTATION, NATURAL),
            lambda _: (rf"{NATURAL} = \nabla G({EXPECTATION})",),
        ),
    },
    {
        "grad_F": ("Gradient of $F$", _grad_F),
        "hess_F": ("Hessian of $F$", moments.hessian),
        "G": (
            "Convex conjugate",
            lambda c: c.with_root(c.formula(c.left["G"], c.derived.G), [c.derived.G]),
        ),
        "grad_G": ("Gradient of $G$", _grad_G),
    },
    {
        "kl": ("KL divergence", _kl),
        "fisher": ("Fisher information", moments.fisher),
        "fisher_rao": ("Fisher–Rao distance", _fisher_rao),
        "mle": ("Maximum likelihood", samples.estimates),
        "prior": ("Conjugate prior", samples.prior),
    },
)


def _in_general(cells: Cells) -> dict[str, tuple[str, str]]:
    """What holds for every family, for a row that is too long, and its name in Python."""
    first, second = tuple(cells.notation.members)
    p, q, J = f"{NATURAL}_{{{first}}}", f"{NATURAL}_{{{second}}}", cells.notation.free_letter("JAL")
    return {
        "kl": (
            rf"{cells.left['kl']} = F({q}) - F({p})"
            rf" - \langle{q} - {p}, {EXPECTATION}_{{{first}}}\rangle",
            "kl",
        ),
        "mle": (
            rf"\hat{{{EXPECTATION}}}\text{{ is the mean of }}t\text{{ over the sample}}",
            "fit",
        ),
        "source_to_expectation": (rf"{EXPECTATION} = \nabla F({NATURAL}({SOURCE}))", "expectation"),
        "expectation_to_source": (
            rf"{SOURCE}\text{{ solves }}\nabla F({NATURAL}({SOURCE})) = {EXPECTATION}",
            r"from\_expectation",
        ),
        "G": (rf"G({EXPECTATION}) = \langle{NATURAL}, {EXPECTATION}\rangle - F({NATURAL})", "G"),
        "grad_G": (
            rf"{cells.left['grad_G']} = {NATURAL}\text{{, which solves }}"
            rf"{cells.left['grad_F']} = {EXPECTATION}",
            r"grad\_G",
        ),
        "fisher": (
            rf"{moments.INFORMATION}({SOURCE}) = {J}^{{\top}}\,\nabla^{{2}}F({NATURAL})\,{J},"
            rf"\quad {J}\text{{ the Jacobian of }}{SOURCE} \to {NATURAL}",
            r"fisher\_information",
        ),
        "entropy": (rf"-\mathbb{{E}}[\log f] = -G({EXPECTATION}) - \mathbb{{E}}[k]", "entropy"),
    }


#: Rows that restate another, and so rest on its evidence.
RESTATES = {"natural_to_expectation": "grad_F", "expectation_to_natural": "grad_G"}


def row_of(cells: Cells, key: str) -> tuple[str, Lines]:
    """The label and the content of one row."""
    label, write = next(group[key] for group in GROUPS if key in group)
    general = _in_general(cells)
    if cells.derived.integral is not None:
        if key in general:
            return label, (general[key][0],)
        write = integral.gradient if key == "grad_F" else write
    if key not in cells.overlong:
        lines, formulas = cells.draft(write)
        if key not in general or is_legible(lines, cells.column):
            cells.written += formulas
            return label, lines
        cells.overlong.add(key)
    formula, name = general[key]
    return label, (formula, rf"\text{{too long to write out; in Python, }}\mathrm{{{name}}}")
