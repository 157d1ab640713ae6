"""Read the matching SciPy distribution, as in `name(keyword=formula, ...)`."""

import ast

from expfam_generator.card.expressions import Walker
from expfam_generator.card.model import Card, ScipyCall
from expfam_generator.card.reader import Node
from expfam_generator.card.scopes import source_scope
from expfam_generator.card.syntax import parse_tree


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
        walker = Walker(source, scope.names, {}, scope.misplaced)
        return ScipyCall(call.func.id, {key: walker.value(item) for key, item in keywords.items()})
