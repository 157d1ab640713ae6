"""Read the matching SciPy distribution, as in `name(keyword=formula, ...)`."""

import ast
import inspect

from expfam_generator.card.expressions import Walker
from expfam_generator.card.model import Card, ScipyCall
from expfam_generator.card.reader import Node
from expfam_generator.card.scopes import source_scope
from expfam_generator.card.syntax import parse_tree
from expfam_generator.errors import FormulaError, suggestion


def read_scipy(node: Node, card: Card) -> ScipyCall:
    """The name of a distribution in `scipy.stats`, and its arguments in the source parameters."""
    scope = source_scope(card)
    with node.blame():
        call, source = parse_tree(node.text())
        if not (isinstance(call, ast.Call) and isinstance(call.func, ast.Name)):
            raise node.error("write `name(keyword=formula, ...)`, with no `scipy.stats.` in front")
        keywords = {item.arg: item.value for item in call.keywords if item.arg}
        if call.args or len(keywords) != len(call.keywords):
            raise node.error("give each argument once, by keyword, as in `scale=1/rate`")
        _check_call(call.func.id, list(keywords))
        walker = Walker(source, scope.names, {}, scope.misplaced, scope.dimension, card.let)
        return ScipyCall(call.func.id, {key: walker.value(item) for key, item in keywords.items()})


def _check_call(name: str, keywords: list[str]) -> None:
    """Only a distribution may be named, since the generated module will call it."""
    from scipy import stats

    known = {key: item for key, item in vars(stats).items() if _is_distribution(item)}
    if name not in known:
        raise FormulaError(
            f"`{name}` is not a distribution of scipy.stats{suggestion(name, known)}"
        )
    distribution = known[name]
    if isinstance(distribution, stats.rv_continuous | stats.rv_discrete):
        required = (distribution.shapes or "").replace(",", " ").split()
        optional = ["loc"] if isinstance(distribution, stats.rv_discrete) else ["loc", "scale"]
    else:
        parameters = inspect.signature(distribution).parameters.values()
        arguments = [item for item in parameters if item.kind is not item.VAR_KEYWORD]
        required = [item.name for item in arguments if item.default is item.empty]
        optional = [item.name for item in arguments if item.name not in (*required, "seed")]
    for keyword in keywords:
        if keyword not in required + optional:
            raise FormulaError(f"{name} takes {', '.join(required + optional)}, not `{keyword}`")
    if missing := [keyword for keyword in required if keyword not in keywords]:
        raise FormulaError(f"{name} also needs {', '.join(missing)}")


def _is_distribution(item: object) -> bool:
    has_density = hasattr(item, "logpdf") or hasattr(item, "logpmf")
    return has_density and not isinstance(item, type)
