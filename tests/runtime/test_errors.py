"""All errors and warnings have one hierarchy."""

import ast
import builtins
import pickle
import threading
import traceback

import pytest

import expfam as ef
from expfam_generator.errors import CardError, FormulaError
from expfam_generator.typeset.pdf import PdfError
from expfam_runtime import errors
from support.command import ROOT

CLASSES = {
    name: value
    for name, value in vars(errors).items()
    if isinstance(value, type) and issubclass(value, Exception)
}
# Python's protocols ask for the first four, and arithmetic signals within the runtime by the rest.
PYTHONS_OWN = {"AttributeError", "IndexError", "OSError", "KeyboardInterrupt"}
SIGNALS = {"FloatingPointError", "ZeroDivisionError", "NotImplementedError"}


def nodes(kind):
    for path in [*(ROOT / "runtime").rglob("*.py"), *(ROOT / "generated").rglob("*.py")]:
        if path.name != "errors.py":
            tree = ast.parse(path.read_text(encoding="utf-8"))
            yield from ((path.name, node) for node in ast.walk(tree) if isinstance(node, kind))


def is_foreign(name):
    value = getattr(builtins, name, None)
    return isinstance(value, type) and issubclass(value, BaseException) and name not in PYTHONS_OWN


def test_the_runtime_raises_and_warns_with_no_other_classes():
    calls = [(file, ast.unparse(node.func)) for file, node in nodes(ast.Call)]
    assert ("fit.py", "InputError") in calls
    assert [
        (file, name) for file, name in calls if is_foreign(name) or name == "warnings.warn"
    ] == []
    bare = {node.exc.id for _, node in nodes(ast.Raise) if isinstance(node.exc, ast.Name)}
    assert set(filter(is_foreign, bare)) <= SIGNALS
    for file, node in nodes(ast.Call):
        if ast.unparse(node.func) in ("warn", "errors.warn"):
            assert not any(is_foreign(ast.unparse(argument)) for argument in node.args), file
    for file, node in nodes(ast.ClassDef):
        if not node.name.startswith("_"):
            assert not any(is_foreign(ast.unparse(base)) for base in node.bases), file


@pytest.mark.parametrize("name", CLASSES)
def test_each_class_is_public_documented_and_shows_as_expfams(name):
    kind = getattr(ef, name)
    assert kind is CLASSES[name]
    assert issubclass(kind, ef.ExpfamError | ef.ExpfamWarning)
    assert traceback.format_exception_only(kind("why")) == [f"expfam.{name}: why\n"]
    assert type(pickle.loads(pickle.dumps(kind("why")))) is kind
    assert f"{name}`" in (ROOT / "docs/library.md").read_text(encoding="utf-8")


def test_the_generators_errors_belong_to_it():
    assert issubclass(CardError, ef.InputError) and issubclass(FormulaError, ef.InputError)
    assert issubclass(PdfError, ef.ExpfamError)


def test_holding_warnings_back_leaves_other_threads_alone():
    other = threading.Thread(target=errors.warn, args=("theirs", ef.ExpfamWarning))
    with pytest.warns(ef.ExpfamWarning) as caught, errors.held_back() as held:
        other.start()
        other.join()
        errors.warn("ours", ef.ExpfamWarning)
    assert [str(warning.message) for warning in caught] == ["theirs"]
    assert held == [("ours", ef.ExpfamWarning)]


def test_what_stands_in_a_members_place_is_named():
    p = ef.Poisson(rate=1)
    for call, words in (
        (lambda: ef.kl(ef.Poisson, p), "the class Poisson and Poisson"),
        (lambda: ef.pairwise([p, p]), "a batch is"),
        (lambda: ef.centroid([p, p]), "a batch is"),
        (lambda: ef.ConjugatePrior(ef.Poisson).log_density(1.0), "but got float"),
        (lambda: p.evaluate(ef.poisson.F), "keywords: theta"),
    ):
        with pytest.raises(ef.ArgumentError, match=words):
            call()
