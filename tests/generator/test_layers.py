"""The generator's imports, type-only ones included, point one way."""

import ast
from graphlib import TopologicalSorter

from support.command import ROOT

PACKAGE = "expfam_generator"
# Each may import only from itself and from those before it.
LAYERS = (
    *("errors", "locate", "outcome", "scratch", "templating"),
    *("algebra", "card", "reference", "derive", "stabilise", "verify", "typeset", "emit"),
    *("driver", "command", "__main__"),
)
FILES = {
    ".".join(path.relative_to(ROOT / "generator").with_suffix("").parts).removesuffix(
        ".__init__"
    ): path
    for path in (ROOT / "generator" / PACKAGE).rglob("*.py")
}


def imported(path):
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert not node.level
            names = (f"{node.module}.{alias.name}" for alias in node.names)
            yield from (name if name in FILES else node.module for name in names)


GRAPH = {module: set(imported(path)) & FILES.keys() for module, path in FILES.items()}


def layer(module):
    return -1 if module == PACKAGE else LAYERS.index(module.split(".")[1])


def test_no_layer_imports_a_later_one():
    assert [(a, b) for a, targets in GRAPH.items() for b in targets if layer(b) > layer(a)] == []


def test_no_modules_import_each_other_in_a_circle():
    assert set(TopologicalSorter(GRAPH).static_order()) == FILES.keys()
