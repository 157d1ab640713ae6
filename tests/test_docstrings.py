"""Every public name has a docstring whose example runs, and `help` is readable."""

import doctest
import inspect
import pydoc
import re
import sys
from importlib import import_module
from importlib.util import find_spec

import matplotlib
import numpy as np
import pytest

import expfam as ef
from expfam_runtime import public
from expfam_runtime.compiler.kernel import compiling
from expfam_runtime.family import DiscreteFamily
from expfam_runtime.lazy import lazy

EXTRAS = [
    import_module(f"expfam.{name}") for name in ("sklearn", "torch", "jax") if find_spec(name)
]


def attributes(cls):
    """The public methods and properties that a class has from our own code."""
    for name in dir(cls):
        owner = next(base for base in cls.__mro__ if name in vars(base))
        value = vars(owner)[name]
        value = getattr(value, "__func__", value)
        is_code = inspect.isfunction(value) or isinstance(value, property | lazy)
        if is_code and name[0] != "_" and owner.__module__.startswith("expfam"):
            yield name, value


def public_names():
    """Each object under the first name by which a user reaches it, and the extra that has it."""
    homes = [(public, ["Family", *public.__all__]), *((extra, extra.__all__) for extra in EXTRAS)]
    named = [(name, getattr(home, name), home) for home, names in homes for name in names]
    found = {}
    for name, value, home in [*named, ("DiscreteFamily", DiscreteFamily, public)]:
        name = name if home is public else f"{home.__name__}.{name}"
        if value is not DiscreteFamily:
            found.setdefault((value, home), name)
        for key, attribute in attributes(value) if inspect.isclass(value) else ():
            found.setdefault((attribute, home), f"{name}.{key}")
    return [pytest.param(*key, id=name) for key, name in found.items()]


every_name = pytest.mark.parametrize(("value", "home"), public_names())
every_family = pytest.mark.parametrize("name", ef.FAMILIES)


def run_examples(text, namespace):
    """Run the examples of a docstring, and return their number."""
    test = doctest.DocTestParser().get_doctest(text, namespace, "docstring", None, 0)
    report = []
    with compiling(False):  # Compiling would take most of the time, for so few numbers.
        result = doctest.DocTestRunner(None, False, doctest.ELLIPSIS).run(test, out=report.append)
    assert not result.failed, "".join(report)
    return result.attempted


def named_arguments(text):
    """The names that head the entries of the section `Parameters`."""
    section = re.search(r"(?s)Parameters\n-+\n(.*?)(\n\n\w+\n---|$)", inspect.cleandoc(text))
    heads = re.findall(r"(?m)^[^ :\n][^:\n]*", section[1] if section else "")
    return set(re.findall(r"\w+", " ".join(heads)))


@every_name
def test_the_examples_run(value, home, tmp_path, monkeypatch):
    matplotlib.use("agg")
    monkeypatch.chdir(tmp_path)
    namespace = {"ef": ef, "np": np} | ({} if home is public else vars(home))
    try:
        run_examples(value.__doc__ or "", namespace)
    finally:
        if pyplot := sys.modules.get("matplotlib.pyplot"):
            pyplot.close("all")


@every_name
def test_a_name_gives_its_arguments_its_result_and_an_example(value, home):
    text = inspect.cleandoc(value.__doc__ or "")
    assert "Examples\n--------\n" in text and ">>> " in text
    is_error = inspect.isclass(value) and issubclass(value, Exception)
    if is_error or isinstance(value, property | lazy):
        return
    signature = inspect.signature(value)
    assert not re.search(r"Union\[|numpy\.|expfam_runtime\.", str(signature))
    is_result = "Attributes\n" in text or "Build one with" in text
    if inspect.isclass(value) and is_result and "Parameters\n" not in text:
        return  # Users never call it.
    arguments = {name for name in signature.parameters if name[0] != "_"} - {"self", "cls"}
    assert arguments <= named_arguments(text)
    if inspect.isfunction(value) and signature.return_annotation not in (None, "None"):
        assert "Returns\n-------\n" in text


@every_family
def test_a_family_gives_its_parameters_and_examples_that_run(name):
    family = ef.FAMILIES[name]
    module = inspect.getmodule(family)
    for text in (family.__doc__, module.__doc__):
        assert named_arguments(text) >= inspect.signature(family).parameters.keys()
        assert run_examples(text, vars(module))
    functions = [vars(module)[key] for key in module.__all__ if key != name]
    assert named_arguments(module.__doc__) >= {key for f in functions for key in f.names}


def test_the_package_lists_every_name():
    assert set(ef.__all__) <= set(re.findall(r"\w+", ef.__doc__))
    assert run_examples(ef.__doc__, {})


def test_help_shows_a_modules_formulas_as_functions():
    text = pydoc.render_doc(ef.gamma, renderer=pydoc.plaintext)
    assert "F(theta1, theta2)\n        The log normalizer." in text.partition("FUNCTIONS")[2]
    assert not re.search(r"Union\[|Annotated|numpy\._", text)
