"""Imports, type-only and local ones included, point one way."""

import ast
from functools import cache
from graphlib import TopologicalSorter

import pytest

from support.command import ROOT

# Each may import only from itself and from those before it.
LAYERS = {
    "generator": (
        *("errors", "locate", "outcome", "scratch", "templating"),
        *("algebra", "card", "reference", "derive", "stabilise", "verify", "typeset", "emit"),
        *("driver", "command", "__main__"),
    ),
    "runtime": (
        *("errors", "lazy", "extras", "store", "parallel", "compiler", "arithmetic", "precision"),
        *(
            "solvers",
            "core",
            "coordinates",
            "operations",
            "integration",
            "univariate",
            "sampling",
            "fitting",
        ),
        "information",
        *("distribution", "family", "generated", "definition", "geometry", "divergences"),
        *("products", "bayes", "inference", "mixtures", "interop", "public"),
    ),
}
each_package = pytest.mark.parametrize("folder", LAYERS)


def imported(path, modules):
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert not node.level
            names = (f"{node.module}.{alias.name}" for alias in node.names)
            yield from (name if name in modules else node.module for name in names)


@cache
def graph(folder):
    files = {
        ".".join(path.relative_to(ROOT / folder).with_suffix("").parts).removesuffix(
            ".__init__"
        ): path
        for path in (ROOT / folder).rglob("*.py")
    }
    return {module: set(imported(path, files)) & files.keys() for module, path in files.items()}


@each_package
def test_no_layer_imports_a_later_one(folder):
    layers = {
        name: LAYERS[folder].index(name.split(".")[1]) for name in graph(folder) if "." in name
    }
    edges = [(a, b) for a in layers for b in graph(folder)[a] & layers.keys()]
    assert edges
    assert [(a, b) for a, b in edges if layers[b] > layers[a]] == []


@each_package
def test_no_modules_import_each_other_in_a_circle(folder):
    assert set(TopologicalSorter(graph(folder)).static_order()) == graph(folder).keys()
