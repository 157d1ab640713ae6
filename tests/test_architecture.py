"""Rules that hold for the whole tree."""

import ast
import re

import numpy as np
import pytest
import yaml

import expfam as ef
from support.command import ROOT, python

PACKAGES = {
    "expfam_generator": ROOT / "generator/expfam_generator",
    "expfam_runtime": ROOT / "runtime/expfam_runtime",
    "expfam": ROOT / "generated/expfam",
}
SYMBOLIC = {"sympy", "mpmath", "yaml", "jinja2", "click"}
# These families are named after a function, or by a word that has other uses.
ORDINARY_WORDS = {"Beta", "Binomial", "Exponential", "Gamma", "Geometric", "Logarithmic", "Normal"}


def imports(path):
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name.partition(".")[0] for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and not node.level:
            yield node.module.partition(".")[0]


@pytest.mark.parametrize(
    ("package", "barred"),
    [
        ("expfam_generator", {"expfam"}),
        ("expfam_runtime", {"expfam", "expfam_generator", *SYMBOLIC}),
        ("expfam", {"expfam_generator", *SYMBOLIC}),
    ],
)
def test_imports_point_one_way(package, barred):
    files = list(PACKAGES[package].rglob("*.py"))
    assert files
    assert [(path, name) for path in files for name in imports(path) if name in barred] == []


def test_importing_the_library_is_light():
    loaded = set(
        python("-c", "from expfam import *; import sys; print(*sys.modules)").stdout.split()
    )
    heavy = {"scipy.stats", "scipy.optimize", "scipy.integrate", "flint", "tqdm", "matplotlib"}
    assert "expfam_runtime" in loaded
    assert loaded & {"torch", "jax"} == set()
    assert loaded & {*SYMBOLIC, *heavy, "sklearn", "dask", "pandas", "expfam_generator"} == set()


def family_pattern():
    """Class names in any case and spacing; an ordinary word only where it names a family."""
    cards = (ROOT / "catalog").glob("*.yaml")
    names = {yaml.load(card.read_bytes(), yaml.BaseLoader)["name"] for card in cards}
    # A lone "chi" is a letter that a card may choose as a symbol.
    words = ORDINARY_WORDS | {"Chi"}
    spaced = [re.sub(r"(?<=.)(?=[A-Z])", "[ _-]?", name) for name in (names - words) | {"Gaussian"}]
    either = "|".join(sorted(words))
    return re.compile(
        rf"(?i:(?<![a-z])({'|'.join(sorted(spaced))})(?![a-z]))"
        rf"|(?i:\b({either})[ _](distribution|density)\b)"
        rf"|\bef\.({either})\b"
    )


@pytest.mark.parametrize("package", ["expfam_generator", "expfam_runtime"])
def test_only_the_catalog_knows_a_family(package):
    pattern = family_pattern()
    assert pattern.search("if stem == 'von_mises':")
    found = []
    for path in [*PACKAGES[package].rglob("*.py"), *PACKAGES[package].rglob("*.j2")]:
        # A docstring's example may use a family, and a test statistic is named after von Mises too.
        text = re.sub(
            r'(?s)>>> .*?"""|(?i:cram[eé]r[_ ](and )?von.mises)', "", path.read_text("utf-8")
        )
        names = {match[0] for match in pattern.finditer(text) if not is_a_function(match, text)}
        found += [f"{path.relative_to(ROOT)}: {name}" for name in sorted(names)]
    assert found == []


def is_a_function(match, text):
    """Whether this names one of NumPy's draws, a kind of column, or the Bernoulli numbers."""
    before = text[: match.start()]
    if re.search(r"""[=!]= ["']$""", before[-4:]):
        return False
    if match[0].lower() == "categorical" and ("input_tags" in text or "narwhals" in text):
        return True  # scikit-learn's and the data frames' word for a kind of column
    if match[0].lower() == "bernoulli":
        return before.endswith("mp.") or "Bernoulli number" in text or match[0].isupper()
    return hasattr(np.random.Generator, match[0])


def test_a_name_is_loaded_when_first_used(tmp_path):
    ef.save(ef.Rayleigh(scale=2), path := tmp_path / "member.json")
    code = "import expfam as ef, sys; print('numpy' in sys.modules, ef.load(sys.argv[1]))"
    assert python("-c", code, path).stdout.split() == ["False", "Rayleigh(scale=2.0)"]
    assert ef.gamma.Gamma is ef.FAMILIES["Gamma"]
    assert set(ef.__all__) < set(dir(ef))
    assert not hasattr(ef, "Gama")


def test_only_arbs_lock_has_other_code_run_under_it():
    """With one such lock there is no order to get wrong. The others guard a few plain calls."""
    allowed = {"arithmetic/arb/precision.py", "parallel/blas.py", "parallel/forks.py"}
    locks = {"Lock", "RLock", "Condition", "Semaphore", "BoundedSemaphore", "cached_property"}
    found = set()
    for root in (PACKAGES["expfam_runtime"], PACKAGES["expfam"]):
        for path in root.rglob("*.py"):
            for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
                if locks & {getattr(node, field, None) for field in ("id", "attr", "name")}:
                    found.add(path.relative_to(root).as_posix())
    assert "arithmetic/arb/precision.py" in found
    assert found <= allowed
